"""`curie-temperature`: `auto` for formulas, distilled so that the file holds no measured value.

The kernel and the full-grown trees of `auto` would hold the table itself. So they only label
made-up formulas near the real ones, and networks learn from both kinds.
"""

from copy import copy
from dataclasses import replace
from typing import Any, cast

import numpy as np

import orbifield as of
from bundled.stages import halve
from orbifield.descriptors.composition.statistics import describe_fractions, fractions_in
from orbifield.descriptors.fingerprint.chemistry import properties
from orbifield.estimators.base import Estimator
from orbifield.estimators.features import TableFeatures, TrainingRows
from orbifield.estimators.network.element_network import ElementNetwork
from orbifield.estimators.trees.arrays import TreeModel, Trees
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.recipes.auto import COMPOSITION, composition_estimators
from orbifield.learning.recipes.base import RecipeContext

NAME = "curie-temperature"
MADE_UP, REAL_COPIES, EPOCHS = 30_000, 2, 10
FINAL_NETWORKS, KEPT_TREES = 3, 12
SECOND_SWAP, PARTIAL_SWAP, JITTERED = 0.3, 0.4, 0.2  # chances for a made-up formula
ALIKE = 6.0  # Pettifor numbers, over which an element becomes a less likely substitute


class Distilled(Estimator):
    """Its fitted copies are plain element networks."""

    def __init__(self, teachers: list[Estimator]) -> None:
        self.teachers = teachers

    def fit_copy(self, rows: TrainingRows, n_jobs: int | None, n_networks: int = 1) -> Estimator:
        teachers = [each.fit_copy(rows, n_jobs) for each in self.teachers]
        votes = [1 + each.holds_rows for each in teachers]  # the kernel is the best of them
        real, students = rows.features.table, []
        for seed in range(n_networks):
            made_up = describe_fractions(_vary(fractions_in(real), np.random.default_rng(seed)))
            labels = [each.ask(TableFeatures(made_up), 0)[0] for each in teachers]
            y = np.concatenate([np.tile(rows.y, REAL_COPIES), np.average(labels, 0, votes)])
            X = np.vstack([*[real] * REAL_COPIES, made_up])
            students.append(ElementNetwork(epochs=EPOCHS, seed=seed).fit(X, y))
        return students[0] if n_networks == 1 else students[0].refit(students, rows, n_jobs)

    def refit(self, by_fold: Any, rows: TrainingRows, n_jobs: int | None) -> Estimator:
        return self.fit_copy(rows, n_jobs, FINAL_NETWORKS)


def shrink(model: of.Model) -> of.Model:
    """With networks in half precision, and only enough trees to tell their spread."""
    forest, network = map(copy, model.ensemble.members)
    trees = cast(TreeModel, forest).as_trees()
    end, starts = trees.starts[KEPT_TREES], trees.starts[: KEPT_TREES + 1]
    kept = Trees(starts, *(array[:end] for array in trees[1:]))._asdict()
    kept |= halve({name: kept[name] for name in ("thresholds", "values", "weights")})
    vars(forest).update(
        {f"tree_{name}_": array for name, array in kept.items()}, n_trees=KEPT_TREES
    )
    vars(network)["networks_"] = list(map(halve, vars(network)["networks_"]))
    return replace(model, ensemble=replace(model.ensemble, members=[forest, network]))


def train(table: of.Structures, recipe: of.Recipe = COMPOSITION) -> of.Model:
    recipe = replace(recipe, name="distilled composition", estimators=_estimators)
    model = of.train(table, "curie_K", recipe, unit="K", group_by="system", keep_examples=False)
    model.domain.compounds = np.unique(compound_hashes(table))
    model.name, model.target.name = NAME, "curie_temperature"
    return model


def _estimators(context: RecipeContext) -> list[Any]:
    """The trees have five rows or more in a leaf. They tell where the network is less sure."""
    teachers = composition_estimators(replace(context, keep_examples=True))
    return [teachers[0], Distilled(teachers)]


def _vary(real: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Atomic fractions with one or two elements replaced, wholly or in part, by like ones."""
    varied, rows = real[rng.integers(len(real), size=MADE_UP)], np.arange(MADE_UP)
    for chance in (1.0, SECOND_SWAP):
        old = ((varied > 0) * rng.random(varied.shape)).argmax(axis=1)
        new = draw_substitutes(real, old, rng)
        shares = np.where(rng.random(MADE_UP) < PARTIAL_SWAP, rng.uniform(0, 0.7, MADE_UP), 1)
        moved = varied[rows, old] * shares * (rng.random(MADE_UP) < chance)
        varied[rows, old] -= moved
        varied[rows, new] += moved
    varied *= rng.lognormal(0, 0.3, varied.shape) ** (rng.random((MADE_UP, 1)) < JITTERED)
    return varied / varied.sum(axis=1, keepdims=True)


def draw_substitutes(real: np.ndarray, old: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A like element for each of `old`, which are columns of the atomic fractions `real`."""
    pettifor = properties()["Pettifor number"][1:]
    likeness = np.exp(-np.abs(pettifor[:, None] - pettifor) / ALIKE) + 0.03
    chances = np.sqrt((real > 0).mean(axis=0)) * likeness * (1 - np.eye(len(pettifor)))
    ladders = chances.cumsum(axis=1) / chances.sum(axis=1, keepdims=True)
    return (ladders[old, :-1] < rng.random((len(old), 1))).sum(axis=1)
