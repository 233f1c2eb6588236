"""A ranked list as a folder of CIFs or POSCARs, a file a structure.

Each file's first line holds a checksum of the rest. So a later run can replace the files of an
earlier one, and never touches one that somebody has changed.
"""

import hashlib
import io
import logging
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from orbifield._files import PathLike, atomic_path, check_output
from orbifield.discover.ranking.ordered_cells import ordered_cell
from orbifield.discover.ranking.quantities import ORIGIN_KEYS
from orbifield.errors import OrbifieldError
from orbifield.properties.catalogue import load
from orbifield.properties.magnetism.vasp_moments import format_magmom
from orbifield.structures import Structures
from orbifield.structures.composition import composition_keys, formulas
from orbifield.structures.disorder import take_rows
from orbifield.structures.io.cif.writer import format_cif

SUFFIXES = {"cif": ".cif", "poscar": ".vasp", "symmetric": ".cif"}
LONGEST_NAME = 80
_LISTED = re.compile(r"\d+_[A-Z][A-Za-z0-9.]*\.(cif|vasp|magmom)")

log = logging.getLogger("orbifield")


def check_folder(folder: PathLike, inputs: Iterable[PathLike] = ()) -> list[Path]:
    """Refuse, before any work, a folder that cannot take a list. Return an earlier list's files."""
    if not os.path.lexists(folder):
        check_output(Path(folder))
        return []
    if not os.path.isdir(folder):
        raise OrbifieldError(f"{folder}: cannot write structures: it is not a folder")
    check_output(Path(folder, ".draft"))
    earlier = sorted(path for path in Path(folder).iterdir() if _LISTED.fullmatch(path.name))
    read = set(map(os.path.realpath, inputs)) if earlier else set()
    for path in earlier:
        if os.path.realpath(path) in read:
            raise OrbifieldError(f"{path}: the list would replace an input: choose another folder")
        check_output(path)
        if not (
            path.is_file() and (data := path.read_bytes()) == _signed(data.partition(b"\n")[2])
        ):
            raise OrbifieldError(
                f"{path}: the list could overwrite this file, which is not as orbifield wrote it: "
                "choose another folder"
            )
    return earlier


def write_folder(structures: Structures, folder: PathLike, form: str = "cif") -> list[str | None]:
    """Write `01_SmCo5.cif` and so on, and return each name. A formula alone has none.

    The forms `cif` and `poscar` are ordered and in P1, for DFT. `symmetric` keeps mixed sites.
    Beside a POSCAR lies `01_SmCo5.magmom`, with the spins to start from.
    """
    earlier, width = check_folder(folder), max(len(str(len(structures))), 2)
    writers = {"cif": _as_cif, "poscar": _as_poscar, "symmetric": _as_symmetric_cif}
    site_moment = load("site-moment") if form == "poscar" else None
    files: dict[str, bytes] = {}
    names: list[str | None] = [None] * len(structures)
    for row in np.flatnonzero(~structures.is_formula).tolist():
        given = structures[row]
        cell = given if form == "symmetric" else ordered_cell(given)
        formula = formulas(cell)[0]
        names[row] = name = f"{row + 1:0{width}}_{formula[:LONGEST_NAME]}{SUFFIXES[form]}"
        if composition_keys(cell)[0] != composition_keys(given)[0]:
            log.info("%s", f"{name} is the nearest ordered cell to {formulas(given)[0]}")
        files[name] = _signed(writers[form](cell))
        if site_moment and (lines := format_magmom(site_moment, _by_element(cell))):
            files[str(Path(name).with_suffix(".magmom"))] = _signed(lines.encode())
    if n_formulas := names.count(None):
        log.info("%s", f"Rows that have only a formula, and so get no file: {n_formulas:,}")
    if not files:
        if earlier:
            log.warning("%s", f"There is no structure to write, so {folder} keeps its earlier list")
        return names
    Path(folder).mkdir(exist_ok=True)
    for name, data in files.items():
        with atomic_path(Path(folder, name)) as draft:
            draft.write_bytes(data)
    if stale := [path for path in earlier if path.name not in files]:
        log.info("%s", f"Files of an earlier list that are removed from {folder}: {len(stale):,}")
    for path in stale:
        path.unlink()
    return names


def _signed(body: bytes) -> bytes:
    return f"# orbifield screen {hashlib.sha256(body).hexdigest()[:16]}\n".encode() + body


def _by_element(one: Structures) -> Structures:
    """DFT codes want the atoms of an element together. Other keys would be stale after a run."""
    order = np.argsort(one.numbers, kind="stable")
    kept = {key: values for key, values in one.info.items() if key in ORIGIN_KEYS}
    return replace(take_rows(one, order), info=kept, arrays={})


def _as_cif(one: Structures) -> bytes:
    single = replace(one, species=one.species[:, :1], occupancies=one.occupancies[:, :1].round(5))
    return format_cif(_by_element(single), 0)


def _as_symmetric_cif(one: Structures) -> bytes:
    return format_cif(one, 0, symmetry=True)


def _as_poscar(one: Structures) -> bytes:
    from ase import Atoms
    from ase.io.vasp import write_vasp

    one = _by_element(one)
    atoms = Atoms(
        one.numbers, one.positions, cell=one.cells[0] * one.pbc[0][:, None], pbc=one.pbc[0]
    )
    atoms.center(vacuum=10.0, axis=np.flatnonzero(~one.pbc[0]).tolist())
    if atoms.cell.handedness < 0:  # which VASP refuses
        atoms.set_cell(-atoms.cell.array)
    atoms.wrap()
    write_vasp(text := io.StringIO(), atoms, direct=True)
    return text.getvalue().partition("\n")[2].encode()
