"""Short, nearly orthogonal bases for lattices with any mix of periodic directions."""

import numpy as np

from orbifield._jit import kernel


@kernel
def reduce_lattice(cell: np.ndarray, pbc: np.ndarray, basis: np.ndarray, dual: np.ndarray) -> int:
    """Fill `basis` with a Minkowski-reduced one and return the number of periodic directions.

    The periodic vectors come first, shortest first; orthonormal vectors complete the rest.
    `dual` gets the rows for which `dual[k] @ point` is the k-th fractional coordinate.
    """
    rank = np.int64(0)
    for row in range(3):
        if pbc[row]:
            for c in range(3):
                basis[rank, c] = cell[row, c]
            rank += 1
    while _shorten(basis, rank):
        pass
    for row in range(rank, 3):
        _complete(basis, row)
    for row in range(3):
        a, b = (row + 1) % 3, (row + 2) % 3
        for c in range(3):
            p, q = (c + 1) % 3, (c + 2) % 3
            dual[row, c] = basis[a, p] * basis[b, q] - basis[a, q] * basis[b, p]
    volume = basis[0, 0] * dual[0, 0] + basis[0, 1] * dual[0, 1] + basis[0, 2] * dual[0, 2]
    for row in range(3):
        for c in range(3):
            dual[row, c] /= volume
    return int(rank)


@kernel(inline=True)
def dot_rows(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    return a[i, 0] * b[j, 0] + a[i, 1] * b[j, 1] + a[i, 2] * b[j, 2]


@kernel(inline=True)
def cell_volume(cell: np.ndarray) -> float:
    volume = 0.0
    for c in range(3):
        p, q = (c + 1) % 3, (c + 2) % 3
        volume += cell[0, c] * (cell[1, p] * cell[2, q] - cell[1, q] * cell[2, p])
    return abs(volume)


@kernel(inline=True)
def _shorten(basis: np.ndarray, rank: int) -> bool:
    """Make one step towards a reduced basis, and say whether there was one to make."""
    for i in range(rank):
        for j in range(i):
            short = dot_rows(basis, j, basis, j)
            if dot_rows(basis, i, basis, i) < short:
                for c in range(3):
                    basis[i, c], basis[j, c] = basis[j, c], basis[i, c]
                return True
            overlap = dot_rows(basis, i, basis, j) / short
            if abs(overlap) > 0.5 + 1e-6:
                for c in range(3):
                    basis[i, c] -= np.rint(overlap) * basis[j, c]
                return True
    if rank == 3:
        for s in (-1.0, 1.0):
            for t in (-1.0, 1.0):
                length = 0.0
                for c in range(3):
                    length += (basis[2, c] + s * basis[0, c] + t * basis[1, c]) ** 2
                if length < (1 - 1e-6) * dot_rows(basis, rank - 1, basis, rank - 1):
                    for c in range(3):
                        basis[2, c] += s * basis[0, c] + t * basis[1, c]
                    return True
    return False


@kernel(inline=True)
def _complete(basis: np.ndarray, row: int) -> None:
    """Set a row to a unit vector at right angles to those before it."""
    x, y, z = 1.0, 0.0, 0.0
    if row > 0:
        ax, ay, az = basis[0, 0], basis[0, 1], basis[0, 2]
        if row == 2:
            x, y, z = basis[1, 0], basis[1, 1], basis[1, 2]
        elif abs(ax) > abs(ay):
            x, y = 0.0, 1.0
        x, y, z = ay * z - az * y, az * x - ax * z, ax * y - ay * x
    length = np.sqrt(x * x + y * y + z * z)
    basis[row, 0], basis[row, 1], basis[row, 2] = x / length, y / length, z / length
