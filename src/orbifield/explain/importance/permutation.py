"""`group_importance`: how much worse a model does when a group of its features is shuffled."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from orbifield._files import PathLike
from orbifield._threads import blas_threads
from orbifield.errors import OnFailure, OrbifieldError
from orbifield.explain.attribution.groups import group_columns, mark_columns
from orbifield.explain.attribution.hiding import rises_when_hidden
from orbifield.explain.importance.labelled import describe_for, find_labelled, share_in_training
from orbifield.explain.importance.leaving_out import player_names, rises_without
from orbifield.explain.importance.refitting import refit_ensemble, shuffle_groups, standard_error
from orbifield.explain.importance.shuffling import Shuffler
from orbifield.learning.data.featurizers import reads_formulas, split_inputs
from orbifield.learning.ensemble.ensemble import Ensemble
from orbifield.learning.evaluation import Evaluation
from orbifield.learning.model.model import Model
from orbifield.properties.catalogue import as_model
from orbifield.properties.network_model import NetworkModel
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
    rng = np.random.default_rng(0)
    if structures is None:
        evaluation = model if isinstance(model, Evaluation) else model.validation
        if evaluation is None:
            raise OrbifieldError("a saved model has no held-out rows: give labelled structures")
        experiment, whose = evaluation.experiments[0], "held-out"
        seen = elements_in(experiment.dataset.structures)
        trials = _refit(evaluation, model.ensemble if isinstance(model, Model) else None, n_jobs)
    elif isinstance(model, Model):
        labelled = find_labelled(model, structures, target, elements, absolute, on_failure, n_jobs)
        experiment = describe_for(model, labelled, n_jobs)
        seen, whose = model.domain.elements, "labelled"
        trials = iter([(model.ensemble, np.arange(len(experiment.dataset)))])
    else:
        raise OrbifieldError("an evaluation has its own rows: give structures only with a model")

    dataset = experiment.dataset
    groups = group_columns(experiment.featurizer, dataset.target, seen)
    by_elements = reads_formulas(experiment.featurizer)
    if not groups.is_fixed:
        groups = groups.merge_equal_pairs(mark_columns(experiment.features.table))
    tested, rises = [], []
    for ensemble, rows in trials:
        tested.append(np.sort(rng.permutation(rows)[:MOST_TESTED]))
        with blas_threads(1):
            if isinstance(model, NetworkModel):
                rises.append(rises_when_hidden(model, experiment, tested[-1]))
            elif by_elements:
                rises.append(rises_without(experiment, ensemble, tested[-1], rng))
            else:
                rises.append(Shuffler(experiment, ensemble, tested[-1], groups).rises(rng, n_jobs))
    rows, by_row = np.concatenate(tested), np.concatenate(rises, axis=1)
    table = pd.DataFrame(
        {
            "group": player_names(experiment) if by_elements else groups.names,
            "importance": by_row.mean(axis=1),
            "spread": [standard_error(own, dataset.groups[rows]) for own in by_row],
        }
    )[by_row.any(axis=1)].sort_values("importance", ascending=False, ignore_index=True)
    score = "rise in mean absolute error"
    if dataset.target.classes:
        score = "fall in the probability of the true class"
    elif dataset.target.unit:
        score += f" ({dataset.target.unit})"
    change = (
        f"one group of features is {'hidden' if isinstance(model, NetworkModel) else 'shuffled'}"
    )
    if by_elements:
        change = "one element is left out of the formulas"
        change += ", or one input is shuffled" * bool(split_inputs(experiment.featurizer)[1])
    summary = f"The {score} on {len(np.unique(rows)):,} {whose} {dataset.row_name} when {change}."
    if isinstance(model, Model) and structures is not None:
        if share := share_in_training(model, experiment, rows):
            warning = (
                f"The model was trained on {share:.0%} of these rows, which inflates importance."
            )
            log.warning("Warning: %s", warning)
            summary += f" {warning}"
        elif model.examples is None:
            summary += " The model holds no training rows, so it cannot tell if it saw these."
    table.attrs = {"target": dataset.target.label, "score": score, "summary": summary}
    return table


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
