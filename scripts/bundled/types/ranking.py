"""Fit the ranking of candidates on stable compounds that the types have not seen."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from orbifield._threads import cut_evenly
from orbifield.estimators.network.layers import Weights
from orbifield.estimators.network.optimiser import Adam
from orbifield.geometry.overlay import Tolerance, as_shapes, overlay, room_for
from orbifield.properties.structure_types.library import TypeLibrary
from orbifield.properties.structure_types.mixing import find_hosts
from orbifield.properties.structure_types.proposals import Proposer
from orbifield.properties.structure_types.ranking import as_chances, describe_candidates, score
from orbifield.properties.structure_types.templates import as_templates
from orbifield.structures import Structures
from orbifield.structures.batch import join_ranges, offsets_from_sizes
from orbifield.structures.building import concatenate
from orbifield.structures.composition import element_amounts

MATCHER = Tolerance(0.2, 5.0, 0.3)  # the defaults of pymatgen's StructureMatcher
NETWORKS, WIDTH, EPOCHS, BATCH, RATE, DECAY = 4, 24, 12, 128, 0.05, 2e-3


class Trials(NamedTuple):
    """A row a candidate, compound by compound."""

    features: np.ndarray
    is_right: np.ndarray
    sizes: np.ndarray  # the candidates of each compound


def join_trials(parts: list[Trials]) -> Trials:
    return Trials(*map(np.concatenate, zip(*parts, strict=True)))


def are_right(cells: Structures, truths: Structures, owners: np.ndarray) -> np.ndarray:
    """Whether each primitive cell matches that of its owner, much as StructureMatcher judges it."""
    both = concatenate([truths, cells])
    shapes = as_shapes(both.offsets, both.cells, both.positions, both.numbers)
    room, no_costs = room_for(both.sizes.max()), np.empty((0, 0))
    pairs = enumerate(owners.tolist(), len(truths))
    return np.isfinite([overlay(shapes, own, row, MATCHER, no_costs, room) for row, own in pairs])


def try_compounds(
    truths: Structures, types: TypeLibrary, reference: Structures | None = None
) -> Trials:
    libraries = [types, *filter(None, [as_templates(reference) if reference else None])]
    proposer, parts = Proposer(libraries, {}), []
    for chunk in cut_evenly(len(truths), 64):
        hosts = find_hosts(libraries[0], element_amounts(truths[chunk]))
        hosts = hosts.take(np.flatnonzero(hosts.entropies == 0))
        found = proposer.try_candidates(hosts)
        is_right = are_right(found.cells, truths[chunk], hosts.owners[found["host"]])
        sizes = np.unique(found["host"], return_counts=True)[1]
        parts.append(Trials(describe_candidates(found, hosts).astype(np.float32), is_right, sizes))
    return join_trials(parts)


def fit_ranking(training: Trials, calibration: Trials) -> Weights:
    """The mean of a few networks, with its scores then scaled and shifted to give true chances."""
    centres, scales = training.features.mean(axis=0), training.features.std(axis=0) + 1e-6
    scaled = training._replace(features=(training.features - centres) / scales)
    members = [_train(scaled, np.random.default_rng(seed)) for seed in range(NETWORKS)]
    weights = {
        "centres": centres,
        "scales": scales,
        "hidden": np.hstack([each["hidden"] for each in members]),
        "biases": np.hstack([each["biases"] for each in members]),
        "output": np.hstack([each["output"] for each in members]) / NETWORKS,
        "linear": np.mean([each["linear"] for each in members], axis=0),
        "offset": np.mean([each["offset"] for each in members], axis=0),
    }
    gain, shift = _calibrate(score(weights, calibration.features), calibration)
    weights |= {name: gain * weights[name] for name in ("output", "linear", "offset")}
    return weights | {"offset": weights["offset"] + shift}


def _train(trials: Trials, rng: np.random.Generator) -> Weights:
    n_features, starts = trials.features.shape[1], offsets_from_sizes(trials.sizes)[:-1]
    weights = {
        "hidden": rng.normal(size=(n_features, WIDTH)) / n_features**0.5,
        "biases": np.zeros(WIDTH),
        "output": np.zeros(WIDTH),
        "linear": np.zeros(n_features),
        "offset": np.zeros(1),
    }
    optimiser = Adam(weights, 0.0)
    for epoch in range(EPOCHS):
        batches = np.array_split(rng.permutation(len(starts)), len(starts) // BATCH)
        for step, batch in enumerate(batches):
            rows = join_ranges(starts[batch], trials.sizes[batch])
            inputs, groups = (
                trials.features[rows],
                np.arange(len(batch)).repeat(trials.sizes[batch]),
            )
            hidden = np.tanh(inputs @ weights["hidden"] + weights["biases"])
            scores = hidden @ weights["output"] + inputs @ weights["linear"] + weights["offset"]
            chances = as_chances(scores, groups)
            right = chances * trials.is_right[rows]
            slopes = (chances - right / (np.bincount(groups, right)[groups] + 1e-30)) / len(batch)
            inner = slopes[:, None] * weights["output"] * (1 - hidden**2)
            gradients = {
                "hidden": inputs.T @ inner + DECAY * weights["hidden"],
                "biases": inner.sum(axis=0),
                "output": slopes @ hidden + DECAY * weights["output"],
                "linear": slopes @ inputs + DECAY * weights["linear"],
                "offset": slopes.sum(keepdims=True),
            }
            optimiser.step(gradients, RATE * (1 - (epoch + step / len(batches)) / EPOCHS))
    return weights


def _calibrate(scores: np.ndarray, trials: Trials) -> np.ndarray:
    """The gain and shift of the scores with the least log loss for each compound's best."""
    groups = np.arange(len(trials.sizes)).repeat(trials.sizes)
    firsts = np.lexsort((-scores, groups))[offsets_from_sizes(trials.sizes)[:-1]]

    def loss(terms: np.ndarray) -> float:
        chances = as_chances(terms[0] * scores + terms[1], groups)[firsts]
        return -np.log(np.where(trials.is_right[firsts], chances, 1 - chances) + 1e-9).mean()

    return minimize(loss, [1.0, 0.0], method="Nelder-Mead").x
