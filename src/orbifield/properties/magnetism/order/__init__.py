"""Whether a compound orders, how, and at what temperature."""
