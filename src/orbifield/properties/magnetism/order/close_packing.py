"""Close-packed transition-metal alloys are ferromagnets only if their d band is full enough.

In fcc and hcp alloys the exchange changes its sign near 8.3 valence electrons an atom, just under
the Invar alloys. DFT runs that begin with parallel spins miss this, and few measured rows show it.
"""

import numpy as np

from orbifield.descriptors.fingerprint.chemistry import properties
from orbifield.learning.data.targets import is_among
from orbifield.properties.alloys import METALS, is_alloy
from orbifield.properties.magnetism.cells import MagneticCells
from orbifield.properties.ramp import ramp

FILLED = 8.15, 8.45  # electrons an atom, between which the rule fades out
BODY_CENTRED = 12.4, 13.3  # the Voronoi cells of fcc and hcp have 12 faces, and those of bcc 14


def lacks_electrons(fractions: np.ndarray) -> np.ndarray:
    """From 0 to 1: how surely it is such an alloy, and no ferromagnet if it is close-packed."""
    own = fractions[:, METALS]
    electrons = own @ properties()["group"][METALS] / (own.sum(axis=1) + 1e-12)
    return is_alloy(fractions) * (1 - ramp(electrons, *FILLED))


def is_close_packed(found: MagneticCells) -> np.ndarray:
    """From 0 to 1 for each cell, by the faces of its metal atoms."""
    graph = found.graph
    is_metal = 1.0 * is_among(graph.numbers, METALS)
    faces = 6 * graph.features[:, -1]
    return 1 - ramp(
        found.atoms @ (is_metal * faces) / (found.atoms @ is_metal + 1e-9), *BODY_CENTRED
    )
