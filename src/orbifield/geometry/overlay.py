"""Lay one crystal over another with as many sites, whatever their cells, origins and scales."""

from typing import NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.geometry.lattice import cell_volume, dot_rows, reduce_lattice

# Lattice vectors of up to two steps along each axis of a reduced cell
_STEPS = np.array([step for step in np.ndindex(5, 5, 5) if step != (2, 2, 2)], float) - 2
SLACK = 1.7  # until the mean shift is taken out, a site may lie so many times too far


class Shapes(NamedTuple):
    """Crystals in reduced cells, scaled to a volume of 1 a site."""

    offsets: np.ndarray
    cells: np.ndarray
    edges: np.ndarray  # (n, 3) the lengths of the cells' vectors, rising
    fractions: np.ndarray
    kinds: np.ndarray  # only sites of one kind may lie on each other


class Tolerance(NamedTuple):
    strain: float  # of the edges, relatively
    angle: float  # in degrees
    shift: float  # of any site, in cube roots of the volume of a site


class Overlay(NamedTuple):
    """Room for how a second crystal lies on a first."""

    cell: np.ndarray  # the second's, in the setting of the first
    partners: np.ndarray  # for each site of the first, that of the second, from 0
    shifts: np.ndarray  # to each partner, in fractions of the cell; their mean is 0


def as_shapes(
    offsets: np.ndarray, cells: np.ndarray, positions: np.ndarray, kinds: np.ndarray
) -> Shapes:
    reduced, fractions = np.empty_like(cells), np.empty_like(positions)
    _reduce(offsets, cells, positions, np.ones(3, bool), np.empty((3, 3)), reduced, fractions)
    reduced *= np.cbrt(np.diff(offsets) / np.abs(np.linalg.det(reduced)))[:, None, None]
    edges = np.linalg.norm(reduced, axis=2)
    return Shapes(offsets, reduced, edges, fractions, kinds.astype(np.int64))


def room_for(n_sites: int) -> Overlay:
    return Overlay(np.empty((3, 3)), np.empty(n_sites, np.int64), np.empty((n_sites, 3)))


def first_alike(shapes: Shapes, groups: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    """For each crystal, the first of its group that it matches and that repeats no other.

    Group `i` is `groups[i]:groups[i + 1]`. A crystal that matches none gets its own index.
    """
    firsts = np.arange(len(shapes.cells))
    room = room_for(np.diff(shapes.offsets).max(initial=0))
    _find_firsts(shapes, groups, tolerance, np.empty((0, 0)), room, firsts)
    return firsts


@kernel
def _reduce(
    offsets: np.ndarray,
    cells: np.ndarray,
    positions: np.ndarray,
    pbc: np.ndarray,
    dual: np.ndarray,
    reduced: np.ndarray,
    fractions: np.ndarray,
) -> None:
    for index in range(len(cells)):
        reduce_lattice(cells[index], pbc, reduced[index], dual)
        for site in range(offsets[index], offsets[index + 1]):
            for axis in range(3):
                fractions[site, axis] = dot_rows(dual, axis, positions, site)


@kernel(allocates=True)
def _find_firsts(
    shapes: Shapes,
    groups: np.ndarray,
    tolerance: Tolerance,
    no_costs: np.ndarray,
    room: Overlay,
    firsts: np.ndarray,
) -> None:
    for group in range(len(groups) - 1):
        for b in range(groups[group], groups[group + 1]):
            for a in range(groups[group], b):
                if firsts[a] == a and overlay(shapes, a, b, tolerance, no_costs, room) < np.inf:
                    firsts[b] = a
                    break


@kernel(allocates=True)
def overlay(
    shapes: Shapes, a: int, b: int, tolerance: Tolerance, costs: np.ndarray, found: Overlay
) -> float:
    """Lay crystal `b` over `a`, and return the misfit: infinite if there is no way.

    `costs[i, j]` is added to the misfit if site `j` of `b` lies on site `i` of `a`, and the best
    way is found. If `costs` is empty, the first way is taken. Mirror images match.
    """
    n = shapes.offsets[a + 1] - shapes.offsets[a]
    if n != shapes.offsets[b + 1] - shapes.offsets[b]:
        return np.inf
    for axis in range(3):
        if not _is_near(shapes.edges[a, axis], shapes.edges[b, axis], tolerance.strain):
            return np.inf
    own_kinds = shapes.kinds[shapes.offsets[a] : shapes.offsets[a + 1]]
    kinds = shapes.kinds[shapes.offsets[b] : shapes.offsets[b + 1]]
    own = shapes.fractions[shapes.offsets[a] : shapes.offsets[a + 1]]
    fractions = shapes.fractions[shapes.offsets[b] : shapes.offsets[b + 1]]
    anchor, best = rarest_site(own_kinds), np.inf
    moved, mean = np.empty((n, 3)), np.empty((3, 3))
    trial = Overlay(np.empty((3, 3)), np.empty(n, np.int64), np.empty((n, 3)))
    is_taken = np.empty(n, np.bool_)
    for steps in _like_bases(shapes.cells[a], shapes.cells[b], tolerance):
        _change_basis(steps, shapes.cells[b], fractions, trial.cell, moved)
        strain = _mean_metric(shapes.cells[a], trial.cell, mean)
        for origin in range(n):
            if kinds[origin] != own_kinds[anchor] or (len(costs) and costs[anchor, origin] >= best):
                continue
            reach = SLACK * tolerance.shift
            if not pair_up(
                own, own_kinds, anchor, moved, kinds, origin, mean, reach, is_taken, trial
            ):
                continue
            misfit = strain + _centre(trial.shifts, mean, tolerance.shift)
            for site in range(len(costs)):
                misfit += costs[site, trial.partners[site]]
            if misfit < best:
                best = misfit
                _keep(trial, found)
                if not len(costs):
                    return best
    return best


@kernel(inline=True)
def _is_near(length: float, other: float, strain: float) -> bool:
    return length < other * (1 + strain) and other < length * (1 + strain)


@kernel(inline=True)
def rarest_site(kinds: np.ndarray) -> int:
    """A site of the kind with the fewest."""
    rarest, fewest = 0, len(kinds) + 1
    for site in range(len(kinds)):
        if site == 0 or kinds[site] != kinds[site - 1]:
            count = 0
            for kind in kinds:
                count += kind == kinds[site]
            if count < fewest:
                rarest, fewest = site, count
    return rarest


@kernel(allocates=True)
def _like_bases(wanted: np.ndarray, cell: np.ndarray, tolerance: Tolerance) -> list[np.ndarray]:
    """The bases of `cell`, as steps, that have about the lengths and angles of `wanted`."""
    vectors, counts = np.empty((len(_STEPS), 3)), np.zeros(3, np.int64)
    choices = np.empty((3, len(_STEPS)), np.int64)
    for row in range(len(_STEPS)):
        for c in range(3):
            vectors[row, c] = _combine(_STEPS, row, cell, c)
        length = dot_rows(vectors, row, vectors, row) ** 0.5
        for axis in range(3):
            if _is_near(length, dot_rows(wanted, axis, wanted, axis) ** 0.5, tolerance.strain):
                choices[axis, counts[axis]] = row
                counts[axis] += 1
    ab, ac, bc = _angle(wanted, 0, 1), _angle(wanted, 0, 2), _angle(wanted, 1, 2)
    bases, steps = [], np.empty((3, 3))
    for i in choices[0, : counts[0]]:
        for j in choices[1, : counts[1]]:
            if abs(_angle(vectors, i, j) - ab) > tolerance.angle:
                continue
            for k in choices[2, : counts[2]]:
                for c in range(3):
                    steps[0, c], steps[1, c], steps[2, c] = _STEPS[i, c], _STEPS[j, c], _STEPS[k, c]
                if (
                    cell_volume(steps) == 1
                    and abs(_angle(vectors, i, k) - ac) <= tolerance.angle
                    and abs(_angle(vectors, j, k) - bc) <= tolerance.angle
                ):
                    bases.append(steps)
                    steps = np.empty((3, 3))
    return bases


@kernel(inline=True)
def _combine(weights: np.ndarray, row: int, vectors: np.ndarray, c: int) -> float:
    """`(weights @ vectors)[row, c]`"""
    w = weights
    return w[row, 0] * vectors[0, c] + w[row, 1] * vectors[1, c] + w[row, 2] * vectors[2, c]


@kernel(inline=True)
def _angle(vectors: np.ndarray, i: int, j: int) -> float:
    lengths = (dot_rows(vectors, i, vectors, i) * dot_rows(vectors, j, vectors, j)) ** 0.5
    return np.degrees(np.arccos(max(-1.0, min(1.0, dot_rows(vectors, i, vectors, j) / lengths))))


@kernel
def _change_basis(
    steps: np.ndarray,
    cell: np.ndarray,
    fractions: np.ndarray,
    new_cell: np.ndarray,
    new_fractions: np.ndarray,
) -> None:
    for axis in range(3):
        p, q = (axis + 1) % 3, (axis + 2) % 3
        x = steps[p, 1] * steps[q, 2] - steps[p, 2] * steps[q, 1]
        y = steps[p, 2] * steps[q, 0] - steps[p, 0] * steps[q, 2]
        z = steps[p, 0] * steps[q, 1] - steps[p, 1] * steps[q, 0]
        sign = steps[axis, 0] * x + steps[axis, 1] * y + steps[axis, 2] * z
        for site in range(len(fractions)):
            along = fractions[site, 0] * x + fractions[site, 1] * y + fractions[site, 2] * z
            new_fractions[site, axis] = sign * along
        for c in range(3):
            new_cell[axis, c] = _combine(steps, axis, cell, c)


@kernel
def _mean_metric(one: np.ndarray, other: np.ndarray, mean: np.ndarray) -> float:
    """Fill in the mean of two cells' metric tensors, and return the square of their difference."""
    strain = 0.0
    for i in range(3):
        for j in range(3):
            first, second = dot_rows(one, i, one, j), dot_rows(other, i, other, j)
            mean[i, j] = (first + second) / 2
            strain += (first - second) ** 2 / (dot_rows(one, i, one, i) * dot_rows(one, j, one, j))
    return strain / 12


@kernel(inline=True)
def _square(x: float, y: float, z: float, metric: np.ndarray) -> float:
    crossed = x * y * metric[0, 1] + x * z * metric[0, 2] + y * z * metric[1, 2]
    return x * x * metric[0, 0] + y * y * metric[1, 1] + z * z * metric[2, 2] + 2 * crossed


@kernel
def pair_up(
    own: np.ndarray,
    own_kinds: np.ndarray,
    anchor: int,
    other: np.ndarray,
    kinds: np.ndarray,
    origin: int,
    metric: np.ndarray,
    reach: float,
    is_taken: np.ndarray,
    trial: Overlay,
) -> bool:
    """With `origin` on `anchor`, give each site the nearest free one of its kind within reach."""
    is_taken[:] = False
    for site in range(len(own)):
        nearest, partner = reach * reach, -1
        x0 = own[site, 0] - own[anchor, 0] + other[origin, 0]
        y0 = own[site, 1] - own[anchor, 1] + other[origin, 1]
        z0 = own[site, 2] - own[anchor, 2] + other[origin, 2]
        for j in range(len(own)):
            if kinds[j] == own_kinds[site] and not is_taken[j]:
                x, y, z = other[j, 0] - x0, other[j, 1] - y0, other[j, 2] - z0
                x, y, z = x - np.rint(x), y - np.rint(y), z - np.rint(z)
                square = _square(x, y, z, metric)
                if square < nearest:
                    nearest, partner = square, j
                    trial.shifts[site, 0], trial.shifts[site, 1], trial.shifts[site, 2] = x, y, z
        if partner < 0:
            return False
        is_taken[partner], trial.partners[site] = True, partner
    return True


@kernel
def _centre(shifts: np.ndarray, metric: np.ndarray, longest: float) -> float:
    """Take out the mean shift, and return the mean square; infinite if one is too long."""
    for c in range(3):
        mean = 0.0
        for site in range(len(shifts)):
            mean += shifts[site, c] / len(shifts)
        for site in range(len(shifts)):
            shifts[site, c] -= mean
    total = 0.0
    for site in range(len(shifts)):
        square = _square(shifts[site, 0], shifts[site, 1], shifts[site, 2], metric)
        total += square if square <= longest * longest else np.inf
    return total / len(shifts)


@kernel
def _keep(trial: Overlay, found: Overlay) -> None:
    for c in range(3):
        for axis in range(3):
            found.cell[axis, c] = trial.cell[axis, c]
        for site in range(len(trial.partners)):
            found.shifts[site, c] = trial.shifts[site, c]
            found.partners[site] = trial.partners[site]
