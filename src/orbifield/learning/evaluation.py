"""`evaluate`: score recipes on the same splits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orbifield._cluster import map_on_cluster
from orbifield._progress import track
from orbifield._threads import blas_threads, cut_evenly, map_ordered
from orbifield.errors import OnFailure, OrbifieldError, check_choice
from orbifield.learning.data.dataset import Dataset, make_datasets
from orbifield.learning.data.repeats import deviations, list_disagreements
from orbifield.learning.data.splits import Split, follow_splits, plan_splits
from orbifield.learning.ensemble.ensemble import Prediction, join_predictions
from orbifield.learning.evaluation_set import EvaluationSet
from orbifield.learning.experiment import Experiment, describe_together
from orbifield.learning.flaws import warn_of_flaws
from orbifield.learning.recipes import find_recipe
from orbifield.learning.recipes.base import Recipe
from orbifield.learning.scores import HeldOut, prediction_columns
from orbifield.learning.suspects import find_suspects
from orbifield.structures.types import StructuresLike, TargetLike

MAX_TASKS = 500
_SPLITS = {
    "folds": "{folds}-fold cross-validation",
    "splits": "random splits: {splits:,}, each holding out {test_size:.0%}",
    "fold_key": "folds from the key {fold_key}",
    "cv": "{cv:,} given splits",
    "held_out": "validated on {held_out:,} that were held out",
}
_GROUPINGS = {None: "", "none": ", with all rows shuffled"}


@dataclass(repr=False)
class Evaluation:
    """The held-out predictions of each recipe, and tables made from them."""

    experiments: list[Experiment]
    held_out: list[HeldOut]
    settings: dict[str, Any]  # how the splits were made

    def __repr__(self) -> str:
        return self.scores.to_string(index=False)

    @property
    def dataset(self) -> Dataset:
        return self.experiments[0].dataset

    @property
    def heading(self) -> str:
        """What was learned, from how much, and how it was tested."""
        dataset, settings = self.dataset, self.settings
        task = f"{len(dataset.target.classes)} classes" if dataset.target.classes else "regression"
        how = next(text for key, text in _SPLITS.items() if key in settings).format(**settings)
        is_given = "fold_key" in settings or "cv" in settings  # groups then serve only the tuning
        group_by = None if is_given else settings["group_by"]
        grouping = _GROUPINGS.get(group_by, f", grouped by {group_by}")
        rows = f"{len(dataset):,} {dataset.row_name}"
        if not is_given and group_by != "none":
            rows += f" in {dataset.n_groups:,} groups"
        return f"{dataset.target.label}: {task}, {rows}, {how}{grouping}"

    @property
    def caveat(self) -> str:
        """What to know before trusting the scores; empty if nothing."""
        return self.dataset.caveat

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row a recipe."""
        return pd.DataFrame([tested.scores() for tested in self.held_out])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each test row of each split and recipe, with its `true` value."""
        dataset = self.dataset
        names = dataset.name_rows(np.arange(len(dataset)))
        return pd.concat(
            pd.DataFrame(
                {"recipe": tested.recipe, "split": tested.splits}
                | {key: values[tested.rows] for key, values in names.items()}
                | {"true": dataset.target.as_labels(tested.y)}
                | prediction_columns(dataset.target, tested.prediction)
            )
            for tested in self.held_out
        ).reset_index(drop=True)

    @cached_property
    def suspect_labels(self) -> pd.DataFrame:
        """The labels that the best recipe's held-out predictions contradict most, worst first."""
        return find_suspects(min(self.held_out, key=lambda tested: tested.errors.mean()))

    @cached_property
    def scatter(self) -> str:
        """How far repeated measurements scatter, in words; empty if there are none."""
        dataset = self.dataset
        gaps = deviations(dataset.y, dataset.repeats)
        if dataset.target.classes or not gaps.any():
            return ""
        size = f"{gaps.mean():.3g} {dataset.target.unit}".strip()
        return (
            f"{len(gaps):,} rows are repeated measurements, and scatter by {size} on average. "
            "The errors and the intervals include that."
        )

    @cached_property
    def disagreements(self) -> pd.DataFrame:
        """The compounds whose repeated measurements disagree badly, worst first."""
        return list_disagreements(self.dataset)

    def confusion(self, recipe: str | None = None) -> pd.DataFrame:
        """Counts over all splits, true classes as rows, for a recipe (by default the first)."""
        if not self.dataset.target.classes:
            raise OrbifieldError("a regression has no confusion matrix")
        if recipe is not None:
            check_choice("recipe", recipe, [tested.recipe for tested in self.held_out])
        tested = next(o for o in self.held_out if recipe in (None, o.recipe))
        classes = self.dataset.target.classes
        return pd.DataFrame(tested.confusions.sum(axis=0), pd.Index(classes, name="true"), classes)


def evaluate(
    structures: StructuresLike,
    target: TargetLike,
    recipes: str | Recipe | Sequence[str | Recipe] = "auto",
    *,
    inputs: str | Sequence[str] = (),
    folds: int | None = None,
    splits: int | None = None,
    test_size: float | None = None,
    fold_key: str | None = None,
    cv: Any = None,
    group_by: str | ArrayLike | None = None,
    task: str | None = None,
    elements: str | Iterable[str | int] | None = None,
    absolute: bool = False,
    unit: str = "",
    calibrate: bool = False,
    seed: int = 0,
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
    client: Any = None,
) -> Evaluation | Any:
    """Score recipes on rows that they did not see. All tuning happens inside each training set.

    Parameters
    ----------
    structures, target, inputs, group_by, task, elements, absolute, unit, seed, on_failure, n_jobs
        As for `train`. Several targets give an `EvaluationSet`.
    recipes : a name or several
    folds : int
        Cross-validate with this many folds; 10 unless another kind of split is chosen.
    splits, test_size : int, float
        Draw this many random splits, each holding out this share of the rows (0.3). Classes are
        stratified, as they are in folds.
    fold_key : str
        Take each structure's fold from this key.
    cv : a scikit-learn splitter, or pairs of training and test indices
        It splits the structures as they were given, and is passed their groups.
    calibrate : bool
        Give every recipe intervals and calibrated probabilities, as `train` does, at five times
        the cost. `auto` always has them.
    client : dask.distributed.Client
        Run the splits on this cluster.
    """
    chosen = [find_recipe(r) for r in ([recipes] if isinstance(recipes, str | Recipe) else recipes)]
    if not chosen:
        raise OrbifieldError("there is no recipe to evaluate")
    if sum(option is not None for option in (folds, splits or test_size, fold_key, cv)) > 1:
        raise OrbifieldError("choose one kind of split: folds, random splits, a fold key or cv")
    given, datasets = make_datasets(
        structures,
        target,
        [recipe.featurizer for recipe in chosen],
        inputs=inputs,
        on_failure=on_failure,
        task=task,
        elements=elements,
        absolute=absolute,
        unit=unit,
        group_by=group_by,
        n_jobs=n_jobs,
    )
    plans = [plan_splits(each, folds, splits, test_size, fold_key, cv, seed) for each in datasets]
    if fold_key is not None or cv is not None:
        datasets = [
            follow_splits(each, plan) for each, (plan, _) in zip(datasets, plans, strict=True)
        ]
    by_recipe = [describe_together(given, datasets, each, n_jobs) for each in dict.fromkeys(chosen)]
    evaluations = []
    for dataset, (plan, settings), *experiments in zip(datasets, plans, *by_recipe, strict=True):
        held_out = [_test(each, plan, calibrate, seed, n_jobs, client) for each in experiments]
        settings |= {"group_by": dataset.group_by, "seed": seed}
        evaluations.append(Evaluation(experiments, held_out, settings))
        warn_of_flaws(experiments[0], evaluations[-1].caveat)
    return EvaluationSet(evaluations) if len(evaluations) > 1 else evaluations[0]


def _test(
    experiment: Experiment,
    plan: list[Split],
    calibrate: bool,
    seed: int,
    n_jobs: int | None,
    client: Any,
) -> HeldOut:
    tests, numbered = [split.test for split in plan], list(enumerate(plan))
    batches = [numbered[chunk] for chunk in cut_evenly(len(tests), 1 + len(tests) // MAX_TASKS)]
    run = partial(
        _run_splits, experiment, calibrate=calibrate, seed=seed, n_jobs=None if client else n_jobs
    )
    work = map_on_cluster(run, batches, client) if client else map_ordered(run, batches, n_jobs)
    with blas_threads(1 if len(tests) > 1 else n_jobs):
        done = list(track(work, f"Testing {experiment.recipe.name}", len(batches)))
    return HeldOut(
        experiment.recipe.name,
        experiment.dataset,
        np.concatenate(tests),
        np.repeat(np.arange(len(tests)), [len(test) for test in tests]),
        join_predictions(done),
        [split.unused for split in plan],
    )


def _run_splits(
    experiment: Experiment,
    splits: list[tuple[int, Split]],
    *,
    calibrate: bool,
    seed: int,
    n_jobs: int | None,
) -> Prediction:
    """For each numbered split, fit without its test rows and predict them."""
    predictions = []
    for number, (test, unused) in splits:
        training = np.delete(np.arange(len(experiment.dataset)), np.append(test, unused))
        ensemble, _ = experiment.fit(
            training, calibrate=calibrate, seed=seed + number, n_jobs=n_jobs
        )
        predictions.append(experiment.predict(ensemble, test))
    return join_predictions(predictions)
