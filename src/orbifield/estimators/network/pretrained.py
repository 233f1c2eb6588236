"""The networks that have learned properties of crystals, and that others start from."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from orbifield.estimators.network.layers import Weights

ON_SITES, ON_ELEMENTS = "site_network.npz", "element_network.npz"  # scripts/bundled/ writes them


class Pretrained(NamedTuple):
    weights: Weights  # in half precision, with a row of "input" for every element
    compounds: np.ndarray  # the low 32 bits of their hashes, sorted
    is_labelled: np.ndarray  # (n_outputs, n_compounds): whether it could recall that label
    least_gains: np.ndarray  # (n_outputs, 2): what shows numbers, or classes, to be that property
    centre: np.ndarray  # of the site fingerprint; empty for the network on elements
    scales: np.ndarray

    def copy_weights(self) -> Weights:
        return {name: value.astype(np.float32) for name, value in self.weights.items()}

    def has_seen(self, hashes: np.ndarray) -> np.ndarray:
        """(n_outputs, n): whether each compound had a label of each property."""
        short = hashes.astype(np.uint32)
        places = self.compounds.searchsorted(short).clip(max=len(self.compounds) - 1)
        return self.is_labelled[:, places] & (self.compounds[places] == short)


@cache
def read_pretrained(name: str) -> Pretrained:
    with files(__package__).joinpath(name).open("rb") as file:
        arrays = dict(np.load(file))
    others = [arrays.pop(field, np.empty(0)) for field in Pretrained._fields[1:]]
    return Pretrained(arrays, *others)
