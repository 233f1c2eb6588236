"""Train one network on bond graphs, for several targets and for the size of its error in each."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from orbifield._threads import blas_threads
from orbifield.descriptors.fingerprint.bond_graph import BondGraph
from orbifield.estimators.network.bond_layers import BondPass, split_outputs
from orbifield.estimators.network.layers import Weights
from orbifield.estimators.network.optimiser import WhiteningOptimiser

WARM_UP_STEPS = 100
ERROR_WEIGHT = 0.02  # of learning a target's error, against learning the target


class Batch(NamedTuple):
    graph: BondGraph
    targets: np.ndarray  # (n, n_targets), NaN where unknown
    weights: np.ndarray  # of the same shape


class Schedule(NamedTuple):
    """The rate falls evenly to 0. The loss is quadratic for errors under a limit, and absolute
    above it. The limit falls too, since a smooth loss is quicker to learn.
    """

    steps: int
    rate: float
    decay: float
    limits: tuple[float, float]  # the first and the last
    held: int = 0  # of the steps, those before the rate and the limit begin to fall


def train_network(
    weights: Weights,
    batches: Iterable[Any],
    schedule: Schedule,
    loss_gradient: Callable[[BondPass, Any, float], np.ndarray] | None = None,
) -> None:
    """Fit in place. The outputs are the targets, and then the log of the mean error in each.

    Other outputs need their own `loss_gradient`, of a pass, a batch with a `graph`, and the limit.
    """
    loss_gradient = loss_gradient or _loss_gradient
    optimiser = WhiteningOptimiser(weights, schedule.decay)
    with blas_threads(1):
        for step, batch in zip(range(schedule.steps), batches, strict=False):
            done = max(step - schedule.held, 0) / (schedule.steps - schedule.held)
            run = BondPass(weights, batch.graph)
            pull = loss_gradient(run, batch, np.interp(done, (0, 1), schedule.limits))
            rate = schedule.rate * min((step + 1) / WARM_UP_STEPS, 1.002 - done)
            optimiser.step(run.gradients(pull), rate)


def absolute_loss_gradient(
    errors: np.ndarray, expected: np.ndarray, weights: np.ndarray, limit: float
) -> np.ndarray:
    """With respect to the values, and then to the logs of their `expected` errors."""
    of_values = errors / np.hypot(errors, limit)
    of_logs = ERROR_WEIGHT * np.maximum(1 - np.abs(errors) / expected, -4)  # Laplace's likelihood
    pull = np.hstack([weights * of_values, weights * of_logs]) / len(errors)
    return np.nan_to_num(pull).astype(np.float32)


def _loss_gradient(run: BondPass, batch: Batch, limit: float) -> np.ndarray:
    values, expected = split_outputs(run.output)
    return absolute_loss_gradient(values - batch.targets, expected, batch.weights, limit)
