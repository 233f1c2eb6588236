"""Read the remaining formats with ASE, and refuse the corners that it would misread."""

import io
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.acceptance import UNCONVERGED, refusal
from orbifield.structures.building import Entry
from orbifield.structures.disorder import split_sites
from orbifield.structures.io.codes.castep import prepare_castep
from orbifield.structures.io.codes.lammps import check_dump, prepare_lammps
from orbifield.structures.io.text import decode
from orbifield.structures.objects import from_objects

MAX_READS_PAST_END = 1000
_RUN_OUTPUT = re.compile(r".*-(out|output)|castep-(castep|geom)|dacapo-text|turbomole-gradient")
# By format: what shows the corner, and why it is refused.
_CORNERS = {
    "proteindatabank": (
        rb"(?m)^CRYST1.{49}(?! *P ?1 *(\d+ *)?\r?$) *[A-Z]",
        "PDB files with symmetry",
    ),
    "castep-castep": (
        rb"(?s)\A(?>.*(?:Welcome|Materials Studio)[^\n]*CASTEP)(?!.*Final energy)",
        "CASTEP outputs whose last run has no final energy",
    ),
    "xsd": (
        rb'<SpaceGroup [^>]*Operators="[^"]*:|<Atom3d [^>]*Occupancy="0\.',
        "Materials Studio files with symmetry or partly filled sites",
    ),
    "lammps-dump-text": (rb"ITEM: ATOMS(?!.*\b(element|mass)\b)", "LAMMPS dumps without elements"),
}


# These formats do not count their atoms, so only what follows the last shows that all are there.
_ENDINGS = {
    "proteindatabank": (rb"(?m)^(END|TER|CONECT|MASTER)", "END"),
    "turbomole": (rb"\$end", "$end"),
    "dmol-car": (rb"(?mi)^end", "end"),
    "nwchem-in": (rb"(?m)^ *geometry.*\n((?=.*\S).*\n)* *end\r?\n\r?\n", "end and blank line"),
    "gaussian-in": (rb"\.\d*[^\n]*\n[ \t\r]*\n", "blank line"),
    "gromacs": (rb"(?m)^([ \t]*-?\d+\.\d+){3,9}\s*\Z", "box"),
}
# By format: what a run writes if it failed or is under way, and what it writes on success.
_PROGRESS = {
    "espresso-out": [
        (b"convergence NOT achieved", b"convergence has been achieved"),
        (b"number of bfgs steps", b"bfgs converged"),
    ],
    "castep-castep": [(b"optimization failed to converge", b"optimization completed successfully")],
    "gaussian-out": [(b"Error termination", b"Normal termination")],
}


class _FiniteText(io.StringIO):
    """Stops the readers that wait for ever for a line which a cut file does not have."""

    name = "structure"
    reads_past_end = 0

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        line = super().readline(size)
        self.reads_past_end += not line
        if self.reads_past_end > MAX_READS_PAST_END:
            raise EOFError("the file ends too early")
        return line


def _read_text(text: str, index: slice, form: str) -> Any:
    import ase.io

    options: dict[str, Any] = {}
    occupancies: list[float] = []
    if form == "lammps-data":
        text, options = prepare_lammps(text)
    elif form == "lammps-dump-text":
        check_dump(text)
    elif form == "castep-cell":
        text, occupancies = prepare_castep(text)
        # Otherwise ASE starts the CASTEP program, to ask it for its keywords.
        options = {"calculator_args": {"keyword_tolerance": 3}}
    frames: Any = ase.io.read(_FiniteText(text), index, form, False, **options)
    if occupancies and min(occupancies) < 1:
        frames[0].new_array("occupancy", np.array(occupancies))
    return frames


def read_with_ase(data: bytes, form: str, name: str, accept_unconverged: bool) -> list[Entry]:
    import ase.io

    if form in _CORNERS and re.search(_CORNERS[form][0], data):
        raise OrbifieldError(f"{_CORNERS[form][1]} are not supported: save it as CIF or POSCAR")
    if form in _ENDINGS and not re.search(_ENDINGS[form][0], data):
        raise OrbifieldError(f"it seems cut short: no {_ENDINGS[form][1]} follows its atoms")
    for failure, success in () if accept_unconverged else _PROGRESS.get(form, ()):
        if data.rfind(failure) > data.rfind(success):
            raise refusal(UNCONVERGED, "the run did not converge")
    index = slice(-1, None) if _RUN_OUTPUT.fullmatch(form) else slice(None)
    try:
        reader = ase.io.formats.ioformats[form]
        if reader.acceptsfd and not reader.isbinary:
            frames = _read_text(decode(data), index, form)
        else:
            with tempfile.TemporaryDirectory() as folder:
                copy = Path(folder, name)
                copy.write_bytes(data)
                frames = ase.io.read(copy, index, form, False, do_not_split_by_at_sign=True)
        for atoms in frames:
            if form in ("mustem", "prismatic"):
                atoms.arrays["occupancy"] = atoms.arrays.pop("occupancies")
            if form == "proteindatabank" and (atoms.cell.lengths() == 1).all():
                atoms.pbc = False  # PDB's way to say that there is no cell
        rows = split_sites(from_objects(frames))
    except OrbifieldError:
        raise
    except Exception as error:  # ASE's readers raise errors of every type on bad input
        raise OrbifieldError(
            f"ASE cannot read it as {form}: it is damaged, cut short or uses a rare feature of "
            "that format. Save it as CIF, POSCAR or extended XYZ"
        ) from error
    return [
        Entry(
            one.species[:, 0],
            one.positions,
            one.cells[0],
            one.pbc[0],
            one.occupancies[:, 0],
            {key: values[0] for key, values in one.info.items()}
            | ({"id": one.ids[0]} if "id" in atoms.info else {}),
            one.arrays,
        )
        for one, atoms in zip(rows, frames, strict=True)
    ]
