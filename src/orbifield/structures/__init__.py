"""Batches of structures, the files that hold them, and element data."""

from orbifield.structures.batch import Structures
from orbifield.structures.cell_values import interpret_column
from orbifield.structures.finding import list_files
from orbifield.structures.labels import LabelMatch, attach_labels
from orbifield.structures.objects import as_structures
from orbifield.structures.pieces import Piece, plan_reading
from orbifield.structures.reading import read, read_piece
from orbifield.structures.writing import write

__all__ = [
    "LabelMatch",
    "Piece",
    "Structures",
    "as_structures",
    "attach_labels",
    "interpret_column",
    "list_files",
    "plan_reading",
    "read",
    "read_piece",
    "write",
]
