"""Labelled structures as a trained model sees them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from orbifield.errors import OnFailure, OrbifieldError, report_failures
from orbifield.learning.data.dataset import Dataset, make_dataset
from orbifield.learning.experiment import Experiment
from orbifield.learning.model.examples import Examples
from orbifield.learning.model.model import Model
from orbifield.learning.model.predictor import find_refusals, in_scope
from orbifield.learning.recipes.base import Recipe
from orbifield.structures.composition import alphabetical, formulas

OWN_ROWS = "an evaluation has its own rows: give structures only with a model"
SAME_PLACE = 1e-3  # in a model's space, whose axes have a spread of 1 or more


def find_labelled(
    model: Model,
    structures: Any,
    target: Any,
    elements: str | Iterable[str | int] | None,
    absolute: bool,
    on_failure: OnFailure,
    n_jobs: int | None,
) -> Dataset:
    """The rows that have a label and that the model answers for."""
    own = model.target
    dataset = make_dataset(
        structures,
        own.name if target is None else target,
        task="classification" if own.classes else "regression",
        elements=elements,
        absolute=absolute or own.absolute,
        unit=own.unit,
        on_failure=on_failure,
        n_jobs=n_jobs,
    )
    if dataset.target.per_site != own.per_site:
        raise OrbifieldError(
            f"{dataset.target.name!r} has values for {dataset.row_name}, but the model predicts "
            f"for {'sites' if own.per_site else 'structures'}"
        )
    batch = dataset.structures
    causes = find_refusals(model, batch)
    report_failures(batch.failures(causes), on_failure)
    answered = in_scope(model, batch)
    kept = answered if dataset.sites is None else answered[dataset.sites]
    kept = kept & ~np.isin(dataset.owners, list(causes))
    if not kept.any():
        raise OrbifieldError(f"the model answers for none of the labelled {dataset.row_name}")
    return _with_classes(dataset, own.classes).keep(kept)


def describe_for(model: Model, labelled: Dataset, n_jobs: int | None) -> Experiment:
    recipe = Recipe(model.recipe, lambda *_: model.featurizer, lambda _: model.ensemble.members)
    return Experiment.describe(labelled, recipe, n_jobs)


def with_known(model: Model, known: Any, on_failure: OnFailure, n_jobs: int | None) -> Model:
    """A copy whose examples are these labelled structures."""
    elements = model.target.elements or None
    labelled = find_labelled(model, known, None, elements, False, on_failure, n_jobs)
    experiment = describe_for(model, labelled, n_jobs)
    experiment.dataset = replace(labelled, inputs=model.inputs)
    return replace(model, examples=Examples.of(experiment, model.domain.space))


def share_in_training(model: Model, experiment: Experiment, rows: np.ndarray) -> float:
    """The share of `rows` that have the formula and the features of a training row.

    A model without its examples can tell only by the formula.
    """
    dataset, known = experiment.dataset, model.examples
    if known is None:
        return float(model.domain.has_seen(dataset.structures)[dataset.owners[rows]].mean())
    names = formulas(dataset.structures[dataset.owners[rows]])
    features = experiment.features.take(experiment.equivalents[rows])
    places = model.domain.space.place(features.summary)[0]
    both = map(alphabetical, (names, known.names["formula"]))  # older models have another order
    tables = (pd.DataFrame({"formula": each}).reset_index() for each in both)
    own, other = pd.merge(*tables, on="formula")[["index_x", "index_y"]].to_numpy().T
    same = np.linalg.norm(places[own] - known.coordinates[other], axis=1) < SAME_PLACE
    return len(np.unique(own[same])) / len(rows)


def _with_classes(dataset: Dataset, classes: list[str]) -> Dataset:
    """Number the classes as the model does."""
    if not classes:
        return dataset
    if unknown := [name for name in dataset.target.classes if name not in classes]:
        raise OrbifieldError(
            f"{dataset.target.name!r} has the class {unknown[0]!r}, but the model knows only "
            + ", ".join(classes)
        )
    numbers = np.array([classes.index(name) for name in dataset.target.classes], np.float64)
    target = replace(dataset.target, classes=classes)
    return replace(dataset, target=target, y=numbers[dataset.y.astype(np.int64)])
