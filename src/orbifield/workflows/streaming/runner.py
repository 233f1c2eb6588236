"""Read, compute and write a chunk at a time, on threads or on a Dask cluster."""

import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from orbifield._cluster import Task, map_on_cluster
from orbifield._files import PathLike, check_output
from orbifield._progress import track
from orbifield._threads import blas_threads, map_ordered
from orbifield.errors import Failure, OnFailure, OrbifieldError, report_failures
from orbifield.structures import Shard, plan_reading
from orbifield.structures.acceptance import Accept, parse_accept
from orbifield.structures.io.finding import FORMULA, TABLE, find_files
from orbifield.workflows.streaming.chunks import (
    Done,
    Encode,
    Job,
    Receipt,
    Wanted,
    cut_shard,
    do_chunk,
)
from orbifield.workflows.writers.guard import guard_output
from orbifield.workflows.writers.parts import CHUNKS_PER_PART, Parts, encode_part, is_folder
from orbifield.workflows.writers.tables import TABLE_SUFFIXES, Append, open_table
from orbifield.workflows.writers.wide import Table, as_arrow

if TYPE_CHECKING:
    from orbifield.learning.model.results import Predictions

Result = TypeVar("Result")
OnRows = Callable[[pa.Table], object] | None
OnPredictions = Callable[["Predictions"], object] | None


@dataclass
class Summary:
    """What a run did. `n_resumed` of its `n_rows` were written by an earlier one."""

    n_rows: int = 0
    n_resumed: int = 0
    failures: list[Failure] = field(default_factory=list)


class Stream:
    """Where a job's input comes from, and what runs it."""

    def __init__(
        self,
        paths: Any,
        n_jobs: int | None = None,
        client: Any = None,
        accept: Accept = None,
        **for_tables: Any,
    ) -> None:
        is_one = isinstance(paths, str) or not isinstance(paths, Iterable)
        self.paths = [paths] if is_one else list(paths)
        if not self.paths:
            raise OrbifieldError("there are no input files")
        self.n_jobs = None if client else n_jobs  # a worker's threads each have a task already
        self.client = client
        self.accept = parse_accept(accept)
        self.for_tables = {name: value for name, value in for_tables.items() if value is not None}

    @property
    def may_hold_formulas(self) -> bool:
        named = [path for path in self.paths if not os.path.isdir(os.path.expanduser(path))]
        return any(file.format in (TABLE, FORMULA) for file in find_files(named))

    def files(self) -> list[str]:
        return [file.path for file in find_files(self.paths)]

    def map(
        self, function: Task, split: Task | None = None, skip: int = 0
    ) -> Generator[Any, None, None]:
        """Apply `function` to each numbered shard, or to each item that `split` makes of one."""
        shards = plan_reading(self.paths, self.accept, **self.for_tables)
        items = islice(enumerate(map(_absolute, shards) if self.client else shards), skip, None)
        if self.client:
            yield from map_on_cluster(function, items, self.client, split)
            return
        inputs = chain.from_iterable(map_ordered(split, items, self.n_jobs)) if split else items
        with blas_threads(1):
            yield from map_ordered(function, inputs, self.n_jobs)


def count_structures(
    results: Iterable[Result], size: Callable[[Result], int], label: str
) -> Iterator[Result]:
    """Pass `results` through, and report each as the structures that it stands for."""
    steps = chain.from_iterable(chain(repeat(None, size(each) - 1), [each]) for each in results)
    return (step for step in track(steps, label) if step is not None)


def run_job(
    make_job: Callable[[], Job],
    stream: Stream,
    output: PathLike | None,
    settings: dict[str, Any],
    suffixes: Collection[str] = TABLE_SUFFIXES,
    wanted: Wanted = "all",
    *,
    own_key: str | None = None,
    on_rows: OnRows = None,
    on_predictions: OnPredictions = None,
    on_failure: OnFailure = None,
) -> Summary:
    """Run a job over all input. Without `on_failure`, the first chunk with a failure raises.

    The job is made once the output is known to be usable, since making it may take a first pass.
    """
    summary = Summary()
    with ExitStack() as stack:
        parts = None
        append: Append
        encode: Encode | None = None
        if output is not None and is_folder(output):
            settings = settings | {"accept": stream.accept} | stream.for_tables
            parts = stack.enter_context(Parts(Path(output), stream.files(), settings))
            encode, append = encode_part, parts.append
        elif output is not None:
            check_output(output, suffixes)
            guard_output(output, stream.paths, own_key)
            encode_table, append = stack.enter_context(open_table(output, suffixes))
            encode = partial(_encode_rows, encode_table)
        work = _work(
            make_job, stream, parts, encode, wanted if on_rows or on_predictions else "none"
        )
        stack.enter_context(closing(work))
        for done in count_structures(work, lambda done: done.receipt.n_structures, "Structures"):
            report_failures(done.receipt.failures, on_failure)
            summary.failures += done.receipt.failures
            summary.n_rows += done.receipt.n_rows
            if done.encoded is not None:
                append(done.encoded)
            elif parts:
                summary.n_resumed += done.receipt.n_rows
            if on_predictions and done.predictions:
                on_predictions(done.predictions)
            if on_rows and done.rows is not None:
                on_rows(as_arrow(done.rows))
        if output is not None and summary.failures and not summary.n_rows:
            raise OrbifieldError(f"no structure could be used, so {output} was not written")
    return summary


def _work(
    make_job: Callable[[], Job],
    stream: Stream,
    parts: Parts | None,
    encode: Encode | None,
    wanted: Wanted,
) -> Generator[Done, None, None]:
    """What an earlier run finished, and then the rest."""
    n_finished = 0
    for done in parts.recall(wanted) if parts else ():
        n_finished = done.receipt.shard + 1
        yield done
    job = make_job()
    cut = partial(cut_shard, job, CHUNKS_PER_PART if parts else 1)
    yield from stream.map(partial(do_chunk, job, encode, wanted), cut, skip=n_finished)


def _encode_rows(encode: Callable[[Table], Any], table: Table, _: Receipt) -> Any:
    return encode(table)


def _absolute(shard: Shard) -> Shard:
    """Workers have working folders of their own."""
    segments = (each._replace(path=str(Path(each.path).absolute())) for each in shard.segments)
    return shard._replace(segments=tuple(segments))
