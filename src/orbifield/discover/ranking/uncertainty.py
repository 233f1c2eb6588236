"""What a prediction's interval and flags imply: chances, and values to rank by."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from orbifield.discover.ranking.criteria import Aim, Requirement
from orbifield.discover.ranking.facts import Fact
from orbifield.discover.ranking.quantities import Answers
from orbifield.learning.ensemble.calibration import COVERAGE
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.flags import Level
from orbifield.learning.model.answer import Answer

# On the development data, errors over their intervals' widths follow Student's t with about four
# degrees of freedom. Those of rows with something new to the model are about half as large again.
DEGREES, UNSEEN_WIDENING = 4, 1.5
# How far towards the bad end of its interval a value is moved before it is ranked: for a row like
# the training data, and for one with something new. To explore, it is moved towards the good end.
CAUTION, UNSEEN_CAUTION, OPTIMISM = 1 / 3, 1.0, 0.5
_END = stdtrit(DEGREES, (1 + COVERAGE) / 2)


def chance_of_all(requirements: Sequence[Requirement], answers: Answers) -> np.ndarray:
    """The chance of meeting them all, if the models err independently but for a condition."""
    chances = np.ones(len(next(iter(answers.values()))))
    cases: dict[str, np.ndarray] = {}  # of meeting them with each condition holding, and not
    for each in requirements:
        answer, model = answers[each.quantity.name], each.quantity.model
        own = chance_of(each, answer)
        if model is None or (condition := model.declaration.condition) is None:
            chances *= own
            continue
        holds, if_so = condition.chance(answer), chance_of(each, condition.assume(answer))
        if_not = ((own - holds * if_so) / (1 - holds).clip(1e-12)).clip(0, 1)
        cases.setdefault(condition.name, np.array([holds, 1 - holds], float))
        cases[condition.name] *= [if_so, if_not]
    for both in cases.values():
        chances *= both.sum(axis=0)
    return chances


def chance_of(requirement: Requirement, answer: Answer) -> np.ndarray:
    """The chance that each true value meets it; NaN where there is no prediction."""
    if requirement.classes:
        return _class_chance(requirement, answer)
    if (model := requirement.quantity.model) is None:
        return np.where(answer.is_blank, np.nan, requirement.is_met(answer))
    floor, own_reading = model.ensemble.floor, model.declaration.chance_below
    widening = np.where(_is_unseen(answer), UNSEEN_WIDENING, 1.0)

    by_interval = partial(chance_by_interval, floor=floor, widening=widening)

    def chance_below(limit: float) -> np.ndarray:
        if own_reading:
            return own_reading(answer, limit, by_interval)
        return by_interval(answer.prediction, limit)

    # A quantity that is never negative, such as a band gap, has all of its lower tail at 0.
    is_free = requirement.low < floor or (requirement.low == floor and requirement.allows_low)
    is_barred = requirement.high < floor or (
        requirement.high == floor and not requirement.allows_high
    )
    below = 0.0 if is_free else chance_below(requirement.low)
    return (chance_below(requirement.high) - below).clip(0, 1) * (not is_barred)


def chance_by_interval(
    prediction: Prediction, limit: float, floor: float = -np.inf, widening: Any = 1.0
) -> np.ndarray:
    """The chance that each true value is under the limit."""
    value, (down, up) = prediction.value, _reaches(prediction, floor) * widening
    steps = (limit - value) / np.where(limit < value, down, up).clip(1e-12)
    return stdtr(DEGREES, _END * steps)


def shortfall_of(requirement: Requirement, answer: Answer) -> np.ndarray:
    """By how many of its model's mean errors each prediction misses. For a class it is up to 1."""
    if requirement.classes:
        return (1 - _class_chance(requirement, answer)) * ~requirement.is_met(answer)
    values = answer.prediction.value
    gaps = np.maximum(requirement.low - values, values - requirement.high).clip(0)
    source = requirement.quantity.source
    return gaps / (
        source.typical_step if isinstance(source, Fact) else max(source.scores["mae"], 1e-12)
    )


def merit_of(aim: Aim, answer: Answer, explore: bool) -> np.ndarray:
    """The value that a row is ranked by, with the sign that makes more better."""
    value = aim.sign * aim.values(answer)
    if aim.classes or aim.quantity.model is None:
        return value
    bad, good = _reaches(answer.prediction, aim.quantity.model.ensemble.floor)[:: aim.sign]
    if explore:
        return value + OPTIMISM * good
    return value - np.where(_is_unseen(answer), UNSEEN_CAUTION, CAUTION) * bad


def _is_unseen(answer: Answer) -> np.ndarray:
    return answer.flags.levels() >= Level.UNSEEN


def _class_chance(requirement: Requirement, answer: Answer) -> np.ndarray:
    return answer.prediction.value[:, requirement.allowed].sum(axis=1).clip(0, 1)


def _reaches(prediction: Prediction, floor: float) -> np.ndarray:
    """How far the interval reaches down and up, as it would if no floor cut it off."""
    assert prediction.interval is not None
    value, (low, high) = prediction.value, prediction.interval.T
    down, up = value - low, high - value
    return np.array([np.where(low <= floor, np.maximum(down, up), down), up])
