"""Models of a crystal once it has relaxed: where they have no answer, and what stability adds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orbifield.learning.data.featurizers import Cache
from orbifield.learning.data.targets import is_among
from orbifield.learning.ensemble.ensemble import BLANK, Ensemble, Prediction
from orbifield.learning.model.model import Model
from orbifield.learning.model.predictor import Answer
from orbifield.learning.notes import Columns, add_note
from orbifield.learning.stability.reference import read_reference
from orbifield.learning.stability.relaxation import Relaxation, RelaxationFeaturizer
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts
from orbifield.structures.elements import SYMBOLS

NO_ANSWER = "no answer: "
VACUUM = "it is a slab, or its cell is mostly vacuum"
TOO_LITTLE = np.array([f"the training data has too little {s}" for s in SYMBOLS], object)
HOLE = 0.1  # eV/atom by which a reference's hull may lie above the learned one, besides its error


@dataclass(repr=False, kw_only=True)
class RelaxedModel(Model):
    featurizer: RelaxationFeaturizer

    def answer(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> Answer:
        if not len(chunk):
            return super().answer(chunk, cache, n_jobs)
        features, rows = self.featurizer.describe(chunk, None, n_jobs, cache)
        prediction = self.ensemble.predict(features, np.ones((len(chunk), 3)))
        notes = self.domain.row_notes(chunk, rows, features)
        columns = self._more_columns(chunk, features, prediction, notes)
        return self._blank(Answer(prediction, notes, columns), chunk, features.has_vacuum)

    def tabulate(self, chunk: Structures, causes: dict[int, str], answer: Answer) -> Columns:
        table = super().tabulate(chunk, causes, answer)
        is_blank = np.isnan(answer.prediction.value)
        rows = np.flatnonzero(~np.isin(self.owners(chunk), list(causes)))
        table["note"][rows[is_blank]] = answer.notes[is_blank]  # the others qualify an answer
        return table

    def _blank(self, found: Answer, chunk: Structures, has_vacuum: np.ndarray) -> Answer:
        """Take out the answers for what the networks cannot know, and say why."""
        causes = np.where(has_vacuum, VACUUM, "").astype(object)
        unknown = (chunk.occupancies > 0) & ~is_among(chunk.elements, self.domain.elements)
        causes[chunk.owners[unknown.nonzero()[0]]] = TOO_LITTLE[chunk.elements[unknown]]
        is_blank = causes != ""
        found.notes[is_blank] = NO_ANSWER + causes[is_blank]
        found.prediction.put(is_blank, BLANK)
        for values in (found.columns or {}).values():
            values[is_blank] = None
        return found

    def _more_columns(
        self, chunk: Structures, features: Relaxation, prediction: Prediction, notes: np.ndarray
    ) -> Columns:
        return {}


@dataclass(repr=False, kw_only=True)
class StabilityModel(RelaxedModel):
    """The signed distance to the hull. An exact hull has a calibration of its own.

    `odds` holds an intercept and a slope for a new compound, and for a known one: a known stable
    compound is itself on the hull, so that its distance is 0 and no less.
    """

    odds: np.ndarray
    exact_ensemble: Ensemble
    exact_odds: np.ndarray

    def with_reference(self, reference: Any) -> "StabilityModel":
        assert self.featurizer.hull is not None
        read = read_reference(reference, self.featurizer.hull, self.domain.elements)
        return replace(
            self,
            featurizer=replace(self.featurizer, reference=read),
            ensemble=self.exact_ensemble,
            odds=self.exact_odds,
        )

    def answer(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> Answer:
        found = super().answer(chunk, cache, n_jobs)
        if len(chunk):
            return found
        named = {"decomposition": np.empty(0, object)} if self.featurizer.reference else {}
        return found._replace(columns={"p_stable": np.empty(0)} | named)

    def _more_columns(
        self, chunk: Structures, features: Relaxation, prediction: Prediction, notes: np.ndarray
    ) -> Columns:
        logits = self.odds[:, 0] + np.outer(standard_distances(prediction), self.odds[:, 1])
        chances = 1 / (1 + np.exp(-logits))
        known = self.domain.has_seen(chunk) * (1 - features.unrelaxed)
        columns = {"p_stable": (1 - known) * chances[:, 0] + known * chances[:, 1]}
        reference, learned = self.featurizer.reference, self.featurizer.hull
        if reference and learned:
            amounts = element_amounts(chunk)
            columns["decomposition"] = reference.name(reference.hull.mixtures(amounts))
            expected, errors = learned.predict(amounts)
            is_high = features.hull > expected + HOLE + 4 * errors
            add_note(notes, is_high, "the reference seems to lack stable phases of these elements")
        return columns


def standard_distances(prediction: Prediction) -> np.ndarray:
    """Distances to the hull against their intervals, with the long tails of the errors drawn in."""
    assert prediction.interval is not None
    return np.arcsinh(4 * prediction.value / np.diff(prediction.interval)[:, 0])
