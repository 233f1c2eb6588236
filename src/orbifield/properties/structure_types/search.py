"""Find the orderings of known types that suit each host best, by the elements alone."""

from functools import cache
from itertools import groupby, permutations, product
from typing import NamedTuple

import numpy as np

from orbifield._jit import REORDER, kernel
from orbifield.properties.structure_types.hosts import (
    MOST_SLOTS,
    Hosts,
    is_ionic,
    ratio_counts,
    ratio_keys,
)
from orbifield.properties.structure_types.library import Families, Orderings, TypeLibrary, Types
from orbifield.structures.batch import offsets_from_sizes


class Matches(NamedTuple):
    """A row for each way of filling an ordering with a host's elements."""

    hosts: np.ndarray
    orderings: np.ndarray
    orders: np.ndarray  # (n, MOST_SLOTS) the host's slot that fills each of the ordering's
    families: np.ndarray  # the one that is most alike
    evidence: np.ndarray  # the log of the families' weights times their likeness, added up
    likeness: np.ndarray  # the log of that of the most alike: 0 for the same elements

    def take(self, rows: np.ndarray) -> "Matches":
        return Matches(*(values[rows] for values in self))


@cache
def swaps(counts: tuple[int, ...]) -> np.ndarray:
    """(n, MOST_SLOTS): the orders of slots that leave the counts as they are, the plain first."""
    runs = [list(run) for _, run in groupby(range(len(counts)), counts.__getitem__)]
    padding = tuple(range(len(counts), MOST_SLOTS))
    return np.array([sum(order, ()) + padding for order in product(*map(permutations, runs))])


def find_matches(library: TypeLibrary, hosts: Hosts, most: int, space_group: int = 0) -> Matches:
    """Up to `most` for each host, best first."""
    orderings, keys = library.orderings, ratio_keys(hosts.counts)
    ratios = orderings.ratios.searchsorted(keys).clip(max=len(orderings.ratios) - 1)
    rows = np.flatnonzero(orderings.ratios[ratios] == keys)
    distinct, inverse = np.unique(keys[rows], return_inverse=True)
    orders = [swaps(tuple(filter(None, counts))) for counts in ratio_counts(distinct).tolist()]
    table = np.concatenate([np.empty((0, MOST_SLOTS), np.int64), *orders])
    offsets = offsets_from_sizes(list(map(len, orders)))
    ranges = np.column_stack(
        [
            orderings.ratio_offsets[ratios[rows]],
            orderings.ratio_offsets[ratios[rows] + 1],
            offsets[inverse],
            offsets[inverse + 1],
        ]
    )
    found, scores = np.zeros((len(rows), most, 3), np.int64), np.zeros((len(rows), most, 2))
    elements = hosts.elements[rows].astype(np.int64)
    _search(
        library.types,
        library.families,
        orderings,
        library.affinities,
        is_ionic(elements).astype(np.int64),
        elements,
        hosts.shares[rows],
        ranges,
        table,
        space_group,
        found,
        scores,
    )
    is_found = scores[:, :, 0] > 0
    (ordering, order, family), logs = found[is_found].T, np.log(scores[is_found])
    return Matches(rows[is_found.nonzero()[0]], ordering, table[order], family, *logs.T)


@kernel(fastmath=REORDER, allocates=True)
def _search(
    types: Types,
    families: Families,
    orderings: Orderings,
    log_affinities: np.ndarray,
    ionic: np.ndarray,
    elements: np.ndarray,
    shares: np.ndarray,
    ranges: np.ndarray,
    orders: np.ndarray,
    space_group: int,
    found: np.ndarray,
    scores: np.ndarray,
) -> None:
    affinities = np.empty((log_affinities.shape[1], MOST_SLOTS))
    pieces, suits = np.empty((MOST_SLOTS**2, 2), np.int64), np.empty((MOST_SLOTS, MOST_SLOTS))
    totals, best, nearest = np.empty(len(orders)), np.empty(len(orders)), np.empty(len(orders))
    for host in range(len(ranges)):
        n_slots = _mix(log_affinities[ionic[host]], elements[host], shares[host], affinities)
        for ordering in range(ranges[host, 0], ranges[host, 1]):
            if space_group and orderings.space_groups[ordering] not in (0, space_group):
                continue
            own = orderings.types[ordering]
            n_pieces = _list_pieces(types, orderings, ordering, pieces)
            for order in range(ranges[host, 2], ranges[host, 3]):
                totals[order], best[order] = 0.0, 0.0
            for family in range(types.family_offsets[own], types.family_offsets[own + 1]):
                _suit_roles(families, family, affinities, n_slots, suits)
                for order in range(ranges[host, 2], ranges[host, 3]):
                    likeness = 1.0
                    for piece in range(n_pieces):
                        likeness *= suits[pieces[piece, 0], orders[order, pieces[piece, 1]]]
                    totals[order] += likeness * families.weights[family]
                    if likeness > best[order]:
                        best[order], nearest[order] = likeness, family
            for order in range(ranges[host, 2], ranges[host, 3]):
                total, family = totals[order] * orderings.weights[ordering], int(nearest[order])
                place = _make_room(found[host], scores[host], total)
                if place >= 0:
                    found[host, place, 0], found[host, place, 1] = ordering, order
                    found[host, place, 2], scores[host, place, 0] = family, total
                    scores[host, place, 1] = best[order]


@kernel(inline=True)
def _mix(logs: np.ndarray, elements: np.ndarray, shares: np.ndarray, out: np.ndarray) -> int:
    """Fill in each element's affinity to each slot, 1 for the most alike, and count the slots."""
    n_slots = 0
    while n_slots < MOST_SLOTS and elements[n_slots, 0]:
        highest = -np.inf
        for other in range(len(logs)):
            mean = 0.0
            for k in range(elements.shape[1]):
                mean += shares[n_slots, k] * logs[elements[n_slots, k], other]
            out[other, n_slots], highest = mean, max(highest, mean)
        for other in range(len(logs)):
            out[other, n_slots] = np.exp(out[other, n_slots] - highest)
        n_slots += 1
    return n_slots


@kernel(inline=True)
def _list_pieces(types: Types, orderings: Orderings, ordering: int, pieces: np.ndarray) -> int:
    """List and count the pairs of a role and a slot that share a site."""
    start, count, seen = orderings.site_offsets[ordering], 0, 0
    first = types.site_offsets[orderings.types[ordering]]
    for site in range(orderings.site_offsets[ordering + 1] - start):
        role, slot = types.roles[first + site], orderings.slots[start + site]
        bit = 1 << (MOST_SLOTS * role + slot)
        if not seen & bit:
            pieces[count, 0], pieces[count, 1] = role, slot
            count, seen = count + 1, seen | bit
    return count


@kernel(inline=True)
def _suit_roles(
    families: Families, family: int, affinities: np.ndarray, n_slots: int, suits: np.ndarray
) -> None:
    """Fill in each slot's mean affinity to the elements of each of a family's roles."""
    first = families.role_offsets[family]
    for role in range(first, families.role_offsets[family + 1]):
        for slot in range(n_slots):
            total = 0.0
            for term in range(families.share_offsets[role], families.share_offsets[role + 1]):
                total += families.shares[term] * affinities[families.elements[term], slot]
            suits[role - first, slot] = total


@kernel(inline=True)
def _make_room(found: np.ndarray, scores: np.ndarray, total: float) -> int:
    """Free the place for a total in a falling list, and return it; -1 if it is too low."""
    place = len(scores) - 1
    if total <= scores[place, 0]:
        return -1
    while place and scores[place - 1, 0] < total:
        for column in range(3):
            found[place, column] = found[place - 1, column]
        scores[place, 0], scores[place, 1] = scores[place - 1, 0], scores[place - 1, 1]
        place -= 1
    return place
