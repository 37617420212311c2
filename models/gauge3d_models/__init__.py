"""Regressors that turn MS-ISSM features into a quality score, with their training and evaluation."""
