"""Sums and percentages of substances, each given as its atoms."""

from collections.abc import Iterable, Sequence
from typing import Literal

from orbifield.errors import OrbifieldError
from orbifield.structures.elements import ATOMIC_NUMBERS, SPECIES, element_property
from orbifield.structures.formulas.grammar import ORGANIC_CATIONS

Amounts = Literal["at", "wt"] | None
Counts = dict[str, float]  # by symbol

ANIONS = frozenset(["O", "S", "Se", "Te", "F", "Cl", "Br", "I", "N", "H", "D"])
ROUNDING = 0.0101  # by which printed shares may miss their whole
MEASURED = 0.025  # and measured ones, which are known to be percentages
WHICH_PERCENT = "give --amounts wt or --amounts at (in Python, amounts='wt' or 'at')"


def is_near(total: float, whole: float, tolerance: float = ROUNDING) -> bool:
    return abs(total - whole) <= tolerance * whole


def is_whole(total: float, tolerance: float = ROUNDING) -> bool:
    """Whether shares with this sum are fractions or percentages."""
    return is_near(total, 1, tolerance) or is_near(total, 100, tolerance)


def add_up(shares: Iterable[tuple[Counts, float]]) -> Counts:
    total: Counts = {}
    for atoms, share in shares:
        for symbol, count in atoms.items():
            total[symbol] = total.get(symbol, 0.0) + share * count
    return total


def expand_cations(atoms: Counts) -> Counts:
    return add_up((ORGANIC_CATIONS.get(name, {name: 1}), count) for name, count in atoms.items())


def size(atoms: Counts) -> float:
    return sum(atoms.values())


def scaled(atoms: Counts, total: float) -> Counts:
    """The same composition with so many atoms."""
    return add_up([(atoms, total / (size(atoms) or 1))])


def is_compound(atoms: Counts) -> bool:
    """Whether it is counted in formula units, as a salt or a carbide is, and an alloy is not."""
    if len(atoms) < 2 or is_near(size(atoms), 1):
        return False
    *others, last = atoms
    is_carbide = last == "C" and len(others) == 1 and others[0] not in ("P", "B")
    is_pnictide = last in ("P", "As", "Sb") and others[0] not in ("B", "C", "Si", "Bi")
    n_anions = sum(count for symbol, count in atoms.items() if symbol in ANIONS)
    return is_carbide or is_pnictide or n_anions >= 0.2 * size(atoms)


def molar_mass(atoms: Counts) -> float:
    masses = element_property("mass")
    mass = sum(
        count * float(masses[ATOMIC_NUMBERS[SPECIES[symbol]]]) * (2 if symbol == "D" else 1)
        for symbol, count in expand_cations(atoms).items()
    )
    if not mass > 0:
        raise OrbifieldError("has a part with no known mass: write its atoms")
    return mass


def from_percent(substances: Sequence[Counts], shares: Sequence[float | None], unit: str) -> Counts:
    """Mix by "wt", "at" or "mol". A share of None is the balance.

    An alloy comes out in atomic percent, and a mixture with compounds as one mole of them.
    """
    given = sum(share or 0 for share in shares)
    has_balance = None in shares
    if given >= 100 if has_balance else not is_whole(given, MEASURED):
        raise OrbifieldError("has percentages that do not add up to 100")
    moles = [100 - given if share is None else share for share in shares]
    is_alloy = not any(map(is_compound, substances))
    if is_alloy and unit != "mol":
        substances = [scaled(atoms, 1) for atoms in substances]
    if unit == "wt":
        moles = [mass / molar_mass(atoms) for atoms, mass in zip(substances, moles, strict=True)]
    mixed = add_up(zip(substances, moles, strict=True))
    if all(is_near(size(atoms), 1) for atoms in substances):
        return scaled(mixed, 100) if unit == "wt" else mixed
    return add_up([(mixed, 1 / sum(moles))])
