"""Held-out predictions, and their scores beside those of a trivial model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from orbifield.learning.dataset import Dataset
from orbifield.learning.predictor import Prediction
from orbifield.learning.targets import Target


@dataclass
class Outcome:
    """What one recipe predicted for the test rows of each split."""

    recipe: str
    dataset: Dataset
    rows: np.ndarray
    splits: np.ndarray
    prediction: Prediction

    @property
    def y(self) -> np.ndarray:
        return self.dataset.y[self.rows]

    @cached_property
    def by_split(self) -> np.ndarray:
        """Each split's accuracy, or mean absolute error."""
        value = self.prediction.value
        marks = (
            value.argmax(axis=1) == self.y
            if self.dataset.target.classes
            else np.abs(value - self.y)
        )
        return np.bincount(self.splits, marks) / np.bincount(self.splits)

    @cached_property
    def confusions(self) -> np.ndarray:
        """(n_splits, true class, predicted class) counts."""
        k, n = len(self.dataset.target.classes), len(self.by_split)
        cells = (self.splits * k + self.y.astype(np.int64)) * k + self.prediction.value.argmax(
            axis=1
        )
        return np.bincount(cells, minlength=n * k * k).reshape(n, k, k)

    def scores(self) -> dict[str, Any]:
        own = self._class_scores() if self.dataset.target.classes else self._value_scores()
        return {"recipe": self.recipe, "n": len(self.dataset)} | {
            k: float(v) for k, v in own.items()
        }

    def _value_scores(self) -> dict[str, Any]:
        y, everything = self.y, self.dataset.y
        errors = self.prediction.value - y
        counts = np.bincount(self.splits)
        training_means = (everything.sum() - np.bincount(self.splits, y)) / (
            len(everything) - counts
        )
        scores = {
            "mae": np.abs(errors).mean(),
            "rmse": np.sqrt(np.mean(errors**2)),
            "r2": 1 - np.mean(errors**2) / y.var() if y.var() else np.nan,
            "mae_std": self._spread(),
            "baseline_mae": np.abs(y - training_means[self.splits]).mean(),
            "median_mae": np.abs(y - np.median(everything)).mean(),
        }
        if self.prediction.interval is not None:
            low, high = self.prediction.interval.T
            scores["coverage"] = np.mean((low <= y) & (y <= high))
        return scores

    def _class_scores(self) -> dict[str, Any]:
        classes = self.dataset.target.classes
        true, called = self.confusions.sum(axis=2), self.confusions.sum(axis=1)
        right = np.einsum("sii->si", self.confusions)
        in_training = np.bincount(self.dataset.y.astype(np.int64), minlength=len(classes)) - true
        majority = np.take_along_axis(true, in_training.argmax(axis=1)[:, None], axis=1)[:, 0]
        with np.errstate(invalid="ignore"):
            recalls = right.sum(axis=0) / true.sum(axis=0)
            f1 = np.nanmean(2 * right / (true + called), axis=1)
        return {
            "accuracy": self.by_split.mean(),
            "accuracy_std": self._spread(),
            "macro_f1": f1.mean(),
            "baseline_accuracy": np.mean(majority / true.sum(axis=1)),
        } | {f"accuracy_{name}": recall for name, recall in zip(classes, recalls, strict=True)}

    def _spread(self) -> float:
        return float(self.by_split.std(ddof=1)) if len(self.by_split) > 1 else np.nan


def prediction_columns(target: Target, prediction: Prediction) -> dict[str, np.ndarray]:
    """A prediction as the columns that users see."""
    value = prediction.value
    if not target.classes:
        interval = (
            {}
            if prediction.interval is None
            else dict(zip(("low", "high"), prediction.interval.T, strict=True))
        )
        return {"prediction": value} | interval
    ranked = np.sort(value, axis=1)
    return (
        {"prediction": target.as_labels(value.argmax(axis=1))}
        | {f"p_{name}": column for name, column in zip(target.classes, value.T, strict=True)}
        | {"confidence": ranked[:, -1], "next_best": ranked[:, -2]}
    )
