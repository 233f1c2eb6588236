"""Write CIF: a block for each structure, in P1 or with its symmetry."""

import json
import re
from itertools import pairwise

import numpy as np

from orbifield.structures.batch import Structures
from orbifield.structures.coincidence import complete_cells
from orbifield.structures.disorder import split_sites
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.io.cif.reader import LEFT_HANDED, RECORD_TAG
from orbifield.structures.io.cif.symmetric import NO_SYMMETRY, asymmetric_units

_CELL = """\
_cell_length_a {!r}
_cell_length_b {!r}
_cell_length_c {!r}
_cell_angle_alpha {:.15g}
_cell_angle_beta {:.15g}
_cell_angle_gamma {:.15g}
"""
_ATOMS = """\
loop_
_atom_site_label
_atom_site_type_symbol
_atom_site_{0}_x
_atom_site_{0}_y
_atom_site_{0}_z
_atom_site_occupancy
"""
VACUUM = 20.0  # Å around a slab or wire whose open directions have no usable vector


def format_cif(batch: Structures, n_before: int, symmetry: bool = False) -> bytes:
    """The blocks of a batch, after `n_before` others in the file."""
    batch, operators = asymmetric_units(batch) if symmetry else (batch, [NO_SYMMETRY] * len(batch))
    rows = split_sites(batch)
    cells = _boxes(rows)
    # Lengths and angles mean a right-handed cell. The opposite vectors span the same lattice.
    is_left_handed = np.linalg.det(cells) < 0
    cells[is_left_handed] *= -1
    lengths = np.linalg.norm(cells, axis=2)
    units = cells / lengths[:, :, None]
    angles = np.degrees(np.arccos((units[:, [1, 0, 0]] * units[:, [2, 2, 1]]).sum(axis=2)))
    coordinates = np.einsum("ni,nij->nj", rows.positions, np.linalg.inv(cells)[rows.owners])
    coordinates += 0.0  # no negative zero
    symbols = np.array(SYMBOLS, object)[rows.species[:, 0]].tolist()
    serials = (np.arange(len(symbols)) - rows.offsets[rows.owners] + 1).tolist()
    line = "{0}{1} {0} {2:.14f} {3:.14f} {4:.14f} {5!r}\n".format
    lines = list(
        map(line, symbols, serials, *coordinates.T.tolist(), rows.occupancies[:, 0].tolist())
    )
    info = {key: _plain(values) for key, values in rows.info.items()}
    arrays = {key: _plain(values) for key, values in rows.arrays.items()}
    blocks = []
    for index, (start, stop) in enumerate(pairwise(rows.offsets.tolist())):
        keys = {key: values[index] for key, values in info.items() if values[index] is not None}
        record = {
            "info": {"id": rows.ids[index], **keys},
            "pbc": rows.pbc[index].tolist(),
            "cell": cells[index].tolist(),
            "rows": stop - start,
            "arrays": {key: values[start:stop] for key, values in arrays.items()},
        }
        if is_left_handed[index]:
            record[LEFT_HANDED] = True
        name = re.sub(r"[^\w.-]", "_", rows.ids[index], flags=re.ASCII)[:60]
        is_crystal = not rows.is_molecule[index]
        blocks += [
            f"data_{n_before + index + 1}_{name}\n{RECORD_TAG}\n;\n{_wrapped(record)}\n;\n",
            _CELL.format(*lengths[index].tolist(), *angles[index]) if is_crystal else "",
            operators[index] if is_crystal else "",
            _ATOMS.format("fract" if is_crystal else "Cartn"),
            *lines[start:stop],
            "\n",
        ]
    return "".join(blocks).encode()


def _boxes(rows: Structures) -> np.ndarray:
    """A whole cell for each structure, since CIF knows no open directions."""
    cells = rows.cells.copy()
    cells[rows.is_molecule] = np.eye(3)
    for index in np.flatnonzero(~rows.is_bulk & ~(np.abs(np.linalg.det(cells)) > 1e-6)):
        one = rows[index]
        cells[index] = complete_cells(one.cells, one.pbc)[0]
        for axis in np.flatnonzero(~one.pbc[0]):
            cells[index, axis] *= np.ptp(one.positions @ cells[index, axis]) + VACUUM
    return cells


def _plain(values: np.ndarray) -> list[object]:
    """Python values, with None for a missing number."""
    plain = values.astype(object)
    plain[values != values] = None
    return plain.tolist()


def _wrapped(record: dict[str, object]) -> str:
    """JSON in lines short enough for CIF, broken only between values."""
    text = json.dumps(record, separators=(",\t", ":"), default=np.generic.item)
    return re.sub(r"(.{70}[^\t]*)\t", "\\1\n", text).replace("\t", " ")
