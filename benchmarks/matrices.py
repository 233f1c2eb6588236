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
    yield coulomb_case("one molecule a call", inputs.molecules()[:1])
    yield coulomb_case("molecules", inputs.molecules())
    yield coulomb_case("zeolite of 972 atoms", inputs.zeolite())
    if data_dir is not None:
        qm7 = inputs.as_atoms(of.read(data_dir / "qm7.extxyz.gz")[::4])
        for permutation in ("none", "sorted_l2", "random", "eigenspectrum"):
            yield coulomb_case("QM7", qm7, permutation)
    # No matrix is defined for a disordered cell, or fits in memory for a huge one.
    left_out = ("100,000-atom cell", "disordered cells")
    kinds = {name: make() for name, make in inputs.CRYSTALS.items() if name not in left_out}
    if data_dir is not None:
        kinds["latx"] = inputs.as_atoms(of.read(data_dir / "latx.extxyz.gz")[::20])
    for make_case in (sine_case, ewald_case):
        for name, crystals in kinds.items():
            yield make_case(name, crystals[:300])


def coulomb_case(name: str, molecules: list[Atoms], permutation: str = "sorted_l2") -> Case:
    size = max(map(len, molecules))
    noise = {"sigma": 1.0, "seed": 0} if permutation == "random" else {}
    return Case(
        f"Coulomb matrix, {permutation}, {name}",
        partial(of.CoulombMatrix(size, permutation, **noise).transform, molecules),
        {"DScribe": partial(dscribe.CoulombMatrix(size, permutation, **noise).create, molecules)},
        len(molecules),
        "structure",
    )


def sine_case(name: str, crystals: list[Atoms]) -> Case:
    # DScribe's sine matrix does not run with current ASE. matminer gets its own kind of object.
    structures = [AseAtomsAdaptor.get_structure(atoms) for atoms in crystals]
    peer = matminer.SineCoulombMatrix().fit(structures)
    return Case(
        f"sine matrix, eigenspectrum, {name}",
        partial(of.SineMatrix(max(map(len, crystals)), "eigenspectrum").transform, crystals),
        {"matminer": lambda: [np.asarray(peer.featurize(one)) for one in structures]},
        inputs.count_sites(crystals),
        "site",
    )


def ewald_case(name: str, crystals: list[Atoms]) -> Case:
    size = max(map(len, crystals))
    return Case(
        f"Ewald matrix, {name}",
        partial(of.EwaldMatrix(size).transform, crystals),
        {"DScribe": partial(dscribe.EwaldSumMatrix(size).create, crystals)},
        inputs.count_sites(crystals),
        "site",
    )
