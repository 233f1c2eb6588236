"""The networks that have learned DFT properties of crystals, and that others start from."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from orbifield.estimators.network.layers import Weights

# scripts/bundled/ writes them. The first four outputs of each are those that DFT labelled.
ON_SITES, ON_ELEMENTS = "site_network.npz", "element_network.npz"
N_DFT_OUTPUTS = 4


class Pretrained(NamedTuple):
    weights: Weights  # in half precision, with a row of "input" for every element
    compounds: np.ndarray  # the low 32 bits of their hashes, sorted
    centre: np.ndarray  # of the site fingerprint; empty for the network on elements
    scales: np.ndarray

    def copy_weights(self) -> Weights:
        return {name: value.astype(np.float32) for name, value in self.weights.items()}

    def has_seen(self, hashes: np.ndarray) -> np.ndarray:
        short = hashes.astype(np.uint32)
        return self.compounds.take(self.compounds.searchsorted(short), mode="clip") == short


@cache
def read_pretrained(name: str) -> Pretrained:
    with files(__package__).joinpath(name).open("rb") as file:
        arrays = dict(np.load(file))
    others = [arrays.pop(field, np.empty(0)) for field in Pretrained._fields[1:]]
    return Pretrained(arrays, *others)
