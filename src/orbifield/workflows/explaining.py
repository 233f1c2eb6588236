"""`explain` from files: of each prediction, of a model on labelled rows, or of the labels."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from orbifield._files import PathLike
from orbifield.errors import OnFailure
from orbifield.explain.importance.labelled import find_labelled
from orbifield.explain.importance.permutation import labelled_importance
from orbifield.explain.overview.whole import Overview, explain_model, survey_labelled
from orbifield.explain.predictions import explain_predictions
from orbifield.explain.results import Explanation
from orbifield.explain.rules import RuleTree
from orbifield.explain.target import find_rules, is_by_elements, read_cases
from orbifield.learning.data.featurizers import reads_formulas
from orbifield.learning.model.model import Model, Trained
from orbifield.structures import read
from orbifield.structures.building import concatenate
from orbifield.workflows.labelled import read_labelled

MOST_IN_FULL = 20  # structures; of more, there is an overview too

log = logging.getLogger("orbifield")


def explain_files(
    paths: Any,
    model: Trained,
    against: str | None,
    known: Sequence[PathLike] | None,
    labels: PathLike | None,
    inputs: Mapping[str, Any] | None,
    reading: Mapping[str, Any],
    **common: Any,
) -> tuple[list[Explanation], Overview | None]:
    """`labels` are for the `known` files. `reading` holds options of `read`, and `common` is
    `on_failure` and `n_jobs`."""
    structures = read(paths, **reading, **common)
    other = read(against, **reading) if against and os.path.exists(against) else against
    first, examples = model.models[0], None
    if known:
        examples = read_labelled(
            known,
            [each.target.name for each in model.models],
            labels,
            inputs=[each.name for each in first.inputs],
            keep_formulas=reads_formulas(first.featurizer),
            task="classification" if all(each.target.classes for each in model.models) else None,
            **reading,
            **common,
        )
    elif first.examples is None and not first.name:
        log.info("To compare with the training data, give them with --known")
    found = explain_predictions(
        model, structures, against=other, known=examples, inputs=inputs, **common
    )
    answered = [each.structure for each in found if len(each.inquiry.rows)]
    if len(found) <= MOST_IN_FULL or model.models[1:] or not answered or found[0].by_elements:
        return found, None
    return found, explain_model(first, concatenate(answered), n_jobs=common["n_jobs"])


def explain_model_on_files(
    paths: Any,
    model: Model,
    target: str,
    labels: PathLike | None,
    reading: Mapping[str, Any],
    *,
    elements: str | None,
    absolute: bool,
    on_failure: OnFailure,
    n_jobs: int | None,
) -> tuple[pd.DataFrame, Overview | None]:
    """The importance of groups, and an overview unless the model reads only formulas."""
    structures = read_labelled(
        paths,
        target,
        labels,
        inputs=[each.name for each in model.inputs],
        task="classification" if model.target.classes else None,
        on_failure=on_failure,
        n_jobs=n_jobs,
        **reading,
    )
    rows = find_labelled(model, structures, target, elements, absolute, on_failure, n_jobs)
    overview = None if reads_formulas(model.featurizer) else survey_labelled(rows, model, n_jobs)
    return labelled_importance(model, rows, n_jobs), overview


def explain_labels_of_files(
    paths: Any,
    target: str,
    labels: PathLike | None,
    inputs: Sequence[str],
    reading: Mapping[str, Any],
    **settings: Any,
) -> tuple[list[RuleTree], Overview | None]:
    """`settings` are those of `explain_target`."""
    shared = {key: settings[key] for key in ("task", "on_failure", "n_jobs")}
    structures = read_labelled(paths, target, labels, inputs=inputs, **reading, **shared)
    cases, n_jobs = read_cases(structures, target, inputs, **settings), settings["n_jobs"]
    overview = None if is_by_elements(cases) else survey_labelled(cases, None, n_jobs)
    return find_rules(cases, n_jobs), overview
