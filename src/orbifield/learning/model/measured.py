"""The training compounds that were measured more than once, whose intervals hold that scatter."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from orbifield.learning.data.compounds import compound_hashes, mix_in
from orbifield.learning.data.inputs import Input, encode_inputs
from orbifield.learning.ensemble.calibration import COVERAGE
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.structures import Structures

if TYPE_CHECKING:  # only training needs it
    from orbifield.learning.data.dataset import Dataset


@dataclass
class Measured:
    keys: np.ndarray  # sorted hashes of a formula and its inputs
    ranges: np.ndarray  # (n, 2) the middle 90% of its measurements

    @classmethod
    def of(cls, dataset: "Dataset") -> "Measured | None":
        keys = _keys(dataset.structures, dataset.inputs)
        repeated = pd.Series(keys).duplicated(keep=False).to_numpy()
        if dataset.target.classes or not repeated.any():
            return None
        by_key, tail = pd.Series(dataset.y[repeated]).groupby(keys[repeated]), (1 - COVERAGE) / 2
        ends = [by_key.quantile(level, interpolation="nearest") for level in (tail, 1 - tail)]
        return cls(ends[0].index.to_numpy(np.uint64), np.column_stack(ends))

    def widen(self, found: Prediction, structures: Structures, inputs: list[Input]) -> Prediction:
        assert found.interval is not None
        keys = _keys(structures, inputs)
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        own = np.where((self.keys[places] == keys)[:, None], self.ranges[places], found.interval)
        both = np.hstack([found.interval, own])
        return Prediction(found.value, np.column_stack([both.min(axis=1), both.max(axis=1)]))


def _keys(structures: Structures, inputs: list[Input]) -> np.ndarray:
    keys = compound_hashes(structures)
    for column in encode_inputs(inputs, structures).T:
        keys = mix_in(keys, np.rint(1e4 * column).astype(np.int64))
    return keys
