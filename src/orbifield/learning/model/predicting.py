"""The table of predictions: which rows a model answers for, its answers, and their notes."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from orbifield._progress import track, tracking
from orbifield._threads import blas_threads, cut_by_cost, map_ordered
from orbifield.descriptors.checks import without_failures
from orbifield.descriptors.fingerprint.graph import SiteGraph
from orbifield.errors import Failure
from orbifield.learning.bundled.physics import CAVEATS, Columns
from orbifield.learning.data.featurizers import CHUNK_SITES, GraphFeaturizer, build_graph
from orbifield.learning.data.targets import is_among
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.ensemble.transform import measure_sizes
from orbifield.learning.model.domain import add_note
from orbifield.learning.scores import prediction_columns
from orbifield.structures import Structures
from orbifield.structures.composition import name_rows

if TYPE_CHECKING:
    from orbifield.learning.model.model import Model

Answer = tuple[Prediction, np.ndarray]  # and which of its rows are far from all training data


def predict_together(
    models: Sequence["Model"], structures: Structures, n_jobs: int | None = None
) -> tuple[list[Columns], list[Failure]]:
    """Each model's table as plain arrays, and the structures that any of them refuses.

    Those are blank in every table. Models that read the site graph share one.
    """

    def predict(chunk: slice) -> tuple[list[Columns], list[Failure]]:
        batch = structures if len(chunks) == 1 else structures[chunk]
        causes = {i: cause for model in models for i, cause in model.find_failures(batch).items()}
        with tracking(None):
            tables = without_failures(
                lambda _: _tabulate_all(models, batch, causes, n_jobs), batch, causes
            )
        return tables, batch.failures(causes)

    chunks = cut_by_cost(structures.sizes, CHUNK_SITES) or [slice(0, 0)]
    with blas_threads(1):
        work = track(map_ordered(predict, chunks, n_jobs), "Predicting", len(chunks))
        by_chunk, failures = zip(*work, strict=True)
    tables = [
        {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        for parts in zip(*by_chunk, strict=True)
    ]
    return tables, [failure for found in failures for failure in found]


def _tabulate_all(
    models: Sequence["Model"], batch: Structures, causes: dict[int, str], n_jobs: int | None
) -> list[Columns]:
    usable, needed = np.ones(len(batch), bool), np.zeros(len(batch), bool)
    usable[list(causes)] = False
    owners = [batch.owners if model.target.per_site else np.arange(len(batch)) for model in models]
    answered = [
        usable[own] & model.answers(batch) for model, own in zip(models, owners, strict=True)
    ]
    for own, rows in zip(owners, answered, strict=True):
        needed[own[rows]] = True
    part = batch if needed.all() else batch[needed]
    graph = cache(partial(build_graph, part, n_jobs))
    tables = []
    for model, own, rows in zip(models, owners, answered, strict=True):
        answer = _answer(model, part, rows[needed[own]], graph, n_jobs)
        tables.append(_tabulate(model, batch, causes, usable, rows, answer))
    return tables


def _answer(
    model: "Model",
    batch: Structures,
    wanted: np.ndarray,
    graph: Callable[[], tuple[SiteGraph, np.ndarray]],
    n_jobs: int | None,
) -> Answer:
    """For the wanted rows of a usable batch."""
    target, featurizer, space = model.target, model.featurizer, model.domain.space
    if not wanted.any():
        if target.classes:
            return Prediction(np.empty((0, len(target.classes)))), np.empty(0, bool)
        return Prediction(np.empty(0), np.empty((0, 2))), np.empty(0, bool)
    sites = np.flatnonzero(wanted) if target.per_site else None
    features, twins = (
        featurizer.read_off(batch, *graph(), sites, n_jobs)
        if isinstance(featurizer, GraphFeaturizer)
        else featurizer.describe(batch, sites, n_jobs)
    )
    if sites is None and not wanted.all():
        rows = np.flatnonzero(wanted)
        batch, features, twins = batch[rows], features.take(rows), np.arange(len(rows))
    is_plain = model.predictor.scaling.size == "none"
    sizes = np.ones((len(features), 3)) if is_plain else measure_sizes(batch)
    is_far = space.place(features.summary)[1] > space.radius
    return model.predictor.predict(features, sizes).take(twins), is_far[twins]


def _tabulate(
    model: "Model",
    batch: Structures,
    causes: dict[int, str],
    usable: np.ndarray,
    answered: np.ndarray,
    answer: Answer,
) -> Columns:
    target, (prediction, is_far) = model.target, answer
    notes = model.domain.notes(batch)
    notes[list(causes)] = list(causes.values())
    if target.per_site:
        notes, others = notes[batch.owners], usable[batch.owners] & ~target.covers(batch)
        notes[others] = "the model learned from the sites of other elements"
    add_note(notes, np.flatnonzero(answered)[is_far], "far from all training data")
    if target.per_site:
        unlabelled = is_among(batch.numbers, model.domain.unlabelled_elements)
        add_note(notes, answered & unlabelled, "no site of this element had a label")
    columns = name_rows(batch, np.arange(len(notes)) if target.per_site else None)
    for key, values in prediction_columns(target, prediction).items():
        columns[key] = np.full(len(notes), None if values.dtype == object else np.nan)
        columns[key][answered] = values
    if caveat := CAVEATS.get(model.name):
        columns |= caveat.annotate(batch, columns, notes, usable)
    return columns | {"note": notes}
