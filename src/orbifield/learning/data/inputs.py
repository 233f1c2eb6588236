"""Inputs: the conditions of a measurement, such as a temperature or a synthesis route."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.learning.data.targets import MAX_VALUE, find_key
from orbifield.learning.flags import Flag, Flags, Level
from orbifield.structures import Structures
from orbifield.structures.batch import is_known
from orbifield.structures.tables.cell_values import read_column, tidy
from orbifield.structures.tables.headers import Key, resolve_key, split_unit, with_unit
from orbifield.structures.types import Columns

MAX_CATEGORIES, MAX_COMBINATIONS = 100, 10_000
# An input stands beside hundreds of columns. It takes this many, so that trees and kernels heed it.
COPIES = 8
WIDE = 30  # the ratio of the upper to the lower decile, past which a number counts by its log
FURTHEST = 8.0  # standard deviations
RESULT_COLUMNS = (
    *("id", "formula", "site", "element", "prediction", "low", "high", "note", "confidence"),
    *("true", "recipe", "split", "fold", "target", "value", "distance", "n", "values", "hint"),
)


@dataclass
class Input:
    """A number or a category, as training saw it."""

    name: str
    unit: str
    categories: list[str]  # the commonest first; empty for a number
    limits: list[float]
    median: float = 0.0
    knee: float = 0.0  # above it, a number counts by its logarithm; 0 for never
    spread: float = 1.0

    @classmethod
    def of(cls, structures: Structures, name: str) -> "Input":
        """Missing values are passed over here; see `find_failures`."""
        key = find_key(structures, name, "input", list(structures.info))
        name, unit = split_unit(key)
        values, unit = _read_cells(structures, key, False, unit)
        values = values[is_known(values)]
        if not len(values):
            raise OrbifieldError(f"no labelled row has a value for the input {name!r}")
        if values.dtype == object:
            counts = Counter(sorted(values))
            if len(counts) > MAX_CATEGORIES:
                raise OrbifieldError(
                    f"the input {name!r} has {len(counts):,} categories, such as {values[0]!r}, "
                    f"and the limit is {MAX_CATEGORIES}"
                )
            return cls(name, unit, [text for text, _ in counts.most_common()], [0.0, 0.0])
        values = values.clip(-MAX_VALUE, MAX_VALUE)
        limits = [float(values.min()), float(values.max())]
        found = cls(name, unit, [], limits, float(np.median(values)))
        if limits[0] >= 0 and limits[1] > 0:
            low, high = np.quantile(values[values > 0], [0.1, 0.9])
            found.knee = float(low) if high > WIDE * low else 0.0
        found.spread = float(found._compress(values).std()) if limits[0] < limits[1] else 1.0
        return found

    @property
    def label(self) -> str:
        return with_unit(self.name, self.unit)

    @property
    def column(self) -> str:
        """Its heading in a table of results."""
        return f"input {self.name}" if self.name in RESULT_COLUMNS else self.name

    @property
    def width(self) -> int:
        n = len(self.categories) or 1
        return n * max(1, COPIES // n)

    @property
    def typical(self) -> Any:
        return self.categories[0] if self.categories else self.median

    @property
    def extent(self) -> str:
        """What training covered, in words."""
        low, high = self.limits
        return ", ".join(self.categories) or f"{low:g} to {high:g} {self.unit}".strip()

    def describe(self, value: Any) -> str:
        if self.categories:
            return f"{self.name} {value}"
        return " ".join(f"{self.name} {value:g} {self.unit}".split())

    def describe_step(self, value: Any) -> str:
        """The step from the typical value to this one, in words."""
        return f"{self.describe(value)}, not {self.typical:{'' if self.categories else 'g'}}"

    def find_key(self, structures: Structures) -> Key | None:
        return resolve_key(self.label, structures.info) or resolve_key(self.name, structures.info)

    def read(self, structures: Structures) -> np.ndarray:
        """Each structure's number or category, with NaN or None where it has none."""
        if (key := self.find_key(structures)) is None:
            return np.full(len(structures), None if self.categories else np.nan)
        values, unit = _read_cells(structures, key.key, bool(self.categories), key.unit)
        if self.unit and unit and tidy(unit).replace(" ", "") != tidy(self.unit).replace(" ", ""):
            raise OrbifieldError(
                f"the input {self.name!r} is in {unit} here, but the model learned it in "
                f"{self.unit}: convert it"
            )
        if self.categories:
            spelled = {_loosely(category): category for category in reversed(self.categories)}
            known = {None, *self.categories}
            names = {t: t if t in known else spelled.get(_loosely(t), t) for t in set(values)}
            return np.array([names[text] for text in values], object)
        if values.dtype == object:
            row = int(is_known(values).argmax())
            cause = f"the input {self.name!r} must be a number, not {values[row]!r}"
            raise OrbifieldError(str(structures.failures({row: cause})[0]))
        return values

    def find_failures(self, structures: Structures) -> dict[int, str]:
        cause = f"it has no value for the input {self.name!r}"
        if self.find_key(structures) is None:
            given = self.typical if self.categories else f"{self.typical:g}"
            cause += f": add that column, or give it as in --input {self.name}={given}"
        return dict.fromkeys(np.flatnonzero(~is_known(self.read(structures))).tolist(), cause)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Standardised columns, which are zero for the `typical` value."""
        if self.categories:
            marks = 1.0 * (values[:, None] == np.array(self.categories, object))
            marks[~marks.any(axis=1)] = 1 / len(self.categories)  # one that training never saw
            marks[:, 0] -= 1
            return np.tile(2 * marks, self.width // len(self.categories))
        steps = self._compress(values.clip(-MAX_VALUE, MAX_VALUE)) - self._compress(self.median)
        return np.tile((steps / self.spread).clip(-FURTHEST, FURTHEST)[:, None], self.width)

    def flag(self, values: np.ndarray, flags: Flags) -> None:
        """Flag each value that training did not cover."""
        if self.categories:
            for text in sorted(set(values) - {None, *self.categories}):
                unseen = Flag(Level.UNSEEN, f"training never saw {self.name} {text!r}")
                flags.add(values == text, unseen)
        else:
            outside = Flag(Level.UNSEEN, f"{self.name} is outside the trained range, {self.extent}")
            flags.add((values < self.limits[0]) | (values > self.limits[1]), outside)

    def _compress(self, values: Any) -> Any:
        return np.arcsinh(values / self.knee) if self.knee else values


def encode_inputs(inputs: Sequence[Input], structures: Structures) -> np.ndarray:
    columns = [each.encode(each.read(structures)) for each in inputs]
    return np.hstack([np.empty((len(structures), 0)), *columns])


def input_columns(inputs: Sequence[Input], structures: Structures, owners: Any) -> Columns:
    """The inputs of rows that belong to these structures, as users see them."""
    return {each.column: each.read(structures)[owners] for each in inputs}


def name_inputs(inputs: Sequence[Input], row: Any) -> str:
    """The end of a row's name, as ` at temperature 300 K`; empty if there are no inputs."""
    values = [each.describe(row[each.column]) for each in inputs]
    return f" at {', '.join(values)}" if values else ""


def at_values(
    structures: Structures, inputs: Sequence[Input], given: Mapping[str, Any] | None
) -> tuple[Structures, np.ndarray]:
    """Each structure once for each combination of the given values, and which one each row is."""
    if not given:
        return structures, np.arange(len(structures))
    known, lists = {each.label: each for each in inputs}, {}
    for name, values in given.items():
        if (key := resolve_key(name, known)) is None:
            has = f"Its inputs are: {', '.join(known)}" if known else "It has none"
            raise OrbifieldError(f"the model has no input {name!r}. {has}")
        each, cells = known[key.key], np.array(values, object).ravel()
        as_text = bool(each.categories)
        found = read_column(
            cells, each.name, lambda _: "--input", as_text, unit=each.unit, may_hold_codes=False
        ).values
        if not len(found) or not is_known(found).all() or as_text != (found.dtype == object):
            raise OrbifieldError(f"the input {each.name!r} takes values such as {each.typical!r}")
        lists[key.key] = found
    shape = [len(values) for values in lists.values()]
    if (count := int(np.prod(shape, dtype=np.float64))) > MAX_COMBINATIONS:
        raise OrbifieldError(
            f"{count:,} combinations of inputs are past the limit of {MAX_COMBINATIONS:,}"
        )
    origins = np.arange(len(structures)).repeat(count)
    repeated, places = structures[origins], np.indices(shape).reshape(len(shape), -1)
    info = dict(repeated.info)
    for (label, values), chosen in zip(lists.items(), places, strict=True):
        if own := known[label].find_key(structures):
            del info[own.key]
        info[label] = np.tile(values[chosen], len(structures))
    return replace(repeated, info=info), origins


def _loosely(category: str) -> str:
    """Equal for `Ball-milled` and `ball milled`, but not for `V`, `V-` and `V+`."""
    return re.sub(r"[ _]+|(?<=[a-z])-(?=[a-z])", " ", category.casefold())


def _read_cells(structures: Structures, key: str, as_text: bool, unit: str) -> tuple[Any, str]:
    values = structures.info[key]
    if values.dtype != object and not as_text:
        return np.where(np.isinf(values), np.nan, values), unit

    def place(row: int) -> str:
        return str(structures.failures({row: ""})[0])

    column = read_column(values, key, place, as_text, unit=unit)
    return column.values, column.unit or unit
