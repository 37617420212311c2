"""The spatial index that all metrics share: a sort along a space-filling curve, and a tree of boxes over it."""
