"""Learn which elements take each other's place.

A stable compound's type is guessed from all other compounds with its ratio of elements. Each votes
for its own type, with its weight times the affinities between its elements and the compound's.
"""

import logging
from collections import defaultdict
from typing import NamedTuple

import numba
import numpy as np

from bundled.types.clusters import Cluster
from orbifield.descriptors.fingerprint.chemistry import standard_properties
from orbifield.estimators.network.optimiser import Adam
from orbifield.properties.structure_types.hosts import MOST_SLOTS, is_ionic
from orbifield.properties.structure_types.search import swaps
from orbifield.structures import Structures

WIDTH, EPOCHS, BATCH, RATE = 16, 5, 256, 0.1
DECAY = 3e-4  # draws each element to where its properties would put it
SLIGHT, MOST_ELEMENTS = 0.002, 5  # to save time, lighter and more complex crystals have no vote
LUCK = 0.003  # the chance of a type that nothing points to

log = logging.getLogger("orbifield")


class Votes(NamedTuple):
    """A row a crystal, sorted by the ratio of its elements."""

    elements: np.ndarray  # (n, MOST_SLOTS), in the order of the cluster's slots
    clusters: np.ndarray
    formulas: np.ndarray
    ionic: np.ndarray
    peers: np.ndarray  # (n, 2) the range of rows with the same ratio
    orders: np.ndarray  # (n, 2) the range of `swaps` for that ratio
    swaps: np.ndarray
    n_slots: np.ndarray


def learn(crystals: Structures, clusters: list[Cluster], counts: np.ndarray) -> np.ndarray:
    """(2, 104, 104) logarithms. `counts` are the crystals' weights."""
    votes, rows = _as_votes(crystals, clusters, counts > SLIGHT)
    is_stable = (crystals.info["e_above_hull"] <= 0) & (crystals.info["made_up"] == 0)
    counts = counts[rows]
    queries = np.flatnonzero(is_stable[rows] & (np.bincount(votes.clusters)[votes.clusters] > 1))
    rng, table = np.random.default_rng(0), standard_properties()
    weights = {
        "by_properties": 0.15 * rng.normal(size=(2, table.shape[1], WIDTH)),
        "shared": np.zeros((len(table), WIDTH)),
        "own": np.zeros((2, len(table), WIDTH)),
    }
    optimiser = Adam(weights, 0.0)
    for epoch in range(EPOCHS):
        batches, loss = np.array_split(rng.permutation(queries), len(queries) // BATCH), 0.0
        for step, batch in enumerate(batches):
            points = table @ weights["by_properties"] + weights["shared"] + weights["own"]
            steps = points[:, :, None] - points[:, None]
            distances = np.linalg.norm(steps, axis=3)
            by_pair = np.zeros_like(distances)
            loss += _gradients(votes, batch, np.exp(-distances), counts, by_pair)
            pulls = -(by_pair + by_pair.transpose(0, 2, 1)) / (distances + 1e-9) / len(batch)
            by_point = np.einsum("cab,cabw->caw", pulls, steps)
            gradients = {
                "by_properties": table.T @ by_point,
                "shared": by_point.sum(axis=0) + DECAY * weights["shared"],
                "own": by_point + 2 * DECAY * weights["own"],
            }
            optimiser.step(gradients, RATE * (1 - (epoch + step / len(batches)) / EPOCHS))
        log.info("Affinities: loss %.4f", loss / len(queries))
    return -distances


def _as_votes(
    crystals: Structures, clusters: list[Cluster], is_kept: np.ndarray
) -> tuple[Votes, np.ndarray]:
    by_ratio: dict[tuple[int, ...], list[tuple[int, int, np.ndarray]]] = defaultdict(list)
    for index, cluster in enumerate(clusters):
        _, sites, counts = np.unique(cluster[0].numbers, return_index=True, return_counts=True)
        sites, ratio = sites[counts.argsort()], tuple(np.sort(counts) // np.gcd.reduce(counts))
        kept = [(m.row, index, m.numbers[sites]) for m in cluster if is_kept[m.row]]
        if kept and len(ratio) <= MOST_ELEMENTS:
            by_ratio[ratio] += kept
    flat = [entry for entries in by_ratio.values() for entry in entries]
    rows, numbers = (np.array([entry[field] for entry in flat]) for field in (0, 1))
    elements = np.zeros((len(flat), MOST_SLOTS), np.uint8)
    for own, (*_, found) in zip(elements, flat, strict=True):
        own[: len(found)] = found
    orders, sizes = list(map(swaps, by_ratio)), list(map(len, by_ratio.values()))

    def ranges(lengths: list[int]) -> np.ndarray:
        ends = np.cumsum(lengths)
        return np.column_stack([ends - lengths, ends]).repeat(sizes, axis=0)

    return Votes(
        elements,
        numbers,
        np.unique(crystals.info["formula"].astype(str), return_inverse=True)[1][rows],
        is_ionic(elements).astype(np.int64),
        ranges(sizes),
        ranges(list(map(len, orders))),
        np.concatenate(orders),
        np.count_nonzero(elements, axis=1),
    ), rows


@numba.njit(fastmath=True)
def _gradients(
    votes: Votes,
    queries: np.ndarray,
    affinities: np.ndarray,
    weights: np.ndarray,
    by_pair: np.ndarray,
) -> float:
    """Add up the gradients of the log loss by the log affinities, and return that loss."""
    loss, elements = 0.0, votes.elements
    for query in queries:
        (start, stop), k, ionic = votes.peers[query], votes.n_slots[query], votes.ionic[query]
        orders = votes.swaps[votes.orders[query, 0] : votes.orders[query, 1]]
        scores, right = np.zeros((len(orders), stop - start)), 0.0
        for order in range(len(orders)):
            own = elements[query][orders[order]]
            for row in range(start, stop):
                is_same = votes.clusters[row] == votes.clusters[query]
                # Another order of the same type may be the same crystal, and so is not wrong.
                if votes.formulas[row] != votes.formulas[query] and not (is_same and order):
                    score = weights[row]
                    for slot in range(k):
                        score *= affinities[ionic, own[slot], elements[row, slot]]
                    scores[order, row - start] = score
                    right += score * is_same
        total = scores.sum()
        if not right:
            continue
        loss -= np.log(right / total + LUCK)
        trust = right / (right + LUCK * total)
        for order in range(len(orders)):
            own = elements[query][orders[order]]
            for row in range(start, stop):
                is_same = votes.clusters[row] == votes.clusters[query]
                change = trust * scores[order, row - start] * (1 / total - is_same / right)
                if abs(change) > 1e-6:
                    for slot in range(k):
                        by_pair[ionic, own[slot], elements[row, slot]] += change
    return loss
