"""Fitted estimators with their weights and calibration: from features to predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from orbifield.estimators.base import Estimator
from orbifield.estimators.features import Features
from orbifield.learning.data.featurizers import Featurizer
from orbifield.learning.ensemble.calibration import IntervalWidths, sharpen
from orbifield.learning.ensemble.transform import TargetTransform


class Prediction(NamedTuple):
    value: np.ndarray  # (n,), or probabilities as (n, n_classes)
    interval: np.ndarray | None = None  # (n, 2)

    def take(self, rows: Any) -> "Prediction":
        return Prediction(self.value[rows], None if self.interval is None else self.interval[rows])

    def put(self, rows: Any, other: "Prediction") -> None:
        self.value[rows] = other.value
        if self.interval is not None:
            self.interval[rows] = other.interval


BLANK = Prediction(np.array(np.nan), np.array(np.nan))


@dataclass
class Ensemble:
    members: list[Estimator]
    weights: np.ndarray
    n_classes: int
    transform: TargetTransform
    limits: list[float]  # on the scale that members learn; they keep a curve's inverse in bounds
    floor: float  # 0 for a target that is never negative, such as a band gap
    typical: float  # the median, divided by size
    widths: IntervalWidths | None = None
    sharpness: float = 1.0
    least_width: float = 0.0  # of half an interval, from the scatter of repeated measurements
    refinement: "Refinement | None" = None

    def predict(self, features: Features, sizes: np.ndarray) -> Prediction:
        return self.combine(*ask_members(self.members, features, self.n_classes), sizes)

    def combine(
        self, values: np.ndarray, uncertainties: np.ndarray, sizes: np.ndarray
    ) -> Prediction:
        """The prediction from what `ask_members` gives."""
        if self.n_classes:
            return Prediction(sharpen(np.tensordot(self.weights, values, 1), self.sharpness))
        divisors, value = self.transform.divisors(sizes), self.average(values, self.weights)
        if self.widths is None:
            return Prediction(value * divisors)
        # Symmetric on the scale that was learned, so a factor either way for a logarithm.
        widths = self.widths(self.uncertainty_measures(values, uncertainties))
        reach = np.outer(widths.clip(self.least_width), [-1, 1])
        ends = self._unscale(self.transform.apply_curve(value)[:, None] + reach, 2.0)
        return Prediction(value * divisors, ends * divisors[:, None])

    def average(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._unscale(weights @ values)

    def _unscale(self, values: np.ndarray, slack: float = 0.0) -> np.ndarray:
        low, high = self.limits
        return np.maximum(
            self.transform.undo_curve(values.clip(low - slack, high + slack)), self.floor
        )

    def uncertainty_measures(self, values: np.ndarray, uncertainties: np.ndarray) -> np.ndarray:
        """What errors grow with: members' uncertainties, their disagreement, and extreme values."""
        mean = self.average(values, self.weights)
        disagreement = self.weights @ np.abs(values - self.weights @ values)
        return np.column_stack(
            [*uncertainties, disagreement, np.abs(mean), np.abs(mean - self.typical)]
        )


@dataclass
class Refinement:
    """An ensemble on structures, which refines one on formulas where a row has a structure."""

    featurizer: Featurizer
    ensemble: Ensemble
    share: float  # of the vote
    stretch: float  # of the mixed interval, which would otherwise cover too often


def join_predictions(parts: Sequence[Prediction]) -> Prediction:
    intervals = [part.interval for part in parts if part.interval is not None]
    value = np.concatenate([part.value for part in parts])
    return Prediction(value, np.concatenate(intervals) if intervals else None)


def ask_members(
    members: Sequence[Estimator], features: Features, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Their values as (members, rows[, classes]), and their uncertainties as (members, rows)."""
    values, uncertainties = zip(*(each.ask(features, n_classes) for each in members), strict=True)
    return np.array(values), np.array(uncertainties)
