"""Compounds as hashes, by which a model knows those that it was trained on."""

import numpy as np

from orbifield._hashing import GOLDEN_STEP, scramble
from orbifield.descriptors.fingerprint.chemistry import properties
from orbifield.geometry.neighbours import find_pairs
from orbifield.structures import Structures
from orbifield.structures.composition import element_fractions

BOND, LONGEST_BOND = 1.2, 3.5  # times the sum of covalent radii; Å
ROUNDS = 4  # in which an atom's hash takes in its neighbours'


def compound_hashes(structures: Structures) -> np.ndarray:
    """Equal for crystals with equal atomic fractions, and for molecules with the same bonds.

    Stored models hold these numbers, so they must never change.
    """
    fractions = element_fractions(structures)
    owners, numbers = np.divmod(np.flatnonzero(fractions != 0), fractions.shape[1])
    # The shift keeps fractions such as 1/64 off the edge between two roundings.
    terms = numbers + 128 * np.floor(1e4 * fractions[owners, numbers] + 0.5001).astype(np.int64)
    hashes = _sum_by(owners, _mix(terms), len(structures))
    if structures.is_molecule.any():
        hashes[structures.is_molecule] = _bond_hashes(structures[structures.is_molecule])
    return hashes


def mix_in(hashes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return _mix(hashes + _mix(numbers))


def _bond_hashes(molecules: Structures) -> np.ndarray:
    centres, neighbours, vectors = find_pairs(
        molecules.positions, molecules.cells, molecules.pbc, molecules.offsets, LONGEST_BOND
    )
    radii = properties()["covalent radius"].take(molecules.numbers, mode="clip")
    is_bond = np.linalg.norm(vectors, axis=1) < BOND * (radii[centres] + radii[neighbours])
    centres, neighbours, atoms = centres[is_bond], neighbours[is_bond], _mix(molecules.numbers)
    for _ in range(ROUNDS):
        atoms = _mix(_mix(atoms) + _sum_by(centres, atoms[neighbours], len(atoms)))
    return _sum_by(molecules.owners, atoms, len(molecules))


def _mix(values: np.ndarray) -> np.ndarray:
    return scramble(values.astype(np.uint64) + GOLDEN_STEP)


def _sum_by(owners: np.ndarray, values: np.ndarray, n: int) -> np.ndarray:
    sums = np.zeros(n, np.uint64)
    np.add.at(sums, owners, values)
    return sums
