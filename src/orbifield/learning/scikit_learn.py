"""Any recipe as a scikit-learn estimator on structures."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from orbifield.errors import OrbifieldError
from orbifield.estimators.inputs import number_classes
from orbifield.learning.recipes.base import Recipe
from orbifield.learning.training import train
from orbifield.structures import as_structures
from orbifield.structures.types import StructuresLike


class _RecipeEstimator(BaseEstimator):
    """`train` and `Model.predict` as a scikit-learn estimator, with one label a structure.

    `X` is anything that `as_structures` takes, and `y` is matched to it by position.

    Parameters
    ----------
    recipe : str or Recipe
    inputs, group_by, seed, n_jobs
        As for `train`. Inputs are columns of a DataFrame `X`. `group_by` shapes only the tuning
        and the intervals inside `fit`.

    Attributes
    ----------
    model_ : Model
        It can be saved, and its `predict` gives intervals and notes.
    """

    def __init__(
        self,
        recipe: str | Recipe = "auto",
        *,
        inputs: str | Sequence[str] = (),
        group_by: str | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.recipe = recipe
        self.inputs = inputs
        self.group_by = group_by
        self.seed = seed
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        return tags

    def _fit(self, X: Any, y: np.ndarray, groups: Any, task: str) -> Self:
        structures = as_structures(X)
        y = y[:, 0] if y.shape[1:] == (1,) else y
        if y.shape != (len(structures),):
            raise OrbifieldError(
                f"y must have one value for each of {len(structures):,} structures"
            )
        self.model_ = train(
            structures,
            y,
            self.recipe,
            inputs=self.inputs,
            task=task,
            group_by=self.group_by if groups is None else np.asarray(groups),
            seed=self.seed,
            n_jobs=self.n_jobs,
        )
        return self

    def _predict(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.model_.predict(X, n_jobs=self.n_jobs)


class Regressor(RegressorMixin, _RecipeEstimator):
    __doc__ = _RecipeEstimator.__doc__

    def fit(self, X: StructuresLike, y: Any, groups: Any = None) -> Self:
        return self._fit(X, np.asarray(y), groups, "regression")

    def predict(self, X: StructuresLike) -> np.ndarray:
        return self._predict(X)["prediction"].to_numpy()

    def predict_interval(self, X: StructuresLike) -> np.ndarray:
        """The ends of each 90% interval, as (n, 2)."""
        return self._predict(X)[["low", "high"]].to_numpy()


class Classifier(ClassifierMixin, _RecipeEstimator):
    __doc__ = _RecipeEstimator.__doc__

    def fit(self, X: StructuresLike, y: Any, groups: Any = None) -> Self:
        # The model reads labels as people type them, and would merge "fm" with "FM".
        self.classes_, numbers = number_classes(y)
        self._fit(X, numbers, groups, "classification")
        self.model_.target.classes = [str(label) for label in self.classes_]
        return self

    def predict_proba(self, X: StructuresLike) -> np.ndarray:
        """A column for each of `classes_`."""
        return self._predict(X)[[f"p_{label!s}" for label in self.classes_]].to_numpy()

    def predict(self, X: StructuresLike) -> np.ndarray:
        called = self.predict_proba(X).argmax(axis=1)
        return self.classes_[called]
