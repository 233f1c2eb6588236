"""A few holes in a copper oxide destroy its Néel order. The tables of orders list no such oxide."""

import numpy as np

from orbifield.learning.flags import Flag, Level
from orbifield.properties.magnetism.chemistry import LATE_IONS, MAGNETIC_3D, OPEN_F, SALT
from orbifield.properties.magnetism.valence import find_valences
from orbifield.structures import Structures
from orbifield.structures.composition import element_fractions
from orbifield.structures.elements import SPECIES

LEAST_CHARGE = 2.055  # of Cu; La2-xSrxCuO4 is a superconductor from x = 0.055 on
STILL_ORDERED = 0.15  # not measured: some oxides with chains of Cu do order
HOLE_DOPED = Flag(Level.RULE, "by rule: a copper oxide with holes, which mostly has no order")


def is_hole_doped(batch: Structures) -> np.ndarray:
    """Whether it is an oxide with no magnetic ion but Cu, and that has a charge above 2."""
    found = batch.sum_sites((batch.elements == SPECIES["Cu"]).any(axis=1)) > 0
    rows = np.flatnonzero(found)
    fractions = element_fractions(batch[rows])
    has_others = fractions[:, [*MAGNETIC_3D, *LATE_IONS, *OPEN_F]].any(axis=1)
    found[rows] = is_oxide = (fractions[:, SPECIES["O"]] > SALT) & ~has_others
    if is_oxide.any():
        ions = find_valences(fractions[is_oxide])
        found[rows[is_oxide]] = ions.charges[ions.numbers == SPECIES["Cu"]] > LEAST_CHARGE
    return found
