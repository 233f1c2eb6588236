"""`magnetization` and `site-moment`, which share their networks."""

from dataclasses import dataclass

import numpy as np

from orbifield.learning.data.targets import is_among
from orbifield.learning.disorder.arrangements import add_spread
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.flags import Flag, Level
from orbifield.learning.model.answer import Answer
from orbifield.learning.model.predictor import TOO_RARE, as_rows
from orbifield.properties.bond_features import NetworkFeatures
from orbifield.properties.magnetism.chemistry import TESLA, fractions_by_number
from orbifield.properties.magnetism.moments import net_moments, site_moments
from orbifield.properties.magnetism.spins import Sums
from orbifield.properties.network_model import VACUUM, NetworkModel
from orbifield.structures import Structures
from orbifield.structures.composition import formula_units
from orbifield.structures.elements import FAMILIES

OPEN_4F = FAMILIES["lanthanides"][1:-1]
SPIN_ONLY = Flag(Level.CAUTION, "spin only: an actinide's orbital moment opposes it")
BESIDE_VACUUM = Flag(Level.UNSEEN, f"{VACUUM}, unlike training")


@dataclass(repr=False, kw_only=True)
class MagnetizationModel(NetworkModel):
    """The net moment in tesla, at the volume that the crystal would relax to."""

    def _complete(self, answer: Answer, chunk: Structures, features: NetworkFeatures) -> Answer:
        fractions, tesla = fractions_by_number(chunk), TESLA / features["relaxed_volume"]
        spins = _times(_widen(answer.prediction, features), 1 / tesla)
        moment, of_4f, marks = net_moments(fractions, spins, Sums.of(features.named))
        has_actinide = fractions[:, FAMILIES["actinides"][2:]].sum(axis=1) > 0
        answer.flags.add_each(marks | {SPIN_ONLY: has_actinide})
        atoms = chunk.n_atoms / formula_units(chunk)
        extras = {
            "muB_per_formula": moment.value * atoms,
            "muB_4f_per_formula": of_4f * atoms,
            "volume_per_atom": features["relaxed_volume"].copy(),
        }
        return Answer(_times(moment, tesla), answer.flags, extras)


@dataclass(repr=False, kw_only=True)
class SiteMomentModel(NetworkModel):
    def _complete(self, answer: Answer, chunk: Structures, features: NetworkFeatures) -> Answer:
        found, rows = (
            Answer(_widen(answer.prediction, features), answer.flags),
            as_rows(self, chunk),
        )
        found.flags.add(is_among(rows.numbers, FAMILIES["actinides"]), SPIN_ONLY)
        found.flags.add(features.has_vacuum, BESIDE_VACUUM)
        if len(sites := np.flatnonzero(is_among(rows.numbers, OPEN_4F))):
            fractions = fractions_by_number(chunk)[rows.owners[sites]]
            sizes, sums = found.prediction.take(sites), Sums.of(features.take(sites).named)
            own, marks = site_moments(rows.numbers[sites], fractions, sizes, sums)
            found.prediction.put(sites, own)
            found.flags.add_each({flag: sites[marked] for flag, marked in marks.items()})
        found.withdraw(found.is_blank, TOO_RARE)
        return found


def _widen(spins: Prediction, features: NetworkFeatures) -> Prediction:
    """Each network was held out alone, so their disagreement is not calibrated: it is a floor."""
    assert spins.interval is not None
    least = np.maximum(spins.interval[:, 1] - spins.value, features["disagreement"])
    found = Prediction(spins.value, (spins.value[:, None] + np.outer(least, [-1, 1])).clip(0))
    return add_spread(found, features["moment_spread"], floor=0.0)


def _times(found: Prediction, factors: np.ndarray) -> Prediction:
    assert found.interval is not None
    return Prediction(found.value * factors, found.interval * factors[:, None])
