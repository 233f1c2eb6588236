"""Kinds of input that the development data lack."""

import numpy as np
from ase import Atoms
from ase.build import bulk, fcc111
from ase.collections import g2
from ase.spacegroup import crystal

import orbifield as of

TEN_METALS = [22, 23, 24, 25, 26, 27, 28, 29, 41, 42]


def rattled(atoms: Atoms, seed: int = 0) -> Atoms:
    atoms.rattle(0.05, seed=seed)
    atoms.wrap()
    return atoms


def one_crystal() -> list[Atoms]:
    return [
        rattled(
            crystal(
                "SrTiO", [(0, 0, 0), (0.5,) * 3, (0.5, 0.5, 0)], spacegroup=221, cellpar=[3.9] * 3
            )
        )
    ]


def small_crystals() -> list[Atoms]:
    kinds = [
        bulk("GaAs", "zincblende", a=5.65),
        bulk("ZnO", "wurtzite", a=3.25, c=5.2),
        *one_crystal(),
    ]
    return [rattled(kinds[seed % 3].repeat((1 + seed % 2, 1, 1)), seed) for seed in range(600)]


def zeolite() -> list[Atoms]:
    """Silica sodalite, 972 atoms."""
    cage = crystal(
        "SiO", [(0.25, 0.5, 0), (0.1474, 0.5, 0.1474)], spacegroup=229, cellpar=[8.83] * 3
    )
    return [rattled(cage.repeat(3))]


def huge_cell() -> list[Atoms]:
    return [rattled(bulk("MgO", "rocksalt", a=4.21, cubic=True).repeat((25, 25, 20)))]


def slabs() -> list[Atoms]:
    return [rattled(fcc111("Al", (3, 3, 4), vacuum=8, periodic=True), seed) for seed in range(40)]


def molecules() -> list[Atoms]:
    return [atoms for atoms in g2 if len(atoms) > 2] * 5


def ten_elements() -> list[Atoms]:
    alloys = [rattled(bulk("Fe", cubic=True).repeat(3), seed) for seed in range(30)]
    for seed, atoms in enumerate(alloys):
        atoms.numbers = np.random.default_rng(seed).permutation(np.resize(TEN_METALS, len(atoms)))
    return alloys


def disordered() -> list[Atoms]:
    """Perovskites with a mixed site and oxygen vacancies."""
    atoms = one_crystal()[0]
    atoms.arrays["spacegroup_kinds"] = np.array([0, 1, 2, 2, 2])
    atoms.info["occupancy"] = {"0": {"Sr": 0.7, "La": 0.3}, "1": {"Ti": 1.0}, "2": {"O": 0.9}}
    return [atoms] * 300


def count_sites(atoms: list[Atoms]) -> int:
    return sum(map(len, atoms))


def as_atoms(structures: of.Structures) -> list[Atoms]:
    return [Atoms(s.numbers, s.positions, cell=s.cells[0], pbc=s.pbc[0]) for s in structures]


CRYSTALS = {
    "one small crystal a call": one_crystal,
    "many small crystals": small_crystals,
    "zeolite of 972 atoms": zeolite,
    "100,000-atom cell": huge_cell,
    "slabs": slabs,
    "ten elements": ten_elements,
    "disordered cells": disordered,
}
KINDS = CRYSTALS | {"molecules": molecules}
