"""Whether a compound's uranium is U(VI), which has no moment."""

import numpy as np

from orbifield.geometry.neighbours import find_pairs
from orbifield.learning.data.targets import Target
from orbifield.learning.flags import Flag, Level
from orbifield.learning.model.answer import Answer
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts
from orbifield.structures.elements import SPECIES, element_property

# Usual charges beside oxygen or fluorine, where the group does not give them
_BY_CHARGE = {
    -3: "N",
    -2: "O",
    -1: "F Cl Br I",
    0: "U",
    1: "Ag Tl",
    2: "Mn Co Ni Cu Pd Pt Pb",
    3: "Cr Fe Au Rh Bi",
    4: "Ru Os Ir Th Np Pu Se Te",
    6: "S",
}
_CHARGES = {symbol: charge for charge, some in _BY_CHARGE.items() for symbol in some.split()}
# These often carry a moment in a salt. Ti, V, Mo, W and Re are taken to have an empty d shell.
_MAGNETIC = "Cr Mn Fe Co Ni Cu Ru Rh Os Ir Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Np Pu Am Cm"
NO_MOMENT = Flag(Level.RULE, "by rule: likely U(VI), which has no 5f electron and so no moment")
OTHER_IONS = Flag(Level.BLANK, "no answer: likely U(VI), so only its other ions could order")


def has_uranium(batch: Structures) -> np.ndarray:
    return batch.sum_sites((batch.elements == SPECIES["U"]).any(axis=1)) > 0


def overrule_hexavalent(
    answer: Answer, target: Target, batch: Structures, is_usable: np.ndarray
) -> None:
    """Training had next to no U(VI) compound, so the model's own answer says nothing about one."""
    rows = np.flatnonzero(is_usable & has_uranium(batch))
    rows = rows[is_hexavalent(batch[rows])]
    answer.prediction.value[rows] = np.array(target.classes) == "PM"
    answer.flags.replace(rows, NO_MOMENT)
    answer.withdraw(rows[has_other_moments(batch[rows])], OTHER_IONS)


def has_no_moment(batch: Structures) -> np.ndarray:
    """Whether it has U(VI), and no other ion that may be magnetic."""
    found = has_uranium(batch)
    if len(rows := np.flatnonzero(found)):
        found[rows] = is_hexavalent(batch[rows]) & ~has_other_moments(batch[rows])
    return found


def has_other_moments(batch: Structures) -> np.ndarray:
    """Whether a salt has an ion besides uranium that may be magnetic."""
    amounts = element_amounts(batch)[:, [SPECIES[symbol] for symbol in _MAGNETIC.split()]]
    return amounts.sum(axis=1) > 0


def is_hexavalent(batch: Structures) -> np.ndarray:
    """Whether a uranyl group, or the balance of charges in an oxide or halide, implies U(VI)."""
    group = np.nan_to_num(element_property("group"), nan=3)
    charges = np.where(group > 10, group - 10, group)
    charges[[SPECIES[symbol] for symbol in _CHARGES]] = list(_CHARGES.values())
    amounts = element_amounts(batch, len(charges))
    uranium = amounts[:, SPECIES["U"]]
    oxidised = amounts[:, [SPECIES[symbol] for symbol in ("O", "F", "Cl")]].any(axis=1)
    hexavalent = (uranium > 0) & oxidised & (-(amounts @ charges) > 5.75 * uranium)
    is_open = (uranium > 0) & (amounts[:, SPECIES["O"]] > 0) & ~hexavalent
    candidates = np.flatnonzero(is_open & ~batch.is_formula)
    if len(candidates) == 0:
        return hexavalent
    part = batch[candidates]
    centre, neighbour, _ = find_pairs(part.positions, part.cells, part.pbc, part.offsets, 1.9)
    uranyl = np.bincount(centre, part.numbers[neighbour] == SPECIES["O"], len(part.numbers)) >= 2
    hexavalent[candidates] = part.sum_sites((part.numbers == SPECIES["U"]) & ~uranyl) == 0
    return hexavalent
