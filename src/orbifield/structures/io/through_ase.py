"""Read the remaining formats with ASE, and refuse the corners that it would misread."""

import io
import re
import tempfile
from pathlib import Path
from typing import Any

from orbifield.errors import OrbifieldError
from orbifield.structures.building import Entry
from orbifield.structures.disorder import split_sites
from orbifield.structures.io.text import decode
from orbifield.structures.objects import as_structures

MAX_READS_PAST_END = 1000
_RUN_OUTPUT = re.compile(r".*-(out|output)|castep-(castep|geom)|dacapo-text|turbomole-gradient")
# By format: what shows the corner, and why it is refused.
_CORNERS = {
    "res": (rb"(?mi)^SYMM|^LATT\s+(?!-1\b)[-\d]", "SHELX files with symmetry"),
    "proteindatabank": (
        rb"(?m)^CRYST1.{49}(?! *P ?1 *(\d+ *)?\r?$) *[A-Z]",
        "PDB files with symmetry",
    ),
    "lammps-data": (rb"(?s)\A(?!.*\nMasses)", "LAMMPS data files without masses"),
    "lammps-dump-text": (rb"ITEM: ATOMS(?!.*\b(element|mass)\b)", "LAMMPS dumps without elements"),
}


# These formats do not count their atoms, so only what follows the last shows that all are there.
_ENDINGS = {
    "proteindatabank": (rb"(?m)^(END|TER|CONECT|MASTER)", "END"),
    "res": (rb"(?mi)^END", "END"),
    "turbomole": (rb"\$end", "$end"),
    "dmol-car": (rb"(?mi)^end", "end"),
    "nwchem-in": (rb"(?m)^ *geometry.*\n((?=.*\S).*\n)* *end\r?\n\r?\n", "end and blank line"),
    "gaussian-in": (rb"\.\d*[^\n]*\n[ \t\r]*\n", "blank line"),
    "gromacs": (rb"(?m)^([ \t]*-?\d+\.\d+){3,9}\s*\Z", "box"),
}
# Otherwise ASE starts the CASTEP program, to ask it for its keywords.
_OPTIONS: dict[str, dict[str, Any]] = {"castep-cell": {"calculator_args": {"keyword_tolerance": 3}}}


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


def read_with_ase(data: bytes, form: str, name: str) -> list[Entry]:
    import ase.io

    if form in _CORNERS and re.search(_CORNERS[form][0], data):
        raise OrbifieldError(f"{_CORNERS[form][1]} are not supported: save it as CIF or POSCAR")
    if form in _ENDINGS and not re.search(_ENDINGS[form][0], data):
        raise OrbifieldError(f"it seems cut short: no {_ENDINGS[form][1]} follows its atoms")
    index = slice(-1, None) if _RUN_OUTPUT.fullmatch(form) else slice(None)
    try:
        reader = ase.io.formats.ioformats[form]
        if reader.acceptsfd and not reader.isbinary:
            text = _FiniteText(decode(data))
            frames: Any = ase.io.read(text, index, form, False, **_OPTIONS.get(form, {}))
        else:
            with tempfile.TemporaryDirectory() as folder:
                copy = Path(folder, name)
                copy.write_bytes(data)
                frames = ase.io.read(copy, index, form, False, do_not_split_by_at_sign=True)
        for atoms in frames:
            if form == "proteindatabank" and (atoms.cell.lengths() == 1).all():
                atoms.pbc = False  # PDB's way to say that there is no cell
        rows = split_sites(as_structures(frames))
    except Exception as error:  # ASE's readers raise errors of every type on bad input
        reason = str(error)[:200] or type(error).__name__
        raise OrbifieldError(f"ASE cannot read it as {form}: {reason}") from error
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
