"""`stability`: the energy above a learned or an exact hull, and the chance of being on it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from orbifield.learning.data.targets import Target
from orbifield.learning.ensemble.calibration import COVERAGE
from orbifield.learning.ensemble.ensemble import Ensemble, Prediction
from orbifield.learning.flags import Flag, Level
from orbifield.learning.model.answer import Answer, Extra
from orbifield.learning.model.declaration import ChanceBelow
from orbifield.properties.bond_features import NetworkFeatures
from orbifield.properties.crystals.reference import lies_too_low, read_reference
from orbifield.properties.crystals.relaxation import RelaxationFeaturizer
from orbifield.properties.network_model import NetworkModel
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts

HOLE = 0.1  # eV/atom by which a reference's hull may lie above the learned one, besides its error
INCOMPLETE = Flag(Level.FAR, "the reference seems to lack stable phases of these elements")
TOO_LOW = Flag(Level.CAUTION, "the reference's competing phases lie unusually low: check them")
TOO_DEEP = Flag(Level.FAR, "so far below the hull that competing phases are probably missing")
SEARCHED = Flag(Level.INFO, "its chance allows for the luck of the search that found it")
FROM_SEARCH = "proposed"  # the `source` of such a phase
EVEN_CHANCE = 0.5
DECOMPOSITION = Extra("decomposition", "competing phases", "s", on_card=True)


@dataclass(repr=False, kw_only=True)
class StabilityModel(NetworkModel):
    """The signed distance to the hull. An exact hull has a calibration of its own.

    `odds` weighs `stability_evidence`, in one row for a new compound and in another for a known
    one: a known stable compound is itself on the hull, so that its distance is 0 and no less.
    """

    featurizer: RelaxationFeaturizer
    odds: np.ndarray
    deepest: float  # in eV/atom; a lower distance shows that the hull lacks phases
    known_floor: float  # a known formula's distance under this is an error, and adds no confidence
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.featurizer.reference and DECOMPOSITION not in self.declaration.extras:
            extras = (*self.declaration.extras, DECOMPOSITION)
            self.declaration = replace(self.declaration, extras=extras)

    def _complete(self, answer: Answer, chunk: Structures, features: NetworkFeatures) -> Answer:
        found = answer.prediction
        floored = Prediction(np.maximum(found.value, self.known_floor), found.interval)
        new, known = (
            expit(stability_evidence(each) @ odds)
            for each, odds in zip((found, floored), self.odds, strict=True)
        )
        is_known = self.domain.has_seen(chunk) * (1 - features["unrelaxed"].clip(0, 1))
        chances = (1 - is_known) * new + is_known * known
        answer.flags.add(answer.prediction.value < self.deepest, TOO_DEEP)
        answer.extras["p_stable"] = _doubt_if_too_deep(chances, answer)
        reference, learned = self.featurizer.reference, self.featurizer.hull
        if reference and learned:
            amounts = element_amounts(chunk)
            answer.extras["decomposition"] = reference.name(reference.hull.mixtures(amounts))
            expected, errors = learned.predict(amounts)
            answer.flags.add(features["hull"] > expected + HOLE + 4 * errors, INCOMPLETE)
            answer.flags.add(lies_too_low(features["hull"], expected, errors), TOO_LOW)
        return answer


def stability_evidence(prediction: Prediction) -> np.ndarray:
    """A constant, and the distance against its interval, with the errors' long tails drawn in."""
    assert prediction.interval is not None
    distances = np.arcsinh(4 * prediction.value / np.diff(prediction.interval)[:, 0])
    return np.column_stack([np.ones(len(distances)), distances])


def allow_for_search(answer: Answer, _: Target, batch: Structures, __: np.ndarray) -> None:
    """A phase from `phases` is the luckiest of many, so it gets no more than its chance there."""
    if {"source", "p_stable"} <= batch.info.keys():
        given = pd.to_numeric(batch.info["p_stable"], errors="coerce")
        rows = (batch.info["source"] == FROM_SEARCH) & (given < answer.extras["p_stable"])
        answer.extras["p_stable"][rows] = given[rows].clip(0)
        answer.flags.add(rows, SEARCHED)


def chance_below_hull(answer: Answer, limit: float, by_interval: ChanceBelow) -> np.ndarray:
    """The chance at the hull itself is calibrated apart, and bounds that at any other limit."""
    (values, intervals), stable = answer.prediction, answer.extras["p_stable"]
    assert intervals is not None
    # Luck moves the whole distribution, to where about that chance is left below the hull.
    odds = logit(stable.clip(1e-4, 1 - 1e-4)) / logit((1 + COVERAGE) / 2)
    luck = answer.flags.has(SEARCHED) * (-values - odds * np.diff(intervals)[:, 0] / 2).clip(0)
    chance = by_interval(Prediction(values + luck, intervals + luck[:, None]), limit)
    chance = stable if limit == 0 else (np.maximum if limit > 0 else np.minimum)(chance, stable)
    return _doubt_if_too_deep(chance, answer)


def _doubt_if_too_deep(chances: np.ndarray, answer: Answer) -> np.ndarray:
    return np.where(answer.flags.has(TOO_DEEP), np.minimum(chances, EVEN_CHANCE), chances)
