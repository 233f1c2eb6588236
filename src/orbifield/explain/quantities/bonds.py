"""The kinds of bond in structures. A bond joins two atoms that share a Voronoi face."""

from typing import NamedTuple

import numpy as np

from orbifield.geometry.voronoi import Faces
from orbifield.structures import Structures
from orbifield.structures.elements import element_property

LEAST_ANGLE = 0.01 * 4 * np.pi  # a smaller face is no bond
N_CODES = 128  # more than there are elements


class Kinds(NamedTuple):
    """For each row (a site or a structure), each ordered pair of elements that it has bonds of."""

    row: np.ndarray
    centre: np.ndarray
    neighbour: np.ndarray
    number: np.ndarray  # of neighbours, around one centre
    share: np.ndarray  # of the solid angle of the centre's bonds
    length: np.ndarray  # the mean, weighted by solid angle
    shortest: np.ndarray


def in_order(first: int, second: int) -> tuple[int, int]:
    """Two elements as a formula has them, with the anion last."""
    scale = element_property("pettifor_number")
    return (first, second) if scale[first] < scale[second] else (second, first)


def only_bonds(faces: Faces) -> Faces:
    is_bond = faces.solid_angle >= LEAST_ANGLE
    return Faces(*(column[is_bond] for column in faces))


def tally_bonds(batch: Structures, bonds: Faces, per_site: bool) -> Kinds:
    """A mixed site counts for each of its elements, but as a row it stands for its main one."""
    held = np.ones((len(batch.positions), 1)) if per_site else batch.occupancies
    chances = held[bonds.centre, :, None] * batch.occupancies[bonds.neighbour, None, :]
    faces, own_slots, other_slots = np.nonzero(chances)
    chances, centres = chances[faces, own_slots, other_slots], bonds.centre[faces]
    rows = np.arange(len(held)) if per_site else batch.owners
    atoms = rows[:, None] * N_CODES + batch.elements[:, : held.shape[1]]
    keys = atoms[centres, own_slots] * N_CODES + batch.elements[bonds.neighbour[faces], other_slots]
    keys, places = np.unique(keys, return_inverse=True)

    present, atoms = np.unique(atoms.ravel(), return_inverse=True)
    groups, distances = present.searchsorted(keys // N_CODES), bonds.distance[faces]
    weights = chances * bonds.solid_angle[faces]
    angles, shortest = np.bincount(places, weights), np.full(len(keys), np.inf)
    np.minimum.at(shortest, places, distances)
    return Kinds(
        keys // N_CODES**2,
        keys // N_CODES % N_CODES,
        keys % N_CODES,
        np.bincount(places, chances) / np.bincount(atoms, held.ravel())[groups],
        angles / np.bincount(groups, angles)[groups],
        np.bincount(places, weights * distances) / angles,
        shortest,
    )
