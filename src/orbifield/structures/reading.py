"""Read structures from files and folders."""

import gzip
import io
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from orbifield._files import PathLike
from orbifield.errors import Failure, OrbifieldError, StructureError
from orbifield.structures.batch import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.objects import as_structures
from orbifield.structures.validation import find_problems

Paths = PathLike | Iterable[PathLike]
Piece = Path


def list_files(paths: Paths) -> list[Path]:
    found: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.exists():
            raise OrbifieldError(f"{path}: no such file or folder")
        inside = sorted(p for p in path.rglob("*") if {".cif", ".xyz", ".extxyz"} & {*p.suffixes})
        found += inside if path.is_dir() else [path]
    return found


def plan_reading(paths: Paths) -> Iterator[Piece]:
    yield from list_files(paths)


def read_piece(path: Piece) -> tuple[Structures, list[Failure]]:
    import ase.io

    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        form = "cif" if ".cif" in path.suffixes else "extxyz"
        frames = ase.io.read(io.StringIO(data.decode()), ":", format=form)
    except Exception as error:
        return concatenate([]), [Failure(str(path), "", str(error))]
    stem = Path(path.name.removesuffix(".gz")).stem
    for index, atoms in enumerate(frames):
        atoms.info.setdefault("id", stem if len(frames) == 1 else f"{stem}@{index}")
        if atoms.calc:
            atoms.info.update({k: v for k, v in atoms.calc.results.items() if np.ndim(v) == 0})
    batch = replace(as_structures(frames), sources=np.full(len(frames), str(path), object))
    problems = find_problems(batch)
    return batch[np.delete(np.arange(len(batch)), list(problems))], batch.failures(problems)


def read(
    paths: Paths, *, on_failure: Callable[[Failure], None] | None = None, n_jobs: int | None = None
) -> Structures:
    results = [read_piece(piece) for piece in plan_reading(paths)]
    failures = [failure for _, failed in results for failure in failed]
    if failures and on_failure is None:
        raise StructureError(failures)
    for failure in failures if on_failure else ():
        on_failure(failure)
    return concatenate([batch for batch, _ in results])
