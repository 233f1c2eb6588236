"""Fit a recipe's estimators, and weigh and calibrate them on folds that they did not see."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from orbifield._progress import track
from orbifield._threads import blas_threads, map_ordered
from orbifield.estimators.base import Estimator
from orbifield.estimators.features import GraphFeatures, TrainingRows
from orbifield.estimators.kernels.closed_form import EXACT_ROWS
from orbifield.learning.data.splits import assign_folds
from orbifield.learning.ensemble.calibration import (
    fit_sharpness,
    fit_weights,
    fit_widths,
    log_loss,
)
from orbifield.learning.ensemble.ensemble import (
    Ensemble,
    Prediction,
    ask_members,
    join_predictions,
)
from orbifield.learning.ensemble.transform import TargetTransform, choose_transform, near_median

INNER_FOLDS = 5
ONE_FOLD_ROWS = 3500  # from here on, networks are validated on one fold and not on each
HELD_OUT_ROWS = 700  # enough to set the 90% interval to about 1%

Answers = tuple[np.ndarray, np.ndarray]  # as from `ask_members`


def start_ensemble(rows: TrainingRows, n_classes: int, allowed: Collection[str]) -> Ensemble:
    """An ensemble with no members yet. Its target transform is the best of the `allowed`."""
    transform = TargetTransform()
    if allowed and not n_classes:
        with blas_threads(1):
            transform = choose_transform(rows.features, rows.y, rows.sizes, rows.groups, allowed)
    y = transform.forward(rows.y, rows.sizes)
    margin = np.inf if transform.curve == "identity" else 0.5 * np.ptp(y)
    return Ensemble(
        [],
        np.ones(1),
        n_classes,
        transform,
        [float(y.min() - margin), float(y.max() + margin)],
        0.0 if rows.y.min() >= 0 else -np.inf,
        near_median(rows.y / transform.divisors(rows.sizes)),
    )


def fit_evenly(
    start: Ensemble, members: Sequence[Estimator], rows: TrainingRows, n_jobs: int | None
) -> Ensemble:
    """The plain mean of the members, each fitted once. It has no intervals."""
    rows = rows._replace(y=start.transform.forward(rows.y, rows.sizes))
    with blas_threads(n_jobs):
        fitted = [member.fit_copy(rows, n_jobs) for member in members]
    return replace(start, members=fitted, weights=np.full(len(fitted), 1 / len(fitted)))


def fit_calibrated(
    start: Ensemble,
    members: Sequence[Estimator],
    rows: TrainingRows,
    seed: int,
    n_jobs: int | None,
    every_fold: bool = False,
) -> tuple[Ensemble, np.ndarray, Prediction]:
    """The ensemble; each row's fold, or -1 if it was never held out; and its prediction then."""
    transformed = rows._replace(y=start.transform.forward(rows.y, rows.sizes))
    is_many = len(rows.y) >= (
        ONE_FOLD_ROWS if isinstance(rows.features, GraphFeatures) else EXACT_ROWS + 1
    )
    once = is_many and not every_fold and any(member.builds_on_folds for member in members)
    folds = inner_folds(rows.groups, rows.y if start.n_classes else None, once, seed)
    n_run = 1 if once else int(folds.max()) + 1

    def run(fold: int) -> tuple[list[Estimator | None], np.ndarray, np.ndarray]:
        training = transformed.take(np.flatnonzero(folds != fold))
        fitted = [member.fit_copy(training, n_jobs) for member in members]
        test = rows.features.take(np.flatnonzero(folds == fold))
        kept = [member if member.builds_on_folds else None for member in fitted]
        return kept, *ask_members(fitted, test, start.n_classes)

    with blas_threads(1 if n_run > 1 else n_jobs):
        work = track(map_ordered(run, range(n_run), n_jobs), "Cross-validating", n_run)
        by_fold, values, uncertainties = zip(*work, strict=True)
    with blas_threads(n_jobs):
        final = [
            member.refit(copies, transformed, n_jobs)
            for member, *copies in zip(members, *by_fold, strict=True)
        ]
    order = np.argsort(folds, kind="stable")[: int((folds < n_run).sum())]
    answers = np.concatenate(values, axis=1), np.concatenate(uncertainties, axis=1)
    held = _labels(rows, order)
    places = np.zeros(len(folds), np.int64)
    places[order] = np.arange(len(order))
    return (
        replace(calibrate(start, answers, held), members=final),
        np.where(folds < n_run, folds, -1),
        _cross_calibrate(start, answers, held).take(places),
    )


def inner_folds(
    groups: np.ndarray, classes: np.ndarray | None, once: bool, seed: int
) -> np.ndarray:
    """Each row's fold. If only fold 0 will be run (`once`), it is as small as it may be."""
    n_groups, n_folds = len(np.unique(groups)), INNER_FOLDS
    if once:
        n_folds = int(np.clip(min(len(groups), 3 * n_groups) // HELD_OUT_ROWS, INNER_FOLDS, 20))
    return assign_folds(groups, classes, min(n_folds, n_groups), seed)


def calibrate(start: Ensemble, answers: Answers, rows: TrainingRows) -> Ensemble:
    """Set the weights, and the intervals or probabilities, from answers for held-out rows."""
    (values, uncertainties), y, weights = answers, rows.y, rows.weights
    n_groups, divisors = len(np.unique(rows.groups)), start.transform.divisors(rows.sizes)
    curved = start.transform.apply_curve

    def loss(shares: np.ndarray) -> float:
        if start.n_classes:
            return log_loss(np.tensordot(shares, values, 1), y, weights)
        # On the scale that members learn, where a few large values cannot decide alone
        return float(np.log(weights @ np.abs(shares @ values - curved(y / divisors)) + 1e-300))

    ensemble = replace(start, weights=fit_weights(loss, len(values), n_groups))
    if start.n_classes:
        probabilities = np.tensordot(ensemble.weights, values, 1)
        return replace(ensemble, sharpness=fit_sharpness(probabilities, y, weights, n_groups))
    errors = np.abs(curved(ensemble.average(values, ensemble.weights)) - curved(y / divisors))
    errors += curved((y + rows.scatter) / divisors) - curved(y / divisors)  # to cover each site
    measures = ensemble.uncertainty_measures(values, uncertainties)
    return replace(ensemble, widths=fit_widths(measures, errors, weights, n_groups))


def _cross_calibrate(start: Ensemble, answers: Answers, rows: TrainingRows) -> Prediction:
    """Held-out predictions whose weights and calibration did not see them either."""
    values, uncertainties = answers
    folds, found = np.unique(rows.groups, return_inverse=True)[1] % INNER_FOLDS, []
    for fold in range(folds.max() + 1):
        own = folds == fold
        rest = np.flatnonzero(own if own.all() else ~own)
        fitted = calibrate(start, (values[:, rest], uncertainties[:, rest]), _labels(rows, rest))
        found.append(fitted.combine(values[:, own], uncertainties[:, own], rows.sizes[own]))
    return join_predictions(found).take(np.argsort(np.argsort(folds, kind="stable")))


def _labels(rows: TrainingRows, chosen: np.ndarray) -> TrainingRows:
    """`take`, without the cost of copying features, which calibration never reads."""
    return TrainingRows(rows.features, *(column[chosen] for column in rows[1:]))
