"""Structures as graphs of their distinct sites, joined by Voronoi faces."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse

from orbifield._jit import kernel
from orbifield.descriptors.equivalence import averager, find_equivalent, project
from orbifield.descriptors.fingerprint.bond_graph import take_ranges
from orbifield.descriptors.fingerprint.columns import FINGERPRINT_VERSION, site_columns
from orbifield.descriptors.fingerprint.pooling import site_shares
from orbifield.descriptors.fingerprint.scale import site_radii
from orbifield.descriptors.fingerprint.sites import (
    FADE_END,
    FADE_START,
    describe_sites,
    fade,
    spread,
)
from orbifield.geometry.voronoi import Faces
from orbifield.structures import Structures
from orbifield.structures.batch import offsets_from_sizes

BOND_STRETCHES = np.linspace(0.85, 1.65, 6)
N_CHANNELS = len(BOND_STRETCHES)
SAME_SITE = 2e-3  # in projections of about 200 columns of order 1


@dataclass
class SiteGraph:
    """Sites of a structure with the same surroundings are one node, so each is computed once."""

    offsets: np.ndarray  # (n + 1,) each structure's nodes
    features: np.ndarray  # (n_nodes, n_columns)
    elements: scipy.sparse.csr_array  # (n_nodes, 103) each element's share of the node
    weights: np.ndarray  # (n_nodes,) the node's share of its structure's atoms
    edge_offsets: np.ndarray  # (n_nodes + 1,)
    edge_steps: np.ndarray  # (n_edges,) the neighbour's node number, less the centre's
    edge_channels: np.ndarray  # (n_edges, N_CHANNELS) solid angle, split by bond stretch

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def take(self, structures: np.ndarray) -> "SiteGraph":
        if len(structures) == len(self) and (np.diff(structures) == 1).all():
            return self
        offsets, nodes = take_ranges(self.offsets, structures)
        edge_offsets, edges = take_ranges(self.edge_offsets, nodes)
        return SiteGraph(
            offsets,
            self.features[nodes],
            self.elements[nodes],
            self.weights[nodes],
            edge_offsets,
            self.edge_steps[edges],
            self.edge_channels[edges],
        )

    def neighbour_means(self, values: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """For each of `nodes`, the mean over its neighbours of a row a node, by solid angle."""
        offsets, edges = take_ranges(self.edge_offsets, nodes)
        rows = np.repeat(np.arange(len(nodes)), np.diff(offsets))
        average = averager(rows, self.edge_channels[edges].sum(axis=1), len(nodes))
        return average @ values[nodes[rows] + self.edge_steps[edges]]


class _Bonds(NamedTuple):
    """What a graph needs of the faces."""

    centre: np.ndarray
    neighbour: np.ndarray
    solid_angle: np.ndarray
    distance: np.ndarray

    @classmethod
    def of(cls, faces: Faces) -> "_Bonds":
        return cls(faces.centre, faces.neighbour, faces.solid_angle, faces.distance)

    @classmethod
    def join(cls, chunks: list["_Bonds"]) -> "_Bonds":
        return cls(*map(np.concatenate, zip(*chunks, strict=True)))


def build_site_graph(
    batch: Structures, n_jobs: int | None = None, version: int = FINGERPRINT_VERSION
) -> tuple[SiteGraph, np.ndarray]:
    """The graph of a checked batch, and each site's node."""
    features = np.zeros((len(batch.positions), len(site_columns())))
    faces = _Bonds.join(describe_sites(batch, features, n_jobs, version, _Bonds.of))
    own = project(features)
    seen = (faces.solid_angle / (4 * np.pi) * column[faces.neighbour] for column in own.T)
    around = np.column_stack([np.bincount(faces.centre, column, len(own)) for column in seen])
    check = project(features, seed=1) / 8  # among many sites, some pair agrees in three by chance
    nodes = find_equivalent(batch.owners, np.hstack([own + around[:, ::-1], check]), SAME_SITE)
    n_nodes = int(nodes.max()) + 1
    average = averager(nodes, batch.filling, n_nodes)
    amounts = np.bincount(nodes, batch.filling)
    node_owners = np.zeros(n_nodes, np.int64)
    node_owners[nodes] = batch.owners
    pairs, edges = np.unique(
        nodes[faces.centre] * n_nodes + nodes[faces.neighbour], return_inverse=True
    )
    channels = np.zeros((len(pairs), N_CHANNELS))
    _fill_channels(faces, site_radii(batch), batch.filling / amounts[nodes], edges, channels)
    elements = scipy.sparse.csr_array(average @ site_shares(batch))
    graph = SiteGraph(
        np.searchsorted(node_owners, np.arange(len(batch) + 1)),
        average @ features,
        elements,
        amounts / batch.n_atoms[node_owners],
        np.searchsorted(pairs // n_nodes, np.arange(n_nodes + 1)),
        pairs % n_nodes - pairs // n_nodes,
        channels,
    )
    return graph, nodes


def join_graphs(graphs: Sequence[SiteGraph]) -> SiteGraph:
    if len(graphs) == 1:
        return graphs[0]
    return SiteGraph(
        offsets_from_sizes(np.concatenate([np.diff(g.offsets) for g in graphs])),
        np.concatenate([g.features for g in graphs]),
        scipy.sparse.vstack([g.elements for g in graphs], format="csr"),
        np.concatenate([g.weights for g in graphs]),
        offsets_from_sizes(np.concatenate([np.diff(g.edge_offsets) for g in graphs])),
        np.concatenate([g.edge_steps for g in graphs]),
        np.concatenate([g.edge_channels for g in graphs]),
    )


@kernel
def _fill_channels(
    faces: _Bonds, radii: np.ndarray, shares: np.ndarray, edges: np.ndarray, out: np.ndarray
) -> None:
    centres, neighbours, angles, distances = faces
    for f in range(len(edges)):
        weight = shares[centres[f]] * fade(distances[f], FADE_START, FADE_END) * angles[f]
        stretch = distances[f] / (radii[centres[f]] + radii[neighbours[f]])
        spread(out[edges[f]], BOND_STRETCHES, stretch, weight / (4 * np.pi))
