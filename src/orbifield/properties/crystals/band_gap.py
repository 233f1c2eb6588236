"""`band-gap`: the gap at the HSE06 level, that at the PBE level, and the chance of a metal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from orbifield.learning.flags import Flag, Level
from orbifield.learning.model.answer import Answer
from orbifield.properties.bond_features import NetworkFeatures
from orbifield.properties.crystals.relaxation import GAINS
from orbifield.properties.network_model import NetworkModel
from orbifield.structures import Structures

CORRELATED = Flag(Level.CAUTION, "DFT often misses the gap of such a d or f compound")
DOUBTFUL = Flag(Level.CAUTION, "it may well be a metal")
CLOSED_GAP = 0.1  # eV, over which a predicted gap goes from closed to open
SMALL_GAP = 0.3  # eV; a wider gap is only a little more evidence against a metal


@dataclass(repr=False, kw_only=True)
class BandGapModel(NetworkModel):
    """The network's gaps go on below zero for metals. `odds` weighs `metal_evidence`."""

    odds: np.ndarray

    def _complete(self, answer: Answer, chunk: Structures, features: NetworkFeatures) -> Answer:
        gaps, intervals = answer.prediction
        assert intervals is not None
        chances = expit(metal_evidence(features) @ self.odds)
        is_metal = (chances > 0.5) | (gaps == 0)
        gaps[is_metal] = 0
        intervals[is_metal | (chances > 0.1), 0] = 0
        salt = features["3d_oxide"] + features["halide"] + features["oxide"] * features["f_element"]
        answer.flags.add(is_metal & (salt > 0.5), CORRELATED)
        answer.flags.add(~is_metal & (chances > 1 / 3), DOUBTFUL)
        pbe = features["pbe_gap"] / GAINS["pbe_gap"]
        answer.extras.update(pbe=pbe.clip(0, gaps), p_metal=chances)  # PBE's gap is the narrower
        return answer


def metal_evidence(features: NetworkFeatures) -> np.ndarray:
    """A constant, the HSE06 gap with its tails drawn in, the log odds of a metal with PBE, and
    whether it is an intermetallic with no PBE gap, where HSE06 hardly ever opens one.
    """
    hse, pbe = (features[name] / GAINS[name] for name in ("hse_gap", "pbe_gap"))
    is_closed = features["intermetallic"] * (1 - np.tanh(pbe / CLOSED_GAP)) / 2
    log_odds = features["metal"] / GAINS["metal"]
    return np.column_stack([np.ones(len(hse)), np.arcsinh(hse / SMALL_GAP), log_odds, is_closed])
