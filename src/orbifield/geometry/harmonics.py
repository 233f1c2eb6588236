"""Real solid harmonics r^l Y_lm, orthonormal on the sphere, with no Condon-Shortley phase."""

import numpy as np

from orbifield._jit import kernel
from orbifield.geometry.simd import LANES, load, splat, store


def recurrence_table(l_max: int) -> np.ndarray:
    """Factors for Q_lm, the polynomial in z and r² that multiplies (x + iy)^m.

    `table[m, m, 0]` is the constant Q_mm. For l > m, `table[l, m]` is (a, b) in
    Q_lm = a z Q_(l-1)m - b r² Q_(l-2)m.
    """
    table = np.zeros((l_max + 1, l_max + 1, 2))
    diagonal = np.sqrt(0.25 / np.pi)
    for m in range(l_max + 1):
        table[m, m, 0] = diagonal * np.sqrt(2.0 if m else 1.0)
        diagonal *= np.sqrt(1 + 0.5 / (m + 1))
        previous = np.inf
        for degree in range(m + 1, l_max + 1):
            a = np.sqrt((4 * degree**2 - 1) / (degree**2 - m**2))
            table[degree, m], previous = (a, a / previous), a
    return table


@kernel
def solid_harmonics(
    table: np.ndarray, points: np.ndarray, first: int, count: int, out: np.ndarray, stride: int
) -> None:
    """Write w r^l Y_lm of point `first + i` to `out[(l² + l + m) * stride + i]`.

    The rows of `points` are x, y, z, r² and w. Both arrays need room for `count` rounded up to
    whole vectors.
    """
    for i in range(0, count, LANES):
        x, y = load(points[0], first + i), load(points[1], first + i)
        z, squared = load(points[2], first + i), load(points[3], first + i)
        cosine, sine = load(points[4], first + i), splat(0.0)
        for m in range(np.uint64(len(table))):
            current, previous = splat(table[m, m, 0]), splat(0.0)
            for degree in range(m, np.uint64(len(table))):
                if degree > m:
                    current, previous = (
                        z * table[degree, m, 0] * current
                        - squared * table[degree, m, 1] * previous,
                        current,
                    )
                middle = np.int64(degree * degree + degree)
                store(out, (middle - np.int64(m)) * stride + i, current * sine)
                store(out, (middle + np.int64(m)) * stride + i, current * cosine)
            cosine, sine = x * cosine - y * sine, x * sine + y * cosine
