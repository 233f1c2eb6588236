"""Results to stdout; notices and failures to stderr."""

import logging
import os
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

from orbifield.errors import OrbifieldError

WIDTH = 100
CLOSED_PIPE = 141  # the status of a program that SIGPIPE ended
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_writes_files = ContextVar("writes_files", default=False)


def printable(text: object) -> str:
    """Control characters in a user's text would otherwise steer the terminal."""
    return _CONTROLS.sub("?", str(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def say(message: object) -> None:
    _print(message, sys.stderr)


def show(message: object = "") -> None:
    _print(message, sys.stdout)


def show_paragraph(text: str, indent: int = 0) -> None:
    """`indent` is for the lines after the first."""
    show(textwrap.fill(text, WIDTH, subsequent_indent=" " * indent))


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


def show_table(columns: Mapping[str, Sequence[Any]], to_the_right: Sequence[str] = ()) -> None:
    """Aligned plain text, never wrapped or cut, so that it survives a pipe."""
    cells = []
    for name, values in columns.items():
        texts = [name, *_as_text(values)]
        width = max(map(len, texts))
        numeric = name in to_the_right or any(isinstance(value, int | float) for value in values)
        cells.append([text.rjust(width) if numeric else text.ljust(width) for text in texts])
    lines = ["  ".join(row).rstrip() for row in zip(*cells, strict=True)]
    show("\n".join(lines))


def table_width(columns: Mapping[str, Sequence[Any]]) -> int:
    return sum(max(map(len, [name, *_as_text(own)])) + 2 for name, own in columns.items()) - 2


def find_surplus(columns: Mapping[str, Sequence[Any]], least_needed: Iterable[str]) -> list[str]:
    """The headings to leave out, in the given order, until the table fits the width."""
    kept, surplus = dict(columns), []
    for heading in least_needed:
        if heading in kept and table_width(kept) > WIDTH:
            del kept[heading]
            surplus.append(heading)
    return surplus


def _as_text(values: Sequence[Any]) -> list[str]:
    style = _number_style(values)

    def as_text(value: Any) -> str:
        if value is None or value != value:
            return ""
        return format(value, style) if isinstance(value, float) else " ".join(str(value).split())

    return list(map(as_text, values))


def _number_style(values: Sequence[Any]) -> str:
    """The format that suits a column's typical number. It shows no -0.000."""
    sizes = sorted(abs(value) for value in values if isinstance(value, float) and value == value)
    typical = sizes[len(sizes) * 3 // 4] if sizes else 1.0
    if typical >= 1000:
        return "z.1f"
    if typical >= 0.1:
        return "z.3f"
    return "z.4f" if typical >= 0.001 or not typical else "z.3g"


@contextmanager
def reporting(writes_files: bool = False) -> Iterator[None]:
    """Show the library's notices. A closed stdout ends a run that only prints."""
    _writes_files.set(writes_files)
    logger, handler = logging.getLogger("orbifield"), _Notices()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a console with no μ or Å must not stop a run
            stream.reconfigure(errors="replace")
    try:
        yield
    finally:
        logger.removeHandler(handler)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
