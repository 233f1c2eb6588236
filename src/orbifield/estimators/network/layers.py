"""A small message-passing network on site graphs, with its gradient written out.

Each block lets a site read from its Voronoi neighbours, by bond length, and from its whole
structure. For a structure's property the sites are then averaged. One more block gives the output.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from orbifield._jit import REORDER, kernel
from orbifield._threads import cut_evenly
from orbifield.descriptors.fingerprint.graph import N_CHANNELS, SiteGraph
from orbifield.estimators.network.products import multiply

Weights = dict[str, np.ndarray]
CHUNK_NODES = 4096  # of a large cell, updated at once


def initial_weights(
    n_inputs: int, n_outputs: int, width: int, depth: int, rng: np.random.Generator
) -> Weights:
    return {
        name: (
            rng.normal(size=shape) / np.sqrt(shape[0]) * name.startswith(("input", "send", "up"))
        ).astype(np.float32)
        for name, shape in _shapes(n_inputs, n_outputs, width, depth).items()
    }


def are_whole(weights: Weights) -> bool:
    """Whether weights from a file fit together. The kernels trust them."""
    found = {name: np.shape(value) for name, value in dict(weights).items()}
    (n_inputs, width), (_, n_outputs) = found["input"], found["output"]
    depth = sum(name.startswith("send") for name in weights)
    return found == _shapes(n_inputs, n_outputs, width, depth)


def _shapes(n_inputs: int, n_outputs: int, width: int, depth: int) -> dict[str, tuple[int, ...]]:
    message = width // 4
    shapes = {"input": (n_inputs, width), "output": (width, n_outputs), "output_bias": (n_outputs,)}
    for block in range(depth + 1):
        received = (N_CHANNELS + 1) * message if block < depth else 0
        if received:
            shapes[f"send{block}"] = (width, message)
        shapes[f"up{block}"], shapes[f"bias{block}"] = (width + received, 2 * width), (2 * width,)
        shapes[f"down{block}"] = (width, width)
    return shapes


class _Block(NamedTuple):
    """What the backward pass needs of one block."""

    joined: np.ndarray  # the normalised state, then the messages
    scales: np.ndarray
    hidden: np.ndarray
    gated: np.ndarray


class Pass:
    """One forward pass, in the precision of `inputs`. `readout` maps nodes to output rows."""

    def __init__(
        self,
        weights: Weights,
        inputs: np.ndarray,
        graph: SiteGraph,
        readout: scipy.sparse.csr_array,
        *,
        for_gradients: bool = True,
    ) -> None:
        self.weights, self.inputs, self.for_gradients = weights, inputs, for_gradients
        self.readout = readout.astype(inputs.dtype, copy=False)
        self.edges = (
            graph.offsets,
            graph.weights,
            graph.edge_offsets,
            graph.edge_steps,
            graph.edge_channels,
        )
        self.blocks: list[_Block] = []
        state = multiply(inputs, weights["input"])
        depth = sum(name.startswith("send") for name in weights)
        for index in range(depth):
            state += self._block(index, state)
        state = self.readout @ state
        self.state = state + self._block(depth, state)
        self.output = self.state @ weights["output"] + weights["output_bias"]

    def gradients(self, d_output: np.ndarray) -> Weights:
        """The gradient of a loss, from its gradient with respect to the output."""
        found = {"output": self.state.T @ d_output, "output_bias": d_output.sum(axis=0)}
        d_state = d_output @ self.weights["output"].T
        for index in reversed(range(len(self.blocks))):
            self._block_backward(index, d_state, found)
            if index == len(self.blocks) - 1:
                d_state = self.readout.T @ d_state
        found["input"] = self.inputs.T @ d_state
        return found

    def _block(self, index: int, state: np.ndarray) -> np.ndarray:
        n, width = state.shape
        up = self.weights[f"up{index}"]
        joined, scales = np.zeros((n, len(up)), state.dtype), np.empty(n, state.dtype)
        normalise(state, joined, scales)
        if len(up) > width:
            _exchange(self.edges, multiply(joined, self.weights[f"send{index}"]), joined, False)
        if self.for_gradients or n <= CHUNK_NODES:
            return self._update(index, state, joined, scales)
        change = np.empty_like(state)
        for rows in cut_evenly(n, CHUNK_NODES):
            change[rows] = self._update(index, state[rows], joined[rows], scales[rows])
        return change

    def _update(
        self, index: int, state: np.ndarray, joined: np.ndarray, scales: np.ndarray
    ) -> np.ndarray:
        """What each node adds to its state, once it has its messages."""
        up = self.weights[f"up{index}"]
        hidden, gated = multiply(joined, up), np.empty_like(state)
        gate(hidden, self.weights[f"bias{index}"], gated)
        if self.for_gradients:
            self.blocks.append(_Block(joined, scales, hidden, gated))
        return multiply(gated, self.weights[f"down{index}"])

    def _block_backward(self, index: int, d_state: np.ndarray, found: Weights) -> None:
        joined, scales, hidden, gated = self.blocks[index]
        width = d_state.shape[1]
        found[f"down{index}"] = gated.T @ d_state
        gate_backward(hidden, d_state @ self.weights[f"down{index}"].T)
        found[f"up{index}"], found[f"bias{index}"] = joined.T @ hidden, hidden.sum(axis=0)
        d_joined = hidden @ self.weights[f"up{index}"].T
        if joined.shape[1] > width:
            send = self.weights[f"send{index}"]
            d_sent = np.zeros((len(joined), send.shape[1]), joined.dtype)
            _exchange(self.edges, d_sent, d_joined, True)
            found[f"send{index}"] = joined[:, :width].T @ d_sent
            d_joined[:, :width] += d_sent @ send.T
        normalise_backward(joined, scales, d_joined, d_state)


@kernel(fastmath=REORDER)
def normalise(state: np.ndarray, out: np.ndarray, scales: np.ndarray) -> None:
    width = np.uint64(state.shape[1])
    for i in range(len(state)):
        total = state.dtype.type(0)
        for c in range(width):
            total += state[i, c] * state[i, c]
        scales[i] = 1.0 / np.sqrt(total / width + 1e-6)
        scale = scales[i]
        for c in range(width):
            out[i, c] = state[i, c] * scale


@kernel(fastmath=REORDER)
def normalise_backward(
    normal: np.ndarray, scales: np.ndarray, d_normal: np.ndarray, d_state: np.ndarray
) -> None:
    width = np.uint64(d_state.shape[1])
    for i in range(len(d_state)):
        along = d_state.dtype.type(0)
        for c in range(width):
            along += normal[i, c] * d_normal[i, c]
        mean, scale = d_state.dtype.type(along / width), scales[i]
        for c in range(width):
            d_state[i, c] += scale * (d_normal[i, c] - normal[i, c] * mean)


@kernel(fastmath=REORDER)
def gate(hidden: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    """One half of `hidden` times a smooth ramp of the other, (b + √(b² + ¼))/2."""
    width = np.uint64(out.shape[1])
    half, quarter = np.float32(0.5), np.float32(0.25)
    for i in range(len(out)):
        for c in range(width + width):
            hidden[i, c] += bias[c]
        for c in range(width):
            b = hidden[i, width + c]
            out[i, c] = hidden[i, c] * half * (b + np.sqrt(b * b + quarter))


@kernel(fastmath=REORDER)
def gate_backward(hidden: np.ndarray, d_out: np.ndarray) -> None:
    """Replace `hidden` with its gradient."""
    half, quarter = np.float32(0.5), np.float32(0.25)
    width = d_out.shape[1]
    for i in range(len(d_out)):
        values, gates = hidden[i, :width], hidden[i, width:]
        for c in range(np.uint64(width)):
            a, b = values[c], gates[c]
            root = np.sqrt(b * b + quarter)
            d_value = d_out[i, c] * half * (b + root)
            values[c], gates[c] = d_value, d_value * a / root


@kernel(fastmath=REORDER)
def _exchange(edges: tuple, sent: np.ndarray, joined: np.ndarray, backward: bool) -> None:
    """Add each node's messages to the last columns of `joined`, or apply the transpose of that."""
    offsets, shares, edge_offsets, steps, channels = edges
    size, forward = sent.shape[1], np.bool_(False)
    first = joined.shape[1] - (N_CHANNELS + 1) * size
    for s in range(len(offsets) - 1):
        lead = offsets[s]
        for i in range(lead, offsets[s + 1]):
            for edge in range(edge_offsets[i], edge_offsets[i + 1]):
                for channel in range(N_CHANNELS):
                    if channels[edge, channel] > 0.0:
                        received = joined[i, first + channel * size :]
                        factor = 3.0 * channels[edge, channel]
                        _add(sent[i + steps[edge]], received, size, factor, backward)
        # The last channel is the structure's mean, which passes through its first node.
        common = joined[lead, first + N_CHANNELS * size :]
        for i in range(lead + 1, offsets[s + 1] if backward else 0):
            _add(joined[i, first + N_CHANNELS * size :], common, size, 1.0, forward)
        for i in range(lead, offsets[s + 1]):
            _add(sent[i], common, size, shares[i], backward)
        for i in range(lead + 1, 0 if backward else offsets[s + 1]):
            _add(common, joined[i, first + N_CHANNELS * size :], size, 1.0, forward)


@kernel(fastmath=REORDER, inline=True)
def _add(source: np.ndarray, target: np.ndarray, size: int, factor: float, swap: bool) -> None:
    if swap:
        source, target = target, source
    narrowed = source.dtype.type(factor)
    for c in range(np.uint64(size)):
        target[c] += narrowed * source[c]
