"""What the kernel and network estimators share: targets as centred columns, and back."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

LEAST_PROBABILITY = 0.02


class ColumnEstimator(BaseEstimator):
    """Fits a column of numbers or, if `n_classes` is not 0, a column of 0 and 1 for each class."""

    n_classes: int

    def predict(self, X: Any) -> np.ndarray:
        """Values, or for classes a row of probabilities each."""
        return self.predict_with_doubt(X)[0]

    def predict_with_doubt(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Also a positive number for each row that grows where the model knows less."""
        raise NotImplementedError

    def _to_columns(self, y: np.ndarray) -> np.ndarray:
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
