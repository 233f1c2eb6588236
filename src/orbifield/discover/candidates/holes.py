"""The largest holes of a crystal, where an interstitial atom would sit.

Every hole has a Voronoi vertex in it. From there a point climbs to where it is farthest from the
atoms' surfaces, which joins the several vertices of a distorted octahedron into one.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from orbifield.discover.candidates.crystal import (
    Crystal,
    lattice_steps,
    reduce_cell,
    short_vectors,
    symmetry_as_given,
    wrap,
)
from orbifield.discover.candidates.sites import number_repeats
from orbifield.geometry.voronoi import Sites, Tessellator
from orbifield.structures import Structures
from orbifield.structures.elements import element_property
from orbifield.structures.symmetry import wyckoff_label

SAME_HOLE = 0.7  # Å; nearer points lie in one hole
LEAST_APART = 1.7  # Å between two inserted atoms; even hydrogen keeps about 2 Å in metals
SOFTNESS = 0.05  # Å; atoms whose surfaces are about as near push together
STEPS = 0.25 * 0.88 ** np.arange(50)  # Å
N_NEAR = 16
UNKNOWN_RADIUS, UNKNOWN_CHI = 1.7, 2.0  # for the heaviest elements, and for noble gases
IONIC_ONSET = (1.0, 1.5)  # differences in electronegativity, from covalent to ionic
IONIC_SHRINKING = 1.4  # Å; about what ionic radii give for Fe-O, Na-Cl, Ba-O and Si-O


class Hole(NamedTuple):
    label: str
    positions: np.ndarray  # Cartesian: the whole orbit, or as much of it as can be filled at once


class HardSpheres:
    """The atoms around a cell as hard spheres."""

    def __init__(self, one: Structures) -> None:
        self.cell = reduce_cell(one.cells[0])
        positions = _inside(one.positions, self.cell) + lattice_steps(2)[:, None] @ self.cell
        self.tree = KDTree(positions.reshape(-1, 3))
        self.radii = np.tile(_radii(one.numbers), len(positions))

    def clearances(self, points: np.ndarray) -> np.ndarray:
        """The distance from each point to the nearest surface."""
        distances, near = self.tree.query(_inside(points, self.cell), N_NEAR)
        return (distances - self.radii[near]).min(axis=1)

    def climb(self, points: np.ndarray) -> np.ndarray:
        """Move points uphill in their clearance."""
        points = _inside(points, self.cell)
        for step in STEPS:
            distances, near = self.tree.query(points, N_NEAR)
            gaps = distances - self.radii[near]
            pushes = np.exp((gaps.min(axis=1, keepdims=True) - gaps) / SOFTNESS)
            away = (points[:, None] - self.tree.data[near]) / distances[:, :, None].clip(1e-6)
            uphill = (pushes[:, :, None] * away).sum(axis=1)
            points = points + step * uphill / np.linalg.norm(uphill, axis=1, keepdims=True).clip(1)
        return points


def find_holes(one: Structures, crystal: Crystal, symmetry: Any, count: int) -> list[Hole]:
    """The `count` largest kinds of hole, the largest first."""
    atoms, inverse = HardSpheres(one), np.linalg.inv(crystal.cell)
    small = reduce_cell(symmetry.primitive_lattice)
    _, turns = np.unique(symmetry.rotations, axis=0, return_index=True)
    repeats = symmetry.translations[(symmetry.rotations == np.eye(3)).all(axis=(1, 2))]

    def in_whole_cell(orbit: np.ndarray) -> np.ndarray:
        return wrap((repeats[:, None] + orbit @ inverse).reshape(-1, 3))

    points = atoms.climb(_vertices(one, np.unique(symmetry.crystallographic_orbits)))
    points = points[np.argsort(-atoms.clearances(points), kind="stable")]
    orbits: list[np.ndarray] = []
    while len(orbits) < count and len(points):
        images = symmetry.rotations[turns] @ (points[0] @ inverse) + symmetry.translations[turns]
        images = images @ crystal.cell
        orbit = _merge(images, small)
        if all(_distances(orbit[:1], known, small).min() > SAME_HOLE for known in orbits):
            orbits.append(orbit)
        points = points[_distances(points, images, small).min(axis=1) > SAME_HOLE]
    labels = number_repeats([_label(crystal, in_whole_cell(orbit)) for orbit in orbits])
    return [
        Hole(label, in_whole_cell(_spaced(orbit, small, LEAST_APART)) @ crystal.cell)
        for label, orbit in zip(labels, orbits, strict=True)
    ]


def _vertices(one: Structures, centres: np.ndarray) -> np.ndarray:
    """A vertex of a Voronoi cell is a facet of the hull of its neighbours' reciprocal vectors."""
    everyone = Sites(np.ones(len(one.positions), bool), np.empty(0), np.empty(0))
    tessellator = Tessellator(one.positions, one.cells, one.pbc, one.offsets)
    faces = tessellator.faces(centres.astype(np.int64), everyone)
    duals = 2 * faces.vector / faces.distance[:, None] ** 2
    by_centre = np.split(duals, faces.centre.searchsorted(centres[1:]))
    facets = [ConvexHull(own).equations for own in by_centre]
    pairs = zip(one.positions[centres], facets, strict=True)
    return np.vstack([centre - planes[:, :3] / planes[:, 3:] for centre, planes in pairs])


def _radii(numbers: np.ndarray) -> np.ndarray:
    """Covalent radii, but a cation is smaller beside its anion. Only the differences matter."""
    radii = np.nan_to_num(element_property("covalent_radius")[numbers], nan=UNKNOWN_RADIUS)
    chi = np.nan_to_num(element_property("electronegativity")[numbers], nan=UNKNOWN_CHI)
    return radii - np.interp(chi.max() - chi, IONIC_ONSET, (0, IONIC_SHRINKING))


def _merge(images: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """The middle of each cluster of images, which is a point of higher symmetry."""
    vectors = _vectors(images, images, cell)
    is_near = np.linalg.norm(vectors, axis=3, keepdims=True) < SAME_HOLE
    middles = images + (vectors * is_near).sum(axis=(1, 2)) / is_near.sum(axis=(1, 2))
    return _spaced(middles, cell, SAME_HOLE)


def _spaced(points: np.ndarray, cell: np.ndarray, least: float) -> np.ndarray:
    """Each point that is no nearer than `least` to one taken before it."""
    taken = []
    while len(points):
        taken.append(points[0])
        points = points[_distances(points[:1], points, cell)[0] >= least]
    return np.array(taken)


def _vectors(starts: np.ndarray, ends: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """(n_starts, n_ends, 27, 3): to the nearest images of each end."""
    steps = (ends - starts[:, None]) @ np.linalg.inv(cell)
    return short_vectors(steps, cell)[:, :, None] + lattice_steps(1) @ cell


def _distances(starts: np.ndarray, ends: np.ndarray, cell: np.ndarray) -> np.ndarray:
    return np.linalg.norm(_vectors(starts, ends, cell), axis=3).min(axis=2)


def _inside(points: np.ndarray, cell: np.ndarray) -> np.ndarray:
    return wrap(points @ np.linalg.inv(cell)) @ cell


def _label(crystal: Crystal, orbit: np.ndarray) -> str:
    kinds = np.append(crystal.kinds, np.full(len(orbit), crystal.kinds.max() + 1))
    symmetry = symmetry_as_given(
        Crystal(crystal.cell, np.vstack([crystal.fractions, orbit]), kinds)
    )
    members = np.arange(len(crystal.kinds), len(kinds))
    return "hole" if symmetry is None else wyckoff_label(symmetry, members)
