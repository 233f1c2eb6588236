"""A model's answers for ordered cells, as its answers for the structures that they stand for."""

from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse

from orbifield.learning.data.featurizers import Cache
from orbifield.learning.disorder.arrangements import add_spread, arrange, measure_spread
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.ensemble.transform import measure_sizes
from orbifield.learning.model.domain import SEEN
from orbifield.learning.notes import add_note
from orbifield.structures import Structures

if TYPE_CHECKING:
    from orbifield.learning.model.predictor import Predictor

TOO_RARE = "no answer: too few of its atoms to place in so large a cell"


def average_answers(
    model: "Predictor", chunk: Structures, cache: Cache, n_jobs: int | None
) -> tuple[Prediction, np.ndarray]:
    """The prediction and the notes of each row that the model answers for."""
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
    for array in found:
        array[totals == 0] = np.nan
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
