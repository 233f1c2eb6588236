"""The crystals that the relaxation network learns from, and those that are held out."""

import zlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import orbifield as of
from orbifield._threads import cut_by_cost
from orbifield.descriptors.fingerprint.bond_graph import BondGraph, join_bond_graphs
from orbifield.properties.bond_features import find_bonds
from orbifield.structures import Structures
from orbifield.structures.building import strained
from orbifield.structures.composition import element_amounts, systems

HELD_SYSTEMS, HELD_FORMULAS = 25, 40  # in a thousand, of WBM and of the Materials Project
DISTORTED_SITES = 12  # cells up to this size get a distorted copy
MOST_STRAIN, MOST_SHIFT = 0.05, 0.08  # standard deviations; the second in Å


class Crystals(NamedTuple):
    relaxed: Structures
    unrelaxed: Structures
    relaxed_calibration: Structures  # formulas that training never saw
    relaxed_test: Structures  # and neither did the calibration
    unrelaxed_calibration: Structures  # chemical systems that no unrelaxed training cell has


def read_crystals(data: Path) -> Crystals:
    relaxed = of.read(sorted(data.glob("mp_large_*.extxyz.xz")))
    relaxed = relaxed[relaxed.info["suspect"] == 0]
    unrelaxed = of.read(sorted(data.glob("wbm_train_*.extxyz.xz")))
    held_unrelaxed = draw_lots(systems(unrelaxed)) < HELD_SYSTEMS
    seen, formulas = set(unrelaxed.info["formula"]), relaxed.info["formula"]
    lots = draw_lots(formulas)
    # No element is held out: they are the zero of the scale.
    held = (lots < HELD_FORMULAS) & (count_elements(relaxed) > 1)
    held &= np.array([formula not in seen for formula in formulas])
    return Crystals(
        relaxed[~held],
        unrelaxed[~held_unrelaxed],
        relaxed[held & (lots % 2 == 0)],
        relaxed[held & (lots % 2 == 1)],
        unrelaxed[held_unrelaxed],
    )


def count_elements(structures: Structures) -> np.ndarray:
    return np.count_nonzero(element_amounts(structures), axis=1)


def describe(cells: Structures) -> tuple[BondGraph, np.ndarray]:
    """The bond graph, and the log of each volume an atom at the usual bond lengths."""
    graphs, log_volumes = [], []
    for chunk in cut_by_cost(cells.sizes, 4096):
        bonded = find_bonds(cells[chunk])
        graphs.append(bonded.graph)
        log_volumes.append(bonded.log_volumes)
    return join_bond_graphs(graphs), np.concatenate(log_volumes)


def distort(relaxed: Structures, rng: np.random.Generator) -> Structures:
    """Strained copies, half with their atoms shifted too. They would relax to the originals."""
    n = len(relaxed)
    strains = np.eye(3) + rng.normal(size=(n, 3, 3)) * rng.uniform(0, MOST_STRAIN, (n, 1, 1))
    sizes = rng.uniform(-MOST_SHIFT, MOST_SHIFT, n).clip(0)[relaxed.owners, None]
    positions = relaxed.positions + sizes * rng.normal(size=relaxed.positions.shape)
    return strained(replace(relaxed, positions=positions), strains)


def draw_lots(names: np.ndarray) -> np.ndarray:
    """A number from 0 to 999 for each name, the same in every run."""
    return np.array([zlib.crc32(name.encode()) % 1000 for name in names])
