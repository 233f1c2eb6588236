"""One way to fit and to ask the estimators of a blend, whatever each of them reads and offers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from orbifield.learning.data.featurizers import Features


class Rows(NamedTuple):
    """Distinct training rows."""

    features: Features
    y: np.ndarray
    groups: np.ndarray
    weights: np.ndarray  # how many twins each stands for
    sizes: np.ndarray  # see `measure_sizes`
    scatter: np.ndarray  # the standard deviation of its twins' values, whose mean is `y`

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.features.take(rows), *(column[rows] for column in self[1:]))


def reads_graph(member: Any) -> bool:
    return getattr(member, "reads_graph", False)


def fit_member(member: Any, rows: Rows, n_jobs: int | None) -> Any:
    """A fitted copy."""
    member = _with_threads(member.unfitted(), n_jobs)
    member.fit(
        _inputs(member, rows.features), rows.y, groups=rows.groups, sample_weight=rows.weights
    )
    return _with_threads(member, None)


def refit_member(member: Any, from_folds: list[Any], rows: Rows, n_jobs: int | None) -> Any:
    """A copy fitted on all rows, which builds on the copies from their folds if it can."""
    if hasattr(member, "fit_like"):
        return _with_threads(member.unfitted(), n_jobs).fit_like(
            from_folds, _inputs(member, rows.features), rows.y, rows.weights
        )
    return fit_member(member, rows, n_jobs)


def ask_members(
    members: Sequence[Any], features: Features, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    values, doubts = zip(*(_ask(member, features, n_classes) for member in members), strict=True)
    return np.array(values), np.array(doubts)


def _ask(member: Any, features: Features, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """A member's values or probabilities, and its own measure of doubt, if it has one."""
    X = _inputs(member, features)
    if hasattr(member, "predict_with_doubt"):
        return member.predict_with_doubt(X)
    if n_classes:
        seen = member.predict_proba(X)  # a small fold may lack the last classes
        return np.pad(seen, ((0, 0), (0, n_classes - seen.shape[1]))), np.ones(len(features))
    return member.predict(X), np.ones(len(features))


def _inputs(member: Any, features: Features) -> Any:
    return features if reads_graph(member) else features.table


def _with_threads(member: Any, n_jobs: int | None) -> Any:
    return member.set_params(n_jobs=n_jobs) if "n_jobs" in member.get_params() else member
