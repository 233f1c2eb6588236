"""`evaluate`: score recipes on the same splits."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from orbifield._cluster import map_on_cluster
from orbifield._progress import track
from orbifield._threads import blas_threads, cut_evenly, map_ordered
from orbifield.errors import OnFailure, OrbifieldError
from orbifield.learning.data.dataset import make_datasets
from orbifield.learning.data.splits import Split, follow_splits, plan_splits
from orbifield.learning.ensemble.ensemble import Prediction, join_predictions
from orbifield.learning.evaluation import Evaluation, EvaluationSet
from orbifield.learning.experiment import Experiment, describe_together
from orbifield.learning.flaws import warn_of_flaws
from orbifield.learning.recipes import find_recipe
from orbifield.learning.recipes.base import Recipe
from orbifield.learning.scores import HeldOut
from orbifield.structures.types import StructuresLike, TargetLike

MAX_TASKS = 500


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
        the cost. `auto` always has intervals.
    client : dask.distributed.Client
        Run the splits on this cluster.
    """
    chosen = [find_recipe(r) for r in ([recipes] if isinstance(recipes, str | Recipe) else recipes)]
    if not chosen:
        raise OrbifieldError("there is no recipe to evaluate")
    if not isinstance(folds, int | np.integer | None):
        raise OrbifieldError(f"folds is a number. For a {type(folds).__name__}, use cv=")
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
