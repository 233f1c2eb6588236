"""Whether a pretrained network would recall the labels, and so flatter every score."""

import numpy as np

from orbifield.estimators.features import TrainingRows
from orbifield.estimators.inputs import as_columns
from orbifield.estimators.network.element_network import ElementNetwork
from orbifield.estimators.network.pretrained import read_pretrained
from orbifield.estimators.network.site_network import SiteNetwork
from orbifield.learning.ensemble.trial import hold_out_groups, plain_kernel, trial_rows

LEAST_SEEN, FEWEST_SEEN = 0.2, 5  # a smaller share of the rows cannot move a score much
OUTPUT_WEIGHT = 5.0

Network = type[SiteNetwork | ElementNetwork]


def would_recall(network: Network, rows: TrainingRows, hashes: np.ndarray, n_classes: int) -> bool:
    """Whether the network was pretrained on this property, of many of these compounds.

    The sign of that is that an output cuts the error of a plain kernel model. That finds a
    property under any name, unit or offset, and as classes. `rows.y` is after the target transform.
    """
    least = read_pretrained(network.source).least_gains[:, int(n_classes > 0)]
    return bool((_measure_gains(network, rows, hashes, n_classes) > least).any())


def _measure_gains(
    network: Network, rows: TrainingRows, hashes: np.ndarray, n_classes: int
) -> np.ndarray:
    """For each output, the share of the error that it removes on the rows whose label it saw."""
    has_seen = read_pretrained(network.source).has_seen(hashes)
    gains, (kinds, places) = np.zeros(len(has_seen)), np.unique(has_seen, False, True, axis=0)
    for kind, seen in enumerate(map(np.flatnonzero, kinds)):
        if len(seen) >= max(LEAST_SEEN * len(hashes), FEWEST_SEEN):
            sample, own = rows.take(seen[trial_rows(rows.groups[seen])]), places.ravel() == kind
            outputs = network.frozen().describe(sample.features)[0][:, own]
            gains[own] = _compare(outputs, sample, n_classes)
    return gains


def _compare(outputs: np.ndarray, rows: TrainingRows, n_classes: int) -> np.ndarray:
    targets = as_columns(rows.y, n_classes)

    def error(kernel: np.ndarray) -> float:
        held_out = hold_out_groups(kernel, targets, rows.groups)
        return float(np.abs(held_out - targets).mean(axis=(1, 2)).min())

    plain = plain_kernel(rows.features.table)
    told = [error(plain + OUTPUT_WEIGHT * plain_kernel(each[:, None])) for each in outputs.T]
    return 1 - np.array(told) / (error(plain) + 1e-300)
