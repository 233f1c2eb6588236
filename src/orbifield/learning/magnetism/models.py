"""`magnetization` and `site-moment`, which share their networks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from orbifield.learning.bundled.chemistry import TESLA, fractions_by_number
from orbifield.learning.data.featurizers import Cache
from orbifield.learning.data.targets import is_among
from orbifield.learning.disorder.arrangements import add_spread
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.magnetism.moments import Marks, net_moments, site_moments
from orbifield.learning.magnetism.spins import Spins, Sums
from orbifield.learning.model.predictor import TOO_RARE, Answer
from orbifield.learning.notes import add_note
from orbifield.learning.stability.models import VACUUM, RelaxedModel
from orbifield.structures import Structures
from orbifield.structures.composition import formula_units
from orbifield.structures.elements import FAMILIES

OPEN_4F = FAMILIES["lanthanides"][1:-1]
SPIN_ONLY = "spin only: an actinide's orbital moment opposes it"
EXTRA_COLUMNS = ("muB_per_formula", "muB_4f_per_formula", "volume_per_atom")


@dataclass(repr=False, kw_only=True)
class SpinModel(RelaxedModel):
    featurizer: Any  # a SpinFeaturizer

    def _read(
        self, chunk: Structures, cache: Cache, n_jobs: int | None
    ) -> tuple[Spins, Prediction, np.ndarray]:
        """The features, the DFT spins with their intervals, and the notes."""
        features = self.featurizer.describe_rows(chunk, n_jobs, cache)
        value, interval = self.ensemble.predict(features, np.ones((len(features), 3)))
        assert interval is not None
        # Each network was held out alone, so their disagreement is not calibrated: it is a floor.
        least = np.maximum(interval[:, 1] - value, features.disagreement)
        found = Prediction(value, (value[:, None] + np.outer(least, [-1, 1])).clip(0))
        notes = self.domain.row_notes(chunk, self.owners(chunk), features)
        return features, add_spread(found, features.spread, floor=0.0), notes


@dataclass(repr=False, kw_only=True)
class MagnetizationModel(SpinModel):
    """The net moment in tesla, at the volume that the crystal would relax to."""

    def answer(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> Answer:
        if not len(chunk):
            empty = super().answer(chunk, cache, n_jobs)
            return empty._replace(columns=dict.fromkeys(EXTRA_COLUMNS, np.empty(0)))
        features, spins, notes = self._read(chunk, cache, n_jobs)
        fractions, tesla = fractions_by_number(chunk), TESLA / features.volumes
        moment, of_4f, marks = net_moments(
            fractions, _times(spins, 1 / tesla), Sums(*features.sums.T)
        )
        has_actinide = fractions[:, FAMILIES["actinides"][2:]].sum(axis=1) > 0
        _mark(notes, marks | {SPIN_ONLY: has_actinide})
        atoms = chunk.n_atoms / formula_units(chunk)
        extra = moment.value * atoms, of_4f * atoms, features.volumes.copy()
        found = Answer(_times(moment, tesla), notes, dict(zip(EXTRA_COLUMNS, extra, strict=True)))
        return self._blank(found, chunk, features.has_vacuum)


@dataclass(repr=False, kw_only=True)
class SiteMomentModel(SpinModel):
    def answer(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> Answer:
        if not len(chunk):
            return super().answer(chunk, cache, n_jobs)
        features, found, notes = self._read(chunk, cache, n_jobs)
        rows = self.as_rows(chunk)
        is_actinide = is_among(rows.numbers, FAMILIES["actinides"])
        _mark(notes, {SPIN_ONLY: is_actinide, f"{VACUUM}, unlike training": features.has_vacuum})
        if len(sites := np.flatnonzero(is_among(rows.numbers, OPEN_4F))):
            fractions = fractions_by_number(chunk)[rows.owners[sites]]
            sums = Sums(*features.sums[sites].T)
            own, marks = site_moments(rows.numbers[sites], fractions, found.take(sites), sums)
            found.put(sites, own)
            _mark(notes, {text: sites[marked] for text, marked in marks.items()})
        notes[np.isnan(found.value)] = TOO_RARE
        return Answer(found, notes)


def _times(found: Prediction, factors: np.ndarray) -> Prediction:
    assert found.interval is not None
    return Prediction(found.value * factors, found.interval * factors[:, None])


def _mark(notes: np.ndarray, marks: Marks) -> None:
    for text, rows in marks.items():
        add_note(notes, rows, text)
