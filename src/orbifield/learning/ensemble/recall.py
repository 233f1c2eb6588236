"""Whether a pretrained network would recall the labels, and so flatter every score."""

import numpy as np

from orbifield.estimators.features import TrainingRows
from orbifield.estimators.inputs import as_columns
from orbifield.estimators.network.element_network import ElementNetwork
from orbifield.estimators.network.pretrained import N_DFT_OUTPUTS, read_pretrained
from orbifield.estimators.network.site_network import SiteNetwork
from orbifield.learning.ensemble.trial import hold_out_groups, plain_kernel, trial_rows

LEAST_SEEN, FEWEST_SEEN = 0.2, 5  # a smaller share of the rows cannot move a score much
LEAST_GAIN, OUTPUT_WEIGHT = 0.3, 5.0


Network = type[SiteNetwork | ElementNetwork]


def would_recall(network: Network, rows: TrainingRows, hashes: np.ndarray, n_classes: int) -> bool:
    """Whether the network was pretrained on many of these compounds, and on this property.

    The sign of the second is that its outputs cut the error of a plain kernel model. That finds a
    property under any name, unit or offset, and as classes. `rows.y` is after the target transform.
    """
    seen = np.flatnonzero(read_pretrained(network.source).has_seen(hashes))
    if len(seen) < max(LEAST_SEEN * len(hashes), FEWEST_SEEN):
        return False
    sample = rows.take(seen[trial_rows(rows.groups[seen])])
    return _measure_gain(network, sample, n_classes) > LEAST_GAIN


def _measure_gain(network: Network, rows: TrainingRows, n_classes: int) -> float:
    """The share of the held-out error that the most telling output removes."""
    targets = as_columns(rows.y, n_classes)
    outputs = network.pretrained_outputs(rows.features)[:, :N_DFT_OUTPUTS]

    def error(kernel: np.ndarray) -> float:
        held_out = hold_out_groups(kernel, targets, rows.groups)
        return float(np.abs(held_out - targets).mean(axis=(1, 2)).min())

    plain = plain_kernel(rows.features.table)
    told = [error(plain + OUTPUT_WEIGHT * plain_kernel(each[:, None])) for each in outputs.T]
    return 1 - min(told) / (error(plain) + 1e-300)
