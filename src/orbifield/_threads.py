"""Cut work by cost, run it on threads, and keep its order."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from itertools import chain, islice, pairwise
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from orbifield.errors import OrbifieldError

Item = TypeVar("Item")
Result = TypeVar("Result")

TASKS_AHEAD_PER_THREAD = 4
_thread = threading.local()


def count_threads(n_jobs: int | None) -> int:
    """As in scikit-learn: None is one thread, -1 all cores, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise OrbifieldError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}")
    if n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + int(n_jobs))


def cut_by_cost(costs: np.ndarray, budget: float) -> list[slice]:
    """Consecutive runs that each cost about `budget`. A costlier item gets a run to itself."""
    if len(costs) == 0:
        return []
    ends = np.cumsum(costs)
    if ends[-1] <= budget:
        return [slice(0, len(costs))]
    starts_run = (np.diff((ends - costs) // budget) > 0) | (costs[1:] > budget)
    edges = [0, *(np.flatnonzero(starts_run) + 1).tolist(), len(costs)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def cut_evenly(n_items: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n_items)) for start in range(0, n_items, size)]


def map_ordered(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Like `map`, on threads, taking only a few items ahead so that memory stays bounded.

    A call from inside another's task runs serially, so nesting never multiplies threads.
    """
    threads = count_threads(n_jobs)
    if threads == 1 or getattr(_thread, "is_worker", False):
        return map(function, items)
    return _map_on_threads(function, iter(items), threads)


def _map_on_threads(
    function: Callable[[Item], Result], items: Iterator[Item], threads: int
) -> Iterator[Result]:
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(function, first)
        return
    pool = ThreadPoolExecutor(threads, initializer=mark_as_worker)
    try:
        futures = (pool.submit(function, item) for item in chain(first, items))
        yield from _results_in_order(futures, TASKS_AHEAD_PER_THREAD * threads)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # so that Ctrl-C does not wait


def _results_in_order(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    """The results of futures, which are made no more than `ahead` before they are needed."""
    pending: deque[Any] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def mark_as_worker() -> None:
    """Make whatever this thread runs from now on serial."""
    _thread.is_worker = True


def run_all(function: Callable[[Item], object], items: Iterable[Item], n_jobs: int | None) -> None:
    """`map_ordered` for tasks that write their own output."""
    deque(map_ordered(function, items, n_jobs), maxlen=0)


def kept_by_thread(make: Callable[..., Result]) -> Callable[..., Result]:
    """Give each thread its last result again for the same arguments: for a kernel's scratch."""
    last = threading.local()

    def get(*arguments: Any) -> Result:
        if getattr(last, "arguments", None) != arguments:
            last.result, last.arguments = make(*arguments), arguments
        return last.result

    return get


def blas_threads(n_jobs: int | None) -> AbstractContextManager[Any]:
    """Limit the linear algebra's own threads. The limit is the process's, so tasks leave it be."""
    if getattr(_thread, "is_worker", False):
        return nullcontext()
    return _controller(len(sys.modules)).limit(limits=count_threads(n_jobs), user_api="blas")


@lru_cache(maxsize=1)
def _controller(n_modules: int) -> ThreadpoolController:
    """Knows only the libraries loaded so far, so it is made again after any import."""
    import scipy.linalg  # noqa: F401  (has a BLAS of its own, which Numba loads when it compiles)

    return ThreadpoolController()
