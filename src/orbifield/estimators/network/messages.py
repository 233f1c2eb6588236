"""The messages between the nodes of a bond graph, and their gradients.

A message is linear in its edge's columns. So it does not matter whether equivalent sites are one
node or several, and every choice of cell gives the same answer.
"""

import numpy as np

from orbifield._jit import REORDER, kernel
from orbifield.estimators.network.products import fill_tiles

HALF, QUARTER, FLOOR = np.float32(0.5), np.float32(0.25), np.float32(0.01)


@kernel(fastmath=REORDER)
def pass_bonds(
    edges: tuple, sent: np.ndarray, filters: np.ndarray, joined: np.ndarray, first: int
) -> None:
    """Add up a ramp of both ends' signals, times the edge's filter, from column `first` on.

    The first columns of `sent` are a node's signal as a centre, and the next as a neighbour.
    """
    edge_offsets, steps = edges
    size = np.uint64(filters.shape[1])
    for i in range(len(sent)):
        received = joined[i, first:]
        for c in range(size):
            received[c] = 0
        for edge in range(np.uint64(edge_offsets[i]), np.uint64(edge_offsets[i + 1])):
            j = np.uint64(i + steps[edge])
            for c in range(size):
                x = sent[i, c] + sent[j, size + c]
                received[c] += filters[edge, c] * HALF * (x + np.sqrt(x * x + QUARTER))


@kernel(fastmath=REORDER)
def pass_bonds_backward(
    edges: tuple, sent: np.ndarray, filters: np.ndarray, d_received: np.ndarray, d_sent: np.ndarray
) -> None:
    """Add to `d_sent`, and replace `filters` with its gradient."""
    edge_offsets, steps = edges
    size = np.uint64(filters.shape[1])
    d_signal = d_sent[len(sent)]  # a spare row
    for i in range(len(sent)):
        for edge in range(np.uint64(edge_offsets[i]), np.uint64(edge_offsets[i + 1])):
            j = np.uint64(i + steps[edge])
            for c in range(size):
                x = sent[i, c] + sent[j, size + c]
                root = np.sqrt(x * x + QUARTER)
                d_filter = d_received[i, c] * HALF * (x + root)
                d_signal[c] = d_filter * filters[edge, c] / root
                filters[edge, c] = d_filter
            for c in range(size):
                d_sent[i, c] += d_signal[c]
            for c in range(size):
                d_sent[j, size + c] += d_signal[c]


@kernel(fastmath=REORDER)
def pass_mean(
    offsets: np.ndarray, shares: np.ndarray, sent: np.ndarray, joined: np.ndarray, columns: tuple
) -> None:
    """Give each node its structure's mean of the last signals, in a range of `columns`."""
    first, end = columns
    size = np.uint64(end - first)
    for s in range(len(offsets) - 1):
        for i in range(offsets[s], offsets[s + 1]):
            mean, signals, share = joined[offsets[s], first:], sent[i, first - end :], shares[i]
            for c in range(size if i == offsets[s] else np.uint64(0)):
                mean[c] = 0
            for c in range(size):
                mean[c] += share * signals[c]
        for i in range(offsets[s] + 1, offsets[s + 1]):
            mean, received = joined[offsets[s], first:], joined[i, first:]
            for c in range(size):
                received[c] = mean[c]


@kernel(fastmath=REORDER)
def pass_angles(
    edges: tuple, harmonics: np.ndarray, sent: np.ndarray, scratch: tuple, joined: np.ndarray
) -> None:
    """Steinhardt's q_l in the last columns, with each bond weighted by its neighbour's signal.

    `kept` gets each node's moments, or if it has one row, serves them all in turn. `heard` has a
    row for each edge of one node.
    """
    (edge_offsets, steps), (kept, heard) = edges, scratch
    size, l_max = np.uint64(sent.shape[1]), int(np.sqrt(harmonics.shape[1]))
    for i in range(len(sent)):
        moments, first, end = kept[min(i, len(kept) - 1)], edge_offsets[i], edge_offsets[i + 1]
        for k in range(end - first):
            j = np.uint64(i + steps[first + k])
            for c in range(size):
                heard[k, c] = sent[j, c]
        fill_tiles(harmonics[first:end].T, heard[: end - first], moments)
        for row in range(l_max):
            received = joined[i, (row - l_max) * sent.shape[1] :]
            for c in range(size):
                received[c] = FLOOR
            for m in range(np.uint64((row + 1) ** 2 - 1), np.uint64((row + 2) ** 2 - 1)):
                for c in range(size):
                    received[c] += moments[m, c] * moments[m, c]
            for c in range(size):
                received[c] = np.sqrt(received[c])


@kernel(fastmath=REORDER)
def pass_angles_backward(
    edges: tuple, harmonics: np.ndarray, moments: np.ndarray, pull: np.ndarray, d_sent: np.ndarray
) -> None:
    """`pull` is the gradient of what was received, divided by it. `moments` is overwritten."""
    edge_offsets, steps = edges
    n_harmonics, size = harmonics.shape[1], np.uint64(d_sent.shape[1])
    for i in range(len(d_sent)):
        for row in range(pull.shape[1]):
            for m in range(np.uint64((row + 1) ** 2 - 1), np.uint64((row + 2) ** 2 - 1)):
                for c in range(size):
                    moments[i, m, c] *= pull[i, row, c]
        for edge in range(np.uint64(edge_offsets[i]), np.uint64(edge_offsets[i + 1])):
            j = np.uint64(i + steps[edge])
            for m in range(np.uint64(n_harmonics)):
                harmonic = harmonics[edge, m]
                for c in range(size):
                    d_sent[j, c] += harmonic * moments[i, m, c]
