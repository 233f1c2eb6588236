"""Which of the symmetries that a CIF block may mean is borne out by the rest of it."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.elements import ATOMIC_NUMBERS, element_property
from orbifield.structures.io.cif.formula import Contents
from orbifield.structures.io.cif.orbits import Images, Listed, fill_cell
from orbifield.structures.io.cif.space_groups import Operators, find_fuller, from_triplets
from orbifield.structures.io.cif.syntax import Block
from orbifield.structures.validation import MAX_FILLING

MULTIPLICITY_TAGS = ("_atom_site_symmetry_multiplicity", "_atom_site_site_symmetry_multiplicity")
SQUEEZED = 0.85  # of the sum of two atoms' radii
CLASHING = 0.7

Filled = tuple[Images, Operators]


def choose_setting(
    block: Block, listed: Listed, stated: list[Operators], cell: np.ndarray
) -> Filled:
    """The cell filled by the operators that are meant, given those from `find_operators`."""
    if not stated and set(block.texts(*MULTIPLICITY_TAGS)) - {"", "1"}:
        raise OrbifieldError("it gives site multiplicities above 1 but no symmetry")
    options = [(fill_cell(listed, each, cell), each) for each in stated or [from_triplets(())]]
    if len(options) == 2:
        return _choose_origin(block, listed, options, cell)
    if stated and (fuller := find_fuller(block, stated[0], cell)) is not None:
        return _complete(block, listed, options[0], fuller, cell)
    return options[0]


def has_multiplicities(
    block: Block, listed: Listed, images: Images, serials: Sequence[int] | None = None
) -> bool:
    """Whether each row, or each of `serials`, has as many images as the block says."""
    stated = block.texts(*MULTIPLICITY_TAGS)
    counts = np.bincount(images.rows, minlength=len(listed.labels)).tolist()
    return len(stated) > listed.serials[-1] and all(
        stated[serial].partition(".")[0] == str(count)
        for serial, count in zip(listed.serials, counts, strict=True)
        if serials is None or serial in serials
    )


def _borne_out(block: Block, listed: Listed, options: list[Filled]) -> Filled | None:
    """The only option that has the multiplicities, or Z formulas, or the formula's ratios."""
    contents = [Contents(block, listed, images) for images, _ in options]
    for verdicts in (
        [has_multiplicities(block, listed, images) for images, _ in options],
        [each.has_formula(each.z) for each in contents],
        [each.has_formula() for each in contents],
    ):
        if sum(verdicts) == 1:
            return options[verdicts.index(True)]
    return None


def _choose_origin(block: Block, listed: Listed, options: list[Filled], cell: np.ndarray) -> Filled:
    if chosen := _borne_out(block, listed, options):
        return chosen
    first, second = (_closest_contact(listed, images, cell) for images, _ in options)
    if min(first, second) < SQUEEZED * min(1, max(first, second)):
        return options[int(second > first)]
    if len({len(images.rows) for images, _ in options}) == 1 and math.isclose(
        first, second, rel_tol=1e-6
    ):
        return options[0]
    raise OrbifieldError(
        "its space group has two origin choices and nothing in the file tells which is meant: "
        "add ':1' or ':2' to the name, or list the operators"
    )


def _complete(
    block: Block, listed: Listed, as_listed: Filled, fuller: list[Operators], cell: np.ndarray
) -> Filled:
    """Choose between the listed operators and those of a name that has more.

    Some operators may be lost. Or the name may be left over from before the cell was filled.
    """
    options = []
    for operators in fuller:
        with suppress(OrbifieldError):  # unlike atoms fall on each other
            options.append((fill_cell(listed, operators, cell), operators))
    if any(len(images.rows) == len(as_listed[0].rows) for images, _ in options):
        return as_listed
    # In an asymmetric unit no row repeats another, or runs into an image.
    options = [each for each in options if (each[0].operators == 0).sum() == len(listed.labels)]
    if chosen := _borne_out(block, listed, [as_listed, *options]):
        return chosen
    options = [each for each in options if _closest_contact(listed, each[0], cell) > CLASHING]
    if options:
        return _choose_origin(block, listed, options, cell) if options[1:] else options[0]
    if Contents(block, listed, as_listed[0]).has_formula():
        return as_listed
    raise OrbifieldError(
        "it lists fewer symmetry operators than its space group has, and nothing in it tells "
        "which is right: list them all, or name the group that they form, such as 'P 1'"
    )


def _closest_contact(listed: Listed, images: Images, cell: np.ndarray) -> float:
    """The least distance between atoms that cannot be alternatives, over their radii."""
    radii = element_property("single_bond_radius")[ATOMIC_NUMBERS[listed.species[images.rows]]]
    fractions = images.positions @ np.linalg.inv(cell)
    filling = listed.occupancies[images.rows]
    closest = math.inf
    for site in np.flatnonzero(images.operators == 0)[:200]:
        steps = fractions - fractions[site]
        distances = np.linalg.norm((steps - np.rint(steps)) @ cell, axis=1)
        clashes = (filling + filling[site] > MAX_FILLING) & (distances > 0.05)
        closest = min(closest, (distances / (radii + radii[site]))[clashes].min(initial=math.inf))
    return closest
