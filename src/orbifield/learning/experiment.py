"""A data set described once by one recipe, ready to be fitted and tested on any of its rows."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from orbifield._threads import blas_threads
from orbifield.errors import OrbifieldError
from orbifield.estimators.base import Estimator
from orbifield.estimators.features import Features, GraphFeatures, TrainingRows
from orbifield.estimators.foreign import as_member
from orbifield.estimators.kernels.closed_form import EXACT_ROWS
from orbifield.estimators.network.element_network import ElementNetwork
from orbifield.estimators.network.site_network import SiteNetwork
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.data.dataset import Dataset
from orbifield.learning.data.featurizers import (
    Featurizer,
    InputFeaturizer,
    describe_in_chunks,
    reads_formulas,
    split_inputs,
)
from orbifield.learning.data.repeats import deviations
from orbifield.learning.ensemble.calibration import COVERAGE
from orbifield.learning.ensemble.ensemble import Ensemble, Prediction, Refinement
from orbifield.learning.ensemble.fitting import fit_calibrated, fit_evenly, start_ensemble
from orbifield.learning.ensemble.recall import would_recall
from orbifield.learning.ensemble.refinement import fit_mix, mix_into
from orbifield.learning.ensemble.transform import CURVES, SIZES, measure_sizes
from orbifield.learning.recipes.base import Recipe, RecipeContext
from orbifield.learning.scores import HeldOut
from orbifield.structures import Structures

FEWEST_STRUCTURES = 15  # groups of them, among formulas, that are worth an ensemble
FEWEST_REPEATS = 5
NORMAL_REACH = 2.44  # the 90th percentile of the size of a normal deviate, over its median


@dataclass
class Experiment:
    dataset: Dataset
    recipe: Recipe
    featurizer: Featurizer
    features: Features  # a row for each set of equivalent sites, or for each structure
    equivalents: np.ndarray  # which of those each of the data set's rows has
    sizes: np.ndarray
    structural: "Experiment | None" = None  # of the rows with a structure, if others have none

    @classmethod
    def describe(cls, dataset: Dataset, recipe: Recipe, n_jobs: int | None = None) -> "Experiment":
        """Compute the features. Only their layout depends on the data, and never on its labels."""
        alone = replace(dataset, is_used=np.ones(len(dataset.structures), bool))
        (experiment,) = describe_together(dataset.structures, [alone], recipe, n_jobs)
        return replace(experiment, dataset=dataset)

    def fit(
        self,
        rows: np.ndarray,
        *,
        calibrate: bool = True,
        keep_examples: bool = True,
        every_fold: bool = False,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> tuple[Ensemble, HeldOut | None]:
        """Fit on some of the data set's rows, in rising order.

        Several members are always calibrated, and so is one that has a use for the folds.
        """
        training, places = self.training_rows(rows)
        start, members = self._plan(training, rows, len(training.y), seed, keep_examples)
        if not calibrate and len(members) == 1 and not members[0].builds_on_folds:
            return fit_evenly(start, members, training, n_jobs), None
        ensemble, folds, prediction = fit_calibrated(
            start, members, training, seed, n_jobs, every_fold or self.structural is not None
        )
        held = folds[places] >= 0
        found = rows[held], folds[places[held]], prediction.take(places[held])
        tested = HeldOut(self.recipe.name, self.dataset, *found)
        ensemble.least_width = self._scatter_width(ensemble, rows, tested)
        if self.structural is not None:
            options: dict[str, Any] = {"keep_examples": keep_examples, "every_fold": every_fold}
            ensemble.refinement, tested = self._refine(tested, seed=seed, n_jobs=n_jobs, **options)
        return ensemble, tested

    def fit_unweighted(
        self, rows: np.ndarray, n_rows: int, seed: int, n_jobs: int | None
    ) -> Ensemble:
        """The even mean of the members that the recipe picks for `n_rows` distinct rows.

        Each is fitted once, where an ensemble's weights and intervals take five more fits.
        """
        training = self.training_rows(rows)[0]
        return fit_evenly(*self._plan(training, rows, n_rows, seed), training, n_jobs)

    def predict(self, ensemble: Ensemble, rows: np.ndarray) -> Prediction:
        distinct, first, places = np.unique(
            self.equivalents[rows], return_index=True, return_inverse=True
        )
        found = ensemble.predict(self.features.take(distinct), self.sizes[rows[first]]).take(places)
        if ensemble.refinement is None or self.structural is None:
            return found
        places, own = self._structural_rows(rows)
        if not len(own):
            return found
        refinement = ensemble.refinement
        refined = self.structural.predict(refinement.ensemble, own)
        return mix_into(found, places, refined, refinement.share, refinement.stretch)

    def _structural_rows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of some rows have a structure, and their numbers in the structural experiment."""
        has_structure = self.dataset.structures.is_bulk
        places = np.flatnonzero(has_structure[rows])
        return places, np.cumsum(has_structure)[rows[places]] - 1

    def _refine(self, tested: HeldOut, **options: Any) -> tuple[Refinement | None, HeldOut]:
        """Fit the rows that have a structure, and mix that in if it helps on held-out rows."""
        assert self.structural is not None
        places, rows = self._structural_rows(tested.rows)
        if len(np.unique(self.structural.dataset.groups[rows])) < FEWEST_STRUCTURES:
            return None, tested
        ensemble, own = self.structural.fit(rows, **options)
        assert own is not None
        both = places[rows.searchsorted(own.rows)]
        plain, y = tested.prediction.take(both), tested.y[both]
        share, stretch = fit_mix(plain, own.prediction, y)
        if not share:
            return None, tested
        mixed = tested.prediction
        for fold in np.unique(tested.splits[both]):  # with a mix that did not see its rows
            inside = tested.splits[both] == fold
            rest = inside if inside.all() else ~inside
            chosen = fit_mix(plain.take(rest), own.prediction.take(rest), y[rest])
            mixed = mix_into(mixed, both[inside], own.prediction.take(inside), *chosen)
        # Of many structures only a sample is held out, and then as few of the formulas count.
        kept = self.dataset.groups[tested.rows] % round(len(places) / len(both)) == 0
        kept[places] = np.isin(places, both)
        tested = replace(
            tested, rows=tested.rows[kept], splits=tested.splits[kept], prediction=mixed.take(kept)
        )
        return Refinement(self.structural.featurizer, ensemble, share, stretch), tested

    def _scatter_width(self, ensemble: Ensemble, rows: np.ndarray, tested: HeldOut) -> float:
        """The least half-width of an interval: how far repeated measurements scatter.

        Without it, the interval of a training compound would be narrower than that scatter.
        """
        sets = np.unique(self.dataset.repeats[rows], return_inverse=True)[1]
        if tested.prediction.interval is None or len(rows) - len(np.unique(sets)) < FEWEST_REPEATS:
            return 0.0
        forward = ensemble.transform.forward
        scatter = deviations(forward(self.dataset.y[rows], self.sizes[rows]), sets)
        high, value = tested.prediction.interval[:, 1], tested.prediction.value
        usual = forward(high, self.sizes[tested.rows]) - forward(value, self.sizes[tested.rows])
        # A few typing errors must not widen every interval.
        reach = min(np.quantile(scatter, COVERAGE), NORMAL_REACH * np.median(scatter))
        return float(min(reach, np.median(usual)))

    def training_rows(self, rows: np.ndarray) -> tuple[TrainingRows, np.ndarray]:
        """These rows with equivalent sites merged, and each one's index among the merged."""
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

    def may_pretrain(self, start: Ensemble, training: TrainingRows, rows: np.ndarray) -> bool:
        """Whether a pretrained network suits these rows, and would not recall their labels."""
        structures = self.dataset.structures
        if not reads_formulas(self.featurizer):
            is_graph = isinstance(self.features, GraphFeatures)
            if not is_graph or self.dataset.target.per_site or structures.is_molecule.any():
                return False
        network = ElementNetwork if reads_formulas(self.featurizer) else SiteNetwork
        transformed = training._replace(y=start.transform.forward(training.y, training.sizes))
        with blas_threads(1):
            hashes = compound_hashes(structures[rows])
            return not would_recall(network, transformed, hashes, self.n_classes)

    def _plan(
        self,
        training: TrainingRows,
        rows: np.ndarray,
        n_rows: int,
        seed: int,
        keep_examples: bool = True,
    ) -> tuple[Ensemble, list[Estimator]]:
        """An ensemble with only its target transform, and the members that are to be fitted."""
        start = self.start(training)
        n_inputs = sum(each.width for each in split_inputs(self.featurizer)[1])
        may_pretrain = cache(partial(self.may_pretrain, start, training, rows))
        context = RecipeContext(
            self.featurizer, n_rows, self.n_classes, seed, keep_examples, n_inputs, may_pretrain
        )
        members = [as_member(each, self.n_classes) for each in self.recipe.estimators(context)]
        return start, members if keep_examples else [each.without_examples() for each in members]

    def start(self, training: TrainingRows) -> Ensemble:
        recipe, dataset = self.recipe, self.dataset
        lacks_size = recipe.reduces_cells and dataset.structures.is_bulk.any()
        allowed: set[str] = set()
        if recipe.adapts_target and reads_formulas(self.featurizer):  # which have no cell
            allowed = {*SIZES, *CURVES} - {"cell"}
        elif recipe.adapts_target:
            allowed = {*SIZES, *CURVES} - ({"sqrt"} if dataset.target.per_site else set())
        elif lacks_size and not dataset.target.per_site:
            allowed = {*SIZES, "identity"}
        return start_ensemble(training, self.n_classes, allowed)

    @property
    def n_classes(self) -> int:
        return len(self.dataset.target.classes)


def describe_together(
    given: Structures, datasets: list[Dataset], recipe: Recipe, n_jobs: int | None
) -> list[Experiment]:
    """An experiment for each target of the `given` structures, which are described only once."""
    if datasets[0].inputs and not recipe.takes_inputs:
        raise OrbifieldError(f"the recipe {recipe.name} takes no inputs: use auto")
    used = np.any([dataset.is_used for dataset in datasets], axis=0)
    structures = given if used.all() else given[used]
    wanted = [_rows_among(structures, dataset, dataset.is_used[used]) for dataset in datasets]
    rows, per_site = np.unique(np.concatenate(wanted)), datasets[0].target.per_site
    base = recipe.featurizer(structures, per_site)
    experiments = []
    with blas_threads(1):
        shared, places = describe_in_chunks(base, structures, rows if per_site else None, n_jobs)
        if len(shared) <= EXACT_ROWS:
            shared.table  # noqa: B018 (built once here, and then shared by all targets and splits)
        for dataset, own in zip(datasets, wanted, strict=True):
            distinct, equivalents = np.unique(places[rows.searchsorted(own)], return_inverse=True)
            features = shared if len(distinct) == len(shared) else shared.take(distinct)
            featurizer, batch = base, dataset.structures
            if dataset.inputs:
                featurizer = InputFeaturizer(base, dataset.inputs)
                features = featurizer.extend(features, equivalents, batch, dataset.sites)
            sizes = np.ones((len(dataset), 3)) if per_site else measure_sizes(batch)
            experiments.append(
                Experiment(dataset, recipe, featurizer, features, equivalents, sizes)
            )
    if recipe.adds_structures and structures.is_formula.any():
        mixed = [each for each in experiments if _has_enough_crystals(each.dataset)]
        crystals = [each.dataset.keep(each.dataset.structures.is_bulk) for each in mixed]
        found = describe_together(given, crystals, recipe, n_jobs) if mixed else []
        for experiment, structural in zip(mixed, found, strict=True):
            experiment.structural = structural
    return experiments


def _rows_among(structures: Structures, dataset: Dataset, is_own: np.ndarray) -> np.ndarray:
    """The data set's rows, as structures or sites of a batch that holds its own and others."""
    if dataset.sites is None:
        return np.flatnonzero(is_own)
    return np.flatnonzero(is_own[structures.owners])[dataset.sites]


def _has_enough_crystals(dataset: Dataset) -> bool:
    return len(np.unique(dataset.groups[dataset.structures.is_bulk])) >= FEWEST_STRUCTURES
