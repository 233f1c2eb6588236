"""The 4f moments that the DFT data lacks: Hund's rules, and each ion's likely valence.

Arrays have a column for each element from La to Lu.
"""

from typing import NamedTuple

import numpy as np

from orbifield.properties.magnetism.chemistry import formal_charges, ramp, saltiness
from orbifield.structures.elements import SPECIES, parse_elements

LANTHANIDES = slice(SPECIES["La"], SPECIES["Lu"] + 1)
CE, SM, EU, YB = (SPECIES[symbol] - SPECIES["La"] for symbol in ("Ce", "Sm", "Eu", "Yb"))
# In a metal rich in these, Ce loses its local moment, and Yb and then Eu become trivalent.
LATE_METALS = parse_elements("Mn Fe Co Ni Tc Ru Rh Pd Re Os Ir Pt")


def hunds_moment(electrons: np.ndarray) -> np.ndarray:
    """gJ in μB of a free ion with so many 4f electrons."""
    unpaired = np.minimum(electrons, 14 - electrons)
    spin, orbit = unpaired / 2, unpaired * (7 - unpaired) / 2
    total = np.where(electrons < 7, orbit - spin, orbit + spin)
    gj = 1.5 * total + (spin * (spin + 1) - orbit * (orbit + 1)) / (2 * (total + 1))
    return gj * (total > 0)


_ELECTRONS = np.arange(15) + (np.arange(15) == EU)  # trivalent, but Eu has a moment only as Eu²⁺
FREE_IONS = hunds_moment(_ELECTRONS)
# A 4f spin opposes a 3d neighbour's. The moment of a light ion opposes its own spin.
ALONG_3D = np.where(_ELECTRONS < 7, 1.0, -1.0)


class Ions(NamedTuple):
    local: np.ndarray  # the share of each element's atoms that have the free ion's moment
    uncertainty: np.ndarray  # of that share


def find_ions(fractions: np.ndarray, cerium_spins: np.ndarray) -> Ions:
    """`cerium_spins` are in μB a Ce atom, by DFT: it does know the valence of Ce in a salt."""
    salt, late = saltiness(fractions), fractions[:, LATE_METALS].sum(axis=1)
    metal, trivalent = 1 - salt, _trivalent_share(fractions, salt > 0)
    local, uncertainty = np.ones((len(salt), 15)), np.zeros((len(salt), 15))
    local[:, CE] = salt * ramp(cerium_spins, 0.15, 0.6) + metal * (1 - ramp(late, 0.3, 0.5))
    local[:, SM] = salt * trivalent + metal
    local[:, EU] = salt * (1 - trivalent) + metal * (1 - ramp(late, 0.6, 0.8))
    local[:, YB] = salt * trivalent + metal * ramp(late, 0.3, 0.5)
    uncertainty[:, CE] = metal * local[:, CE]  # the Kondo effect may screen it
    uncertainty[:, SM] = local[:, SM]  # its next multiplet mixes in, and lowers the moment
    uncertainty[:, EU] = metal * ramp(late, 0.2, 0.5)
    uncertainty[:, YB] = metal
    return Ions(local, uncertainty)


def _trivalent_share(fractions: np.ndarray, is_salt: np.ndarray) -> np.ndarray:
    """Of Sm, Eu and Yb, if they balance the commonest charges of the other ions."""
    variable = SPECIES["La"] + np.array([SM, EU, YB])
    amounts, shares = fractions[:, variable].sum(axis=1), np.ones(len(fractions))
    rows = np.flatnonzero(is_salt & (amounts > 0))
    if len(rows):
        owners, numbers, terms, charges = formal_charges(fractions[rows])
        others = np.bincount(owners, terms * charges[:, 1] * ~np.isin(numbers, variable))
        shares[rows] = ramp(-others / amounts[rows], 2, 3)
    return shares
