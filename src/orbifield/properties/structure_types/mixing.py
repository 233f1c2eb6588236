"""The hosts that a formula may have: ordered, or with elements that share a site, or vacancies.

The odds here are set by hand, and only have to bring the right host among the few that are tried.
Its free energy then decides.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from orbifield.properties.structure_types.hosts import (
    MOST_SITES,
    MOST_SLOTS,
    Hosts,
    is_ionic,
    ratio_counts,
)
from orbifield.properties.structure_types.library import TypeLibrary

MOST_GROUPS = 6  # of elements whose partitions are all tried; rarer ones go with the most alike
PARTITIONS, RATIOS = 3, 2  # tried for each number of slots, and for each partition
FULL, EMPTIEST = 0.998, 0.1  # occupancies; 0.333 and 0.667 are a third and two thirds
# Logs of odds
UNLIKE = 0.7  # against a site, for each unit of mean distance between two of its atoms
UNLIKE_IF_WHOLE, ALIKE = 2.0, 5.0  # the same for whole numbers, past this distance
FARTHEST = 6.0  # the most that this may come to
UNASKED = 4.0  # against disorder in a formula of whole numbers
AS_TYPED = 6.0  # against a host whose full sites do not add up to whole numbers as typed
PER_VACANT_SLOT, PER_VACANCY = 2.0, 10.0
PER_SIZE = 1.0  # times the log of the sites in the reduced formula: large ratios fit by chance


class Host(NamedTuple):
    counts: np.ndarray  # by slot
    slots: np.ndarray  # by element
    occupancies: np.ndarray  # by element
    log_odds: float


def whole_counts(amounts: np.ndarray) -> np.ndarray | None:
    """The reduced amounts, unless they are fractions or percentages."""
    counts = np.rint(amounts).astype(np.int64)
    if len(amounts) == 1:
        return np.ones(1, np.int64)
    if np.abs(amounts - counts).max() > 1e-6 or not counts.all():
        return None
    return counts // np.gcd.reduce(counts)


def find_hosts(library: TypeLibrary, amounts: np.ndarray) -> Hosts:
    """For (n, n_elements) amounts. `library` gives the ratios that fractions may round to."""
    counts = ratio_counts(library.orderings.ratios)
    n_slots = np.count_nonzero(counts, axis=1)
    ratios = [counts[n_slots == n, :n] for n in range(MOST_SLOTS + 1)]
    found = [
        (owner, elements, host)
        for owner, elements in enumerate(map(np.flatnonzero, amounts))
        for host in _hosts_of(elements, amounts[owner, elements], ratios, library.affinities)
    ]
    width = max((np.bincount(host.slots).max() for *_, host in found), default=1)
    hosts = Hosts(
        np.array([owner for owner, *_ in found], np.int64),
        np.zeros((len(found), MOST_SLOTS), np.int64),
        np.zeros((len(found), MOST_SLOTS, width), np.int64),
        np.zeros((len(found), MOST_SLOTS, width)),
        np.array([host.log_odds for *_, host in found]),
    )
    for row, (_, elements, host) in enumerate(found):
        order = np.lexsort((-host.occupancies, host.slots))
        slots = host.slots[order]
        places = row, slots, np.arange(len(slots)) - slots.searchsorted(slots)
        hosts.counts[row, : len(host.counts)] = host.counts
        hosts.elements[places], hosts.occupancies[places] = elements[order], host.occupancies[order]
    return hosts


def _hosts_of(
    elements: np.ndarray, amounts: np.ndarray, ratios: list[np.ndarray], affinities: np.ndarray
) -> Iterator[Host]:
    counts = whole_counts(amounts)
    is_percent = abs(amounts.sum() - 100) < 1e-6
    is_whole = counts is not None and not is_percent
    if counts is not None and is_whole and len(counts) <= MOST_SLOTS:
        order = counts.argsort(kind="stable")
        yield Host(counts[order], order.argsort(), np.ones(len(counts)), 0.0)
    distances = -affinities[int(is_ionic(elements[None])[0])][np.ix_(elements, elements)]
    partitions = _partitions(min(len(elements), MOST_GROUPS))[:, _gather(amounts, distances)]
    is_shared = partitions[:, :, None] == partitions[:, None]
    totals = is_shared @ amounts  # of each element's slot
    shares = amounts / totals
    unlike = UNLIKE * np.einsum("pa,pab,pb->p", shares, is_shared * distances, shares)
    if is_whole:  # nothing asks for disorder, so even a little of an unlike element counts in full
        pairs = (is_shared * distances) @ amounts / (totals - amounts).clip(1e-9)
        unlike = UNLIKE_IF_WHOLE * ((pairs - ALIKE).clip(0) * shares).sum(axis=1)
    # Sites whose amounts add up to whole numbers are probably what was meant.
    odd = (np.abs(totals - np.rint(totals)) > 0.005).mean(axis=1)
    n_slots = partitions.max(axis=1) + 1
    order = np.lexsort((unlike + AS_TYPED * odd, n_slots))
    is_tried = np.arange(len(order)) - n_slots[order].searchsorted(n_slots[order]) < PARTITIONS
    for row in order[is_tried]:
        sums = np.bincount(partitions[row], amounts / 100 if is_percent else amounts)
        slots = sums.argsort(kind="stable").argsort()[partitions[row]]
        if is_whole and (len(sums) == len(elements) or unlike[row] > FARTHEST):
            continue
        for ratio, fillings, log_odds in _fill(np.sort(sums), ratios[len(sums)], is_whole):
            yield Host(ratio, slots, shares[row] * fillings[slots], log_odds - unlike[row])


def _fill(
    sums: np.ndarray, ratios: np.ndarray, is_whole: bool
) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """The likeliest counts for slots with these rising amounts, their fillings and log odds."""
    if is_whole:
        counts = np.rint(sums).astype(np.int64)
        if counts.sum() <= MOST_SITES * (divisor := np.gcd.reduce(counts)):
            yield counts // divisor, np.ones(len(sums)), -UNASKED
        return
    fillings = sums / ratios
    fillings /= fillings.max(axis=1, keepdims=True)
    fillings[fillings > FULL] = 1
    is_odd = ((fillings == 1) & (np.abs(sums - np.rint(sums)) > 0.005)).any(axis=1)
    vacant, sizes = 1 - fillings, ratios.sum(axis=1)
    # Any atomic fractions add up to 1, so that says half as much.
    costs = AS_TYPED * (is_odd if abs(sums.sum() - 1) > 0.005 else is_odd / 2)
    costs += PER_VACANT_SLOT * np.minimum(50 * vacant, 1).sum(axis=1)
    costs += PER_VACANCY * (vacant * ratios).sum(axis=1) / sizes + PER_SIZE * np.log(sizes)
    costs[fillings.min(axis=1) < EMPTIEST] = np.inf
    for row in costs.argsort(kind="stable")[:RATIOS]:
        if np.isfinite(costs[row]):
            yield ratios[row], fillings[row], UNASKED - costs[row]


def _gather(amounts: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """A group for each element: its own, or for a rare one that of the most alike."""
    if len(amounts) <= MOST_GROUPS:
        return np.arange(len(amounts))
    return distances[:, np.argsort(-amounts, kind="stable")[:MOST_GROUPS]].argmin(axis=1)


@cache
def _partitions(n: int) -> np.ndarray:
    """(m, n): every way to put `n` things in groups, which are numbered as they first appear."""
    if n == 1:
        return np.zeros((1, 1), np.int64)
    return np.array([[*row, last] for row in _partitions(n - 1) for last in range(row.max() + 2)])
