"""An ordered cell to compute in place of a disordered one."""

from dataclasses import replace
from itertools import product

import numpy as np

from orbifield.learning.disorder.arrangements import arrange
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts, number_mixes
from orbifield.structures.disorder import take_rows

MOST_SITES = 250  # that are spent on getting the composition right
WHOLE = 0.02  # of an atom, which a count may be off by


def ordered_cell(one: Structures) -> Structures:
    """A quasi-random supercell, with the same composition if one of modest size can have it."""
    if not one.is_disordered[0]:
        return one
    found = arrange(_repeat(one, _count_cells(one)))
    n_elements = np.count_nonzero(element_amounts(found.cells), axis=1)
    return replace(found.cells[int(np.lexsort((-found.weights, -n_elements))[0])], info=one.info)


def _count_cells(one: Structures) -> int:
    """The fewest that hold whole atoms, or else those whose counts are relatively nearest."""
    _, firsts, sizes = np.unique(
        number_mixes(one.species, one.occupancies), return_index=True, return_counts=True
    )
    amounts = (one.occupancies[firsts] * sizes[:, None])[one.occupancies[firsts] > 0]
    most = max(MOST_SITES // len(one.positions), 1) if one.pbc.any() else 1
    counts = np.outer(np.arange(1, most + 1), amounts)
    misses = np.abs(counts - counts.round().clip(1))
    is_whole = misses.max(axis=1) < WHOLE
    return 1 + int(is_whole.argmax() if is_whole.any() else (misses / counts).max(axis=1).argmin())


def _repeat(one: Structures, count: int) -> Structures:
    """So many cells, in the most compact box along the cell's own edges."""
    divisors = [n for n in range(1, count + 1) if count % n == 0]
    boxes = np.array(
        list(product(*(divisors if is_periodic else [1] for is_periodic in one.pbc[0])))
    )
    boxes = boxes[boxes.prod(axis=1) == count]
    box = boxes[(boxes**2 @ (one.cells[0] ** 2).sum(axis=1)).argmin()]
    shifts = np.indices(box).reshape(3, -1).T @ one.cells[0]
    repeated = take_rows(one, np.arange(len(one.positions)).repeat(count))
    positions = (one.positions[:, None] + shifts).reshape(-1, 3)
    return replace(repeated, positions=positions, cells=one.cells * box[:, None], arrays={})
