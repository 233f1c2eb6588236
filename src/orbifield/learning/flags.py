"""Flags say why a prediction is blank, or how far to trust it. They become its `note` at output."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Level(IntEnum):
    """How much a flag matters. Code decides by this, and never by a flag's text."""

    INFO = 0
    RULE = 1  # a rule of physics gave the answer, in place of the model
    CAUTION = 2  # the user should know, and the interval allows for it
    UNSEEN = 3  # something is new to the model, such as an element: expect a larger error
    FAR = 4  # so far from the training data that the error cannot be judged
    BLANK = 5  # there is no answer


class Flag(NamedTuple):
    """One remark on a prediction."""

    level: Level
    text: str


@dataclass
class Flags:
    """The flags of some rows. `where` is anything that indexes an array."""

    rows: np.ndarray  # a tuple of flags each

    @classmethod
    def none(cls, n: int) -> "Flags":
        return cls(_boxed(()).repeat(n))

    @classmethod
    def join(cls, parts: Sequence["Flags"]) -> "Flags":
        return cls(np.concatenate([part.rows for part in parts]))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, where: Any) -> "Flags":
        return Flags(self.rows[where])

    def add(self, where: Any, flag: Flag) -> None:
        self.rows[where] += _boxed((flag,))

    def add_each(self, marks: Mapping[Flag, np.ndarray]) -> None:
        for flag, where in marks.items():
            self.add(where, flag)

    def extend(self, where: Any, others: "Flags") -> None:
        """`others` has a row for each of `where`."""
        self.rows[where] += others.rows

    def replace(self, where: Any, flag: Flag) -> None:
        """Leave these rows this one flag."""
        self.rows[where] = _boxed((flag,))

    def without(self, dropped: Sequence[Flag]) -> "Flags":
        kept = (tuple(flag for flag in own if flag not in dropped) for own in self.rows)
        return Flags(np.fromiter(kept, object, len(self)))

    def distinct(self) -> list[Flag]:
        return list(dict.fromkeys(flag for own in pd.unique(self.rows) for flag in own))

    def has(self, flag: Flag) -> np.ndarray:
        return self._map(lambda own: flag in own, bool)

    def has_level(self, level: Level) -> np.ndarray:
        return self._map(lambda own: any(flag.level == level for flag in own), bool)

    def levels(self) -> np.ndarray:
        """The highest of each row."""
        return self._map(lambda own: max((flag.level for flag in own), default=0), np.int64)

    def notes(self) -> np.ndarray:
        return self._map(lambda own: "; ".join(flag.text for flag in own), object)

    def _map(self, function: Callable[[tuple[Flag, ...]], Any], dtype: type) -> np.ndarray:
        """Rows are many and their kinds few, so each kind is looked at once."""
        places, kinds = pd.factorize(self.rows)
        return np.array(list(map(function, kinds)), dtype)[places]


def merge_flags(by_model: Mapping[str, Flags]) -> Flags:
    """Those of several models for the same rows. A flag that only some of them raise names them."""

    def merge(row: tuple[tuple[Flag, ...], ...]) -> tuple[Flag, ...]:
        raised_by: dict[Flag, list[str]] = {}
        for name, own in zip(by_model, row, strict=True):
            for flag in own:
                raised_by.setdefault(flag, []).append(name)
        return tuple(
            flag
            if len(names) == len(by_model)
            else Flag(flag.level, f"{flag.text} (for {', '.join(names)})")
            for flag, names in raised_by.items()
        )

    rows = list(zip(*(flags.rows for flags in by_model.values()), strict=True))
    merged = {row: merge(row) for row in set(rows)}
    return Flags(np.fromiter((merged[row] for row in rows), object, len(rows)))


def _boxed(flags: tuple[Flag, ...]) -> np.ndarray:
    """As one entry of an array. NumPy would otherwise unpack the tuple."""
    return np.fromiter([flags], object, 1)
