"""A network on the elements of a formula, which starts from what it learned of DFT crystals."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse

from orbifield._threads import blas_threads, cut_by_cost
from orbifield.descriptors.composition.graph import build_element_graph, softened_fractions
from orbifield.descriptors.composition.statistics import composition_columns, fractions_in
from orbifield.descriptors.fingerprint.graph import SiteGraph
from orbifield.estimators.base import ColumnEstimator
from orbifield.estimators.features import TrainingRows
from orbifield.estimators.inputs import as_columns, as_rows, as_training_set
from orbifield.estimators.network.layers import Pass, Weights, initial_weights
from orbifield.estimators.network.losses import absolute_gradient, smooth_labels, softmax
from orbifield.estimators.network.optimiser import Optimiser
from orbifield.estimators.network.pretrained import ON_ELEMENTS, read_pretrained

DEPTH = 2
RATE, DECAY, WARM_UP_STEPS = 0.005, 0.05, 30
LEAST_BATCHES, BATCH_ROWS, MOST_STEPS = 10, 256, 4000
PREDICTION_NODES = 1024

LossGradient = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of the outputs, and their rows


class ElementNetwork(ColumnEstimator):
    """Trained for the absolute error or the cross-entropy.

    `X` holds the columns of the composition fingerprint, of which it reads the fractions, and
    then any standardised inputs.

    Parameters
    ----------
    epochs : int
        Fewer for a very large table, and where formulas repeat.
    pretrained : bool
        If False, it starts from scratch.
    n_classes : int
        0 for regression.
    seed : int
    """

    builds_on_folds = True
    source = ON_ELEMENTS

    def __init__(
        self, *, epochs: int = 20, pretrained: bool = True, n_classes: int = 0, seed: int = 0
    ) -> None:
        self.pretrained = pretrained
        self.epochs = epochs
        self.n_classes = n_classes
        self.seed = seed

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        X, y, _, weights = as_training_set(X, y, groups, sample_weight)
        targets, rng = self._to_columns(y), np.random.default_rng([self.seed, len(y)])
        graph, inputs = _read(X)
        network = self._first_weights(inputs.shape[1], targets.shape[1], rng)
        if self.n_classes:
            targets = smooth_labels(as_columns(y, self.n_classes))
            network["output_bias"] += np.log(targets.mean(axis=0))
        weights = weights[:, None] / weights.mean()

        def loss_gradient(outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
            if self.n_classes:
                return weights[rows] * (softmax(outputs) - targets[rows])
            return weights[rows] * absolute_gradient(outputs - targets[rows])

        n_batches = max(len(y) // BATCH_ROWS, min(LEAST_BATCHES, 1 + len(y) // 16))
        # A formula that comes at many temperatures would otherwise be learned by heart.
        distinct = len(np.unique(fractions_in(X), axis=0)) / len(y)
        epochs = math.ceil(min(self.epochs * distinct**0.5, MOST_STEPS / n_batches))
        train_network(network, graph, inputs, loss_gradient, epochs, n_batches, rng)
        self.networks_ = [network]
        vars(self).pop("_precise_networks", None)
        return self

    @classmethod
    def frozen(cls) -> Self:
        """The pretrained network as it is, to `describe` with."""
        network, weights = cls(), read_pretrained(cls.source).weights
        network.networks_ = [weights]
        network.mean_, network.scale_ = np.zeros(len(weights["output_bias"])), 1.0
        return network

    def describe(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The outputs and the last hidden layer of a network that reads no inputs."""
        (graph, inputs), network = _read(X.table), self._precise_networks[0]
        batches = _cut_batches(graph, inputs[:, :0])
        states = np.vstack([Pass(network, *each, for_gradients=False).state for each in batches])
        return states @ network["output"] + network["output_bias"], states

    def _first_weights(self, n_inputs: int, n_outputs: int, rng: np.random.Generator) -> Weights:
        network = read_pretrained(self.source).copy_weights()
        n_columns, width = network["input"].shape
        if not self.pretrained:
            network = initial_weights(n_columns, n_outputs, width, DEPTH, rng)
        inputs = 0.05 * rng.normal(size=(n_inputs, width))
        return network | {
            "input": np.vstack([network["input"], inputs], dtype=np.float32),
            "output": np.zeros((width, n_outputs), np.float32),
            "output_bias": np.zeros(n_outputs, np.float32),
        }

    def refit(self, by_fold: Sequence[Any], rows: TrainingRows, n_jobs: int | None) -> Any:
        """The mean of the folds' networks, which does better than one that saw all rows."""
        if len(by_fold) == 1:
            return self.fit_copy(rows, n_jobs)
        mean = self.unfitted()
        mean._to_columns(rows.y)
        mean.networks_ = [mean._rescaled(other) for other in by_fold]
        return mean

    def without_fold(self, fold: int) -> "ElementNetwork | None":
        if len(self.networks_) == 1:
            return None
        copy = self.unfitted()
        vars(copy).update(self.fitted_state(), networks_=[self.networks_[fold]])
        return copy

    def predict_with_uncertainty(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """A fold has only one network, so their spread could not be calibrated."""
        graph, inputs = _read(as_rows(X))
        found = [
            [
                Pass(network, *batch, for_gradients=False).output
                for network in self._precise_networks
            ]
            for batch in _cut_batches(graph, inputs)
        ]
        outputs = np.concatenate(found, axis=1)
        if self.n_classes:
            return softmax(outputs).mean(axis=0), np.ones(len(graph))
        return self._from_columns(outputs.mean(axis=0)), np.ones(len(graph))

    @cached_property
    def _precise_networks(self) -> list[Weights]:
        """Double precision, so that a prediction does not depend on what it is batched with."""
        return [{k: v.astype(np.float64) for k, v in w.items()} for w in self.networks_]

    def _rescaled(self, other: "ElementNetwork") -> Weights:
        """The network of `other`, with its output on this one's scale."""
        (network,) = other.networks_
        if self.n_classes:
            return network
        bias = (network["output_bias"] * other.scale_ + other.mean_ - self.mean_) / self.scale_
        return network | {
            "output": network["output"] * (other.scale_ / self.scale_),
            "output_bias": bias.astype(np.float32),
        }


def train_network(
    network: Weights,
    graph: SiteGraph,
    inputs: np.ndarray,
    loss_gradient: LossGradient,
    epochs: int,
    n_batches: int,
    rng: np.random.Generator,
) -> None:
    """Train in place, at a rate that warms up and then falls to nothing."""
    optimiser = Optimiser(network, DECAY)
    with blas_threads(1):
        for _ in range(epochs):
            for rows in map(np.sort, np.array_split(rng.permutation(len(graph)), n_batches)):
                run = Pass(network, *_batch(graph, inputs, rows, np.float32))
                pull = (loss_gradient(run.output, rows) / len(rows)).astype(np.float32)
                done = optimiser.steps + 1
                rate = RATE * min(done / WARM_UP_STEPS, 1.005 - done / (n_batches * epochs))
                optimiser.step(run.gradients(pull), rate)


def _read(X: np.ndarray) -> tuple[SiteGraph, np.ndarray]:
    return build_element_graph(fractions_in(X)), X[:, len(composition_columns()) :]


def _cut_batches(graph: SiteGraph, inputs: np.ndarray) -> Iterator[tuple]:
    for chunk in cut_by_cost(np.diff(graph.offsets), PREDICTION_NODES):
        yield _batch(graph, inputs, np.arange(chunk.start, chunk.stop), np.float64)


def _batch(
    graph: SiteGraph, inputs: np.ndarray, rows: np.ndarray, dtype: type
) -> tuple[np.ndarray, SiteGraph, scipy.sparse.csr_array]:
    """What a `Pass` takes, for some rows in rising order."""
    own = graph.take(rows)
    columns = [own.features, 3 * own.elements.toarray(), inputs[rows][own.owners]]
    readout = softened_fractions(own.owners, own.weights), np.arange(len(own.weights)), own.offsets
    return np.hstack(columns, dtype=dtype), own, scipy.sparse.csr_array(readout)
