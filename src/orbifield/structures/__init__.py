"""Batches of structures, the files that hold them, and element data."""

from orbifield.structures.batch import Structures
from orbifield.structures.io.finding import list_files
from orbifield.structures.io.given import as_structures
from orbifield.structures.io.reading import read, read_shard
from orbifield.structures.io.shards import Shard, plan_reading
from orbifield.structures.io.writing import write
from orbifield.structures.tables.cell_values import interpret_column
from orbifield.structures.tables.label_match import LabelMatch
from orbifield.structures.tables.labels import attach_labels

__all__ = [
    "LabelMatch",
    "Shard",
    "Structures",
    "as_structures",
    "attach_labels",
    "interpret_column",
    "list_files",
    "plan_reading",
    "read",
    "read_shard",
    "write",
]
