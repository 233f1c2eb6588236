"""One of the relaxation networks as a member of an ensemble."""

import numpy as np

from orbifield.estimators.base import Estimator
from orbifield.learning.stability.relaxation import ENERGY, VOLUME, VOLUME_GAIN, Relaxation


class Readout(Estimator):
    """The log of the volume, or the energy above the features' hull. It is not fitted.

    `caution` multiplies the uncertainty of an unrelaxed cell, and `hull_caution` the hull's.
    """

    reads_graph = True

    def __init__(
        self, network: int, is_volume: bool, caution: float = 1.0, hull_caution: float = 1.0
    ) -> None:
        self.network = network
        self.is_volume = is_volume
        self.caution = caution
        self.hull_caution = hull_caution

    def offsets(self, X: Relaxation) -> np.ndarray:
        """What is added to the network's own output."""
        return X.log_volumes if self.is_volume else -X.hull

    def predict_with_uncertainty(self, X: Relaxation) -> tuple[np.ndarray, np.ndarray]:
        target, gain = (VOLUME, VOLUME_GAIN) if self.is_volume else (ENERGY, 1.0)
        values = X.values[:, self.network, target] / gain + self.offsets(X)
        errors = X.errors[:, self.network, target] / gain * self.caution**X.unrelaxed
        return values, np.hypot(errors, self.hull_caution * X.hull_errors)
