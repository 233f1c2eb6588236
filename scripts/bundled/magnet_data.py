"""The DFT magnets that the spin network learns from, with the flaws of each source mended."""

import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

import orbifield as of
from orbifield.properties.magnetism.chemistry import MAGNETIC_3D, saltiness
from orbifield.structures import Structures
from orbifield.structures.composition import (
    element_amounts,
    element_fractions,
    formula_units,
    systems,
)
from orbifield.structures.elements import SPECIES
from orbifield.structures.primitive import primitive_cells

N_FOLDS = 8
HALF_FILLED_4F = 7.0  # μB. These calculations have it on Gd and Eu, and on no other element.
GD, EU = SPECIES["Gd"], SPECIES["Eu"]


def read_magnets(data: Path) -> dict[str, Structures]:
    """Each source, with the array `spin` and the key `net`, both NaN where they are unknown.

    `net` is the cell's moment in μB, and `spin` is positive along it. Neither has Gd's or Eu's 4f.
    """
    by_site = {
        "site_moments": of.read(data / "site_moments.extxyz.gz"),
        "nonmagnetic": of.read(data / "site_moments_nonmagnetic.extxyz.gz"),
        "novamag": of.read(data / "novamag.extxyz.xz"),
    }
    heusler = of.read(data / "heusler.extxyz.xz")
    large = of.read(sorted(data.glob("mp_large_*.extxyz.xz")))
    return {name: _from_sites(cells) for name, cells in by_site.items()} | {
        "heusler": _labelled(heusler, heusler.info["total_magnetization"] * formula_units(heusler)),
        "cell_moment": _from_cell_moments(large[~np.isnan(large.info["cell_moment"])]),
    }


def assign_folds(cells: Structures) -> np.ndarray:
    """A chemical system has one fold in all sources. The elements, at -1, are never held out."""
    return np.array(
        [zlib.crc32(name.encode()) % N_FOLDS if "-" in name else -1 for name in systems(cells)]
    )


def _from_sites(cells: Structures) -> Structures:
    spins = cells.arrays["magmom_dft"].copy()
    has_4f = (cells.numbers == GD) & (np.abs(spins) > HALF_FILLED_4F / 2)
    spins[has_4f] -= HALF_FILLED_4F * np.sign(spins[has_4f])
    net = cells.sum_sites(spins)
    return _labelled(cells, np.abs(net), spins * np.where(net < 0, -1, 1)[cells.owners])


def _from_cell_moments(cells: Structures) -> Structures:
    amounts, fractions = element_amounts(cells), element_fractions(cells)
    net = cells.info["cell_moment"] - HALF_FILLED_4F * amounts[:, EU]
    # With Gd, a total does not tell whether its 4f spin was added or subtracted. Eu has no other
    # source, so its spin is taken as parallel, as these runs started, unless the total denies it.
    is_clear = (amounts[:, GD] == 0) & (net >= -1.5 * amounts[:, EU])
    # These runs never tried another order, which says little about a salt with a moment.
    is_clear &= (saltiness(fractions) < 0.5) | (net < 0.01) | (amounts[:, EU] > 0)
    # The moment is that of an older cell, which is this one only if this one is primitive.
    doubtful = np.flatnonzero(is_clear & (cells.info["cell_moment"] > 0.01))
    is_clear[doubtful] = primitive_cells(cells[doubtful], 0.1).sizes == cells.sizes[doubtful]
    return _labelled(cells[is_clear], net[is_clear].clip(0))


def _labelled(cells: Structures, net: np.ndarray, spins: np.ndarray | None = None) -> Structures:
    spins = np.full(len(cells.positions), np.nan) if spins is None else spins
    return replace(cells, info={"net": net}, arrays={"spin": spins})


def is_3d_metal(cells: Structures) -> np.ndarray:
    fractions = element_fractions(cells)
    return (saltiness(fractions) < 0.5) & fractions[:, MAGNETIC_3D].any(axis=1)
