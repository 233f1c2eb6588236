"""A prediction, split into a baseline and one contribution for each group of features.

Each member of an ensemble is explained on the scale that it learned: trees by their paths, and the
rest by Shapley values. The shares are then carried through the weights, the calibration and the
target transform so that they still add up.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from orbifield._sparse import dense
from orbifield._threads import cut_evenly
from orbifield.descriptors.fingerprint.graph import join_graphs
from orbifield.errors import OrbifieldError
from orbifield.estimators.base import Estimator
from orbifield.estimators.features import Features, GraphFeatures, TableFeatures
from orbifield.estimators.network.site_network import Bag
from orbifield.estimators.trees.arrays import TreeModel
from orbifield.explain.attribution.groups import Groups, mark_columns
from orbifield.explain.attribution.masking import StandIns, mask_graph
from orbifield.explain.attribution.shapley import plan_coalitions
from orbifield.learning.ensemble.ensemble import Ensemble

SIZE = "number of atoms (the baseline is for one)"
CHUNK_NODES, CHUNK_ROWS = 8192, 16
REFERENCES = (4, 32)  # the fewest and the most training rows to compare with
REFERENCE_ENTRIES = 8_000_000  # their number times the entries that the model holds
CANDIDATES = 16  # for each reference

Shares = list[np.ndarray]  # for each row, (n_groups, n_classes or 1)


class Attribution:
    """`baseline` holds one number, or each class's probability."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self.members = [
            _explainer(member)(member, ensemble.n_classes) for member in ensemble.members
        ]
        self.start = ensemble.weights @ np.array([member.baseline for member in self.members])
        self.baseline = self._finish(self.start[None])[0]
        rows = ensemble.members[0].reference_rows()
        self.marks = None if rows is None else mark_columns(rows)

    def groups_for(self, row: np.ndarray, groups: Groups) -> Groups:
        """The groups for one row of a table, with no more of them than can be told apart."""
        if groups.is_fixed:
            return groups
        if self.marks is not None:
            groups = groups.merge_equal_pairs(self.marks + row)
        return groups.gather_absent(row)

    def split(
        self, features: Features, groups: list[Groups], sizes: np.ndarray, predicted: np.ndarray
    ) -> list[dict[str, float]]:
        """Contributions by group for rows of one structure, each with its own `groups`.

        `predicted` holds the rows' values, or their probabilities as (n_rows, n_classes).
        """
        by_member = zip(*(member.shares(features, groups) for member in self.members), strict=True)
        divisors, found = self.ensemble.transform.divisors(sizes), []
        for parts, own, divisor, value in zip(by_member, groups, divisors, predicted, strict=True):
            shares = np.tensordot(self.ensemble.weights, parts, 1)
            column = int(np.argmax(value))
            change = np.max(value) / divisor - self.baseline[column]
            slopes = self._slopes(shares.sum(axis=0), column, change)
            found.append(dict(zip(own.names, (divisor * shares @ slopes).tolist(), strict=True)))
            if divisor != 1:
                found[-1][SIZE] = float((divisor - 1) * self.baseline[0])
        return found

    def _finish(self, mean: np.ndarray) -> np.ndarray:
        """From rows of the members' weighted mean to predictions, still divided by size."""
        ensemble = self.ensemble
        values = np.broadcast_to(mean, (len(self.members), *mean.shape))
        if ensemble.n_classes:
            return ensemble.combine(values, values, values).value
        return ensemble.average(values[..., 0], ensemble.weights)[:, None]

    def _slopes(self, step: np.ndarray, column: int, change: float) -> np.ndarray:
        """The mean gradient of `_finish` along a step, mended to give exactly its `change`."""
        points = self.start + (np.arange(16)[:, None] + 0.5) / 16 * step
        nudge = 1e-6 * (np.abs(points).max() or 1.0)
        nudged = (points[:, None] + nudge * np.eye(len(step))).reshape(-1, len(step))
        rises = self._finish(nudged)[:, column].reshape(points.shape).mean(axis=0)
        slopes = (rises - self._finish(points)[:, column].mean()) / nudge
        if np.abs(step).max() < nudge:
            return slopes
        return slopes + (change - slopes @ step) * step / (step @ step)


def _explainer(member: Estimator) -> Callable[[Any, int], Any]:
    if isinstance(member, TreeModel):
        return _TreePaths
    if member.reads_graph:
        return _GraphGame
    if member.reference_rows() is not None:
        return _TableGame
    raise OrbifieldError(f"predictions by {member!r:.60} cannot be explained")


class _TreePaths:
    """Each step down a tree is credited to the column that decided it."""

    def __init__(self, trees: Any, _: int) -> None:
        self.trees = trees
        self.baseline = np.atleast_1d(trees.contributions(np.zeros((1, trees.n_features_in_)))[0])

    def shares(self, features: Features, groups: list[Groups]) -> Shares:
        by_column = self.trees.contributions(features.table)[1]
        return [
            np.column_stack([np.bincount(own.codes, v) for v in row.reshape(len(row), -1).T])
            for row, own in zip(by_column, groups, strict=True)
        ]


class _TableGame:
    """Shapley values, where a group that is left out takes the values of a reference row."""

    def __init__(self, member: Any, n_classes: int) -> None:
        self.member, self.n_classes = member, n_classes
        self.references = self._typical_rows()
        self.baseline = self._ask(self.references).mean(axis=0)

    def shares(self, features: Features, groups: list[Groups]) -> Shares:
        table, found = dense(features.table), []
        for chunk in cut_evenly(len(table), CHUNK_ROWS if len(self.references) == 1 else 1):
            plans = [plan_coalitions(len(own.names), len(self.references)) for own in groups[chunk]]
            mixed = [
                np.where(plan.present[:, own.codes], row, self.references[plan.references])
                for row, own, plan in zip(table[chunk], groups[chunk], plans, strict=True)
            ]
            ends = np.cumsum([len(part) for part in mixed])
            values = np.split(self._ask(np.concatenate(mixed)), ends[:-1])
            found += [plan.weights @ part for plan, part in zip(plans, values, strict=True)]
        return found

    def _ask(self, table: Any) -> np.ndarray:
        return _ask(self.member, TableFeatures(table), self.n_classes)

    def _typical_rows(self) -> np.ndarray:
        """A training row from each slice of the predictions, so their mean is near that of all."""
        rows = self.member.reference_rows()
        count = min(rows.shape[0], np.clip(REFERENCE_ENTRIES // max(rows.size, 1), *REFERENCES))
        rows = rows[np.random.default_rng(0).permutation(rows.shape[0])[: CANDIDATES * count]]
        values = self._ask(rows)
        slices = np.array_split(np.lexsort((values.max(axis=1), values.argmax(axis=1))), count)
        gaps = [np.abs(values[part] - values[part].mean(axis=0)).sum(axis=1) for part in slices]
        return dense(rows[[part[gap.argmin()] for part, gap in zip(slices, gaps, strict=True)]])


class _GraphGame:
    """Shapley values, where a group that is left out takes its training mean on every site."""

    def __init__(self, network: Bag, n_classes: int) -> None:
        self.network, self.n_classes = network, n_classes
        self.average = StandIns.average(network.networks[0])
        first = np.zeros(1, np.int64)
        typical = np.zeros((1, network.networks[0].n_inputs))
        alone = GraphFeatures(self.average.as_graph(), first, None, typical)
        self.baseline = _ask(network, alone, n_classes)[0]

    def shares(self, features: GraphFeatures, groups: list[Groups]) -> Shares:
        graph, names, n_rows = features.graph, groups[0].names, len(features)
        plan, n_nodes, values = plan_coalitions(len(names)), len(graph.weights), []
        extra_codes = groups[0].codes[len(groups[0].codes) - features.extra.shape[1] :]
        for chunk in cut_evenly(len(plan.present), 1 + CHUNK_NODES // n_nodes):
            kept = plan.present[chunk]
            owners = np.repeat(np.arange(len(kept)), n_rows)
            nodes = features.nodes
            copies = GraphFeatures(
                mask_graph(join_graphs([graph] * len(kept)), names, kept, self.average),
                owners,
                None if nodes is None else np.tile(nodes, len(kept)) + n_nodes * owners,
                kept[:, extra_codes] * features.extra,
            )
            values.append(_ask(self.network, copies, self.n_classes).reshape(len(kept), n_rows, -1))
        by_coalition = np.concatenate(values)
        by_coalition[~plan.present.any(axis=1)] = self.baseline  # a site may have no edge to mask
        return list(np.einsum("gc,crk->rgk", plan.weights, by_coalition))


def _ask(member: Any, features: Features, n_classes: int) -> np.ndarray:
    return member.ask(features, n_classes)[0].reshape(len(features), -1)
