"""Descriptors: scikit-learn transformers from structures to named columns."""
