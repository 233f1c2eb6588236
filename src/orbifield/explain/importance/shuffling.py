"""Test rows that take one group of their features at a time from other rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from orbifield._progress import track
from orbifield._threads import map_ordered
from orbifield.explain.attribution.groups import Groups
from orbifield.explain.attribution.masking import StandIns, mask_graph
from orbifield.learning.data.featurizers import Features, GraphFeatures, TableFeatures
from orbifield.learning.ensemble.ensemble import Predictor
from orbifield.learning.ensemble.members import ask_members, reads_graph
from orbifield.learning.experiment import Experiment

MOST_SHUFFLES, PREDICTIONS = 10, 12_000  # fewer shuffles where they would take more predictions
BLOCK_ROWS = 1000


class Shuffler:
    """The donors are drawn from all rows of the data, so that a few test rows are enough."""

    def __init__(
        self, experiment: Experiment, predictor: Predictor, rows: np.ndarray, groups: Groups
    ) -> None:
        self.everyone, self.twins, self.groups = experiment.features, experiment.twins, groups
        self.predictor = replace(predictor, widths=None)
        self.y, self.sizes = experiment.dataset.y[rows], experiment.sizes[rows]
        self.own = _compact(self.everyone.take(self.twins[rows]))
        self.reads_table = not all(map(reads_graph, predictor.members))

    def rises(self, rng: np.random.Generator, n_jobs: int | None) -> np.ndarray:
        """(n_groups, n_rows): how much each row's loss rises, on average over the shuffles."""
        n_rows, n_groups = len(self.y), len(self.groups.names)
        before = self._loss(np.arange(n_rows), self.own, self.own)
        total, n_shuffles, n_predicted = np.zeros((n_groups, n_rows)), 0, 0
        while n_shuffles < MOST_SHUFFLES and n_predicted < PREDICTIONS:
            donors = _compact(self.everyone.take(rng.choice(self.twins, n_rows)))
            groups, rows = self._changes(donors)
            parts = np.array_split(np.arange(len(rows)), 1 + len(rows) // BLOCK_ROWS)
            if isinstance(self.own, GraphFeatures):  # a graph is masked for all rows at once
                parts = np.split(np.arange(len(rows)), n_groups)
            tasks = [(groups[part], rows[part], donors) for part in parts if len(part)]
            work = map_ordered(lambda task: self._shuffled_loss(*task), tasks, n_jobs)
            for (group, row, _), loss in zip(
                tasks, track(work, "Shuffling", len(tasks)), strict=True
            ):
                total[group, row] += loss - before[row]
            n_shuffles, n_predicted = n_shuffles + 1, n_predicted + len(rows)
        return total / n_shuffles

    def _changes(self, donors: Features) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of a group and a row to predict again. In a sparse table, they are few."""
        changed = np.full((len(self.groups.names), len(self.y)), isinstance(donors, GraphFeatures))
        if isinstance(donors, TableFeatures):
            rows, columns = (self.own.table != donors.table).nonzero()
            changed[self.groups.codes[columns], rows] = True
        groups, rows = changed.nonzero()
        return groups, rows

    def _shuffled_loss(self, groups: np.ndarray, rows: np.ndarray, donors: Features) -> np.ndarray:
        table, graph = self.own, self.own
        if self.reads_table:
            table = TableFeatures(
                _swap(self.own.table[rows], donors.table[rows], self.groups.codes, groups)
            )
        if any(map(reads_graph, self.predictor.members)):
            assert isinstance(self.own, GraphFeatures) and isinstance(donors, GraphFeatures)
            kept = np.arange(len(self.groups.names)) != np.full((len(self.own.graph), 1), groups[0])
            stand_ins = StandIns.from_nodes(donors.graph, _donor_nodes(self.own, donors))
            masked = mask_graph(self.own.graph, self.groups.names, kept, stand_ins)
            graph = replace(self.own, graph=masked)
        return self._loss(rows, table, graph)

    def _loss(self, rows: np.ndarray, table: Features, graph: Features) -> np.ndarray:
        predictor, y = self.predictor, self.y[rows]
        answers = (
            ask_members([member], graph if reads_graph(member) else table, predictor.n_classes)
            for member in predictor.members
        )
        values = np.concatenate([own for own, _ in answers])
        value = predictor.combine(values, values, self.sizes[rows]).value
        if predictor.n_classes:
            return 1 - value[np.arange(len(y)), y.astype(np.int64)]
        return np.abs(value - y)


def _swap(own: Any, donors: Any, codes: np.ndarray, groups: np.ndarray) -> Any:
    """`own` with, in each row, the columns of that row's group taken from `donors`."""
    if not scipy.sparse.issparse(own):
        return np.where(codes == groups[:, None], donors, own)
    own, donors = own.tocoo(), donors.tocoo()
    own.data = own.data * (codes[own.col] != groups[own.row])
    donors.data = donors.data * (codes[donors.col] == groups[donors.row])
    return scipy.sparse.csr_array(own + donors)


def _compact(features: Features) -> Features:
    """The same rows, on a graph of their own structures only."""
    if isinstance(features, TableFeatures):
        return features
    structures, owners = np.unique(features.owners, return_inverse=True)
    graph, readout = features.subgraph()
    nodes = None if features.nodes is None else readout.indices.astype(np.int64)
    return GraphFeatures(graph, owners, nodes, features.extra[structures])


def _donor_nodes(own: GraphFeatures, donors: GraphFeatures) -> np.ndarray:
    """For each node, one of its structure's donor. A site that is a row gets that row's donor."""
    graph, offsets = own.graph, donors.graph.offsets
    givers = np.empty(len(graph), np.int64)
    givers[own.owners] = donors.owners
    givers, ranks = givers[graph.owners], np.arange(len(graph.owners)) - graph.offsets[graph.owners]
    nodes = offsets[givers] + ranks % np.diff(offsets)[givers]
    if own.nodes is not None:
        nodes[own.nodes] = donors.nodes
    return nodes
