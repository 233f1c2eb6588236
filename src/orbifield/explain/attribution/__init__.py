"""One prediction, split into contributions."""
