"""The files of simulation and refinement programs other than VASP."""
