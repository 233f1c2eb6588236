"""VASP's input and output files."""
