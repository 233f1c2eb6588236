"""The two tasks of a run, the same on threads and on Dask: read and cut a shard; do a chunk."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np

from orbifield._progress import tracking
from orbifield._threads import cut_by_cost
from orbifield.errors import Failure
from orbifield.structures import Shard, Structures, read_shard
from orbifield.workflows.writers.wide import Table

if TYPE_CHECKING:
    from orbifield.learning.model.results import Predictions

CHUNK_SITES = 1 << 15  # bounds a chunk's time
CHUNK_CELLS = 1 << 20  # and this its memory


class JobResult(NamedTuple):
    table: Table
    failures: list[Failure]
    predictions: "Predictions | None" = None  # what a table of predictions was made from


class Costs(Protocol):
    def count_cells(self, structures: Structures) -> np.ndarray:
        """About how many values the table gets for each structure."""


class Job(Costs, Protocol):
    def __call__(self, structures: Structures) -> JobResult: ...


class Chunk(NamedTuple):
    """One of the chunks of a numbered shard. The first carries what could not be read."""

    shard: int
    position: int
    n_chunks: int
    structures: Structures
    unread: list[Failure]


class Receipt(NamedTuple):
    """What came of a chunk."""

    shard: int
    position: int
    n_chunks: int
    n_structures: int
    n_rows: int
    failures: list[Failure]


class Done(NamedTuple):
    receipt: Receipt
    rows: Table | None  # if someone wants them
    encoded: Any = None  # for the output; None without one, or if it has them already
    predictions: "Predictions | None" = None  # with `rows`, unless an earlier run made those


Encode = Callable[[Table, Receipt], Any]
Wanted = Literal["all", "first", "none"]  # the chunks whose rows the caller sees


def is_wanted(receipt: Receipt, wanted: Wanted) -> bool:
    return wanted == "all" or (wanted == "first" and receipt.shard == receipt.position == 0)


def cut_shard(job: Costs, scale: int, numbered: tuple[int, Shard]) -> list[Chunk]:
    """Read a shard, and cut it into chunks of equal cost, `scale` times the usual at most."""
    number, shard = numbered
    structures, unread = read_shard(shard)
    costs = np.maximum(structures.sizes / CHUNK_SITES, job.count_cells(structures) / CHUNK_CELLS)
    total = float(costs.sum())
    cuts = cut_by_cost(costs, 1.000001 * total / math.ceil(total / scale)) if total else [slice(0)]
    return [
        Chunk(number, position, len(cuts), structures[cut], [] if position else unread)
        for position, cut in enumerate(cuts)
    ]


def do_chunk(job: Job, encode: Encode | None, wanted: Wanted, chunk: Chunk) -> Done:
    with tracking(None):  # the run counts structures, and not the steps of each chunk
        table, failures, predictions = job(chunk.structures)
    receipt = Receipt(*chunk[:3], len(chunk.structures), len(table), chunk.unread + failures)
    encoded = encode and encode(table, receipt)
    if is_wanted(receipt, wanted):
        return Done(receipt, table, encoded, predictions)
    return Done(receipt, None, encoded)
