"""The exchange between the transition-metal ions of a salt, by the Goodenough-Kanamori rules.

A path leads from one ion over an anion to another. Electrons hop along it between the ions' σ (eg)
and π (t2g) orbitals, as far as the angle at the anion lets them. A hop between two half-filled
orbitals favours opposed spins. One into an empty orbital favours parallel spins, more weakly.
Bonds are Voronoi faces, so nothing depends on the scale of the cell.
"""

from typing import NamedTuple

import numpy as np

from orbifield.geometry.voronoi import Faces
from orbifield.learning.data.targets import is_among
from orbifield.properties.magnetism.chemistry import ANIONS
from orbifield.properties.magnetism.valence import Valences, d_electrons, unpaired_electrons
from orbifield.structures import Structures
from orbifield.structures.batch import join_ranges
from orbifield.structures.elements import FAMILIES, SPECIES

OCTAHEDRAL, LEAST_ANGLE = 4 * np.pi / 6, 0.7  # solid angles of a bond, in sr
LEAST_SPIN = 0.15  # μB, for an ion to count as magnetic
# Against 1 for a straight path between two half-filled σ shells
SIGMA_PI, PI_PI, INTO_EMPTY, RIGHT_ANGLE, DOUBLE_EXCHANGE = 0.2, 0.08, 0.3, 0.15, 1.5
WIDE_ORBITALS = 2.0  # the factor on the π hops of a 4d or 5d ion


class Exchange(NamedTuple):
    """The paths of a batch, and its ions."""

    first: np.ndarray  # each path's two sites, which are the same for an ion and its own image
    second: np.ndarray
    couplings: np.ndarray  # positive if the path favours opposed spins
    spins: np.ndarray  # for each site, its unpaired electrons; 0 unless it is such an ion
    coordination: np.ndarray  # for each site, its anions; 0 likewise


def find_exchange(
    cells: Structures, faces: Faces, sizes: np.ndarray, ions: Valences, is_salt: np.ndarray
) -> Exchange:
    """For ordered cells. `sizes` are each site's DFT spin, which tells high spin from low."""
    numbers, terms = cells.numbers, ions.terms_of(cells)
    charges = ions.charges[terms]
    is_ion = is_among(numbers, FAMILIES["transition-metals"]) & is_salt[cells.owners]
    spins = _ionic_spins(numbers, charges, sizes * is_ion, terms)
    is_anion = is_among(numbers, ANIONS) & (charges < 0)
    bonds = np.flatnonzero(is_anion[faces.centre] & (faces.solid_angle > LEAST_ANGLE))
    bonds = bonds[spins[faces.neighbour[bonds]] > 0]
    anions, sites = faces.centre[bonds], faces.neighbour[bonds]
    directions = faces.vector[bonds] / faces.distance[bonds, None]
    strengths = (faces.solid_angle[bonds] / OCTAHEDRAL).clip(max=1.5) ** 1.5

    later = anions.searchsorted(anions, "right") - np.arange(len(bonds)) - 1
    one, other = np.arange(len(bonds)).repeat(later), join_ranges(np.arange(len(bonds)) + 1, later)
    straight = np.einsum("ij,ij->i", directions[one], directions[other]) ** 2
    first, second = sites[one], sites[other]
    shells = orbital_fillings(numbers, charges, spins)
    couplings = _couple(shells[:, first], shells[:, second], straight)
    mixed = charges[first] % 1
    couplings -= DOUBLE_EXCHANGE * _hopping(
        (terms[first] == terms[second]) * mixed * (1 - mixed), shells[2, first], straight
    )
    coordination = np.bincount(sites, minlength=len(numbers))
    return Exchange(
        first, second, couplings * strengths[one] * strengths[other], spins, coordination
    )


def _ionic_spins(
    numbers: np.ndarray, charges: np.ndarray, sizes: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    """A DFT site moment lacks what the ion lends to its anions. The valence tells how much."""
    means = (np.bincount(terms, sizes) / np.bincount(terms).clip(1))[terms]
    most = np.where(is_among(numbers, range(SPECIES["Sc"], SPECIES["Cu"])), 1.25, 2.0)
    factors = (unpaired_electrons(numbers, charges) / (means + 1e-9)).clip(0.9, most)
    return sizes * factors * (sizes > LEAST_SPIN)


def orbital_fillings(numbers: np.ndarray, charges: np.ndarray, spins: np.ndarray) -> np.ndarray:
    """The shares of σ orbitals that are half filled, of π orbitals too, and of empty σ orbitals.

    The σ orbitals of a 4d or 5d ion lie too high to take part.
    """
    is_3d, is_late = numbers <= SPECIES["Zn"], d_electrons(numbers, charges) > 5
    sigma = is_3d * np.where(is_late, spins / 2, (spins - 3) / 2).clip(0, 1)
    pi = ((spins - 2 * sigma) / 3).clip(0, 1) * np.where(is_3d, 1, WIDE_ORBITALS)
    return np.array([sigma, pi, is_3d * ~is_late * (1 - sigma)])


def _couple(one: np.ndarray, other: np.ndarray, straight: np.ndarray) -> np.ndarray:
    """`straight` is the squared cosine of the angle. The forms are those of Slater and Koster."""
    (sigma1, pi1, empty1), (sigma2, pi2, empty2), bent = one, other, 1 - straight
    into_empty = straight * (sigma1 * empty2 + empty1 * sigma2)
    into_empty += SIGMA_PI * bent * (pi1 * empty2 + empty1 * pi2)
    return (
        (straight - RIGHT_ANGLE * bent) * sigma1 * sigma2
        + SIGMA_PI * bent * (sigma1 * pi2 + pi1 * sigma2)
        + PI_PI * (1 + straight) * pi1 * pi2
        - INTO_EMPTY * into_empty
    )


def _hopping(carriers: np.ndarray, empty: np.ndarray, straight: np.ndarray) -> np.ndarray:
    """Double exchange: σ electrons move along straight paths, and π electrons across edges."""
    return carriers * np.where(empty > 0, straight, 0.3 * (1 - straight) ** 8)
