"""The soft threshold of the rules of chemistry."""

import numpy as np


def ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 up to `start` and 1 from `end` on. With no steps, a series of alloys has no jumps."""
    return ((values - start) / (end - start)).clip(0, 1)
