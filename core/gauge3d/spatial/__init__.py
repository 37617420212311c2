"""The spatial index that all metrics share: a sort along a space-filling curve, and an implicit tree of boxes over its order."""
