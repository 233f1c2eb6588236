"""Hold a filled cell against what its CIF block says of it."""

import math

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.elements import ATOMIC_NUMBERS, SPECIES, SYMBOLS, element_property
from orbifield.structures.io.cif.orbits import Images, Listed
from orbifield.structures.io.cif.syntax import Block
from orbifield.structures.io.species import formula_terms

MULTIPLICITY_TAGS = ("_atom_site_symmetry_multiplicity", "_atom_site_site_symmetry_multiplicity")
SHORTFALL = 0.95  # of the amount that the formula asks for
SQUEEZED = 0.85  # of the sum of two atoms' radii


def stated_formula(block: Block) -> dict[str, float]:
    formula: dict[str, float] = {}
    for symbol, amount in formula_terms(block.text("_chemical_formula_sum")):
        formula[symbol] = formula.get(symbol, 0) + amount
    return formula


def formula_units(block: Block) -> float:
    """Z, or NaN where it is not given."""
    text = block.text("_cell_formula_units_z")
    return float(text) if text.isdecimal() and len(text) < 10 else math.nan


def _amounts(block: Block, listed: Listed, images: Images) -> dict[str, tuple[float, float]]:
    """What the cell and the formula hold of each element but hydrogen, which often has no sites."""
    found = np.bincount(listed.species[images.rows], listed.occupancies[images.rows], len(SYMBOLS))
    return {
        symbol: (float(found[SPECIES[symbol]]), amount)
        for symbol, amount in stated_formula(block).items()
        if symbol not in ("H", "D", "T") and amount > 0
    }


def check_formula(block: Block, listed: Listed, images: Images, units: float, doubt: str) -> None:
    """Refuse a cell that lacks atoms of its formula, of which it holds at least `units`."""
    amounts = _amounts(block, listed, images)
    units = max([units, *(found / stated for found, stated in amounts.values() if stated >= 0.5)])
    for symbol, (found, stated) in amounts.items():
        if found < min(SHORTFALL * units * stated, units * stated - 0.9):
            raise OrbifieldError(
                f"its cell has {found:g} {symbol} where its formula asks for {units * stated:g}, "
                f"and {doubt}"
            )


def choose_origin(block: Block, listed: Listed, options: list[Images], cell: np.ndarray) -> int:
    """Which of two origin choices the multiplicities, the formula or the bond lengths bear out."""
    stated = block.texts(*MULTIPLICITY_TAGS)
    verdicts = [[list(map(str, np.bincount(images.rows))) == stated for images in options]]
    ratios = [[a / b for a, b in _amounts(block, listed, images).values()] for images in options]
    if ratios[0]:
        units = formula_units(block)
        verdicts.append([np.allclose(ratio, units, rtol=0.03) for ratio in ratios])
        verdicts.append([np.allclose(ratio, ratio[0], rtol=0.03) for ratio in ratios])
    for verdict in verdicts:
        if sum(verdict) == 1:
            return verdict.index(True)
    first, second = (_closest_contact(listed, images, cell) for images in options)
    if min(first, second) < SQUEEZED * min(1, max(first, second)):
        return int(second > first)
    if len(options[0].rows) == len(options[1].rows) and math.isclose(first, second, rel_tol=1e-6):
        return 0
    raise OrbifieldError(
        "its space group has two origin choices and nothing in the file tells which is meant: "
        "add ':1' or ':2' to the name, or list the operators"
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
        rivals = (filling + filling[site] > 1.02) & (distances > 0.05)
        closest = min(closest, (distances / (radii + radii[site]))[rivals].min(initial=math.inf))
    return closest
