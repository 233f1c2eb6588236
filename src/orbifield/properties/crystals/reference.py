"""A user's own formation energies, which give an exact hull and the phases on it."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from orbifield.errors import OrbifieldError
from orbifield.learning.model.domain import find_other_elements
from orbifield.properties.crystals.hull import N_ELEMENTS, Hull, Mixtures
from orbifield.properties.crystals.learned_hull import LearnedHull
from orbifield.structures import Structures, as_structures, interpret_column
from orbifield.structures.batch import is_known
from orbifield.structures.composition import element_amounts, formulas, systems
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.tables.headers import resolve_key

log = logging.getLogger("orbifield")

KEYS = ("formation_energy_per_atom", "formation_energy", "e_form_per_atom", "e_form")
# How far from 0 the lowest element may be, in eV/atom. Releases of the Materials Project differ in
# their ground states, so that some of its data have bromine at -0.08.
LOWEST_ELEMENT = -0.15, 0.05
SCALES_DIFFER = 0.08, 0.03  # by more than the first in eV/atom, plus the second of the energy
# Real data have compounds below the learned hull, and further in less explored systems: a lone one
# by up to 0.27 eV/atom with two elements and 0.44 with more, and a whole system by 0.15.
LONE_DEPTH, SHARED_DEPTH = 0.15, 0.08  # eV/atom for each element of the compound
MOST_NAMED, PHASES_A_STRAY = 12, 1000
THERMO_TYPES = ("GGA_GGA+U", "GGA", "GGA+U")
ADVICE = "Give formation energies in eV/atom, with the Materials Project's settings and corrections"
TRACE = 1e-7  # a smaller share of a mixture is rounding


@dataclass
class Reference:
    """The compounds on the hull, and the elements that the whole table had."""

    formulas: np.ndarray
    amounts: scipy.sparse.csr_array
    energies: np.ndarray
    elements: list[int]

    @cached_property
    def hull(self) -> Hull:
        return Hull(self.amounts, self.energies)

    def find_failures(self, structures: Structures) -> dict[int, str]:
        names = find_other_elements(structures, self.elements)
        return {
            index: f"the reference has no phase with {' or '.join(sorted(symbols))}"
            for index, symbols in names.items()
        }

    def without_strays(self, rows: Structures) -> Structures:
        """The rows that it was read from, but for those that were left out as too low."""
        lowest = self.hull.mixtures(scipy.sparse.csr_array(element_amounts(rows))).energies
        return rows[~(find_energies(rows) < lowest - LONE_DEPTH)]

    def name(self, mixtures: Mixtures) -> np.ndarray:
        """Each mixture as `Sm2Co17 (63%) + SmCo3 (37%)`, in shares of the atoms."""
        owners = np.arange(len(mixtures.energies)).repeat(np.diff(mixtures.offsets))
        order = np.lexsort((-mixtures.shares.round(9), owners))
        order = order[mixtures.shares[order] > TRACE]
        is_first = np.diff(owners[order], prepend=-1) > 0
        is_alone = is_first & np.append(is_first[1:], True)
        # A pure element's number is negative, and so counts from the end.
        names = np.concatenate([self.formulas, np.array(SYMBOLS[:0:-1], object)])
        percents = np.array([" (<1%)", *(f" ({n}%)" for n in range(1, 100)), " (>99%)"], object)
        shares = percents[np.rint(100 * mixtures.shares[order]).astype(np.int64)]
        terms = names[mixtures.phases[order]] + np.where(is_alone, "", shares)
        return np.add.reduceat(np.where(is_first, terms, " + " + terms), np.flatnonzero(is_first))


def read_reference(source: Any, learned: LearnedHull, known: list[int]) -> Reference:
    """From a file, a DataFrame or structures. Its scale is checked on the `known` elements."""
    rows = as_structures(source)
    try:
        return _as_reference(rows, learned, known)
    except OrbifieldError as error:
        files = set(rows.sources) - {""}
        raise OrbifieldError(f"{min(files)}: {error}" if len(files) == 1 else str(error)) from None


def _as_reference(rows: Structures, learned: LearnedHull, known: list[int]) -> Reference:
    energies = find_energies(rows)
    _check_thermo_type(rows[np.isfinite(energies)])
    if not (has_value := np.isfinite(energies)).all():
        log.info("%s", f"Rows of the reference with no energy are left out: {sum(~has_value):,}")
        rows, energies = rows[has_value], energies[has_value]
    amounts = scipy.sparse.csr_array(element_amounts(rows))
    is_compound = np.diff(amounts.indptr) > 1
    _check_elements(amounts[~is_compound].indices, energies[~is_compound])
    heights = energies - Hull(amounts, energies * is_compound).mixtures(amounts).energies
    on_hull = np.flatnonzero(is_compound & (energies < 0) & (heights < 1e-9))
    unknown = np.delete(np.arange(N_ELEMENTS), known)
    can_judge = is_compound & (amounts[:, unknown].sum(axis=1) == 0)
    judged = on_hull[can_judge[on_hull]] if len(on_hull) else np.flatnonzero(can_judge)
    if len(judged):
        expected, errors = learned.predict(amounts[judged])
        if len(low := judged[lies_too_low(energies[judged], expected, errors)]):
            own = systems(rows)
            doubted = np.flatnonzero(np.isin(own, own[low]))
            wrong = _find_wrong(
                rows[doubted], energies[doubted], np.isin(doubted, on_hull), learned
            )
            if len(wrong):
                _refuse_unless_stray(wrong, len(on_hull))
                return _as_reference(rows.without(doubted[wrong.index].tolist()), learned, known)
        _check_scale(energies[judged], expected, errors, are_stable=len(on_hull) > 0)
    elements = np.unique(amounts.indices).tolist()
    return Reference(formulas(rows[on_hull]), amounts[on_hull], energies[on_hull], elements)


def has_energies(rows: Structures) -> bool:
    return any(resolve_key(name, rows.info) for name in KEYS)


def heights_above_hull(rows: Structures) -> np.ndarray:
    """Of a reference's rows above their own hull, in eV/atom; NaN for a row with no energy."""
    energies, amounts = find_energies(rows), scipy.sparse.csr_array(element_amounts(rows))
    return energies - Hull(amounts, np.nan_to_num(energies)).mixtures(amounts).energies


def find_energies(rows: Structures) -> np.ndarray:
    found = next(filter(None, (resolve_key(name, rows.info) for name in KEYS)), None)
    if found is None:
        raise OrbifieldError(
            "the reference needs a formation_energy in eV/atom for each formula or structure, "
            f"and has only: {', '.join(rows.info) or 'formulas'}"
        )
    values = rows.info[found.key]
    if values.dtype == object:
        values = interpret_column(values, found.key, rows.ids)
    if values.dtype == object or not np.isfinite(values).any():
        raise OrbifieldError(f"the reference's {found.key} does not hold numbers")
    return values


def _check_elements(numbers: np.ndarray, energies: np.ndarray) -> None:
    """None can be below 0. One may be there only in an unstable form, but not all."""
    if not len(numbers):
        return
    first = energies.argmin()
    least, most = LOWEST_ELEMENT
    if energies[first] < least or (energies[first] > most and np.ptp(numbers)):
        raise OrbifieldError(
            f"the reference is on another scale: its lowest element is {SYMBOLS[numbers[first]]} "
            f"at {energies[first]:.3g}, and an element's formation energy is 0"
        )


def _check_thermo_type(rows: Structures) -> None:
    """The Materials Project's other energies mix in r2SCAN, by a shift for each system."""
    if "thermo_type" in rows.info:
        types = rows.info["thermo_type"]
        if others := sorted(set(map(str, types[is_known(types)])) - {"", *THERMO_TYPES}):
            raise OrbifieldError(
                f"the reference is on another scale: it has rows of the thermo_type {others[0]}, "
                f"and the models' is {THERMO_TYPES[0]}"
            )
    elif KEYS[0] in rows.info and any(id_.startswith("mp-") for id_ in rows.ids):
        log.warning(
            "Warning: the reference does not state its thermo_type. By default the Materials "
            "Project's energies mix in r2SCAN, and make a wrong hull: use orbifield fetch mp anew"
        )


def lies_too_low(energies: np.ndarray, expected: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Which energies are further below the learned hull than its error explains."""
    return energies < expected - _allowance(expected, errors)


def _allowance(expected: np.ndarray, errors: np.ndarray) -> np.ndarray:
    fixed, relative = SCALES_DIFFER
    return fixed - relative * expected + 4 * errors


def _find_wrong(
    rows: Structures, energies: np.ndarray, on_hull: np.ndarray, learned: LearnedHull
) -> pd.DataFrame:
    """The compounds of a chemical system that lie too low together, or one by very much.

    Energies that are too high look like missing phases, and get that note when they matter.
    """
    amounts = element_amounts(rows)
    expected, errors = learned.predict(amounts)
    depths = expected - energies
    excess = (depths - 4 * errors) / np.count_nonzero(amounts, axis=1)
    table = pd.DataFrame(
        {
            "system": systems(rows),
            "formula": formulas(rows),
            "energy": energies,
            "depth": depths,
            "is_low": lies_too_low(energies, expected, errors) & (excess > SHARED_DEPTH),
            "is_far": excess > LONE_DEPTH,
            "on_hull": on_hull,
        }
    ).sort_values("depth", ascending=False)
    low = table[table.is_low].drop_duplicates("formula")
    by_system = low.groupby("system")
    share = low.system.map(table[table.on_hull].groupby("system").is_low.mean())
    are_together = (by_system.formula.transform("size") > 1) & (share > 0.5)
    return low[are_together | by_system.is_far.transform("any")]


def _refuse_unless_stray(wrong: pd.DataFrame, n_phases: int) -> None:
    """A whole database has a few failed calculations, which are only to be left out."""
    lines = [
        f"{row.system}: {row.formula} at {row.energy:.3g} is {row.depth:.2f} too low"
        for row in wrong.head(MOST_NAMED).sort_values("system", kind="stable").itertuples()
    ]
    lines += [f"and {len(wrong) - MOST_NAMED:,} more"] * (len(wrong) > MOST_NAMED)
    named = "".join(f"\n  {line}" for line in lines)
    if wrong.system.duplicated().any() or len(wrong) * PHASES_A_STRAY > n_phases:
        raise OrbifieldError(
            "rows of the reference are on another scale, far below where the Materials Project's "
            f"hull would be. {ADVICE}:{named}"
        )
    log.warning("%s", f"Warning: these rows of the reference look failed, and are left out:{named}")


def _check_scale(
    energies: np.ndarray, expected: np.ndarray, errors: np.ndarray, are_stable: bool
) -> None:
    """The reference's best compounds must lie near the learned hull, as a whole."""
    allowed = _allowance(expected, errors / np.sqrt(len(errors)))
    gaps = energies - expected
    if not are_stable:  # which is right for elements that do not mix
        gaps = np.minimum(gaps, -expected)
    if np.median(gaps / allowed) < -1:
        how = "below where the Materials Project's hull would be"
    elif np.quantile(gaps / allowed, 0.25) > 1:
        how = "above where the Materials Project's hull would be (or it lacks the stable phases)"
    else:
        return
    raise OrbifieldError(
        "the reference is on another scale: its best compounds lie about "
        f"{abs(np.median(energies - expected)):.3g} {how}. {ADVICE}"
    )
