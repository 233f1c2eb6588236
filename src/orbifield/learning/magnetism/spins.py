"""One pass of the networks that give each site its DFT spin, without any 4f part but Ce's."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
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
    hide_groups,
)
from orbifield.descriptors.fingerprint.columns import Column
from orbifield.estimators.base import Estimator
from orbifield.estimators.features import TableFeatures
from orbifield.estimators.network.bond_layers import Widths
from orbifield.estimators.network.bond_networks import BondNetworks, Outputs
from orbifield.learning.bundled.chemistry import TESLA
from orbifield.learning.data.bonded import find_bonds
from orbifield.learning.data.featurizers import Cache, compute_once
from orbifield.learning.data.targets import is_among
from orbifield.learning.disorder.arrangements import arrange, likeliest, measure_spread
from orbifield.learning.stability.relaxation import VOLUME_GAIN
from orbifield.structures import Structures
from orbifield.structures.elements import FAMILIES, SPECIES

# The targets of each node: the size of its spin, its spin along the net moment, and its part in
# the log of the relaxed volume. The last two are learned as means over a crystal's atoms.
SIZE, SPIN, VOLUME = range(3)
SPIN_WIDTHS = Widths(N_NODE_COLUMNS, N_BOND_COLUMNS, EDGE_L_MAX, outputs=6, per_node=True)


class Sums(NamedTuple):
    """Over the atoms of some elements, in μB for each atom of the crystal."""

    sizes: np.ndarray
    spins: np.ndarray
    transition_sizes: np.ndarray
    manganese_sizes: np.ndarray  # with chromium's
    cerium_sizes: np.ndarray
    cerium_spins: np.ndarray


@dataclass
class Spins(TableFeatures):
    """A row a crystal, with its net moment in T; or a site, with the size of its spin in μB.

    The table holds the first network's last hidden layer.
    """

    values: np.ndarray
    errors: np.ndarray  # those that the networks expect
    disagreement: np.ndarray  # the standard deviation among the networks...
    spread: np.ndarray  # ...and among the arrangements
    volumes: np.ndarray  # of the row's crystal once it has relaxed, in Å³ an atom
    sums: np.ndarray  # of the row's crystal, with a column for each of `Sums`
    has_vacuum: np.ndarray
    cells: np.ndarray  # where `graph` has the row, in its likeliest arrangement...
    nodes: np.ndarray  # ...and a site's node, counted from that cell's first
    graph: BondGraph

    def take(self, rows: np.ndarray) -> "Spins":
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self)[:-1]})

    @staticmethod
    def join(chunks: Sequence[Any]) -> "Spins":
        firsts = np.cumsum([0, *(len(chunk.graph) for chunk in chunks)])
        chunks = [replace(c, cells=c.cells + n) for c, n in zip(chunks, firsts, strict=False)]
        names = [each.name for each in fields(Spins)[:-1]]
        arrays = {name: np.concatenate([getattr(c, name) for c in chunks]) for name in names}
        return Spins(**arrays, graph=join_bond_graphs([chunk.graph for chunk in chunks]))


class SpinReadout(Estimator):
    """The mean of the spin networks as a member of an ensemble. It is not fitted.

    The members differ only in which of `measure_uncertainties` they give.
    """

    reads_graph = True

    def __init__(self, measure: int) -> None:
        self.measure = measure

    def predict_with_uncertainty(self, X: Spins) -> tuple[np.ndarray, np.ndarray]:
        sums = Sums(*X.sums.T)
        return X.values, measure_uncertainties(X.values, X.errors, sums.sizes, sums.spins)[
            self.measure
        ]


def measure_uncertainties(
    values: np.ndarray, errors: np.ndarray, sizes: np.ndarray, spins: np.ndarray
) -> np.ndarray:
    """The expected error, and two signs of a large one: a weak moment, and spins that cancel."""
    return np.array([errors, 1 / (values + 0.5), np.abs(sizes - spins.clip(0))])


@dataclass
class SpinFeaturizer:
    """Models with the same networks share their pass."""

    networks: BondNetworks
    per_site: bool
    names_groups: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self.networks.check(SPIN_WIDTHS)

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
    ) -> tuple[Spins, np.ndarray]:
        found = self.describe_rows(chunk, n_jobs, cache)
        if sites is not None:  # each by its main element
            found = found.take(np.nonzero(chunk.occupancies)[0].searchsorted(sites))
        return found, np.arange(len(found))

    def describe_rows(self, chunk: Structures, n_jobs: int | None, cache: Cache | None) -> Spins:
        """A row for each crystal, or for each element of each site."""
        arranged = arrange(chunk, cache)
        with arranged.blaming_parents():
            graph, nodes, log_volumes, vacuum = find_bonds(arranged.cells, n_jobs, arranged.cache)
        outputs: Outputs = compute_once(
            arranged.cache, self.networks.digest, lambda: self.networks.run(graph)
        )
        atoms, crystals = _atom_means(graph), arranged.structure_means
        excess = atoms @ outputs.values[:, :, VOLUME].mean(axis=1) / VOLUME_GAIN
        volumes, owners = np.exp(log_volumes + excess), np.arange(len(chunk))
        states = outputs.states[:, : outputs.states.shape[1] // len(self.networks.weights)]
        if self.per_site:
            owners = chunk.owners[np.nonzero(chunk.occupancies)[0]]
            entries = np.ones(len(nodes)), nodes, np.arange(len(nodes) + 1)
            shape = len(nodes), len(graph.numbers)  # a second isotope's node is no site's own
            means = arranged.site_means @ scipy.sparse.csr_array(entries, shape)
            values, errors = outputs.values[:, :, SIZE], outputs.errors[:, :, SIZE]
            examples = likeliest(means)
            cells = graph.offsets.searchsorted(examples, "right") - 1
            examples -= graph.offsets[cells]
        else:
            means, states, factors = crystals, atoms @ states, TESLA / volumes[:, None]
            values = factors * (atoms @ outputs.values[:, :, SPIN])
            errors = factors * np.exp(atoms @ np.log(outputs.errors[:, :, SPIN]))
            cells, examples = likeliest(means), np.zeros(len(chunk), np.int64)
        mean = values.mean(axis=1).clip(0)
        return Spins(
            means @ states,
            np.where(np.diff(means.indptr) > 0, means @ mean, np.nan),
            means @ errors.mean(axis=1),
            means @ values.clip(0).std(axis=1),
            measure_spread(means, mean),
            (crystals @ volumes)[owners],
            (crystals @ (atoms @ _summands(graph.numbers, outputs.values.mean(axis=1))))[owners],
            (crystals @ (1.0 * vacuum) > 0.5)[owners],
            cells,
            examples,
            graph,
        )

    def hide(self, features: Spins, kept: np.ndarray) -> Spins:
        """What the networks say if told only the groups that each row keeps, (n, n_groups)."""
        cases = np.column_stack([features.cells, kept])
        cases, places = np.unique(cases, axis=0, return_inverse=True)
        graph = hide_groups(features.graph.take(cases[:, 0]), cases[:, 1:] > 0)
        outputs = self.networks.run(graph).values.mean(axis=1)
        if self.per_site:
            values = outputs[graph.offsets[places] + features.nodes, SIZE]
        else:
            values = TESLA * (_atom_means(graph) @ outputs[:, SPIN])[places] / features.volumes
        return replace(features, values=values.clip(0))


def _atom_means(graph: BondGraph) -> scipy.sparse.csr_array:
    """The matrix from a row a node to the mean over each cell's atoms."""
    entries = graph.shares.astype(np.float64), np.arange(len(graph.shares)), graph.offsets
    return scipy.sparse.csr_array(entries)


def _summands(numbers: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    sizes, is_cerium = outputs[:, SIZE].clip(0), numbers == SPECIES["Ce"]
    return np.column_stack(
        Sums(
            sizes,
            outputs[:, SPIN],
            sizes * is_among(numbers, FAMILIES["transition-metals"]),
            sizes * is_among(numbers, [SPECIES["Mn"], SPECIES["Cr"]]),
            sizes * is_cerium,
            outputs[:, SPIN] * is_cerium,
        )
    )
