"""Which groups of rows each split holds out."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from orbifield.errors import OrbifieldError
from orbifield.learning.data.dataset import Dataset
from orbifield.learning.data.grouping import key_numbers

MAX_TESTED_ROWS = 200_000_000  # over all splits
MANY_PARTED = 0.05
PARTED = (
    "The given splits separate {:.0%} of the test rows from a near copy, or from others of their "
    "group. A wholly new compound will have a larger error."
)


class Split(NamedTuple):
    """All other rows are for training."""

    test: np.ndarray
    unused: np.ndarray = np.empty(0, np.int64)


def plan_splits(
    dataset: Dataset,
    folds: int | None,
    splits: int | None,
    test_size: float | None,
    fold_key: str | None,
    cv: Any,
    seed: int,
) -> tuple[list[Split], dict[str, Any]]:
    """The splits that the options of `evaluate` ask for, and the settings that describe them."""
    if cv is not None:
        plan = _given_splits(dataset, cv)
        return plan, {"cv": len(plan)}
    settings: dict[str, Any]
    if splits is not None or test_size is not None:
        settings = {
            "splits": 1 if splits is None else splits,
            "test_size": 0.3 if test_size is None else test_size,
        }
        if not 0 < settings["test_size"] < 1:
            raise OrbifieldError(f"the test size is a share between 0 and 1, not {test_size}")
        most = int(MAX_TESTED_ROWS / (settings["test_size"] * len(dataset) + 100))
        if not 1 <= settings["splits"] <= most:
            raise OrbifieldError(f"the number of splits must be from 1 to {most:,} for these data")
        masks = draw_test_sets(
            dataset.groups, dataset.classes, settings["splits"], settings["test_size"], seed
        )
        tests = [np.flatnonzero(mask) for mask in masks]
    else:
        if fold_key is None:
            n_folds = min(10, int(dataset.groups.max()) + 1) if folds is None else folds
            numbers, settings = (
                assign_folds(dataset.groups, dataset.classes, n_folds, seed),
                {"folds": n_folds},
            )
        else:
            numbers = key_numbers(dataset.structures, fold_key, "fold key")[dataset.owners]
            settings = {"fold_key": fold_key}
        tests = [np.flatnonzero(numbers == fold) for fold in range(numbers.max() + 1)]
    _check_training_set(dataset, np.delete(np.arange(len(dataset)), max(tests, key=len)))
    return [Split(test) for test in tests], settings


def follow_splits(dataset: Dataset, plan: list[Split]) -> Dataset:
    """Where given splits separate near copies, say so, and let the tuning part them alike.

    It would otherwise set the weights and the intervals for a harder test than this one.
    """
    sizes, parted, folds = np.bincount(dataset.groups), [], np.zeros(len(dataset), np.int64)
    for number, (test, _) in enumerate(plan, 1):
        groups, folds[test] = dataset.groups[test], number
        parted.append(np.bincount(groups)[groups] < sizes[groups])
    share = np.concatenate(parted).mean()
    if dataset.caveat or share < MANY_PARTED:
        return dataset
    groups = np.unique(dataset.groups * (len(plan) + 1) + folds, return_inverse=True)[1]
    return replace(dataset, groups=groups, caveat=PARTED.format(share))


def _given_splits(dataset: Dataset, cv: Any) -> list[Split]:
    from sklearn.model_selection import check_cv

    n_given = len(dataset.is_used)
    owners = np.flatnonzero(dataset.is_used)[dataset.owners]
    y, groups = np.full(n_given, -1.0), -1 - np.arange(n_given)
    y[owners], groups[owners] = dataset.y, dataset.groups
    splitter = check_cv(cv, y, classifier=bool(dataset.target.classes))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        pairs = list(splitter.split(np.zeros((n_given, 1)), y, groups))
    plan = []
    for pair in pairs:
        is_in = np.zeros((2, n_given), bool)
        is_in[0, pair[0]] = is_in[1, pair[1]] = True
        in_training, in_test = is_in[:, owners]
        if (in_training & in_test).any() or not in_test.any():
            raise OrbifieldError(
                "each split of cv must test labelled rows that it does not train on"
            )
        _check_training_set(dataset, in_training)
        plan.append(Split(np.flatnonzero(in_test), np.flatnonzero(~in_training & ~in_test)))
    if not plan:
        raise OrbifieldError("cv gives no split")
    return plan


def _check_training_set(dataset: Dataset, rows: np.ndarray) -> None:
    if len(np.unique(dataset.groups[rows])) < 2:
        raise OrbifieldError("a split leaves fewer than two groups of rows to learn from")


def assign_folds(
    groups: np.ndarray, classes: np.ndarray | None, n_folds: int, seed: int
) -> np.ndarray:
    """Each row's fold. Whole groups are dealt out in random order, class by class."""
    groups = np.unique(groups, return_inverse=True)[1]
    if not 2 <= n_folds <= groups.max() + 1:
        raise OrbifieldError(
            f"cannot make {n_folds} folds from {groups.max() + 1} groups of rows: "
            "it takes at least 2 folds, and a group for each"
        )
    strata = _strata(groups, classes)
    order = np.lexsort((np.random.default_rng(seed).random(len(strata)), strata))
    return (np.argsort(order) % n_folds)[groups]


def draw_test_sets(
    groups: np.ndarray, classes: np.ndarray | None, n_splits: int, test_size: float, seed: int
) -> Iterator[np.ndarray]:
    """Masks of whole groups that hold about `test_size` of the rows of each class."""
    groups = np.unique(groups, return_inverse=True)[1]
    strata, sizes = _strata(groups, classes), np.bincount(groups)
    totals = np.bincount(strata, sizes)
    rng = np.random.default_rng(seed)
    for _ in range(n_splits):
        order = np.lexsort((rng.random(len(sizes)), strata))
        before = (
            np.cumsum(sizes[order]) - sizes[order] - (np.cumsum(totals) - totals)[strata[order]]
        )
        place = np.empty(len(sizes))
        place[order] = (before + rng.random(len(sizes)) * sizes[order]) / totals[strata[order]]
        held_out = place < test_size
        held_out[place.argmin()], held_out[place.argmax()] = True, False
        yield held_out[groups]


def _strata(groups: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """Each group's commonest class."""
    if classes is None:
        return np.zeros(groups.max() + 1, np.int64)
    counts = scipy.sparse.coo_array((np.ones(len(groups)), (groups, classes.astype(np.int64))))
    return counts.toarray().argmax(axis=1)
