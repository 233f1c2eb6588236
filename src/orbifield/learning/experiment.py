"""A data set described once by one recipe, ready to be fitted and tested on any of its rows."""

from dataclasses import dataclass

import numpy as np

from orbifield._threads import blas_threads
from orbifield.estimators.base import Estimator
from orbifield.estimators.features import Features, TrainingRows
from orbifield.estimators.foreign import as_member
from orbifield.estimators.kernels.closed_form import EXACT_ROWS
from orbifield.learning.data.dataset import Dataset
from orbifield.learning.data.featurizers import Featurizer, describe_in_chunks
from orbifield.learning.ensemble.ensemble import Ensemble, Prediction
from orbifield.learning.ensemble.fitting import fit_calibrated, fit_evenly, start_ensemble
from orbifield.learning.ensemble.transform import measure_sizes
from orbifield.learning.recipes.base import Recipe, RecipeContext
from orbifield.learning.scores import HeldOut


@dataclass
class Experiment:
    dataset: Dataset
    recipe: Recipe
    featurizer: Featurizer
    features: Features  # a row for each set of equivalent sites, or for each structure
    equivalents: np.ndarray  # which of those each of the data set's rows has
    sizes: np.ndarray

    @classmethod
    def describe(cls, dataset: Dataset, recipe: Recipe, n_jobs: int | None = None) -> "Experiment":
        """Compute the features. Only their layout depends on the data, and never on its labels."""
        structures, sites = dataset.structures, dataset.sites
        featurizer = recipe.featurizer(structures, dataset.target.per_site)
        with blas_threads(1):
            features, equivalents = describe_in_chunks(featurizer, structures, sites, n_jobs)
            if len(features) <= EXACT_ROWS:
                features.table  # noqa: B018 (built once here, and then shared by all splits)
        sizes = measure_sizes(structures) if sites is None else np.ones((len(dataset), 3))
        return cls(dataset, recipe, featurizer, features, equivalents, sizes)

    def fit(
        self,
        rows: np.ndarray,
        *,
        calibrate: bool = True,
        keep_examples: bool = True,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> tuple[Ensemble, HeldOut | None]:
        """Fit on some of the data set's rows. Several members are always calibrated."""
        training, places = self.training_rows(rows)
        members = self.choose_members(len(training.y), seed, keep_examples)
        start = self.start(training)
        if not calibrate and len(members) == 1:
            return fit_evenly(start, members, training, n_jobs), None
        ensemble, folds, prediction = fit_calibrated(start, members, training, seed, n_jobs)
        held = folds[places] >= 0
        found = rows[held], folds[places[held]], prediction.take(places[held])
        return ensemble, HeldOut(self.recipe.name, self.dataset, *found)

    def predict(self, ensemble: Ensemble, rows: np.ndarray) -> Prediction:
        distinct, first, places = np.unique(
            self.equivalents[rows], return_index=True, return_inverse=True
        )
        return ensemble.predict(self.features.take(distinct), self.sizes[rows[first]]).take(places)

    def training_rows(self, rows: np.ndarray) -> tuple[TrainingRows, np.ndarray]:
        """These rows with equivalent sites merged, and where each of them went."""
        y, keys, n_classes = self.dataset.y[rows], self.equivalents[rows], self.n_classes
        _, first, places, counts = np.unique(
            keys * n_classes + y.astype(np.int64) if n_classes else keys,
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        means = y[first] if n_classes else np.bincount(places, y) / counts
        merged = TrainingRows(
            self.features.take(keys[first]),
            means,
            self.dataset.groups[rows[first]],
            counts.astype(np.float64),
            self.sizes[rows[first]],
            np.sqrt(np.bincount(places, (y - means[places]) ** 2) / counts),
        )
        return merged, places

    def choose_members(self, n_rows: int, seed: int, keep_examples: bool = True) -> list[Estimator]:
        context = RecipeContext(self.featurizer, n_rows, self.n_classes, seed, keep_examples)
        members = [as_member(each, self.n_classes) for each in self.recipe.estimators(context)]
        return members if keep_examples else [member.without_examples() for member in members]

    def start(self, training: TrainingRows) -> Ensemble:
        recipe, dataset = self.recipe, self.dataset
        lacks_size = recipe.reduces_cells and dataset.structures.is_bulk.any()
        adapt = recipe.adapts_target or (lacks_size and not dataset.target.per_site)
        return start_ensemble(training, self.n_classes, bool(adapt), recipe.adapts_target)

    @property
    def n_classes(self) -> int:
        return len(self.dataset.target.classes)
