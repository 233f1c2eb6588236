"""Results to stdout; progress, notices and failures to stderr."""

import logging
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TextIO

from orbifield._progress import tracking
from orbifield.errors import OrbifieldError

QUIET_SECONDS = 1.0  # work that ends sooner shows no bar
LOG_SECONDS = 10.0  # between lines of progress, where stderr is not a terminal
BAR_SECONDS = 0.05  # between updates of a bar
CLOSED_PIPE = 141  # the status of a program that SIGPIPE ended
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_writes_files = ContextVar("writes_files", default=False)


def printable(text: object) -> str:
    """Control characters in a user's text would otherwise steer the terminal."""
    return _CONTROLS.sub("?", str(text))


def say(message: object) -> None:
    _print(message, sys.stderr)


def show(message: object = "") -> None:
    _print(message, sys.stdout)


def _print(message: object, stream: TextIO) -> None:
    try:
        print(printable(message), file=stream, flush=True)
    except OSError as error:
        # Python would try again, and complain, as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stderr or _writes_files.get():  # the work is still wanted
            return
        if isinstance(error, BrokenPipeError):
            raise SystemExit(CLOSED_PIPE) from None
        raise OrbifieldError(f"cannot print the results: {error.strerror}") from None


def show_table(columns: Mapping[str, Sequence[Any]]) -> None:
    """Aligned plain text, never wrapped or cut, so that it survives a pipe."""
    cells = []
    for name, values in columns.items():
        texts = [name, *_as_text(values)]
        width = max(map(len, texts))
        numeric = any(isinstance(value, int | float) for value in values)
        cells.append([text.rjust(width) if numeric else text.ljust(width) for text in texts])
    lines = ["  ".join(row).rstrip() for row in zip(*cells, strict=True)]
    show("\n".join(lines))


def _as_text(values: Sequence[Any]) -> list[str]:
    sizes = sorted(abs(value) for value in values if isinstance(value, float) and value == value)
    typical = sizes[len(sizes) * 3 // 4] if sizes else 1.0
    style = (
        ".1f"
        if typical >= 1000
        else ".3f"
        if typical >= 0.1
        else ".4f"
        if typical >= 0.001 or not typical
        else ".3g"
    )
    return [
        ""
        if value is None or value != value
        else format(value, style)
        if isinstance(value, float)
        else " ".join(str(value).split())
        for value in values
    ]


@contextmanager
def reporting(writes_files: bool = False) -> Iterator[None]:
    """Show the library's notices and progress. A closed stdout ends a run that only prints."""
    _writes_files.set(writes_files)
    logger, handler = logging.getLogger("orbifield"), _Notices()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a console with no μ or Å must not stop a run
            stream.reconfigure(errors="replace")
    try:
        with tracking(_with_bar if sys.stderr.isatty() else _with_lines):
            yield
    finally:
        logger.removeHandler(handler)
        if _bars.cache_info().currsize:  # work that was cut short leaves its bar, and no cursor
            _bars().live.stop()


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _with_lines(items: Iterable[Any], label: str, total: int | None) -> Iterator[Any]:
    last = time.monotonic()
    for count, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last > LOG_SECONDS:
            say(f"{label}: {count:,}" + (f" of {total:,}" if total else ""))
            last = time.monotonic()


def _with_bar(items: Iterable[Any], label: str, total: int | None) -> Iterator[Any]:
    from threading import Timer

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
