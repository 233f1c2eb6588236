"""The Coulomb, sine and Ewald matrices against DScribe and matminer, from Atoms to the array."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import inputs
import numpy as np
from ase import Atoms
from dscribe import descriptors as dscribe
from harness import Case
from matminer.featurizers import structure as matminer
from pymatgen.io.ase import AseAtomsAdaptor

import orbifield as of


def cases(data_dir: Path | None) -> Iterator[Case]:
    yield from list(molecule_cases("one molecule a call", inputs.molecules()[:1]))[1:2]
    yield from list(molecule_cases("G2 molecules", inputs.molecules()))[1:2]
    for name in ("one small crystal a call", "many small crystals"):
        yield from list(crystal_cases(name, inputs.CRYSTALS[name]()))[1:]
    if data_dir is not None:
        yield from molecule_cases("qm7", inputs.as_atoms(of.read(data_dir / "qm7.extxyz.gz")[::4]))
        yield from crystal_cases(
            "latx", inputs.as_atoms(of.read(data_dir / "latx.extxyz.gz")[::20])
        )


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
