"""Intervals and probabilities for the relaxation networks, from crystals that were held out."""

from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from orbifield.learning.ensemble.calibration import COVERAGE, fit_widths
from orbifield.learning.ensemble.ensemble import Ensemble, Prediction, ask_members
from orbifield.learning.ensemble.transform import TargetTransform
from orbifield.properties.crystals.models import standard_distances
from orbifield.properties.crystals.relaxation import Relaxation
from orbifield.properties.readout import Readout

CAUTIONS = np.geomspace(0.5, 3, 19)
HULL_CAUTIONS = np.geomspace(0.25, 2, 7)
ON_HULL = 0.002  # eV/atom; the labels of known compounds are rounded, and of several releases


class Labelled(NamedTuple):
    features: Relaxation
    y: np.ndarray


def calibrate(relaxed: Labelled, unrelaxed: Labelled, is_volume: bool = False) -> Ensemble:
    """The ensemble whose intervals are narrowest, among those that hold for each kind of cell."""
    kinds = relaxed, unrelaxed
    both = Labelled(Relaxation.join([k.features for k in kinds]), np.hstack([k.y for k in kinds]))
    is_relaxed = np.arange(len(both.y)) < len(relaxed.y)
    weights = 1 / np.where(is_relaxed, len(relaxed.y), len(unrelaxed.y))

    def cost(ensemble: Ensemble) -> float:
        low, high = predict(ensemble, both.features).interval.T
        covered = (low <= both.y) & (both.y <= high)
        misses = sum(abs(covered[rows].mean() - COVERAGE) for rows in (is_relaxed, ~is_relaxed))
        return np.log(high - low).mean() + 10 * misses

    trials = product(CAUTIONS, HULL_CAUTIONS if both.features.hull_errors.any() else [1.0])
    return min((_fit(both, weights, is_volume, *cautions) for cautions in trials), key=cost)


def fit_odds(ensemble: Ensemble, known: Labelled, new: Labelled) -> np.ndarray:
    """`StabilityModel.odds`."""
    odds = []
    for (features, y), limit in ((new, 0.0), (known, ON_HULL)):
        distances = standard_distances(predict(ensemble, features))
        fitted = LogisticRegression(C=100).fit(distances[:, None], y <= limit)
        odds.append([fitted.intercept_[0], fitted.coef_[0, 0]])
    return np.array(odds)


def predict(ensemble: Ensemble, features: Relaxation) -> Prediction:
    return ensemble.predict(features, np.ones((len(features), 3)))


def _fit(
    rows: Labelled, weights: np.ndarray, is_volume: bool, caution: float, hull_caution: float
) -> Ensemble:
    n = rows.features.values.shape[1]
    ensemble = Ensemble(
        [Readout(network, is_volume, caution, hull_caution) for network in range(n)],
        np.full(n, 1 / n),
        n_classes=0,
        transform=TargetTransform(curve="log" if is_volume else "identity"),
        limits=[-20.0, 20.0],
        floor=-np.inf,
        typical=float(np.median(rows.y)),
    )
    values, uncertainties = ask_members(ensemble.members, rows.features, 0)
    errors = np.abs(ensemble.weights @ values - ensemble.transform.apply_curve(rows.y))
    measures = ensemble.uncertainty_measures(values, uncertainties)
    ensemble.widths = fit_widths(measures, errors, weights, len(errors))
    return ensemble
