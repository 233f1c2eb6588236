"""A model's values, flags and further columns for some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from orbifield.learning.data.targets import Target
from orbifield.learning.ensemble.ensemble import BLANK, Prediction, join_predictions
from orbifield.learning.flags import Flag, Flags
from orbifield.learning.scores import prediction_columns
from orbifield.structures.types import Columns


class Extra(NamedTuple):
    """A further column of a model's table."""

    name: str
    heading: str  # in words, with its unit
    style: str = ".2f"  # a format specification; "s" makes it a column of text
    short: str = ""  # if given, it has this heading in the overview of all models
    on_card: bool = False  # whether the card of one compound shows it
    is_own: bool = False  # other models have one of this name, so a screen puts the model's first
    is_mixed: bool = False  # a formula gets the mean of its likely structures, and not the first's


# What a model of crystals assumed for a formula
STRUCTURE = Extra("structure", "assumed structure", "s")
P_STRUCTURE = Extra("p_structure", "chance of that structure", ".0%")


@dataclass
class Answer:
    """Values with intervals, or probabilities, for some rows. A blank row holds NaN."""

    prediction: Prediction
    flags: Flags
    extras: Columns = field(default_factory=dict)

    @classmethod
    def blank(cls, n: int, target: Target, extras: Sequence[Extra] = ()) -> "Answer":
        shapes = [(n, len(target.classes))] if target.classes else [(n,), (n, 2)]
        return cls(
            Prediction(*(np.full(shape, np.nan) for shape in shapes)),
            Flags.none(n),
            {each.name: np.full(n, None if each.style == "s" else np.nan) for each in extras},
        )

    @classmethod
    def join(cls, parts: Sequence["Answer"]) -> "Answer":
        return cls(
            join_predictions([part.prediction for part in parts]),
            Flags.join([part.flags for part in parts]),
            {key: np.concatenate([part.extras[key] for part in parts]) for key in parts[0].extras},
        )

    def __len__(self) -> int:
        return len(self.flags)

    def __getitem__(self, rows: Any) -> "Answer":
        extras = {key: values[rows] for key, values in self.extras.items()}
        return Answer(self.prediction.take(rows), self.flags[rows], extras)

    @property
    def is_blank(self) -> np.ndarray:
        value = self.prediction.value
        return np.isnan(value if value.ndim == 1 else value[:, 0])

    def put(self, rows: Any, other: "Answer") -> None:
        """Fill these rows from `other`, whose flags join those that they have."""
        self.prediction.put(rows, other.prediction)
        self.flags.extend(rows, other.flags)
        for key in self.extras.keys() & other.extras.keys():
            self.extras[key][rows] = other.extras[key]

    def withdraw(self, rows: Any, why: Flag) -> None:
        """Make these rows blank."""
        self.prediction.put(rows, BLANK)
        self.flags.replace(rows, why)
        for values in self.extras.values():
            values[rows] = None

    def columns(self, target: Target, with_structure: bool = False) -> Columns:
        """Unless `with_structure`, the assumed structure has columns only if some row has one."""
        columns = prediction_columns(target, self.prediction)
        if target.classes:
            columns["prediction"][self.is_blank] = None
        is_used = with_structure or np.isfinite(self.extras.get(P_STRUCTURE.name, np.nan)).any()
        unused = () if is_used else (STRUCTURE.name, P_STRUCTURE.name)
        return columns | {key: values for key, values in self.extras.items() if key not in unused}
