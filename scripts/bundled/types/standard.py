"""Crystals in their standard primitive cells, found by moyopy: ten times as fast as spglib."""

import logging
from typing import Any

import moyopy
import numpy as np

from orbifield.structures import Structures
from orbifield.structures.building import assemble
from orbifield.structures.symmetry import TOLERANCE

logging.getLogger("moyo").setLevel(logging.ERROR)


def search(cell: np.ndarray, fractions: np.ndarray, kinds: np.ndarray, tolerance: float) -> Any:
    """moyopy's data set, or None if the search fails."""
    crystal = moyopy.Cell(cell.tolist(), fractions.tolist(), kinds.tolist())
    try:
        return moyopy.MoyoDataset(crystal, symprec=tolerance)
    except ValueError:
        return None


def standard_cells(crystals: Structures) -> Structures:
    """With atoms on their symmetric places, the key `space_group`, and the array `orbit`."""
    rows, groups, cells, numbers, positions, orbits = [], [], [], [], [], []
    for row, cell in enumerate(crystals.cells):
        sites = slice(*crystals.offsets[row : row + 2])
        fractions = crystals.positions[sites] @ np.linalg.inv(cell)
        if found := search(cell, fractions, crystals.numbers[sites], TOLERANCE):
            primitive = found.prim_std_cell
            rows.append(row)
            groups.append(found.number)
            cells.append(np.array(primitive.basis))
            numbers.append(primitive.numbers)
            positions.append(np.array(primitive.positions) @ cells[-1])
            orbits.append(np.empty(primitive.num_atoms))
            orbits[-1][found.mapping_std_prim] = found.orbits
    return assemble(
        list(map(len, numbers)),
        np.concatenate(numbers),
        np.concatenate(positions),
        cells,
        np.ones((len(rows), 3), bool),
        ids=crystals.ids[rows],
        info={key: values[rows] for key, values in crystals.info.items()}
        | {"space_group": np.array(groups, float)},
        arrays={"orbit": np.concatenate(orbits)},
    )
