"""Batches in which some crystals come more often than others."""

from collections.abc import Iterator

import numpy as np


def draw_rows(visits: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Without end. `visits` is how often an epoch holds each row, on average."""
    due = rng.random(len(visits))
    while True:
        counts, due = np.divmod(due + visits, 1)
        epoch = rng.permutation(np.repeat(np.arange(len(visits)), counts.astype(np.int64)))
        yield from epoch[: len(epoch) // size * size].reshape(-1, size)
