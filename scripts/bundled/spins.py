"""Train the networks that give each site its spin."""

from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import pandas as pd

from bundled.batches import draw_rows
from bundled.crystals import DISTORTED_SITES, distort
from bundled.magnet_data import assign_folds, is_3d_metal
from orbifield._threads import cut_by_cost
from orbifield.descriptors.fingerprint.bond_graph import BondGraph, join_bond_graphs
from orbifield.descriptors.fingerprint.bonds import GROUPS, hide_groups
from orbifield.estimators.network.bond_layers import BondPass, Shape, initial_weights
from orbifield.estimators.network.bond_training import Schedule, train_network
from orbifield.estimators.network.layers import Weights
from orbifield.properties.bond_features import find_bonds
from orbifield.properties.crystals.relaxation import VOLUME_GAIN
from orbifield.properties.magnetism.chemistry import fractions_by_number, saltiness
from orbifield.properties.magnetism.spins import SIZE, SPIN, SPIN_WIDTHS, VOLUME
from orbifield.structures import Structures
from orbifield.structures.batch import join_ranges
from orbifield.structures.composition import systems

SHAPE = Shape(width=64, hidden=64, message=48, depth=3, angular=(1,), head=0)
SCHEDULE = Schedule(steps=2500, rate=0.01, decay=0.2, limits=(0.15, 0.02))
LAST_SCHEDULE = Schedule(steps=600, rate=0.004, decay=0.2, limits=(0.06, 0.02))
BATCH = 256
HIDDEN, HIDDEN_WEIGHT = 8, 0.3  # crystals a batch with groups hidden, as explanations hide them
SIZE_WEIGHT, SPIN_WEIGHT, VOLUME_WEIGHT = 0.7, 0.4, 0.3  # against 1 for the net moment
# A salt's spins are often parallel only because no other order was tried.
PARALLEL, PARALLEL_SALT_WEIGHT, SALT_WEIGHT = 0.6, 0.12, 0.5
COMPENSATED = 0.3  # with a smaller net moment, of the sum of sizes, the overall sign is arbitrary
NO_MOMENT = 0.01
LEAST_ORDERED = 0.8  # μB; with such a spin, a crystal with no net moment may be a ferrimagnet
# Visits an epoch, against 1 for a small cell of a 3d metal
MAGNET_VISITS, NONMAGNET_VISITS, HEUSLER_VISITS, ELEMENT_VISITS = 0.4, 0.1, 3.0, 2.0
DISTORTED_COPIES, DISTORTED_VISITS = 2, 0.12


class Lessons(NamedTuple):
    graph: BondGraph
    by_node: np.ndarray  # the size and the signed spin, or NaN
    by_crystal: np.ndarray  # the net moment an atom, the volume, and the weights of net and spins
    visits: np.ndarray
    folds: np.ndarray


class Batch(NamedTuple):
    graph: BondGraph
    by_node: np.ndarray
    by_crystal: np.ndarray
    weights: np.ndarray


def prepare(sources: dict[str, Structures]) -> Lessons:
    rng, found = np.random.default_rng(0), []
    for name, relaxed in sources.items():
        visits = _visits(name, relaxed)
        found += _describe(relaxed, relaxed.volumes, visits)
        # These would relax to the originals, and so have their moments.
        is_small = (relaxed.sizes <= DISTORTED_SITES) & is_3d_metal(relaxed)
        small, fewer = relaxed[is_small], DISTORTED_VISITS * visits[is_small]
        for _ in range(DISTORTED_COPIES):
            found += _describe(distort(small, rng), small.volumes, fewer)
    graphs, *arrays = zip(*found, strict=True)
    return Lessons(join_bond_graphs(graphs), *map(np.concatenate, arrays))


def train(lessons: Lessons, fold: int, schedule: Schedule = SCHEDULE) -> Weights:
    """A network that never sees one fold. It has no outputs for its errors yet."""
    rng = np.random.default_rng(fold)
    weights = initial_weights(SHAPE, SPIN_WIDTHS._replace(outputs=3), rng)
    rest = lessons._replace(visits=lessons.visits * (lessons.folds != fold))
    train_network(weights, _draw_batches(rest, rng), schedule, _loss_gradient)
    return weights


def teach_zeros(lessons: Lessons, first: Weights, fold: int) -> Weights:
    """Train on, with zeros on the sites of crystals of which only a net moment of 0 is known.

    Those may also be compensated magnets. The first network tells which.
    """
    graph, by_node, weights = lessons.graph, lessons.by_node.copy(), deepcopy(first)
    is_open = np.isnan(by_node[graph.offsets[:-1], 0]) & (lessons.by_crystal[:, 0] < NO_MOMENT / 4)
    for rows in np.array_split(np.flatnonzero(is_open), 200):
        own = graph.take(rows)
        sizes = BondPass(first, own, for_gradients=False).output[:, SIZE]
        rows = rows[np.maximum.reduceat(sizes, own.offsets[:-1]) < LEAST_ORDERED]
        by_node[join_ranges(graph.offsets[rows], np.diff(graph.offsets)[rows])] = 0
    rest = lessons._replace(by_node=by_node, visits=lessons.visits * (lessons.folds != fold))
    batches = _draw_batches(rest, np.random.default_rng([fold, 1]))
    train_network(weights, batches, LAST_SCHEDULE, _loss_gradient)
    return weights


def _visits(source: str, cells: Structures) -> np.ndarray:
    if source == "heusler":
        return np.full(len(cells), HEUSLER_VISITS)
    if source == "novamag":  # a few systems have most of its crystals
        names = pd.Series(systems(cells))
        return np.minimum(np.sqrt(100 / names.map(names.value_counts()).to_numpy()), 3.0)
    others = MAGNET_VISITS if source == "site_moments" else NONMAGNET_VISITS
    return np.where(is_3d_metal(cells), 1.0, others)


def _describe(all_cells: Structures, volumes: np.ndarray, visits: np.ndarray) -> Iterator[Lessons]:
    for chunk in cut_by_cost(all_cells.sizes, 4096):
        cells = all_cells[chunk]
        graph, nodes, log_volumes = find_bonds(cells)[:3]
        spins, net, folds = cells.arrays["spin"], cells.info["net"], assign_folds(cells)
        sums = np.column_stack([np.bincount(nodes, np.abs(spins)), np.bincount(nodes, spins)])
        total = np.nan_to_num(cells.sum_sites(np.abs(spins)))
        is_salt = (saltiness(fractions_by_number(cells)) > 0.5) & (net + total > 0)
        of_salts = np.where(net > PARALLEL * total, PARALLEL_SALT_WEIGHT, SALT_WEIGHT)
        weights = np.where(is_salt, of_salts, 1.0)
        by_crystal = [
            net / cells.sizes,
            VOLUME_GAIN * (np.log(volumes[chunk] / cells.sizes) - log_volumes),
            weights,
            SPIN_WEIGHT * weights * (net >= COMPENSATED * total),
        ]
        # A large cell costs more than it teaches.
        own = visits[chunk] * np.minimum((5 / graph.sizes) ** 0.7, 1)
        own[folds < 0] *= ELEMENT_VISITS
        by_node = sums / np.bincount(nodes)[:, None]
        yield Lessons(graph, by_node, np.column_stack(by_crystal), own, folds)


def _draw_batches(lessons: Lessons, rng: np.random.Generator) -> Iterator[Batch]:
    graph, by_node, by_crystal, visits, _ = lessons
    weights = np.repeat([1.0, HIDDEN_WEIGHT], [BATCH, HIDDEN]) / BATCH
    for rows in draw_rows(visits, BATCH + HIDDEN, rng):
        masked = hide_groups(graph.take(rows[BATCH:]), rng.random((HIDDEN, len(GROUPS))) < 0.5)
        both = join_bond_graphs([graph.take(rows[:BATCH]), masked])
        nodes = join_ranges(graph.offsets[rows], both.sizes)
        yield Batch(both, by_node[nodes], by_crystal[rows], weights)


def _loss_gradient(run: BondPass, batch: Batch, limit: float) -> np.ndarray:
    def pull(errors: np.ndarray, limit: float = limit) -> np.ndarray:
        return np.nan_to_num(errors / np.hypot(errors, limit))

    def excess(found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Any negative output stands for no moment, so that a non-magnet gets exactly 0."""
        return np.where((wanted < NO_MOMENT) & (found < 0), 0, found - wanted)

    (sizes, spins), (net, volumes, net_weights, spin_weights) = batch.by_node.T, batch.by_crystal.T
    outputs, means, owners = run.output, run.mean @ run.output, run.owners
    gradient = np.empty_like(outputs)
    gradient[:, SIZE] = SIZE_WEIGHT * pull(excess(outputs[:, SIZE], sizes))
    gradient[:, SPIN] = spin_weights[owners] * pull(outputs[:, SPIN] - spins)
    gradient[:, SPIN] += (net_weights * pull(excess(means[:, SPIN], net)))[owners]
    gradient[:, VOLUME] = VOLUME_WEIGHT * pull(means[:, VOLUME] - volumes, limit / 2)[owners]
    gradient *= (batch.graph.shares * batch.weights[owners])[:, None]
    return gradient
