"""Intervals and probabilities for the relaxation network, from crystals that were held out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from orbifield.learning.ensemble.calibration import COVERAGE, IntervalWidths
from orbifield.learning.ensemble.ensemble import Ensemble, Prediction
from orbifield.learning.ensemble.transform import TargetTransform
from orbifield.properties.bond_features import NetworkFeatures
from orbifield.properties.crystals.chemistry import CLASSES
from orbifield.properties.readout import Factors, Readout

WIDENING = ("unrelaxed", "distance", *CLASSES)  # each may widen or narrow an interval by a factor
SMOOTHING = 0.03  # of the corner of the quantile loss, in the log of an error
PRIOR = 0.5  # how firmly a factor is held at 1; it is about what a few rows could say
# The network's own error runs away where it is lost, and the true error does not. So beyond the
# first of these logs of a width over the usual one, widths grow only by a power near `TAIL_POWER`.
TAIL, TAIL_POWER = np.array([1.0, 5.0]), 0.5


class Labelled(NamedTuple):
    features: NetworkFeatures
    y: np.ndarray

    def take(self, rows: np.ndarray) -> "Labelled":
        return Labelled(self.features.take(np.flatnonzero(rows)), self.y[rows])


def calibrate(
    terms: Factors,
    sources: Sequence[Labelled],
    other_errors: Sequence[str] = (),
    curve: str = "identity",
    floor: float = -np.inf,
) -> Ensemble:
    """An ensemble that gives the sum of `terms`, with an interval from the network's own error.

    The width is a quantile regression of the log of held-out errors, which makes it hold in each
    class of chemistry. A small source counts for more than its size, so that it holds there too.
    """
    features = NetworkFeatures.join([source.features for source in sources])
    y = np.concatenate([source.y for source in sources])
    weights = np.concatenate([np.full(len(each.y), len(each.y) ** -0.7) for each in sources])
    transform, error = TargetTransform(curve=curve), f"{next(iter(terms))}_error"

    def build(logs: np.ndarray) -> tuple[Readout, IntervalWidths]:
        least, power, tail, *factors = np.exp(logs[1:]).tolist()
        widening = dict(zip(WIDENING, factors, strict=False))
        others = dict(zip(other_errors, factors[len(WIDENING) :], strict=True))
        # Of an ensemble's four measures of uncertainty, only the member's own counts.
        widths = IntervalWidths(
            floors=np.array([0.2 * least * usual, 1, 1, 1]),
            centres=np.array([np.log(usual), 0, 0, 0]),
            powers=np.array([power, 0, 0, 0]),
            knots=TAIL,
            log_widths=logs[0] + np.log(3 * usual) + TAIL[0] + TAIL_POWER * tail * (TAIL - TAIL[0]),
        )
        return Readout(terms, error, widening, others), widths

    def loss(logs: np.ndarray) -> float:
        readout, widths = build(logs)
        measures = readout.predict_with_uncertainty(features)[1][:, None].repeat(4, axis=1)
        excess = log_errors - np.log(widths(measures))
        losses = SMOOTHING * np.logaddexp(0, excess / SMOOTHING) - (1 - COVERAGE) * excess
        return np.average(losses, weights=weights) + PRIOR * (logs[1:] @ logs[1:]) / len(y)

    values, expected = Readout(terms, error, {}, {}).predict_with_uncertainty(features)
    usual = np.median(expected)
    log_errors = np.log(np.abs(values.clip(floor) - transform.apply_curve(y)) + 1e-3 * usual)
    readout, widths = build(minimize(loss, np.zeros(4 + len(WIDENING) + len(other_errors))).x)
    return Ensemble(
        [readout],
        np.ones(1),
        n_classes=0,
        transform=transform,
        limits=[-30.0, 30.0],
        floor=floor,
        typical=float(np.median(y)),
        widths=widths,
    )


def fit_odds(evidence: np.ndarray, is_true: np.ndarray) -> np.ndarray:
    """The weights of a logistic regression. The first column of `evidence` is a constant."""
    fitted = LogisticRegression(C=100, max_iter=1000).fit(evidence[:, 1:], is_true)
    return np.append(fitted.intercept_, fitted.coef_)


def predict(ensemble: Ensemble, features: NetworkFeatures) -> Prediction:
    return ensemble.predict(features, np.ones((len(features), 3)))
