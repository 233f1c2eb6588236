"""What a whole model relies on."""
