"""Members' weights, interval widths and probabilities, all set from held-out predictions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

COVERAGE = 0.9
GROUPS_PER_BIN, MAX_BINS = 200, 8
TINY = 1e-100
ROUNDING = 1e-9  # members that agree to the last bits must not seem to disagree


def fit_weights(loss: Callable[[np.ndarray], float], n_members: int, n_groups: int) -> np.ndarray:
    """Positive weights that add up to 1 and lower `loss`, a log-likelihood a group, negated.

    A prior holds them near equal unless there are enough groups to tell.
    """
    from scipy.optimize import minimize

    if n_members == 1:
        return np.ones(1)

    def weights(logits: np.ndarray) -> np.ndarray:
        return np.exp(logits - logits.max()) / np.exp(logits - logits.max()).sum()

    best = minimize(
        lambda x: loss(weights(x)) + 0.5 * (x @ x) / n_groups, np.zeros(n_members), method="Powell"
    )
    return weights(best.x)


def fit_sharpness(
    probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray, n_groups: int
) -> float:
    """The power of the probabilities that predicts the classes `y` best."""
    from scipy.optimize import minimize_scalar

    def loss(log_power: float) -> float:
        return (
            log_loss(sharpen(probabilities, np.exp(log_power)), y, weights)
            + log_power**2 / n_groups
        )

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 2), method="bounded").x))


def sharpen(probabilities: np.ndarray, power: float) -> np.ndarray:
    raised = (probabilities + 0.01 / probabilities.shape[1]) ** power
    return raised / raised.sum(axis=1, keepdims=True)


def log_loss(probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    given = probabilities[np.arange(len(y)), y.astype(np.int64)]
    return -float(np.average(np.log(given + 1e-3), weights=weights))


@dataclass
class IntervalWidths:
    """Half-widths of intervals. Their log rises with a weighted sum of the uncertainties' logs."""

    floors: np.ndarray
    centres: np.ndarray
    powers: np.ndarray
    knots: np.ndarray  # values of that sum
    log_widths: np.ndarray  # at the knots; beyond them, the slope is 1

    def __call__(self, uncertainties: np.ndarray) -> np.ndarray:
        logs = ((np.log(uncertainties + self.floors) - self.centres) @ self.powers).clip(-9, 5)
        return np.exp(logs + np.interp(logs, self.knots, self.log_widths - self.knots))


def fit_widths(
    uncertainties: np.ndarray,
    errors: np.ndarray,
    weights: np.ndarray,
    n_groups: int,
    coverage: float = COVERAGE,
) -> IntervalWidths:
    """Regress the log of held-out errors on the uncertainties' logs, then scale to the coverage.

    No power is negative, so more uncertainty never narrows an interval. The scale is the conformal
    quantile of errors over widths that were fitted without them. Given enough rows it is taken
    in bins of width, so that wide intervals cover as often as narrow ones.
    """
    from scipy.optimize import nnls

    floors = 0.1 * uncertainties.mean(axis=0) + ROUNDING * errors.mean() + TINY
    logs = np.log(uncertainties + floors)
    centres = logs.mean(axis=0)
    logs -= centres
    log_errors = np.log(errors + 0.1 * errors.mean() + TINY)
    log_errors -= log_errors.mean()
    ridge = np.sqrt(8 * len(logs) / n_groups) * np.diag(logs.std(axis=0) + 0.1)
    powers = nnls(np.vstack([logs, ridge]), np.concatenate([log_errors, np.zeros(len(ridge))]))[0]
    used = logs[:, powers > 0]
    normal = used.T @ used + (ridge**2)[powers > 0][:, powers > 0]
    leverage = np.einsum("ij,ji->i", used, np.linalg.solve(normal, used.T))
    unseen = (logs @ powers - leverage * log_errors) / (1 - leverage)
    ratios, log_products = errors / np.exp(unseen), logs @ powers
    n_bins = int(np.clip(n_groups // GROUPS_PER_BIN, 1, MAX_BINS))
    level = min(1.0, coverage * (n_groups + n_bins) / n_groups)
    bins = np.array_split(np.argsort(log_products, kind="stable"), n_bins)
    knots = np.array([log_products[rows].mean() for rows in bins])
    factors = [
        np.quantile(ratios[rows], level, weights=weights[rows], method="inverted_cdf")
        for rows in bins
    ]
    log_widths = np.maximum.accumulate(knots + np.log(np.add(factors, TINY)))
    return IntervalWidths(floors, centres, powers, knots, log_widths)
