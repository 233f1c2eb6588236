"""Print rows as a stream gives them: all of them in aligned blocks, or only the first few."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from orbifield.cli.display.console import show

ROWS_SHOWN = 20  # of a table that also goes to a file
ROWS_ALIGNED = 2000  # printed under one header


Part = TypeVar("Part")


@dataclass
class Printer(Generic[Part]):
    """`head` cuts a part to its first rows, and `show` prints a list of parts as one table."""

    show: Callable[[list[Part]], None]
    head: Callable[[Part, int], Part]
    is_preview: bool
    waiting: list[Part] = field(default_factory=list)
    n_waiting: int = 0
    n_left_out: int = 0

    def add(self, part: Part, n_rows: int) -> None:
        if self.is_preview and n_rows > ROWS_SHOWN - self.n_waiting:
            self.n_left_out += n_rows - (ROWS_SHOWN - self.n_waiting)
            n_rows = ROWS_SHOWN - self.n_waiting
            part = self.head(part, n_rows)
        self.waiting += [part] * (n_rows > 0)
        self.n_waiting += n_rows
        if self.n_waiting >= ROWS_ALIGNED:
            self.flush()

    def flush(self) -> None:
        if self.waiting:
            self.show(self.waiting)
        if self.n_left_out:
            show(f"and {self.n_left_out:,} more")
        self.waiting, self.n_waiting, self.n_left_out = [], 0, 0
