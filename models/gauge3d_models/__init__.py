"""Regressors that turn a metric's features into a quality score, with their training and evaluation."""
