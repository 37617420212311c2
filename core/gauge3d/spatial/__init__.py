"""The spatial index that all metrics share: a Morton sort, and an implicit tree of boxes over its order."""
