"""The model of structure types."""
