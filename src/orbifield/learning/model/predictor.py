"""What a model predicts with: which rows it answers for, its answers, and their flags."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from orbifield.descriptors.checks import without_failures
from orbifield.learning.data.featurizers import Cache, Featurizer, split_inputs
from orbifield.learning.data.inputs import Input
from orbifield.learning.data.targets import Target, is_among
from orbifield.learning.disorder.arrangements import add_spread, arrange, measure_spread
from orbifield.learning.ensemble.ensemble import Ensemble, Prediction
from orbifield.learning.ensemble.refinement import refine
from orbifield.learning.ensemble.transform import measure_sizes
from orbifield.learning.flags import Flag, Flags, Level
from orbifield.learning.model.answer import Answer
from orbifield.learning.model.declaration import Declaration
from orbifield.learning.model.domain import SEEN, Domain
from orbifield.learning.model.results import Predicted
from orbifield.structures import Structures
from orbifield.structures.disorder import split_sites

TOO_RARE = Flag(Level.BLANK, "no answer: too few of its atoms to place in so large a cell")
OTHER_ELEMENTS = Flag(Level.BLANK, "the model learned from the sites of other elements")
UNLABELLED = Flag(Level.CAUTION, "no site of this element had a label")

Caches = dict[Any, Any]  # of one chunk: a `Cache` for each set of structures that are left out


@dataclass(repr=False, kw_only=True)
class Predictor:
    """A row is a structure or, for a site target, a site.

    A model that averages over arrangements has a row for each element of a mixed site. A new kind
    of model overrides `_answer`.
    """

    target: Target
    featurizer: Featurizer
    ensemble: Ensemble
    domain: Domain
    name: str = ""
    declaration: Declaration = Declaration()  # noqa: RUF009 (it is frozen)

    @property
    def inputs(self) -> list[Input]:
        """The conditions, such as a temperature, that each row must come with."""
        return split_inputs(self.featurizer)[1]

    def _answer(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> Answer:
        """For the rows in its scope. The structures are checked, and each has such a row."""
        has_mixes = chunk.is_disordered.any() or (chunk.occupancies[:, 1:] > 0).any()
        if self.domain.averages_disorder and has_mixes:
            return _average_answers(self, chunk, cache, n_jobs)
        return _answer_as_given(self, chunk, cache, n_jobs)


def find_refusals(model: Predictor, structures: Structures) -> dict[int, str]:
    """Why the model refuses each structure that it does, by index."""
    return model.featurizer.find_failures(structures) | model.domain.find_failures(structures)


def in_scope(model: Predictor, structures: Structures) -> np.ndarray:
    """Which structures, or which whole sites, the model is about."""
    covered, scope = model.target.covers(structures), model.declaration.scope
    return covered & scope.applies(structures) if scope else covered


def as_rows(model: Predictor, structures: Structures) -> Structures:
    """The same structures, in which each site is one row of a model of sites."""
    splits = model.target.per_site and model.domain.averages_disorder
    return split_sites(structures) if splits else structures


def row_owners(model: Predictor, structures: Structures) -> np.ndarray:
    """Each row's structure."""
    if model.target.per_site:
        return as_rows(model, structures).owners
    return np.arange(len(structures))


def blank_answer(model: Predictor, n: int) -> Answer:
    return Answer.blank(n, model.target, model.declaration.extras)


def predict_chunk(
    model: Predictor, chunk: Structures, caches: Caches, n_jobs: int | None
) -> Predicted:
    """Models that leave out the same structures share what they compute, through `caches`."""
    rows, owners = as_rows(model, chunk), row_owners(model, chunk)
    is_wanted = in_scope(model, rows)
    unwanted = np.flatnonzero(np.bincount(owners, is_wanted, len(chunk)) == 0)
    left_out = dict.fromkeys(unwanted.tolist(), "") | find_refusals(model, chunk)

    def answer(usable: Structures) -> Answer:
        if not len(usable):
            return blank_answer(model, 0)
        return model._answer(usable, caches.setdefault(frozenset(left_out), {}), n_jobs)

    own = without_failures(answer, chunk, left_out)  # which may leave out more
    causes = {index: cause for index, cause in left_out.items() if cause}
    whole = blank_answer(model, len(owners))
    found = Predicted(
        *(model.declaration, model.target, model.inputs, chunk, rows is not chunk),
        *(owners, is_wanted, whole, causes),
    )
    _fill(found, model, rows, own)
    if model.declaration.amend:
        model.declaration.amend(whole, model.target, chunk, found.is_usable)
    return found


def _fill(found: Predicted, model: Predictor, rows: Structures, own: Answer) -> None:
    """Put in the model's `own` answer. A row that stays blank gets one flag, which says why."""
    chunk, whole, is_usable = found.structures, found.answer, found.is_usable[found.owners]
    flags = model.domain.flag_structures(chunk)
    for each in model.inputs:
        each.flag(each.read(chunk), flags)
    for index, cause in found.causes.items():
        flags.replace([index], Flag(Level.BLANK, cause))
    whole.flags = flags[found.owners]
    if scope := model.declaration.scope:
        why = Flag(Level.BLANK, f"no answer: {scope.otherwise}")
        whole.flags.replace(is_usable & ~found.in_scope, why)
    whole.flags.replace(is_usable & ~model.target.covers(rows), OTHER_ELEMENTS)
    answered = np.flatnonzero(is_usable & found.in_scope)
    whole.put(answered, own)
    if model.target.per_site:
        is_unlabelled = is_among(rows.numbers[answered], model.domain.unlabelled_elements)
        whole.flags.add(answered[is_unlabelled], UNLABELLED)
    whole.flags.rows[answered[own.is_blank]] = own.flags.rows[own.is_blank]


def _answer_as_given(
    model: Predictor, chunk: Structures, cache: Cache | None, n_jobs: int | None
) -> Answer:
    """With an averaged atom on each mixed site."""
    rows = np.flatnonzero(in_scope(model, chunk))
    if not len(rows):
        return blank_answer(model, 0)
    sites = rows if model.target.per_site else None
    features, places = model.featurizer.describe(chunk, sites, n_jobs, cache)
    if sites is None and len(rows) < len(chunk):
        chunk, features, places = chunk[rows], features.take(rows), np.arange(len(rows))
    is_plain = model.ensemble.transform.size == "none"
    sizes = np.ones((len(features), 3)) if is_plain else measure_sizes(chunk)
    prediction = model.ensemble.predict(features, sizes)
    if model.domain.measured is not None:
        prediction = model.domain.measured.widen(
            prediction, chunk, model.inputs, model.ensemble.floor
        )
    if model.ensemble.refinement is not None:
        prediction = refine(model.ensemble.refinement, prediction, chunk, n_jobs)
    owners = np.empty(len(features), np.int64)
    owners[places] = np.arange(len(rows)) if sites is None else chunk.owners[sites]
    return Answer(prediction, model.domain.flag_rows(chunk, owners, features))[places]


def _average_answers(
    model: Predictor, chunk: Structures, cache: Cache, n_jobs: int | None
) -> Answer:
    """The mean of the answers for each structure's ordered arrangements."""
    arranged, rows = arrange(chunk, cache), np.flatnonzero(in_scope(model, as_rows(model, chunk)))
    with arranged.blaming_parents():
        own = _answer_as_given(model, arranged.cells, arranged.cache_of_cells(cache), n_jobs)
    (values, intervals), answered = own.prediction, np.flatnonzero(in_scope(model, arranged.cells))
    means = arranged.site_means if model.target.per_site else arranged.structure_means
    means = means[rows][:, answered]
    totals = means.sum(axis=1)
    means = scipy.sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ means
    flags = Flags.none(len(rows))
    for flag in sorted(set(own.flags.distinct()) - {SEEN}, key=lambda flag: flag.text):
        flags.add(means @ (1.0 * own.flags.has(flag)) >= 0.5, flag)
    # An arrangement's formula is not exactly that of its structure.
    flags.add(model.domain.has_seen(chunk)[row_owners(model, chunk)[rows]], SEEN)
    if intervals is None:
        found = Answer(Prediction(means @ values), flags)
    else:
        if model.ensemble.transform.size != "none":  # a supercell has more atoms than its structure
            theirs, given = map(measure_sizes, (arranged.cells, chunk))
            ratios = model.ensemble.transform.divisors(given[arranged.parents] / theirs)[answered]
            values, intervals = values * ratios, intervals * ratios[:, None]
        mean, spread = Prediction(means @ values, means @ intervals), measure_spread(means, values)
        found = Answer(add_spread(mean, spread, model.ensemble.floor), flags)
    found.withdraw(totals == 0, TOO_RARE)
    return found
