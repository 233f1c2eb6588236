"""The Coulomb, sine and Ewald matrices against DScribe and matminer, from Atoms to the array."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.build import bulk
from ase.collections import g2
from ase.io import read
from dscribe import descriptors as dscribe
from harness import Case
from matminer.featurizers import structure as matminer
from pymatgen.io.ase import AseAtomsAdaptor

import orbifield as of


def cases(data_dir: Path | None) -> Iterator[Case]:
    alloys = [bulk("NaCl", "rocksalt", a=5.64).repeat((1 + k % 3, 2, 1)) for k in range(300)]
    for seed, atoms in enumerate(alloys):
        atoms.rattle(0.05, seed=seed)
    yield from molecule_cases("G2 molecules", list(g2) * 10)
    yield from crystal_cases("rattled NaCl cells", alloys)
    if data_dir is not None:
        yield from molecule_cases("qm7", read(data_dir / "qm7.extxyz.gz", "::4"))
        yield from crystal_cases("latx", read(data_dir / "latx.extxyz.gz", ":600"))


def molecule_cases(name: str, molecules: list[Atoms]) -> Iterator[Case]:
    size = max(map(len, molecules))
    for permutation in ("none", "sorted_l2", "random", "eigenspectrum"):
        noise = {"sigma": 1.0, "seed": 0} if permutation == "random" else {}
        yield Case(
            f"Coulomb matrix, {permutation}, {name}",
            partial(of.CoulombMatrix(size, permutation, **noise).transform, molecules),
            {
                "DScribe": partial(
                    dscribe.CoulombMatrix(size, permutation, **noise).create, molecules
                )
            },
            len(molecules),
            "molecule",
        )


def crystal_cases(name: str, crystals: list[Atoms]) -> Iterator[Case]:
    size = max(map(len, crystals))
    # DScribe's sine matrix does not run with current ASE. matminer gets its own kind of object.
    structures = [AseAtomsAdaptor.get_structure(atoms) for atoms in crystals]
    for permutation in ("none", "eigenspectrum"):
        peer = matminer.SineCoulombMatrix(flatten=permutation == "eigenspectrum").fit(structures)
        yield Case(
            f"sine matrix, {permutation}, {name}",
            partial(of.SineMatrix(size, permutation).transform, crystals),
            {"matminer": lambda peer=peer: [np.asarray(peer.featurize(s)) for s in structures]},
            sum(map(len, crystals)),
            "site",
        )
    yield Case(
        f"Ewald matrix, accuracy 1e-5, {name}",
        partial(of.EwaldMatrix(size).transform, crystals[:300]),
        {"DScribe": partial(dscribe.EwaldSumMatrix(size).create, crystals[:300])},
        sum(map(len, crystals[:300])),
        "site",
    )
