"""Batches of structures, the files that hold them, and element data."""

from orbifield.structures.batch import Structures
from orbifield.structures.objects import as_structures

__all__ = ["Structures", "as_structures"]
