"""What estimators share: scikit-learn's conventions, and the protocol of an ensemble's members."""

import inspect
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from orbifield.errors import OrbifieldError, check_choice
from orbifield.estimators.features import Features, TrainingRows
from orbifield.estimators.inputs import as_columns

LEAST_PROBABILITY = 0.02


class Estimator:
    """Learns numbers or classes from a table. Subclass it for a recipe of your own.

    A subclass gives `fit(X, y, groups, sample_weight)`, and `predict` for numbers or
    `predict_proba` for classes. Its constructor only stores, and its fitted state ends in `_`.
    It works in scikit-learn without that library's base class, whose import would double the time
    of a small `orbifield predict`.
    """

    classifies = False
    reads_graph = False  # `X` is then the features themselves, and not their table
    holds_rows = False  # their features
    holds_labels = False
    builds_on_folds = False  # whether `refit` uses the copies that were fitted on folds

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Learn `y`. Any tuning keeps the rows of a group on one side."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def predict_with_uncertainty(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Also a positive number for each row that grows where the estimator knows less."""
        values = self.predict(X)
        return values, np.ones(len(values))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or for classes the accuracy."""
        from sklearn.metrics import accuracy_score, r2_score

        metric = accuracy_score if self.classifies else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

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

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        params = self.get_params().items()
        chosen = [f"{k}={v!r}" for k, v in params if repr(v) != repr(defaults[k].default)]
        return f"{type(self).__name__}({', '.join(chosen)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        return Tags(
            "classifier" if self.classifies else "regressor",
            TargetTags(required=True),
            classifier_tags=ClassifierTags() if self.classifies else None,
            regressor_tags=None if self.classifies else RegressorTags(),
            input_tags=InputTags(sparse=True),
        )

    # What an ensemble and an explanation ask of a member

    def fit_copy(self, rows: TrainingRows, n_jobs: int | None) -> "Estimator":
        member = self.unfitted().with_threads(n_jobs)
        member.fit(self.read(rows.features), rows.y, groups=rows.groups, sample_weight=rows.weights)
        return member.with_threads(None)

    def refit(self, by_fold: Sequence[Any], rows: TrainingRows, n_jobs: int | None) -> "Estimator":
        """A copy fitted on all rows, given the copies that were each fitted without a fold."""
        return self.fit_copy(rows, n_jobs)

    def ask(self, features: Features, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
        """Values, or a probability for each of `n_classes`; and each row's uncertainty."""
        if not n_classes:
            return self.predict_with_uncertainty(self.read(features))
        seen = self.predict_proba(self.read(features))  # type: ignore[attr-defined]
        probabilities = np.zeros((len(features), n_classes))  # a small fold may lack a class
        classes = self.fitted_state().get("classes_", range(seen.shape[1]))
        probabilities[:, np.asarray(classes, np.int64)] = seen
        return probabilities, np.ones(len(features))

    def read(self, features: Features) -> Any:
        """The `X` that it takes."""
        return features if self.reads_graph else features.table

    def with_threads(self, n_jobs: int | None) -> Self:
        return self.set_params(n_jobs=n_jobs) if "n_jobs" in self.get_params() else self

    def without_examples(self) -> "Estimator":
        """This, or an unfitted copy, set to hold no training row, nor any one row's label."""
        if self.holds_rows:
            raise OrbifieldError(
                "this recipe predicts from its training rows, so it must keep them"
            )
        return self

    def without_fold(self, fold: int) -> "Estimator | None":
        """The copy that was fitted without a fold, if it was kept."""
        return None

    def reference_rows(self) -> Any:
        """Training rows, or their mean, for an explanation to compare a row with; or None."""
        return None

    def _check_fitted(self) -> None:
        if not self.fitted_state():
            from orbifield.estimators.not_fitted import NotFittedError

            raise NotFittedError(f"this {type(self).__name__} is not fitted yet")


class ColumnEstimator(Estimator):
    """Fits a column of numbers or, if `n_classes` is not 0, a column of 0 and 1 for each class."""

    n_classes: int

    def predict(self, X: Any) -> np.ndarray:
        """Values, or for classes a row of probabilities each."""
        return self.predict_with_uncertainty(X)[0]

    def ask(self, features: Features, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
        if n_classes != self.n_classes:
            raise OrbifieldError(f"{type(self).__name__} needs n_classes={n_classes} here")
        return self.predict_with_uncertainty(self.read(features))

    def _to_columns(self, y: np.ndarray) -> np.ndarray:
        if self.n_classes and not np.isin(y, np.arange(self.n_classes)).all():
            raise OrbifieldError(f"classes must be numbered from 0 to {self.n_classes - 1}")
        columns = as_columns(y, self.n_classes)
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
