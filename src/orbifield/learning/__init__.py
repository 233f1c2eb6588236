"""Estimators, recipes, splits, scores and the model file."""
