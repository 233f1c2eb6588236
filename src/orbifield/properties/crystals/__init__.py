"""What a crystal is like once it has relaxed: its energy, its volume and its stability."""
