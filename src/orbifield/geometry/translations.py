"""Primitive cells by pure translations alone: microseconds a crystal, where spglib takes longer."""

import numpy as np

from orbifield._jit import kernel
from orbifield.geometry.lattice import dot_rows
from orbifield.geometry.overlay import Overlay, Shapes, pair_up, rarest_site, room_for

SAME_PLACE = 0.04  # in cube roots of the volume of a site: about 0.1 Å


def find_primitive(shapes: Shapes) -> tuple[np.ndarray, np.ndarray]:
    """Each crystal's primitive cell, at the scale of `shapes`, and which sites to keep in it."""
    steps, is_kept = np.tile(np.eye(3), (len(shapes.cells), 1, 1)), np.ones(len(shapes.kinds), bool)
    most = np.diff(shapes.offsets).max(initial=0)
    _search(shapes, np.empty((3, 3)), np.empty(most, bool), room_for(most), steps, is_kept)
    # Translations at the edge of the tolerance may not form a lattice.
    sizes = np.diff(shapes.offsets)
    n_kept = np.bincount(np.arange(len(sizes)).repeat(sizes), is_kept, len(sizes))
    is_wrong = np.abs(np.linalg.det(steps) * sizes - n_kept) > 0.01
    steps[is_wrong] = np.eye(3)
    return steps @ shapes.cells, is_kept | is_wrong.repeat(sizes)


@kernel
def _search(
    shapes: Shapes,
    metric: np.ndarray,
    is_taken: np.ndarray,
    room: Overlay,
    steps: np.ndarray,
    is_kept: np.ndarray,
) -> None:
    """Row `i` of a crystal's `steps` is its least translation along axis `i` and none after it."""
    for index in range(len(steps)):
        start, stop = shapes.offsets[index], shapes.offsets[index + 1]
        own, kinds, n = shapes.fractions[start:stop], shapes.kinds[start:stop], stop - start
        for i in range(3):
            for j in range(3):
                metric[i, j] = dot_rows(shapes.cells[index], i, shapes.cells[index], j)
        anchor = rarest_site(kinds)
        for origin in range(n):
            if origin == anchor or kinds[origin] != kinds[anchor]:
                continue
            if not pair_up(
                own, kinds, anchor, own, kinds, origin, metric, SAME_PLACE, is_taken, room
            ):
                continue
            for site in range(n):
                is_kept[start + site] &= room.partners[site] > site
            order, site = 1, origin  # the step is a whole number of `order`ths of each axis
            while site != anchor:
                order, site = order + 1, room.partners[site]
            x = np.rint(order * (own[origin, 0] - own[anchor, 0])) % order / order
            y = np.rint(order * (own[origin, 1] - own[anchor, 1])) % order / order
            z = np.rint(order * (own[origin, 2] - own[anchor, 2])) % order / order
            axis, along = (2, z) if z else (1, y) if y else (0, x)
            if 0 < along < steps[index, axis, axis]:
                steps[index, axis, 0], steps[index, axis, 1], steps[index, axis, 2] = x, y, z
