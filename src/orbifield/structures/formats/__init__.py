"""File formats: a reader turns the bytes of one file into entries, or refuses."""
