"""What estimators share."""

import inspect
from typing import Any, Self

import numpy as np

from orbifield.errors import OrbifieldError, check_choice
from orbifield.estimators.inputs import list_classes

LEAST_PROBABILITY = 0.02


class Estimator:
    """Follows scikit-learn's conventions without its base class, whose import would double the
    time of a small `orbifield predict`: the constructor only stores, and fitted state ends in `_`.
    """

    classifies = False

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        for name in params:
            check_choice("parameter", name, list(self.get_params()))
        vars(self).update(params)
        return self

    def unfitted(self) -> Self:
        return type(self)(**self.get_params())

    def fitted_state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _check_fitted(self) -> None:
        if not self.fitted_state():
            raise OrbifieldError(f"this {type(self).__name__} is not fitted yet")


class ColumnEstimator(Estimator):
    """Fits a column of numbers or, if `n_classes` is not 0, a column of 0 and 1 for each class."""

    n_classes: int

    def predict(self, X: Any) -> np.ndarray:
        """Values, or for classes a row of probabilities each."""
        return self.predict_with_doubt(X)[0]

    def predict_with_doubt(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Also a positive number for each row that grows where the model knows less."""
        raise NotImplementedError

    def _to_columns(self, y: np.ndarray) -> np.ndarray:
        if self.n_classes and len(list_classes(y)) > self.n_classes:
            raise OrbifieldError(f"class {y.max():g} is past the {self.n_classes} of n_classes")
        columns = np.eye(self.n_classes)[y.astype(np.int64)] if self.n_classes else y[:, None] * 1.0
        self.mean_ = columns.mean(axis=0)
        self.scale_ = float((columns - self.mean_).std()) or 1.0
        return (columns - self.mean_) / self.scale_

    def _from_columns(self, columns: np.ndarray) -> np.ndarray:
        values = columns * self.scale_ + self.mean_
        if not self.n_classes:
            return values[:, 0]
        values = values.clip(LEAST_PROBABILITY / self.n_classes, 1.0)
        return values / values.sum(axis=1, keepdims=True)


def column_scales(centred: np.ndarray) -> np.ndarray:
    """What to multiply columns by for a spread of 1, or less if that would magnify a rare value."""
    spread = np.maximum(centred.std(axis=0), np.abs(centred).max(axis=0) / 6)
    return (spread > 1e-5) / np.maximum(spread, 1e-5)
