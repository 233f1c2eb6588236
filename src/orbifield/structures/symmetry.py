"""Space groups, structure types, Wyckoff positions and primitive cells, found by spglib.

moyopy is ten times as fast, but at 0.1 Å it names another space group for one crystal in 200.
"""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from orbifield._progress import track, tracking
from orbifield.errors import OrbifieldError
from orbifield.structures.batch import Structures
from orbifield.structures.composition import anonymous_formulas, number_mixes
from orbifield.structures.validation import find_failures

TOLERANCE = 0.1  # Å, as the Materials Project uses
MAX_SITES_SEARCHED = 2_000  # the search takes time that grows as the square of the sites or worse

_warning_filters = threading.Lock()  # they belong to the process, so threads take turns


class Symmetry(NamedTuple):
    space_groups: np.ndarray  # (n,) 1 to 230, or 0
    repeats: np.ndarray  # (n,) how many primitive cells each cell holds; 1 if unknown


def find_symmetry(structures: Structures, tolerance: float = TOLERANCE) -> Symmetry:
    """The space group of each structure and its number of primitive cells, from one search."""
    groups, repeats = np.zeros(len(structures), np.int64), np.ones(len(structures), np.int64)
    for index, found in search_each(structures, site_kinds(structures), tolerance):
        groups[index] = found.number
        repeats[index] = structures.sizes[index] // (found.mapping_to_primitive.max() + 1)
    return Symmetry(groups, repeats)


def space_groups(structures: Structures, tolerance: float = TOLERANCE) -> np.ndarray:
    """International numbers, with atoms allowed `tolerance` Å off their ideal places.

    The number is 0 for a structure that is not periodic in three directions, is unusable, has more
    than `MAX_SITES_SEARCHED` sites, or defeats the search. Each mix of elements and occupancies
    counts as a species of its own.
    """
    return find_symmetry(structures, tolerance).space_groups


def name_space_group(number: int) -> str:
    """As `Fm-3m (225)`; empty for 0."""
    import gemmi

    if not number:
        return ""
    symbol = gemmi.find_spacegroup_by_number(number).short_name()
    return f"{symbol.replace('H', 'R')} ({number})"  # gemmi has H for R on hexagonal axes


def prototypes(structures: Structures) -> np.ndarray:
    """Structure types: the anonymous reduced formula and the space group, as `1:5 (191)`."""
    pairs = zip(anonymous_formulas(structures), space_groups(structures).tolist(), strict=True)
    return np.array([f"{formula} ({group})" for formula, group in pairs], object)


def name_sites(structures: Structures) -> dict[str, np.ndarray]:
    """Columns with a row for each site: `label`, `wyckoff` and `orbit`.

    The label is the CIF's, as `Fe3`, and the Wyckoff position is written as `16k`; each is "" if
    there is none. `orbit` is the number, in its structure, of the first site that symmetry makes
    equivalent. The search takes milliseconds for each structure.
    """
    n_sites, kinds = len(structures.positions), site_kinds(structures)
    wyckoffs = np.full(n_sites, "", object)
    orbits = np.arange(n_sites) - structures.offsets[structures.owners]
    for index, found in search_as_given(structures, kinds):
        start = structures.offsets[index]
        for orbit in np.unique(found.crystallographic_orbits):
            members = np.flatnonzero(found.crystallographic_orbits == orbit)
            wyckoffs[start + members] = wyckoff_label(found, members)
            orbits[start + members] = members[0]
    labels = structures.site_labels
    return {
        "label": np.full(n_sites, "", object) if labels is None else labels,
        "wyckoff": wyckoffs,
        "orbit": orbits,
    }


def wyckoff_label(symmetry: Any, members: np.ndarray) -> str:
    """The multiplicity is that in the conventional cell, whichever cell was given."""
    multiplicity = round(len(members) * len(symmetry.std_types) / len(symmetry.wyckoffs))
    return f"{multiplicity}{symmetry.wyckoffs[members[0]]}"


def search_as_given(structures: Structures, kinds: np.ndarray) -> Iterator[tuple[int, Any]]:
    """`search_each`, with Wyckoff letters for the second choice of origin if a crystal uses it."""

    def is_shifted(symmetry: Any) -> bool:
        return bool(np.abs(symmetry.origin_shift - np.rint(symmetry.origin_shift)).max() > 0.01)

    for index, found in search_each(structures, kinds, TOLERANCE):
        if found.choice == "1" and is_shifted(found):
            one, own = structures[index], kinds[slice(*structures.offsets[index : index + 2])]
            with tracking(None):
                other = dict(search_each(one, own, TOLERANCE, hall_number=found.hall_number + 1))
            found = other[0] if other and not is_shifted(other[0]) else found
        yield index, found


def site_kinds(structures: Structures) -> np.ndarray:
    """A number for each site that is shared by those with the same elements and occupancies."""
    if not structures.is_disordered.any():
        return structures.numbers
    return number_mixes(structures.elements, structures.occupancies)


def search_each(
    structures: Structures,
    kinds: np.ndarray,
    tolerance: float,
    *,
    for_cell: bool = False,
    hall_number: int = 0,
) -> Iterator[tuple[int, Any]]:
    """The index of each structure that has one, with spglib's data set or its primitive cell."""
    if not 0 < tolerance < np.inf:
        raise OrbifieldError(f"the symmetry tolerance must be a length above 0, not {tolerance!r}")
    wanted = structures.is_bulk & (structures.sizes <= MAX_SITES_SEARCHED)
    wanted[list(find_failures(structures))] = False
    if not wanted.any():
        return
    os.environ.setdefault("SPGLIB_WARNING", "OFF")  # its C code would write to stderr
    import spglib

    # A failed search returns None, or raises if spglib is new enough and set to do so.
    refusals = [spglib.SpglibError] if hasattr(spglib, "SpglibError") else []
    search = (
        partial(spglib.standardize_cell, to_primitive=True)
        if for_cell
        else partial(spglib.get_symmetry_dataset, hall_number=hall_number)
    )
    indices = np.flatnonzero(wanted).tolist()
    for index in track(indices, "Finding symmetry", len(indices)):
        sites, cell = slice(*structures.offsets[index : index + 2]), structures.cells[index]
        fractions = structures.positions[sites] @ np.linalg.inv(cell) % 1.0
        crystal: Any = (cell, fractions, kinds[sites])
        found = None
        with _warning_filters, warnings.catch_warnings(action="ignore"), suppress(*refusals):
            found = search(crystal, symprec=tolerance)
        if found is not None:
            yield index, found
