"""Progress of long work. The library reports it; only a listener, such as the CLI, shows it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Tracker = Callable[[Iterable[Any], str, int | None], Iterable[Any]]

_tracker: ContextVar[Tracker | None] = ContextVar("tracker", default=None)


def track(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Pass `items` through, telling the listener of each."""
    tracker = _tracker.get()
    return items if tracker is None else tracker(items, label, total)


@contextmanager
def tracking(tracker: Tracker | None) -> Iterator[None]:
    token = _tracker.set(tracker)
    try:
        yield
    finally:
        _tracker.reset(token)
