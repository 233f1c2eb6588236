"""The learned ranking: each candidate's chance of being the structure that its host takes.

A small network scores the candidates, and the chance that none is right has a score of 0.
"""

from functools import cache
from pathlib import Path

import numpy as np

from orbifield.estimators.network.layers import Weights
from orbifield.properties.structure_types.candidates import EXACT, Candidates
from orbifield.properties.structure_types.hosts import Hosts, is_ionic
from orbifield.properties.structure_types.library import MERGED, SPLIT, TEMPLATE

RANKING_FILE = Path(__file__).with_name("ranking.npz")
FAINT = -30.0  # a lower log of evidence or likeness says no more than this


@cache
def bundled_ranking() -> Weights:
    with np.load(RANKING_FILE) as stored:
        return dict(stored)


def describe_candidates(found: Candidates, hosts: Hosts) -> np.ndarray:
    """A row of features for each relaxed candidate. Those of one host must be together."""
    _, starts, groups = np.unique(found["host"], return_index=True, return_inverse=True)

    def from_best(values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, starts)[groups] - values

    def mean(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(shares * values, starts)[groups]

    def soften(values: np.ndarray, scale: float) -> np.ndarray:
        return np.arcsinh(values / scale)

    evidence, energies, errors = found["evidence"], found["energy"], np.log(found["error"])
    total = np.logaddexp.reduceat(evidence, starts)[groups]
    shares = np.exp((evidence - total) / 2)
    shares /= np.add.reduceat(shares, starts)[groups]
    volumes = np.log(found.cells.volumes / found.cells.n_atoms)
    n_slots = np.count_nonzero(hosts.counts, axis=1)[found["host"]]
    by_source = [
        found[f"{name}_of_{source}"].clip(FAINT)
        for name in ("evidence", "likeness")
        for source in ("types", "templates")
    ]
    is_own = found["likeness_of_templates"] > EXACT
    return np.column_stack(
        [
            *(total.clip(FAINT), soften(total - evidence, 1), soften(total - evidence, 0.03)),
            *by_source,
            *(soften(from_best(values), 1) for values in by_source),
            by_source[1] + from_best(by_source[1]),
            *(is_own, from_best(1.0 * is_own)),
            *(found["kind"] == kind for kind in (MERGED, SPLIT, TEMPLATE)),
            *(np.log(found[name]) for name in ("family_weight", "n_families")),
            soften(found["spread"], 0.03),
            soften(found["changes"] ** 2, 0.05),
            *(np.log(found.cells.sizes), n_slots, is_ionic(hosts.elements)[found["host"]]),
            np.log(hosts.counts.sum(axis=1))[found["host"]],
            soften(from_best(-energies), 0.01),
            soften(from_best(-energies - found["error"]), 0.01),
            soften(energies - mean(energies), 0.02),
            *(errors, from_best(-errors), errors - mean(errors)),
            soften(volumes - mean(volumes), 0.03),
        ]
    )


def score(weights: Weights, features: np.ndarray) -> np.ndarray:
    inputs = (features - weights["centres"]) / weights["scales"]
    hidden = np.tanh(inputs @ weights["hidden"] + weights["biases"])
    return hidden @ weights["output"] + inputs @ weights["linear"] + weights["offset"]


def as_chances(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    odds = np.exp(scores.clip(max=50))
    return odds / (1 + np.bincount(groups, odds)[groups])
