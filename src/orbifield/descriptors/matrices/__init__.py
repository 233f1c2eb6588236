"""The Coulomb, sine and Ewald matrices."""
