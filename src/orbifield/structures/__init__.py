"""Batches of structures, the files that hold them, and element data."""

from orbifield.structures.batch import Structures
from orbifield.structures.objects import as_structures
from orbifield.structures.reading import Piece, list_files, plan_reading, read, read_piece
from orbifield.structures.writing import write

__all__ = [
    "Piece",
    "Structures",
    "as_structures",
    "list_files",
    "plan_reading",
    "read",
    "read_piece",
    "write",
]
