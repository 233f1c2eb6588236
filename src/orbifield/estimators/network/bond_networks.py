"""Trained networks on bond graphs, as a model file holds them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orbifield._threads import cut_by_cost
from orbifield.descriptors.fingerprint.bond_graph import BondGraph
from orbifield.estimators.network.bond_layers import BondPass, Widths, are_whole, split_outputs
from orbifield.estimators.network.layers import Weights

CHUNK_NODES, EDGES_A_NODE = 1280, 8  # few enough for a block's arrays to stay in the cache


class Outputs(NamedTuple):
    values: dict[str, np.ndarray]  # by name, each (n, n_networks)
    errors: dict[str, np.ndarray]  # the mean error that each network expects in each value
    states: np.ndarray  # (n, n_networks × width) the last hidden layers


@dataclass
class BondNetworks:
    weights: list[Weights]  # of any precision; they run in single
    outputs: list[str]  # the names of what they give, in order

    @cached_property
    def digest(self) -> bytes:
        """The same for equal weights, so that several models can share one pass."""
        found = hashlib.sha1(usedforsecurity=False)
        for each in self.weights:
            for value in each.values():
                found.update(np.ascontiguousarray(value).data)
        return found.digest()

    @cached_property
    def _singles(self) -> list[Weights]:
        return [{k: v.astype(np.float32) for k, v in each.items()} for each in self.weights]

    def check(self, widths: Widths) -> None:
        fits = self.weights and 2 * len(self.outputs) == widths.outputs
        if not (fits and all(are_whole(each, widths) for each in self.weights)):
            raise ValueError("the weights of its networks do not fit together")

    def run(self, graph: BondGraph) -> Outputs:
        outputs, states = [], []
        costs = graph.sizes + np.diff(graph.edge_offsets[graph.offsets]) / EDGES_A_NODE
        for chunk in cut_by_cost(costs, CHUNK_NODES):
            own = graph.take(chunk)
            passes = [BondPass(weights, own, for_gradients=False) for weights in self._singles]
            outputs.append(np.stack([each.output for each in passes], axis=1))
            states.append(np.hstack([each.state for each in passes]))
        values, errors = (
            dict(zip(self.outputs, np.moveaxis(half, -1, 0), strict=True))
            for half in split_outputs(np.concatenate(outputs, dtype=np.float64))
        )
        return Outputs(values, errors, np.concatenate(states, dtype=np.float64))
