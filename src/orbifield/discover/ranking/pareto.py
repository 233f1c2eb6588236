"""Pareto fronts, and which rows can be forgotten without changing the first of them.

`merits` is (n, n_aims), and more is better. A row of a lower tier beats any row of a higher one.
Rows must come so that none is beaten by a later one, as `best_first` orders them.
"""

import numpy as np

from orbifield._jit import kernel


def best_first(tiers: np.ndarray, merits: np.ndarray, chances: np.ndarray) -> np.ndarray:
    return np.lexsort((-chances, *-merits.T[::-1], tiers))


def number_fronts(tiers: np.ndarray, merits: np.ndarray) -> np.ndarray:
    """1 for the rows that none beats, 2 for those that only they beat, and so on."""
    fronts, newest, previous = np.zeros((3, len(tiers)), np.int64)
    _number_fronts(tiers, np.ascontiguousarray(merits), fronts, newest, previous)
    return fronts + 1


def find_contenders(
    tiers: np.ndarray, merits: np.ndarray, groups: np.ndarray, depth: int
) -> np.ndarray:
    """Which rows may still make a list of `depth` groups. A group is a compound or a family.

    A row is dropped if an earlier row of its group is at least as good, or if rows of `depth` other
    groups are. More rows cannot bring it back, so it is safe to forget it.
    """
    groups, kept = np.unique(groups, return_inverse=True)[1], np.zeros(len(tiers), bool)
    scratch = np.full((4, len(tiers)), -1)
    _find_contenders(tiers, np.ascontiguousarray(merits), groups, depth, scratch, kept)
    return kept


@kernel(inline=True)
def _covers(tiers: np.ndarray, merits: np.ndarray, i: int, j: int) -> bool:
    """Whether row i is at least as good as row j in every aim."""
    if tiers[i] != tiers[j]:
        return tiers[i] < tiers[j]
    is_worse = False
    for aim in range(merits.shape[1]):
        is_worse |= merits[i, aim] < merits[j, aim]
    return not is_worse


@kernel
def _number_fronts(
    tiers: np.ndarray,
    merits: np.ndarray,
    fronts: np.ndarray,
    newest: np.ndarray,
    previous: np.ndarray,
) -> None:
    """Bisect for the first front that does not beat each row. A front is a linked list."""
    n_fronts = 0
    for i in range(len(tiers)):
        low, high = 0, n_fronts
        while low < high:
            middle = (low + high) // 2
            j = newest[middle]
            while j >= 0 and (not _covers(tiers, merits, j, i) or _covers(tiers, merits, i, j)):
                j = previous[j]
            low, high = (middle + 1, high) if j >= 0 else (low, middle)
        fronts[i], previous[i] = low, newest[low] if low < n_fronts else -1
        newest[low], n_fronts = i, max(n_fronts, low + 1)


@kernel
def _find_contenders(
    tiers: np.ndarray,
    merits: np.ndarray,
    groups: np.ndarray,
    depth: int,
    scratch: np.ndarray,
    kept: np.ndarray,
) -> None:
    contenders, newest, previous, counted_for = scratch[0], scratch[1], scratch[2], scratch[3]
    n_kept, n_groups, buried = 0, 0, -1
    for i in range(len(tiers)):
        j = newest[groups[i]]
        while j >= 0 and not _covers(tiers, merits, j, i):
            j = previous[j]
        if j >= 0 or (buried >= 0 and _covers(tiers, merits, buried, i)):
            continue
        count = 0
        for place in range(n_kept if n_groups >= depth else 0):
            j = contenders[place]
            if counted_for[groups[j]] != i and _covers(tiers, merits, j, i):
                counted_for[groups[j]], count = i, count + 1
                if count == depth:
                    break
        if count == depth:
            buried = i
            continue
        n_groups += newest[groups[i]] < 0
        previous[i], newest[groups[i]] = newest[groups[i]], i
        contenders[n_kept], kept[i], n_kept = i, True, n_kept + 1
