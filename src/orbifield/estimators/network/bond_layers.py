"""A deep network on bond graphs, with its gradient written out.

In each block a node gets messages from its bonds, their angles and the mean of its structure. The
nodes are then averaged, and further blocks give the outputs.
"""

from functools import cache, cached_property
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from orbifield.descriptors.fingerprint.bond_graph import BondGraph
from orbifield.descriptors.fingerprint.chemistry import standard_properties
from orbifield.estimators.network.layers import (
    Weights,
    gate,
    gate_backward,
    normalise,
    normalise_backward,
)
from orbifield.estimators.network.messages import (
    pass_angles,
    pass_angles_backward,
    pass_bonds,
    pass_bonds_backward,
    pass_mean,
)
from orbifield.estimators.network.products import multiply

COMMON = 32  # signals that a node sends to its whole structure
ANGULAR = 32  # and those that weigh its bonds' directions
USUAL_LOG_ERROR = -3.0  # what an output of 0 stands for


class Shape(NamedTuple):
    width: int  # of a node's state
    hidden: int
    message: int
    depth: int  # blocks on the nodes...
    angular: tuple[int, ...]  # ...of which these read angles
    head: int  # blocks on the structure's mean


class Widths(NamedTuple):
    """The widths of the graphs that a network reads, and of its output."""

    nodes: int
    bonds: int
    l_max: int
    outputs: int
    per_node: bool = False  # the outputs are each node's, and the shape has no head


def initial_weights(shape: Shape, widths: Widths, rng: np.random.Generator) -> Weights:
    starts_at_zero = ("output", "bias", "down")
    return {
        name: np.float32(not name.startswith(starts_at_zero))
        * (rng.normal(size=size) / np.sqrt(size[0])).astype(np.float32)
        for name, size in _sizes(shape, widths).items()
    }


def are_whole(weights: Weights, widths: Widths) -> bool:
    """Whether weights from a file fit together, and fit such graphs. The kernels trust them."""
    found = {name: np.shape(value) for name, value in dict(weights).items()}
    (hidden, width), (_, message) = found["down0"], found["filter0"]
    depth, n_blocks = _count_blocks(tuple(weights))
    angular = tuple(block for block in range(depth) if f"aim{block}" in weights)
    shape = Shape(width, hidden, message, depth, angular, n_blocks - depth)
    return (n_blocks == depth) == widths.per_node and found == _sizes(shape, widths)


def _sizes(shape: Shape, widths: Widths) -> dict[str, tuple[int, ...]]:
    width, hidden, message = shape[:3]
    sizes: dict[str, tuple[int, ...]] = {
        "elements": (_element_inputs().shape[1], width),
        "input": (widths.nodes, width),
        "output": (width, widths.outputs),
        "output_bias": (widths.outputs,),
    }
    for block in range(shape.depth + shape.head):
        received = 0
        if block < shape.depth:
            sizes[f"send{block}"] = (width, 2 * message + COMMON)
            sizes[f"filter{block}"] = (widths.bonds, message)
            received = message + COMMON
        if block in shape.angular:
            sizes[f"aim{block}"] = (width, ANGULAR)
            received += ANGULAR * widths.l_max
        sizes[f"up{block}"], sizes[f"bias{block}"] = (width + received, 2 * hidden), (2 * hidden,)
        sizes[f"down{block}"] = (hidden, width)
    return sizes


class BondPass:
    """One forward pass. `state` is each structure's last hidden layer."""

    def __init__(self, weights: Weights, graph: BondGraph, *, for_gradients: bool = True) -> None:
        self.weights, self.graph, self.for_gradients = weights, graph, for_gradients
        self.edges = graph.edge_offsets, graph.steps
        self.depth, self.n_blocks = _count_blocks(tuple(weights))
        self.kept: dict[str, Any] = {}
        self.element_inputs = _element_inputs()[graph.numbers]
        state = multiply(self.element_inputs, weights["elements"])
        state += multiply(graph.features, weights["input"])
        for block in range(self.n_blocks):
            if block == self.depth:
                state = self._pool(state)
            state += self._block(block, state)
            if not for_gradients:
                self.kept.clear()
        self.state = state
        self.output = state @ weights["output"] + weights["output_bias"]

    @cached_property
    def mean(self) -> scipy.sparse.csr_array:
        """The matrix from a row a node to a row a structure."""
        shares, offsets = self.graph.shares, self.graph.offsets
        shape = (len(offsets) - 1, len(shares))
        return scipy.sparse.csr_array((shares, np.arange(len(shares)), offsets), shape)

    @cached_property
    def owners(self) -> np.ndarray:
        return np.arange(len(self.graph)).repeat(self.graph.sizes)

    def gradients(self, d_output: np.ndarray) -> Weights:
        """The gradient of a loss, from its gradient with respect to the output. Call it once."""
        found = {"output": self.state.T @ d_output, "output_bias": d_output.sum(axis=0)}
        d_state = d_output @ self.weights["output"].T
        for block in reversed(range(self.n_blocks)):
            self._block_backward(block, d_state, found)
            if block == self.depth:
                d_state = d_state[self.owners] * self.graph.shares[:, None]
        found["elements"] = self.element_inputs.T @ d_state
        found["input"] = self.graph.features.T @ d_state
        return found

    def _pool(self, state: np.ndarray) -> np.ndarray:
        """`mean @ state`, without the cost of making a sparse matrix."""
        means = np.empty_like(state)
        pass_mean(self.graph.offsets, self.graph.shares, state, means, (0, state.shape[1]))
        return means[self.graph.offsets[:-1]]

    def _block(self, block: int, state: np.ndarray) -> np.ndarray:
        up, down = self.weights[f"up{block}"], self.weights[f"down{block}"]
        # The normalised state, and then the messages
        joined = np.empty((len(state), len(up)), state.dtype)
        scales = np.empty(len(state), state.dtype)
        normalise(state, joined, scales)
        if block < self.depth:
            self._receive(block, joined)
        if f"aim{block}" in self.weights:
            self._receive_angles(block, joined)
        hidden = multiply(joined, up)
        gated = np.empty((len(state), len(down)), state.dtype)
        gate(hidden, self.weights[f"bias{block}"], gated)
        self.kept[f"block{block}"] = joined, scales, hidden, gated
        return multiply(gated, down)

    def _block_backward(self, block: int, d_state: np.ndarray, found: Weights) -> None:
        joined, scales, hidden, gated = self.kept[f"block{block}"]
        width = d_state.shape[1]
        found[f"down{block}"] = gated.T @ d_state
        gate_backward(hidden, d_state @ self.weights[f"down{block}"].T)
        found[f"up{block}"], found[f"bias{block}"] = joined.T @ hidden, hidden.sum(axis=0)
        d_joined = hidden @ self.weights[f"up{block}"].T
        d_signals = {}
        if block < self.depth:
            d_signals[f"send{block}"] = self._receive_backward(block, d_joined[:, width:], found)
        if f"aim{block}" in self.weights:
            d_signals[f"aim{block}"] = self._receive_angles_backward(block, d_joined)
        for name, d_sent in d_signals.items():
            found[name] = joined[:, :width].T @ d_sent
            d_joined[:, :width] += d_sent @ self.weights[name].T
        normalise_backward(joined, scales, d_joined, d_state)

    def _receive(self, block: int, joined: np.ndarray) -> None:
        send = self.weights[f"send{block}"]
        sent = multiply(joined, send)
        filters = multiply(self.graph.bonds, self.weights[f"filter{block}"])
        pass_bonds(self.edges, sent, filters, joined, len(send))
        first = len(send) + filters.shape[1]
        pass_mean(self.graph.offsets, self.graph.shares, sent, joined, (first, first + COMMON))
        self.kept[f"bonds{block}"] = sent, filters

    def _receive_backward(self, block: int, d_received: np.ndarray, found: Weights) -> np.ndarray:
        sent, filters = self.kept[f"bonds{block}"]
        size = filters.shape[1]
        d_sent = np.zeros((len(sent) + 1, sent.shape[1]), sent.dtype)
        pass_bonds_backward(self.edges, sent, filters, d_received[:, :size].copy(), d_sent)
        found[f"filter{block}"] = self.graph.bonds.T @ filters
        d_common = np.add.reduceat(d_received[:, size : size + COMMON], self.graph.offsets[:-1])
        d_sent[:-1, -COMMON:] = d_common[self.owners] * self.graph.shares[:, None]
        return d_sent[:-1]

    def _receive_angles(self, block: int, joined: np.ndarray) -> None:
        harmonics, n_kept = self.graph.harmonics, len(joined) if self.for_gradients else 1
        moments = np.empty((n_kept, harmonics.shape[1], ANGULAR), joined.dtype)
        sent = multiply(joined, self.weights[f"aim{block}"])
        heard = np.empty((self.graph.most_edges, ANGULAR), joined.dtype)
        pass_angles(self.edges, harmonics, sent, (moments, heard), joined)
        self.kept[f"angles{block}"] = moments, joined[:, -isqrt(harmonics.shape[1]) * ANGULAR :]

    def _receive_angles_backward(self, block: int, d_joined: np.ndarray) -> np.ndarray:
        moments, received = self.kept[f"angles{block}"]
        pull = (d_joined[:, -received.shape[1] :] / received).reshape(len(received), -1, ANGULAR)
        d_sent = np.zeros((len(received), ANGULAR), received.dtype)
        pass_angles_backward(self.edges, self.graph.harmonics, moments, pull, d_sent)
        return d_sent


def split_outputs(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values of the targets, and the errors that the network expects in them."""
    values, logs = outputs[..., : outputs.shape[-1] // 2], outputs[..., outputs.shape[-1] // 2 :]
    return values, np.exp(logs.clip(-6, 6) + USUAL_LOG_ERROR)


@cache
def _count_blocks(names: tuple[str, ...]) -> tuple[int, ...]:
    """Those on the nodes, and all."""
    return tuple(sum(name.startswith(kind) for name in names) for kind in ("send", "up"))


@cache
def _element_inputs() -> np.ndarray:
    """By atomic number: the element's properties, and a column of its own."""
    table = standard_properties()
    return np.hstack([table.clip(-4, 4), 3 * np.eye(len(table))]).astype(np.float32)
