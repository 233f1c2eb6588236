"""`magnetization` and `site-moment`, which share their networks with `magnetic-order`.

Those saved in format 2 have no `order`. They take the spins as the networks give them.
"""

from dataclasses import dataclass

import numpy as np

from orbifield.learning.data.featurizers import Cache
from orbifield.learning.data.targets import is_among
from orbifield.learning.disorder.arrangements import add_spread
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.flags import Flag, Level
from orbifield.learning.model.answer import Answer
from orbifield.learning.model.predictor import TOO_RARE, as_rows
from orbifield.properties.bond_features import NetworkFeatures
from orbifield.properties.magnetism.cells import examine
from orbifield.properties.magnetism.chemistry import TESLA
from orbifield.properties.magnetism.moments import Net, net_moments, site_moments
from orbifield.properties.magnetism.order.models import (
    DOUBT,
    LIKELY,
    OrderModel,
    flag_doubt,
    order_chances,
)
from orbifield.properties.magnetism.order.trees import FM
from orbifield.properties.magnetism.rare_earths import Shells, find_shells
from orbifield.properties.magnetism.signs import arrange_spins, find_signs
from orbifield.properties.magnetism.spins import Sums
from orbifield.properties.magnetism.valence import find_valences
from orbifield.properties.network_model import VACUUM, NetworkModel
from orbifield.structures import Structures
from orbifield.structures.composition import element_fractions, formula_units
from orbifield.structures.elements import FAMILIES

OPEN_4F = FAMILIES["lanthanides"][1:-1]
SPIN_ONLY = Flag(Level.CAUTION, "spin only: an actinide's orbital moment opposes it")
BESIDE_VACUUM = Flag(Level.UNSEEN, f"{VACUUM}, unlike training")
LEAST_NOTED = 0.2  # μB; a site with more is told of an order that gives no net moment


@dataclass(repr=False, kw_only=True)
class MagnetizationModel(NetworkModel):
    """The net moment in tesla, at the volume that the crystal would relax to."""

    order: OrderModel | None

    def _describe(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> NetworkFeatures:
        features = super()._describe(chunk, cache, n_jobs)
        if self.order is None:
            return features
        found = examine(self.order.featurizer.spins, chunk, n_jobs, cache)
        chances = order_chances(self.order, chunk, cache, n_jobs)
        return features.with_values(chances=chances, sublattices=arrange_spins(found))

    def _complete(self, answer: Answer, chunk: Structures, features: NetworkFeatures) -> Answer:
        fractions, tesla = element_fractions(chunk), TESLA / features["relaxed_volume"]
        spins = _times(_widen(answer.prediction, features), 1 / tesla)
        known = fractions, _shells(fractions), spins, Sums.of(features.named)
        net = net_moments(*known)
        extras = {"if_ferromagnetic": net.moment.value * tesla}
        if self.order is not None:
            net = _obey(net_moments(*known, features["sublattices"]), features["chances"])
            extras["p_FM"] = features["chances"][:, FM].copy()
            flag_doubt(answer.flags, features["chances"])
        has_actinide = fractions[:, FAMILIES["actinides"][2:]].sum(axis=1) > 0
        answer.flags.add_each(net.marks | {SPIN_ONLY: has_actinide & (net.moment.value > 0)})
        atoms = chunk.n_atoms / formula_units(chunk)
        extras |= {
            "muB_per_formula": net.moment.value * atoms,
            "muB_4f_per_formula": net.of_4f * atoms,
            "volume_per_atom": features["relaxed_volume"].copy(),
        }
        return Answer(_times(net.moment, tesla), answer.flags, extras)


@dataclass(repr=False, kw_only=True)
class SiteMomentModel(NetworkModel):
    order: OrderModel | None

    def _describe(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> NetworkFeatures:
        features = super()._describe(chunk, cache, n_jobs)
        if self.order is None:
            return features
        spins = self.order.featurizer.spins
        sums = Sums.of(spins.describe_rows(chunk, n_jobs, cache).named)
        likeliest = order_chances(self.order, chunk, cache, n_jobs).argmax(axis=1)
        signs = find_signs(examine(spins, chunk, n_jobs, cache), sums, likeliest)
        return features.with_values(sign=signs, order=likeliest[as_rows(self, chunk).owners])

    def _complete(self, answer: Answer, chunk: Structures, features: NetworkFeatures) -> Answer:
        found, rows = (
            Answer(_widen(answer.prediction, features), answer.flags),
            as_rows(self, chunk),
        )
        found.flags.add(is_among(rows.numbers, FAMILIES["actinides"]), SPIN_ONLY)
        found.flags.add(features.has_vacuum, BESIDE_VACUUM)
        if len(sites := np.flatnonzero(is_among(rows.numbers, OPEN_4F))):
            shells, sizes = _shells(element_fractions(chunk)), found.prediction.take(sites)
            own, marks = site_moments(rows.numbers[sites], rows.owners[sites], shells, sizes)
            found.prediction.put(sites, own)
            found.flags.add_each({flag: sites[marked] for flag, marked in marks.items()})
        if self.order is not None:
            found.extras["sign"] = features["sign"].copy()
            has_moment = found.prediction.value > LEAST_NOTED
            for order, why in LIKELY.items():
                found.flags.add(has_moment & (features["order"] == order), Flag(Level.INFO, why))
        found.withdraw(found.is_blank, TOO_RARE)
        return found


def _obey(net: Net, chances: np.ndarray) -> Net:
    """From the moment of a ferro- or ferrimagnet to that of the likeliest order."""
    assert net.moment.interval is not None
    likeliest = chances.argmax(axis=1)
    is_magnet, is_open = likeliest == FM, chances[:, [FM]] > [1 - DOUBT, DOUBT]
    marks = {Flag(Level.INFO, why): likeliest == order for order, why in LIKELY.items()}
    return net._replace(
        moment=Prediction(net.moment.value * is_magnet, net.moment.interval * is_open),
        of_4f=np.where(is_magnet, net.of_4f, 0),
        marks=marks | {flag: rows & is_magnet for flag, rows in net.marks.items()},
    )


def _shells(fractions: np.ndarray) -> Shells:
    return find_shells(fractions, find_valences(fractions))


def _widen(spins: Prediction, features: NetworkFeatures) -> Prediction:
    """Each network was held out alone, so their disagreement is not calibrated: it is a floor."""
    assert spins.interval is not None
    least = np.maximum(spins.interval[:, 1] - spins.value, features["disagreement"])
    found = Prediction(spins.value, (spins.value[:, None] + np.outer(least, [-1, 1])).clip(0))
    return add_spread(found, features["moment_spread"], floor=0.0)


def _times(found: Prediction, factors: np.ndarray) -> Prediction:
    assert found.interval is not None
    return Prediction(found.value * factors, found.interval * factors[:, None])
