"""Boosted trees on the table of `OrderFeaturizer`. `scripts/bundled/order.py` grows them.

Each output has one sum of trees on the formula's columns, and one that also reads the crystal's.
"""

import zlib
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from orbifield.estimators.features import Features
from orbifield.estimators.trees.arrays import TreeModel, Trees, find_leaves, sum_contributions

AFM, FM, NM = range(3)  # the classes, in the order of their names
HAS_STRUCTURE, PACKING_RULE = -2, -1  # the last columns of the table
AGAINST_PARALLEL = -2.5  # the log odds of FM against AFM where the rule of close packing holds


class EvidenceTrees(TreeModel):
    """A subclass says in `_finish` what the outputs mean."""

    tree_columns_: np.ndarray
    tree_sums_: np.ndarray  # the sum that each tree is in: twice its output, and 1 for a crystal's
    centres_: np.ndarray  # what each sum starts from
    votes_: np.ndarray  # for each output, the weight of the crystal's sum

    @property
    def tree_weights_(self) -> np.ndarray:
        """The counts of training rows are not kept."""
        return np.ones(len(self.tree_columns_))

    @cached_property
    def digest(self) -> int:
        """The same for equal trees, so that several models can share one answer."""
        return zlib.crc32(self._trees.values.data, zlib.crc32(self.centres_.tobytes()))

    def outputs(self, table: np.ndarray) -> np.ndarray:
        """(n, n_outputs)"""
        rows, trees = self._rows(table).astype(np.float32), self._trees
        found = np.zeros((len(rows), len(self.votes_)))
        for number, roots, shares in self._sums(rows):
            used = np.flatnonzero(shares)
            values = trees.values[:, 0].take(find_leaves(trees, roots, rows[used]))
            totals = values.sum(axis=0, dtype=np.float64) + self.centres_[number]
            found[used, number // 2] += shares[used] * totals
        return found

    def contributions(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """A baseline, and what each column adds to it: (k,) and (n, n_columns, k).

        Each step down a tree is credited to its column. The steps of each output are then scaled
        by how far that output moves the answer, in the mean over the order of the outputs.
        """
        rows, trees, n_outputs = self._rows(X), self._trees, len(self.votes_)
        steps, start = np.zeros((*rows.shape, n_outputs)), np.zeros(n_outputs)
        for number, roots, shares in self._sums(rows):
            root = self.centres_[number] + trees.values[roots].sum(dtype=np.float64)
            own = sum_contributions(trees, roots, rows)[..., 0]
            if number % 2:
                own[:, HAS_STRUCTURE] += root - start[number // 2]
            else:
                start[number // 2] = root
            steps[..., number // 2] += shares[:, None] * own
        steps[:, PACKING_RULE] = self._rule(start + steps.sum(axis=1), rows[:, PACKING_RULE])
        totals, found = steps.sum(axis=1), 0.0
        totals[totals == 0] = 1e-9
        for own, step in zip(
            np.moveaxis(steps, 2, 0), totals * np.eye(n_outputs)[:, None], strict=True
        ):
            ends = np.tile(start, (len(rows), 1)), start + totals - step
            change = np.mean([self._finish(end + step) - self._finish(end) for end in ends], axis=0)
            found = found + own[..., None] * (change / step.sum(axis=1, keepdims=True))[:, None]
        return self._finish(start[None])[0], np.asarray(found)

    def ask(self, features: Features, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
        outputs = self.outputs(features.table)
        values = self._finish(outputs + self._rule(outputs, features.table[:, PACKING_RULE]))
        return values if n_classes else values[:, 0], np.ones(len(values))

    def _finish(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def _rule(self, outputs: np.ndarray, holds: np.ndarray) -> np.ndarray:
        """What the rule of close packing adds to the outputs."""
        return np.zeros_like(outputs)

    def _sums(self, rows: np.ndarray) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """The number and the roots of each sum, and its weight for each row."""
        votes = self.votes_[:, None] * rows[:, HAS_STRUCTURE]
        weights = np.stack([1 - votes, votes], axis=1).reshape(len(self.centres_), len(rows))
        roots = self._trees.starts[:-1]
        return [(n, roots[self.tree_sums_ == n], each) for n, each in enumerate(weights)]

    @cached_property
    def _trees(self) -> Trees:
        return self.as_trees()


class OrderTrees(EvidenceTrees):
    """The outputs are log odds: that moments form and order, and that they then do not cancel."""

    def _finish(self, outputs: np.ndarray) -> np.ndarray:
        orders, parallel = expit(outputs).T
        return np.column_stack([orders * (1 - parallel), orders * parallel, 1 - orders])

    def _rule(self, outputs: np.ndarray, holds: np.ndarray) -> np.ndarray:
        return np.outer(-holds * (outputs[:, 1] - AGAINST_PARALLEL).clip(0), [0, 1])
