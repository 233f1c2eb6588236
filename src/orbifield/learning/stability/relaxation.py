"""One pass of the networks that say what a crystal is like once it has relaxed."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np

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
from orbifield.estimators.features import TableFeatures
from orbifield.estimators.network.bond_layers import Widths
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.learning.data.bonded import find_bonds
from orbifield.learning.data.featurizers import Cache, compute_once
from orbifield.learning.disorder.arrangements import arrange, likeliest, measure_spread
from orbifield.learning.stability.learned_hull import LearnedHull
from orbifield.learning.stability.reference import Reference
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts

# The networks' targets: the formation energy, the log of the volume over that at the usual bond
# lengths, the distance to the hull (only to teach them), and whether the cell is unrelaxed
ENERGY, VOLUME, DISTANCE, UNRELAXED = range(4)
VOLUME_GAIN = 3.0  # brings errors in that log to the size of those in eV/atom
RELAXATION_WIDTHS = Widths(N_NODE_COLUMNS, N_BOND_COLUMNS, EDGE_L_MAX, outputs=8)


@dataclass
class Relaxation(TableFeatures):
    """A row a crystal. The table holds the networks' last hidden layers."""

    values: np.ndarray  # (n, n_networks, n_targets)
    errors: np.ndarray  # those that the networks expect
    log_volumes: np.ndarray  # an atom, at the usual bond lengths
    has_vacuum: np.ndarray
    hull: np.ndarray  # its energy at the crystal's composition; 0 if the featurizer has none
    hull_errors: np.ndarray
    graph: BondGraph  # of a disordered crystal, that of its likeliest arrangement

    @property
    def unrelaxed(self) -> np.ndarray:
        """From 0 to 1: how much each cell looks like the unrelaxed ones of the training data."""
        return self.values[:, :, UNRELAXED].clip(0, 1).mean(axis=1)

    def take(self, rows: np.ndarray) -> "Relaxation":
        arrays = {each.name: getattr(self, each.name)[rows] for each in fields(self)[:-1]}
        return Relaxation(**arrays, graph=self.graph.take(rows))

    @staticmethod
    def join(chunks: Sequence[Any]) -> "Relaxation":
        names = [each.name for each in fields(Relaxation)[:-1]]
        arrays = {name: np.concatenate([getattr(c, name) for c in chunks]) for name in names}
        return Relaxation(**arrays, graph=join_bond_graphs([chunk.graph for chunk in chunks]))


@dataclass
class RelaxationFeaturizer:
    """Models with the same networks share their pass. A reference's hull overrules the learned."""

    networks: BondNetworks
    hull: LearnedHull | None = None
    reference: Reference | None = None
    names_groups: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self.networks.check(RELAXATION_WIDTHS)

    def find_failures(self, structures: Structures) -> dict[int, str]:
        causes = self.reference.find_failures(structures) if self.reference else {}
        return causes | find_graph_failures(structures)

    def columns(self) -> list[Column]:
        """One for each group that `hide` can hide."""
        return [Column(group, group, group, group) for group in GROUPS]

    def describe(
        self,
        chunk: Structures,
        sites: np.ndarray | None,
        n_jobs: int | None = None,
        cache: Cache | None = None,
    ) -> tuple[Relaxation, np.ndarray]:
        found = compute_once(cache, self.networks.digest, lambda: self._relax(chunk, n_jobs, cache))
        if self.reference:
            mixtures = self.reference.hull.mixtures(element_amounts(chunk))
            found = replace(found, hull=mixtures.energies)
        elif self.hull:
            energies, errors = self.hull.predict(element_amounts(chunk))
            found = replace(found, hull=energies, hull_errors=errors)
        return found, np.arange(len(chunk))

    def hide(self, features: Relaxation, kept: np.ndarray) -> Relaxation:
        """What the networks say if told only the groups that each row keeps, (n, n_groups)."""
        values, errors, _ = self.networks.run(hide_groups(features.graph, kept))
        return replace(features, values=values, errors=errors)

    def _relax(self, chunk: Structures, n_jobs: int | None, cache: Cache | None) -> Relaxation:
        arranged, zeros = arrange(chunk, cache), np.zeros(len(chunk))
        with arranged.blaming_parents():
            graph, _, log_volumes, has_vacuum = find_bonds(arranged.cells, n_jobs, arranged.cache)
        values, errors, states = self.networks.run(graph)
        if arranged.cells is not chunk:
            means, shape = arranged.structure_means, (len(chunk), *values.shape[1:])
            values, errors = values.reshape(len(graph), -1), errors.reshape(len(graph), -1)
            errors = np.hypot(means @ errors, measure_spread(means, values)).reshape(shape)
            values, states = (means @ values).reshape(shape), means @ states
            log_volumes, has_vacuum = means @ log_volumes, means @ (1.0 * has_vacuum) > 0.5
            graph = graph.take(likeliest(means))
        return Relaxation(states, values, errors, log_volumes, has_vacuum, zeros, zeros, graph)
