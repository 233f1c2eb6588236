"""The data that the relaxation network's last stage adds, split by chemical system."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import ase.build
import ase.data
import numpy as np
import pandas as pd

import orbifield as of
from bundled.crystals import Crystals, count_elements, draw_lots
from orbifield.properties.crystals.hull import Hull
from orbifield.structures import Structures, as_structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import composition_keys, element_amounts, systems
from orbifield.structures.elements import SYMBOLS

# Of a thousand chemical systems, those up to the first number test and those up to the second
# calibrate. The pairs are too few to learn from.
LATER_LOTS, PROPERTY_LOTS, PAIR_LOTS = (200, 340), (120, 200), (500, 1000)
WITHOUT_PBE = 40  # these first lots test the HSE06 gap with no PBE gap of their system learned
ON_HULL = 0.002  # eV/atom; the labels of known compounds are rounded, and of several releases
FAILED = 0.15  # eV/atom; see `mend_hull`
OLDER_HEIGHT = 0.1  # eV/atom; higher above the hull, the distances of 2018 are too often outdated


class Split(NamedTuple):
    training: Structures
    calibration: Structures
    test: Structures


class MoreCrystals(NamedTuple):
    missing: Structures  # known crystals that `Crystals.relaxed` lacks, rutile and iron among them
    later: Split  # added to the Materials Project later, and mostly metastable oxides
    gaps: Split
    moduli: Split
    substituted: Split  # unrelaxed cells, with the key `volume` of the relaxed ones in Å³/atom


def read_more_crystals(data: Path, crystals: Crystals) -> MoreCrystals:
    """The formulas that `crystals` holds out stay out of training and calibration."""
    held = concatenate([crystals.relaxed_calibration, crystals.relaxed_test])
    held_formulas = set(composition_keys(unseen(held, crystals.relaxed)))

    def is_free(cells: Structures) -> np.ndarray:
        return ~(_among(cells.ids, held.ids) | _among(composition_keys(cells), held_formulas))

    def split(cells: Structures, ends: tuple[int, int]) -> Split:
        parts, free = np.searchsorted(ends, system_lots(cells), "right"), is_free(cells)
        return Split(cells[(parts == 2) & free], cells[(parts == 1) & free], cells[parts == 0])

    older = _older_crystals(data, crystals.relaxed)
    older = older[is_free(older)]
    pairs = of.read(data / "wbm_pairs.extxyz.xz")
    volumes = (pairs.volumes / pairs.n_atoms)[1::2]
    return MoreCrystals(
        concatenate([older, _standard_states(concatenate([crystals.relaxed, older]))]),
        split(of.read(data / "mp_later.extxyz.xz"), LATER_LOTS),
        split(of.read(data / "gap_hse.extxyz.xz"), PROPERTY_LOTS),
        split(of.read(data / "moduli.extxyz.xz"), PROPERTY_LOTS),
        split(replace(pairs[::2], info={"volume": volumes}), PAIR_LOTS),
    )


@cache
def read_hull(data: Path) -> tuple[Structures, Hull]:
    crystals = of.read(sorted(data.glob("mp_large_*.extxyz.xz")))
    phases = mend_hull(of.read(data / "mp_hull.csv"), crystals[crystals.info["suspect"] == 0])
    return phases, _hull_of(phases)


def mend_hull(phases: Structures, crystals: Structures) -> Structures:
    """Without failed calculations, and with the crystals that those had pushed off the hull.

    A failure lies far below every crystal of its formula, and below the other phases' hull.
    """
    energies, of_crystals = phases.info["formation_energy"], crystals.info["formation_energy"]
    lowest = pd.Series(of_crystals).groupby(composition_keys(crystals)).min()
    is_failed = lowest.reindex(composition_keys(phases)).to_numpy() > energies + FAILED
    is_failed[is_failed] = heights(phases[is_failed], _hull_of(phases[~is_failed])) < -FAILED
    failed = element_amounts(phases[is_failed]) > 0
    is_touched = ((element_amounts(crystals) > 0) @ failed.T.astype(int) == failed.sum(1)).any(1)
    both = concatenate([phases[~is_failed], crystals[is_touched]])
    is_given = np.arange(len(both)) < np.count_nonzero(~is_failed)
    return both[is_given | (heights(both, _hull_of(both)) <= ON_HULL)]


def _hull_of(phases: Structures) -> Hull:
    return Hull(element_amounts(phases), phases.info["formation_energy"])


def heights(cells: Structures, hull: Hull) -> np.ndarray:
    """Above the hull. The Materials Project's own distances are older than its energies."""
    return cells.info["formation_energy"] - hull.mixtures(element_amounts(cells)).energies


def unseen(cells: Structures, training: Structures) -> Structures:
    """Those of other reduced formulas. `Crystals` holds out by the contents of the whole cell."""
    return cells[~_among(composition_keys(cells), composition_keys(training))]


def system_lots(cells: Structures) -> np.ndarray:
    """An element is never held out."""
    return np.where(count_elements(cells) > 1, draw_lots(systems(cells)), 1000)


def simple_elements(numbers: Iterable[int]) -> Structures:
    """Those that are fcc, bcc or hcp in ASE's table of reference states."""
    states = {SYMBOLS[number]: ase.data.reference_states[number] or {} for number in numbers}
    return as_structures(
        [
            ase.build.bulk(symbol)
            for symbol, state in states.items()
            if state.get("symmetry") in ("fcc", "bcc", "hcp") and "basis" not in state
        ]
    )


def _older_crystals(data: Path, have: Structures) -> Structures:
    """Their energies are on an older scale, but a known phase's distance carries over."""
    cells, (phases, hull) = of.read(data / "formation_energy.extxyz.gz"), read_hull(data)
    cells = cells[
        ~_among(cells.ids, have.ids)
        & _among(composition_keys(cells), composition_keys(phases))
        & (cells.info["suspect"] == 0)
        & (cells.info["e_above_hull"] <= OLDER_HEIGHT)
    ]
    energies = hull.mixtures(element_amounts(cells)).energies + cells.info["e_above_hull"]
    return replace(cells, info={"formation_energy": energies, "band_gap": cells.info["band_gap"]})


def _standard_states(have: Structures) -> Structures:
    """The zero of the scale, for each element whose ground state is missing."""
    is_zero = (count_elements(have) == 1) & (have.info["formation_energy"] <= ON_HULL)
    built = simple_elements(np.setdiff1d(have.numbers, have[is_zero].numbers))
    zeros = np.zeros(len(built))
    return replace(built, info={"formation_energy": zeros, "band_gap": zeros})


def _among(names: np.ndarray, others: np.ndarray | set[str]) -> np.ndarray:
    known = set(others)
    return np.array([name in known for name in names], bool)
