"""The relevance kernel, with what a pretrained network says as further columns."""

from typing import Any

import numpy as np

from orbifield.estimators.features import GraphFeatures
from orbifield.estimators.kernels.relevance import RelevanceKernel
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
        if not self.fitted_state().get("network_"):
            self.network_ = (
                SiteNetwork if isinstance(X, GraphFeatures) else ElementNetwork
            ).frozen()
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
        new = 1 + max((family for families in own for family in families), default=0)
        outputs = [[new, *range(new + 5 + 3 * k, new + 8 + 3 * k)] for k in range(n_outputs)]
        return own + outputs + [list(range(new + 1, new + 5))] * n_states

    @property
    def _widths(self) -> tuple[int, ...]:
        return self.network_.networks_[0]["output"].shape
