"""Grow decision trees, many to a kernel call."""

from typing import Any

import numpy as np
import scipy.sparse

from orbifield._jit import kernel
from orbifield.errors import OrbifieldError
from orbifield.estimators.trees.arrays import LEAF, Trees
from orbifield.estimators.trees.search import (
    Node,
    Scratch,
    SearchTable,
    make_scratch,
    search_columns,
    sweep_rows,
)

BEST_IN_ORDER, BEST, RANDOM, SWEEP = range(4)
SWEEP_SHARE = 1 / 16  # of the columns, wanted for a split, at which whole rows are read
LARGEST_VALUE = 1e37  # differences must fit single precision


class Grower:
    """Training rows, prepared once for any number of trees.

    `y` holds classes if `n_classes` is given. `splitter` is "best", "random", or "ordered": the
    best split, with ties going to the column that comes first in `preference`.
    """

    def __init__(
        self,
        X: Any,
        y: np.ndarray,
        n_classes: int | None,
        splitter: str,
        max_features: int,
        preference: np.ndarray | None = None,
    ) -> None:
        lows, highs = X.min(axis=0), X.max(axis=0)
        if scipy.sparse.issparse(X):
            lows, highs = lows.toarray().ravel(), highs.toarray().ravel()
        sizes = np.maximum(-lows, highs).astype(np.float64)
        if sizes.max() > LARGEST_VALUE:
            raise OrbifieldError(f"trees take no feature larger than {LARGEST_VALUE:g}")
        noise = 4e-9 * sizes + 1e-14 * sizes.max()
        columns = np.arange(X.shape[1]) if preference is None else preference
        self.columns = columns[(highs - lows > noise)[columns]].astype(np.int32)
        self.max_features = max_features
        self.search = {"ordered": BEST_IN_ORDER, "best": BEST, "random": RANDOM}[splitter]
        if self.search == RANDOM and max_features >= SWEEP_SHARE * len(self.columns) >= 4:
            self.search = SWEEP
        if scipy.sparse.issparse(X):
            values = X[:, self.columns].astype(np.float32).toarray()
        else:
            values = X.astype(np.float32, copy=False).take(self.columns, axis=1)
        self.table = _lay_out(values, noise[self.columns].astype(np.float32), self.search)
        self.n_channels = n_classes or 1
        self.channels = np.array(y if n_classes else np.zeros(len(y)), np.uint32)
        self.targets = np.empty(0) if n_classes else np.array(y, np.float64)
        # Values are kept in single precision, which a large offset would use up.
        self.centre = 0.0 if n_classes else float(np.median(self.targets))
        self.targets -= self.centre

    def grow(
        self, weights: np.ndarray, seeds: np.ndarray, min_leaf: float, max_depth: int | None
    ) -> Trees:
        """A tree for each row of `weights` (trees, rows), with values measured from `centre`.

        A weight of 0 leaves a row out. Seeds must not be 0.
        """
        n_trees, n_rows = weights.shape
        capacity = 2 * np.count_nonzero(weights)
        trees = Trees(
            np.zeros(n_trees + 1, np.int64),
            np.empty(capacity, np.int32),
            np.zeros(capacity, np.float32),
            np.zeros(capacity, np.int32),
            np.empty((capacity, self.n_channels), np.float32),
            np.empty(capacity, np.float32),
        )
        _grow(
            self.table,
            self.targets,
            self.channels,
            np.ascontiguousarray(weights, np.float64),
            seeds.astype(np.uint64),
            self.search,
            int(self.max_features),
            float(min_leaf),
            n_rows if max_depth is None else int(max_depth),
            make_scratch(n_rows, len(self.columns), self.n_channels),
            np.empty(n_rows + 1, np.uint32),
            np.empty(n_rows),
            np.empty(self.n_channels),
            np.empty((n_rows + 1, 4), np.int64),
            trees,
        )
        columns, *rest = (array[: trees.starts[-1]].copy() for array in trees[1:])
        return Trees(trees.starts, np.append(self.columns, np.int32(LEAF))[columns], *rest)


def _lay_out(values: np.ndarray, noise: np.ndarray, search: int) -> SearchTable:
    n_rows, n_columns = values.shape
    order = places = np.empty((0, 0), np.uint32)
    if search == SWEEP:
        masks, counts = np.empty((0, 0), np.uint64), np.empty(0, np.uint32)
        return SearchTable(np.ascontiguousarray(values), noise, masks, order, places, counts)
    raised = np.zeros((n_rows, -(-n_columns // 64) * 64), bool)
    raised[:, :n_columns] = values > values.min(axis=0) + noise
    masks = np.packbits(raised, axis=1, bitorder="little").view(np.uint64)
    values = np.ascontiguousarray(values.T)
    if search != RANDOM:
        order = np.argsort(-values, axis=1, kind="stable").astype(np.uint32)
        places = np.empty_like(order)
        np.put_along_axis(places, order, np.arange(n_rows, dtype=np.uint32), axis=1)
    return SearchTable(values, noise, masks, order, places, raised.sum(axis=0, dtype=np.uint32))


@kernel
def _grow(
    table: SearchTable,
    targets: np.ndarray,
    channels: np.ndarray,
    all_weights: np.ndarray,
    seeds: np.ndarray,
    search: int,
    max_features: int,
    min_leaf: float,
    max_depth: int,
    scratch: Scratch,
    all_rows: np.ndarray,
    amounts: np.ndarray,
    totals: np.ndarray,
    stack: np.ndarray,
    trees: Trees,
) -> None:
    """Depth first. The stack holds a node's index, its span of `all_rows`, and its depth."""
    for tree in range(len(seeds)):
        weights, root = all_weights[tree], trees.starts[tree]
        scratch.state[0] = seeds[tree]
        count = 0
        for row in range(len(weights)):
            all_rows[count] = row
            count += weights[row] > 0
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = root, 0, count, 0
        pending, free = 1, root + 1
        while pending:
            pending -= 1
            index, first, end, depth = stack[pending]
            rows = all_rows[first:end]
            weight, mixed = _summarise(
                rows, weights, targets, channels, amounts, totals, trees.values[index]
            )
            trees.weights[index], trees.columns[index] = weight, LEAF
            if not mixed or depth == max_depth or weight < 2 * min_leaf:
                continue
            least = max(min_leaf * (1 - 1e-6), 1e-12 * weight)
            node = Node(rows, weights, channels, amounts, totals, weight, least)
            wanted = max_features if len(rows) > 2 else 1  # any column parts two rows as well
            if search == SWEEP:
                column, threshold = sweep_rows(table, node, scratch, wanted)
            else:
                column, threshold = search_columns(
                    table, node, scratch, wanted, search != RANDOM, search != BEST_IN_ORDER
                )
            if column < 0:
                continue
            values = table.values[:, column] if search == SWEEP else table.values[column]
            middle = first + _partition(rows, values, np.float32(threshold), scratch.picked)
            if middle in (first, end):  # only where values are too small for single precision
                continue
            trees.columns[index], trees.thresholds[index] = column, threshold
            trees.children[index] = free - index
            for side in (1, 0):
                stack[pending, 0], stack[pending, 3] = free + side, depth + 1
                stack[pending, 1], stack[pending, 2] = (middle, end) if side else (first, middle)
                pending += 1
            free += 2
        trees.starts[tree + 1] = free


@kernel
def _summarise(
    rows: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    channels: np.ndarray,
    amounts: np.ndarray,
    totals: np.ndarray,
    value: np.ndarray,
) -> tuple[float, bool]:
    """Set a node's value, amounts and totals. Returns its weight and whether its targets differ."""
    for channel in range(len(totals)):
        totals[channel] = 0.0
    weight, mixed = 0.0, False
    if len(targets) == 0:
        for row in rows:
            amounts[row] = weights[row]
            totals[channels[row]] += weights[row]
            weight += weights[row]
            mixed |= channels[row] != channels[rows[0]]
        for channel in range(len(totals)):
            value[channel] = totals[channel] / weight
        return weight, mixed
    total = 0.0
    for row in rows:
        total += weights[row] * targets[row]
        weight += weights[row]
        mixed |= targets[row] != targets[rows[0]]
    mean = total / weight
    value[0] = mean
    for row in rows:
        amounts[row] = weights[row] * (targets[row] - mean)
    return weight, mixed


@kernel
def _partition(rows: np.ndarray, values: np.ndarray, threshold: float, spare: np.ndarray) -> int:
    """Move the rows at or below the threshold to the front, in order, and count them."""
    below = above = np.uint64(0)
    for row in rows:
        rows[below] = spare[above] = row
        is_above = np.uint64(values[row] > threshold)
        above += is_above
        below += np.uint64(1) - is_above
    for k in range(above):
        rows[below + k] = spare[k]
    return int(np.int64(below))
