"""`learning_curve`: the score against the amount of training data."""

import numpy as np
import pandas as pd

from orbifield._threads import blas_threads
from orbifield.explain.importance.refitting import shuffle_groups, standard_error
from orbifield.learning.data.grouping import MIN_GROUPS
from orbifield.learning.evaluation import Evaluation
from orbifield.learning.experiment import Experiment
from orbifield.learning.scores import HeldOut, row_errors

DIVISORS = (8, 4, 2)  # together these samples are smaller than the whole
ENOUGH_TESTED = 2000
WORTHWHILE = 0.05  # the share of the error that doubling the data must remove

Point = tuple[int, np.ndarray]  # the training rows, and each test row's error


def learning_curve(evaluation: Evaluation, *, n_jobs: int | None = None) -> pd.DataFrame:
    """A table of recipe, n_train, score (MAE or accuracy) and spread (its standard error).

    Each recipe is fitted again on an eighth, a quarter and a half of its training rows. All points
    are scored on the same part of the test rows, so the last may differ from the evaluation's
    score. `attrs["summary"]` says whether more data would help the best recipe.
    """
    dataset, is_class = evaluation.dataset, bool(evaluation.dataset.target.classes)
    test, n_train = _test_rows(evaluation.held_out[0])
    seed, groups = evaluation.settings["seed"], dataset.groups[test]
    pool = np.delete(np.arange(len(dataset)), test)
    pool = shuffle_groups(dataset, pool, np.random.default_rng(seed))
    samples = [np.sort(pool[: n_train // divisor]) for divisor in DIVISORS]
    samples = [rows for rows in samples if len(np.unique(dataset.groups[rows])) >= MIN_GROUPS]
    curves = {
        tested.recipe: [
            *((len(rows), _refit(experiment, rows, test, seed, n_jobs)) for rows in samples),
            (n_train, _known_errors(tested)[test]),
        ]
        for experiment, tested in zip(evaluation.experiments, evaluation.held_out, strict=True)
    }
    table = pd.DataFrame(
        [
            (recipe, n, abs(is_class - errors.mean()), standard_error(errors, groups))
            for recipe, points in curves.items()
            for n, errors in points
        ],
        columns=["recipe", "n_train", "score", "spread"],
    )
    best = min(curves, key=lambda recipe: curves[recipe][-1][1].mean())
    unit = f" ({dataset.target.unit})" if dataset.target.unit else ""
    table.attrs = {
        "target": dataset.target.label,
        "score": "accuracy" if is_class else f"mean absolute error{unit}",
        "summary": _verdict(best, curves[best], groups, dataset.row_name),
    }
    return table


def _test_rows(tested: HeldOut) -> tuple[np.ndarray, int]:
    """The test rows of as many splits as leave half a training set, and such a set's size."""
    n_rows = len(tested.dataset)
    n_train = n_rows - round(len(tested.rows) / len(tested.by_split))
    test = np.unique(tested.rows[tested.splits == 0])
    for split in range(1, min(len(tested.by_split), ENOUGH_TESTED)):
        more = np.union1d(test, tested.rows[tested.splits == split])
        if len(test) >= ENOUGH_TESTED or n_rows - len(more) < n_train // 2:
            break
        test = more
    return test, n_train


def _known_errors(tested: HeldOut) -> np.ndarray:
    """Each row's mean error over the splits that tested it."""
    n_rows = len(tested.dataset)
    counts = np.bincount(tested.rows, minlength=n_rows)
    return np.bincount(tested.rows, tested.errors, n_rows) / counts.clip(1)


def _refit(
    experiment: Experiment, rows: np.ndarray, test: np.ndarray, seed: int, n_jobs: int | None
) -> np.ndarray:
    n_distinct = len(np.unique(experiment.equivalents[rows]))
    ensemble = experiment.fit_unweighted(rows, n_distinct, seed, n_jobs)
    with blas_threads(n_jobs):
        return row_errors(experiment.predict(ensemble, test).value, experiment.dataset.y[test])


def _verdict(recipe: str, points: list[Point], groups: np.ndarray, row_name: str) -> str:
    if len(points) < 2:
        return f"There are too few {row_name} to draw a learning curve, so more would surely help."
    more, after = points[-1]
    for fewer, before in points[-2:-4:-1]:  # two doublings show a trend through more noise than one
        gain, noise = float((before - after).mean()), standard_error(before - after, groups)
        worthwhile = before.mean() * (1 - (1 - WORTHWHILE) ** np.log2(more / fewer))
        share = abs(gain) / (before.mean() or after.mean() or 1.0)
        change = (
            f"from {fewer:,} to {more:,} training {row_name}, the error of {recipe} "
            f"{'fell' if gain >= 0 else 'rose'} by {share:.0%}"
        )
        if gain > worthwhile and gain > 2 * noise:
            return f"More data would probably help: {change}."
        if gain + noise <= worthwhile:
            return f"More data of this kind would help little: {change}."
    return f"It is unclear whether more data would help: {change}, which could be chance."
