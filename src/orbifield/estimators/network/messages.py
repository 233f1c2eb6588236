"""The messages between the nodes of a bond graph, and their gradients.

A message is linear in its edge's columns. So it does not matter whether equivalent sites are one
node or several, and every choice of cell gives the same answer.
"""

import numpy as np

from orbifield._jit import REORDER, kernel

HALF, QUARTER, FLOOR = np.float32(0.5), np.float32(0.25), np.float32(0.01)


@kernel(fastmath=REORDER)
def pass_bonds(edges: tuple, sent: np.ndarray, filters: np.ndarray, received: np.ndarray) -> None:
    """Add up a ramp of both ends' signals, times the edge's filter.

    The first columns of `sent` are a node's signal as a centre, and the next as a neighbour.
    """
    edge_offsets, steps = edges
    size = np.uint64(filters.shape[1])
    for i in range(len(sent)):
        for edge in range(np.uint64(edge_offsets[i]), np.uint64(edge_offsets[i + 1])):
            j = np.uint64(i + steps[edge])
            for c in range(size):
                x = sent[i, c] + sent[j, size + c]
                received[i, c] += filters[edge, c] * HALF * (x + np.sqrt(x * x + QUARTER))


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
def pass_angles(
    edges: tuple, harmonics: np.ndarray, sent: np.ndarray, moments: np.ndarray, received: np.ndarray
) -> None:
    """Steinhardt's q_l, with each bond weighted by a signal that its neighbour sends."""
    edge_offsets, steps = edges
    n_harmonics, size = harmonics.shape[1], np.uint64(sent.shape[1])
    for i in range(len(sent)):
        for edge in range(np.uint64(edge_offsets[i]), np.uint64(edge_offsets[i + 1])):
            j = np.uint64(i + steps[edge])
            for m in range(np.uint64(n_harmonics)):
                harmonic = harmonics[edge, m]
                for c in range(size):
                    moments[i, m, c] += harmonic * sent[j, c]
        for row in range(received.shape[1]):
            for m in range(np.uint64((row + 1) ** 2 - 1), np.uint64((row + 2) ** 2 - 1)):
                for c in range(size):
                    received[i, row, c] += moments[i, m, c] * moments[i, m, c]
            for c in range(size):
                received[i, row, c] = np.sqrt(received[i, row, c] + FLOOR)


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
