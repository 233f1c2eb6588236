"""A plain kernel model on a sample of the rows, for quick choices before the real fit."""

from typing import Any

import numpy as np

from orbifield.estimators.base import column_scales
from orbifield.estimators.distances import distances_between
from orbifield.estimators.inputs import sample_groups
from orbifield.estimators.kernels.closed_form import GroupBlocks, factorise
from orbifield.estimators.kernels.relevance import matern

TRIAL_ROWS = 800
NOISES = (1e-4, 1e-2, 1.0)


def trial_rows(groups: np.ndarray) -> np.ndarray:
    return sample_groups(groups, TRIAL_ROWS, np.random.default_rng(0))


def plain_kernel(table: Any) -> np.ndarray:
    centred = table - table.mean(axis=0)
    scaled = centred * column_scales(centred)
    distances = distances_between(scaled, scaled)
    distances *= 0.5 / (distances.mean() or 1.0)
    return matern(distances)[0]


def hold_out_groups(kernel: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(noises, rows, targets): each row's prediction by a model without its group."""
    blocks, centred = GroupBlocks(groups), targets - targets.mean(axis=0)
    factors = (factorise(kernel.copy(), noise) for noise in NOISES)
    return targets - np.array([blocks.residuals(factor, centred) for factor in factors])
