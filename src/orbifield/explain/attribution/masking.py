"""Predictions for rows that keep only some groups of their features.

Contributions and importance both come from these. A bond network was trained to answer with groups
hidden, and a formula can lose an element. Any other group takes the values of a donor row.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse

from orbifield._sparse import compress
from orbifield.descriptors.composition.statistics import (
    composition_columns,
    describe_fractions,
    fractions_in,
)
from orbifield.descriptors.fingerprint.columns import site_columns
from orbifield.descriptors.fingerprint.graph import SiteGraph
from orbifield.estimators.features import Features, GraphFeatures, TableFeatures
from orbifield.explain.attribution.groups import Groups
from orbifield.learning.data.featurizers import Featurizer, reads_formulas
from orbifield.learning.ensemble.ensemble import Ensemble
from orbifield.properties.bond_features import BondFeaturizer
from orbifield.structures.elements import LAST_DESCRIBED


@dataclass
class Masker:
    featurizer: Featurizer
    ensemble: Ensemble
    groups: Groups

    @property
    def needs_donor(self) -> np.ndarray:
        """For each group, whether it is replaced, and not just left out."""
        numbers = np.arange(len(self.groups.names))
        if isinstance(self.featurizer, BondFeaturizer):
            return numbers < 0
        return numbers >= LAST_DESCRIBED * reads_formulas(self.featurizer)

    def can_change(self, own: Any, donors: Any) -> np.ndarray:
        """(n_rows, n_groups): where a mask may make a difference. In a sparse table, it is rare."""
        changes = np.ones((len(own), len(self.groups.names)), bool)
        if isinstance(self.featurizer, BondFeaturizer):
            changes[own.has_vacuum] = False
        elif reads_formulas(self.featurizer):
            held = fractions_in(own.table) > 0
            changes[:, :LAST_DESCRIBED] = held & (held.sum(axis=1, keepdims=True) > 1)
        elif not any(member.reads_graph for member in self.ensemble.members):
            rows, columns = (own.table != donors.table).nonzero()
            changes[:] = False
            changes[rows, self.groups.codes[columns]] = True
        return changes

    def predict(
        self, own: Any, donors: Any, kept: np.ndarray, known: Mapping[int, np.ndarray] = {}
    ) -> np.ndarray:
        """As `combine`, where each row has only the groups that it keeps, (n_rows, n_groups).

        `known` holds the answers of members that need not be asked, by their number.
        """

        @cache
        def masked(as_graph: bool) -> Features:
            if isinstance(self.featurizer, BondFeaturizer):
                return self.featurizer.hide(own, kept)
            if as_graph and isinstance(own, GraphFeatures):
                mixed = _mix_graphs(own, donors, self.groups, kept)
                if any(member.holds_rows for member in self.ensemble.members):
                    mixed.table = masked(False).table
                return mixed
            mix = _drop_elements if reads_formulas(self.featurizer) else _mix_tables
            return TableFeatures(mix(own.table, donors.table, self.groups.codes, kept))

        n_classes = self.ensemble.n_classes
        answers = [
            known[number]
            if number in known
            else member.ask(masked(member.reads_graph), n_classes)[0]
            for number, member in enumerate(self.ensemble.members)
        ]
        return combine(self.ensemble, [answer.reshape(len(kept), -1) for answer in answers])


def combine(ensemble: Ensemble, answers: Any) -> np.ndarray:
    """From each member's (n_rows, k) to the prediction for a size of one atom, in that shape."""
    values, sizes = np.array(answers), np.ones((len(answers[0]), 3))
    values = values.clip(0) if ensemble.n_classes else values[..., 0]
    found = replace(ensemble, widths=None).combine(values, values, sizes)
    return found.value.reshape(len(sizes), -1)


def _mix_tables(own: Any, donors: Any, codes: np.ndarray, kept: np.ndarray) -> Any:
    if not (scipy.sparse.issparse(own) or scipy.sparse.issparse(donors)):
        return np.where(kept[:, codes], own, donors)
    own, donors = compress(own).tocoo(), compress(donors).tocoo()
    own.data = own.data * kept[own.row, codes[own.col]]
    donors.data = donors.data * ~kept[donors.row, codes[donors.col]]
    return scipy.sparse.csr_array(own + donors)


def _drop_elements(own: Any, donors: Any, codes: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The rest of each formula, and then its inputs or the donor's."""
    fractions, first = fractions_in(own), len(composition_columns())
    rest = fractions * kept[:, :LAST_DESCRIBED]
    rest *= (fractions.sum(axis=1) / rest.sum(axis=1))[:, None]  # the whole keeps its rounding
    inputs = _mix_tables(own[:, first:], donors[:, first:], codes[LAST_DESCRIBED:], kept)
    return np.hstack([describe_fractions(rest), inputs])


def _mix_graphs(
    own: GraphFeatures, donors: GraphFeatures, groups: Groups, kept: np.ndarray
) -> GraphFeatures:
    """A node's element goes with "composition", and the lengths of its edges with "bond lengths".

    The rows of one structure that keep the same groups share a copy of it.
    """
    cases = np.column_stack([own.owners, kept])
    _, firsts, owners = np.unique(cases, return_index=True, return_inverse=True, axis=0)
    graph, theirs, kept = own.graph.take(own.owners[firsts]), donors.graph, kept[firsts]
    # Each node has one of the donor's, and a site that is a row has that row's donor.
    givers = donors.owners[firsts][graph.owners]
    ranks = np.arange(len(givers)) - graph.offsets[graph.owners]
    given, nodes = theirs.offsets[givers] + ranks % np.diff(theirs.offsets)[givers], own.nodes
    if nodes is not None:
        nodes = nodes - own.graph.offsets[own.owners] + graph.offsets[owners]
        if donors.nodes is not None:
            given[nodes] = donors.nodes

    def keeps(*names: str) -> np.ndarray:
        return kept[:, list(map(groups.names.index, names))][graph.owners]

    centres, angles = _centres(graph), graph.edge_channels.sum(axis=1, keepdims=True) + 1e-12
    shares = angles / np.bincount(centres, angles[:, 0])[centres, None]
    channels = np.zeros((len(theirs.weights), graph.edge_channels.shape[1]))
    np.add.at(channels, _centres(theirs), theirs.edge_channels)
    channels = channels[given[centres]] * shares
    elements = graph.elements.toarray(), theirs.elements[given].toarray()
    features = graph.features, theirs.features[given]
    graph = replace(
        graph,
        features=np.where(keeps(*(column.group for column in site_columns())), *features),
        elements=scipy.sparse.csr_array(np.where(keeps("composition"), *elements)),
        edge_channels=np.where(keeps("bond lengths")[centres], graph.edge_channels, channels),
    )
    extra = own.extra[own.owners[firsts]], donors.extra[donors.owners[firsts]]
    codes = groups.codes[len(groups.codes) - own.extra.shape[1] :]
    return GraphFeatures(graph, owners, nodes, _mix_tables(*extra, codes, kept))


def _centres(graph: SiteGraph) -> np.ndarray:
    """Each edge's node."""
    return np.arange(len(graph.weights)).repeat(np.diff(graph.edge_offsets))
