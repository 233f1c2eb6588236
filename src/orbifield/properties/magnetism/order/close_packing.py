"""Close-packed transition-metal alloys are ferromagnets only if their d band is full enough.

In fcc and hcp alloys the exchange changes its sign near 8.3 valence electrons an atom, just under
the Invar alloys. DFT runs that begin with parallel spins miss this, and few measured rows show it.
"""

import numpy as np

from orbifield.descriptors.fingerprint.chemistry import properties
from orbifield.properties.magnetism.cells import MagneticCells
from orbifield.properties.magnetism.chemistry import ramp
from orbifield.properties.magnetism.order.formula_evidence import marks
from orbifield.structures.elements import SPECIES

FILLED = 8.15, 8.45  # electrons an atom, between which the rule fades out
BODY_CENTRED = 12.4, 13.3  # the Voronoi cells of fcc and hcp have 12 faces, and those of bcc 14
_METALS = "V Cr Mn Fe Co Ni Cu Nb Mo Ru Rh Pd W Re Os Ir Pt"


def lacks_electrons(fractions: np.ndarray) -> np.ndarray:
    """From 0 to 1: how surely it is such an alloy, and no ferromagnet if it is close-packed."""
    own = fractions[:, : len(marks(_METALS))] * marks(_METALS)
    share = own.sum(axis=1)
    electrons = own @ properties()["group"] / (share + 1e-12)
    return ramp(share, 0.85, 0.93) * (1 - ramp(electrons, *FILLED))


def is_close_packed(found: MagneticCells) -> np.ndarray:
    """From 0 to 1 for each cell, by the faces of its metal atoms."""
    graph = found.graph
    is_metal = marks(_METALS)[graph.numbers]
    faces = 6 * graph.features[:, -1]
    return 1 - ramp(
        found.atoms @ (is_metal * faces) / (found.atoms @ is_metal + 1e-9), *BODY_CENTRED
    )


def is_austenite(fractions: np.ndarray) -> np.ndarray:
    """From 0 to 1: whether a steel, of which only the formula is known, is fcc when cold.

    The two lines are those of Schaeffler's diagram, towards martensite and towards ferrite.
    """
    fe, ni, mn, cr, mo, si = (
        fractions[:, SPECIES[s]] for s in ("Fe", "Ni", "Mn", "Cr", "Mo", "Si")
    )
    nickel, chromium = ni + 0.7 * mn, cr + mo + 0.75 * si
    no_martensite = ramp(nickel + 0.8 * chromium, 0.19, 0.22)
    return ramp(fe, 0.3, 0.4) * no_martensite * (1 - ramp(1.1 * chromium - nickel, 0.13, 0.18))
