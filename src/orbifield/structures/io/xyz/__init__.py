"""XYZ and extended XYZ."""
