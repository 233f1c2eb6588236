"""Train the networks that give each site its spin."""

from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import pandas as pd

from bundled.batches import draw_graphs
from bundled.crystals import DISTORTED_SITES, distort
from bundled.magnet_data import assign_folds, is_3d_metal
from orbifield._threads import cut_by_cost
from orbifield.descriptors.fingerprint.bond_graph import BondGraph, join_bond_graphs
from orbifield.estimators.network.bond_layers import BondPass, Shape, initial_weights
from orbifield.estimators.network.bond_training import Schedule, train_network
from orbifield.estimators.network.layers import Weights
from orbifield.properties.bond_features import VOLUME_GAIN, bond_widths, find_bonds
from orbifield.properties.magnetism.chemistry import saltiness
from orbifield.properties.magnetism.spins import SPIN_OUTPUTS
from orbifield.structures import Structures
from orbifield.structures.batch import join_ranges
from orbifield.structures.composition import element_fractions, systems
from orbifield.structures.elements import FAMILIES

SIZE, SPIN, VOLUME = map(SPIN_OUTPUTS.index, ("size", "spin", "volume"))
SHAPE = Shape(width=64, hidden=64, message=48, depth=3, angular=(1,), head=0)
SCHEDULE = Schedule(steps=2500, rate=0.01, decay=0.2, limits=(0.15, 0.02))
ZERO_SCHEDULE = Schedule(steps=600, rate=0.004, decay=0.2, limits=(0.06, 0.02))
SITE_SCHEDULE = Schedule(steps=1700, rate=0.006, decay=0.2, limits=(0.06, 0.015))
BATCH = 256
HIDDEN = 8  # crystals a batch with groups hidden, as explanations hide them
SIZE_WEIGHT, SPIN_WEIGHT, VOLUME_WEIGHT = 0.7, 0.4, 0.3  # against 1 for the net moment
# A salt's spins are often parallel only because no other order was tried.
PARALLEL, PARALLEL_SALT_WEIGHT, SALT_WEIGHT = 0.6, 0.12, 0.5
COMPENSATED = 0.3  # with a smaller net moment, of the sum of sizes, the overall sign is arbitrary
NO_MOMENT = 0.01
LEAST_ORDERED = 0.8  # μB; with such a spin, a crystal with no net moment may be a ferrimagnet
# Visits an epoch, against 1 for a small cell of a 3d metal
MAGNET_VISITS, NONMAGNET_VISITS, HEUSLER_VISITS, ELEMENT_VISITS = 0.4, 0.1, 3.0, 2.0
DISTORTED_COPIES, DISTORTED_VISITS = 2, 0.12
# In the last stage: the weight of the sizes, that of a site against a transition metal's, and the
# factor on the visits to a magnetic salt
LAST_SIZE_WEIGHT, OTHER_SITE_WEIGHT, LAST_SALT_VISITS = 1.6, 0.2, 2.0


class SpinRows(NamedTuple):
    graph: BondGraph
    by_node: np.ndarray  # the size and the signed spin, or NaN; and the weight of the size
    by_crystal: np.ndarray  # the net moment an atom, the volume, and the weights of net and spins
    visits: np.ndarray
    folds: np.ndarray
    is_magnetic_salt: np.ndarray  # with site moments


class SpinBatch(NamedTuple):
    graph: BondGraph
    by_node: np.ndarray
    by_crystal: np.ndarray
    weights: np.ndarray


def prepare(sources: dict[str, Structures]) -> SpinRows:
    rng = np.random.default_rng(0)
    found: list[SpinRows] = []
    for name, relaxed in sources.items():
        visits = _visits(name, relaxed)
        found += _describe(relaxed, relaxed.volumes, visits)
        # These would relax to the originals, and so have their moments.
        is_small = (relaxed.sizes <= DISTORTED_SITES) & is_3d_metal(relaxed)
        small, fewer = relaxed[is_small], DISTORTED_VISITS * visits[is_small]
        for _ in range(DISTORTED_COPIES):
            found += _describe(distort(small, rng), small.volumes, fewer)
    graphs, *arrays = zip(*found, strict=True)
    return SpinRows(join_bond_graphs(graphs), *map(np.concatenate, arrays))


def train(known: SpinRows, fold: int, schedule: Schedule = SCHEDULE) -> Weights:
    """A network that never sees one fold. It has no outputs for its errors yet."""
    rng = np.random.default_rng(fold)
    weights = initial_weights(
        SHAPE, bond_widths(SPIN_OUTPUTS, per_node=True)._replace(outputs=3), rng
    )
    rest = known._replace(visits=known.visits * (known.folds != fold))
    train_network(weights, _draw_batches(rest, rng), schedule, _loss_gradient)
    return weights


def teach_zeros(
    known: SpinRows, first: Weights, fold: int, schedule: Schedule = ZERO_SCHEDULE
) -> Weights:
    """Train on, with zeros on the sites of crystals of which only a net moment of 0 is known."""
    weights = deepcopy(first)
    rest = _infer_zeros(known, first)._replace(visits=known.visits * (known.folds != fold))
    batches = _draw_batches(rest, np.random.default_rng([fold, 1]))
    train_network(weights, batches, schedule, _loss_gradient)
    return weights


def refine_sites(
    known: SpinRows, first: Weights, fold: int, schedule: Schedule = SITE_SCHEDULE
) -> Weights:
    """Train on, with more weight on transition-metal sites. In a salt they are few among anions."""
    graph, weights = known.graph, deepcopy(first)
    more = LAST_SALT_VISITS * np.maximum(graph.sizes / 5, 1) ** 0.2
    visits = known.visits * np.where(known.is_magnetic_salt, more, 1) * (known.folds != fold)
    rest = _infer_zeros(known, first)._replace(visits=visits)
    own = np.where(np.isin(graph.numbers, FAMILIES["transition-metals"]), 1, OTHER_SITE_WEIGHT)
    totals = np.add.reduceat(own * graph.shares, graph.offsets[:-1])
    rest.by_node[:, -1] = LAST_SIZE_WEIGHT * own / totals.clip(0.3).repeat(graph.sizes)
    batches = _draw_batches(rest, np.random.default_rng([fold, 2]))
    train_network(weights, batches, schedule, _loss_gradient)
    return weights


def _infer_zeros(known: SpinRows, weights: Weights) -> SpinRows:
    """A crystal with no net moment may also be a compensated magnet. The network tells which."""
    graph, by_node = known.graph, known.by_node.copy()
    is_open = np.isnan(by_node[graph.offsets[:-1], 0]) & (known.by_crystal[:, 0] < NO_MOMENT / 4)
    unknown = np.flatnonzero(is_open)
    for chunk in cut_by_cost(graph.sizes[unknown], 1024):
        rows = unknown[chunk]
        own = graph.take(rows)
        sizes = BondPass(weights, own, for_gradients=False).output[:, SIZE]
        rows = rows[np.maximum.reduceat(sizes, own.offsets[:-1]) < LEAST_ORDERED]
        by_node[join_ranges(graph.offsets[rows], graph.sizes[rows]), :2] = 0
    return known._replace(by_node=by_node)


def _visits(source: str, cells: Structures) -> np.ndarray:
    if source == "heusler":
        return np.full(len(cells), HEUSLER_VISITS)
    if source == "novamag":  # a few systems have most of its crystals
        names = pd.Series(systems(cells))
        return np.minimum(np.sqrt(100 / names.map(names.value_counts()).to_numpy()), 3.0)
    others = MAGNET_VISITS if source == "site_moments" else NONMAGNET_VISITS
    return np.where(is_3d_metal(cells), 1.0, others)


def _describe(all_cells: Structures, volumes: np.ndarray, visits: np.ndarray) -> Iterator[SpinRows]:
    for chunk in cut_by_cost(all_cells.sizes, 4096):
        cells = all_cells[chunk]
        graph, nodes, log_volumes = find_bonds(cells)[:3]
        spins, net, folds = cells.arrays["spin"], cells.info["net"], assign_folds(cells)
        sums = np.column_stack([np.bincount(nodes, np.abs(spins)), np.bincount(nodes, spins)])
        total = np.nan_to_num(cells.sum_sites(np.abs(spins)))
        is_salt = (saltiness(element_fractions(cells)) > 0.5) & (net + total > 0)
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
        means = sums / np.bincount(nodes)[:, None]
        by_node = np.column_stack([means, np.full(len(means), SIZE_WEIGHT)])
        yield SpinRows(
            graph, by_node, np.column_stack(by_crystal), own, folds, is_salt & (total > 0)
        )


def _draw_batches(known: SpinRows, rng: np.random.Generator) -> Iterator[SpinBatch]:
    for rows, graph, weights in draw_graphs(known.graph, known.visits, BATCH, HIDDEN, rng):
        nodes = join_ranges(known.graph.offsets[rows], graph.sizes)
        yield SpinBatch(graph, known.by_node[nodes], known.by_crystal[rows], weights / BATCH)


def _loss_gradient(run: BondPass, batch: SpinBatch, limit: float) -> np.ndarray:
    def pull(errors: np.ndarray, limit: float = limit) -> np.ndarray:
        return np.nan_to_num(errors / np.hypot(errors, limit))

    def excess(found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Any negative output stands for no moment, so that a non-magnet gets exactly 0."""
        return np.where((wanted < NO_MOMENT) & (found < 0), 0, found - wanted)

    sizes, spins, size_weights = batch.by_node.T
    net, volumes, net_weights, spin_weights = batch.by_crystal.T
    outputs, means, owners = run.output, run.mean @ run.output, run.owners
    gradient = np.empty_like(outputs)
    gradient[:, SIZE] = size_weights * pull(excess(outputs[:, SIZE], sizes))
    gradient[:, SPIN] = spin_weights[owners] * pull(outputs[:, SPIN] - spins)
    gradient[:, SPIN] += (net_weights * pull(excess(means[:, SPIN], net)))[owners]
    gradient[:, VOLUME] = VOLUME_WEIGHT * pull(means[:, VOLUME] - volumes, limit / 2)[owners]
    gradient *= (batch.graph.shares * batch.weights[owners])[:, None]
    return gradient
