"""`group_importance`: how much worse a model does when a group of its features is shuffled."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from orbifield._files import PathLike
from orbifield._threads import blas_threads
from orbifield.errors import OnFailure, OrbifieldError
from orbifield.explain.attribution.groups import group_columns, mark_columns
from orbifield.explain.attribution.masking import Masker
from orbifield.explain.importance.labelled import (
    OWN_ROWS,
    describe_for,
    find_labelled,
    share_in_training,
)
from orbifield.explain.importance.refitting import refit_ensemble, shuffle_groups, standard_error
from orbifield.explain.importance.shuffling import measure_rises
from orbifield.learning.data.dataset import Dataset
from orbifield.learning.data.featurizers import reads_formulas
from orbifield.learning.ensemble.ensemble import Ensemble
from orbifield.learning.evaluation import Evaluation
from orbifield.learning.experiment import Experiment
from orbifield.learning.model.model import Model
from orbifield.properties.catalogue import as_model
from orbifield.structures.composition import elements_in
from orbifield.structures.types import StructuresLike, TargetLike

log = logging.getLogger("orbifield")

FEWEST_TESTED, MOST_TESTED = 60, 1000
SAMPLE_ROWS = 2000  # the fewest to refit on, where the data are too large to fit twice

Trial = tuple[Ensemble, np.ndarray]  # an ensemble, and rows that it has not seen


def group_importance(
    model: Evaluation | Model | PathLike,
    structures: StructuresLike | None = None,
    target: TargetLike | None = None,
    *,
    elements: str | Iterable[str | int] | None = None,
    absolute: bool = False,
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """A table of group, importance and spread (its standard error), by falling importance.

    A group's importance is the rise in mean absolute error, or the fall in the probability of the
    true class, when held-out rows take that group's features from random other rows. For a
    model of formulas, the groups are the elements, and each is left out in turn.

    Parameters
    ----------
    model : an Evaluation, a Model, a model file or a bundled model's name
        An evaluation's first recipe, or a model fresh from `train`, is refitted without the rows
        of a split and tested on those. Any other model needs `structures`.
    structures : Structures, or ASE Atoms or pymatgen objects
        Labelled rows to test the model on. A warning is logged if it was trained on them.
    target, elements, absolute, on_failure, n_jobs
        As for `train`. By default the target is the model's.
    """
    if not isinstance(model, Evaluation):
        model = as_model(model, target if isinstance(target, str) else None)
    if structures is not None:
        if not isinstance(model, Model):
            raise OrbifieldError(OWN_ROWS)
        labelled = find_labelled(model, structures, target, elements, absolute, on_failure, n_jobs)
        return labelled_importance(model, labelled, n_jobs)
    evaluation = model if isinstance(model, Evaluation) else model.validation
    if evaluation is None:
        raise OrbifieldError("a saved model has no held-out rows: give labelled structures")
    experiment = evaluation.experiments[0]
    trials = _refit(evaluation, model.ensemble if isinstance(model, Model) else None, n_jobs)
    seen = elements_in(experiment.dataset.structures)
    return _measure(experiment, trials, seen, "held-out", n_jobs)[0]


def labelled_importance(model: Model, labelled: Dataset, n_jobs: int | None) -> pd.DataFrame:
    """`group_importance` on the rows from `find_labelled`."""
    experiment = describe_for(model, labelled, n_jobs)
    trials = [(model.ensemble, np.arange(len(labelled)))]
    table, rows = _measure(experiment, trials, model.domain.elements, "labelled", n_jobs)
    if model.examples is None and model.domain.compounds is None:
        table.attrs["summary"] += (
            " The model holds no training rows, so it cannot tell if it saw these."
        )
    elif share := share_in_training(model, experiment, rows):
        what = "rows" if model.examples else "rows' formulas"
        warning = (
            f"The model was trained on {share:.0%} of these {what}, which inflates importance."
        )
        log.warning("Warning: %s", warning)
        table.attrs["summary"] += f" {warning}"
    return table


def _measure(
    experiment: Experiment, trials: Iterable[Trial], seen: list[int], whose: str, n_jobs: int | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """The table, and the rows that were tested. `seen` are the training elements."""
    dataset, featurizer, rng = experiment.dataset, experiment.featurizer, np.random.default_rng(0)
    groups = group_columns(featurizer, dataset.target, seen)
    if not groups.is_fixed:
        groups = groups.merge_equal_pairs(mark_columns(experiment.features.table))
    tested, rises = [], []
    for ensemble, rows in trials:
        masker = Masker(featurizer, ensemble, groups)
        tested.append(np.sort(rng.permutation(rows)[:MOST_TESTED]))
        with blas_threads(1):
            rises.append(measure_rises(experiment, masker, tested[-1], rng, n_jobs))
    rows, by_row = np.concatenate(tested), np.concatenate(rises, axis=1)
    spreads = [standard_error(own, dataset.groups[rows]) for own in by_row]
    table = pd.DataFrame({"group": groups.names, "importance": by_row.mean(1), "spread": spreads})
    table = table[by_row.any(axis=1)].sort_values("importance", ascending=False, ignore_index=True)
    score = "rise in mean absolute error"
    if dataset.target.classes:
        score = "fall in the probability of the true class"
    elif dataset.target.unit:
        score += f" ({dataset.target.unit})"
    change = f"one group of features is {'shuffled' if masker.needs_donor.all() else 'hidden'}"
    if reads_formulas(featurizer):
        change = "one element is left out of the formulas"
        change += ", or one input is shuffled" * bool(masker.needs_donor.any())
    summary = f"The {score} on {len(np.unique(rows)):,} {whose} {dataset.row_name} when {change}."
    table.attrs = {"target": dataset.target.label, "score": score, "summary": summary}
    return table, rows


def _refit(evaluation: Evaluation, trained: Ensemble | None, n_jobs: int | None) -> Iterator[Trial]:
    """One split, or as many as it takes to test enough rows."""
    experiment, tested = evaluation.experiments[0], evaluation.held_out[0]
    dataset, seed = experiment.dataset, evaluation.settings["seed"]
    for split in range(len(tested.by_split)):
        test = tested.rows[tested.splits == split]
        rows = np.delete(np.arange(len(dataset)), test)
        if "held_out" in evaluation.settings:
            rows = shuffle_groups(dataset, rows, np.random.default_rng(seed))
            rows = np.sort(rows[: max(SAMPLE_ROWS, len(rows) // 5)])
        if trained is None:
            yield experiment.fit_unweighted(rows, len(experiment.features), seed, n_jobs), test
        else:
            yield refit_ensemble(experiment, trained, split, rows, n_jobs), test
        if (tested.splits <= split).sum() >= FEWEST_TESTED:
            return
