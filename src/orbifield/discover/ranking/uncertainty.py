"""What a prediction's interval and marks imply: chances, and values to rank by."""

from enum import IntEnum

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from orbifield.discover.ranking.criteria import Aim, Requirement
from orbifield.discover.ranking.quantities import Quantity
from orbifield.learning.ensemble.calibration import COVERAGE
from orbifield.learning.notes import Columns

# On the development data, errors over their intervals' widths follow Student's t with about four
# degrees of freedom, and those of marked rows are about half as large again.
DEGREES, MARKED_WIDENING = 4, 1.5
# How far towards the bad end of its interval a value is moved before it is ranked: for a row like
# the training data, and for a marked one. To explore, it is moved towards the good end.
CAUTION, MARKED_CAUTION, OPTIMISM = 1 / 3, 1.0, 0.5
_END = stdtrit(DEGREES, (1 + COVERAGE) / 2)


class Mark(IntEnum):
    """How far a row lies outside a model's applicability domain."""

    NONE = 0
    UNSEEN = 1  # something in it is new, such as an element
    WILD = 2  # its error cannot be judged


_WORDS = {
    Mark.NONE: ("",),
    Mark.UNSEEN: ("training never saw", "unlike all training data", "outside the trained range"),
    Mark.WILD: ("far from all training data", "its volume is unusually", "seems to lack stable"),
}


def read_marks(notes: np.ndarray) -> np.ndarray:
    places, distinct = pd.factorize(notes)
    marks = [
        max(mark for mark, words in _WORDS.items() if any(word in note for word in words))
        for note in distinct
    ]
    return np.array(marks, np.int64)[places]


def chance_of(requirement: Requirement, columns: Columns, marks: np.ndarray) -> np.ndarray:
    """That the true value meets it; NaN where there is no prediction."""
    quantity = requirement.quantity
    if requirement.classes:
        return _class_chance(requirement, columns)
    value, floor = columns[quantity.name], quantity.model.ensemble.floor
    down, up = _reaches(quantity, columns) * np.where(marks, MARKED_WIDENING, 1.0)

    def chance_below(limit: float) -> np.ndarray:
        steps = (limit - value) / np.where(limit < value, down, up).clip(1e-12)
        chance = stdtr(DEGREES, _END * steps)
        if quantity.model.name == "stability":  # whose chance at the hull is calibrated apart
            stable = columns[quantity.column("p_stable")]
            return (
                stable if limit == 0 else (np.maximum if limit > 0 else np.minimum)(chance, stable)
            )
        return chance

    # A quantity that is never negative, such as a band gap, has all of its lower tail at 0.
    is_free = requirement.low < floor or (requirement.low == floor and requirement.allows_low)
    is_barred = requirement.high < floor or (
        requirement.high == floor and not requirement.allows_high
    )
    below = 0.0 if is_free else chance_below(requirement.low)
    return (chance_below(requirement.high) - below).clip(0, 1) * (not is_barred)


def shortfall_of(requirement: Requirement, columns: Columns) -> np.ndarray:
    """By how many of its model's mean errors each prediction misses. For a class it is up to 1."""
    quantity = requirement.quantity
    values = columns[quantity.name]
    if requirement.classes:
        return (1 - _class_chance(requirement, columns)) * ~requirement.is_met(values)
    gaps = np.maximum(requirement.low - values, values - requirement.high).clip(0)
    return gaps / max(quantity.model.scores["mae"], 1e-12)


def merit_of(aim: Aim, columns: Columns, marks: np.ndarray, explore: bool) -> np.ndarray:
    """The value that a row is ranked by, with the sign that makes more better."""
    value = aim.sign * columns[aim.column]
    if aim.chosen_class:
        return value
    bad, good = _reaches(aim.quantity, columns)[:: aim.sign]
    if explore:
        return value + OPTIMISM * good
    return value - np.where(marks, MARKED_CAUTION, CAUTION) * bad


def _class_chance(requirement: Requirement, columns: Columns) -> np.ndarray:
    keys = [requirement.quantity.column(f"p_{name}") for name in requirement.classes]
    return np.sum([columns[key] for key in keys], axis=0).clip(0, 1)


def _reaches(quantity: Quantity, columns: Columns) -> np.ndarray:
    """How far the interval reaches down and up, as it would if no floor cut it off."""
    value, low, high = (columns[quantity.column(key)] for key in ("prediction", "low", "high"))
    down, up = value - low, high - value
    return np.array(
        [np.where(low <= quantity.model.ensemble.floor, np.maximum(down, up), down), up]
    )
