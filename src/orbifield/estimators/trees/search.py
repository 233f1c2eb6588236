"""Kernels that find a split for one node of a tree.

Gini impurity and squared error are one problem. Each row adds an amount to one channel: its weight
to its class, or its weighted deviation to channel 0. The best split has the largest sum, over both
sides, of the squared channel totals divided by the side's weight.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import boolean
from numba.extending import intrinsic, overload

from orbifield._jit import kernel

RESOLUTION = 2e-6  # values closer than this, relatively, are the same to a split
BETTER = 1 + 1e-10  # an equal split does not win by rounding
ONE = np.uint64(1)


class SearchTable(NamedTuple):
    """The features, laid out for one kind of search. What it does not need is empty."""

    values: np.ndarray  # float32 (columns, rows), or (rows, columns) for `sweep_rows`
    noise: np.ndarray  # (columns,) float32, differences that are only rounding
    raised: np.ndarray  # (rows, words) uint64, a bit for each column above that column's minimum
    order: np.ndarray  # (columns, rows) uint32, rows by falling value
    places: np.ndarray  # (columns, rows) uint32, the inverse of `order`
    n_raised: np.ndarray  # (columns,) uint32, how many rows are above the minimum


class Node(NamedTuple):
    """The rows to split. Weights, channels and amounts are indexed by row."""

    rows: np.ndarray
    weights: np.ndarray
    channels: np.ndarray
    amounts: np.ndarray
    totals: np.ndarray  # (channels,)
    weight: float
    min_leaf: float


class Scratch(NamedTuple):
    state: np.ndarray  # (1,) uint64, of the random numbers
    candidates: np.ndarray  # (columns + 1,) uint32
    mask: np.ndarray  # (words,) uint64
    picked: np.ndarray  # (rows + 1,) uint32
    bits: np.ndarray  # (rows / 64,) uint64, zero between uses
    words: np.ndarray  # (rows / 4096,) uint64, which of `bits` are set
    upper: np.ndarray  # (channels,) the totals above a threshold
    ranges: np.ndarray  # (3, columns) float32: lowest, highest, threshold
    sums: np.ndarray  # (channels + 1, columns) float32: totals above each threshold, then weights


def make_scratch(n_rows: int, n_columns: int, n_channels: int) -> Scratch:
    return Scratch(
        np.zeros(1, np.uint64),
        np.zeros(n_columns + 1, np.uint32),
        np.zeros(-(-n_columns // 64), np.uint64),
        np.zeros(n_rows + 1, np.uint32),
        np.zeros(-(-n_rows // 64), np.uint64),
        np.zeros(-(-n_rows // 4096), np.uint64),
        np.zeros(n_channels),
        np.zeros((3, n_columns), np.float32),
        np.zeros((n_channels + 1, n_columns), np.float32),
    )


def _lowest_bit(word: np.uint64) -> np.uint64:
    return np.uint64((int(word) & -int(word)).bit_length() - 1)


@intrinsic
def _count_trailing_zeros(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(boolean, True))

    return word(word), generate


@overload(_lowest_bit, strict=False)
def _compile_lowest_bit(word: Any) -> Any:
    return lambda word: _count_trailing_zeros(word)  # type: ignore[call-arg]


@kernel(inline=True)
def _uniform(state: np.ndarray) -> float:
    """Marsaglia's xorshift, as a number in [0, 1)."""
    x = state[0]
    x ^= x << np.uint64(13)
    x ^= x >> np.uint64(7)
    x ^= x << np.uint64(17)
    state[0] = x
    return np.int64(x >> np.uint64(11)) * 2.0**-53


@kernel(inline=True)
def _draw(candidates: np.ndarray, taken: int, count: int, state: np.ndarray) -> np.uint32:
    """One step of a shuffle."""
    here, there = np.uint64(taken), np.uint64(taken + int(_uniform(state) * (count - taken)))
    candidates[here], candidates[there] = candidates[there], candidates[here]
    return candidates[here]


@kernel(inline=True)
def _tolerance(low: Any, high: Any, noise: Any) -> Any:
    return np.float32(RESOLUTION) * max(-low, high) + noise


@kernel(inline=True)
def _random_threshold(low: float, high: float, noise: float, state: np.ndarray) -> np.float32:
    margin = 0.25 * _tolerance(low, high, noise)
    return np.float32(low + margin + _uniform(state) * (np.float64(high) - low - 2 * margin))


@kernel(inline=True)
def _score(node: Node, upper: np.ndarray, weight: float) -> float:
    """The merit of putting these totals and this weight on one side; -1 if a side is too light."""
    rest = node.weight - weight
    above = below = 0.0
    for channel in range(len(upper)):
        above += upper[channel] ** 2
        below += (node.totals[channel] - upper[channel]) ** 2
    return (above * rest + below * weight) / (weight * rest) if _allows(node, weight) else -1.0


@kernel(inline=True)
def _allows(node: Node, weight: float) -> bool:
    return min(weight, node.weight - weight) >= node.min_leaf


@kernel
def search_columns(
    table: SearchTable, node: Node, scratch: Scratch, wanted: int, best: bool, shuffle: bool
) -> tuple[int, float]:
    """Try `wanted` columns that vary, one by one. Returns a column (-1 if none) and a threshold."""
    mask, candidates, raised = scratch.mask, scratch.candidates, table.raised
    # Most columns of a sparse descriptor are at their minimum all through a node.
    for word in range(len(mask)):
        bits = np.uint64(0)
        for row in node.rows:
            bits |= raised[row, word]
        mask[word] = bits
    count = 0
    for word in range(len(mask)):
        bits = mask[word]
        while bits:
            candidates[np.uint64(count)] = np.uint64(64 * word) + _lowest_bit(bits)
            bits &= bits - ONE
            count += 1
    chosen, threshold, record = -1, 0.0, -0.5
    for taken in range(count):
        column = _draw(candidates, taken, count, scratch.state) if shuffle else candidates[taken]
        if best:
            varies, score, cut = _best_cut(table, node, scratch, column, record)
        else:
            varies, score, cut = _random_cut(table, node, scratch, column)
        if score > record:
            chosen, threshold, record = int(np.int64(column)), cut, score * BETTER
        wanted -= varies
        if wanted <= 0 and chosen >= 0:
            break
    return chosen, threshold


@kernel(inline=True)
def _best_cut(
    table: SearchTable, node: Node, scratch: Scratch, column: int, record: float
) -> tuple[bool, float, float]:
    """Whether a column varies, and its best score (-1 if not above `record`) and threshold.

    Setting a bit for each row's place in the presorted column sorts the node with no comparisons.
    """
    picked, bits, words, upper = scratch.picked, scratch.bits, scratch.words, scratch.upper
    places, order, values = table.places[column], table.order[column], table.values[column]
    n_raised, noise, count = table.n_raised[column], table.noise[column], np.uint64(0)
    for row in node.rows:
        picked[count] = places[row]
        count += np.uint64(places[row] < n_raised)
    if count < np.uint64(len(node.rows)):  # the last row stands for all those at the minimum
        picked[count] = len(order) - 1
        count += ONE
    for k in range(count):
        place = np.uint64(picked[k])
        bits[place >> np.uint64(6)] |= ONE << (place & np.uint64(63))
        words[place >> np.uint64(12)] |= ONE << ((place >> np.uint64(6)) & np.uint64(63))
    weight = above = below = 0.0
    for channel in range(len(upper)):
        upper[channel] = 0.0
        below += node.totals[channel] ** 2
    varies, score = False, -1.0
    previous = low = high = np.float32(-np.inf)
    for group in range(len(words)):
        used, words[group] = words[group], 0
        while used:
            word = np.uint64(64 * group) + _lowest_bit(used)
            used &= used - ONE
            present, bits[word] = bits[word], 0
            while present:
                row = order[np.uint64(64) * word + _lowest_bit(present)]
                present &= present - ONE
                value, rest = values[row], node.weight - weight
                gap = previous - value > _tolerance(value, previous, noise)
                varies |= gap
                merit = above * rest + below * weight
                if gap & (merit > record * weight * rest) & _allows(node, weight):
                    score, low, high = merit / (weight * rest), value, previous
                    record = score * BETTER
                channel, amount = node.channels[row], node.amounts[row]
                above += amount * (2 * upper[channel] + amount)
                below -= amount * (2 * (node.totals[channel] - upper[channel]) - amount)
                upper[channel] += amount
                weight += node.weights[row]
                previous = value
    # Just off the middle, where a later value may well fall (2, between 1 and 3).
    return varies, score, 0.5 * low + 0.5 * high + 0.25 * _tolerance(low, high, noise)


@kernel(inline=True)
def _random_cut(
    table: SearchTable, node: Node, scratch: Scratch, column: int
) -> tuple[bool, float, float]:
    values, noise, upper = table.values[column], table.noise[column], scratch.upper
    low = high = values[node.rows[0]]
    for row in node.rows:
        low, high = min(low, values[row]), max(high, values[row])
    if high - low <= _tolerance(low, high, noise):
        return False, -1.0, 0.0
    threshold = _random_threshold(low, high, noise, scratch.state)
    for channel in range(len(upper)):
        upper[channel] = 0.0
    weight = 0.0
    for row in node.rows:
        is_above = np.float64(values[row] > threshold)
        upper[node.channels[row]] += is_above * node.amounts[row]
        weight += is_above * node.weights[row]
    return True, _score(node, upper, weight), np.float64(threshold)


@kernel
def sweep_rows(table: SearchTable, node: Node, scratch: Scratch, wanted: int) -> tuple[int, float]:
    """As `search_columns` with random thresholds, for when a good share of the columns is wanted.

    Reading whole rows with SIMD then beats picking out the entries that are needed.
    """
    values, noise, rows = table.values, table.noise, node.rows
    candidates, sums, upper = scratch.candidates, scratch.sums, scratch.upper
    lows, highs, thresholds = scratch.ranges[0], scratch.ranges[1], scratch.ranges[2]
    width, last = len(noise), len(rows) - 1
    for j in range(width):
        lows[j] = highs[j] = values[rows[last], j]
    for k in range(0, last, 4):
        a, b = values[rows[k]], values[rows[k + 1]]
        c, d = values[rows[min(k + 2, last)]], values[rows[min(k + 3, last)]]
        for j in range(width):
            lows[j] = _lower(_lower(_lower(a[j], b[j]), _lower(c[j], d[j])), lows[j])
            highs[j] = _higher(_higher(_higher(a[j], b[j]), _higher(c[j], d[j])), highs[j])
    for j in range(width):
        thresholds[j] = highs[j] - lows[j] - _tolerance(lows[j], highs[j], noise[j])
    count = 0
    for j in range(width):
        candidates[np.uint64(count)] = j
        count += thresholds[j] > 0
    wanted = min(wanted, count)
    for taken in range(wanted):
        j = _draw(candidates, taken, count, scratch.state)
        thresholds[j] = _random_threshold(lows[j], highs[j], noise[j], scratch.state)
    _sum_above(values, node, thresholds, sums)
    chosen, record = -1, -0.5
    for j in candidates[:wanted]:
        for channel in range(len(upper)):
            upper[channel] = sums[channel, j]
        score = _score(node, upper, np.float64(sums[len(upper), j]))
        if score > record:
            chosen, record = int(np.int64(j)), score * (1 + 1e-6)  # these sums are single precision
    return chosen, np.float64(thresholds[chosen])


@kernel(inline=True)
def _lower(a: float, b: float) -> float:
    return a if a < b else b  # one instruction, unlike `min`, which minds NaN


@kernel(inline=True)
def _higher(a: float, b: float) -> float:
    return a if a > b else b


@kernel
def _sum_above(values: np.ndarray, node: Node, thresholds: np.ndarray, sums: np.ndarray) -> None:
    for channel in range(len(sums)):
        for j in range(len(thresholds)):
            sums[channel, j] = 0
    weights, zero = sums[len(sums) - 1], np.float32(0)
    k = len(node.rows) - 1  # backwards, since the last rows are still in the cache
    while k >= 0:
        row, other = node.rows[k], node.rows[max(k - 1, 0)]
        paired = k > 0 and node.channels[row] == node.channels[other]
        amount_a, amount_b = np.float32(node.amounts[row]), np.float32(node.amounts[other] * paired)
        weight_a, weight_b = np.float32(node.weights[row]), np.float32(node.weights[other] * paired)
        a, b, totals = values[row], values[other], sums[node.channels[row]]
        for j in range(len(thresholds)):
            above_a, above_b = a[j] > thresholds[j], b[j] > thresholds[j]
            totals[j] += (amount_a if above_a else zero) + (amount_b if above_b else zero)
            weights[j] += (weight_a if above_a else zero) + (weight_b if above_b else zero)
        k -= 1 + paired
