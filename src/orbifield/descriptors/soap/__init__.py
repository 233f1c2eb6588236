"""SOAP, and the sublattice overlaps that are built on it."""
