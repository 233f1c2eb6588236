"""The site network that `auto` starts from, which learns six properties of crystals at once."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import orbifield as of
from bundled import stiffness
from bundled.batches import draw_rows
from bundled.crystals import read_crystals
from bundled.stages import keep, log, ship
from orbifield._threads import cut_by_cost
from orbifield.descriptors.fingerprint.graph import SiteGraph, build_site_graph, join_graphs
from orbifield.estimators.features import GraphFeatures
from orbifield.estimators.network import pretrained
from orbifield.estimators.network.layers import Pass, Weights, initial_weights
from orbifield.estimators.network.optimiser import WhiteningOptimiser
from orbifield.estimators.network.site_network import SiteNetwork
from orbifield.structures import Structures
from orbifield.structures.building import concatenate, strained

NAME = "site-network"
WIDTH, DEPTH, BATCH = 128, 2, 512
STEPS, WARM_UP_STEPS, RATE, DECAY = 8000, 100, 0.007, 0.1
MOST_SITES, MOST_VOLUME = 48, 120  # Å³ an atom; more is a molecule in a box
STIFFNESS_SITES, STIFFNESS_CELLS = 6, 6000
UNRELAXED_VISITS, STIFFNESS_VISITS = 0.4, 1.5
# Energy, distance to the hull, band gap, moment, bulk and shear modulus
TARGET_WEIGHTS = np.array([2.0, 0.4, 0.6, 0.6, 0.8, 0.4])
LIMITS = np.array([0.05, 0.1, 0.1, 0.1, 0.2, 0.4])  # errors under which the loss is quadratic


def make(data: Path, work: Path) -> list[of.Model]:
    cells, is_relaxed = read_cells(data)
    targets = label(cells, is_relaxed, work)
    inputs = cells, targets, sys.modules[__name__]
    found = keep(
        work / "pretraining.npz", lambda: train(describe(cells), targets, is_relaxed), inputs
    )
    scaling = {name: found.pop(name).astype(np.float64) for name in ("centre", "scales")}
    has_row = np.append(np.ones(len(scaling["centre"]), bool), found.pop("known_elements"))
    rows, found["input"] = found["input"], np.zeros((len(has_row), WIDTH))
    found["input"][has_row] = rows
    ship(pretrained.ON_SITES, found, concatenate(read_crystals(data)[:2]), **scaling)
    return []


def read_cells(data: Path) -> tuple[Structures, np.ndarray]:
    """Relaxed crystals, and unrelaxed ones at their predicted volumes; and which are relaxed."""
    relaxed, unrelaxed = read_crystals(data)[:2]
    volumes = of.load("volume").predict(unrelaxed, errors="note").prediction.to_numpy()
    factors = np.cbrt(np.nan_to_num(volumes * unrelaxed.n_atoms / unrelaxed.volumes, nan=1))
    cells = concatenate([relaxed, strained(unrelaxed, factors[:, None, None] * np.eye(3))])
    is_used = (cells.sizes <= MOST_SITES) & (cells.volumes < MOST_VOLUME * cells.n_atoms)
    return cells[is_used], np.flatnonzero(is_used) < len(relaxed)


def label(cells: Structures, is_relaxed: np.ndarray, work: Path) -> np.ndarray:
    """A column for each target, of a spread near 1, and NaN where it is unknown."""
    is_plain = is_relaxed & (cells.sizes <= STIFFNESS_SITES) & (cells.info["e_above_hull"] < 0.2)
    rows = np.random.default_rng(0).choice(np.flatnonzero(is_plain), STIFFNESS_CELLS, False)
    moduli, keys = np.full((len(cells), 2), np.nan), cells.info
    chosen = cells[rows]
    kept = keep(
        work / "moduli.npz", lambda: {"GPa": stiffness.label_moduli(chosen)}, chosen, stiffness
    )
    moduli[rows] = kept["GPa"]
    targets = np.column_stack(
        [
            keys["formation_energy"],
            3 * np.sqrt(keys["e_above_hull"].clip(0, 2)),
            1.5 * np.sqrt(keys["band_gap"]),
            2 * np.sqrt(np.abs(keys["cell_moment"] / cells.n_atoms).clip(max=7)),
            1.5 * np.log(moduli.clip(0, 600) + 5),
        ]
    )
    return targets - np.nanmean(targets, axis=0)


def describe(cells: Structures) -> SiteGraph:
    graphs = (build_site_graph(cells[chunk])[0] for chunk in cut_by_cost(cells.sizes, 4096))
    return join_graphs([replace(g, features=g.features.astype(np.float32)) for g in graphs])


def train(graph: SiteGraph, targets: np.ndarray, is_relaxed: np.ndarray) -> Weights:
    rng, everything = np.random.default_rng(0), np.arange(len(graph))
    features = GraphFeatures(graph, everything, None, np.empty((len(graph), 0)))
    reader = SiteNetwork()
    reader._scale_inputs(graph, everything)
    n_columns = len(reader.centre_) + int(reader.known_elements_.sum())
    weights = initial_weights(n_columns, targets.shape[1], WIDTH, DEPTH, rng)
    # A large cell costs more than it teaches.
    visits = np.minimum((4 / np.diff(graph.offsets)) ** 0.6, 1)
    visits[~np.isnan(targets[:, -1])] *= STIFFNESS_VISITS
    visits[~is_relaxed] *= UNRELAXED_VISITS
    optimiser, recent = WhiteningOptimiser(weights, DECAY), 0.0
    for step, rows in zip(range(1, STEPS + 1), draw_rows(visits, BATCH, rng), strict=False):
        run = Pass(weights, *reader._read(features.take(rows), np.float32))
        errors = run.output - targets[rows]
        pull = np.nan_to_num(TARGET_WEIGHTS * errors / np.hypot(errors, LIMITS)) / BATCH
        rate = RATE * min(step / WARM_UP_STEPS, 1.002 - step / STEPS)
        optimiser.step(run.gradients(pull.astype(np.float32)), rate)
        recent += 0.02 * (np.nanmean(np.abs(errors), axis=0) - recent)
        if step % 500 == 0:
            log.info("Step %d, errors %s", step, recent.round(3))
    return weights | {
        "centre": reader.centre_,
        "scales": reader.scales_,
        "known_elements": reader.known_elements_,
    }
