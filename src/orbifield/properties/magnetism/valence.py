"""Oxidation states in a salt, from its formula.

Every cation starts at its lowest usual charge. Electrons are then taken away in the order of their
redox potentials until the charges balance, so the last couple may be left with a mixed valence.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from orbifield.descriptors.composition.charges import assign_charges
from orbifield.descriptors.fingerprint.chemistry import NUMBERS, properties
from orbifield.structures import Structures
from orbifield.structures.elements import SPECIES

# The lowest charge, and the potential of each further step: roughly in volts against lithium in an
# oxide. They are model-labelled, as recalled from battery chemistry. Only their order matters.
_LADDERS = {
    "Ti": (2, 0.3, 1.5),
    "V": (2, 1.2, 2.6, 3.4),
    "Cr": (2, 1.3, 4.2, 4.3, 4.3),
    "Mn": (2, 3.2, 3.9, 4.9, 4.9, 5.0),
    "Fe": (2, 2.8, 4.5, 5.1, 5.1),
    "Co": (2, 4.0, 4.6),
    "Ni": (2, 4.1, 4.7),
    "Cu": (1, 3.0, 4.4),
    "Nb": (2, 0.4, 0.9, 1.4),
    "Mo": (2, 0.7, 1.8, 2.4, 2.9),
    "Tc": (3, 2.0, 3.3, 3.5, 3.5),
    "Ru": (2, 2.0, 2.7, 3.7, 4.4, 4.8),
    "Rh": (3, 3.8, 4.8),
    "Pd": (2, 4.3, 4.3),
    "Ag": (1, 4.8, 4.9),
    "Ta": (3, 0.6, 1.0),
    "W": (2, 0.7, 1.1, 1.8, 2.1),
    "Re": (3, 1.7, 2.5, 3.1, 3.4),
    "Os": (3, 2.0, 2.7, 3.6, 4.0, 4.6),
    "Ir": (3, 3.1, 3.8, 4.5),
    "Pt": (2, 3.3, 3.3),
    "Au": (1, 3.8, 3.8),
    "Ce": (3, 3.5),
    "Pr": (3, 4.7),
    "Sm": (2, 0.1),
    "Eu": (2, 1.9),
    "Tb": (3, 4.7),
    "Yb": (2, 0.2),
    "U": (3, 0.8, 2.5, 2.9),
    "Np": (3, 1.6, 3.3, 3.6),
    "Pu": (3, 2.3, 4.0, 4.2),
    # Lone pairs, which are lost two electrons at a time
    "In": (1, 1.4, 1.4),
    "Tl": (1, 3.8, 3.8),
    "Ge": (2, 1.4, 1.4),
    "Sn": (2, 2.2, 2.2),
    "Pb": (2, 4.3, 4.3),
    "As": (3, 3.1, 3.1),
    "Sb": (3, 3.1, 3.1),
    "Bi": (3, 4.7, 4.7),
    "S": (4, 2.3, 2.3),
    "Se": (4, 4.1, 4.1),
    "Te": (4, 3.7, 3.7),
    "I": (5, 4.6, 4.6),
}
# Past these potentials the anion gives up electrons itself, as in a disulfide or a peroxide.
_ANION_LIMITS = {"Te": 1.6, "Se": 1.8, "I": 1.8, "S": 2.9, "Br": 3.5, "N": 3.9, "Cl": 4.2}
POTENTIALS = np.arange(54) / 10


class Valences(NamedTuple):
    """A term is one element of one formula."""

    owners: np.ndarray  # each term's formula
    numbers: np.ndarray
    shares: np.ndarray  # of the formula's atoms
    charges: np.ndarray
    potential: np.ndarray  # for each formula, that of the last electron taken
    excess: np.ndarray  # for each formula, the charge an atom that no usual valence balances

    def terms_of(self, structures: Structures) -> np.ndarray:
        """The term of each site's main element, if these are the formulas of the structures."""
        wanted = structures.owners * len(NUMBERS) + structures.numbers
        return np.searchsorted(self.owners * len(NUMBERS) + self.numbers, wanted)


def find_valences(fractions: np.ndarray) -> Valences:
    """`fractions` are atomic, by atomic number. For a metal the charges mean nothing."""
    owners, numbers = fractions.nonzero()
    shares, starts = fractions[owners, numbers], owners.searchsorted(np.arange(len(fractions)))
    usual = assign_charges(starts, owners, numbers, shares)[:, 1]
    ladders, limits = _tables()
    is_anion = usual < 0
    is_variable = ~is_anion & (ladders[numbers, -1] > 0)
    variable = np.zeros((len(fractions), len(ladders)))
    variable[owners, numbers] = shares * is_variable
    fixed = np.add.reduceat(shares * usual * ~is_variable, starts)
    net = fixed[:, None] + variable @ ladders  # at each of the potentials
    limit = np.minimum.reduceat(np.where(is_anion, limits[numbers], limits.max()), starts)
    step = np.minimum((net < -1e-6).sum(axis=1), limit).clip(1)
    rows = np.arange(len(fractions))
    before, rise = net[rows, step - 1], net[rows, step] - net[rows, step - 1]
    part = (-before / (rise + 1e-12)).clip(0, 1)
    low, high = ladders[numbers, step[owners] - 1], ladders[numbers, step[owners]]
    charges = np.where(is_variable, (low + part[owners] * (high - low)).round(4), usual)
    return Valences(owners, numbers, shares, charges, POTENTIALS[step], before + part * rise)


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """By atomic number: a cation's charge at each potential, and an anion's last potential."""
    ladders = np.zeros((len(NUMBERS), len(POTENTIALS)))
    for symbol, (lowest, *steps) in _LADDERS.items():
        ladders[SPECIES[symbol]] = lowest + np.searchsorted(steps, POTENTIALS + 0.01)
    limits = np.full(len(NUMBERS), len(POTENTIALS) - 1)
    for symbol, limit in _ANION_LIMITS.items():
        limits[SPECIES[symbol]] = round(10 * limit)
    return ladders, limits


def d_electrons(numbers: np.ndarray, charges: np.ndarray) -> np.ndarray:
    """Of transition-metal ions."""
    return (properties()["group"][numbers] - charges).clip(0, 10)


def unpaired_electrons(numbers: np.ndarray, charges: np.ndarray) -> np.ndarray:
    """Of transition-metal ions: high spin in the 3d row, and low spin in the others."""
    count = d_electrons(numbers, charges)
    low_spin = np.interp(count, (0, 3, 6, 7, 8, 9, 10), (0, 3, 0, 1, 0, 1, 0))
    return np.where(numbers <= SPECIES["Zn"], np.minimum(count, 10 - count), low_spin)
