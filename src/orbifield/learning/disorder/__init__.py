"""A disordered cell as a weighted mean of ordered ones, which is what most models learned on."""
