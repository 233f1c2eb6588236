"""The 4f moments that the DFT data lacks: Hund's rules, and each ion's likely valence.

Arrays have a column for each element from La to Lu.
"""

from typing import NamedTuple

import numpy as np

from orbifield.properties.magnetism.chemistry import saltiness
from orbifield.properties.magnetism.valence import Valences
from orbifield.properties.ramp import ramp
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


COUNTS = np.arange(15)  # of 4f electrons, which are also those of each trivalent ion
MOMENTS = hunds_moment(COUNTS)
FREE_IONS = MOMENTS[COUNTS + (COUNTS == EU)]  # trivalent, but Eu has a moment only as Eu²⁺
# A 4f spin opposes a 3d neighbour's. The moment of a light ion opposes its own spin.
ALONG_3D = np.where(COUNTS < EU, 1.0, -1.0)
# (g - 1)² J (J + 1), to which the ordering temperature of a rare-earth metal is proportional
DE_GENNES = np.array(
    [0, 0.18, 0.8, 1.84, 3.2, 4.46, 15.75, 15.75, 10.5, 7.08, 4.5, 2.55, 1.17, 0.32, 0]
)
# In a salt, crystal fields outweigh the exchange, and leave this share of gJ. Each is the median
# over MAGNDATA's salts, or 0.5 where it has none.
IN_CRYSTAL_FIELD = np.array(
    [1, 0.18, 0.1, 0.52, 0.5, 0.86, 0.95, 0.96, 0.77, 0.8, 0.52, 0.62, 0.31, 0.25, 1]
)


class Shells(NamedTuple):
    moments: np.ndarray  # in μB, the mean over each element's atoms
    uncertainty: np.ndarray  # as a share of the free ion's moment

    @property
    def local(self) -> np.ndarray:
        """The share of each element's atoms that have a 4f moment."""
        return (self.moments / (FREE_IONS + 1e-300)).clip(max=1)


def find_shells(fractions: np.ndarray, ions: Valences) -> Shells:
    """In a salt the balance of charges sets the valence, and in a metal the partners do."""
    salt, late = saltiness(fractions), fractions[:, LATE_METALS].sum(axis=1)
    metal, terms = 1 - salt, (ions.numbers >= LANTHANIDES.start) & (ions.numbers < LANTHANIDES.stop)
    columns = ions.numbers[terms] - LANTHANIDES.start
    in_salt, in_metal = np.zeros((len(salt), 15)), np.tile(FREE_IONS, (len(salt), 1))
    electrons = columns + 3 - ions.charges[terms]
    in_salt[ions.owners[terms], columns] = np.interp(electrons, COUNTS, MOMENTS)
    in_metal[:, CE] *= 1 - ramp(late, 0.3, 0.5)
    in_metal[:, EU] *= 1 - ramp(late, 0.6, 0.8)
    in_metal[:, YB] *= ramp(late, 0.3, 0.5)
    moments = salt[:, None] * in_salt + metal[:, None] * in_metal
    uncertainty = np.zeros_like(moments)
    uncertainty[:, CE] = metal * moments[:, CE] / FREE_IONS[CE]  # the Kondo effect may screen it
    uncertainty[:, SM] = moments[:, SM] / FREE_IONS[SM]  # its next multiplet mixes in
    uncertainty[:, EU] = metal * ramp(late, 0.2, 0.5)
    uncertainty[:, YB] = metal
    return Shells(moments, uncertainty)
