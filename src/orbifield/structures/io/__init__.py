"""Files in and out. A reader turns the bytes of one file into entries, or refuses."""
