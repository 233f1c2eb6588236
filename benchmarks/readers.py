"""Reading and writing files, against ASE and pymatgen."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ase.io
import inputs
import numpy as np
import pandas as pd
from ase import Atoms
from ase.build import bulk
from ase.spacegroup import crystal
from harness import Case
from pymatgen.core import Composition, Structure
from pymatgen.io.ase import AseAtomsAdaptor

import orbifield as of

METALS = ("Fe", "Co", "Ni", "Ti", "Sm", "Nd", "U", "Al")
PEERS = {"ASE": ase.io.read, "pymatgen": Structure.from_file}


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


def read_case(name: str, files: list[Path], peers: tuple[str, ...] = tuple(PEERS)) -> Case:
    calls = {peer: lambda peer=peer: list(map(PEERS[peer], files)) for peer in peers}
    return Case(f"read {name}", lambda: of.read(files), calls, len(files), "file")


def formula_case(path: Path, count: int = 20_000) -> Case:
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("formula,gap\n")
        for x in rng.random(count):
            a, b, c = rng.choice(METALS, 3, replace=False)
            file.write(f"{a}({b}{x:.3f}{c}{1 - x:.3f})2O4,{x:.4f}\n")
    peers = {"pandas and pymatgen": lambda: pd.read_csv(path).formula.map(Composition)}
    return Case("read a table of formulas", lambda: of.read(path), peers, count, "row")


def cases(data_dir: Path | None) -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as name:
        yield from generated_cases(Path(name))
        yield formula_case(Path(name) / "formulas.csv")
    if data_dir is not None and (real := data_dir.parent / "files").is_dir():
        yield read_case("an OUTCAR", [real / "OUTCAR_Co_moments.gz"], ("ASE",))
        yield read_case("a vasprun.xml", [real / "vasprun_relaxation.xml.gz"])


def generated_cases(folder: Path) -> Iterator[Case]:
    numbers = itertools.count()

    def save(structures: list[Atoms], suffix: str, **options) -> list[Path]:
        """ASE writes a format that is named, and pymatgen the others."""
        files = [folder / f"{next(numbers)}{suffix}" for _ in structures]
        for file, atoms in zip(files, structures, strict=True):
            if "format" in options:
                ase.io.write(file, atoms, **options)
            else:
                AseAtomsAdaptor.get_structure(atoms).to(str(file), **options)
        return files

    alloys = rattled_alloys(5000)
    symmetric = save(symmetric_crystals() * 12, ".cif", symprec=0.01)
    yield read_case("one small CIF a call", symmetric[:1])
    yield read_case("CIFs with symmetry", symmetric)
    yield read_case("CIFs in P1", save(alloys[:200], ".cif"))
    yield read_case("disordered CIFs", save(inputs.disordered()[:100], ".cif", format="cif"))
    yield read_case("the zeolite as CIF", save(inputs.zeolite(), ".cif"))
    poscars = save(inputs.slabs(), ".vasp", format="vasp")
    yield read_case("one POSCAR a call", poscars[:1])
    yield read_case("slabs as POSCARs", poscars)
    yield read_case("100,000 atoms as POSCAR", save(inputs.huge_cell(), ".vasp", format="vasp"))
    yield read_case("pymatgen's JSON", save(alloys[:200], ".json"), ("pymatgen",))
    molecules = save(inputs.molecules(), ".xyz", format="xyz")
    yield read_case("one XYZ molecule a call", molecules[:1], ("ASE",))
    yield read_case("molecules as XYZ files", molecules, ("ASE",))
    huge = save(inputs.huge_cell(), ".extxyz", format="extxyz")
    yield read_case("100,000 atoms as extended XYZ", huge, ("ASE",))
    pseudos = {metal: f"{metal}.upf" for metal in METALS}
    espresso = save(alloys[:100], ".pwi", format="espresso-in", pseudopotentials=pseudos)
    yield read_case("Quantum ESPRESSO inputs", espresso, ("ASE",))
    yield read_case("XSF files, through ASE", save(alloys[:100], ".xsf", format="xsf"), ("ASE",))

    frames, copy = folder / "alloys.extxyz", folder / "copy.extxyz"
    ase.io.write(frames, alloys)
    peers = {"ASE": lambda: ase.io.read(frames, ":")}
    yield Case("read extended XYZ", lambda: of.read(frames), peers, len(alloys), "structure")
    batch = of.as_structures(alloys)
    peers = {"ASE": lambda: ase.io.write(copy, alloys)}
    yield Case("write extended XYZ", lambda: of.write(batch, copy), peers, len(alloys), "structure")
