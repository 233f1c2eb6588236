"""Structures for tests, and the way to the development data."""

import os
from pathlib import Path

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("ORBIFIELD_SHARED", ROOT.parent / "shared"))


def shared(name):
    """A file of the development data; the test is skipped without it."""
    if not (SHARED / name).exists():
        pytest.skip(f"needs the development data in ../shared ({name})")
    return SHARED / name


def water():
    return Atoms("OH2", [(0, 0, 0), (0.757, 0.586, 0), (-0.757, 0.586, 0)])


def rock_salt():
    return bulk("NaCl", "rocksalt", a=5.64)


def smco5():
    sites = [(0, 0, 0), (1 / 3, 2 / 3, 0), (2 / 3, 1 / 3, 0)]
    sites += [(0.5, 0, 0.5), (0, 0.5, 0.5), (0.5, 0.5, 0.5)]
    return Atoms("SmCo5", scaled_positions=sites, cell=[5.0, 5.0, 3.97, 90, 90, 120], pbc=True)


def random_atoms(seed, n_atoms=6, pbc=True, elements=("Fe", "O", "Sm", "U")):
    """Atoms at least 1.3 Å apart in a skewed cell of about 14 Å³ an atom."""
    rng = np.random.default_rng(seed)
    cell = np.eye(3) + rng.uniform(-0.3, 0.3, (3, 3))
    cell *= (14 * n_atoms / abs(np.linalg.det(cell))) ** (1 / 3)
    atoms = Atoms(cell=cell, pbc=pbc)
    while len(atoms) < n_atoms:
        atoms.append(elements[(len(atoms) + seed) % len(elements)])
        atoms.positions[-1] = rng.random(3) @ cell
        if len(atoms) > 1 and atoms.get_distances(-1, range(len(atoms) - 1), mic=True).min() < 1.3:
            atoms.pop()
    return atoms


def toy_crystals(n=40):
    """Binary crystals whose keys follow from their structure, so that any recipe can learn them.

    They are eight compounds at many volumes, and so eight groups of near copies.
    """
    rng = np.random.default_rng(0)
    crystals = []
    for index in range(n):
        metal, other = rng.choice(["Fe", "Co", "Ni", "U"]), ("O", "Al")[index % 2]
        atoms = bulk(metal + other, "rocksalt", a=rng.uniform(4.2, 5.2)).repeat(
            (1 + index % 3, 1, 1)
        )
        size = atoms.get_volume() / len(atoms)
        atoms.info = {
            "id": f"toy{index}",
            "energy": 0.1 * size - 2.0 * (other == "O"),
            "kind": "oxide" if other == "O" else "alloy",
            "fold": index // 2 % 4,
        }
        signs = rng.choice([-1, 1], len(atoms))
        atoms.arrays["spin"] = signs * np.where(
            atoms.symbols == other, 0.0, 0.1 * size + (other == "O")
        )
        crystals.append(atoms)
    return crystals
