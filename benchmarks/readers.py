"""Reading and writing files, against ASE and pymatgen."""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import ase.io
import numpy as np
from ase import Atoms
from ase.build import bulk
from ase.spacegroup import crystal
from harness import Case
from pymatgen.core import Structure
from pymatgen.io.ase import AseAtomsAdaptor
from pymatgen.io.cif import CifWriter

import orbifield as of

METALS = ("Fe", "Co", "Ni", "Ti", "Sm", "Nd", "U", "Al")


def rattled_alloys(count: int) -> list[Atoms]:
    """Cells of 4 to 24 sites without symmetry, with the keys of a typical data set."""
    rng = np.random.default_rng(0)
    alloys = []
    for index in range(count):
        atoms = bulk("Fe", "fcc", a=3.9, cubic=True).repeat((1 + index % 3, 1 + index % 2, 1))
        atoms.symbols = rng.choice(METALS, len(atoms))
        atoms.positions += rng.normal(0, 0.05, (len(atoms), 3))
        atoms.info = {
            "id": f"alloy-{index}",
            "formula": atoms.get_chemical_formula(),
            "formation_energy": rng.normal(),
            "band_gap": rng.random(),
        }
        alloys.append(atoms)
    return alloys


def symmetric_crystals() -> list[Atoms]:
    """Rutile, a perovskite, a Laves phase and the CaCu5 type."""
    return [
        crystal("TiO", [(0, 0, 0), (0.305, 0.305, 0)], spacegroup=136, cellpar=[4.6, 4.6, 2.96]),
        crystal(
            "CaTiOO",
            [(0.036, 0.25, 0.993), (0, 0, 0.5), (0.484, 0.25, 0.071), (0.289, 0.037, 0.711)],
            spacegroup=62,
            cellpar=[5.44, 7.64, 5.38],
        ),
        crystal("UFe", [(0, 0, 0), (0.625,) * 3], spacegroup=227, cellpar=[7.06] * 3),
        crystal(
            "SmCoCo",
            [(0, 0, 0), (1 / 3, 2 / 3, 0), (0.5, 0, 0.5)],
            spacegroup=191,
            cellpar=[5.0, 5.0, 3.97, 90, 90, 120],
        ),
    ]


def cif_case(name: str, folder: Path, texts: list[str]) -> Case:
    folder.mkdir()
    files = [folder / f"{index:04}.cif" for index in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text)

    def with_pymatgen() -> object:
        with warnings.catch_warnings(action="ignore"):
            return [Structure.from_file(file) for file in files]

    peers = {"ASE": lambda: [ase.io.read(file) for file in files], "pymatgen": with_pymatgen}
    return Case(name, lambda: of.read(folder), peers, len(files), "files")


def cases(data_dir: Path | None) -> Iterator[Case]:
    """The inputs are generated, so `data_dir` is not needed."""
    convert = AseAtomsAdaptor.get_structure
    alloys = rattled_alloys(5000)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plain = [str(CifWriter(convert(atoms))) for atoms in alloys[:200]]
        yield cif_case("read a folder of CIFs in P1", folder / "plain", plain)
        symmetric = [str(CifWriter(convert(a), symprec=0.01)) for a in symmetric_crystals()]
        yield cif_case("read a folder of CIFs with symmetry", folder / "symmetric", symmetric * 12)

        frames, copy = folder / "alloys.extxyz", folder / "copy.extxyz"
        ase.io.write(frames, alloys)
        peers = {"ASE": lambda: ase.io.read(frames, ":")}
        yield Case("read extended XYZ", lambda: of.read(frames), peers, len(alloys), "structures")
        batch = of.as_structures(alloys)
        peers = {"ASE": lambda: ase.io.write(copy, alloys)}
        yield Case(
            "write extended XYZ", lambda: of.write(batch, copy), peers, len(alloys), "structures"
        )
