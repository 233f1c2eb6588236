"""Graphs whose edges carry the lengths and directions of bonds, as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from orbifield.structures.batch import join_ranges, offsets_from_sizes


@dataclass
class BondGraph:
    """A node is one element on one set of equivalent sites. An edge is all bonds to one node."""

    offsets: np.ndarray  # (n + 1,) each structure's nodes
    edge_offsets: np.ndarray  # (n_nodes + 1,)
    numbers: np.ndarray  # (n_nodes,) atomic numbers
    shares: np.ndarray  # (n_nodes,) float32, of the structure's atoms
    features: np.ndarray  # (n_nodes, n_columns) float32
    steps: np.ndarray  # (n_edges,) int32: the neighbour's node number, less the centre's
    bonds: np.ndarray  # (n_edges, n_columns) float32, summed over the edge's bonds
    harmonics: np.ndarray  # (n_edges, l_max (l_max + 2)) float32 from l = 1, summed likewise

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def most_edges(self) -> int:
        """Of one node."""
        return int((self.edge_offsets[1:] - self.edge_offsets[:-1]).max(initial=0))

    def take(self, structures: np.ndarray | slice) -> "BondGraph":
        """A slice, with a start and a stop, shares the arrays."""
        offsets, nodes = take_ranges(self.offsets, structures)
        edge_offsets, edges = take_ranges(self.edge_offsets, nodes)
        return BondGraph(
            offsets,
            edge_offsets,
            *(_rows(array, nodes) for array in (self.numbers, self.shares, self.features)),
            *(_rows(array, edges) for array in (self.steps, self.bonds, self.harmonics)),
        )


def join_bond_graphs(graphs: Sequence[BondGraph]) -> BondGraph:
    columns = [[getattr(graph, field.name) for graph in graphs] for field in fields(BondGraph)]
    return BondGraph(
        *(offsets_from_sizes(np.concatenate([np.diff(o) for o in some])) for some in columns[:2]),
        *map(np.concatenate, columns[2:]),
    )


def _rows(array: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    return array[rows] if isinstance(rows, slice) else array.take(rows, 0)


def take_ranges(offsets: np.ndarray, chosen: np.ndarray | slice) -> tuple[np.ndarray, Any]:
    """The offsets of the chosen ranges, and the rows that they cover."""
    if isinstance(chosen, slice):
        own = offsets[chosen.start : chosen.stop + 1]
        return own - own[0], slice(own[0], own[-1])
    sizes = offsets[chosen + 1] - offsets[chosen]
    return offsets_from_sizes(sizes), join_ranges(offsets[chosen], sizes)
