"""Predictors: from a working image to each class's probability."""
