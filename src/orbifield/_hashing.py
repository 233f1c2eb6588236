"""A hash of whole numbers that never changes, since model files hold its results."""

import numpy as np

GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)  # between the states of SplitMix64


def scramble(values: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64, for each element. 0 stays 0."""
    values = values.astype(np.uint64)
    values = (values ^ (values >> 30)) * 0xBF58476D1CE4E5B9
    values = (values ^ (values >> 27)) * 0x94D049BB133111EB
    return values ^ (values >> 31)
