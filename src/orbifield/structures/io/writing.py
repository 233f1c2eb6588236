"""Write structures as extended XYZ or CIF."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import Any

from orbifield._files import PathLike, atomic_path
from orbifield._threads import cut_by_cost
from orbifield.errors import OrbifieldError, StructureError
from orbifield.structures.batch import Structures
from orbifield.structures.io.detection import suffix_of
from orbifield.structures.io.given import as_structures
from orbifield.structures.io.streams import COMPRESSORS, split_compression
from orbifield.structures.objects import is_structure
from orbifield.structures.types import StructuresLike
from orbifield.structures.validation import find_failures

SUFFIXES = (".extxyz", ".xyz", ".cif")
SITES_PER_CHUNK = 100_000
GZIP_LEVEL = 3  # several times as fast as the default, and a tenth larger


def write(structures: StructuresLike, path: PathLike, *, symmetry: bool = False) -> None:
    """Write structures with their ids, keys, per-site arrays and occupancies.

    Parameters
    ----------
    structures : anything that `as_structures` takes
        An iterable of batches is written as it comes, so it may be larger than memory.
    path : path
        Ends in `.extxyz`, `.xyz` or `.cif`, and then in `.gz`, `.bz2` or `.xz` to compress.
        The file appears whole or not at all.
    symmetry : bool
        In a CIF, give each crystal its space group, to within 0.1 Å, and its conventional cell.
        Atoms move to their symmetric places, and per-site arrays are left out.
    """
    name = Path(path).name
    suffix, compression = suffix_of(name), split_compression(name)[1]
    if suffix not in SUFFIXES:
        raise OrbifieldError(f"{path}: to write structures, end the name in {', '.join(SUFFIXES)}")
    with atomic_path(path) as draft, ExitStack() as stack:
        file: Any = stack.enter_context(draft.open("wb"))
        if compression == ".gz":  # without name or time, so that equal data gives equal bytes
            file = stack.enter_context(gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0))
        elif compression:
            file = stack.enter_context(COMPRESSORS[compression].open(file, "wb"))
        written = 0
        for batch in _batches(structures):
            if causes := find_failures(batch):
                raise StructureError(batch.failures(causes))
            for chunk in cut_by_cost(batch.sizes + 10, SITES_PER_CHUNK):
                part = batch[chunk]
                file.write(_format(part, suffix, written, symmetry))
                written += len(part)


def _batches(structures: Any) -> Iterator[Structures]:
    if (
        is_structure(structures)
        or isinstance(structures, str)
        or hasattr(structures, "iloc")  # pandas: a loop would lose the ids and keys
        or not isinstance(structures, Iterable)
    ):
        yield as_structures(structures)
        return
    for are_batches, run in groupby(structures, lambda item: isinstance(item, Structures)):
        yield from run if are_batches else [as_structures(run)]  # noqa: B031


def _format(batch: Structures, suffix: str, n_before: int, symmetry: bool) -> bytes:
    if suffix == ".cif":
        from orbifield.structures.io.cif.writer import format_cif

        return format_cif(batch, n_before, symmetry)
    from orbifield.structures.io.xyz.writer import format_xyz

    return format_xyz(batch)
