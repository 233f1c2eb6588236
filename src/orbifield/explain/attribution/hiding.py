"""Explanations by the relaxation networks, which were taught to answer with groups hidden."""

from typing import Any, cast

import numpy as np

from orbifield.descriptors.fingerprint.bonds import GROUPS, blank_graph
from orbifield.explain.attribution.shapley import plan_coalitions
from orbifield.learning.ensemble.ensemble import ask_members
from orbifield.learning.experiment import Experiment
from orbifield.properties.bond_features import NetworkFeatures
from orbifield.properties.network_model import NetworkModel
from orbifield.properties.readout import Readout

OTHERS = "other arrangements than the likeliest"  # which the groups are of, in a disordered cell
ROUNDING = 1e-5  # of single precision


class HidingAttribution:
    """Exact Shapley values of the groups, and a share for what is added to the networks' output."""

    def __init__(self, model: NetworkModel) -> None:
        self.model, transform = model, model.ensemble.transform
        self.terms = cast(Readout, model.ensemble.members[0]).terms
        self.is_volume = "log_volume" in self.terms
        self.start = np.log([model.ensemble.typical]) if self.is_volume else np.zeros(1)
        output, factor = next(iter(self.terms.items()))
        blank = model.featurizer.networks.run(blank_graph())
        self.unknowing = factor * blank.values[output].mean(axis=1) + self.start
        self.baseline = transform.unbend(self.unknowing)

    def split(self, features: NetworkFeatures) -> dict[str, float]:
        """The contributions for one crystal."""
        model, plan = self.model, plan_coalitions(len(GROUPS))
        copies = features.take(np.zeros(len(plan.present), np.int64))
        values = _ask(model, model.featurizer.hide(copies, plan.present))
        others = (_ask(model, features) - values[plan.present.all(axis=1)])[0]
        added = [factor * features[name][0] for name, factor in list(self.terms.items())[1:]]
        offset = sum(added) - self.start[0]
        shares = np.append(plan.weights @ values, [offset, others * (abs(others) > ROUNDING)])
        step = (_ask(model, features) - self.unknowing).item()
        shares[0] += step - shares.sum()  # a disordered cell is more than the arrangement hidden
        if self.is_volume:  # whose steps are those of its log
            shares *= self.baseline * (np.expm1(step) / step if step else 1.0)
        last = "volume at the usual bond lengths" if self.is_volume else "competing phases"
        return dict(zip((*GROUPS, last, OTHERS), shares.tolist(), strict=True))


def rises_when_hidden(model: NetworkModel, experiment: Experiment, rows: np.ndarray) -> np.ndarray:
    """(n_groups, n_rows): how much each row's error rises when one group is hidden."""
    features: Any = experiment.features.take(experiment.equivalents[rows])
    errors = []
    for kept in np.vstack([np.ones(len(GROUPS)), 1 - np.eye(len(GROUPS))]) > 0:
        hidden = model.featurizer.hide(features, np.tile(kept, (len(rows), 1)))
        values = model.ensemble.transform.unbend(_ask(model, hidden))
        errors.append(np.abs(values - experiment.dataset.y[rows]))
    return np.where(features.has_vacuum, 0.0, np.array(errors[1:]) - errors[0])


def _ask(model: NetworkModel, features: NetworkFeatures) -> np.ndarray:
    return model.ensemble.weights @ ask_members(model.ensemble.members, features, 0)[0]
