"""Explanations by the spin networks, which were taught to answer with groups hidden."""

from typing import Any

import numpy as np

from orbifield.descriptors.fingerprint.bonds import GROUPS, blank_graph
from orbifield.explain.attribution.hiding import OTHERS, ROUNDING
from orbifield.explain.attribution.shapley import plan_coalitions
from orbifield.properties.bond_features import NetworkFeatures
from orbifield.properties.magnetism.chemistry import TESLA

SHELLS = "4f shells, by Hund's rules"
USUAL_VOLUME = 15.0  # Å³ an atom, for the baseline


class SpinAttribution:
    """Exact Shapley values of the groups, and shares for what is added to the networks' output."""

    def __init__(self, model: Any) -> None:
        self.featurizer = model.featurizer
        blank = self.featurizer.networks.run(blank_graph()).values
        size, spin = (blank[name].mean(axis=1).clip(0) for name in ("size", "spin"))
        is_site = model.target.per_site
        self.baseline = size if is_site else spin * TESLA / USUAL_VOLUME

    def split(self, features: NetworkFeatures, predicted: np.ndarray) -> list[dict[str, float]]:
        """The contributions for rows of one crystal."""
        plan, n = plan_coalitions(len(GROUPS)), len(features)
        copies = features.take(np.tile(np.arange(n), len(plan.present)))
        values = self.featurizer.hide(copies, plan.present.repeat(n, axis=0))["moment"].reshape(
            -1, n
        )
        values[~plan.present.any(axis=1)] = self.baseline
        whole = plan.present.all(axis=1)
        others = features["moment"] - values[whole][0]
        others[np.abs(others) < ROUNDING] = 0
        values[whole] = features["moment"] - others
        shares = np.vstack(
            [plan.weights @ values, others, (predicted - features["moment"]).round(12)]
        )
        return [dict(zip((*GROUPS, OTHERS, SHELLS), row, strict=True)) for row in shares.T.tolist()]
