"""The relevance kernel, with what a pretrained network says as further columns."""

from typing import Any

import numpy as np

from orbifield.descriptors.fingerprint.columns import Column
from orbifield.estimators.features import GraphFeatures
from orbifield.estimators.kernels.relevance import RelevanceKernel, column_families
from orbifield.estimators.network.element_network import ElementNetwork
from orbifield.estimators.network.site_network import SiteNetwork

OUTPUT_GAIN, STATE_GAIN = 3.0, 1.5  # their weights at the start, against a column of the table


class InformedKernel(RelevanceKernel):
    """It reads a site graph or a composition fingerprint, and keeps its own copy of the network."""

    reads_graph = True
    network_: SiteNetwork | ElementNetwork

    def reference_rows(self) -> np.ndarray:
        return self.centre_[None, : -sum(self._widths)]

    def _tabulate(self, X: Any) -> np.ndarray:
        if "network_" not in vars(self):
            kind = SiteNetwork if isinstance(X, GraphFeatures) else ElementNetwork
            self.network_ = kind.frozen()
        return np.hstack([X.table, *self.network_.describe(X)])

    def _standardise(self, X: np.ndarray) -> np.ndarray:
        scaled, (n_states, n_outputs) = super()._standardise(X), self._widths
        gains = np.repeat([OUTPUT_GAIN, STATE_GAIN], [n_outputs, n_states])
        self.scales_[-len(gains) :] *= gains
        scaled[:, -len(gains) :] *= gains
        return scaled

    def _list_families(self, n_columns: int) -> list[list[int]]:
        """The outputs move together and each alone, and the hidden layer only as a whole."""
        n_states, n_outputs = self._widths
        own = super()._list_families(n_columns - n_states - n_outputs)
        first = 1 + max((family for families in own for family in families), default=0)
        outputs = [Column("", "", f"{k}|outputs", str(k)) for k in range(n_outputs)]
        added = column_families(outputs + [Column("", "", "state|state", "state")] * n_states)
        return own + [[first + family for family in families] for families in added]

    @property
    def _widths(self) -> tuple[int, ...]:
        return self.network_.networks_[0]["output"].shape
