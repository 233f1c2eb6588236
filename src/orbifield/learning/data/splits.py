"""Which groups of rows each split holds out."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse

from orbifield.errors import OrbifieldError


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


def sample_groups(groups: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `n_rows` rows, taken a whole random group at a time."""
    if len(groups) <= n_rows:
        return np.arange(len(groups))
    # No one group may fill the sample, since a row is judged by the groups other than its own.
    shuffled = rng.permutation(len(groups))
    shuffled = shuffled[
        np.argsort(rng.permutation(groups.max() + 1)[groups[shuffled]], kind="stable")
    ]
    starts = np.flatnonzero(np.diff(groups[shuffled], prepend=-1))
    rank = np.arange(len(groups)) - np.repeat(starts, np.diff(starts, append=len(groups)))
    return shuffled[rank < max(n_rows // 10, n_rows // len(starts))][:n_rows]


def _strata(groups: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """Each group's commonest class."""
    if classes is None:
        return np.zeros(groups.max() + 1, np.int64)
    counts = scipy.sparse.coo_array((np.ones(len(groups)), (groups, classes.astype(np.int64))))
    return counts.toarray().argmax(axis=1)
