"""Voronoi faces around partly empty sites, averaged over which of them are filled.

One number u, uniform on [0, 1), decides it for a whole structure. A site of occupancy q is filled
while u is in a window of length q. The window starts at 0, or where those of the site's fuller
alternatives end. So every face tends to that of the ordered structure as q tends to 0 or 1.
"""

from collections.abc import Iterator

import numpy as np

from orbifield.geometry.neighbours import find_pairs
from orbifield.geometry.voronoi import MAX_SHARED_OCCUPANCY, Faces, Sites, Tessellator, join_faces
from orbifield.structures import Structures
from orbifield.structures.batch import FULL
from orbifield.structures.elements import element_property

SHORTEST_BOND = 0.7  # of the sum of single-bond radii; N₂ has 0.77 and uranyl 0.76
MAX_LEVELS = 32


def core_radii(batch: Structures) -> np.ndarray:
    """By site. Two atoms are never nearer each other than the sum of theirs."""
    return SHORTEST_BOND * element_property("single_bond_radius")[batch.numbers]


class Vacancies:
    """The windows of a batch's sites, and the values of u that each structure is built at."""

    def __init__(self, batch: Structures) -> None:
        self.owners = batch.owners
        self.filling = np.where(batch.filling < FULL, batch.filling, 1.0)
        self.cores = core_radii(batch)
        self.reach = 2.01 * float(self.cores.max())
        self.opens, self.closes = self._windows(batch)
        self.edges = self._edges(len(batch))

    def average_faces(self, tessellator: Tessellator, centres: np.ndarray) -> Faces:
        return _merge(join_faces(list(self.faces_by_level(tessellator, centres))))

    def faces_by_level(self, tessellator: Tessellator, centres: np.ndarray) -> Iterator[Faces]:
        """The faces in each stretch of u, weighted by its length."""
        for level in range(MAX_LEVELS):
            low, high = self.edges[:, level], self.edges[:, level + 1]
            active = centres[(high > low)[self.owners[centres]]]
            if len(active) == 0:
                break
            u = (0.5 * (low + high))[self.owners]
            present = (self.opens <= u) & (u < self.closes)
            faces = tessellator.faces(active, Sites(present, self.filling, self.cores))
            chance = (high - low)[self.owners[faces.centre]]
            for column in (faces.solid_angle, faces.area, faces.weight):
                column *= chance
            yield faces

    def _edges(self, n_structures: int) -> np.ndarray:
        """For each structure, the rising values of u at which a window opens or closes."""
        values, owners = np.append(self.opens, self.closes), np.tile(self.owners, 2)
        inner = (values > 0) & (values < 1)
        distinct = np.unique(owners[inner] + 1j * values[inner])  # sorted as pairs are
        owners = distinct.real.astype(np.int64)
        places = 1 + np.arange(len(owners)) - owners.searchsorted(owners)
        edges = np.ones((n_structures, MAX_LEVELS + 1))
        edges[:, 0] = 0
        edges[owners, places.clip(max=MAX_LEVELS)] = distinct.imag
        edges[owners[places == MAX_LEVELS]] = np.linspace(0, 1, MAX_LEVELS + 1)
        return edges

    def _windows(self, batch: Structures) -> tuple[np.ndarray, np.ndarray]:
        centre, other, vector = find_pairs(
            batch.positions, batch.cells, batch.pbc, batch.offsets, self.reach
        )
        own, theirs = self.filling[centre], self.filling[other]
        alternative = (own + theirs <= MAX_SHARED_OCCUPANCY) & (
            np.linalg.norm(vector, axis=1) < self.cores[centre] + self.cores[other]
        )
        # Equally full alternatives share one window, as no order of them would keep the symmetry.
        tied = np.abs(theirs - own) < 1e-6
        before, beside = (
            np.bincount(centre, theirs * (alternative & mask), len(self.filling))
            for mask in (~tied & (theirs > own), tied)
        )
        length = np.minimum(self.filling + beside, 1.0)
        opens = np.minimum(before, 1.0 - length)
        return opens.round(9), (opens + length).round(9)


def _merge(faces: Faces) -> Faces:
    """Add up the faces that join the same two atoms."""
    if len(faces.centre) == 0:
        return faces
    # Images of one site are a lattice vector apart, so a generic projection tells them apart.
    along = faces.vector @ np.array([1.0, np.sqrt(2) + 0.01, np.pi])
    order = np.lexsort((along, faces.centre * (faces.neighbour.max() + 1) + faces.neighbour))
    faces = Faces(*(column[order] for column in faces))
    differs = (np.diff(faces.centre) != 0) | (np.diff(faces.neighbour) != 0)
    differs |= np.abs(np.diff(faces.vector, axis=0)).max(axis=1, initial=0) > 1e-6
    first = np.flatnonzero(np.concatenate([[True], differs]))
    return Faces(*(column[first] for column in faces))._replace(
        **{
            name: np.add.reduceat(getattr(faces, name), first)
            for name in ("solid_angle", "area", "weight")
        }
    )
