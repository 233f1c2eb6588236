"""What a composition alone says about a magnet. `fractions` are atomic, by atomic number."""

import numpy as np

from orbifield.descriptors.composition.charges import assign_charges
from orbifield.properties.ramp import ramp
from orbifield.structures.elements import SPECIES, parse_elements

TESLA = 11.654064  # μ0·μB in T·Å³
ANIONS = parse_elements("N O F S Cl Se Br Te I")
MAGNETIC_3D = parse_elements("Cr Mn Fe Co Ni")
OPEN_F = [*range(SPECIES["Ce"], SPECIES["Lu"]), *range(SPECIES["U"], SPECIES["No"])]
EARLY_METALS = parse_elements("Ti V Nb Mo Ta W Re")  # whose highest charge empties the d shell
LATE_IONS = parse_elements("Tc Ru Rh Os Ir")
# The share of anions between which a metal with interstitial atoms turns into a salt
METAL, SALT = 0.26, 0.40


def saltiness(fractions: np.ndarray) -> np.ndarray:
    """1 for an oxide, halide, chalcogenide or nitride, and 0 for a metal."""
    return ramp(fractions[:, ANIONS].sum(axis=1), METAL, SALT)


def can_be_magnetic(fractions: np.ndarray) -> np.ndarray:
    """Whether it has a 3d magnet, a 4f or 5f element, or in a salt any ion with an open d shell."""
    found = fractions[:, MAGNETIC_3D + OPEN_F].sum(axis=1) > 0
    has_d = fractions[:, [*EARLY_METALS, *LATE_IONS, SPECIES["Cu"]]].any(axis=1)
    rows = np.flatnonzero(~found & has_d & (saltiness(fractions) > 0))
    if len(rows):
        owners, numbers, terms, charges = formal_charges(fractions[rows])
        # The net charge if early metals had lost all their d electrons, and Cu none
        closed = np.where(np.isin(numbers, EARLY_METALS), charges[:, 2], charges[:, 1])
        net = np.bincount(owners, terms * closed)
        has = fractions[rows] > 0
        found[rows] = (
            has[:, LATE_IONS].any(axis=1)
            | (has[:, EARLY_METALS].any(axis=1) & (net > 0.01))
            | (has[:, SPECIES["Cu"]] & (net < -0.01))
        )
    return found


def formal_charges(fractions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each term's row, element and fraction, and its lowest, commonest and highest charge."""
    owners, numbers = fractions.nonzero()
    terms, starts = fractions[owners, numbers], owners.searchsorted(np.arange(len(fractions)))
    return owners, numbers, terms, assign_charges(starts, owners, numbers, terms)
