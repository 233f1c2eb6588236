"""Progress on stderr: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import Timer
from typing import Any

from orbifield._progress import tracking
from orbifield.cli.display.console import say

QUIET_SECONDS = 1.0  # work that ends sooner shows no bar
LOG_SECONDS = 10.0  # between lines of progress, where stderr is not a terminal
BAR_SECONDS = 0.05  # between updates of a bar


@contextmanager
def showing_progress() -> Iterator[None]:
    try:
        with tracking(_with_bar if sys.stderr.isatty() else _with_lines):
            yield
    finally:
        if _bars.cache_info().currsize:  # work that was cut short leaves its bar, and no cursor
            _bars().live.stop()


def _with_lines(items: Iterable[Any], label: str, total: int | None) -> Iterator[Any]:
    last = time.monotonic()
    for count, item in enumerate(items, 1):
        yield item
        if count == 1 and not total:  # a lone "1" after a slow start says nothing
            last = time.monotonic()
        elif time.monotonic() - last > LOG_SECONDS:
            say(f"{label}: {count:,}" + (f" of {total:,}" if total else ""))
            last = time.monotonic()


def _with_bar(items: Iterable[Any], label: str, total: int | None) -> Iterator[Any]:
    bars = _bars()
    task = bars.add_task(label, total=total)
    timer = Timer(QUIET_SECONDS, bars.start)
    timer.daemon = True
    timer.start()
    try:
        last = 0.0
        for count, item in enumerate(items, 1):
            yield item
            if time.monotonic() - last > BAR_SECONDS:
                bars.update(task, completed=count)
                last = time.monotonic()
    finally:
        timer.cancel()
        timer.join()
        bars.remove_task(task)
        if not bars.tasks and bars.live.is_started:
            bars.stop()


@cache
def _bars() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    return Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    )
