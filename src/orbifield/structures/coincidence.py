"""Find the sites that lie at one position, in time linear in their number."""

import math

import numpy as np

from orbifield._jit import kernel

SAME_POSITION = 0.05  # Å; above the rounding of coordinates, below the split of a site
BINS_PER_REACH = 0.05  # bins are wide, so that most searches stay within one
MAX_BINS = 1 << 20
GRID_SHIFT = 0.371  # keeps special positions off the walls of the bins


def complete_cells(cells: np.ndarray, pbc: np.ndarray) -> np.ndarray:
    """Cells whose open directions hold unit vectors normal to the periodic ones."""
    complete = np.where(pbc[:, :, None], cells, 0.0)
    partly = np.flatnonzero(~pbc.all(axis=1))
    normals = np.linalg.svd(complete[partly])[2]
    rank = np.cumsum(~pbc[partly], axis=1) - 1 + pbc[partly].sum(axis=1, keepdims=True)
    fill = np.take_along_axis(normals, rank[:, :, None].clip(0, 2), axis=1)
    complete[partly] += fill * ~pbc[partly, :, None]
    return complete


def find_leaders(
    positions: np.ndarray, offsets: np.ndarray, cells: np.ndarray, pbc: np.ndarray
) -> np.ndarray:
    """For each site, the first site at its position. The cells must be complete."""
    leaders = np.arange(len(positions))
    _find_leaders(
        positions,
        offsets,
        cells,
        np.linalg.inv(cells),
        pbc,
        leaders,
        np.empty(2 * len(positions) + 1, np.int64),
        np.empty(len(positions), np.int64),
        np.empty((4, 3), np.int64),
    )
    return leaders


@kernel
def _find_leaders(
    positions: np.ndarray,
    offsets: np.ndarray,
    cells: np.ndarray,
    inverses: np.ndarray,
    pbc: np.ndarray,
    leaders: np.ndarray,
    heads: np.ndarray,
    links: np.ndarray,
    grid: np.ndarray,
) -> None:
    """Hash each leader by its bin, and look for one in the bins within reach of each site."""
    n_bins, own, low, high = grid[0], grid[1], grid[2], grid[3]
    for owner in range(len(cells)):
        cell, inverse, periodic = cells[owner], inverses[owner], pbc[owner]
        n_slots = 2 * (offsets[owner + 1] - offsets[owner]) + 1
        for slot in range(n_slots):
            heads[slot] = -1
        for site in range(offsets[owner], offsets[owner + 1]):
            for axis in range(3):
                fraction, squared = 0.0, 0.0
                for k in range(3):
                    fraction += positions[site, k] * inverse[k, axis]
                    squared += inverse[k, axis] * inverse[k, axis]
                reach = min(SAME_POSITION * math.sqrt(squared), 0.5)
                bins = int(min(BINS_PER_REACH / reach, MAX_BINS)) + 1
                n_bins[axis] = bins if periodic[axis] else MAX_BINS
                own[axis] = math.floor(fraction * bins + GRID_SHIFT)
                low[axis] = math.floor((fraction - reach) * bins + GRID_SHIFT)
                high[axis] = math.floor((fraction + reach) * bins + GRID_SHIFT)
            for i in range(low[0], high[0] + 1):
                for j in range(low[1], high[1] + 1):
                    for k in range(low[2], high[2] + 1):
                        other = heads[_slot(i, j, k, n_bins, n_slots)]
                        while other >= 0:
                            if _coincide(
                                positions[site], positions[other], cell, inverse, periodic
                            ):
                                leaders[site] = min(leaders[site], other)
                            other = links[other]
            if leaders[site] == site:
                slot = _slot(own[0], own[1], own[2], n_bins, n_slots)
                links[site] = heads[slot]
                heads[slot] = site


@kernel(inline=True)
def _slot(i: int, j: int, k: int, n_bins: np.ndarray, n_slots: int) -> int:
    mixed = (i % n_bins[0]) * 73856093 + (j % n_bins[1]) * 19349663 + (k % n_bins[2]) * 83492791
    return mixed % n_slots


@kernel(inline=True)
def _coincide(
    one: np.ndarray, other: np.ndarray, cell: np.ndarray, inverse: np.ndarray, pbc: np.ndarray
) -> bool:
    x, y, z = one[0] - other[0], one[1] - other[1], one[2] - other[2]
    for axis in range(3):
        if pbc[axis]:
            shift = np.rint(x * inverse[0, axis] + y * inverse[1, axis] + z * inverse[2, axis])
            x, y, z = (
                x - shift * cell[axis, 0],
                y - shift * cell[axis, 1],
                z - shift * cell[axis, 2],
            )
    return x * x + y * y + z * z < SAME_POSITION * SAME_POSITION
