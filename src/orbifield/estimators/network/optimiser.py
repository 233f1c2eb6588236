"""Muon (Jordan et al. 2024) for the network's matrices, and Adam for the rest."""

import numpy as np

from orbifield.estimators.network.layers import Weights

MOMENTUM = 0.9


class Optimiser:
    def __init__(self, weights: Weights, decay: float) -> None:
        self.weights, self.decay, self.steps = weights, decay, 0
        self.momenta = {name: np.zeros_like(value) for name, value in weights.items()}
        self.squares = {name: np.zeros_like(value) for name, value in weights.items()}

    def step(self, gradients: Weights, rate: float) -> None:
        self.steps += 1
        for name, gradient in gradients.items():
            weight, momentum = self.weights[name], self.momenta[name]
            momentum += (1 - MOMENTUM) * (gradient - momentum)
            if weight.ndim == 2 and name != "output":
                weight *= 1 - rate * self.decay
                weight -= (0.2 * rate * max(weight.shape) ** 0.5) * _orthogonalise(momentum)
            else:
                self.squares[name] += 0.01 * (gradient * gradient - self.squares[name])
                size = np.sqrt(self.squares[name] / (1 - 0.99**self.steps)) + 1e-12
                weight -= 0.2 * rate * momentum / size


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
