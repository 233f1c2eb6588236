"""Time our code and its peers side by side."""

import time
from collections.abc import Callable
from typing import NamedTuple

SECONDS_EACH = 0.4  # a call is repeated for this long, and its best time counts
WARM_UP_LIMIT = 1.0  # seconds


class Case(NamedTuple):
    name: str
    ours: Callable[[], object]
    peers: dict[str, Callable[[], object]]
    size: int
    unit: str
    peer_size: int | None = None  # if a slow peer gets only part of the input
    compiles: bool = True  # False if our call is long, and may be timed once


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def best_time(call: Callable[[], object], trust_first: bool) -> float:
    """The first call warms up, unless it is trusted and slow."""
    first = seconds(call)
    if trust_first and first > WARM_UP_LIMIT:
        return first
    times = [seconds(call)]
    while sum(times) < SECONDS_EACH:
        times.append(seconds(call))
    return min(times)


def measure(case: Case) -> list[str]:
    """A row of the table: the case, our time, the fastest peer, its time, and the ratio."""
    unit = case.unit.removesuffix("s")
    ours = best_time(case.ours, not case.compiles) / case.size
    row = [case.name, f"{_readable(ours)}/{unit}"]
    if not case.peers:
        return [*row, "none runs", "", ""]
    times = {
        name: best_time(call, True) / (case.peer_size or case.size)
        for name, call in case.peers.items()
    }
    fastest = min(times, key=times.__getitem__)
    ratio = times[fastest] / ours
    return [
        *row,
        fastest,
        _readable(times[fastest]),
        f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.1f}×",
    ]


def _readable(duration: float) -> str:
    scale, unit = next(
        (s, u)
        for s, u in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
        if duration >= s or u == "ns"
    )
    return f"{duration / scale:.3g} {unit}"
