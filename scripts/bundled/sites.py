"""The site network that `auto` starts from, which learns many properties of crystals at once."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import orbifield as of
from bundled import pretraining
from bundled.batches import draw_rows
from bundled.stages import keep, log
from orbifield._threads import cut_by_cost
from orbifield.descriptors.fingerprint.graph import SiteGraph, build_site_graph, join_graphs
from orbifield.estimators.features import GraphFeatures
from orbifield.estimators.network.layers import Pass, Weights, initial_weights
from orbifield.estimators.network.optimiser import WhiteningOptimiser
from orbifield.estimators.network.pretrained import ON_SITES
from orbifield.estimators.network.site_network import SiteNetwork
from orbifield.structures import Structures

NAME = "site-network"
WIDTH, DEPTH, BATCH = 128, 2, 512
STEPS, WARM_UP_STEPS, RATE, DECAY = 30_000, 100, 0.006, 0.06
UNRELAXED_VISITS = 0.4
# Each one's weight, and the error under which its loss is quadratic
OUTPUTS = {
    "energy": (2.5, 0.05),
    **dict.fromkeys(("distance", "pbe_gap", "moment", "hse_gap"), (0.4, 0.1)),
    **dict.fromkeys(pretraining.SPINS, (0.5, 0.1)),
    **dict.fromkeys(("bulk_modulus", "shear_modulus"), (0.6, 0.15)),
    **dict.fromkeys(pretraining.ORDERS, (0.3, 1.0)),
}
# Principal components: of the fingerprint's table, and of the teachers' hidden layers
N_COMPONENTS, N_TAUGHT, COMPONENT_LOSS = 48, 24, (0.12, 0.5)


def make(data: Path, work: Path) -> list[of.Model]:
    cells, said = pretraining.read_cells(data, work)
    labels, kinds = pretraining.label(cells, said), cells.info["kind"]
    targets = np.column_stack([labels[name] for name in OUTPUTS])
    targets = pretraining.add_components(targets, said["states"].__getitem__, N_TAUGHT)
    inputs = cells, targets, sys.modules[__name__]
    found = keep(work / "pretraining.npz", lambda: train(describe(cells), targets, kinds), inputs)
    scaling = {name: found.pop(name).astype(np.float64) for name in ("centre", "scales")}
    has_row = np.append(np.ones(len(scaling["centre"]), bool), found.pop("known_elements"))
    rows, found["input"] = found["input"], np.zeros((len(has_row), WIDTH))
    found["input"][has_row] = rows
    seen = cells[kinds != pretraining.MADE_UP]
    pretraining.ship(ON_SITES, found, list(OUTPUTS), seen, data, **scaling)
    return []


def describe(cells: Structures) -> SiteGraph:
    graphs = (build_site_graph(cells[chunk])[0] for chunk in cut_by_cost(cells.sizes, 4096))
    return join_graphs([replace(g, features=g.features.astype(np.float32)) for g in graphs])


def train(graph: SiteGraph, targets: np.ndarray, kinds: np.ndarray) -> Weights:
    rng, everything = np.random.default_rng(0), np.arange(len(graph))
    features = GraphFeatures(graph, everything, None, np.empty((len(graph), 0)))
    targets = pretraining.add_components(
        targets, lambda rows: features.take(rows).table, N_COMPONENTS
    )
    shares, limits = np.transpose(
        [*OUTPUTS.values(), *[COMPONENT_LOSS] * (N_TAUGHT + N_COMPONENTS)]
    )
    reader = SiteNetwork()
    reader._scale_inputs(graph, everything)
    n_columns = len(reader.centre_) + int(reader.known_elements_.sum())
    weights = initial_weights(n_columns, targets.shape[1], WIDTH, DEPTH, rng)
    # A large cell costs more than it teaches.
    visits = np.minimum((4 / np.diff(graph.offsets)) ** 0.6, 1)
    visits[kinds != pretraining.RELAXED] *= UNRELAXED_VISITS
    optimiser, recent = WhiteningOptimiser(weights, DECAY), 0.0
    for step, rows in zip(range(1, STEPS + 1), draw_rows(visits, BATCH, rng), strict=False):
        run = Pass(weights, *reader._read(features.take(rows), np.float32))
        errors = run.output - targets[rows]
        pull = np.nan_to_num(shares * errors / np.hypot(errors, limits)) / BATCH
        rate = RATE * min(step / WARM_UP_STEPS, 1.002 - step / STEPS)
        optimiser.step(run.gradients(pull.astype(np.float32)), rate)
        recent += 0.02 * (np.nanmean(np.abs(errors), axis=0) - recent)
        if step % 2000 == 0:
            log.info("Step %d, errors %s", step, np.round(recent, 3)[: len(OUTPUTS)])
    return weights | {
        "centre": reader.centre_,
        "scales": reader.scales_,
        "known_elements": reader.known_elements_,
    }
