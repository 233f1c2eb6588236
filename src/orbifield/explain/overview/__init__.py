"""A whole model, or a whole data set: its bonds and its curves."""
