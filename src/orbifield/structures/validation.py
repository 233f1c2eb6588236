"""What makes a structure unusable, as far as it shows without a neighbour search."""

import numpy as np

from orbifield._jit import kernel
from orbifield.structures.batch import ONLY_FORMULA, Structures

MAX_SITES = 5_000_000
MAX_LENGTH = 1e7  # Å; beyond it, rounding would blur positions by more than 1e-9 Å
MAX_FILLING = 1.3  # refined occupancies pass 1 by a little; more is two atoms in one place
MIN_VOLUME_PER_ATOM = 0.5  # Å³; diamond has 5.7
FLATNESS = 1e-7  # the least volume of a cell, over the product of its edges

# Of several causes, the one with the lowest number is reported.
EMPTY, HUGE, UNKNOWN, NOT_FINITE, FAR, NEGATIVE, OVERFULL, WILD_CELL, FLAT, DENSE, SOUND = range(11)
CAUSES = {
    EMPTY: "it has no atoms",
    HUGE: f"it has more sites than the limit of {MAX_SITES:,}",
    UNKNOWN: "site {} is of an unknown element",
    NOT_FINITE: "site {} has a NaN or infinite coordinate",
    FAR: f"site {{}} lies past the limit of {MAX_LENGTH:g} Å",
    NEGATIVE: "site {} has a negative or NaN occupancy",
    OVERFULL: f"site {{}} has an occupancy past the limit of {MAX_FILLING}",
    WILD_CELL: f"its cell has an entry that is NaN or past the limit of {MAX_LENGTH:g} Å",
    FLAT: "its cell is flat: the periodic lattice vectors are zero or linearly dependent",
    DENSE: f"its cell is denser than the limit of {MIN_VOLUME_PER_ATOM} Å³ an atom "
    "(are its lengths in Å?)",
}


def find_failures(batch: Structures) -> dict[int, str]:
    """Why each unusable structure fails, by index."""
    failures = np.empty((len(batch.cells), 3), np.int64)
    count = _list_failures(
        batch.offsets,
        batch.species,
        batch.occupancies,
        batch.positions,
        batch.cells,
        batch.pbc,
        failures,
    )
    if count == 0:
        return {}
    failures = failures[:count][~batch.is_formula[failures[:count, 0]]]
    causes = dict.fromkeys(np.flatnonzero(batch.is_formula).tolist(), ONLY_FORMULA)
    return causes | {index: CAUSES[cause].format(site) for index, cause, site in failures.tolist()}


@kernel
def _list_failures(
    offsets: np.ndarray,
    species: np.ndarray,
    occupancies: np.ndarray,
    positions: np.ndarray,
    cells: np.ndarray,
    pbc: np.ndarray,
    failures: np.ndarray,
) -> int:
    """Write the index, cause and site of each unusable structure, and count them."""
    count = 0
    for s in range(len(cells)):
        first, size = offsets[s], offsets[s + 1] - offsets[s]
        cause = EMPTY if size == 0 else HUGE if size > MAX_SITES else SOUND
        culprit, n_atoms = 0, 0.0
        for site in range(first, first + size):
            own, filling = UNKNOWN if species[site, 0] == 0 else SOUND, 0.0
            for c in range(3):
                if not abs(positions[site, c]) <= MAX_LENGTH:
                    own = min(own, FAR if abs(positions[site, c]) < np.inf else NOT_FINITE)
            for k in range(occupancies.shape[1]):
                filling += occupancies[site, k]
                if not occupancies[site, k] >= 0 or filling > MAX_FILLING:
                    own = min(own, OVERFULL if occupancies[site, k] >= 0 else NEGATIVE)
            if own < cause:
                cause, culprit = own, site - first
            n_atoms += filling
        cause = min(cause, _check_cell(cells[s], pbc[s], n_atoms))
        failures[count, 0], failures[count, 1], failures[count, 2] = s, cause, culprit
        count += cause != SOUND
    return count


@kernel(inline=True)
def _check_cell(cell: np.ndarray, pbc: np.ndarray, n_atoms: float) -> int:
    for row in range(3):
        for column in range(3):
            if pbc[row] and not abs(cell[row, column]) <= MAX_LENGTH:
                return WILD_CELL
    a, b, c = np.int64(0), np.int64(1), np.int64(2)
    aa, bb, cc = _gram(cell, pbc, a, a), _gram(cell, pbc, b, b), _gram(cell, pbc, c, c)
    ab, ac, bc = _gram(cell, pbc, a, b), _gram(cell, pbc, a, c), _gram(cell, pbc, b, c)
    squared_volume = aa * (bb * cc - bc * bc) - ab * (ab * cc - 2 * ac * bc) - bb * ac * ac
    if squared_volume <= FLATNESS**2 * aa * bb * cc:
        return FLAT
    is_bulk = pbc[0] and pbc[1] and pbc[2]
    return DENSE if is_bulk and squared_volume < (MIN_VOLUME_PER_ATOM * n_atoms) ** 2 else SOUND


@kernel(inline=True)
def _gram(cell: np.ndarray, pbc: np.ndarray, i: np.int64, j: np.int64) -> float:
    """The product of two cell vectors. An open one counts as a unit vector normal to the rest."""
    if pbc[i] and pbc[j]:
        return cell[i, 0] * cell[j, 0] + cell[i, 1] * cell[j, 1] + cell[i, 2] * cell[j, 2]
    return 1.0 if i == j else 0.0
