"""Compounds as hashes, by which a model knows those that it was trained on."""

import numpy as np

from orbifield.descriptors.composition.hashes import composition_hashes, mix, sum_by
from orbifield.descriptors.fingerprint.chemistry import properties
from orbifield.geometry.neighbours import find_pairs
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts

BOND, LONGEST_BOND = 1.2, 3.5  # times the sum of covalent radii; Å
ROUNDS = 4  # in which an atom's hash takes in its neighbours'


def compound_hashes(structures: Structures) -> np.ndarray:
    """Equal for crystals with equal atomic fractions, and for molecules with the same bonds.

    Stored models hold these numbers, so they must never change.
    """
    hashes = composition_hashes(element_amounts(structures) / structures.n_atoms[:, None])
    if structures.is_molecule.any():
        hashes[structures.is_molecule] = _bond_hashes(structures[structures.is_molecule])
    return hashes


def mix_in(hashes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return mix(hashes + mix(numbers))


def _bond_hashes(molecules: Structures) -> np.ndarray:
    centres, neighbours, vectors = find_pairs(
        molecules.positions, molecules.cells, molecules.pbc, molecules.offsets, LONGEST_BOND
    )
    radii = properties()["covalent radius"].take(molecules.numbers, mode="clip")
    is_bond = np.linalg.norm(vectors, axis=1) < BOND * (radii[centres] + radii[neighbours])
    centres, neighbours, atoms = centres[is_bond], neighbours[is_bond], mix(molecules.numbers)
    for _ in range(ROUNDS):
        atoms = mix(mix(atoms) + sum_by(centres, atoms[neighbours], len(atoms)))
    return sum_by(molecules.owners, atoms, len(molecules))
