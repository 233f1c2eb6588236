"""`screen`: from files or structures to a ranked list, in bounded memory."""

import os
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from orbifield._cluster import map_on_cluster
from orbifield._threads import blas_threads, cut_by_cost, map_ordered
from orbifield.discover.ranking.criteria import Criteria, Models, parse_criteria
from orbifield.discover.ranking.judging import Judge, Verdict
from orbifield.discover.ranking.screening import Screening, Tally
from orbifield.errors import Failure, OnFailure, OrbifieldError, report_failures
from orbifield.structures import Structures, as_structures
from orbifield.structures.acceptance import Accept
from orbifield.structures.formulas import Amounts
from orbifield.structures.io.finding import is_path
from orbifield.workflows.streaming.chunks import CHUNK_SITES, Chunk, cut_shard
from orbifield.workflows.streaming.jobs import Narrow
from orbifield.workflows.streaming.runner import Stream, count_structures

if TYPE_CHECKING:
    from distributed import Client

TOP, BATCH = 100, 10  # rows of a list, and of a batch to explore
SPARE_ROWS = 200  # kept besides twice the list, to take the places of near copies
Outcome = tuple[Verdict, list[Failure]]  # and what could not be read


def screen(
    candidates: Any,
    *,
    maximize: Models = None,
    minimize: Models = None,
    require: Any = None,
    without: str | Iterable[str] | None = None,
    top: int | None = None,
    explore: bool = False,
    reference: Any = None,
    inputs: Mapping[str, Any] | None = None,
    shortcut: bool = True,
    accept: Accept = None,
    formula_column: str | None = None,
    amounts: Amounts = None,
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> Screening:
    """Predict for candidates, apply requirements, and rank those that pass.

    Parameters
    ----------
    candidates : files, folders and formulas, or anything that `as_structures` takes
        Files are streamed.
    maximize, minimize : a model, or a list of them
        Each is a `Model`, a file or a bundled model's name. `"te.orbi:ZT"` is one of several
        targets, and `"order.orbi:FM"` or `(model, "FM")` the probability of a class. These need
        no model: `price`, `supply-risk`, `density`, `fraction:Co`, `symmetry`, `charge-balanced`.
    require : a requirement, or a list of them
        As `"stability<0.05"`, `"1<gap.orbi<2"`, `"order.orbi=FM"` or `(model, "<0.05")`.
    without : elements and families
        As `"Pb,toxic"`. Candidates with any of them are left out.
    top : int
        The length of the list: by default 100, or 10 to explore.
    explore : bool
        Choose what to measure next: promising, uncertain, varied, and not in the training data.
    reference : a file, a DataFrame or structures
        Known phases, for the exact hull of `stability`.
    inputs : dict
        Values of the models' inputs, as in `Model.predict`. A compound ranks by its best.
    shortcut : bool
        Skip a candidate's other models once a requirement has cut it. The list is the same
        without, but a report then plots all candidates.
    accept, formula_column, amounts, on_failure, n_jobs, client
        As in `predict_files`.

    Examples
    --------
    >>> found = screen("examples/", minimize="formation-energy", top=2)
    >>> found.table["rank"].tolist()
    [1, 2]
    """
    criteria = parse_criteria(maximize, minimize, require, reference, inputs, without)
    source = Source.of(
        candidates, accept, n_jobs, client, formula_column=formula_column, amounts=amounts
    )
    return run_screen(source, criteria, top, explore, shortcut, on_failure)


@dataclass
class Source:
    """Files, or a batch in memory, with what runs a job on them."""

    given: Stream | Structures
    n_jobs: int | None
    client: "Client | None"

    @classmethod
    def of(
        cls,
        candidates: Any,
        accept: Accept,
        n_jobs: int | None,
        client: "Client | None",
        **for_tables: Any,
    ) -> "Source":
        n_jobs = None if client else n_jobs
        if isinstance(candidates, Iterable) and not hasattr(candidates, "__len__"):
            candidates = list(candidates)
        listed = candidates if isinstance(candidates, list | tuple) else [candidates]
        are_paths = any(map(is_path, listed[:1])) and all(
            isinstance(each, str | os.PathLike) for each in listed
        )
        given = (
            Stream(candidates, n_jobs, client, accept, **for_tables)
            if are_paths
            else as_structures(candidates, **for_tables)
        )
        return cls(given, n_jobs, client)

    def run(self, judge: Judge) -> Generator[Outcome, None, None]:
        task = partial(_judge_chunk, judge)
        if isinstance(self.given, Stream):
            yield from self.given.map(task, partial(cut_shard, Narrow(), 1))
            return
        batch = self.given
        chunks = (Chunk(0, 0, 0, batch[cut], []) for cut in cut_by_cost(batch.sizes, CHUNK_SITES))
        if self.client:
            yield from map_on_cluster(task, chunks, self.client)
            return
        with blas_threads(1):
            yield from map_ordered(task, chunks, self.n_jobs)


def run_screen(
    source: Source,
    criteria: Criteria,
    top: int | None,
    explore: bool,
    shortcut: bool,
    on_failure: OnFailure,
) -> Screening:
    top = (BATCH if explore else TOP) if top is None else top
    if not isinstance(top, int | np.integer) or top < 1:
        raise OrbifieldError(f"top must be a whole number of at least 1, not {top!r}")
    judge = Judge(criteria, min(2 * top + SPARE_ROWS, 1 << 62), explore, shortcut, source.n_jobs)
    tally, failures = Tally(judge), list[Failure]()
    with closing(source.run(judge)) as work:
        for verdict, unread in count_structures(work, lambda o: len(o[0].cut_at), "Screening"):
            report_failures(unread + verdict.failures, on_failure)
            failures += unread + verdict.failures
            tally.add(verdict)
    return tally.finish(top, failures)


def _judge_chunk(judge: Judge, chunk: Chunk) -> Outcome:
    return judge(chunk.structures), chunk.unread
