"""Test formulas that lose one element at a time, or take an input from another row."""

import numpy as np

from orbifield.descriptors.composition.statistics import (
    composition_columns,
    describe_fractions,
    fractions_in,
)
from orbifield.estimators.features import TableFeatures
from orbifield.learning.data.featurizers import split_inputs
from orbifield.learning.ensemble.ensemble import Ensemble
from orbifield.learning.experiment import Experiment
from orbifield.learning.scores import row_losses
from orbifield.structures.elements import LAST_DESCRIBED, SYMBOLS

SHUFFLES = 3


def player_names(experiment: Experiment) -> list[str]:
    inputs = split_inputs(experiment.featurizer)[1]
    return [*SYMBOLS[1 : LAST_DESCRIBED + 1], *(each.name for each in inputs)]


def rises_without(
    experiment: Experiment, ensemble: Ensemble, rows: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(n_players, n_rows): how much each row's loss rises."""
    everyone, first = experiment.features.table, len(composition_columns())
    table = everyone[experiment.equivalents[rows]]

    def loss(changed: np.ndarray, own: np.ndarray) -> np.ndarray:
        value = ensemble.predict(TableFeatures(changed), experiment.sizes[rows[own]]).value
        return row_losses(value, experiment.dataset.y[rows[own]])

    every = np.arange(len(rows))
    before, rises = loss(table, every), np.zeros((len(player_names(experiment)), len(rows)))
    fractions = fractions_in(table)
    own, elements = np.nonzero((fractions > 0) & ((fractions > 0).sum(axis=1) > 1)[:, None])
    if len(own):
        rest = fractions[own] * (np.arange(LAST_DESCRIBED) != elements[:, None])
        described = describe_fractions(rest / rest.sum(axis=1, keepdims=True))
        rises[elements, own] = loss(np.hstack([described, table[own, first:]]), own) - before[own]
    for player, each in enumerate(split_inputs(experiment.featurizer)[1], LAST_DESCRIBED):
        columns, changed = slice(first, first + each.width), table.copy()
        for _ in range(SHUFFLES):
            changed[:, columns] = everyone[rng.choice(experiment.equivalents, len(rows)), columns]
            rises[player] += (loss(changed, every) - before) / SHUFFLES
        first += each.width
    return rises
