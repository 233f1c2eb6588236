"""Named outputs of the bond networks as a member of an ensemble."""

import numpy as np

from orbifield.estimators.base import Estimator
from orbifield.properties.bond_features import NetworkFeatures

Factors = dict[str, float]  # by the names that the features have


class Readout(Estimator):
    """A weighted sum of named values. It is not fitted.

    The first of `terms` is the networks' own output. Its uncertainty is the value named `error`,
    with that term's factor. Each factor of `widening` multiplies this where the value of its name
    is 1, and not at all where that is 0. `other_errors` are then added as independent ones.
    """

    reads_graph = True

    def __init__(
        self, terms: Factors, error: str, widening: Factors, other_errors: Factors
    ) -> None:
        self.terms = terms
        self.error = error
        self.widening = widening
        self.other_errors = other_errors

    def predict_with_uncertainty(self, X: NetworkFeatures) -> tuple[np.ndarray, np.ndarray]:
        values = np.sum([factor * X[name] for name, factor in self.terms.items()], axis=0)
        errors = abs(next(iter(self.terms.values()))) * X[self.error]
        for name, factor in self.widening.items():
            errors = errors * factor ** X[name].clip(0, 1)
        for name, factor in self.other_errors.items():
            errors = np.hypot(errors, factor * X[name])
        return values, errors
