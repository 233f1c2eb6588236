"""Cheap stand-ins for a recipe's model, fitted without some rows so as to be tested on them."""

from dataclasses import replace
from typing import Any

import numpy as np

from orbifield._progress import track
from orbifield.estimators.network.site_network import Bag
from orbifield.learning.data.dataset import Dataset
from orbifield.learning.ensemble.ensemble import Predictor
from orbifield.learning.experiment import Experiment
from orbifield.learning.recipes import Job


def fit_unblended(
    experiment: Experiment, rows: np.ndarray, n_rows: int, seed: int, n_jobs: int | None
) -> Predictor:
    """The even mean of the members that the recipe picks for `n_rows` distinct rows.

    Each is fitted once, where a blend's weights and intervals take five more fits.
    """
    job = Job(experiment.featurizer, n_rows, len(experiment.dataset.target.classes), seed, True)
    members = experiment.recipe.estimators(job)
    fitted = [
        _fit_alone(experiment, member, rows, n_jobs)
        for member in track(members, "Refitting", len(members))
    ]
    return replace(
        fitted[0],
        members=[predictor.members[0] for predictor in fitted],
        weights=np.full(len(fitted), 1 / len(fitted)),
    )


def refit_predictor(
    experiment: Experiment, predictor: Predictor, fold: int, rows: np.ndarray, n_jobs: int | None
) -> Predictor:
    """A trained model's predictor, with its members fitted on `rows`, which lie outside `fold`.

    No network is trained again: the model holds the one that was trained without that fold.
    `fold` counts back from -1, because the folds' networks are the last of a bag.
    """
    scaled = replace(
        experiment,
        dataset=replace(
            experiment.dataset, y=predictor.scaling.forward(experiment.dataset.y, experiment.sizes)
        ),
        recipe=replace(experiment.recipe, adapts_target=False),
    )
    members = [
        member.parts[fold]
        if isinstance(member, Bag)
        else _fit_alone(scaled, member, rows, n_jobs).members[0]
        for member in predictor.members
    ]
    return replace(predictor, members=members)


def _fit_alone(
    experiment: Experiment, member: Any, rows: np.ndarray, n_jobs: int | None
) -> Predictor:
    alone = replace(experiment, recipe=replace(experiment.recipe, estimators=lambda _: [member]))
    return alone.fit(rows, calibrate=False, n_jobs=n_jobs)[0]


def shuffle_groups(dataset: Dataset, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`rows` with their groups in random order, so that the first few are a sample of groups."""
    places = rng.permutation(dataset.groups.max() + 1)
    return rows[np.argsort(places[dataset.groups[rows]], kind="stable")]


def standard_error(marks: np.ndarray, groups: np.ndarray) -> float:
    """That of the mean of `marks`, where the rows of a group are not independent."""
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], marks - marks.mean())
    if len(totals) < 2:
        return np.nan
    return float(np.sqrt(totals @ totals * len(totals) / (len(totals) - 1))) / len(marks)
