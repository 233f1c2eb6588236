"""A recipe's estimators, fitted, blended and calibrated: from rows of features to predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from orbifield._progress import track
from orbifield._threads import blas_threads, map_ordered
from orbifield.learning.data.featurizers import Features
from orbifield.learning.data.splits import assign_folds
from orbifield.learning.ensemble.calibration import (
    COVERAGE,
    Widths,
    fit_blend,
    fit_sharpness,
    fit_widths,
    log_loss,
    sharpen,
)
from orbifield.learning.ensemble.members import (
    Rows,
    ask_members,
    fit_member,
    reads_graph,
    refit_member,
)
from orbifield.learning.ensemble.transform import Scaling, choose_scaling

INNER_FOLDS = 5
ONE_FOLD_ROWS = 3500  # from here on, networks are validated on one fold and not on each
# Members that are averaged over folds agree more than those of one fold did, by more than their
# errors shrink. Without this margin, a blend covered 87 to 89% on the development data.
REFIT_MARGIN = 0.02
HELD_OUT_ROWS = 700  # enough to set the 90% interval to about 1%


class Prediction(NamedTuple):
    value: np.ndarray  # (n,), or probabilities as (n, n_classes)
    interval: np.ndarray | None = None  # (n, 2)

    def take(self, rows: Any) -> "Prediction":
        return Prediction(self.value[rows], None if self.interval is None else self.interval[rows])


class HeldOut(NamedTuple):
    """Predictions for training rows by models that did not see them."""

    rows: np.ndarray
    folds: np.ndarray
    prediction: Prediction


@dataclass
class Predictor:
    members: list[Any]
    weights: np.ndarray
    n_classes: int
    scaling: Scaling
    limits: list[float]  # on the scale that members learn; they keep a curve's inverse in bounds
    floor: float  # 0 for a target that is never negative, such as a band gap
    typical: float  # the median, divided by size
    widths: Widths | None = None
    sharpness: float = 1.0

    def predict(self, features: Features, sizes: np.ndarray) -> Prediction:
        return self.combine(*ask_members(self.members, features, self.n_classes), sizes)

    def combine(self, values: np.ndarray, doubts: np.ndarray, sizes: np.ndarray) -> Prediction:
        """The prediction from the members' values (members, rows[, classes]) and doubts."""
        if self.n_classes:
            return Prediction(sharpen(np.tensordot(self.weights, values, 1), self.sharpness))
        divisors, value = self.scaling.divisors(sizes), self.blend(values, self.weights)
        if self.widths is None:
            return Prediction(value * divisors)
        # Symmetric on the scale that was learned, so a factor either way for a logarithm.
        reach = np.outer(self.widths(self.signs_of_doubt(values, doubts)), [-1, 1])
        ends = self._unscale(self.scaling.bend(value)[:, None] + reach, 2.0)
        return Prediction(value * divisors, ends * divisors[:, None])

    def blend(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._unscale(weights @ values)

    def _unscale(self, values: np.ndarray, slack: float = 0.0) -> np.ndarray:
        low, high = self.limits
        return np.maximum(self.scaling.unbend(values.clip(low - slack, high + slack)), self.floor)

    def signs_of_doubt(self, values: np.ndarray, doubts: np.ndarray) -> np.ndarray:
        """The members' own doubts, their disagreement, and how large and unusual the value is."""
        blended = self.blend(values, self.weights)
        disagreement = self.weights @ np.abs(values - self.weights @ values)
        return np.column_stack(
            [*doubts, disagreement, np.abs(blended), np.abs(blended - self.typical)]
        )


def fit_predictor(
    members: Sequence[Any],
    rows: Rows,
    n_classes: int,
    *,
    adapt: bool,
    calibrate: bool,
    seed: int,
    n_jobs: int | None,
) -> tuple[Predictor, HeldOut | None]:
    """Fit copies of `members`. To `calibrate`, which a blend needs, they are fitted on folds first.

    To `adapt` is to choose the target's scale from the rows.
    """
    with blas_threads(1):
        scaling = (
            choose_scaling(rows.features, rows.y, rows.sizes, rows.groups)
            if adapt and not n_classes
            else Scaling()
        )
    scaled = rows._replace(y=scaling.forward(rows.y, rows.sizes))
    margin = np.inf if scaling.curve == "identity" else 0.5 * np.ptp(scaled.y)
    predictor = Predictor(
        [],
        np.ones(1),
        n_classes,
        scaling,
        [float(scaled.y.min() - margin), float(scaled.y.max() + margin)],
        0.0 if rows.y.min() >= 0 else -np.inf,
        float(np.median(rows.y / scaling.divisors(rows.sizes))),
    )
    if not calibrate and len(members) == 1:
        with blas_threads(n_jobs):
            return replace(predictor, members=[fit_member(members[0], scaled, n_jobs)]), None

    once = len(rows.y) >= ONE_FOLD_ROWS and any(map(reads_graph, members))
    folds = inner_folds(rows.groups, rows.y if n_classes else None, once, seed)
    n_run = 1 if once else int(folds.max()) + 1

    def run(fold: int) -> tuple[list[Any], np.ndarray, np.ndarray]:
        training, held = scaled.take(np.flatnonzero(folds != fold)), np.flatnonzero(folds == fold)
        fitted = [fit_member(member, training, n_jobs) for member in members]
        values, doubts = ask_members(fitted, rows.features.take(held), n_classes)
        return (
            [member if hasattr(member, "fit_like") else None for member in fitted],
            values,
            doubts,
        )

    with blas_threads(1 if n_run > 1 else n_jobs):
        fitted, values, doubts = zip(
            *track(map_ordered(run, range(n_run), n_jobs), "Cross-validating", n_run), strict=True
        )
    held = np.argsort(folds, kind="stable")[: int((folds < n_run).sum())]
    answers = np.concatenate(values, axis=1), np.concatenate(doubts, axis=1)
    columns = tuple(column[held] for column in rows[1:])
    with blas_threads(n_jobs):
        final = [
            refit_member(member, parts, scaled, n_jobs)
            for member, *parts in zip(members, *fitted, strict=True)
        ]
    held_out = HeldOut(held, folds[held], _cross_calibrate(predictor, *answers, *columns))
    coverage = COVERAGE + REFIT_MARGIN * (n_run > 1 and len(members) > 1)
    calibrated = _calibrate(predictor, *answers, *columns, coverage=coverage)
    return replace(calibrated, members=final), held_out


def inner_folds(
    groups: np.ndarray, classes: np.ndarray | None, once: bool, seed: int
) -> np.ndarray:
    """Each row's fold. If only fold 0 will be run (`once`), it is as small as it may be."""
    n_groups, n_folds = len(np.unique(groups)), INNER_FOLDS
    if once:
        n_folds = int(np.clip(min(len(groups), 3 * n_groups) // HELD_OUT_ROWS, INNER_FOLDS, 20))
    return assign_folds(groups, classes, min(n_folds, n_groups), seed)


def _calibrate(
    predictor: Predictor,
    values: np.ndarray,
    doubts: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    scatter: np.ndarray,
    *,
    coverage: float = COVERAGE,
) -> Predictor:
    n_groups, divisors = len(np.unique(groups)), predictor.scaling.divisors(sizes)

    def loss(shares: np.ndarray) -> float:
        if predictor.n_classes:
            return log_loss(np.tensordot(shares, values, 1), y, weights)
        return float(
            np.log(weights @ np.abs(predictor.blend(values, shares) * divisors - y) + 1e-300)
        )

    blended = replace(predictor, weights=fit_blend(loss, len(values), n_groups))
    if predictor.n_classes:
        return replace(
            blended,
            sharpness=fit_sharpness(np.tensordot(blended.weights, values, 1), y, weights, n_groups),
        )
    bend = predictor.scaling.bend
    errors = np.abs(bend(blended.blend(values, blended.weights)) - bend(y / divisors))
    errors += bend((y + scatter) / divisors) - bend(y / divisors)  # it must cover each twin
    signs = blended.signs_of_doubt(values, doubts)
    return replace(blended, widths=fit_widths(signs, errors, weights, n_groups, coverage))


def _cross_calibrate(
    predictor: Predictor, values: np.ndarray, doubts: np.ndarray, *columns: np.ndarray
) -> Prediction:
    """Held-out predictions whose blend and calibration did not see them either."""
    _, groups, _, sizes, _ = columns
    parts = np.unique(groups, return_inverse=True)[1] % INNER_FOLDS
    found = []
    for part in range(parts.max() + 1):
        own = parts == part
        rest = own if own.all() else ~own
        fitted = _calibrate(
            predictor, values[:, rest], doubts[:, rest], *(c[rest] for c in columns)
        )
        found.append(fitted.combine(values[:, own], doubts[:, own], sizes[own]))
    return join_predictions(found).take(np.argsort(np.argsort(parts, kind="stable")))


def join_predictions(parts: Sequence[Prediction]) -> Prediction:
    intervals = [part.interval for part in parts if part.interval is not None]
    value = np.concatenate([part.value for part in parts])
    return Prediction(value, np.concatenate(intervals) if intervals else None)
