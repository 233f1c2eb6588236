"""Train the networks that say what a crystal is like once it has relaxed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bundled.batches import draw_rows
from bundled.crystals import DISTORTED_SITES, count_elements, distort
from orbifield._threads import cut_by_cost
from orbifield.descriptors.fingerprint.bond_graph import BondGraph, join_bond_graphs
from orbifield.descriptors.fingerprint.bonds import GROUPS, build_bond_graph, hide_groups
from orbifield.descriptors.voronoi.tessellation import all_faces
from orbifield.estimators.network.bond_layers import Shape, initial_weights
from orbifield.estimators.network.bond_training import Batch, Schedule, train_network
from orbifield.estimators.network.layers import Weights
from orbifield.properties.bond_features import VOLUME_GAIN, bond_widths
from orbifield.properties.crystals.relaxation import RELAXATION_OUTPUTS
from orbifield.structures import Structures

SHAPE = Shape(width=112, hidden=112, message=96, depth=4, angular=(1,), head=2)
SCHEDULE = Schedule(steps=13_000, rate=0.007, decay=0.04, limits=(0.16, 0.015))
TARGET_WEIGHTS = (1.0, 0.2, 0.1, 0.005)  # energy, volume, distance, unrelaxed
LAST_SCHEDULE = Schedule(steps=16_000, rate=0.005, decay=0.06, limits=(0.08, 0.015))
LAST_TARGET_WEIGHTS = (1.0, 0.35, 0.1, 0.005)
BATCH = 512
# A few more crystals in each batch have features hidden, so that explanations can hide them too.
HIDDEN, HIDDEN_WEIGHT = 10, 0.3
ELEMENT_VISITS, DISTORTED_VISITS = 5.0, 0.2


class Lessons(NamedTuple):
    graph: BondGraph
    targets: np.ndarray
    visits: np.ndarray  # how often an epoch holds each crystal, on average


def prepare(relaxed: Structures, unrelaxed: Structures) -> Lessons:
    small = relaxed[relaxed.sizes <= DISTORTED_SITES]
    sources = (
        (relaxed, relaxed.volumes, False),
        (distort(small, np.random.default_rng(0)), small.volumes, True),
        (unrelaxed, np.full(len(unrelaxed), np.nan), True),
    )
    graphs, targets = [], []
    for structures, relaxed_volumes, is_unrelaxed in sources:
        for chunk in cut_by_cost(structures.sizes, 4096):
            cells = structures[chunk]
            graph, scales, _ = build_bond_graph(cells, all_faces(cells))
            volumes = VOLUME_GAIN * np.log(relaxed_volumes[chunk] * scales**3 / cells.volumes)
            energies, distances = cells.info["formation_energy"], cells.info["e_above_hull"]
            graphs.append(graph)
            targets.append([energies, volumes, distances, np.full(len(cells), is_unrelaxed)])
    graph = join_bond_graphs(graphs)
    # A large cell costs more than it teaches. The few elements stand for the zero of the scale.
    visits = 0.85 * np.minimum((4 / graph.sizes[: len(relaxed)]) ** 0.8, 1)
    visits[count_elements(relaxed) == 1] *= ELEMENT_VISITS
    others = np.repeat([DISTORTED_VISITS, 1.0], [len(small), len(unrelaxed)])
    return Lessons(graph, np.hstack(targets).T, np.concatenate([visits, others]))


def train(lessons: Lessons, schedule: Schedule = SCHEDULE) -> Weights:
    rng = np.random.default_rng(0)
    weights = initial_weights(SHAPE, bond_widths(RELAXATION_OUTPUTS), rng)
    train_network(weights, _draw_batches(lessons, TARGET_WEIGHTS, rng), schedule)
    return weights


def train_on(lessons: Lessons, first: Weights) -> Weights:
    """A second run from the first one's weights. Unlike a second network, it is free to use."""
    weights = {name: value.astype(np.float32) for name, value in first.items()}
    batches = _draw_batches(lessons, LAST_TARGET_WEIGHTS, np.random.default_rng(1))
    train_network(weights, batches, LAST_SCHEDULE)
    return weights


def _draw_batches(
    lessons: Lessons, by_target: tuple[float, ...], rng: np.random.Generator
) -> Iterator[Batch]:
    graph, targets, visits = lessons
    weights = np.outer(np.repeat([1.0, HIDDEN_WEIGHT], [BATCH, HIDDEN]), by_target)
    for rows in draw_rows(visits, BATCH + HIDDEN, rng):
        masked = hide_groups(graph.take(rows[BATCH:]), rng.random((HIDDEN, len(GROUPS))) < 0.5)
        yield Batch(join_bond_graphs([graph.take(rows[:BATCH]), masked]), targets[rows], weights)
