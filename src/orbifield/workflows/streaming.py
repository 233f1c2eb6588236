"""Read, compute and write a piece at a time, on threads or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from orbifield._cluster import map_on_cluster
from orbifield._files import PathLike
from orbifield._progress import track
from orbifield._threads import blas_threads, map_ordered
from orbifield.errors import Failure, StructureError
from orbifield.structures import list_files, plan_reading, read_piece
from orbifield.workflows.jobs import Job
from orbifield.workflows.tables import open_table


@dataclass
class Summary:
    n_rows: int = 0
    n_resumed: int = 0  # rows that an earlier run had written
    failures: list[Failure] = field(default_factory=list)


@dataclass
class Stream:
    """Where a job's input comes from, and what runs it."""

    paths: list[Path]
    n_jobs: int | None = None
    client: Any = None

    def __init__(self, paths: Any, n_jobs: int | None = None, client: Any = None) -> None:
        named = [
            Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
        ]
        self.paths = [path.absolute() for path in named] if client else named  # for its workers
        self.n_jobs, self.client = n_jobs, client

    def map(self, function: Callable[[tuple[int, Any]], Any], label: str) -> Iterator[Any]:
        """Apply a function to each numbered piece of the input, in order."""
        pieces = enumerate(plan_reading(self.paths))
        work = (
            map_on_cluster(function, pieces, self.client)
            if self.client
            else map_ordered(function, pieces, self.n_jobs)
        )
        with blas_threads(1):
            yield from track(work, label)


class _Done(NamedTuple):
    table: pa.Table | None
    n_rows: int
    failures: list[Failure]
    resumed: bool = False


def run_job(
    job: Job,
    stream: Stream,
    output: PathLike | None,
    settings: dict[str, Any],
    *,
    on_rows: Callable[[pa.Table], None] | None = None,
    on_failure: Callable[[Failure], None] | None = None,
) -> Summary:
    """Run a job over all input. Without `on_failure`, the first piece with a failure raises."""
    parts = None
    if output is not None and is_folder(output):
        from orbifield.workflows.parts import Parts

        parts = Parts(Path(output), list_files(stream.paths), settings)
    summary = Summary()
    with nullcontext() if parts or output is None else open_table(output) as append:
        for done in stream.map(partial(_run_piece, job, parts), "Chunks"):
            if done.failures and on_failure is None:
                raise StructureError(done.failures)
            for failure in done.failures if on_failure else ():
                on_failure(failure)  # type: ignore[misc]
            summary.failures += done.failures
            summary.n_rows += done.n_rows
            summary.n_resumed += done.n_rows * done.resumed
            for consume in (append, on_rows):
                if consume and done.table is not None:
                    consume(done.table)
    if parts:
        parts.finish()
    return summary


def is_folder(output: PathLike) -> bool:
    """Whether an output is a folder of parts: it is one, ends in a slash or has no suffix."""
    return Path(output).is_dir() or str(output).endswith(("/", os.sep)) or not Path(output).suffix


def _run_piece(job: Job, parts: Any, numbered: tuple[int, Any]) -> _Done:
    number, piece = numbered
    if parts and (earlier := parts.recall(number)):
        return _Done(None, earlier[0], earlier[1], resumed=True)
    structures, unread = read_piece(piece)
    table, failures = job(structures)
    if parts:
        parts.write(number, table, unread + failures)
    return _Done(None if parts else table, len(table), unread + failures)
