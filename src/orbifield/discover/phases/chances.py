"""The chance that a phase from a search is stable.

The chance that `stability` gives holds for one crystal. A search picks the luckiest of thousands,
so its chances are fitted on whole searches: see scripts/bundled/phases.py.
"""

from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from orbifield.discover.phases.search import Phases, Survey, heights_above_others, raised
from orbifield.estimators.network.layers import Weights
from orbifield.learning.model.answer import Answer
from orbifield.learning.model.domain import SEEN
from orbifield.properties.structure_types.hosts import is_ionic
from orbifield.properties.structure_types.proposals import Proposals
from orbifield.properties.structure_types.ranking import score

CHANCES_FILE = Path(__file__).with_name("chances.npz")


@cache
def bundled_weights() -> Weights:
    with np.load(CHANCES_FILE) as stored:
        return dict(stored)


def describe_phases(
    found: Proposals, surveyed: Survey, stability: Answer, known: Phases, has_reference: bool
) -> np.ndarray:
    """A row of features for each. `stability` is their answer by the learned hull."""
    own, evidence = Phases.of(found.cells, found.energies), surveyed.evidence[found.owners]
    systems, n_elements = surveyed.systems[found.owners], np.diff(own.amounts.indptr)
    cautious = Phases(own.amounts, raised(found.energies, found.errors, evidence))
    everyone = np.ones(len(found), bool)
    heights = [
        stability.prediction.value,
        heights_above_others(own, known, everyone),
        heights_above_others(cautious, known, everyone),
        has_reference * (own.energies - known.hull_at(own.amounts)),
    ]
    best = np.full(systems.max(initial=0) + 1, -np.inf)
    np.maximum.at(best, systems, evidence)
    # Where a reference lacks a formula that training had, that says nothing of its stability.
    is_seen = stability.flags.has(SEEN) * (not has_reference)
    elements = np.zeros((len(found), 4), np.int64)
    rows, numbers = own.amounts.nonzero()
    elements[rows, np.arange(len(rows)) - own.amounts.indptr[rows]] = numbers
    return np.column_stack(
        [
            *(np.arcsinh(each / 0.02).clip(-3) for each in heights),
            *(np.arcsinh(each / found.errors).clip(-3) for each in heights),
            np.log(found.errors),
            np.arcsinh(own.energies / 0.1),
            evidence,
            np.arcsinh(best[systems] - evidence),
            found.probabilities,
            np.log(found.cells.sizes),
            is_ionic(elements),
            n_elements == 2,
            n_elements == 4,
            is_seen,
            everyone * has_reference,
        ]
    )


def chances_of(features: np.ndarray, weights: Weights | None = None) -> np.ndarray:
    return expit(score(weights or bundled_weights(), features))
