"""Where each pair of species has its block in a row of SOAP."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

COMPRESSIONS = ("off", "crossover", "mu1nu1", "mu2")


class Blocks(NamedTuple):
    """Densities are numbered by slots; one slot past the last stands for the sum of all."""

    pairs: np.ndarray  # (n_blocks, 2) slots
    numbers: np.ndarray  # (n_slots, n_slots + 1) the block of two slots, or -1
    starts: np.ndarray  # (n_blocks + 1,) first columns


@lru_cache(maxsize=32)
def lay_out_blocks(n_slots: int, n_max: int, l_max: int, compression: str) -> Blocks:
    slots = np.arange(n_slots)
    if compression == "off":
        first, second = np.triu_indices(n_slots)
    else:
        first, second = slots, np.full(n_slots, n_slots) if compression == "mu1nu1" else slots
    numbers = np.full((n_slots, n_slots + 1), -1)
    numbers[first, second] = np.arange(len(first))
    sizes = np.where(first == second, n_max * (n_max + 1) // 2, n_max**2) * (l_max + 1)
    return Blocks(np.column_stack([first, second]), numbers, np.append(0, np.cumsum(sizes)))


def block_entries(n_max: int, l_max: int, symmetric: bool) -> tuple[np.ndarray, ...]:
    """l, n and n' (from 0) of a block's columns. A symmetric block keeps only n' ≥ n."""
    kept = np.ones((l_max + 1, n_max, n_max), bool)
    return np.nonzero(np.triu(kept) if symmetric else kept)


def column_names(blocks: Blocks, labels: Sequence[str], n_max: int, l_max: int) -> list[str]:
    labels = [*labels, "all"]
    tails = {
        symmetric: [
            f"l={degree},n={n + 1},n'={other + 1})"
            for degree, n, other in zip(*block_entries(n_max, l_max, symmetric), strict=True)
        ]
        for symmetric in (False, True)
    }
    return [
        f"soap({labels[a]},{labels[b]},{tail}"
        for a, b in blocks.pairs.tolist()
        for tail in tails[a == b]
    ]


def own_slots(held: np.ndarray, width: int) -> np.ndarray:
    """(n, width) rising slots for each structure: those that it holds, and others to fill up."""
    return np.sort(np.argsort(~held, axis=1, kind="stable")[:, :width], axis=1)


def block_shifts(narrow: Blocks, wide: Blocks, slots: np.ndarray) -> np.ndarray:
    """(n, n_blocks) columns from each block of a structure's `own_slots` to its place among all."""
    slots = np.column_stack([slots, np.full(len(slots), len(wide.numbers))])
    numbers = wide.numbers[slots[:, narrow.pairs[:, 0]], slots[:, narrow.pairs[:, 1]]]
    return wide.starts[numbers] - narrow.starts[:-1]
