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
GLUE = """
import ase.io, numpy, dscribe.descriptors as d
atoms = ase.io.read({0!r}, ":")
species = {{z for a in atoms for z in a.numbers}}
numpy.savez({1!r}, X=d.SOAP(5, 6, 4, species=species, periodic=True, average="outer").create(atoms))
"""


def cases(data_dir: Path | None) -> Iterator[Case]:
    importing = {"importing matminer": _python("-c", "import matminer.featurizers.structure")}
    labelled = (EXAMPLES, "--labels", EXAMPLES / "labels.csv", "--target", "melting_point")
    iron = EXAMPLES / "Fe.cif"
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        for label, arguments in {
            "--help": ["--help"],
            "inspect one.cif": ["inspect", iron],
            "featurize one.cif": ["featurize", iron, "-o", out / "x.csv"],
            "predict one.cif": ["predict", iron],
            "explain one.cif": ["explain", iron, "--model", "site-moment"],
            "train examples/": ["train", *labelled, "-o", out / "m.orbi"],
        }.items():
            yield Case(
                f"`orbifield {label}`", _python("-m", "orbifield", *arguments), importing, 1, "run"
            )

        ase.io.write(out / "many.extxyz", inputs.small_crystals() * 10)
        ours = _python(
            "-m",
            "orbifield",
            "featurize",
            out / "many.extxyz",
            "--descriptor",
            "soap",
            "--jobs",
            "1",
            "-o",
            out / "x.npz",
        )
        glue = _python("-c", GLUE.format(str(out / "many.extxyz"), str(out / "y.npz")))
        yield Case(
            "`orbifield featurize --descriptor soap`, 6,000 crystals",
            ours,
            {"ASE and DScribe": glue},
            1,
            "run",
        )

        cold = _python("-m", "orbifield", "predict", iron, NUMBA_CACHE_DIR=str(out / "cache"))
        yield Case(
            "`orbifield predict one.cif`, first run, compiling", cold, {}, 1, "run", compiles=False
        )


def _python(*arguments: object, **environment: str) -> Callable[[], object]:
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(
        command, check=True, capture_output=True, env=os.environ | environment
    )
