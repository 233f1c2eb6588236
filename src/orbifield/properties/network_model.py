"""A model that reads bond networks, and has no answer for what they cannot know."""

from dataclasses import dataclass

import numpy as np

from orbifield.learning.data.featurizers import Cache
from orbifield.learning.flags import Flag, Level
from orbifield.learning.model.answer import Answer
from orbifield.learning.model.domain import find_other_elements
from orbifield.learning.model.model import Model
from orbifield.learning.model.predictor import row_owners
from orbifield.properties.bond_features import BondFeaturizer, NetworkFeatures
from orbifield.structures import Structures

VACUUM = "it is a slab, or its cell is mostly vacuum"
UNSURE = Flag(Level.CAUTION, "the network is very unsure what this cell relaxes to")


@dataclass(repr=False, kw_only=True)
class NetworkModel(Model):
    """A subclass adds its physics in `_complete`."""

    featurizer: BondFeaturizer

    def _answer(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> Answer:
        features = self._describe(chunk, cache, n_jobs)
        prediction = self.ensemble.predict(features, np.ones((len(features), 3)))
        flags = self.domain.flag_rows(chunk, row_owners(self, chunk), features)
        flags.add(self.featurizer.is_unsure(features), UNSURE)
        answer = self._complete(Answer(prediction, flags), chunk, features)
        if not self.target.per_site:
            answer.withdraw(features.has_vacuum, Flag(Level.BLANK, f"no answer: {VACUUM}"))
            for index, symbols in find_other_elements(chunk, self.domain.elements).items():
                why = f"no answer: the training data has too little {symbols[-1]}"
                answer.withdraw([index], Flag(Level.BLANK, why))
        return answer

    def _describe(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> NetworkFeatures:
        """A subclass may add named values for `_complete`."""
        return self.featurizer.describe_rows(chunk, n_jobs, cache)

    def _complete(self, answer: Answer, chunk: Structures, features: NetworkFeatures) -> Answer:
        """From what the ensemble says to the model's answer. `features` must stay unchanged."""
        return answer
