"""Read CIF and magnetic CIF."""

import json
import math
import re
from contextlib import suppress
from typing import Any

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.acceptance import INCOMPLETE, missing_atoms_key, refusal
from orbifield.structures.building import OPEN, PERIODIC, Entry, site_arrays
from orbifield.structures.io.cells import cell_from_parameters
from orbifield.structures.io.cif.atoms import AtomList
from orbifield.structures.io.cif.formula import Contents
from orbifield.structures.io.cif.moments import read_moments
from orbifield.structures.io.cif.orbits import Images, Listed
from orbifield.structures.io.cif.settings import choose_setting, has_multiplicities
from orbifield.structures.io.cif.space_groups import Operators, find_operators, named_order
from orbifield.structures.io.cif.syntax import Block, parse_blocks
from orbifield.structures.io.text import CUT_IN_LAST_LINE, check_ending, plain_text

RECORD_TAG = "_orbifield_record"  # JSON with what CIF has no items for: id, keys and arrays
LEFT_HANDED = "left_handed"  # in that record: the given vectors were the opposite of these
_LENGTHS = [f"_cell_length_{axis}" for axis in "abc"]
_ANGLES = [f"_cell_angle_{name}" for name in ("alpha", "beta", "gamma")]
_MODULATED = re.compile("_ssg_|_fourier_")
_COORDINATE = re.compile(r"_atom_site[._](fract|cartn)_x", re.IGNORECASE)
_OTHER_CELL = re.compile(r"(niggli_reduced|published)_cell$")  # in the Pauling File


def read_cif(data: bytes, accept_incomplete: bool = False) -> list[Entry | OrbifieldError]:
    """An entry, or a refusal, for each block that describes a structure."""
    text = plain_text(data)
    blocks = parse_blocks(text)
    results: list[Entry | OrbifieldError] = []
    # A file of ours ends in a structure, so an empty last block is what a cut left of one.
    last_of_ours = blocks[-1] if RECORD_TAG in text and blocks else None
    for block in blocks:
        if isinstance(block, OrbifieldError):
            results.append(block)
        elif _describes_structure(block, len(blocks) > 1) or block is last_of_ours:
            try:
                last_tags = block.last_tags if block is blocks[-1] else []
                if last_tags and last_tags[0].startswith("_atom_site"):
                    check_ending(text)
                    if RECORD_TAG in block.columns and not text.endswith(("\n", " 1.0")):
                        raise OrbifieldError(CUT_IN_LAST_LINE)
                may_be_cut = any(map(_COORDINATE.match, last_tags))
                results.append(_read_block(block, may_be_cut, accept_incomplete))
            except OrbifieldError as error:
                named = f"block {block.name!r}: {error}" if len(blocks) > 1 else str(error)
                results.append(OrbifieldError(named))
    return results


def _describes_structure(block: Block, has_others: bool) -> bool:
    if has_others and not any(block.texts("_atom_site_label", "_atom_site_type_symbol")):
        # Another cell of the same crystal has no atoms, or one row of question marks.
        is_blank = block.raw("_atom_site_fract_x") in (["?"], ["."])
        if is_blank or _OTHER_CELL.search(block.name):
            return False
    if RECORD_TAG in block.columns or (
        _LENGTHS[0] in block.columns and not block.holds_measurements
    ):
        return True
    return any(tag.startswith("_atom_site_") for tag in block.columns)


def _read_block(block: Block, may_be_cut: bool, accept_incomplete: bool) -> Entry:
    if block.conflict:
        raise OrbifieldError(f"it gives {block.conflict} twice (is a data_ line missing?)")
    if _MODULATED.search(" ".join(block.columns)):
        raise OrbifieldError("modulated structures (superspace groups) are not supported")
    if len(set(block.texts("_atom_site_pdbx_pdb_model_num"))) > 1:
        raise OrbifieldError("mmCIF files with several models are not supported")
    is_cartesian = not block.raw("_atom_site_fract_x", "_atom_site_fract_xyz")
    atoms = AtomList(block, "_atom_site_cartn" if is_cartesian else "_atom_site_fract")
    if is_cartesian and _LENGTHS[0] not in block.columns:
        listed = atoms.placed()
        rows = np.arange(len(listed.labels))
        images = Images(listed.fractions, rows, np.zeros_like(rows))
        cell, pbc, arrays = np.zeros((3, 3)), OPEN, {}
        contents = Contents(block, listed, images)
    else:
        cell, pbc = _read_cell(block), PERIODIC
        if is_cartesian:
            atoms.coordinates = atoms.coordinates @ np.linalg.inv(cell)
        stated = find_operators(block, cell)
        listed, images, operators = _fill(atoms, stated, cell)
        arrays = read_moments(block, listed, images, operators, cell)
        contents = Contents(block, listed, images)
        shortfall = contents.shortfall(contents.z)
        if shortfall and (not stated or len(operators.signs) < named_order(block)):
            raise OrbifieldError(f"{shortfall}, and it lacks some or all of its symmetry operators")
    entry = Entry(
        listed.species[images.rows],
        images.positions,
        cell,
        pbc,
        listed.occupancies[images.rows],
        {} if accept_incomplete else missing_atoms_key(_find_missing(atoms, contents, may_be_cut)),
        arrays,
        block.name,
        np.array(listed.labels, object)[images.rows],
    )
    return _with_record(block, entry, len(atoms.labels))


def _fill(
    atoms: AtomList, stated: list[Operators], cell: np.ndarray
) -> tuple[Listed, Images, Operators]:
    """Old exports write 0 as `.`, which in others is no value. The rest of the block must tell."""
    block = atoms.block
    for zeros in atoms.dotted():
        with suppress(OrbifieldError):
            listed = atoms.placed(zeros)
            images, operators = choose_setting(block, listed, stated, cell)
            rows = np.flatnonzero(zeros.any(axis=1)).tolist()
            contents = Contents(block, listed, images)
            is_counted = has_multiplicities(block, listed, images, rows)
            if any(atoms.element(row) == "H" and zeros[row].all() for row in rows):
                # Hydrogen often has no place, and in P1 any place gives the right count.
                is_counted |= contents.hydrogen > 0 and not contents.missing()
                is_counted &= len(operators.signs) > 1
            else:
                is_counted |= contents.has_formula()
            if is_counted:
                return listed, images, operators
    listed = atoms.placed()
    return listed, *choose_setting(block, listed, stated, cell)


def _find_missing(atoms: AtomList, contents: Contents, may_be_cut: bool) -> dict[str, float]:
    """What the cell lacks. If more than hydrogen is lost from the list itself, it is refused."""
    missing = contents.missing()
    for row, element in atoms.left_out(contents.listed).items():
        if element == "H":
            if atoms.is_real(row) and not contents.hydrogen:
                missing.setdefault("H", math.nan)
        elif element in contents.stated:
            if shortfall := contents.shortfall(among=[element]):
                cause = f"atom {atoms.labels[row]} has no coordinates or occupancy, so {shortfall}"
                raise refusal(INCOMPLETE, cause)
        elif element and atoms.is_real(row) and not contents.stated:
            raise refusal(INCOMPLETE, f"atom {atoms.labels[row]} has no coordinates")
    if may_be_cut and (shortfall := contents.shortfall()):
        raise refusal(INCOMPLETE, f"{shortfall}: the formula is wrong, or the file cut short")
    return missing


def _read_cell(block: Block) -> np.ndarray:
    lengths, angles = ([block.number(tag) for tag in tags] for tags in (_LENGTHS, _ANGLES))
    for tag, length in zip(_LENGTHS, lengths, strict=True):
        if math.isnan(length):
            raise OrbifieldError(f"it has no {tag}")
    # The CIF dictionary makes an absent angle 90°.
    cell = cell_from_parameters(lengths, [90 if math.isnan(x) else x for x in angles])
    absent = [tag for tag, angle in zip(_ANGLES, angles, strict=True) if math.isnan(angle)]
    if absent:
        mismatch = abs(block.number("_cell_volume") / np.linalg.det(cell) - 1)
        if mismatch > 1e-3 or (math.isnan(mismatch) and len(absent) < 3):
            raise OrbifieldError(f"it has no {absent[0]}")
    return cell


def _with_record(block: Block, entry: Entry, n_rows: int) -> Entry:
    """Add what our own writer stored beside the structure."""
    if RECORD_TAG not in block.columns:
        return entry
    record: dict[str, Any] = json.loads(block.text(RECORD_TAG))
    if n_rows < record["rows"]:
        raise OrbifieldError(
            f"it was written with {record['rows']} atoms but lists {n_rows}, so it is cut short. "
            f"If they were taken out on purpose, delete {RECORD_TAG} too"
        )
    arrays = site_arrays(record["arrays"])
    if record["rows"] != len(entry.species) and arrays:
        raise OrbifieldError(f"its atom list no longer matches the arrays in {RECORD_TAG}")
    cell = np.array(record["cell"], np.float64).reshape(3, 3)
    if entry.cell.any() and np.allclose(cell @ cell.T, entry.cell @ entry.cell.T, atol=1e-8):
        positions = entry.positions @ np.linalg.solve(entry.cell, cell)  # the frame of the vectors
        entry = entry._replace(positions=positions, cell=-cell if record.get(LEFT_HANDED) else cell)
    pbc = np.array(record["pbc"], bool).reshape(3)
    info = {**entry.info, **record["info"]}
    return entry._replace(pbc=pbc, info=info, arrays={**entry.arrays, **arrays})
