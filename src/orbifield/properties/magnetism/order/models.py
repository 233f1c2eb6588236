"""`magnetic-order`, and the two temperatures that obey it."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from orbifield.learning.data.featurizers import Cache, compute_once
from orbifield.learning.ensemble.calibration import sharpen
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.flags import Flag, Flags, Level
from orbifield.learning.model.answer import Answer
from orbifield.learning.model.model import Model
from orbifield.properties.alloys import is_austenite
from orbifield.properties.magnetism.chemistry import can_be_magnetic
from orbifield.properties.magnetism.order.doping import (
    DILUTE,
    HOLE_DOPED,
    STILL_ORDERED,
    find_unordered,
)
from orbifield.properties.magnetism.order.featurizer import OrderFeaturizer
from orbifield.properties.magnetism.order.trees import AFM, FM, NM, PACKING_RULE, EvidenceTrees
from orbifield.properties.magnetism.order.uranium import NO_MOMENT, has_no_moment, has_uranium
from orbifield.structures import Structures
from orbifield.structures.composition import element_fractions

DOUBT = 0.05  # an order with a greater chance falls within a 90% interval
UNSURE = 0.8  # under this chance of the likeliest answer, the user is cautioned
# The chances are calibrated on new compounds, and so too modest for a formula whose order was
# learned. A power of 3 would fit the labels best, but some are wrong, most of all for uranium.
LEARNED_SHARPNESS = 2.0
LIKELY = {AFM: "likely an antiferromagnet", NM: "likely no magnetic order"}
# Such a blank is the right answer, and so no caution.
NO_POINT = {order: Flag(Level.INFO, f"no answer: {why}") for order, why in LIKELY.items()}
IN_DOUBT = Flag(Level.CAUTION, "its magnetic order is in doubt")
CLOSE_PACKED = Flag(Level.INFO, "a close-packed alloy with too few d electrons for a ferromagnet")
AUSTENITE = Flag(Level.BLANK, "no answer: training had no Néel point of an austenitic alloy")
AS_CURIE, AS_NEEL = Flag(Level.INFO, "a Curie point"), Flag(Level.INFO, "a Néel point")


@dataclass(repr=False, kw_only=True)
class OrderModel(Model):
    """`magnetic-order`; and `uranium-order`, which is the same with PM for NM."""

    featurizer: OrderFeaturizer

    def _answer(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> Answer:
        features = self.featurizer.describe(chunk, None, n_jobs, cache)[0]
        flags = self.domain.flag_rows(chunk, np.arange(len(chunk)), features)
        flags.add(features.table[:, PACKING_RULE] > 0.5, CLOSE_PACKED)
        for rule, holds in _find_rules(chunk, cache).items():
            flags.replace(holds, rule)
        return Answer(Prediction(order_chances(self, chunk, cache, n_jobs).copy()), flags)


def order_chances(
    model: OrderModel, chunk: Structures, cache: Cache, n_jobs: int | None
) -> np.ndarray:
    """The probabilities of AFM, FM and NM for checked structures. All models share the array."""

    trees = cast(EvidenceTrees, model.ensemble.members[0])

    def find() -> np.ndarray:
        features = model.featurizer.describe(chunk, None, n_jobs, cache)[0]
        chances = model.ensemble.predict(features, np.ones((len(chunk), 3))).value
        is_learned = model.domain.has_seen(chunk) & ~has_uranium(chunk)
        chances[is_learned] = sharpen(chances[is_learned], LEARNED_SHARPNESS)
        rules, none = _find_rules(chunk, cache), np.arange(3) == NM
        is_doped = rules[HOLE_DOPED] | rules[DILUTE]
        chances[is_doped] = STILL_ORDERED * chances[is_doped] + (1 - STILL_ORDERED) * none
        chances[rules[NO_MOMENT]] = none
        return chances

    return compute_once(cache, ("order", model.featurizer.digest, trees.digest), find)


def _find_rules(chunk: Structures, cache: Cache) -> dict[Flag, np.ndarray]:
    """For each rule that takes the order away, whether it holds."""
    return compute_once(
        cache, "rules of order", lambda: find_unordered(chunk) | {NO_MOMENT: has_no_moment(chunk)}
    )


def flag_doubt(flags: Flags, chances: np.ndarray) -> None:
    """For a model to which it only matters whether a compound is a ferro- or ferrimagnet."""
    flags.add((chances[:, FM] > 1 - UNSURE) & (chances[:, FM] < UNSURE), IN_DOUBT)


@dataclass(repr=False, kw_only=True)
class CurieModel(Model):
    """Its own ensemble assumes a ferro- or ferrimagnet, and reads only the formula."""

    order: OrderModel

    def _answer(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> Answer:
        chances, assumed = (
            order_chances(self.order, chunk, cache, n_jobs),
            self._assuming(chunk, cache, n_jobs),
        )
        likeliest, answer = chances.argmax(axis=1), assumed[np.arange(len(chunk))]
        assert answer.prediction.interval is not None
        answer.prediction.interval[chances[:, FM] < 1 - DOUBT, 0] = 0
        flag_doubt(answer.flags, chances)
        for order in NO_POINT:
            answer.withdraw(likeliest == order, NO_POINT[order])
        is_possible = (likeliest != NM) | can_be_magnetic(element_fractions(chunk))
        value = np.where(is_possible, assumed.prediction.value, np.nan)
        return replace(answer, extras={"if_ferromagnetic": value, "p_FM": chances[:, FM].copy()})

    def _assuming(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> Answer:
        """`ordering-temperature` holds a copy of this model, which its calibration tells."""
        key = "curie", self.ensemble.weights.tobytes(), self.scores["mae"]
        return compute_once(cache, key, lambda: Model._answer(self, chunk, cache, n_jobs))


@dataclass(repr=False, kw_only=True)
class OrderingTemperatureModel(Model):
    """Its own ensemble gives the Néel point."""

    curie: CurieModel

    def _answer(self, chunk: Structures, cache: Cache, n_jobs: int | None) -> Answer:
        chances = order_chances(self.curie.order, chunk, cache, n_jobs)
        neel, curie = (
            super()._answer(chunk, cache, n_jobs),
            self.curie._assuming(chunk, cache, n_jobs),
        )
        likeliest, answer = chances.argmax(axis=1), neel[np.arange(len(chunk))]
        is_fm = likeliest == FM
        answer.prediction.put(is_fm, curie.prediction.take(is_fm))
        answer.flags.rows[is_fm] = curie.flags.rows[is_fm]
        # The interval spans that of each order that is not ruled out. Without order there is 0 K.
        ends = np.zeros((3, len(chunk), 2))
        ends[AFM], ends[FM] = neel.prediction.interval, curie.prediction.interval
        is_open = chances.T > DOUBT
        low, high = np.where(is_open, ends[..., 0], np.inf), np.where(is_open, ends[..., 1], 0)
        found = Prediction(answer.prediction.value, np.column_stack([low.min(0), high.max(0)]))
        answer.flags.add_each({AS_CURIE: is_fm, AS_NEEL: ~is_fm, IN_DOUBT: chances.max(1) < UNSURE})
        extras = {
            "if_ferromagnetic": curie.prediction.value.copy(),
            "if_antiferromagnetic": neel.prediction.value,
        }
        answer = Answer(found, answer.flags, extras)
        answer.withdraw(likeliest == NM, NO_POINT[NM])
        is_steel = is_austenite(element_fractions(chunk)) > 0.5
        answer.withdraw(is_steel & (likeliest == AFM), AUSTENITE)
        return answer
