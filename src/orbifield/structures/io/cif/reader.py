"""Read CIF and magnetic CIF."""

import json
import math
import re
from typing import Any

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.building import OPEN, Entry, site_arrays
from orbifield.structures.elements import SPECIES
from orbifield.structures.io.cells import cell_from_parameters
from orbifield.structures.io.cif import checks
from orbifield.structures.io.cif.orbits import Images, Listed, fill_cell
from orbifield.structures.io.cif.space_groups import (
    Operators,
    find_operators,
    from_triplets,
    named_order,
)
from orbifield.structures.io.cif.syntax import Block, parse_blocks
from orbifield.structures.io.species import species_code
from orbifield.structures.io.text import check_ending, plain_text
from orbifield.structures.validation import MAX_LENGTH

RECORD_TAG = "_orbifield_record"  # JSON with what CIF has no items for: id, keys and arrays
_LENGTHS = [f"_cell_length_{axis}" for axis in "abc"]
_ANGLES = [f"_cell_angle_{name}" for name in ("alpha", "beta", "gamma")]
_MODULATED = re.compile("_ssg_|_fourier_")


def read_cif(data: bytes) -> list[Entry | OrbifieldError]:
    """An entry, or a refusal, for each block that describes a structure."""
    text = plain_text(data)
    blocks = parse_blocks(text)
    results: list[Entry | OrbifieldError] = []
    for block in blocks:
        if isinstance(block, OrbifieldError):
            results.append(block)
        elif _describes_structure(block):
            try:
                ends_in_atoms = block is blocks[-1] and block.last_tag.startswith("_atom_site")
                if ends_in_atoms:
                    check_ending(text)
                results.append(_read_block(block, ends_in_atoms and "aniso" not in block.last_tag))
            except OrbifieldError as error:
                named = f"block {block.name!r}: {error}" if len(blocks) > 1 else str(error)
                results.append(OrbifieldError(named))
    return results


def _describes_structure(block: Block) -> bool:
    if _LENGTHS[0] in block.columns and not block.holds_measurements:
        return True
    return any(tag.startswith("_atom_site_") for tag in block.columns)


def _read_block(block: Block, may_be_cut: bool) -> Entry:
    if block.conflict:
        raise OrbifieldError(f"it gives {block.conflict} twice (is a data_ line missing?)")
    if _MODULATED.search(" ".join(block.columns)):
        raise OrbifieldError("modulated structures (superspace groups) are not supported")
    if len(set(block.texts("_atom_site_pdbx_pdb_model_num"))) > 1:
        raise OrbifieldError("mmCIF files with several models are not supported")
    is_cartesian = "_atom_site_fract_x" not in block.columns
    listed = _read_atoms(block, "_atom_site_cartn_" if is_cartesian else "_atom_site_fract_")
    if is_cartesian and _LENGTHS[0] not in block.columns:
        molecule = Entry(
            listed.species, listed.fractions, np.zeros((3, 3)), OPEN, listed.occupancies
        )
        return _with_record(block, molecule._replace(label=block.name))
    cell = _read_cell(block)
    if is_cartesian:
        listed = listed._replace(fractions=listed.fractions @ np.linalg.inv(cell))
    stated = find_operators(block, cell)
    settings = stated or [from_triplets(())]
    options = [fill_cell(listed, operators, cell) for operators in settings]
    choice = checks.choose_origin(block, listed, options, cell) if len(options) == 2 else 0
    images, operators = options[choice], settings[choice]
    if not stated or len(operators.signs) < named_order(block):
        doubt = "its symmetry operators are missing or fewer than its space group has"
        checks.check_formula(block, listed, images, max(1, checks.formula_units(block)), doubt)
        if not stated and set(block.texts(*checks.MULTIPLICITY_TAGS)) - {"", "1"}:
            raise OrbifieldError("it gives site multiplicities above 1 but no symmetry")
    elif may_be_cut:
        checks.check_formula(block, listed, images, 1, "the file may be cut short")
    entry = Entry(
        listed.species[images.rows],
        images.positions,
        cell,
        occupancies=listed.occupancies[images.rows],
        arrays=_read_moments(block, listed, images, operators, cell),
        label=block.name,
    )
    return _with_record(block, entry)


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


def _read_atoms(block: Block, prefix: str) -> Listed:
    coordinates = [block.numbers(prefix + axis) for axis in "xyz"]
    count = len(coordinates[0])
    if count == 0:
        raise OrbifieldError("it has no atom coordinates (_atom_site_fract_x)")
    types = block.texts("_atom_site_type_symbol")
    labels = block.texts("_atom_site_label", "_atom_site_id") or types
    if not labels:
        raise OrbifieldError("its atoms have neither _atom_site_type_symbol nor _atom_site_label")
    types = types or [""] * count
    occupancies = block.numbers("_atom_site_occupancy")
    occupancies = occupancies if len(occupancies) else np.ones(count)
    flags = block.texts("_atom_site_calc_flag") or [""] * count
    if any(len(column) != count for column in (*coordinates, labels, types, occupancies, flags)):
        raise OrbifieldError("the columns of its atom list are incomplete or differ in length")
    fractions = np.array(coordinates).T.copy()
    if "dum" in flags or not (np.abs(fractions).max() <= MAX_LENGTH and occupancies.min() > 0):
        occupancies[np.isnan(occupancies)] = 1
        unplaced = np.isnan(fractions).all(axis=1) | (np.array(flags) == "dum")
        kept = np.flatnonzero(~unplaced & (occupancies != 0))
        labels, types = ([column[row] for row in kept] for column in (labels, types))
        fractions, occupancies = fractions[kept], occupancies[kept]
        if len(kept) == 0:
            raise OrbifieldError("none of its atoms has coordinates and an occupancy above 0")
        if (bad := np.flatnonzero(~(np.abs(fractions) <= MAX_LENGTH).all(axis=1))).size:
            raise OrbifieldError(f"a coordinate of atom {labels[bad[0]]} is missing or absurd")
    return Listed(labels, types, _read_species(block, labels, types), fractions, occupancies)


def _read_species(block: Block, labels: list[str], types: list[str]) -> np.ndarray:
    if SPECIES.keys() >= set(types):
        return np.array([SPECIES[symbol] for symbol in types])
    declared = (re.sub("[^A-Za-z].*", "", kind) for kind in block.texts("_atom_type_symbol"))
    known = frozenset([*checks.stated_formula(block), *map(str.capitalize, declared)])
    stems = {label[:2].rstrip("0123456789(_") for label in labels}
    codes = []
    for label, kind in zip(labels, types, strict=True):
        one, two, likely = label[:1], label[:2].capitalize(), known
        if not kind and one != two and two in SPECIES and label[:2] == two.upper():
            if two in stems and one in known:  # beside Ho1, HO1 is a hydrogen
                likely = known - {two}
            elif one in "CNH" and one in stems and two != "Cl" and not known:
                raise OrbifieldError(
                    f"the label {label} may be {one} or {two}: add _atom_site_type_symbol"
                )
        codes.append(species_code(kind or label, likely, not kind))
    return np.array(codes)


def _read_moments(
    block: Block, listed: Listed, images: Images, operators: Operators, cell: np.ndarray
) -> dict[str, np.ndarray]:
    """Cartesian moments in μB. An atom that the moment list leaves out has none."""
    labels = block.texts("_atom_site_moment_label")
    if not labels:
        return {}

    def columns(*names: str) -> np.ndarray | None:
        found = [block.numbers(f"_atom_site_moment_{name}") for name in names]
        return np.array(found).T if all(len(column) == len(labels) for column in found) else None

    if (along_axes := columns(*(f"crystalaxis_{axis}" for axis in "xyz"))) is not None:
        given = along_axes / np.linalg.norm(cell, axis=1)
    elif (cartesian := columns(*(f"cartn_{axis}" for axis in "xyz"))) is not None:
        given = cartesian @ np.linalg.inv(cell)
    else:
        raise OrbifieldError("only moments in crystal-axis or Cartesian components are supported")
    if strays := set(labels) - set(block.texts("_atom_site_label")):
        raise OrbifieldError(
            f"it gives a moment for {min(strays)!r}, which is not in its atom list"
        )
    by_label = dict(zip(labels, given, strict=True))
    moments = np.array([by_label.get(label, np.zeros(3)) for label in listed.labels])
    # A moment is an axial vector: inversion leaves it alone, and time reversal flips it.
    signs = operators.signs * np.sign(np.linalg.det(operators.rotations))
    turns = (operators.rotations * signs[:, None, None])[images.operators]
    return {"magmom": np.einsum("nij,nj->ni", turns, moments[images.rows]) @ cell}


def _with_record(block: Block, entry: Entry) -> Entry:
    """Add what our own writer stored beside the structure."""
    if RECORD_TAG not in block.columns:
        return entry
    record: dict[str, Any] = json.loads(block.text(RECORD_TAG))
    arrays = site_arrays(record["arrays"])
    if record["rows"] != len(entry.species) and arrays:
        raise OrbifieldError(f"its atom list no longer matches the arrays in {RECORD_TAG}")
    cell = np.array(record["cell"], np.float64).reshape(3, 3)
    if entry.cell.any() and np.allclose(cell @ cell.T, entry.cell @ entry.cell.T, atol=1e-8):
        positions = entry.positions @ np.linalg.solve(entry.cell, cell)  # the frame of the vectors
        entry = entry._replace(positions=positions, cell=cell)
    pbc = np.array(record["pbc"], bool).reshape(3)
    return entry._replace(pbc=pbc, info=dict(record["info"]), arrays={**entry.arrays, **arrays})
