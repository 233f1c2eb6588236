"""Nested boxes over each structure's atoms, to find the atom nearest a far Voronoi vertex.

Next to a void or a surface, the sphere that must be empty is huge but only grazes the atoms.
A search by radius would visit them all; the boxes keep it logarithmic.
"""

from typing import NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.geometry.lattice import dot_rows
from orbifield.geometry.simd import LANES, largest, load, maximum, splat

LEAF_SIZE = 48
MAX_CELLS_AWAY = 64.0


class BoxTree(NamedTuple):
    """Node 2 × (first site) is a structure's root. Coordinates are along `axes`."""

    axes: np.ndarray  # (n, 3, 3) orthonormal rows that follow the cell, so boxes hug a slab
    extents: np.ndarray  # (n, 3) how far the lattice's Wigner-Seitz cell reaches, in cell vectors
    order: np.ndarray  # (n_sites,) sites, leaf by leaf
    points: np.ndarray  # (3, n_sites + LANES) in that order
    boxes: np.ndarray  # (n_nodes, 6) low corner, high corner
    nodes: np.ndarray  # (n_nodes, 3) first point, end, and left child or 0; the right one follows


def build_box_tree(
    wrapped: np.ndarray,
    bases: np.ndarray,
    duals: np.ndarray,
    ranks: np.ndarray,
    offsets: np.ndarray,
) -> BoxTree:
    n, n_sites = len(bases), len(wrapped)
    tree = BoxTree(
        np.empty((n, 3, 3)),
        np.zeros((n, 3)),
        np.arange(n_sites, dtype=np.uint32),
        np.zeros((3, n_sites + LANES)),
        np.empty((2 * n_sites, 6)),
        np.empty((2 * n_sites, 3), np.uint32),
    )
    _build(tree, wrapped, bases, duals, ranks, offsets)
    return tree


@kernel
def _build(
    tree: BoxTree,
    wrapped: np.ndarray,
    bases: np.ndarray,
    duals: np.ndarray,
    ranks: np.ndarray,
    offsets: np.ndarray,
) -> None:
    all_axes, extents, order, points, boxes, nodes = tree
    for s in range(len(bases)):
        axes, basis, dual, rank = all_axes[s], bases[s], duals[s], ranks[s]
        for row in range(3):  # Gram-Schmidt, from the longest lattice vector down
            for c in range(3):
                axes[row, c] = basis[rank - 1 - row if row < rank else row, c]
            for earlier in range(row):
                overlap = dot_rows(axes, row, axes, earlier)
                for c in range(3):
                    axes[row, c] -= overlap * axes[earlier, c]
            length = np.sqrt(dot_rows(axes, row, axes, row))
            for c in range(3):
                axes[row, c] /= length
        for k in range(rank):  # the cell lies within |x·a| ≤ |a|²/2 for each lattice vector a
            for i in range(rank):
                extents[s, k] += (
                    0.5 * abs(dot_rows(dual, k, dual, i)) * dot_rows(basis, i, basis, i)
                )
        for site in range(offsets[s], offsets[s + 1]):
            for c in range(3):
                points[c, site] = dot_rows(axes, c, wrapped, site)
        node = 2 * offsets[s]
        nodes[node, 0], nodes[node, 1] = offsets[s], offsets[s + 1]
        end = node + 1
        while node < end:
            middle = _split(
                order, points, boxes[node], np.int64(nodes[node, 0]), np.int64(nodes[node, 1])
            )
            nodes[node, 2] = end if middle else 0
            if middle:
                nodes[end, 0], nodes[end, 1] = nodes[node, 0], middle
                nodes[end + 1, 0], nodes[end + 1, 1] = middle, nodes[node, 1]
                end += 2
            node += 1


@kernel
def _split(order: np.ndarray, points: np.ndarray, box: np.ndarray, first: int, end: int) -> int:
    """Fit the box, and partition its points across its longest side. Returns 0 for a leaf."""
    axis = 0
    for c in range(3):
        low, high = np.inf, -np.inf
        for i in range(np.uint64(first), np.uint64(end)):
            low, high = min(low, points[c, i]), max(high, points[c, i])
        box[c], box[3 + c] = low, high
        if high - low > box[3 + axis] - box[axis]:
            axis = c
    if end - first <= LEAF_SIZE:
        return 0
    divide = 0.5 * (box[axis] + box[3 + axis])
    middle = np.uint64(first)
    for i in range(np.uint64(first), np.uint64(end)):
        below = points[axis, i] < divide
        order[i], order[middle] = order[middle], order[i]
        for c in range(3):
            points[c, i], points[c, middle] = points[c, middle], points[c, i]
        middle += np.uint64(below)
    return int(np.int64(middle)) if first < middle < end else 0


@kernel(inline=True)
def _best_gain(boxes: np.ndarray, node: int, origin: tuple, vertex: tuple, target: tuple) -> float:
    """The most that 2 d·x − w|d|² can be in a box, which is at its point nearest the vertex."""
    x = min(max(target[0], boxes[node, 0] - origin[0]), boxes[node, 3] - origin[0])
    y = min(max(target[1], boxes[node, 1] - origin[1]), boxes[node, 4] - origin[1])
    z = min(max(target[2], boxes[node, 2] - origin[2]), boxes[node, 5] - origin[2])
    return 2.0 * (x * vertex[0] + y * vertex[1] + z * vertex[2]) - vertex[3] * (
        x * x + y * y + z * z
    )


@kernel(inline=True)
def _leaf_gain(points: np.ndarray, first: int, end: int, origin: tuple, vertex: tuple) -> float:
    """The most that it is among a leaf's points, and the few that follow them."""
    best, p = splat(0.0), np.int64(first)
    while p < end:
        x, y = load(points[0], p) - origin[0], load(points[1], p) - origin[1]
        z = load(points[2], p) - origin[2]
        along = x * vertex[0] + y * vertex[1] + z * vertex[2]
        best, p = maximum(best, along * 2.0 - (x * x + y * y + z * z) * vertex[3]), p + LANES
    return largest(best)


@kernel(inline=True)
def _times(
    matrices: np.ndarray, s: int, x: float, y: float, z: float
) -> tuple[float, float, float]:
    return (
        matrices[s, 0, 0] * x + matrices[s, 0, 1] * y + matrices[s, 0, 2] * z,
        matrices[s, 1, 0] * x + matrices[s, 1, 1] * y + matrices[s, 1, 2] * z,
        matrices[s, 2, 0] * x + matrices[s, 2, 1] * y + matrices[s, 2, 2] * z,
    )


@kernel(inline=True)
def _shifts(fraction: float, extent: float, ball: float, dual: np.ndarray) -> tuple[int, int]:
    """The cells that can hold the image nearest a point, as first and end."""
    if extent == 0.0:
        return 0, 1
    reach = min(extent, ball * np.sqrt(dual[0] ** 2 + dual[1] ** 2 + dual[2] ** 2)) + 1e-9
    return int(np.ceil(fraction - reach - 1.0)), int(np.floor(fraction + reach)) + 1


@kernel
def find_intruder(
    tree: BoxTree,
    lattice: tuple[np.ndarray, np.ndarray, np.ndarray],
    s: int,
    root: int,
    centre: int,
    corner: tuple[float, float, float, float],
    beyond: float,
    least_depth: float,
    present: np.ndarray,
    always: int,
    stack: np.ndarray,
) -> tuple[int, float, float, float]:
    """The atom nearest a vertex of a site's cell, if nearer than that site: its site and offset.

    The site is -1 if there is none. Atoms within a squared distance `beyond` are passed over,
    as are those whose plane cuts no deeper than `least_depth`, and all but site `always` that are
    not `present`.
    """
    axes, extents, order, points, boxes, nodes = tree
    wrapped, bases, duals = lattice
    cx, cy, cz = wrapped[centre, 0], wrapped[centre, 1], wrapped[centre, 2]
    x, y, z, w = corner
    tx, ty, tz = _times(axes, s, x, y, z)
    vertex, inverse = (tx, ty, tz, w), 1.0 / max(w, 1e-100)
    target = (tx * inverse, ty * inverse, tz * inverse)
    ball = np.sqrt(x * x + y * y + z * z) * inverse
    # A vertex many cells away is surely cut off, by the images on the way to it as by any.
    fa, fb, fc = _times(duals, s, x, y, z)
    away = max(
        abs(fa) * (extents[s, 0] > 0), abs(fb) * (extents[s, 1] > 0), abs(fc) * (extents[s, 2] > 0)
    )
    scale = 1.0 / max(w, away / MAX_CELLS_AWAY, 1e-9)
    fa, fb, fc = _times(duals, s, cx + x * scale, cy + y * scale, cz + z * scale)
    i_first, i_end = _shifts(fa, extents[s, 0], ball, duals[s, 0])
    j_first, j_end = _shifts(fb, extents[s, 1], ball, duals[s, 1])
    k_first, k_end = _shifts(fc, extents[s, 2], ball, duals[s, 2])
    best, site, best_shift = least_depth * beyond, -1, (0.0, 0.0, 0.0)
    for i in range(i_first, i_end):
        for j in range(j_first, j_end):
            for k in range(k_first, k_end):
                shift = (
                    i * bases[s, 0, 0] + j * bases[s, 1, 0] + k * bases[s, 2, 0] - cx,
                    i * bases[s, 0, 1] + j * bases[s, 1, 1] + k * bases[s, 2, 1] - cy,
                    i * bases[s, 0, 2] + j * bases[s, 1, 2] + k * bases[s, 2, 2] - cz,
                )
                origin = _times(axes, s, -shift[0], -shift[1], -shift[2])
                stack[0] = root
                depth = int(_best_gain(boxes, stack[0], origin, vertex, target) > best)
                while depth:
                    depth -= 1
                    node = stack[depth]
                    if site >= 0 and _best_gain(boxes, node, origin, vertex, target) <= best:
                        continue
                    left = nodes[node, 2]
                    if left:  # the child that promises more goes on top
                        one = _best_gain(boxes, left, origin, vertex, target)
                        other = _best_gain(boxes, np.uint32(left + 1), origin, vertex, target)
                        stack[depth] = left + (one > other)
                        depth += min(one, other) > best
                        stack[depth] = left + (one <= other)
                        depth += max(one, other) > best
                        continue
                    if _leaf_gain(points, nodes[node, 0], nodes[node, 1], origin, vertex) <= best:
                        continue
                    for p in range(nodes[node, 0], nodes[node, 1]):
                        dx, dy = points[0, p] - origin[0], points[1, p] - origin[1]
                        dz = points[2, p] - origin[2]
                        squared = dx * dx + dy * dy + dz * dz
                        gain = 2.0 * (dx * tx + dy * ty + dz * tz) - w * squared
                        cuts = gain > max(best, least_depth * squared) and squared > beyond
                        if cuts and (present[order[p]] or order[p] == always):
                            best, site, best_shift = gain, int(np.int64(order[p])), shift
    if site < 0:
        return site, 0.0, 0.0, 0.0
    return (
        site,
        wrapped[site, 0] + best_shift[0],
        wrapped[site, 1] + best_shift[1],
        wrapped[site, 2] + best_shift[2],
    )
