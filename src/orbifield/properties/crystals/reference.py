"""A user's own formation energies, which give an exact hull and the phases on it."""

import logging
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from orbifield.errors import OrbifieldError
from orbifield.learning.model.domain import find_other_elements
from orbifield.properties.crystals.hull import N_ELEMENTS, Hull, Mixtures
from orbifield.properties.crystals.learned_hull import LearnedHull
from orbifield.structures import Structures, as_structures, interpret_column, read
from orbifield.structures.composition import element_amounts, formulas
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.tables.headers import resolve_key

log = logging.getLogger("orbifield")

KEYS = ("formation_energy_per_atom", "formation_energy", "e_form_per_atom", "e_form")
ZERO = 0.05  # eV/atom; how far from it the elements may be
SCALES_DIFFER = 0.08, 0.03  # by more than the first in eV/atom, plus the second of the energy
MOST_COMPARED = 1000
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
    is_path = isinstance(source, str | os.PathLike)
    rows = read(source) if is_path else as_structures(source)
    try:
        return _as_reference(rows, learned, known)
    except OrbifieldError as error:
        raise OrbifieldError(f"{source}: {error}" if is_path else str(error)) from None


def _as_reference(rows: Structures, learned: LearnedHull, known: list[int]) -> Reference:
    energies = _find_energies(rows)
    if not (has_value := np.isfinite(energies)).all():
        log.info("%s", f"Rows of the reference with no energy are left out: {sum(~has_value):,}")
        rows, energies = rows[has_value], energies[has_value]
    amounts = scipy.sparse.csr_array(element_amounts(rows))
    is_compound = np.diff(amounts.indptr) > 1
    _check_elements(amounts[~is_compound].indices, energies[~is_compound])
    heights = energies - Hull(amounts, energies * is_compound).mixtures(amounts).energies
    on_hull = np.flatnonzero(is_compound & (energies < 0) & (heights < 1e-9))
    judged = on_hull if len(on_hull) else np.flatnonzero(is_compound)
    unknown = np.delete(np.arange(N_ELEMENTS), known)
    judged = judged[amounts[judged][:, unknown].sum(axis=1) == 0]
    judged = judged[:: 1 + len(judged) // MOST_COMPARED]
    if len(judged):
        expected, errors = learned.predict(amounts[judged])
        _check_scale(energies[judged], expected, errors, are_stable=len(on_hull) > 0)
    elements = np.unique(amounts.indices).tolist()
    return Reference(formulas(rows[on_hull]), amounts[on_hull], energies[on_hull], elements)


def _find_energies(rows: Structures) -> np.ndarray:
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
    if energies[first] < -ZERO or (energies[first] > ZERO and np.ptp(numbers)):
        raise OrbifieldError(
            f"the reference is on another scale: its lowest element is {SYMBOLS[numbers[first]]} "
            f"at {energies[first]:.3g}, and an element's formation energy is 0"
        )


def _check_scale(
    energies: np.ndarray, expected: np.ndarray, errors: np.ndarray, are_stable: bool
) -> None:
    """The reference's best compounds must lie near the learned hull, as a whole."""
    fixed, relative = SCALES_DIFFER
    allowed = fixed - relative * expected + 4 * errors / np.sqrt(len(errors))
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
        f"{abs(np.median(energies - expected)):.3g} {how}. Give formation energies in eV/atom, "
        "with the Materials Project's settings and corrections"
    )
