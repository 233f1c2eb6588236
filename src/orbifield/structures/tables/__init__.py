"""Tables as people keep them: their cells, values and labels."""
