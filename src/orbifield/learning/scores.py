"""Held-out predictions, and their scores beside those of a trivial model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from orbifield.learning.data.dataset import Dataset
from orbifield.learning.data.targets import Target
from orbifield.learning.ensemble.ensemble import Prediction


@dataclass
class HeldOut:
    """What one recipe predicted for the test rows of each split."""

    recipe: str
    dataset: Dataset
    rows: np.ndarray
    splits: np.ndarray
    prediction: Prediction
    unused: list[np.ndarray] | None = None  # by split, the rows that it neither fitted nor tested

    @property
    def y(self) -> np.ndarray:
        return self.dataset.y[self.rows]

    @property
    def errors(self) -> np.ndarray:
        return row_errors(self.prediction.value, self.y)

    @cached_property
    def by_split(self) -> np.ndarray:
        """Each split's accuracy, or mean absolute error."""
        marks = 1 - self.errors if self.dataset.target.classes else self.errors
        return np.bincount(self.splits, marks) / np.bincount(self.splits)

    @cached_property
    def confusions(self) -> np.ndarray:
        """(n_splits, true class, predicted class) counts."""
        k, n = len(self.dataset.target.classes), len(self.by_split)
        called = self.prediction.value.argmax(axis=1)
        cells = (self.splits * k + self.y.astype(np.int64)) * k + called
        return np.bincount(cells, minlength=n * k * k).reshape(n, k, k)

    def scores(self) -> dict[str, Any]:
        own = self._class_scores() if self.dataset.target.classes else self._value_scores()
        numbers = {name: float(score) for name, score in own.items()}
        return {"recipe": self.recipe, "n": len(self.dataset)} | numbers

    def _value_scores(self) -> dict[str, Any]:
        y, everything = self.y, self.dataset.y
        errors = self.prediction.value - y
        edges = np.cumsum(np.bincount(self.splits))[:-1]
        tests = np.split(self.rows[np.argsort(self.splits, kind="stable")], edges)
        tests = tests if self.unused is None else list(map(np.append, tests, self.unused))
        trainings = (np.delete(everything, test) for test in tests)
        means, medians = np.array([(part.mean(), np.median(part)) for part in trainings]).T
        scores = {
            "mae": np.abs(errors).mean(),
            "rmse": np.sqrt(np.mean(errors**2)),
            "r2": 1 - np.mean(errors**2) / y.var() if y.var() else np.nan,
            "mae_std": self._spread(),
            "baseline_mae": np.abs(y - means[self.splits]).mean(),
            "median_mae": np.abs(y - medians[self.splits]).mean(),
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
            f1 = 2 * right.sum(axis=0) / (true + called).sum(axis=0)  # a fold may lack a class
        return {
            "accuracy": self.by_split.mean(),
            "accuracy_std": self._spread(),
            "macro_f1": np.nanmean(f1),
            "baseline_accuracy": np.mean(majority / true.sum(axis=1)),
        } | {f"accuracy_{name}": recall for name, recall in zip(classes, recalls, strict=True)}

    def _spread(self) -> float:
        return float(self.by_split.std(ddof=1)) if len(self.by_split) > 1 else np.nan


def row_errors(value: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The absolute errors of values; for probabilities, 1 where the likeliest class is wrong."""
    return np.abs(value - y) if value.ndim == 1 else 1.0 * (value.argmax(axis=1) != y)


def row_losses(value: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The same, but for probabilities what the true class lacks of 1."""
    return (
        np.abs(value - y) if value.ndim == 1 else 1 - value[np.arange(len(y)), y.astype(np.int64)]
    )


def prediction_columns(target: Target, prediction: Prediction) -> dict[str, np.ndarray]:
    """A prediction as the columns that users see."""
    value = prediction.value
    if not target.classes:
        ends = () if prediction.interval is None else prediction.interval.T
        return {"prediction": value} | dict(zip(("low", "high"), ends, strict=False))
    ranked = np.sort(value, axis=1)
    return (
        {"prediction": target.as_labels(value.argmax(axis=1))}
        | {f"p_{name}": column for name, column in zip(target.classes, value.T, strict=True)}
        | {"confidence": ranked[:, -1], "next_best": ranked[:, -2]}
    )
