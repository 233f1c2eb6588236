"""Two kinds of doped salt have moments but no order. The tables of orders list neither."""

import numpy as np

from orbifield.learning.data.targets import is_among
from orbifield.learning.flags import Flag, Level
from orbifield.properties.magnetism.chemistry import OPEN_F, SALT
from orbifield.properties.magnetism.valence import Valences, find_valences, unpaired_electrons
from orbifield.structures import Structures
from orbifield.structures.composition import element_fractions
from orbifield.structures.elements import FAMILIES, SPECIES, parse_elements

HARD_ANIONS = parse_elements("O F Cl")  # with others, free carriers may couple distant moments
LEAST_CHARGE = 2.055  # of Cu; La2-xSrxCuO4 is a superconductor from x = 0.055 on
MOST_DILUTE = 0.035  # of the atoms but H: under the share at which superexchange percolates
TRACE = 1e-4  # a smaller share is rounding
STILL_ORDERED = 0.15  # not measured: it allows for chains of Cu, and for clusters of a dopant
HOLE_DOPED = Flag(Level.RULE, "by rule: a copper oxide with holes, which mostly has no order")
DILUTE = Flag(Level.RULE, "by rule: a salt whose magnetic ions are too dilute to order")


def find_unordered(batch: Structures) -> dict[Flag, np.ndarray]:
    """For each rule, whether it holds."""
    fractions = element_fractions(batch)
    has_holes, is_dilute = np.zeros((2, len(batch)), bool)
    if len(rows := np.flatnonzero(fractions[:, HARD_ANIONS].sum(axis=1) > SALT)):
        salts = fractions[rows]
        ions = find_valences(salts)
        shares, is_cu = ions.shares * _has_moment(ions), ions.numbers == SPECIES["Cu"]
        magnetic = np.bincount(ions.owners, shares)
        is_alone = np.bincount(ions.owners, shares * ~is_cu) < TRACE
        is_oxidised = np.bincount(ions.owners, ions.charges * is_cu) > LEAST_CHARGE
        has_holes[rows] = is_alone & is_oxidised & (salts[:, SPECIES["O"]] > SALT)
        is_few = magnetic < MOST_DILUTE * (1 - salts[:, SPECIES["H"]])
        is_dilute[rows] = is_few & (magnetic > TRACE)
    return {HOLE_DOPED: has_holes, DILUTE: is_dilute}


def _has_moment(ions: Valences) -> np.ndarray:
    """For each term, the share of its ions that have an open d or f shell."""
    noble_gas = np.where(ions.numbers > SPECIES["Rn"], SPECIES["Rn"], SPECIES["Xe"])
    f_electrons = ions.numbers - noble_gas - ions.charges
    of_f = np.minimum(f_electrons, 14 - f_electrons) * is_among(ions.numbers, OPEN_F)
    of_d = unpaired_electrons(ions.numbers, ions.charges)
    return (of_f + of_d * is_among(ions.numbers, FAMILIES["transition-metals"])).clip(0, 1)
