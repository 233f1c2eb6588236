"""Muon (Jordan et al. 2024) for the network's matrices, and Adam for the rest."""

import numpy as np

from orbifield.estimators.network.layers import Weights

SAMPLE_EVERY, WHITEN_EVERY = 2, 30  # steps between updates of the covariances, and of their roots


class Optimiser:
    inertia, orthogonalises = 0.9, True

    def __init__(self, weights: Weights, decay: float) -> None:
        self.weights, self.decay, self.steps = weights, decay, 0
        self.momenta = {name: np.zeros_like(value) for name, value in weights.items()}
        self.squares = {name: np.zeros_like(value) for name, value in weights.items()}

    def step(self, gradients: Weights, rate: float) -> None:
        self.steps += 1
        for name, gradient in gradients.items():
            weight, momentum = self.weights[name], self.momenta[name]
            momentum += (1 - self.inertia) * (gradient - momentum)
            if self.orthogonalises and weight.ndim == 2 and name != "output":
                weight *= 1 - rate * self.decay
                weight -= (0.2 * rate * max(weight.shape) ** 0.5) * self._direction(name, gradient)
            else:
                self.squares[name] += 0.01 * (gradient * gradient - self.squares[name])
                size = np.sqrt(self.squares[name] / (1 - 0.99**self.steps)) + 1e-12
                weight -= 0.2 * rate * momentum / size

    def _direction(self, name: str, gradient: np.ndarray) -> np.ndarray:
        return _orthogonalise(self.momenta[name])


class Adam(Optimiser):
    """For small batches, where Muon's step would cost more than the gradient. Nothing decays."""

    orthogonalises = False


class WhiteningOptimiser(Optimiser):
    """For long runs: Muon with Nesterov's momentum, where each matrix's inputs are whitened as
    in Shampoo (Gupta et al. 2018). A step costs more, and gains more than it costs.
    """

    inertia = 0.95

    def __init__(self, weights: Weights, decay: float) -> None:
        super().__init__(weights, decay)
        self.covariances: Weights = {}
        self.whiteners: Weights = {}

    def _direction(self, name: str, gradient: np.ndarray) -> np.ndarray:
        if self.steps % SAMPLE_EVERY == 1:
            self.covariances[name] = 0.98 * self.covariances.get(name, 0) + gradient @ gradient.T
        if self.steps % WHITEN_EVERY == 1 or self.steps in (5, 15):
            values, vectors = np.linalg.eigh(self.covariances[name])
            relative = values.clip(0) / (values.mean() + 1e-20) + 0.01
            self.whiteners[name] = (vectors * relative**-0.25) @ vectors.T
        whitener = self.whiteners[name]
        ahead = whitener @ (self.inertia * self.momenta[name] + (1 - self.inertia) * gradient)
        # A block's values and gates are two matrices side by side, and cheaper one at a time.
        halves = np.hsplit(ahead, 2 if name.startswith("up") else 1)
        direction = whitener @ np.hstack([_orthogonalise(half) for half in halves])
        return direction * (min(direction.shape) ** 0.5 / (np.linalg.norm(direction) + 1e-20))


def _orthogonalise(matrix: np.ndarray) -> np.ndarray:
    """Bring the singular values near 1, by Newton-Schulz steps."""
    x = matrix / (np.linalg.norm(matrix) + 1e-20)
    tall = x.shape[0] > x.shape[1]
    x = x.T if tall else x
    for _ in range(4):
        gram = x @ x.T
        polynomial = gram @ (2.0315 * gram) - 4.775 * gram
        polynomial.flat[:: len(gram) + 1] += 3.4445
        x = polynomial @ x
    return x.T if tall else x
