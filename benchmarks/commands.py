"""Whole commands in new processes, beside the time that it takes just to import a peer."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import ase.io
import inputs
from harness import Case

EXAMPLES = Path(__file__).parents[1] / "examples"
READING = """
import sys, pathlib, pymatgen.core
structures = [pymatgen.core.Structure.from_file(p) for p in pathlib.Path(sys.argv[1]).iterdir()]
"""
GLUE = {
    "ASE and DScribe": """
import sys, ase.io, numpy, dscribe.descriptors as d
atoms = ase.io.read(sys.argv[1], ":")
species = {z for a in atoms for z in a.numbers}
soap = d.SOAP(5, 6, 4, species=species, periodic=True, average="outer")
numpy.savez(sys.argv[2], X=soap.create(atoms))
""",
    "pymatgen (reading only)": READING,
    "pymatgen": READING + "print([(s.formula, s.get_space_group_info(0.1)) for s in structures])",
}


def cases(data_dir: Path | None) -> Iterator[Case]:
    importing = {"importing matminer": _python("-c", "import matminer.featurizers.structure")}
    labelled = (EXAMPLES, "--labels", EXAMPLES / "labels.csv", "--target", "melting_point")
    one = EXAMPLES / "UFe2.cif"  # every bundled model applies to it
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        for label, arguments in {
            "--help": ["--help"],
            "inspect one.cif": ["inspect", one],
            "featurize one.cif": ["featurize", one, "-o", out / "x.csv"],
            "predict one.cif": ["predict", one],
            "predict Sr2FeMoO6": ["predict", "Sr2FeMoO6"],
            "phases Y-Fe-B": ["phases", "Y-Fe-B"],
            "explain one.cif": ["explain", one, "--model", "site-moment"],
            "train examples/": ["train", *labelled, "-o", out / "m.orbi"],
            "evaluate examples/": ["evaluate", *labelled],
            "predict examples/ --report": ["predict", EXAMPLES, "--report", out / "r.html"],
        }.items():
            yield Case(
                f"`orbifield {label}`", _python("-m", "orbifield", *arguments), importing, 1, "run"
            )

        yield from _batch_cases(out)

        cold = _python(
            "-m", "orbifield", "predict", "Sr2FeMoO6", NUMBA_CACHE_DIR=str(out / "cache")
        )
        yield Case(
            "`orbifield predict Sr2FeMoO6`, first run, compiling",
            cold,
            {},
            1,
            "run",
            compiles=False,
        )


def _batch_cases(out: Path) -> Iterator[Case]:
    many, huge, cifs = out / "many.extxyz", out / "huge.extxyz", out / "cifs"
    ase.io.write(many, inputs.small_crystals() * 10)
    ase.io.write(huge, inputs.huge_cell())
    cifs.mkdir()
    for index, atoms in enumerate(inputs.small_crystals() * 3):
        ase.io.write(cifs / f"{index}.cif", atoms)
    soap = ["featurize", "--descriptor", "soap", "-o", out / "x.npz"]
    for label, arguments, peer in (
        ("featurize --descriptor soap`, 6,000 crystals", [*soap, many], "ASE and DScribe"),
        ("featurize --descriptor soap`, 100,000-atom cell", [*soap, huge], "ASE and DScribe"),
        (
            "featurize`, 1,800 CIFs",
            ["featurize", "-o", out / "x.parquet", cifs],
            "pymatgen (reading only)",
        ),
        ("predict`, 1,800 CIFs", ["predict", "-o", out / "x.csv", cifs], "pymatgen (reading only)"),
        ("inspect`, 1,800 CIFs", ["inspect", cifs], "pymatgen"),
    ):
        ours = _python("-m", "orbifield", *arguments, "--jobs", "1")
        glue = _python("-c", GLUE[peer], arguments[-1], out / "y.npz")
        yield Case(f"`orbifield {label}", ours, {peer: glue}, 1, "run")


def _python(*arguments: object, **environment: str) -> Callable[[], object]:
    command = [sys.executable, *map(str, arguments)]
    # An installed package has its bytecode, so a checkout must be allowed to write it.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    return lambda: subprocess.run(command, check=True, capture_output=True, env=environment)
