"""The scale of a crystal: how long its bonds are for the atoms that form them."""

import numpy as np

from orbifield.descriptors.fingerprint.chemistry import properties
from orbifield.descriptors.fingerprint.sites import site_average
from orbifield.geometry.voronoi import Faces
from orbifield.structures import Structures

WIDEST_GAP, LEAST_ANGLE = 7.0, 0.1  # Å between covalent spheres, over so many sr in a cell
REACH = 1.5  # Å past its covalent sphere, to which space counts as an atom's own
LOOSEST = 2.5  # if bonds are stretched by more than this, nothing is bonded


def site_radii(batch: Structures) -> np.ndarray:
    return site_average(batch, properties()["covalent radius"][:, None])[:, 0]


def site_stretches(faces: Faces, radii: np.ndarray) -> np.ndarray:
    """The length of each site's shorter bonds, over the sum of the covalent radii."""
    closeness = (radii[faces.centre] + radii[faces.neighbour]) / faces.distance
    for _ in range(3):
        closeness *= closeness
    total = np.bincount(faces.centre, faces.solid_angle * closeness, len(radii))
    return (total / np.bincount(faces.centre, faces.solid_angle, len(radii))) ** (-1 / 8)


def cell_stretches(batch: Structures, stretches: np.ndarray) -> np.ndarray:
    """The geometric mean over each structure's sites. Lengths divided by it have lost the scale."""
    return np.exp(batch.sum_sites(batch.filling * np.log(stretches)) / batch.n_atoms)


def holds_vacuum(batch: Structures, faces: Faces, scales: np.ndarray) -> np.ndarray:
    """Which structures are slabs, wires, or molecules or atoms in a box.

    At the usual bond lengths they have a wide gap, or most of their space is far from any atom.
    """
    radii, owners = site_radii(batch), batch.owners[faces.centre]
    scale, own = scales[owners], radii[faces.centre]
    gaps = faces.distance / scale - own - radii[faces.neighbour]
    has_gap = np.bincount(owners, faces.solid_angle * (gaps > WIDEST_GAP), len(batch)) > LEAST_ANGLE
    cones = faces.solid_angle * ((own + REACH) * scale) ** 3 / 3
    beyond = (faces.area * faces.distance / 6 - cones).clip(0) * batch.filling[faces.centre]
    is_hollow = np.bincount(owners, beyond, len(batch)) > batch.volumes / 2
    return ~batch.is_bulk | has_gap | is_hollow | (scales > LOOSEST)
