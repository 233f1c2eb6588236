"""Fill a cell with the symmetry images of the listed atoms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.errors import OrbifieldError
from orbifield.structures.coincidence import SAME_POSITION, find_leaders
from orbifield.structures.io.cif.space_groups import Operators
from orbifield.structures.validation import MAX_FILLING, MAX_SITES

ROUNDING = 0.0021  # the most that three decimals move two images apart, as a fraction
COARSE_ROUNDING = 0.021  # the same for thirds written as 0.33 and 0.67
ROUNDED_APART = 0.15  # Å; images farther apart than this are never one
OVER_HALF = 0.51  # two equal rows so full are one atom, listed twice
LONE = MAX_FILLING / 2  # two fuller atoms cannot be alternatives
_ONE_CELL = np.ones((1, 3), bool)


class Listed(NamedTuple):
    """The rows of an atom list. `types` tells ions of one element apart."""

    labels: list[str]
    types: list[str]
    species: np.ndarray
    fractions: np.ndarray
    occupancies: np.ndarray
    serials: Sequence[int] = ()  # the place of each in the file's list


class Images(NamedTuple):
    """The atoms of a whole cell, each with the row and the operator that made it."""

    positions: np.ndarray
    rows: np.ndarray
    operators: np.ndarray


def fill_cell(listed: Listed, operators: Operators, cell: np.ndarray) -> Images:
    """The distinct images of each row. A row that repeats another's image counts once."""
    room = min(len(listed.labels) * len(operators.signs), MAX_SITES + len(operators.signs))
    fractions, origins = np.empty((room, 3)), np.empty((room, 2), np.int64)
    count = _expand(listed.fractions, listed.occupancies, *operators[:2], cell, fractions, origins)
    if count > MAX_SITES:
        raise OrbifieldError(f"it has more sites than the limit of {MAX_SITES:,}")
    images = Images(fractions[:count] @ cell, origins[:count, 0], origins[:count, 1])
    leaders = find_leaders(images.positions, np.array([0, count]), cell[None], _ONE_CELL)
    followers = (leaders != np.arange(count)).nonzero()[0]
    if len(followers) == 0:
        return images
    kept = np.ones(count, bool)
    sharing: dict[int, list[int]] = {}
    for image, leader, row, first in zip(
        followers.tolist(),
        leaders[followers].tolist(),
        images.rows[followers].tolist(),
        images.rows[leaders[followers]].tolist(),
        strict=True,
    ):
        rows = sharing.setdefault(leader, [first])
        if any(_repeats(listed, row, other, cell) for other in rows):
            kept[image] = False
        else:
            rows.append(row)
    for shared in sorted(set(map(tuple, sharing.values()))):
        if len(shared) > 1 and (total := listed.occupancies[list(shared)].sum()) > MAX_FILLING:
            names = " and ".join(listed.labels[row] for row in shared[:5])
            raise OrbifieldError(
                f"{names} share a position, and their occupancies add up to {total:.3g}"
            )
    return Images(*(column[kept] for column in images))


def _repeats(listed: Listed, row: int, other: int, cell: np.ndarray) -> bool:
    """Whether two rows at one site are one atom, rather than two shares of the site."""
    if row == other or listed.species[row] != listed.species[other]:
        return False
    if listed.occupancies[row] != listed.occupancies[other]:
        return False
    if listed.occupancies[row] > OVER_HALF:
        return True
    apart = (listed.fractions[row] - listed.fractions[other]) @ cell
    return listed.types[row] == listed.types[other] and apart @ apart > SAME_POSITION**2


@kernel
def _expand(
    listed: np.ndarray,
    occupancies: np.ndarray,
    rotations: np.ndarray,
    translations: np.ndarray,
    cell: np.ndarray,
    images: np.ndarray,
    origins: np.ndarray,
) -> int:
    count = 0
    for row in range(len(listed)):
        # Close images of a partial site may be a split site, unless rounding explains them.
        slack = 0.5 if occupancies[row] > LONE else ROUNDING
        for axis in range(3):
            if abs(abs(listed[row, axis] - 0.5) - 0.17) < 1e-9:
                slack = max(slack, COARSE_ROUNDING)
        first = count
        for operator in range(len(rotations)):
            if count == len(images):
                return count
            for axis in range(3):
                value = translations[operator, axis]
                for k in range(3):
                    value += rotations[operator, axis, k] * listed[row, k]
                images[count, axis] = value - np.floor(value + 1e-12) if operator else value
            is_new = True
            for other in range(first, count):
                x = y = z = widest = 0.0
                for axis in range(3):
                    step = images[count, axis] - images[other, axis]
                    step -= np.rint(step)
                    widest = max(widest, abs(step))
                    x += step * cell[axis, 0]
                    y += step * cell[axis, 1]
                    z += step * cell[axis, 2]
                if widest <= slack and x * x + y * y + z * z < ROUNDED_APART * ROUNDED_APART:
                    is_new = False
                    break
            if is_new:
                origins[count, 0], origins[count, 1] = row, operator
                count += 1
    return count
