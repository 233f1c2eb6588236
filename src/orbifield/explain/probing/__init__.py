"""Explanations from what a model predicts for changed structures. They need none of its insides."""
