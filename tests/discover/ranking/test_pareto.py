"""The kernels against fronts that are peeled off one by one."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from orbifield.discover.ranking.pareto import best_first, find_contenders, number_fronts

QUICK = settings(max_examples=60, derandomize=True, deadline=None)


def random_rows(seed, n_aims, n=120):
    """With many ties."""
    rng = np.random.default_rng(seed)
    tiers, merits = 1 * (rng.random(n) < 0.1), rng.integers(0, 12, (n, n_aims)).astype(float)
    order = best_first(tiers, merits, np.ones(n))
    return tiers[order], merits[order], rng.integers(0, 60, n)


def covers(tiers, merits):
    is_as_good = (merits[:, None] >= merits).all(axis=2)
    return (tiers[:, None] < tiers) | ((tiers[:, None] == tiers) & is_as_good)


@QUICK
@given(st.integers(0, 999), st.integers(1, 4))
def test_fronts_are_those_of_peeling(seed, n_aims):
    tiers, merits, _ = random_rows(seed, n_aims)
    beats, fronts = covers(tiers, merits) & ~covers(tiers, merits).T, np.zeros(len(tiers), int)
    while (left := fronts == 0).any():
        fronts[left & ~beats[left].any(axis=0)] = fronts.max() + 1
    assert number_fronts(tiers, merits).tolist() == fronts.tolist()


@QUICK
@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 30))
def test_contenders_are_those_of_counting(seed, n_aims, depth):
    tiers, merits, groups = random_rows(seed, n_aims)
    betters = [set(groups[column]) for column in np.triu(covers(tiers, merits), 1).T]
    wanted = [
        own not in found and len(found) < depth for own, found in zip(groups, betters, strict=True)
    ]
    assert find_contenders(tiers, merits, groups, depth).tolist() == wanted


@QUICK
@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 10))
def test_forgetting_early_changes_nothing(seed, n_aims, depth):
    tiers, merits, groups = random_rows(seed, n_aims)
    kept = np.empty(0, int)
    for chunk in np.array_split(np.random.default_rng(seed).permutation(len(tiers)), 7):
        rows = np.sort(np.append(kept, chunk))
        kept = rows[find_contenders(tiers[rows], merits[rows], groups[rows], depth)]
    assert kept.tolist() == np.flatnonzero(find_contenders(tiers, merits, groups, depth)).tolist()
