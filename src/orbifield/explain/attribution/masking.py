"""Site graphs in which some groups of features are someone else's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse

from orbifield.descriptors.fingerprint.columns import (
    FIRST_LENGTH,
    FIRST_STRETCH,
    STRETCHES,
    site_columns,
)
from orbifield.descriptors.fingerprint.graph import BOND_STRETCHES, SiteGraph
from orbifield.estimators.network.site_network import SiteNetwork


class StandIns(NamedTuple):
    """What nodes take for the groups that they lose: a row a node, or one row for all."""

    features: np.ndarray
    elements: np.ndarray
    channels: np.ndarray  # the sum over a node's edges

    @classmethod
    def from_nodes(cls, graph: SiteGraph, nodes: np.ndarray) -> "StandIns":
        channels = _sum_edges(graph) @ graph.edge_channels
        return cls(graph.features[nodes], graph.elements[nodes].toarray(), channels[nodes])

    @classmethod
    def average(cls, network: SiteNetwork) -> "StandIns":
        """The mean training site, with an even mixture of the training elements."""
        stretches = network.centre_[FIRST_STRETCH:FIRST_LENGTH]
        channels = [
            stretches @ np.interp(STRETCHES, BOND_STRETCHES, peak)
            for peak in np.eye(len(BOND_STRETCHES))
        ]
        known = network.known_elements_
        return cls(network.centre_, known / known.sum(), np.array(channels))

    def as_graph(self) -> SiteGraph:
        """A crystal of this one site, which is its own neighbour."""
        ends, elements = np.arange(2), scipy.sparse.csr_array(self.elements[None])
        return SiteGraph(
            ends, self.features[None], elements, np.ones(1), ends, ends[:1], self.channels[None]
        )


def mask_graph(graph: SiteGraph, names: list[str], kept: np.ndarray, other: StandIns) -> SiteGraph:
    """`kept` (n_structures, n_groups) says which of the named groups each structure keeps.

    A node's element goes with "composition", and the lengths of its edges with "bond lengths".
    """
    kept = kept[graph.owners]
    codes = [names.index(column.group) for column in site_columns()]
    elements = np.where(
        kept[:, [names.index("composition")]], graph.elements.toarray(), other.elements
    )
    edges, angles = _sum_edges(graph), graph.edge_channels.sum(axis=1) + 1e-12
    centres = np.repeat(np.arange(len(kept)), np.diff(graph.edge_offsets))
    channels = np.where(
        kept[centres, names.index("bond lengths"), None],
        graph.edge_channels,
        np.broadcast_to(other.channels, (len(kept), len(BOND_STRETCHES)))[centres]
        * (angles / (edges @ angles)[centres])[:, None],
    )
    return replace(
        graph,
        features=np.where(kept[:, codes], graph.features, other.features),
        elements=scipy.sparse.csr_array(elements),
        edge_channels=channels,
    )


def _sum_edges(graph: SiteGraph) -> scipy.sparse.csr_array:
    """The matrix that adds up each node's edges."""
    n = len(graph.edge_steps)
    return scipy.sparse.csr_array(
        (np.ones(n), np.arange(n), graph.edge_offsets), (len(graph.weights), n)
    )
