"""Special quasi-random structures (Zunger et al., Phys. Rev. Lett. 65, 353, 1990).

Atoms swap places until each shell holds each pair of species as often as a random alloy does.
"""

import numpy as np

from orbifield._jit import kernel
from orbifield.learning.disorder.supercells import N_SHELLS

SWAPS_PER_SITE, MOST_SWAPS = 8, 4000
ESCAPES = 4000  # places that an atom tries, to get away from one that is too close
CLASS_WEIGHT = 20.0  # of the right share of a species on each set of equivalent sites


@kernel(allocates=True)
def shuffle_atoms(
    supercells: tuple, mixes: tuple, counts: np.ndarray, seeds: np.ndarray, out: np.ndarray
) -> None:
    """Write the species on each site of each arrangement, or 0 for a vacancy.

    `seeds` has a row an arrangement: its supercell, and the seed. `counts` has a row for each mix
    of each arrangement.
    """
    offsets, site_mixes, classes, neighbours, shells, clashes = supercells
    mix_offsets, species, may_be_empty = mixes
    written = counted = 0
    for row in range(len(seeds)):
        cell = seeds[row, 0]
        first, end = offsets[cell], offsets[cell + 1]
        low, high = mix_offsets[cell], mix_offsets[cell + 1]
        own_mixes, own_classes = site_mixes[first:end] - low, classes[first:end]
        codes, slots = _number_species(species[low:high])
        chances = np.zeros((end - first, len(codes)))  # by the counts, so that they alone matter
        for i in range(end - first):
            for k in range(slots.shape[1]):
                chances[i, slots[own_mixes[i], k]] += counts[counted + own_mixes[i], k]
            total = chances[i].sum()
            for a in range(len(codes)):
                chances[i, a] /= total
        state = np.full(1, seeds[row, 1], np.uint64)
        labels, members, starts = _deal(own_mixes, slots, counts[counted:], state)
        near = (neighbours.offsets[first : end + 1], neighbours.others, shells, first)
        far = (clashes.offsets[first : end + 1], clashes.others, first)
        pools = (own_mixes, members, starts)
        _resolve_clashes(labels, pools, far, state)
        _match_pairs(labels, chances, own_classes - own_classes.min(), pools, near, far, state)
        for i in range(len(labels)):
            if may_be_empty[low + own_mixes[i]] and _clashes(labels, i, far):
                labels[i] = 0  # it found no free place
            out[written + i] = codes[labels[i]]
        written, counted = written + len(labels), counted + high - low


@kernel(allocates=True)
def _number_species(species: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct species, with the vacancy first, and the place of each entry among them."""
    codes, n_codes = np.zeros(species.size, np.int64), 1
    slots = np.zeros(species.shape, np.int64)
    for mix in range(len(species)):
        for k in range(species.shape[1]):
            while slots[mix, k] < n_codes and codes[slots[mix, k]] != species[mix, k]:
                slots[mix, k] += 1
            codes[slots[mix, k]], n_codes = species[mix, k], max(n_codes, slots[mix, k] + 1)
    return codes[:n_codes], slots


@kernel(allocates=True)
def _deal(mixes: np.ndarray, slots: np.ndarray, counts: np.ndarray, state: np.ndarray) -> tuple:
    """Random labels in the given numbers, the sites by their mix, and where each mix starts."""
    starts = np.zeros(len(slots) + 1, np.int64)
    labels, members = np.zeros(len(mixes), np.int64), np.zeros(len(mixes), np.int64)
    for mix in range(len(slots)):
        starts[mix + 1] = starts[mix] + counts[mix].sum()
    placed = starts.copy()
    for i in range(len(mixes)):
        place, start = placed[mixes[i]], starts[mixes[i]]
        other = start + _draw(state, place - start + 1)
        members[place], placed[mixes[i]] = members[other], place + 1
        members[other] = i
    place = 0
    for mix in range(len(slots)):
        for k in range(slots.shape[1]):
            for _ in range(counts[mix, k]):
                labels[members[place]] = slots[mix, k]
                place += 1
    return labels, members, starts


@kernel
def _resolve_clashes(labels: np.ndarray, pools: tuple, far: tuple, state: np.ndarray) -> None:
    """Move each atom that is too close to another to a free place of its mix, if there is one."""
    mixes, members, starts = pools
    for _ in range(2):
        for i in range(len(labels)):
            start, size = starts[mixes[i]], starts[mixes[i] + 1] - starts[mixes[i]]
            turn = _draw(state, size)
            for step in range(min(size, ESCAPES) if _clashes(labels, i, far) else 0):
                j = members[start + (turn + step) % size]
                if labels[j] == 0:
                    labels[i], labels[j] = 0, labels[i]
                    if not _clashes(labels, j, far):
                        break
                    labels[i], labels[j] = labels[j], 0


@kernel(allocates=True)
def _match_pairs(
    labels: np.ndarray,
    chances: np.ndarray,
    classes: np.ndarray,
    pools: tuple,
    near: tuple,
    far: tuple,
    state: np.ndarray,
) -> None:
    """Keep each random swap that lowers the squared excess of pairs over their expected number."""
    mixes, members, starts = pools
    offsets, others, shells, first = near
    n, n_labels = chances.shape
    pairs, weights = np.zeros((N_SHELLS, n_labels, n_labels)), np.zeros(N_SHELLS)
    singles, movable, n_movable = np.zeros((classes.max() + 1, n_labels)), np.zeros(n, np.int64), 0
    for i in range(n):
        singles[classes[i], labels[i]] += 1
        for link in range(offsets[i], offsets[i + 1]):
            pairs[shells[link], labels[i], labels[others[link] - first]] += 1
            weights[shells[link]] = (N_SHELLS / (shells[link] + 4.0)) ** 4 / 16
        for a in range(n_labels):
            singles[classes[i], a] -= chances[i, a]
            for link in range(offsets[i], offsets[i + 1] if chances[i, a] else 0):
                for b in range(n_labels):
                    pairs[shells[link], a, b] -= chances[i, a] * chances[others[link] - first, b]
        if chances[i, labels[i]] < 1:
            movable[n_movable], n_movable = i, n_movable + 1
    tallies = (pairs, weights, singles, classes)
    for _ in range(min(SWAPS_PER_SITE * n_movable, MOST_SWAPS)):
        i = movable[_draw(state, n_movable)]
        j = members[starts[mixes[i]] + _draw(state, starts[mixes[i] + 1] - starts[mixes[i]])]
        a, b = labels[i], labels[j]
        if a != b:
            rise = _relabel(labels, i, b, tallies, near) + _relabel(labels, j, a, tallies, near)
            if rise > 1e-6 or _clashes(labels, i, far) or _clashes(labels, j, far):
                _relabel(labels, j, b, tallies, near)
                _relabel(labels, i, a, tallies, near)


@kernel
def _relabel(labels: np.ndarray, i: int, new: int, tallies: tuple, near: tuple) -> float:
    """Change a site's label, and return the rise in the weighted sum of the squared tallies."""
    pairs, weights, singles, classes = tallies
    offsets, others, shells, first = near
    old, own = labels[i], singles[classes[i]]
    rise = CLASS_WEIGHT * (_add(own, old, -1.0) + _add(own, new, 1.0))
    for link in range(offsets[i], offsets[i + 1]):
        j, tally = others[link] - first, pairs[shells[link]]
        if j == i:  # its own image, which has a link each way
            change = _add(tally[old], old, -1.0) + _add(tally[new], new, 1.0)
        else:
            change = _add(tally[old], labels[j], -1.0) + _add(tally[labels[j]], old, -1.0)
            change += _add(tally[new], labels[j], 1.0) + _add(tally[labels[j]], new, 1.0)
        rise += weights[shells[link]] * change
    labels[i] = new
    return rise


@kernel(inline=True)
def _add(tally: np.ndarray, index: int, step: float) -> float:
    tally[index] += step
    return step * (2 * tally[index] - step)


@kernel
def _clashes(labels: np.ndarray, i: int, far: tuple) -> bool:
    offsets, clashes, first = far
    for link in range(offsets[i], offsets[i + 1]):
        if labels[i] and labels[clashes[link] - first]:
            return True
    return False


@kernel(inline=True)
def _draw(state: np.ndarray, n: int) -> int:
    """A whole number under `n`, from Knuth's linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(((state[0] >> np.uint64(32)) * np.uint64(n)) >> np.uint64(32)))
