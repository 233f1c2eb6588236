"""Run tasks on a Dask cluster, in order and a few at a time."""

import logging
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from operator import getitem
from pkgutil import resolve_name
from typing import Any

import orbifield
from orbifield._threads import blas_threads
from orbifield.errors import OrbifieldError

CONNECT_SECONDS = 20
TASKS_AHEAD_PER_THREAD = 2
MIN_TASKS_AHEAD = 8  # a cluster that grows with its load must see some
Task = Callable[[Any], Any]

log = logging.getLogger("orbifield")


@contextmanager
def connect(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`, or None without one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise OrbifieldError("a scheduler needs Dask: pip install 'orbifield[dask]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OrbifieldError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client


def map_on_cluster(
    function: Task, items: Iterable[Any], client: Any, split: Task | None = None
) -> Iterator[Any]:
    """Like `map`. `function`, which may hold a model, travels to each worker once.

    With `split`, the workers first make each item into a list, and `function` gets its elements.
    """
    with _explain_faults(client):
        _check_workers(client)
        # Packed, because Dask would look for tasks inside tuples and lists.
        inputs: Iterable[Any]
        inputs = (_submit(client, pickle.loads, pickle.dumps(item)) for item in items)
        if split is not None:
            inputs = _split_up(split, inputs, client)
        shared = _share(function, client)
        tasks = (_submit(client, _call_and_pack, shared, item) for item in inputs)
        for task in _ahead(tasks, client):
            yield _unpack(*task.result())


def _check_workers(client: Any) -> None:
    if not client.nthreads():
        log.info("The Dask scheduler has no workers yet: waiting for one")
    # Made of the standard library alone, so that it fails cleanly where orbifield is missing.
    version = _submit(client, resolve_name, "orbifield:__version__").result()
    if version != orbifield.__version__:
        raise OrbifieldError(
            f"the Dask workers have orbifield {version}, and this is {orbifield.__version__}"
        )


def _split_up(split: Task, inputs: Iterable[Any], client: Any) -> Iterator[Any]:
    """A future for each element of each list. Only the lists' lengths leave the workers."""
    shared = _share(split, client)
    lists = (_submit(client, _call, shared, item) for item in inputs)
    for elements, length in _ahead(((each, _submit(client, len, each)) for each in lists), client):
        for index in range(length.result()):
            yield _submit(client, getitem, elements, index)


def _ahead(futures: Iterable[Any], client: Any) -> Iterator[Any]:
    """Make futures early enough to keep busy the workers that there now are."""
    pending: deque[Any] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > MIN_TASKS_AHEAD:
            wanted = max(MIN_TASKS_AHEAD, TASKS_AHEAD_PER_THREAD * sum(client.nthreads().values()))
            while len(pending) > wanted:
                yield pending.popleft()
    while pending:
        yield pending.popleft()


def _share(function: Task, client: Any) -> Any:
    """A task rather than scattered data, so that the scheduler can redo it if a worker dies."""
    import cloudpickle

    return _submit(client, pickle.loads, cloudpickle.dumps(function))


def _submit(client: Any, function: Any, *arguments: Any) -> Any:
    import dask

    # Dask's advice for large arguments is to scatter them, which a worker's death would lose.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        return client.submit(function, *arguments, pure=False)


@contextmanager
def _explain_faults(client: Any) -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker:
        raise OrbifieldError(
            "one task killed several Dask workers in turn: they may need more memory"
        ) from None
    except ImportError as error:
        raise OrbifieldError(f"the Dask workers need the same packages: {error}") from None
    except Exception as error:
        if isinstance(error, CancelledError | OSError) or client.status != "running":
            raise OrbifieldError(f"the Dask cluster stopped before the end: {error}") from error
        raise


def _call(function: Task, item: Any) -> Any:
    with blas_threads(1):
        return function(item)


def _call_and_pack(function: Task, item: Any) -> tuple[bytes, int]:
    """Features are mostly zeros, and Dask does not compress what it sends."""
    import pyarrow as pa

    data = pickle.dumps(_call(function, item), pickle.HIGHEST_PROTOCOL)
    return pa.compress(data, "lz4", asbytes=True), len(data)


def _unpack(packed: bytes, size: int) -> Any:
    import pyarrow as pa

    return pickle.loads(pa.decompress(packed, size, "lz4"))
