"""Boost small forests of extremely randomised trees, and pack them as `EvidenceTrees`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from orbifield.estimators.trees.arrays import CROWD, Trees, join_trees
from orbifield.estimators.trees.forest import ForestRegressor
from orbifield.properties.magnetism.order.trees import EvidenceTrees

Packed = TypeVar("Packed", bound=EvidenceTrees)


class BoostPlan(NamedTuple):
    rounds: int
    trees: int  # in each round
    rate: float
    depth: int | None
    columns: float  # the share that each split tries


class TreeSum(NamedTuple):
    trees: Trees
    start: float

    def scaled(self, factor: float, shift: float) -> "TreeSum":
        trees = self.trees._replace(values=factor * self.trees.values)
        return TreeSum(trees, factor * self.start + shift)


def boost(
    X: np.ndarray, residual: Callable[[np.ndarray], np.ndarray], start: float, plan: BoostPlan
) -> TreeSum:
    """Each round fits the `residual` of the sum so far. No leaf is small enough to show a label."""
    found, parts, offset = np.full(len(X), start), [], start
    for seed in range(plan.rounds):
        forest = ForestRegressor(
            n_trees=plan.trees,
            max_features=plan.columns,
            splitter="random",
            bootstrap=False,
            min_samples_leaf=CROWD,
            max_depth=plan.depth,
            seed=seed,
        ).fit(X, residual(found))
        found += plan.rate * forest.predict(X)
        trees, offset = forest.as_trees(), offset + plan.rate * forest.centre_
        parts.append(trees._replace(values=trees.values * plan.rate / plan.trees))
    return TreeSum(join_trees(parts), offset)


def fix_column(whole: TreeSum, column: int) -> TreeSum:
    """The trees as they are for rows with a 1 in a column of 0 and 1, without its splits."""
    trees = whole.trees
    nodes = np.arange(len(trees.columns))
    lower = nodes + trees.children
    source = np.where(trees.columns == column, lower + 1, nodes)
    columns, lower, is_kept = trees.columns[source], lower[source], np.zeros(len(nodes), bool)
    level = trees.starts[:-1]
    while len(level):
        is_kept[level] = True
        level = (lower[level[columns[level] >= 0]][:, None] + [0, 1]).ravel()
    places = np.append(0, is_kept.cumsum())
    steps = np.where(columns >= 0, places[lower] - places[nodes], 0)
    arrays = columns, trees.thresholds[source], steps, trees.values[source], trees.weights[source]
    return TreeSum(Trees(places[trees.starts], *(each[is_kept] for each in arrays)), whole.start)


def pack(
    kind: type[Packed], sums: Sequence[TreeSum], votes: Sequence[float], n_columns: int
) -> Packed:
    """Each output has two `sums`: the formula's and the crystal's. Half precision is enough."""
    packed, trees = kind(), join_trees([each.trees for each in sums])
    vars(packed).update(
        n_features_in_=n_columns,
        centres_=np.array([each.start for each in sums]),
        votes_=np.array(votes),
        tree_sums_=np.repeat(range(len(sums)), [len(each.trees.starts) - 1 for each in sums]),
        tree_starts_=trees.starts,
        tree_columns_=trees.columns.astype(np.int16),
        tree_thresholds_=(trees.thresholds * (trees.columns >= 0)).astype(np.float16),
        tree_children_=trees.children.astype(np.int16),
        tree_values_=trees.values.astype(np.float16),
    )
    return packed
