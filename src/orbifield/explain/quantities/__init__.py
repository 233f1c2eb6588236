"""What can be measured in a structure, and how it differs and matters. No model is asked here."""
