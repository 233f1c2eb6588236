"""Lattice vectors from lengths and angles."""

import math
from collections.abc import Sequence

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.validation import MAX_LENGTH

MIN_LENGTH = 1e-3  # Å


def cell_from_parameters(lengths: Sequence[float], angles: Sequence[float]) -> np.ndarray:
    """The cell with a along x and b in the xy plane. Angles are in degrees."""
    if all(MIN_LENGTH < x <= MAX_LENGTH for x in lengths) and all(0 < x < 180 for x in angles):
        a, b, c = lengths
        alpha, beta, gamma = (0.0 if x == 90 else math.cos(math.radians(x)) for x in angles)
        sine = math.sqrt(1 - gamma**2)
        if 1 - alpha**2 - beta**2 - gamma**2 + 2 * alpha * beta * gamma > 1e-12:
            y = (alpha - beta * gamma) / sine
            z = math.sqrt(1 - beta**2 - y**2)
            return np.array([[a, 0, 0], [b * gamma, b * sine, 0], [c * beta, c * y, c * z]])
    shown = ", ".join(f"{value:g}" for value in (*lengths, *angles))
    raise OrbifieldError(f"no cell has the lengths and angles {shown}")
