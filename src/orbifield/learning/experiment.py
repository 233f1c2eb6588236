"""A data set described once by one recipe, ready to be fitted and tested on any of its rows."""

from dataclasses import dataclass

import numpy as np

from orbifield._threads import blas_threads
from orbifield.estimators.kernels.closed_form import EXACT_ROWS
from orbifield.learning.data.dataset import Dataset
from orbifield.learning.data.featurizers import Features, Featurizer
from orbifield.learning.ensemble.ensemble import HeldOut, Prediction, Predictor, fit_predictor
from orbifield.learning.ensemble.members import Rows
from orbifield.learning.ensemble.transform import measure_sizes
from orbifield.learning.recipes import Job, Recipe


@dataclass
class Experiment:
    dataset: Dataset
    recipe: Recipe
    featurizer: Featurizer
    features: Features  # the distinct rows
    twins: np.ndarray  # each of the data set's rows among them
    sizes: np.ndarray

    @classmethod
    def describe(cls, dataset: Dataset, recipe: Recipe, n_jobs: int | None = None) -> "Experiment":
        """Compute the features. Only their layout depends on the data, and never on its labels."""
        featurizer = recipe.featurizer(dataset.structures, dataset.target.per_site)
        with blas_threads(1):
            features, twins = featurizer.describe(dataset.structures, dataset.sites, n_jobs)
            if len(features) <= EXACT_ROWS:
                features.table  # noqa: B018 (built once here, and then shared by all splits)
        sizes = (
            np.ones((len(dataset), 3))
            if dataset.target.per_site
            else measure_sizes(dataset.structures)
        )
        return cls(dataset, recipe, featurizer, features, twins, sizes)

    def fit(
        self,
        rows: np.ndarray,
        *,
        calibrate: bool = True,
        keep_examples: bool = True,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> tuple[Predictor, HeldOut | None]:
        """Fit on some of the data set's rows. Twins among them are fitted once, with a weight."""
        y, n_classes = self.dataset.y[rows], len(self.dataset.target.classes)
        keys = self.twins[rows] * n_classes + y.astype(np.int64) if n_classes else self.twins[rows]
        _, first, merged, counts = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        means = y[first] if n_classes else np.bincount(merged, y) / counts
        distinct = Rows(
            self.features.take(self.twins[rows[first]]),
            means,
            self.dataset.groups[rows[first]],
            counts.astype(np.float64),
            self.sizes[rows[first]],
            np.sqrt(np.bincount(merged, (y - means[merged]) ** 2) / counts),
        )
        members = self.recipe.estimators(
            Job(self.featurizer, len(first), n_classes, seed, keep_examples)
        )
        predictor, held_out = fit_predictor(
            members,
            distinct,
            n_classes,
            adapt=self.recipe.adapts_target,
            calibrate=calibrate,
            seed=seed,
            n_jobs=n_jobs,
        )
        if held_out is not None:
            places = np.full(len(first), -1)
            places[held_out.rows] = np.arange(len(held_out.rows))
            found = places[merged][places[merged] >= 0]
            held_out = HeldOut(
                rows[places[merged] >= 0], held_out.folds[found], held_out.prediction.take(found)
            )
        return predictor, held_out

    def predict(self, predictor: Predictor, rows: np.ndarray) -> Prediction:
        distinct, first, twins = np.unique(self.twins[rows], return_index=True, return_inverse=True)
        return predictor.predict(self.features.take(distinct), self.sizes[rows[first]]).take(twins)
