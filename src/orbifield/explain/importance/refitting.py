"""Cheap stand-ins for a recipe's model, fitted without some rows so as to be tested on them."""

from dataclasses import replace

import numpy as np

from orbifield.learning.data.dataset import Dataset
from orbifield.learning.ensemble.ensemble import Ensemble
from orbifield.learning.ensemble.fitting import fit_evenly
from orbifield.learning.experiment import Experiment


def refit_ensemble(
    experiment: Experiment, ensemble: Ensemble, fold: int, rows: np.ndarray, n_jobs: int | None
) -> Ensemble:
    """A trained model's ensemble, with its members fitted on `rows`, which lie outside `fold`.

    No network is trained again: the model holds the one that was trained without that fold.
    """
    training = experiment.training_rows(rows)[0]
    members = [
        member.without_fold(fold) or fit_evenly(ensemble, [member], training, n_jobs).members[0]
        for member in ensemble.members
    ]
    return replace(ensemble, members=members)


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
