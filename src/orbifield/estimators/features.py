"""The rows that estimators read: a table, or a graph that can give one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from orbifield._threads import cut_evenly
from orbifield.descriptors.fingerprint.columns import scale_free_columns
from orbifield.descriptors.fingerprint.graph import SiteGraph, join_graphs
from orbifield.descriptors.fingerprint.pooling import pool_sites

TABLE_ROWS = 1024  # built at a time, which bounds the scratch memory


@dataclass
class TableFeatures:
    """A table with a row for each structure or site."""

    table: Any  # dense or CSR

    def __len__(self) -> int:
        return self.table.shape[0]

    def take(self, rows: np.ndarray) -> "TableFeatures":
        return TableFeatures(self.table[rows])

    def compact(self) -> "TableFeatures":
        return self

    def with_inputs(self, inputs: np.ndarray, owners: np.ndarray) -> "TableFeatures":
        """With further columns, of which each structure has a row. `owners` are the rows'."""
        if scipy.sparse.issparse(self.table):
            return TableFeatures(scipy.sparse.hstack([self.table, inputs[owners]], format="csr"))
        return TableFeatures(np.hstack([self.table, inputs[owners]]))

    @staticmethod
    def join(chunks: Sequence[Any]) -> "TableFeatures":
        tables = [chunk.table for chunk in chunks]
        if scipy.sparse.issparse(tables[0]):
            return TableFeatures(scipy.sparse.vstack(tables, format="csr"))
        return TableFeatures(np.concatenate(tables))

    @property
    def summary(self) -> Any:
        """What places a row among the others, for maps and for telling a new kind of row."""
        return self.table

    def shapes(self, rows: np.ndarray) -> np.ndarray:
        """Columns that describe these rows' structures and do not depend on their scale."""
        return np.empty((len(rows), 0))


@dataclass
class GraphFeatures:
    """Structures or sites of a graph, and the table that is pooled from it."""

    graph: SiteGraph
    owners: np.ndarray  # each row's structure in the graph
    nodes: np.ndarray | None  # each row's node, for a site target
    extra: np.ndarray  # (n_structures, k) more columns for the table

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, rows: Any) -> "GraphFeatures":
        taken = replace(
            self, owners=self.owners[rows], nodes=None if self.nodes is None else self.nodes[rows]
        )
        if "table" in vars(self):
            taken.table = self.table[rows]
        return taken

    def compact(self) -> "GraphFeatures":
        """The same rows, on a graph of their own structures only."""
        structures, owners = np.unique(self.owners, return_inverse=True)
        graph, readout = self.subgraph()
        nodes = None if self.nodes is None else readout.indices.astype(np.int64)
        return GraphFeatures(graph, owners, nodes, self.extra[structures])

    def with_inputs(self, inputs: np.ndarray, owners: np.ndarray) -> "GraphFeatures":
        extra = np.hstack([self.extra, np.zeros((len(self.extra), inputs.shape[1]))])
        extra[self.owners, self.extra.shape[1] :] = inputs[owners]
        extended = replace(self, extra=extra)
        if "table" in vars(self):
            extended.table = np.hstack([self.table, inputs[owners]])
        return extended

    @staticmethod
    def join(chunks: Sequence[Any]) -> "GraphFeatures":
        graph = join_graphs([chunk.graph for chunk in chunks])
        firsts = np.cumsum([0, *(len(chunk.graph) for chunk in chunks[:-1])])
        pairs = list(zip(chunks, firsts, strict=True))
        return GraphFeatures(
            graph,
            np.concatenate([chunk.owners + first for chunk, first in pairs]),
            None
            if chunks[0].nodes is None
            else np.concatenate([chunk.nodes + graph.offsets[first] for chunk, first in pairs]),
            np.concatenate([chunk.extra for chunk in chunks]),
        )

    def subgraph(self) -> tuple[SiteGraph, scipy.sparse.csr_array]:
        """The graph of just these rows' structures, and the matrix that reads the rows off it."""
        structures, owners = np.unique(self.owners, return_inverse=True)
        graph = self.graph.take(structures)
        if self.nodes is None:
            return graph, _site_means(graph, owners)
        nodes = self.nodes - self.graph.offsets[self.owners] + graph.offsets[owners]
        entries = (np.ones(len(self)), nodes, np.arange(len(self) + 1))
        return graph, scipy.sparse.csr_array(entries, (len(self), len(graph.weights)))

    @cached_property
    def table(self) -> np.ndarray:
        return np.concatenate(
            [self.take(rows)._table() for rows in cut_evenly(len(self), TABLE_ROWS)]
        )

    @property
    def summary(self) -> np.ndarray:
        graph = self.graph
        if self.nodes is not None:
            return graph.features[self.nodes]
        return _site_means(graph, self.owners) @ graph.features

    def shapes(self, rows: np.ndarray) -> np.ndarray:
        means = _site_means(self.graph, self.owners[rows]) @ self.graph.features
        return means[:, scale_free_columns()]

    def _table(self) -> np.ndarray:
        graph, readout = self.subgraph()
        if self.nodes is None:
            pooled = pool_sites(
                graph.features, graph.owners, graph.weights, graph.elements.toarray()
            )
            parts = [pooled[np.unique(self.owners, return_inverse=True)[1]]]
        else:
            means = _site_means(graph, np.arange(len(graph))) @ graph.features
            nodes = readout.indices
            around = graph.neighbour_means(graph.features, nodes)
            parts = [graph.features[nodes], around, means[graph.owners[nodes]]]
        return np.hstack([*parts, self.extra[self.owners]])


Features = TableFeatures | GraphFeatures


class TrainingRows(NamedTuple):
    """Distinct labelled rows. Equivalent sites are one row, with a weight."""

    features: Features
    y: np.ndarray
    groups: np.ndarray
    weights: np.ndarray  # how many equivalent sites each stands for
    sizes: np.ndarray  # (n, 3) numbers of atoms, by which a target transform may divide
    scatter: np.ndarray  # the standard deviation of those sites' values, whose mean is `y`

    def take(self, rows: np.ndarray) -> "TrainingRows":
        return TrainingRows(self.features.take(rows), *(column[rows] for column in self[1:]))


def _site_means(graph: SiteGraph, structures: np.ndarray) -> scipy.sparse.csr_array:
    """The matrix from a row a node to the mean over the atoms of each of `structures`."""
    n = len(graph.weights)
    means = scipy.sparse.csr_array((graph.weights, np.arange(n), graph.offsets), (len(graph), n))
    return means if np.array_equal(structures, np.arange(len(graph))) else means[structures]
