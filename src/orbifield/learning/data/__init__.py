"""Labelled rows: their target, features, groups and splits."""
