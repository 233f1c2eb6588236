"""The kinds of bond in structures, with their counts and lengths.

Voronoi faces decide which elements are bonded, and how far those bonds reach. All atoms of an
element within that reach are then counted, so a count holds for anyone who measures distances.
"""

from typing import NamedTuple

import numpy as np

from orbifield.descriptors.fingerprint.scale import site_radii, site_stretches
from orbifield.descriptors.voronoi.vacancies import core_radii
from orbifield.geometry.neighbours import find_pairs
from orbifield.geometry.voronoi import MAX_SHARED_OCCUPANCY, Faces
from orbifield.structures import Structures
from orbifield.structures.elements import element_property

LEAST_ANGLE = 0.01 * 4 * np.pi  # a smaller face is no contact
# A bond is at most so much longer, for its atoms' radii, than the short ones at one of its ends.
# That keeps the second shell of bcc, and leaves out O–O in an oxide and second shells in Si.
MOST_STRETCH = 1.3
N_CODES = 128  # more than there are elements
SEARCH_RADIUS = 4.0  # Å; structures are scaled to it, so that one search serves all


class Kinds(NamedTuple):
    """For each row (a site or a structure), each ordered pair of elements that it has bonds of."""

    row: np.ndarray
    centre: np.ndarray
    neighbour: np.ndarray
    share: np.ndarray  # of the solid angle of the centre's bonds
    weighted_length: np.ndarray  # the mean, weighted by solid angle
    number: np.ndarray  # of atoms around one centre, from the shortest length to the longest
    length: np.ndarray  # their plain mean
    shortest: np.ndarray
    longest: np.ndarray


class NeighbourList(NamedTuple):
    """An entry for each pair of sites, and each pair of elements that they hold."""

    keys: np.ndarray  # of the row and the two elements
    counts: np.ndarray  # the pair's chance, over the row's number of such centres
    distances: np.ndarray


def in_order(first: int, second: int) -> tuple[int, int]:
    """Two elements as a formula has them, with the anion last."""
    scale = element_property("pettifor_number")
    return (first, second) if scale[first] < scale[second] else (second, first)


def only_contacts(faces: Faces) -> Faces:
    return Faces(*(column[faces.solid_angle >= LEAST_ANGLE] for column in faces))


def only_bonds(batch: Structures, faces: Faces) -> Faces:
    faces, radii = only_contacts(faces), site_radii(batch)
    stretches = faces.distance / (radii[faces.centre] + radii[faces.neighbour])
    with np.errstate(invalid="ignore"):  # a lone atom has no faces
        usual = site_stretches(faces, radii)
    is_bond = stretches <= MOST_STRETCH * np.maximum(usual[faces.centre], usual[faces.neighbour])
    return Faces(*(column[is_bond] for column in faces))


def tally_bonds(batch: Structures, bonds: Faces, per_site: bool) -> Kinds:
    """A mixed site counts for each of its elements, but as a row it stands for its main one."""
    faces, keys, counts = _by_elements(batch, bonds.centre, bonds.neighbour, per_site)
    keys, places = np.unique(keys, return_inverse=True)
    weights, lengths = counts * bonds.solid_angle[faces], bonds.distance[faces]
    angles, centres = np.bincount(places, weights), np.unique(keys // N_CODES, return_inverse=True)
    # Lengths are quoted to 0.01 Å, so take in all that round to the longest.
    reach = (-least_by(places, -lengths, len(keys))).round(2) + 0.005001
    rows = keys // N_CODES**2
    radii = -least_by(batch.owners[rows] if per_site else rows, -reach, len(batch))
    near = find_neighbours(batch, radii.clip(1), per_site)
    kinds = keys.searchsorted(near.keys)
    is_in = (np.append(keys, -1)[kinds] == near.keys) & (
        near.distances < np.append(reach, 0)[kinds]
    )
    kinds, counts, distances = kinds[is_in], near.counts[is_in], near.distances[is_in]
    numbers = np.bincount(kinds, counts, len(keys))
    return Kinds(
        rows,
        keys // N_CODES % N_CODES,
        keys % N_CODES,
        angles / np.bincount(centres[1], angles)[centres[1]],
        np.bincount(places, weights * lengths) / angles,
        numbers,
        np.bincount(kinds, counts * distances, len(keys)) / numbers,
        least_by(kinds, distances, len(keys)),
        -least_by(kinds, -distances, len(keys)),
    )


def find_neighbours(batch: Structures, radii: np.ndarray, per_site: bool) -> NeighbourList:
    """Within each structure's radius. The halves of a split site are not neighbours."""
    scales = SEARCH_RADIUS / radii
    positions, cells = (
        batch.positions * scales[batch.owners, None],
        batch.cells * scales[:, None, None],
    )
    centres, others, vectors = find_pairs(positions, cells, batch.pbc, batch.offsets, SEARCH_RADIUS)
    distances = np.sqrt(np.einsum("pi,pi->p", vectors, vectors)) / scales[batch.owners[centres]]
    cores, filling = core_radii(batch), batch.filling
    is_split = distances < cores[centres] + cores[others]
    is_split &= filling[centres] + filling[others] <= MAX_SHARED_OCCUPANCY
    pairs, keys, counts = _by_elements(batch, centres[~is_split], others[~is_split], per_site)
    return NeighbourList(keys, counts, distances[~is_split][pairs])


def least_by(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """The least value in each group; infinity for an empty one."""
    least = np.full(n_groups, np.inf)
    np.minimum.at(least, groups, values)
    return least


def _by_elements(
    batch: Structures, centres: np.ndarray, neighbours: np.ndarray, per_site: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each entry of a `NeighbourList`: which of these pairs it is, its key and its count."""
    held = np.ones((len(batch.positions), 1)) if per_site else batch.occupancies
    rows = np.arange(len(held)) if per_site else batch.owners
    atoms = rows[:, None] * N_CODES + batch.elements[:, : held.shape[1]]
    alike = np.unique(atoms.ravel(), return_inverse=True)[1]
    shares = held / np.bincount(alike, held.ravel())[alike].reshape(held.shape).clip(1e-12)
    counts = shares[centres, :, None] * batch.occupancies[neighbours, None, :]
    pairs, own, other = np.nonzero(counts)
    keys = atoms[centres[pairs], own] * N_CODES + batch.elements[neighbours[pairs], other]
    return pairs, keys, counts[pairs, own, other]
