"""The largest holes of a crystal, where an interstitial atom would sit.

Every hole has a Voronoi vertex in it. From there a point climbs to where it is farthest from the
atoms' surfaces, which joins the several vertices of a distorted octahedron into one.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from orbifield.discover.candidates.crystal import (
    Crystal,
    reduce_cell,
    short_vectors,
    symmetry_of,
    wrap,
)
from orbifield.discover.candidates.sites import number_repeats, wyckoff_label
from orbifield.geometry.voronoi import Sites, Tessellator
from orbifield.structures import Structures
from orbifield.structures.elements import element_property

SAME_HOLE = 0.7  # Å; nearer points lie in one hole
LEAST_APART = 1.8  # Å between two inserted atoms; even hydrogen keeps about 2 Å in metals
SOFTNESS = 0.05  # Å; atoms whose surfaces are about as near push together
STEPS = 0.25 * 0.88 ** np.arange(50)  # Å
N_NEAR = 16
UNKNOWN_RADIUS = 1.7  # Å, for the elements past curium
_SHIFTS = np.stack(np.meshgrid(*[np.arange(-2, 3)] * 3), axis=-1).reshape(-1, 1, 3)


class Hole(NamedTuple):
    label: str
    positions: np.ndarray  # Cartesian: the whole orbit, or as much of it as can be filled at once


def find_holes(one: Structures, crystal: Crystal, symmetry: Any, count: int) -> list[Hole]:
    """The `count` largest kinds of hole, the largest first."""
    cell, inverse = reduce_cell(crystal.cell), np.linalg.inv(crystal.cell)
    to_reduced = crystal.cell @ np.linalg.inv(cell)
    starts = _vertices(one, np.unique(symmetry.crystallographic_orbits))
    points, clearances = _climb(one, cell, starts)
    orbits: list[np.ndarray] = []
    while len(orbits) < count and len(points):
        images = symmetry.rotations @ (points[clearances.argmax()] @ inverse)
        images = (images + symmetry.translations) @ to_reduced
        orbits.append(_merge(images, cell))
        steps = (points @ np.linalg.inv(cell))[:, None] - np.vstack([images, orbits[-1]])
        is_other = np.linalg.norm(short_vectors(steps, cell), axis=2).min(axis=1) > SAME_HOLE
        points, clearances = points[is_other], clearances[is_other]
    labels = number_repeats([_label(crystal, orbit @ cell @ inverse) for orbit in orbits])
    return [
        Hole(label, wrap(_spaced(orbit, cell, LEAST_APART) @ cell @ inverse) @ crystal.cell)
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


def _climb(one: Structures, cell: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move points uphill in their distance to the nearest atom's surface, and give that too."""
    inverse = np.linalg.inv(cell)
    atoms = ((wrap(one.positions @ inverse) + _SHIFTS) @ cell).reshape(-1, 3)
    radii = np.nan_to_num(element_property("covalent_radius"), nan=UNKNOWN_RADIUS)[one.numbers]
    radii, tree, points = np.tile(radii, len(_SHIFTS)), KDTree(atoms), wrap(points @ inverse) @ cell
    for step in STEPS:
        distances, near = tree.query(points, N_NEAR)
        gaps = distances - radii[near]
        clearances = gaps.min(axis=1)
        pushes = np.exp((clearances[:, None] - gaps) / SOFTNESS) / distances.clip(1e-6)
        uphill = (pushes[:, :, None] * (points[:, None] - atoms[near])).sum(axis=1)
        points = points + step * uphill / np.linalg.norm(uphill, axis=1, keepdims=True).clip(1.0)
    return points, clearances


def _merge(images: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """The middle of each cluster of images, which is a point of higher symmetry."""
    leaders = _spaced(images, cell, SAME_HOLE)
    vectors = short_vectors(images - leaders[:, None], cell)
    is_near = (np.linalg.norm(vectors, axis=2) < SAME_HOLE)[:, :, None]
    return leaders + (vectors * is_near).sum(axis=1) / is_near.sum(axis=1) @ np.linalg.inv(cell)


def _spaced(points: np.ndarray, cell: np.ndarray, least: float) -> np.ndarray:
    """Each point that is no nearer than `least` to one taken before it."""
    taken = []
    while len(points):
        taken.append(points[0])
        points = points[np.linalg.norm(short_vectors(points - points[0], cell), axis=1) >= least]
    return np.array(taken)


def _label(crystal: Crystal, orbit: np.ndarray) -> str:
    kinds = np.append(crystal.kinds, np.full(len(orbit), crystal.kinds.max() + 1))
    symmetry = symmetry_of(Crystal(crystal.cell, np.vstack([crystal.fractions, orbit]), kinds))
    members = np.arange(len(crystal.kinds), len(kinds))
    return "hole" if symmetry is None else wyckoff_label(symmetry, members)
