"""Random forests (Breiman, 2001) and extremely randomised trees (Geurts et al., 2006)."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from orbifield._threads import cut_evenly, map_ordered
from orbifield.errors import OrbifieldError, check_choice
from orbifield.estimators.inputs import as_training_set, check_count, number_classes
from orbifield.estimators.trees.arrays import (
    CHUNK_ROWS,
    TreeModel,
    Trees,
    find_leaves,
    join_trees,
    sum_contributions,
)
from orbifield.estimators.trees.grower import Grower

TASK_ENTRIES = 250_000  # trees × rows × columns tried, for one task of a thread
MAX_VALUES = 1 << 29  # that the nodes of a forest may hold


class _Forest(TreeModel):
    """The mean of many decision trees.

    Parameters
    ----------
    n_trees : int
    max_features : int or float
        Columns tried for a split, or their share of all columns. Those that are constant in the
        node do not count.
    splitter : "best" or "random"
        Each column's best threshold, or a random one (extra trees, usually with no bootstrap).
    bootstrap : bool
        Grow each tree on rows drawn with replacement; on whole groups if `fit` is given groups.
    min_samples_leaf : int
        The fewest rows in a leaf, counted with their weights and as often as they were drawn.
    max_depth : int or None
    oob : bool
        Set `oob_prediction_`: for each training row, the mean prediction (or probabilities) of the
        trees that did not draw it, NaN if all did. Nothing else needs that attribute.
    seed : int
    n_jobs : int or None
        Threads; -1 is all cores. Results do not depend on it.
    """

    def __init__(
        self,
        *,
        n_trees: int = 100,
        max_features: float = 10,
        splitter: str = "best",
        bootstrap: bool = True,
        min_samples_leaf: int = 1,
        max_depth: int | None = None,
        oob: bool = False,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_trees = n_trees
        self.max_features = max_features
        self.splitter = splitter
        self.bootstrap = bootstrap
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.oob = oob
        self.seed = seed
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        self._check_params()
        if self.classifies:
            self.classes_, y = number_classes(y)
        X, y, groups, weights = as_training_set(X, y, groups, sample_weight)
        n_classes = len(self.classes_) if self.classifies else None
        if 2 * self.n_trees * len(y) * (n_classes or 0) > MAX_VALUES * self.min_samples_leaf:
            raise OrbifieldError(
                f"{self.n_trees} trees on {len(y):,} rows of {n_classes} classes would take more "
                f"than the limit of {MAX_VALUES >> 28} GB: merge classes, or use another recipe"
            )
        tried = self.max_features
        tried = max(1, int(tried * X.shape[1])) if isinstance(tried, float) else tried
        grower = Grower(X, y, n_classes, self.splitter, tried)
        min_leaf = self.min_samples_leaf if self.min_samples_leaf > 1 else 0

        def grow(task: slice) -> tuple[Trees, np.ndarray]:
            rng = np.random.default_rng([self.seed, task.start])
            count = task.stop - task.start
            draws = _draw_groups(rng, count, groups) if self.bootstrap else np.ones((count, 1))
            seeds = rng.integers(1, 2**63, count)
            return grower.grow(draws * weights, seeds, min_leaf, self.max_depth), draws == 0

        tasks = cut_evenly(self.n_trees, max(1, TASK_ENTRIES // (len(y) * tried)))
        parts, left_out = zip(*map_ordered(grow, tasks, self.n_jobs), strict=True)
        self.n_features_in_, self.centre_ = X.shape[1], grower.centre
        self._keep(join_trees(parts))
        if self.oob:
            self.oob_prediction_ = self._out_of_bag(X, np.concatenate(left_out))
        return self

    def tree_predictions(self, X: Any) -> np.ndarray:
        """What each tree says: (n, n_trees), or probabilities as (n, n_trees, n_classes)."""
        return self._from_leaves(X, lambda _, values: values.transpose(1, 0, 2))

    def contributions(self, X: Any) -> tuple[Any, np.ndarray]:
        """A baseline, and what each column adds to it to give each prediction.

        Each step down a tree is credited to the column that decided it. The shapes are a number
        and (n, n_features), or for probabilities (n_classes,) and (n, n_features, n_classes).
        """
        X, trees = self._rows(X), self.as_trees()
        roots = trees.starts[:-1]
        baseline = self.centre_ + trees.values[roots].mean(axis=0, dtype=np.float64)
        shares = self._by_chunks(X, lambda rows: sum_contributions(trees, roots, X[rows]))
        shares /= len(roots)
        return (baseline if self.classifies else float(baseline[0])), shares

    def _mean(self, X: Any) -> np.ndarray:
        return self._from_leaves(X, lambda _, values: values.mean(axis=0))

    def _out_of_bag(self, X: Any, left_out: np.ndarray) -> np.ndarray:
        def mean(rows: slice, values: np.ndarray) -> np.ndarray:
            votes = left_out[:, rows, None]
            with np.errstate(invalid="ignore"):
                return (values * votes).sum(axis=0) / votes.sum(axis=0)

        return self._from_leaves(X, mean)

    def _from_leaves(self, X: Any, reduce: Callable[[slice, np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply `reduce(rows, values)` to the leaves' values, shaped (trees, rows, values)."""
        X, trees = self._rows(X), self.as_trees()

        def run(rows: slice) -> np.ndarray:
            values = trees.values.take(find_leaves(trees, trees.starts[:-1], X[rows]), axis=0)
            return reduce(rows, values.astype(np.float64) + self.centre_)

        return self._by_chunks(X, run)

    def _by_chunks(self, X: Any, run: Callable[[slice], np.ndarray]) -> np.ndarray:
        n_values = len(self.classes_) if self.classifies else 1
        chunks = cut_evenly(X.shape[0], 4 * CHUNK_ROWS // max(n_values, 4) or 1) or [slice(0, 0)]
        out = np.concatenate(list(map_ordered(run, chunks, self.n_jobs)))
        return out if self.classifies else out[..., 0]

    def _check_params(self) -> None:
        check_choice("splitter", self.splitter, ("best", "random"))
        check_count("n_trees", self.n_trees)
        check_count("min_samples_leaf", self.min_samples_leaf)
        check_count("seed", self.seed, 0)
        if self.max_depth is not None:
            check_count("max_depth", self.max_depth)
        if not (isinstance(self.max_features, float) and 0 < self.max_features <= 1):
            check_count("max_features, unless a share up to 1.0,", self.max_features)
        if self.oob and not self.bootstrap:
            raise OrbifieldError("out-of-bag predictions need bootstrap=True")


class ForestRegressor(_Forest):
    __doc__ = _Forest.__doc__

    def predict(self, X: Any) -> np.ndarray:
        return self._mean(X)

    def predict_with_uncertainty(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Also the spread over the trees."""
        by_tree = self.tree_predictions(X)
        return by_tree.mean(axis=1), by_tree.std(axis=1)


class TrimmedForest(ForestRegressor):
    """Predicts the mean of the middle half of its trees, which lowers the absolute error."""

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_with_uncertainty(X)[0]

    def predict_with_uncertainty(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        by_tree = np.sort(self.tree_predictions(X), axis=1)
        cut = by_tree.shape[1] // 4
        return by_tree[:, cut : by_tree.shape[1] - cut].mean(axis=1), by_tree.std(axis=1)


class ForestClassifier(_Forest):
    __doc__ = _Forest.__doc__
    classifies = True

    def predict_proba(self, X: Any) -> np.ndarray:
        shares = self._mean(X)
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        called = self.predict_proba(X).argmax(axis=1)
        return self.classes_[called]


def _draw_groups(rng: np.random.Generator, n_trees: int, groups: np.ndarray) -> np.ndarray:
    """How often each tree draws each row."""
    n = groups.max() + 1
    drawn = rng.integers(0, n, (n_trees, n)) + n * np.arange(n_trees)[:, None]
    return np.bincount(drawn.ravel(), minlength=n_trees * n).reshape(n_trees, n)[:, groups]
