"""Test rows that take one group of their features at a time from other rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from orbifield._progress import track
from orbifield._threads import map_ordered
from orbifield.estimators.features import Features, GraphFeatures, TableFeatures
from orbifield.explain.attribution.groups import Groups
from orbifield.explain.attribution.masking import StandIns, mask_graph
from orbifield.learning.ensemble.ensemble import Ensemble
from orbifield.learning.experiment import Experiment
from orbifield.learning.scores import row_losses

MOST_SHUFFLES, PREDICTIONS = 10, 12_000  # fewer shuffles where they would take more predictions
CHUNK_ROWS = 1000


class Shuffler:
    """The donors are drawn from all rows of the data, so that a few test rows are enough."""

    def __init__(
        self, experiment: Experiment, ensemble: Ensemble, rows: np.ndarray, groups: Groups
    ) -> None:
        self.everyone, self.equivalents, self.groups = (
            experiment.features,
            experiment.equivalents,
            groups,
        )
        self.ensemble = replace(ensemble, widths=None)
        self.y, self.sizes = experiment.dataset.y[rows], experiment.sizes[rows]
        self.own: Any = self.everyone.take(self.equivalents[rows]).compact()
        self.reads_table = not all(member.reads_graph for member in ensemble.members)
        self.reads_graph = any(member.reads_graph for member in ensemble.members)

    def rises(self, rng: np.random.Generator, n_jobs: int | None) -> np.ndarray:
        """(n_groups, n_rows): how much each row's loss rises, on average over the shuffles."""
        n_rows, n_groups = len(self.y), len(self.groups.names)
        before = self._loss(np.arange(n_rows), self.own, self.own)
        total, n_shuffles, n_predicted = np.zeros((n_groups, n_rows)), 0, 0
        while n_shuffles < MOST_SHUFFLES and n_predicted < PREDICTIONS:
            donors = self.everyone.take(rng.choice(self.equivalents, n_rows)).compact()
            groups, rows = self._changes(donors)
            chunks = np.array_split(np.arange(len(rows)), 1 + len(rows) // CHUNK_ROWS)
            if self.reads_graph:  # a graph is masked for all rows at once
                chunks = np.split(np.arange(len(rows)), n_groups)
            tasks = [(groups[chunk], rows[chunk], donors) for chunk in chunks if len(chunk)]
            work = map_ordered(lambda task: self._shuffled_loss(*task), tasks, n_jobs)
            for (group, row, _), loss in zip(
                tasks, track(work, "Shuffling", len(tasks)), strict=True
            ):
                total[group, row] += loss - before[row]
            n_shuffles, n_predicted = n_shuffles + 1, n_predicted + len(rows)
        return total / n_shuffles

    def _changes(self, donors: Features) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of a group and a row to predict again. In a sparse table, they are few."""
        changed = np.full((len(self.groups.names), len(self.y)), self.reads_graph)
        if not self.reads_graph:
            rows, columns = (self.own.table != donors.table).nonzero()
            changed[self.groups.codes[columns], rows] = True
        groups, rows = changed.nonzero()
        return groups, rows

    def _shuffled_loss(self, groups: np.ndarray, rows: np.ndarray, donors: Any) -> np.ndarray:
        table, graph = self.own, self.own
        if self.reads_table:
            table = TableFeatures(
                _swap(self.own.table[rows], donors.table[rows], self.groups.codes, groups)
            )
        if self.reads_graph:
            kept = np.arange(len(self.groups.names)) != np.full((len(self.own.graph), 1), groups[0])
            stand_ins = StandIns.from_nodes(donors.graph, _donor_nodes(self.own, donors))
            masked = mask_graph(self.own.graph, self.groups.names, kept, stand_ins)
            extra, width = self.own.extra.copy(), self.own.extra.shape[1]
            swapped = self.groups.codes[len(self.groups.codes) - width :] == groups[0]
            extra[self.own.owners] = np.where(
                swapped, donors.extra[donors.owners], extra[self.own.owners]
            )
            graph = replace(self.own, graph=masked, extra=extra)
        return self._loss(rows, table, graph)

    def _loss(self, rows: np.ndarray, table: Features, graph: Features) -> np.ndarray:
        ensemble, y = self.ensemble, self.y[rows]
        answers = (
            member.ask(graph if member.reads_graph else table, ensemble.n_classes)[0]
            for member in ensemble.members
        )
        values = np.array(list(answers))
        value = ensemble.combine(values, values, self.sizes[rows]).value
        return row_losses(value, y)


def _swap(own: Any, donors: Any, codes: np.ndarray, groups: np.ndarray) -> Any:
    """`own` with, in each row, the columns of that row's group taken from `donors`."""
    if not scipy.sparse.issparse(own):
        return np.where(codes == groups[:, None], donors, own)
    own, donors = own.tocoo(), donors.tocoo()
    own.data = own.data * (codes[own.col] != groups[own.row])
    donors.data = donors.data * (codes[donors.col] == groups[donors.row])
    return scipy.sparse.csr_array(own + donors)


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
