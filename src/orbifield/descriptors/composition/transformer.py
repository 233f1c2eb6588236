"""The composition fingerprint: a descriptor for which a formula is enough."""

from typing import Any

import numpy as np

from orbifield.descriptors.base import Descriptor
from orbifield.descriptors.composition.checks import find_composition_failures
from orbifield.descriptors.composition.statistics import (
    atomic_fractions,
    composition_columns,
    describe_fractions,
)
from orbifield.structures import Structures, as_structures


class CompositionFingerprint(Descriptor):
    """Element fractions, statistics of element properties, and charge balance.

    Each property is standardised over the periodic table. It is averaged over all atoms, over the
    host, the anions, the cations and each block, and with more weight on dopants; its spread and
    extremes follow. Only atomic fractions count, so `Fe2O3`, `Fe40O60` and hematite agree.

    Parameters
    ----------
    n_jobs : int or None
        Threads; -1 is all cores.
    """

    _chunk_cost = 512.0

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def find_failures(self, X: Any) -> dict[int, str]:
        return find_composition_failures(as_structures(X))

    def _column_names(self) -> list[str]:
        return [column.name for column in composition_columns()]

    def _costs(self, structures: Structures) -> np.ndarray:
        return np.ones(len(structures))

    def _fill(self, batch: Structures, out: np.ndarray) -> None:
        if len(batch):
            out[:] = describe_fractions(atomic_fractions(batch))
