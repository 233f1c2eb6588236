"""One small, readable tree for each element, as in Fig. 2 of Pham et al. (2017)."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any, Self

import numpy as np

from orbifield._sparse import dense
from orbifield._threads import cut_evenly, map_ordered
from orbifield.errors import OrbifieldError
from orbifield.estimators.inputs import as_training_set, check_count, number_classes
from orbifield.estimators.trees.arrays import (
    CHUNK_ROWS,
    LEAF,
    TreeModel,
    Trees,
    find_leaves,
    join_trees,
    sum_contributions,
)
from orbifield.estimators.trees.grower import Grower
from orbifield.structures.elements import LAST_DESCRIBED, SUBSHELLS, valence

FOLDS = 5
FAINT = 0.05  # an element whose variance is below this share of all rows' is judged as if it had it
WORTH_A_RULE = 0.005  # the share of the variance that a split must explain on held-out groups


class _ElementTrees(TreeModel):
    """A pruned decision tree for each centre element, and one over all rows for other elements.

    Column 0 of `X` is the centre's atomic number, or 0 for rows that are whole structures. The
    rest is the orbital-field matrix of Eq. 1. Each tree's size is chosen by cross-validation over
    groups. Of columns that split equally well, the most specific is used: (d6,d6), not (s2,d6).

    Parameters
    ----------
    n_splits : int or None
        Keep this many splits in each tree, whether or not they hold on other groups.
    max_depth : int
    min_samples_leaf : int
        The fewest rows in a leaf, counted with their weights.
    n_jobs : int or None
        Threads; -1 is all cores. Results do not depend on it.

    Attributes
    ----------
    elements_ : (n_trees,) int64
        The atomic number that each tree is for. The first is 0, for the tree over all rows.
    """

    def __init__(
        self,
        *,
        n_splits: int | None = None,
        max_depth: int = 4,
        min_samples_leaf: int = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_splits = n_splits
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        if self.n_splits is not None:
            check_count("n_splits", self.n_splits)
        check_count("max_depth", self.max_depth)
        check_count("min_samples_leaf", self.min_samples_leaf)
        if self.classifies:
            self.classes_, y = number_classes(y)
        X, y, groups, weights = as_training_set(X, y, groups, sample_weight)
        centres = centre_elements(X)
        self.n_features_in_ = X.shape[1]
        self.centre_ = 0.0 if self.classifies else float(np.median(y.astype(np.float64)))
        # An element with too few rows for a leaf is left to the tree over all rows.
        has_leaf = np.bincount(centres, weights) >= self.min_samples_leaf
        self.elements_ = np.union1d([0], np.flatnonzero(has_leaf))

        variance = 0.0 if self.classifies else float(np.var(y))

        def fit_one(element: int) -> Trees:
            rows = np.flatnonzero((centres == element) | (element == 0))
            return self._fit_tree(X[rows], y[rows], groups[rows], weights[rows], variance)

        self._keep(join_trees(list(map_ordered(fit_one, self.elements_, self.n_jobs))))
        return self

    def apply(self, X: Any) -> np.ndarray:
        """The node of `as_trees()` that each row ends in."""
        X, trees = self._rows(X), self.as_trees()
        leaves = np.empty(X.shape[0], np.int64)
        for root, rows in self._route(X, trees):
            leaves[rows] = find_leaves(trees, root, X[rows])[0]
        return leaves

    def contributions(self, X: Any) -> tuple[Any, np.ndarray]:
        """A baseline, and what each column adds to it to give each prediction.

        The baseline is the mean of all training rows, and column 0 gets the step from there to the
        element's mean. Shapes are as for the forests.
        """
        X, trees = self._rows(X), self.as_trees()
        overall = trees.values[0].astype(np.float64)
        shares = np.zeros((*X.shape, len(overall)))
        for root, rows in self._route(X, trees):
            shares[rows] = sum_contributions(trees, root, X[rows])
            shares[rows, 0] = trees.values[root] - overall
        if self.classifies:
            return overall, shares
        return float(overall[0]) + self.centre_, shares[..., 0]

    def _values(self, X: Any) -> np.ndarray:
        return self.as_trees().values[self.apply(X)].astype(np.float64) + self.centre_

    def _route(self, X: Any, trees: Trees) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A root, as an array of one, with a chunk of the rows that start from it."""
        centres = centre_elements(X)
        centres[~np.isin(centres, self.elements_)] = 0
        for element, root in zip(self.elements_, trees.starts[:-1], strict=True):
            rows = np.flatnonzero(centres == element)
            for chunk in cut_evenly(len(rows), CHUNK_ROWS):
                yield np.array([root]), rows[chunk]

    def _fit_tree(
        self, X: Any, y: np.ndarray, groups: np.ndarray, weights: np.ndarray, variance: float
    ) -> Trees:
        n_classes = len(self.classes_) if self.classifies else None
        grower = Grower(X, y, n_classes, "ordered", X.shape[1], _preference(X.shape[1] - 1) + 1)
        groups = np.unique(groups, return_inverse=True)[1]
        n_groups = groups.max() + 1
        folds = np.random.default_rng(0).permutation(n_groups)[groups] % FOLDS
        n_folds = min(FOLDS, n_groups) if n_groups > 1 else 0  # one group can confirm no split
        # A tree without each fold, and last the tree on all rows.
        included = folds != np.append(np.arange(n_folds), -1)[:, None]
        trees = grower.grow(
            weights * included, np.ones(n_folds + 1), self.min_samples_leaf, self.max_depth
        )
        splits = _rank_splits(trees, n_folds)
        truth = y[:, None] == np.arange(n_classes) if n_classes else y[:, None] - grower.centre
        errors = np.zeros(len(splits) + 1)
        for fold in range(n_folds):
            held, ranked = np.flatnonzero(folds == fold), _rank_splits(trees, fold)
            rows = dense(X[held])
            nodes = np.full(len(held), trees.starts[fold])
            for size in range(len(errors)):
                errors[size] += weights[held] @ ((trees.values[nodes] - truth[held]) ** 2).sum(1)
                if size < len(ranked):
                    node = ranked[size]
                    above = rows[:, trees.columns[node]] > trees.thresholds[node]
                    nodes = np.where(nodes == node, node + trees.children[node] + above, nodes)
        price = WORTH_A_RULE * max(errors[0], FAINT * variance * weights.sum())
        size = int(np.argmin(errors + price * np.arange(len(errors))))
        tree = _prune(trees, n_folds, splits[: self.n_splits or size])
        return tree._replace(values=tree.values + np.float32(grower.centre - self.centre_))


class ElementTrees(_ElementTrees):
    __doc__ = _ElementTrees.__doc__

    def predict(self, X: Any) -> np.ndarray:
        return self._values(X)[:, 0]


class ElementTreesClassifier(_ElementTrees):
    __doc__ = _ElementTrees.__doc__
    classifies = True

    def predict_proba(self, X: Any) -> np.ndarray:
        shares = self._values(X)
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        called = self._values(X).argmax(axis=1)
        return self.classes_[called]


def centre_elements(X: Any) -> np.ndarray:
    """Column 0 of checked rows, as atomic numbers."""
    column = dense(X[:, [0]])[:, 0]
    if not np.isin(column, np.arange(LAST_DESCRIBED + 1)).all():
        raise OrbifieldError("the first column must hold the centre's atomic number, or 0")
    return column.astype(np.int64)


@cache
def _preference(n_columns: int) -> np.ndarray:
    """The matrix's columns, those whose subshells the fewest elements have first."""
    if n_columns != len(SUBSHELLS) ** 2:
        return np.arange(n_columns)
    holders = Counter(slot for number in range(1, LAST_DESCRIBED + 1) for slot in valence(number))
    counts = np.array([holders[slot] for slot in SUBSHELLS])
    centre, neighbour = np.divmod(np.arange(n_columns), len(SUBSHELLS))
    return np.lexsort((counts[neighbour], centre != neighbour, counts[centre]))


def _rank_splits(trees: Trees, tree: int) -> list[int]:
    """A tree's branching nodes, each time the one within reach that explains most."""

    def gain(node: int) -> float:
        pair = node + trees.children[node] + np.arange(2)
        steps = (trees.values[pair] - trees.values[node]).astype(np.float64)
        return float(trees.weights[pair] @ (steps**2).sum(axis=1))

    ranked: list[int] = []
    gains: dict[int, float] = {}
    reached = [int(trees.starts[tree])]
    while True:
        gains |= {node: gain(node) for node in reached if trees.columns[node] != LEAF}
        if not gains:
            return ranked
        ranked.append(node := max(gains, key=gains.__getitem__))
        del gains[node]
        reached = [node + int(trees.children[node]) + side for side in (0, 1)]


def _prune(trees: Trees, tree: int, splits: list[int]) -> Trees:
    """One tree with only these splits, each of which follows its parent."""
    nodes = [int(trees.starts[tree])]
    size = 2 * len(splits) + 1
    columns, children = np.full(size, LEAF, np.int32), np.zeros(size, np.int32)
    for node in splits:
        place = nodes.index(node)
        columns[place], children[place] = trees.columns[node], len(nodes) - place
        nodes += [node + int(trees.children[node]) + side for side in (0, 1)]
    thresholds, values, weights = trees.thresholds, trees.values, trees.weights
    return Trees(
        np.array([0, size]), columns, thresholds[nodes], children, values[nodes], weights[nodes]
    )
