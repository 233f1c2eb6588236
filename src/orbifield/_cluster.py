"""Run tasks on a Dask cluster, in order and a few at a time."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from orbifield._threads import TASKS_AHEAD_PER_THREAD, blas_threads, results_in_order
from orbifield.errors import OrbifieldError

CONNECT_SECONDS = 20


@contextmanager
def connect(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`, or None without one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise OrbifieldError("a scheduler needs Dask: pip install 'dask[distributed]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OrbifieldError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client


def map_on_cluster(
    function: Callable[[Any], Any], items: Iterable[Any], client: Any
) -> Iterator[Any]:
    """Like `map`. `function`, which may hold a model, travels to each worker once."""
    from distributed import KilledWorker

    # A task rather than scattered data, so that the scheduler can make it again if a worker dies.
    shared = client.submit(pickle.loads, pickle.dumps(function), pure=False)
    futures = (client.submit(_call, shared, item, pure=False) for item in map(pickle.dumps, items))
    try:
        yield from results_in_order(
            futures, TASKS_AHEAD_PER_THREAD * max(16, sum(client.nthreads().values()))
        )
    except (KilledWorker, CancelledError) as error:
        raise OrbifieldError(f"the Dask cluster could not finish a task: {error}") from None


def _call(function: Callable[[Any], Any], packed: bytes) -> Any:
    with blas_threads(1):
        return function(pickle.loads(packed))
