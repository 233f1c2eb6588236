"""From crystals to the named outputs of bond networks, averaged over arrangements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse

from orbifield.descriptors.checks import find_graph_failures
from orbifield.descriptors.fingerprint.bond_graph import BondGraph, join_bond_graphs
from orbifield.descriptors.fingerprint.bonds import (
    EDGE_L_MAX,
    GROUPS,
    N_BOND_COLUMNS,
    N_NODE_COLUMNS,
    build_bond_graph,
    hide_groups,
)
from orbifield.descriptors.fingerprint.columns import Column
from orbifield.descriptors.fingerprint.scale import holds_vacuum
from orbifield.descriptors.voronoi.tessellation import all_faces
from orbifield.estimators.features import TableFeatures
from orbifield.estimators.network.bond_layers import Widths
from orbifield.estimators.network.bond_networks import BondNetworks, Outputs
from orbifield.geometry.voronoi import Faces
from orbifield.learning.data.featurizers import Cache, compute_once
from orbifield.learning.disorder.arrangements import (
    Arrangements,
    arrange,
    likeliest,
    measure_spread,
)
from orbifield.structures import Structures
from orbifield.structures.types import Columns

VOLUME_GAIN = 3.0  # brings errors in the log of a volume to the size of those in eV/atom


def bond_widths(outputs: Sequence[str], per_node: bool = False) -> Widths:
    """Of a network on crystals, which gives each of these outputs and its error."""
    return Widths(N_NODE_COLUMNS, N_BOND_COLUMNS, EDGE_L_MAX, 2 * len(outputs), per_node)


class Bonded(NamedTuple):
    graph: BondGraph
    nodes: np.ndarray  # of each site's main element
    log_volumes: np.ndarray  # an atom, at the usual bond lengths
    has_vacuum: np.ndarray
    faces: Faces


def find_bonds(chunk: Structures, n_jobs: int | None = None, cache: Cache | None = None) -> Bonded:
    def find() -> Bonded:
        faces = all_faces(chunk, n_jobs)
        graph, scales, nodes = build_bond_graph(chunk, faces)
        log_volumes = np.log(chunk.volumes / chunk.n_atoms / scales**3)
        return Bonded(graph, nodes, log_volumes, holds_vacuum(chunk, faces, scales), faces)

    return compute_once(cache, "bonds", find)


@dataclass
class NetworkFeatures(TableFeatures):
    """A row a crystal or a site. The table holds the networks' last hidden layer."""

    named: Columns  # a value for each row
    cells: np.ndarray  # where `graph` has each row's crystal, in its likeliest arrangement
    nodes: np.ndarray  # a site's node, counted from that cell's first
    graph: BondGraph

    def __getitem__(self, name: str) -> np.ndarray:
        return self.named[name]

    @property
    def has_vacuum(self) -> np.ndarray:
        return self["vacuum"] > 0.5

    def with_values(self, **named: np.ndarray) -> "NetworkFeatures":
        return replace(self, named=self.named | named)

    def take(self, rows: np.ndarray) -> "NetworkFeatures":
        named = {name: values[rows] for name, values in self.named.items()}
        return NetworkFeatures(
            self.table[rows], named, self.cells[rows], self.nodes[rows], self.graph
        )

    @staticmethod
    def join(chunks: Sequence[Any]) -> "NetworkFeatures":
        firsts = np.cumsum([0, *(len(chunk.graph) for chunk in chunks[:-1])])
        return NetworkFeatures(
            np.concatenate([chunk.table for chunk in chunks]),
            {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0].named},
            np.concatenate([chunk.cells + n for chunk, n in zip(chunks, firsts, strict=True)]),
            np.concatenate([chunk.nodes for chunk in chunks]),
            join_bond_graphs([chunk.graph for chunk in chunks]),
        )


@dataclass
class BondFeaturizer:
    """Gives each output `x` of the networks, with `x_error` and `x_spread` among arrangements.

    A subclass may compute other named values in `read_cells`, `read_rows` and `derive`. Models
    with the same networks share their pass.
    """

    networks: BondNetworks
    names_groups: ClassVar[bool] = True
    per_node: ClassVar[bool] = False  # whether the networks' outputs are those of each node

    def __post_init__(self) -> None:
        self.networks.check(bond_widths(self.networks.outputs, self.per_node))

    @property
    def has_site_rows(self) -> bool:
        return False

    def read_cells(self, bonded: Bonded, outputs: Outputs) -> Columns:
        """Values of each ordered cell, which stay as they are when features are hidden."""
        return {"log_volume": bonded.log_volumes, "vacuum": 1.0 * bonded.has_vacuum}

    def read_rows(
        self, graph: BondGraph, outputs: Outputs, cells: Columns
    ) -> tuple[np.ndarray, Columns]:
        """The hidden layer and the answers for each cell, or for each node if rows are sites."""
        errors = {f"{name}_error": errors for name, errors in outputs.errors.items()}
        by_network = outputs.values | errors
        means = np.mean(list(by_network.values()), axis=2)
        return outputs.states, dict(zip(by_network, means, strict=True))

    def derive(self, named: Columns) -> Columns:
        """Values that follow from the means over arrangements."""
        return {
            f"{name}_error": np.hypot(named[f"{name}_error"], named[f"{name}_spread"])
            for name in self.networks.outputs
        }

    def is_unsure(self, features: NetworkFeatures) -> np.ndarray:
        """For which rows the networks expect an error far beyond their usual one."""
        return np.zeros(len(features), bool)

    def find_failures(self, structures: Structures) -> dict[int, str]:
        return find_graph_failures(structures)

    def columns(self) -> list[Column]:
        """One for each group that `hide` can hide."""
        return [Column(group, group, group, group) for group in GROUPS]

    def describe(
        self,
        chunk: Structures,
        sites: np.ndarray | None,
        n_jobs: int | None = None,
        cache: Cache | None = None,
    ) -> tuple[NetworkFeatures, np.ndarray]:
        found = self.describe_rows(chunk, n_jobs, cache)
        if sites is not None:  # each by its main element
            found = found.take(np.nonzero(chunk.occupancies)[0].searchsorted(sites))
        return found, np.arange(len(found))

    def describe_rows(
        self, chunk: Structures, n_jobs: int | None, cache: Cache | None
    ) -> NetworkFeatures:
        """A row for each crystal, or for each element of each site."""
        key = "features", type(self), self.networks.digest, self.has_site_rows
        return compute_once(cache, key, lambda: self._average(chunk, n_jobs, cache))

    def hide(self, features: NetworkFeatures, kept: np.ndarray) -> NetworkFeatures:
        """What the networks say if told only the groups that each row keeps, (n, n_groups)."""
        cases = np.column_stack([features.cells, kept])
        cases, firsts, places = np.unique(cases, True, True, axis=0)
        graph = hide_groups(features.graph.take(cases[:, 0]), cases[:, 1:] > 0)
        outputs = self.networks.run(graph)
        states, answers = self.read_rows(graph, outputs, features.take(firsts).named)
        rows = graph.offsets[places] + features.nodes if self.has_site_rows else places
        named = features.named | {name: values[rows] for name, values in answers.items()}
        return replace(features, table=states[rows], named=named | self.derive(named))

    def run(
        self, chunk: Structures, n_jobs: int | None, cache: Cache | None
    ) -> tuple[Arrangements, Bonded, Outputs]:
        """The ordered cells that stand for the chunk, their bonds, and what the networks say."""
        arranged = arrange(chunk, cache)
        cache = arranged.cache_of_cells(cache)
        with arranged.blaming_parents():
            bonded = find_bonds(arranged.cells, n_jobs, cache)
        outputs = compute_once(cache, self.networks.digest, lambda: self.networks.run(bonded.graph))
        return arranged, bonded, outputs

    def _average(
        self, chunk: Structures, n_jobs: int | None, cache: Cache | None
    ) -> NetworkFeatures:
        arranged, bonded, outputs = self.run(chunk, n_jobs, cache)
        graph, of_cells = bonded.graph, self.read_cells(bonded, outputs)
        states, of_rows = self.read_rows(graph, outputs, of_cells)
        if arranged.cells is chunk and not self.has_site_rows:  # the usual case, and a quick one
            rows, zeros = np.arange(len(chunk)), np.zeros(len(chunk))
            spreads = {f"{name}_spread": zeros for name in of_rows if f"{name}_error" in of_rows}
            named = of_cells | of_rows | spreads
            return NetworkFeatures(states, named | self.derive(named), rows, 0 * rows, graph)
        means = crystals = arranged.structure_means
        owners, cells = np.arange(len(chunk)), likeliest(crystals)
        nodes = 0 * cells
        if self.has_site_rows:
            owners = chunk.owners[np.nonzero(chunk.occupancies)[0]]
            entries = np.ones(len(bonded.nodes)), bonded.nodes, np.arange(len(bonded.nodes) + 1)
            shape = len(bonded.nodes), len(graph.numbers)  # a second isotope's node is no site's
            means = arranged.site_means @ scipy.sparse.csr_array(entries, shape)
            nodes = likeliest(means)
            cells = graph.offsets.searchsorted(nodes, "right") - 1
            nodes -= graph.offsets[cells]
        named = {name: (crystals @ values)[owners] for name, values in of_cells.items()}
        is_placed = np.diff(means.indptr) > 0  # a rare dopant may be in no arrangement
        for name, values in of_rows.items():
            named[name] = np.where(is_placed, means @ values, np.nan)
            if f"{name}_error" in of_rows:
                named[f"{name}_spread"] = measure_spread(means, values)
        return NetworkFeatures(means @ states, named | self.derive(named), cells, nodes, graph)
