"""What a model predicts with: which rows it answers for, its answers, and their notes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse

from orbifield.learning.bundled.physics import BUNDLED
from orbifield.learning.data.featurizers import Cache, Featurizer, split_inputs
from orbifield.learning.data.inputs import Input, input_columns
from orbifield.learning.data.targets import Target, is_among
from orbifield.learning.disorder.arrangements import add_spread, arrange, measure_spread
from orbifield.learning.ensemble.ensemble import BLANK, Ensemble, Prediction
from orbifield.learning.ensemble.refinement import refine
from orbifield.learning.ensemble.transform import measure_sizes
from orbifield.learning.model.domain import SEEN, Domain
from orbifield.learning.notes import Columns, add_note
from orbifield.learning.scores import prediction_columns
from orbifield.structures import Structures
from orbifield.structures.composition import name_rows
from orbifield.structures.disorder import name_split_sites, split_sites

TOO_RARE = "no answer: too few of its atoms to place in so large a cell"


class Answer(NamedTuple):
    """For the rows that a model answers for."""

    prediction: Prediction
    notes: np.ndarray
    columns: Columns | None = None  # further ones for the table


@dataclass(repr=False, kw_only=True)
class Predictor:
    """A row is a structure or, for a site target, a site.

    A model that averages over arrangements has a row for each element of a mixed site.
    """

    target: Target
    featurizer: Featurizer
    ensemble: Ensemble
    domain: Domain
    name: str = ""

    @property
    def inputs(self) -> list[Input]:
        """The conditions, such as a temperature, that each row must come with."""
        return split_inputs(self.featurizer)[1]

    def find_failures(self, structures: Structures) -> dict[int, str]:
        """Why it refuses each structure that it does, by index."""
        return self.featurizer.find_failures(structures) | self.domain.find_failures(structures)

    def as_rows(self, structures: Structures) -> Structures:
        """The same structures. For a site target, each of their sites is a row."""
        splits = self.target.per_site and self.domain.averages_disorder
        return split_sites(structures) if splits else structures

    def owners(self, structures: Structures) -> np.ndarray:
        """Each row's structure."""
        if self.target.per_site:
            return self.as_rows(structures).owners
        return np.arange(len(structures))

    def answers(self, structures: Structures) -> np.ndarray:
        """Which rows it is about."""
        return self.is_about(self.as_rows(structures))

    def is_about(self, structures: Structures) -> np.ndarray:
        """Which structures, or which whole sites."""
        covered, physics = self.target.covers(structures), BUNDLED.get(self.name)
        return covered & physics.applies(structures) if physics else covered

    def answer(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> Answer:
        """Predict for the rows of checked structures that it is about."""
        has_mixes = chunk.is_disordered.any() or (chunk.occupancies[:, 1:] > 0).any()
        if self.domain.averages_disorder and has_mixes and self.answers(chunk).any():
            return Answer(*_average_answers(self, chunk, cache, n_jobs))
        return self.answer_as_is(chunk, cache, n_jobs)

    def answer_as_is(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> Answer:
        """With an averaged atom on each mixed site."""
        rows, classes = np.flatnonzero(self.is_about(chunk)), self.target.classes
        if not len(rows):
            empty = (np.empty((0, len(classes))),) if classes else (np.empty(0), np.empty((0, 2)))
            return Answer(Prediction(*empty), np.empty(0, object))
        sites = rows if self.target.per_site else None
        features, places = self.featurizer.describe(chunk, sites, n_jobs, cache)
        if sites is None and len(rows) < len(chunk):
            chunk, features, places = chunk[rows], features.take(rows), np.arange(len(rows))
        is_plain = self.ensemble.transform.size == "none"
        sizes = np.ones((len(features), 3)) if is_plain else measure_sizes(chunk)
        prediction = self.ensemble.predict(features, sizes)
        if self.domain.measured is not None:
            prediction = self.domain.measured.widen(prediction, chunk, self.inputs)
        if self.ensemble.refinement is not None:
            prediction = refine(self.ensemble.refinement, prediction, chunk, n_jobs)
        owners = np.empty(len(features), np.int64)
        owners[places] = np.arange(len(rows)) if sites is None else chunk.owners[sites]
        notes = self.domain.row_notes(chunk, owners, features)
        return Answer(prediction.take(places), notes[places])

    def tabulate(self, chunk: Structures, causes: dict[int, str], answer: Answer) -> Columns:
        """A table of every row, blank for the structures in `causes` and where it has no answer."""
        target, owners, usable = self.target, self.owners(chunk), np.ones(len(chunk), bool)
        usable[list(causes)] = False
        rows = self.as_rows(chunk)
        answered = usable[owners] & self.is_about(rows)
        notes = self.domain.structure_notes(chunk)
        for each in self.inputs:
            each.mark(each.read(chunk), notes)
        notes[list(causes)] = list(causes.values())
        notes = notes[owners]
        notes[usable[owners] & ~target.covers(rows)] = (
            "the model learned from the sites of other elements"
        )
        for text in sorted(set(answer.notes) - {""}):
            add_note(notes, np.flatnonzero(answered)[answer.notes == text], text)
        if target.per_site:
            unlabelled = is_among(rows.numbers, self.domain.unlabelled_elements)
            add_note(notes, answered & unlabelled, "no site of this element had a label")
        if rows is chunk:
            columns = name_rows(chunk, np.arange(len(notes)) if target.per_site else None)
        else:
            columns = name_split_sites(chunk)
        columns |= input_columns(self.inputs, chunk, owners)
        found = prediction_columns(target, answer.prediction) | (answer.columns or {})
        for key, values in found.items():
            columns[key] = np.full(len(notes), None if values.dtype == object else np.nan)
            columns[key][answered] = values
        if physics := BUNDLED.get(self.name):
            columns |= physics.annotate(chunk, columns, notes, usable)
        return columns | {"note": notes}


def _average_answers(
    model: Predictor, chunk: Structures, cache: Cache, n_jobs: int | None
) -> tuple[Prediction, np.ndarray]:
    """The answers for ordered cells, as those for the structures that they stand for."""
    arranged, rows = arrange(chunk, cache), np.flatnonzero(model.answers(chunk))
    with arranged.blaming_parents():
        (values, intervals), own_notes, _ = model.answer_as_is(
            arranged.cells, arranged.cache, n_jobs
        )
    answered = np.flatnonzero(model.is_about(arranged.cells))
    means = arranged.site_means if model.target.per_site else arranged.structure_means
    means = means[rows][:, answered]
    totals = means.sum(axis=1)
    means = scipy.sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ means
    notes = _common_notes(means, own_notes)
    add_note(notes, model.domain.has_seen(chunk)[model.owners(chunk)[rows]], SEEN)
    notes[totals == 0] = TOO_RARE
    if intervals is None:  # classes, of which none is favoured where there is no answer
        return Prediction(means @ values + (totals == 0)[:, None] / values.shape[1]), notes
    if model.ensemble.transform.size != "none":  # a supercell has more atoms than its structure
        theirs, own = map(measure_sizes, (arranged.cells, chunk))
        ratios = model.ensemble.transform.divisors(own[arranged.parents] / theirs)[answered]
        values, intervals = values * ratios, intervals * ratios[:, None]
    found = Prediction(means @ values, means @ intervals)
    found = add_spread(found, measure_spread(means, values), model.ensemble.floor)
    found.put(totals == 0, BLANK)
    return found, notes


def _common_notes(means: scipy.sparse.csr_array, notes: np.ndarray) -> np.ndarray:
    """Those that hold for at least half of each mean, and do not depend on the exact formula."""
    distinct, places = np.unique(notes, return_inverse=True)
    parts = [note.split("; ") for note in distinct]
    common = np.full(means.shape[0], "", object)
    for text in sorted({text for some in parts for text in some} - {"", SEEN}):
        holds = np.array([text in some for some in parts], np.float64)[places]
        add_note(common, means @ holds >= 0.5, text)
    return common
