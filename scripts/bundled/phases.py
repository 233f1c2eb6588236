"""The chances that `phases` gives, fitted on whole searches.

A proposed formula counts as stable if it is on the Materials Project's hull. Each system is
searched with no reference, with one that lacks one stable compound, and with one that also lacks
half of the others. That one compound has a formula that neither the networks nor the types saw.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

import orbifield as of
from bundled.crystals import count_elements
from bundled.types.making import TEACHING, Maker, write_arrays
from orbifield.discover.phases import search
from orbifield.discover.phases.chances import CHANCES_FILE, describe_phases
from orbifield.discover.phases.diagram import Known
from orbifield.discover.phases.systems import System, subsystems
from orbifield.estimators.network.layers import Weights
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.model.predicting import predict_together
from orbifield.properties.structure_types.proposals import Proposer
from orbifield.properties.structure_types.ranking import bundled_ranking
from orbifield.structures import Structures
from orbifield.structures.composition import elements_in

NAME = "phase-chances"
SYSTEMS = {2: 20, 3: 90, 4: 6}  # by their number of elements
RANDOM_PAIRS = 60  # many of which have no compound
WIDTH, NETWORKS, DECAY = 6, 4, 2.0


class Searches(NamedTuple):
    features: np.ndarray
    is_stable: np.ndarray


def make(data: Path, work: Path) -> list[of.Model]:
    """These are no `Model`, so they are written here, beside their code."""
    maker, hull = Maker(data, work), of.read(data / "mp_hull.csv")
    proposer = Proposer([maker.library(TEACHING)], bundled_ranking())
    write_arrays(CHANCES_FILE, fit_chances(run_searches(maker.calibration, hull, proposer)))
    return []


def run_searches(unseen: Structures, hull: Structures, proposer: Proposer) -> Searches:
    rng, stability = np.random.default_rng(0), of.load("stability")
    unseen = unseen[np.isin(compound_hashes(unseen), compound_hashes(hull))]
    sizes = count_elements(unseen)
    chosen = [rng.permutation(np.flatnonzero(sizes == n))[:most] for n, most in SYSTEMS.items()]
    cases = [(tuple(elements_in(one)), one) for one in unseen[np.concatenate(chosen)]]
    elements = sorted(set(elements_in(hull)) & set(stability.domain.elements))
    cases += [(tuple(rng.choice(elements, 2, False)), unseen[:0]) for _ in range(RANDOM_PAIRS)]
    found = [
        each
        for system, taken in cases
        for each in _search(system, taken, hull, proposer, stability, rng)
    ]
    return Searches(*map(np.concatenate, zip(*found, strict=True)))


def _search(
    system: System,
    taken: Structures,
    hull: Structures,
    proposer: Proposer,
    stability: of.Model,
    rng: np.random.Generator,
) -> list[Searches]:
    """The three cases share one survey, and the structures that are found for its compositions."""
    parts = subsystems([system])
    stable, energies = Known.within(hull, hull.info["formation_energy"], parts)
    truth, surveyed = compound_hashes(stable), search.survey(parts, proposer)
    hashes, is_kept = compound_hashes(surveyed.cells), ~np.isin(truth, compound_hashes(taken))
    cases = []
    for has_reference, is_given in (
        (False, np.zeros(len(truth), bool)),
        (True, is_kept),
        (True, is_kept & (rng.random(len(truth)) < 0.5)),
    ):
        known = search.Phases.of(stable[is_given], energies[is_given])
        new = np.flatnonzero(~np.isin(hashes, truth[is_given]))
        cases.append((has_reference, known, new[search.shortlist(surveyed.take(new), known)]))
    rows = np.unique(np.concatenate([listed for *_, listed in cases]))
    surveyed = surveyed.take(rows)
    found = search.best_structures(surveyed, proposer)
    answer = predict_together([stability], found.cells).by_model[0].answer
    searches = []
    for has_reference, known, listed in cases:
        own = np.flatnonzero(np.isin(rows[found.owners], listed))
        features = describe_phases(found.take(own), surveyed, answer[own], known, has_reference)
        searches.append(Searches(features, np.isin(hashes[rows[found.owners[own]]], truth)))
    return searches


def fit_chances(searches: Searches) -> Weights:
    """The mean of a few small networks, as `structure_types.ranking.score` reads it."""
    centres, scales = searches.features.mean(axis=0), searches.features.std(axis=0) + 1e-6
    inputs, n = (searches.features - centres) / scales, len(centres)

    def split(terms: np.ndarray) -> list[np.ndarray]:
        hidden, *others = np.split(terms, np.cumsum([n * WIDTH, WIDTH, WIDTH, n]))
        return [hidden.reshape(n, WIDTH), *others]

    def loss(terms: np.ndarray) -> tuple[float, np.ndarray]:
        hidden, biases, output, linear, offset = split(terms)
        states = np.tanh(inputs @ hidden + biases)
        scores = states @ output + inputs @ linear + offset
        slopes = expit(scores) - searches.is_stable
        inner = slopes[:, None] * output * (1 - states**2)
        parts = inputs.T @ inner, inner.sum(0), slopes @ states, slopes @ inputs, slopes.sum()
        decayed = np.append(terms[:-1], 0)
        total = np.logaddexp(0, scores).sum() - scores @ searches.is_stable
        gradient = np.concatenate([np.ravel(each) for each in parts]) + 2 * DECAY * decayed
        return total + DECAY * decayed @ decayed, gradient

    starts = np.random.default_rng(0).normal(0, 0.2, (NETWORKS, n * WIDTH + 2 * WIDTH + n + 1))
    fits = (
        minimize(loss, each, jac=True, method="L-BFGS-B", options={"maxiter": 300})
        for each in starts
    )
    hidden, biases, output, linear, offset = zip(*(split(fit.x) for fit in fits), strict=True)
    return {
        "centres": centres,
        "scales": scales,
        "hidden": np.hstack(hidden),
        "biases": np.hstack(biases),
        "output": np.hstack(output) / NETWORKS,
        "linear": np.mean(linear, axis=0),
        "offset": np.mean(offset, axis=0),
    }
