"""A prediction, split into a baseline and a Shapley value for each group of features."""

from dataclasses import replace
from typing import Any

import numpy as np

from orbifield._sparse import dense
from orbifield._threads import cut_evenly
from orbifield.descriptors.composition.statistics import fractions_in
from orbifield.descriptors.fingerprint.bonds import blank_graph
from orbifield.estimators.features import GraphFeatures, TableFeatures
from orbifield.estimators.trees.arrays import TreeModel
from orbifield.estimators.trees.element_trees import ElementTrees, ElementTreesClassifier
from orbifield.explain.attribution.groups import Groups, group_columns, mark_columns
from orbifield.explain.attribution.masking import Masker, combine
from orbifield.explain.attribution.references import find_references
from orbifield.explain.attribution.shapley import Plan, plan_by_abundance, plan_coalitions
from orbifield.learning.data.featurizers import reads_formulas
from orbifield.learning.ensemble.transform import measure_sizes
from orbifield.learning.model.declaration import Declaration
from orbifield.learning.model.model import Model
from orbifield.properties.bond_features import BondFeaturizer, NetworkFeatures
from orbifield.structures import Structures
from orbifield.structures.composition import elements_in
from orbifield.structures.elements import LAST_DESCRIBED

SIZE = "number of atoms (the baseline is for one)"
ARRANGEMENTS = "other arrangements than the likeliest"
# What bond networks' models read beside the groups: its name here, and its value at the baseline
UNHIDDEN = {
    "hull": ("competing phases", 0.0),
    "log_volume": ("volume at the usual bond lengths", np.log(15.0)),
    "relaxed_volume": ("volume per atom", 15.0),
}
CHUNK_NODES = 8192
ROUNDING = 1e-4  # of the largest share; networks run in single precision

Shares = dict[str, np.ndarray]  # by name, (n_rows, n_classes or 1)


class Attribution:
    """Trees hold no rows to compare with. They credit each step to the column that decided it."""

    def __init__(self, model: Model) -> None:
        self.model, self.ensemble = model, model.ensemble
        self.groups = group_columns(model.featurizer, model.target, model.domain.elements)
        self.by_elements = reads_formulas(model.featurizer)
        self.by_hiding = isinstance(model.featurizer, BondFeaturizer)
        self.trees: dict[int, Any] = {}
        self.marks = None
        if self.by_elements or self.by_hiding:
            self.references: Any = TableFeatures(np.zeros((1, len(model.featurizer.columns()))))
            return
        members = self.ensemble.members
        self.trees = {n: each for n, each in enumerate(members) if isinstance(each, TreeModel)}
        others = [each for number, each in enumerate(members) if number not in self.trees]
        self.references = find_references(others, self.ensemble.n_classes)
        if (rows := members[0].reference_rows()) is not None:
            self.marks = mark_columns(rows)

    @property
    def name_of_rest(self) -> str:
        """Of what the model adds to its ensemble's answer."""
        if self.by_hiding or self.model.declaration.added_term != Declaration.added_term:
            return self.model.declaration.added_term
        return "its structure" if self.by_elements else "real atoms in place of averaged ones"

    def baseline(self, features: Any) -> np.ndarray:
        """The answer when nothing is known of a row: a number, or each class's probability."""
        ensemble, n = self.ensemble, self.ensemble.n_classes
        if self.by_elements:  # the median label, or the classes' shares of the labels
            shares = [each.mean_ for each in ensemble.members if hasattr(each, "mean_")]
            return (shares or [np.full(n, 1 / n)])[0] if n else np.array([ensemble.typical])
        if self.by_hiding:
            if features is None:
                return np.full(n or 1, np.nan)
            first = np.zeros(1, np.int64)
            blank = _neutral(features.take(first))
            return self._told_all(replace(blank, cells=first, nodes=first, graph=blank_graph()))[0]
        answers = [
            each.contributions(np.zeros((1, each.n_features_in_)))[0]
            if number in self.trees
            else each.ask(self.references, n)[0].reshape(len(self.references), -1)
            for number, each in enumerate[Any](ensemble.members)
        ]
        shape = len(self.references), n or 1
        return combine(ensemble, [np.broadcast_to(each, shape) for each in answers]).mean(axis=0)

    def split(
        self, structure: Structures, features: Any, start: np.ndarray, ends: np.ndarray, rest: str
    ) -> list[list[tuple[str, float]]]:
        """Each row's groups and contributions, largest first.

        They lead from the baseline `start` to the row's value, or its highest probability, in
        `ends`. `rest` names the step from the ensemble's answer to the model's.
        """
        model, found = self.model, []
        sizes = np.ones((1, 3)) if model.target.per_site else measure_sizes(structure)
        size = float(self.ensemble.transform.divisors(sizes)[0])
        for rows, groups in self._groups_by_rows(structure, features):
            own = features.take(rows)
            shares = self._play(_neutral(own) if self.by_hiding else own, groups, start)
            shares |= self._unhidden_steps(own) if self.by_hiding else {}
            for place, row in enumerate(rows):
                column = ends[row].argmax()
                steps = {name: size * float(each[place, column]) for name, each in shares.items()}
                steps[SIZE] = (size - 1) * start[column]
                steps[rest] = ends[row, column] - start[column] - sum(steps.values())
                found.append(_ranked(steps, groups.names))
        return found

    def _groups_by_rows(self, structure: Structures, features: Any) -> list[tuple[Any, Groups]]:
        """Sets of rows that have the same groups, with no more groups than can be told apart."""
        model, groups, rows = self.model, self.groups, np.arange(len(features))
        if self.by_elements:
            inputs = [each.describe_step(each.read(structure)[0]) for each in model.inputs]
            return [(rows, groups._replace(names=groups.names[:LAST_DESCRIBED] + inputs))]
        if groups.is_fixed:
            return [(rows, groups)]
        seen, here = model.domain.elements, elements_in(structure)
        groups = group_columns(model.featurizer, model.target, seen, here)
        if find_element_trees(model):  # they read few entries, and a zero among those is telling
            return [(rows, groups)]
        found = []
        for number, row in enumerate(dense(features.table)):
            own = groups if self.marks is None else groups.merge_equal_pairs(self.marks + row)
            found.append((rows[[number]], own.gather_absent(row)))
        return found

    def _play(self, features: Any, groups: Groups, start: np.ndarray) -> Shares:
        n_rows, paths = len(features), self._tree_paths(features, groups)
        players, plan = self._plan(features, groups, [steps for _, steps in paths.values()])
        kept = np.ones((len(plan.present), len(groups.names)), bool)
        kept[:, players] = plan.present
        values = np.tile(start, (len(kept), n_rows, 1))
        # With nothing kept, the answer is the baseline, unless that is a mean over references.
        asked = np.flatnonzero(plan.present.any(axis=1) | (len(self.references) > 1))
        masker = Masker(self.model.featurizer, self.ensemble, groups)
        has_graph = isinstance(features, GraphFeatures | NetworkFeatures)
        cost = len(features.graph.features) if has_graph else n_rows
        if any(each.holds_rows or not each.reads_graph for each in self.ensemble.members):
            features.table  # noqa: B018 (built once here, and not for each copy)
        for chunk in cut_evenly(len(asked), 1 + CHUNK_NODES // cost):
            chosen = asked[chunk]
            known = {
                number: root + np.einsum("cg,rgk->crk", plan.present[chosen], steps[:, players])
                for number, (root, steps) in paths.items()
            }
            cases, rows = chosen.repeat(n_rows), np.tile(np.arange(n_rows), len(chosen))
            own = donors = None
            if len(known) < len(self.ensemble.members):
                own, donors = features.take(rows), self.references.take(plan.references[cases])
            found = masker.predict(own, donors, kept[cases], known)
            values[chosen] = found.reshape(len(chosen), n_rows, -1)
        shares = np.tensordot(plan.weights, values, 1)
        return dict(zip((groups.names[player] for player in players), shares, strict=True))

    def _plan(self, features: Any, groups: Groups, paths: list[Any]) -> tuple[np.ndarray, Plan]:
        """The groups that can matter, and the coalitions of them to ask about."""
        players = np.arange(len(groups.names))
        if self.by_elements:
            (fractions,), inputs = fractions_in(features.table), players[LAST_DESCRIBED:]
            held = np.flatnonzero(fractions)
            return np.append(held, inputs), plan_by_abundance(fractions[held], len(inputs))
        if len(paths) == len(self.ensemble.members):
            players = np.union1d([0], np.flatnonzero(np.any(paths, axis=(0, 1, 3))))
        return players, plan_coalitions(len(players), len(self.references))

    def _tree_paths(self, features: Any, groups: Groups) -> dict[int, tuple[Any, np.ndarray]]:
        """For each member of trees, its root's value and its steps, (n_rows, n_groups, k)."""
        paths = {}
        for number, trees in self.trees.items():
            root, by_column = trees.contributions(features.table)
            rows = np.atleast_3d(by_column)
            steps = [[np.bincount(groups.codes, each) for each in row.T] for row in rows]
            paths[number] = root, np.swapaxes(steps, 1, 2)
        return paths

    def _unhidden_steps(self, features: NetworkFeatures) -> Shares:
        """From the answer with all groups, which are the likeliest arrangement's, to the mean."""
        names, told = [name for name in UNHIDDEN if name in features.named], _neutral(features)
        values = [self._told_all(told)]
        for name in names:
            told = told.with_values(**{name: features[name]})
            values.append(self._told_all(told))
        whole = self.ensemble.predict(features, np.ones((len(features), 3))).value
        steps = np.diff([*values, whole.reshape(len(features), -1)], axis=0)
        return dict(zip([*(UNHIDDEN[name][0] for name in names), ARRANGEMENTS], steps, strict=True))

    def _told_all(self, features: NetworkFeatures) -> np.ndarray:
        kept = np.ones((len(features), len(self.groups.names)), bool)
        return Masker(self.model.featurizer, self.ensemble, self.groups).predict(
            features, None, kept
        )


def find_element_trees(model: Model) -> ElementTrees | ElementTreesClassifier | None:
    """The one member of an `ofm-tree`."""
    first, *others = model.ensemble.members
    return None if others or not isinstance(first, ElementTrees | ElementTreesClassifier) else first


def _neutral(features: NetworkFeatures) -> NetworkFeatures:
    names = UNHIDDEN.keys() & features.named.keys()
    return features.with_values(**{n: np.full(len(features), UNHIDDEN[n][1]) for n in names})


def _ranked(steps: dict[str, float], groups: list[str]) -> list[tuple[str, float]]:
    """Largest first. Steps that are only rounding go to the largest, so that the sum stays."""
    (first, largest), *others = sorted(steps.items(), key=lambda item: -abs(item[1]))
    kept = [
        (name, step)
        for name, step in others
        if abs(step) > abs(largest) * (1e-12 if name in groups else ROUNDING)
    ]
    return [(first, sum(steps.values()) - sum(step for _, step in kept)), *kept]
