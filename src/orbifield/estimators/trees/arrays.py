"""Decision trees as flat arrays: where rows end up, and what each column adds on the way."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield._sparse import dense
from orbifield.errors import OrbifieldError
from orbifield.estimators.base import Estimator
from orbifield.estimators.features import TrainingRows
from orbifield.estimators.inputs import as_rows

LEAF = -1
CROWD = 5  # rows in a leaf, among which no one label shows
LABEL_STEPS = 16  # to the labels' mean deviation, in the rounded values of a model's trees
CHUNK_ROWS = 1024


class Trees(NamedTuple):
    """Tree `t` owns nodes `starts[t]:starts[t + 1]`, root first."""

    starts: np.ndarray  # (n_trees + 1,) int64
    columns: np.ndarray  # (n_nodes,) int32, or LEAF
    thresholds: np.ndarray  # (n_nodes,) float32
    children: np.ndarray  # (n_nodes,) int32, the step to the lower child; the upper one follows it
    values: np.ndarray  # (n_nodes, n_classes or 1) float32, class shares or the mean
    weights: np.ndarray  # (n_nodes,) float32, of the training rows that got here


def join_trees(parts: Sequence[Trees]) -> Trees:
    sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    arrays = (np.concatenate([part[field] for part in parts]) for field in range(1, 6))
    return Trees(np.cumsum(sizes), *arrays)


def find_leaves(trees: Trees, roots: np.ndarray, X: Any) -> np.ndarray:
    """The node that each row ends in from each root, as (roots, rows)."""
    leaves = np.empty((len(roots), X.shape[0]), np.int64)
    _descend(trees, np.array(roots, np.int64), _single_precision(X), leaves)
    return leaves


def sum_contributions(trees: Trees, roots: np.ndarray, X: Any) -> np.ndarray:
    """Each step's change of value, summed by its column: (rows, columns, values)."""
    out = np.zeros((*X.shape, trees.values.shape[1]))
    _attribute(trees, np.array(roots, np.int64), _single_precision(X), out)
    return out


class TreeModel(Estimator):
    """An estimator whose fitted state is `Trees`, an attribute for each of its arrays."""

    n_features_in_: int
    centre_: float  # what the nodes' values are measured from
    min_samples_leaf: int
    counts_rows = False  # and not their weights, in `min_samples_leaf`

    def without_examples(self) -> Estimator:
        copy = self.unfitted().set_params(min_samples_leaf=max(self.min_samples_leaf, CROWD))
        copy.counts_rows = True
        return copy

    def fit_copy(self, rows: TrainingRows, n_jobs: int | None) -> Estimator:
        weights = np.ones(len(rows.y)) if self.counts_rows else rows.weights
        return super().fit_copy(rows._replace(weights=weights), n_jobs)

    def refit(self, by_fold: Sequence[Any], rows: TrainingRows, n_jobs: int | None) -> Estimator:
        """The final trees, with rounded values: a leaf of one row would hold its exact label."""
        fitted = self.fit_copy(rows, n_jobs)
        if self.classifies or not isinstance(fitted, TreeModel):
            return fitted
        trees, mean = fitted.as_trees(), float(rows.y.mean())
        values = trees.values.astype(np.float64) + fitted.centre_
        step = np.abs(rows.y - np.median(rows.y)).mean() / LABEL_STEPS
        if step and not self.counts_rows:
            # A label that many rows share, such as a gap of 0, stays on the grid.
            labels, counts = np.unique(rows.y, return_counts=True)
            origin = labels[counts.argmax()] if counts.max() >= CROWD else mean
            values = origin + step * np.rint((values - origin) / step)
        fitted.centre_ = mean  # the median was a label too
        fitted._keep(trees._replace(values=(values - mean).astype(np.float32)))
        return fitted

    def _keep(self, trees: Trees) -> None:
        for name, array in trees._asdict().items():
            setattr(self, f"tree_{name}_", array)

    def as_trees(self) -> Trees:
        """The fitted trees, checked, since they may come from a file and kernels trust them."""
        self._check_fitted()
        types = (np.int64, np.int32, np.float32, np.int32, np.float32, np.float32)
        trees = Trees(
            *(
                np.require(getattr(self, f"tree_{name}_"), dtype, ["C", "W"])
                for name, dtype in zip(Trees._fields, types, strict=True)
            )
        )
        n_nodes = len(trees.columns)
        if not (
            [array.ndim for array in trees] == [1, 1, 1, 1, 2, 1]
            and all(len(array) == n_nodes for array in trees[1:])
            and len(trees.starts) > 1
            and 0 <= trees.starts[:-1].min() <= trees.starts[:-1].max() < n_nodes
            and _stays_inside(trees, int(self.n_features_in_))
        ):
            raise OrbifieldError("the model's trees are damaged")
        return trees

    def _rows(self, X: Any) -> Any:
        self._check_fitted()
        return as_rows(X, self.n_features_in_)


def _single_precision(X: Any) -> np.ndarray:
    with np.errstate(over="ignore"):  # infinity is on the right side of every threshold
        X = X.astype(np.float32)
    return np.ascontiguousarray(dense(X))


@kernel
def _stays_inside(trees: Trees, n_columns: int) -> bool:
    columns, children = trees.columns, trees.children
    sound = True
    for node in range(len(columns)):
        inside = (children[node] > 0) & (node + children[node] + 1 < len(columns))
        sound &= (columns[node] < 0) | (inside & (columns[node] < n_columns))
    return sound


@kernel(inline=True)
def _step(trees: Trees, node: np.uint64, row: np.ndarray) -> np.uint64:
    is_above = row[np.uint64(trees.columns[node])] > trees.thresholds[node]
    return node + np.uint64(trees.children[node]) + np.uint64(is_above)


@kernel
def _descend(trees: Trees, roots: np.ndarray, X: np.ndarray, leaves: np.ndarray) -> None:
    for tree in range(len(roots)):
        for i in range(len(X)):
            node = np.uint64(roots[tree])
            while trees.columns[node] >= 0:
                node = _step(trees, node, X[i])
            leaves[tree, i] = node


@kernel
def _attribute(trees: Trees, roots: np.ndarray, X: np.ndarray, out: np.ndarray) -> None:
    values = trees.values
    for root in roots:
        for i in range(len(X)):
            node = np.uint64(root)
            while trees.columns[node] >= 0:
                child = _step(trees, node, X[i])
                for k in range(values.shape[1]):
                    out[i, trees.columns[node], k] += np.float64(values[child, k]) - values[node, k]
                node = child
