"""The training compounds that were measured more than once, whose intervals hold that scatter."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from orbifield.learning.data.compounds import compound_hashes, mix_in
from orbifield.learning.data.inputs import Input, encode_inputs
from orbifield.learning.ensemble.calibration import COVERAGE
from orbifield.learning.ensemble.ensemble import Ensemble, Prediction
from orbifield.structures import Structures

if TYPE_CHECKING:  # only training needs it
    from orbifield.learning.experiment import Experiment

STEP = 1.25  # a range is rounded outwards to a power of this


@dataclass
class Measured:
    keys: np.ndarray  # sorted hashes of a formula and its inputs
    ranges: np.ndarray  # (n, 2) from the prediction to past the middle 90% of the measurements
    are_labels: bool = False  # up to format 2, `ranges` were those measurements themselves

    @classmethod
    def of(cls, experiment: "Experiment", ensemble: Ensemble) -> "Measured | None":
        """Only those whose interval would be too narrow. The ranges are coarse, to hide labels."""
        dataset = experiment.dataset
        keys = _keys(dataset.structures, dataset.inputs)
        rows = np.flatnonzero(pd.Series(keys).duplicated(keep=False))
        if dataset.target.classes or not len(rows):
            return None
        by_key, tail = pd.Series(dataset.y[rows]).groupby(keys[rows]), (1 - COVERAGE) / 2
        ends = [by_key.quantile(level, interpolation="nearest") for level in (tail, 1 - tail)]
        distinct, first = np.unique(keys[rows], return_index=True)
        value, interval = experiment.predict(replace(ensemble, refinement=None), rows[first])
        assert interval is not None
        outwards = np.array([-1, 1])
        is_outside = (np.column_stack(ends) - interval) * outwards > 0
        reaches = np.where(is_outside, np.abs(np.column_stack(ends) - value[:, None]), 1)
        ranges = outwards * is_outside * STEP ** np.ceil(np.log(reaches) / np.log(STEP) + 1e-3)
        kept = is_outside.any(axis=1)
        return cls(distinct[kept], ranges[kept]) if kept.any() else None

    def widen(
        self, found: Prediction, structures: Structures, inputs: list[Input], floor: float
    ) -> Prediction:
        assert found.interval is not None
        keys = _keys(structures, inputs)
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        ranges = self.ranges[places]
        if not self.are_labels:
            ranges = np.maximum(found.value[:, None] + ranges, floor)
        own = np.where((self.keys[places] == keys)[:, None], ranges, found.interval)
        both = np.hstack([found.interval, own])
        return Prediction(found.value, np.column_stack([both.min(axis=1), both.max(axis=1)]))


def _keys(structures: Structures, inputs: list[Input]) -> np.ndarray:
    keys = compound_hashes(structures)
    for column in encode_inputs(inputs, structures).T:
        keys = mix_in(keys, np.rint(1e4 * column).astype(np.int64))
    return keys
