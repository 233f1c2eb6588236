"""Which compositions are alloys of transition metals, and which of those are austenitic steels.

DFT at 0 K prefers bcc for all iron alloys, so the structure and the magnetic order share this rule.
`fractions` are atomic, by atomic number.
"""

import numpy as np

from orbifield.properties.ramp import ramp
from orbifield.structures.elements import FAMILIES, SPECIES, parse_elements

METALS = parse_elements("V Cr Mn Fe Co Ni Cu Nb Mo Ru Rh Pd W Re Os Ir Pt")
TOO_LARGE = [*FAMILIES["rare-earths"], *FAMILIES["actinides"]]  # to dissolve: they form compounds


def is_alloy(fractions: np.ndarray) -> np.ndarray:
    """From 0 to 1: whether it is made of `METALS`, and of little else."""
    share, large = fractions[:, METALS].sum(axis=1), fractions[:, TOO_LARGE].sum(axis=1)
    return ramp(share, 0.85, 0.93) * (1 - ramp(large, 0.01, 0.03))


def is_austenite(fractions: np.ndarray) -> np.ndarray:
    """From 0 to 1: whether it is an iron alloy that stays fcc when it is cooled.

    As in Schaeffler's diagram, one line is towards martensite and one towards ferrite. Martensite
    ends near 28% of Ni, near 16% of Mn, and just short of the steel with 18% Cr and 8% Ni.
    """
    fe, ni, mn, cr, mo, si = (
        fractions[:, SPECIES[s]] for s in ("Fe", "Ni", "Mn", "Cr", "Mo", "Si")
    )
    chromium = cr + mo + 0.75 * si
    no_martensite = ramp(ni + 1.8 * mn + 1.2 * chromium, 0.27, 0.30)
    no_ferrite = 1 - ramp(1.1 * chromium - ni - 0.7 * mn, 0.13, 0.18)
    return is_alloy(fractions) * ramp(fe, 0.3, 0.4) * no_martensite * no_ferrite
