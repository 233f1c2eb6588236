"""Descriptors that need only a formula."""
