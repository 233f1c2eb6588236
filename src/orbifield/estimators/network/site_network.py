"""Message-passing networks on the site graph. Their memory does not grow with the training set."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any, Self

import numpy as np

from orbifield._progress import track
from orbifield._threads import blas_threads, cut_by_cost, run_all
from orbifield.descriptors.fingerprint.graph import SiteGraph
from orbifield.estimators.base import ColumnEstimator, column_scales
from orbifield.estimators.features import GraphFeatures, TrainingRows
from orbifield.estimators.inputs import as_columns
from orbifield.estimators.network.layers import Pass, Weights, initial_weights
from orbifield.estimators.network.losses import absolute_gradient, smooth_labels, softmax
from orbifield.estimators.network.optimiser import Adam, Optimiser, WhiteningOptimiser
from orbifield.estimators.network.pretrained import ON_SITES, read_pretrained
from orbifield.structures.elements import LAST_DESCRIBED

RATE, DECAY, PRETRAINED_DECAY, WARM_UP_STEPS = 0.008, 0.05, 0.3, 30
LAST_EPOCHS, LAST_RATE = 0.25, 0.5  # shares, for all rows after a single split
LEAST_BATCHES, BATCH_NODES = 10, 2000
PREDICTION_NODES = 1024  # in one pass, which bounds the memory
INPUT_LIMIT, ELEMENT_INPUT = 6, 3
# With fewer rows, a pretrained network is trained by Adam; and with fewer still, more gently.
FINE_ROWS, FULL_RATE_ROWS = 2000, 1000
OUTPUT_RIDGE, OUTPUT_ROWS = 400.0, 4000


class SiteNetwork(ColumnEstimator):
    """The mean of a few networks, trained for the absolute error or the cross-entropy.

    Parameters
    ----------
    n_networks, width, depth, epochs : int
        `depth` is the number of rounds of messages between neighbours.
    pretrained : bool
        Start from the network that learned DFT properties of crystals, and take its shape.
    n_inputs : int
        How many of the last extra columns each site of a structure reads too.
    n_classes : int
        0 for regression.
    seed : int
    n_jobs : int or None
        Networks train side by side. Results do not depend on it.
    """

    reads_graph = builds_on_folds = True
    source = ON_SITES
    known_elements_: np.ndarray

    def __init__(
        self,
        *,
        n_networks: int = 2,
        width: int = 96,
        depth: int = 2,
        epochs: int = 40,
        pretrained: bool = False,
        n_inputs: int = 0,
        n_classes: int = 0,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_networks = n_networks
        self.width = width
        self.depth = depth
        self.epochs = epochs
        self.pretrained = pretrained
        self.n_inputs = n_inputs
        self.n_classes = n_classes
        self.seed = seed
        self.n_jobs = n_jobs

    def fit(
        self, X: GraphFeatures, y: np.ndarray, groups: Any = None, sample_weight: Any = None
    ) -> Self:
        vars(self).pop("_precise_networks", None)
        if not self.n_classes:
            self._to_columns(y)
        structures = np.unique(X.owners)
        self._scale_inputs(X.graph, structures)
        rngs = np.random.default_rng([self.seed, int(structures.sum())]).spawn(self.n_networks)
        if self.pretrained:
            self._start_pretrained(rngs)
            with blas_threads(1):  # threads would change the rounding
                self._fit_outputs(X, y)
        else:
            n_columns = len(self.centre_) + self.n_inputs + int(self.known_elements_.sum())
            self.networks_ = [
                initial_weights(n_columns, self.n_classes or 1, self.width, self.depth, rng)
                for rng in rngs
            ]
        return self._train(X, y, sample_weight, rngs, self.epochs, 1.0)

    @classmethod
    def frozen(cls) -> Self:
        """The pretrained network as it is, to `describe` with."""
        source, network = read_pretrained(cls.source), cls(n_networks=1, pretrained=True)
        network.centre_, network.scales_ = source.centre, source.scales
        network.known_elements_ = np.ones(LAST_DESCRIBED, bool)
        network.networks_ = [source.weights]
        return network

    def describe(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The first network's outputs and last hidden layer, for each row."""
        network = self._precise_networks[0]
        states = np.empty((len(X), len(network["output"])))
        for rows in _cut_rows(X, PREDICTION_NODES):
            batch = self._read(X.take(rows), np.float64)
            states[rows] = Pass(network, *batch, for_gradients=False).state
        return states @ network["output"] + network["output_bias"], states

    def _start_pretrained(self, rngs: list[np.random.Generator]) -> None:
        source = read_pretrained(self.source)
        self.scales_, self.known_elements_ = source.scales, np.ones_like(self.known_elements_)
        columns, elements = np.split(source.copy_weights()["input"], [len(source.centre)])
        # For the new centre. The elements' shares add up to 1, so their rows can serve as a bias.
        elements += ((self.centre_ - source.centre) * source.scales) @ columns / ELEMENT_INPUT
        inputs = (0.05 * rng.normal(size=(self.n_inputs, columns.shape[1])) for rng in rngs)
        self.networks_ = [
            source.copy_weights() | {"input": np.vstack([columns, own, elements], dtype=np.float32)}
            for own in inputs
        ]

    def _fit_outputs(self, X: GraphFeatures, y: np.ndarray) -> None:
        """By ridge regression, so that the first steps do not undo what the network knows."""
        rows = np.arange(0, len(y), 1 + len(y) // OUTPUT_ROWS)
        states = self.describe(X.take(rows))[1]
        targets, centred = self._targets(y[rows]), states - states.mean(axis=0)
        ridge = (OUTPUT_RIDGE * centred.var(axis=0).mean() + 1e-6) * np.eye(states.shape[1])
        output = np.linalg.solve(centred.T @ centred + ridge, centred.T @ targets)
        bias = targets.mean(axis=0) - states.mean(axis=0) @ output
        for network in self.networks_:
            network |= {"output": output.astype(np.float32), "output_bias": bias.astype(np.float32)}

    def _targets(self, y: np.ndarray) -> np.ndarray:
        if self.n_classes:
            return as_columns(y, self.n_classes)
        return (y[:, None] - self.mean_) / self.scale_

    def _choose_optimiser(self, n_rows: int) -> tuple[type[Optimiser], float, float]:
        """The optimiser, its weight decay and its peak learning rate."""
        if not self.pretrained:
            return Optimiser, DECAY, RATE
        if n_rows < FINE_ROWS:
            return Adam, 0.0, RATE * min(n_rows / FULL_RATE_ROWS, 1) ** (1 / 3)
        return WhiteningOptimiser, PRETRAINED_DECAY, RATE

    def _train_further(self, rows: TrainingRows, n_jobs: int | None) -> "SiteNetwork":
        """A copy that has trained a little longer on these rows, and knows their elements."""
        X: Any = rows.features
        copy = self.unfitted().with_threads(n_jobs)
        vars(copy).update(deepcopy(self.fitted_state()))
        copy.known_elements_ |= _elements_of(X.graph, np.unique(X.owners))
        is_old = np.append(
            np.ones(len(self.centre_) + self.n_inputs, bool),
            self.known_elements_[copy.known_elements_],
        )
        for network in copy.networks_:
            old, network["input"] = (
                network["input"],
                np.zeros((len(is_old), len(network["output"])), np.float32),
            )
            network["input"][is_old] = old
        rngs = np.random.default_rng(self.seed).spawn(self.n_networks)
        epochs = math.ceil(LAST_EPOCHS * self.epochs)
        return copy._train(X, rows.y, rows.weights, rngs, epochs, LAST_RATE).with_threads(None)

    def _train(
        self,
        X: GraphFeatures,
        y: np.ndarray,
        sample_weight: Any,
        rngs: list[np.random.Generator],
        epochs: int,
        speed: float,
    ) -> Self:
        targets, (kind, decay, rate) = self._targets(y), self._choose_optimiser(len(y))
        peak_rate = speed * rate
        # A structure's sites err together, so each structure counts once. Otherwise a few large
        # cells would drown the simple crystals.
        weights = np.ones(len(y)) if sample_weight is None else np.array(sample_weight, np.float64)
        weights /= np.bincount(X.owners, weights)[X.owners]
        weights /= weights.mean()
        structures = np.unique(X.owners)
        vars(self).pop("_precise_networks", None)
        optimisers = [kind(network, decay) for network in self.networks_]
        n_nodes = int(np.diff(X.graph.offsets)[structures].sum())
        n_batches = min(max(n_nodes // BATCH_NODES, LEAST_BATCHES), 1 + len(structures) // 8)
        rows = GraphFeatures(X.graph, X.owners, X.nodes, X.extra)  # without its table

        def run_epoch(index: int) -> None:
            batch_of = np.empty(len(X.graph), np.int64)
            batch_of[rngs[index].permutation(structures)] = np.arange(len(structures)) % n_batches
            order = np.argsort(batch_of[X.owners], kind="stable")
            for batch in np.split(order, np.cumsum(np.bincount(batch_of[X.owners]))[:-1]):
                run = Pass(self.networks_[index], *self._read(rows.take(batch), np.float32))
                pull = self._loss_gradient(run.output, targets[batch]) * (
                    weights[batch, None] / len(batch)
                )
                done = optimisers[index].steps + 1
                rate = peak_rate * min(done / WARM_UP_STEPS, 1.005 - done / (n_batches * epochs))
                optimisers[index].step(run.gradients(pull.astype(np.float32)), rate)

        with blas_threads(1):
            for _ in track(range(epochs), "Training networks", epochs):
                run_all(run_epoch, range(self.n_networks), self.n_jobs)
        return self

    def refit(self, by_fold: Sequence[Any], rows: TrainingRows, n_jobs: int | None) -> "Bag":
        """After one split, go on training with all rows.

        After several folds, keep their networks, since an average does better than any one. Two
        that see all rows get most of the vote. Pretrained ones are too alike to gain from that.
        """
        if len(by_fold) == 1:
            bag = Bag([by_fold[0]._train_further(rows, n_jobs)])
        elif self.pretrained:
            whole: Any = self.fit_copy(rows, n_jobs)
            bag = Bag([whole])
        else:
            whole = self.unfitted().set_params(n_networks=2).fit_copy(rows, n_jobs)
            bag = Bag([whole, *by_fold], [3.0 * len(by_fold)] + [1.0] * len(by_fold))
        bag.by_fold = by_fold
        return bag

    def predict_with_uncertainty(self, X: GraphFeatures) -> tuple[np.ndarray, np.ndarray]:
        networks = self._precise_networks
        outputs = np.empty((len(networks), len(X), self.n_classes or 1))
        for rows in _cut_rows(X, PREDICTION_NODES):
            batch = self._read(X.take(rows), np.float64)
            outputs[:, rows] = [
                Pass(weights, *batch, for_gradients=False).output for weights in networks
            ]
        if self.n_classes:
            return softmax(outputs).mean(axis=0), softmax(outputs).std(axis=0).sum(axis=1)
        return self._from_columns(outputs.mean(axis=0)), outputs.std(axis=0)[:, 0]

    @cached_property
    def _precise_networks(self) -> list[Weights]:
        """Double precision, so that a prediction does not depend on what it is batched with."""
        return [{k: v.astype(np.float64) for k, v in w.items()} for w in self.networks_]

    def _scale_inputs(self, graph: SiteGraph, structures: np.ndarray) -> None:
        sample = graph.take(structures[:: 1 + len(structures) // 4000]).features
        self.centre_ = sample.mean(axis=0)
        self.scales_ = column_scales(sample - self.centre_)
        self.known_elements_ = _elements_of(graph, structures)

    def _read(self, X: GraphFeatures, dtype: type) -> tuple[np.ndarray, SiteGraph, Any]:
        """What a `Pass` takes."""
        graph, readout = X.subgraph()
        n, end = len(self.centre_), len(self.centre_) + self.n_inputs
        inputs: np.ndarray = np.empty(
            (len(graph.weights), end + int(self.known_elements_.sum())), dtype
        )
        np.subtract(graph.features, self.centre_, out=inputs[:, :n], casting="same_kind")
        inputs[:, :n] *= self.scales_.astype(dtype)
        if self.n_inputs:
            inputs[:, n:end] = X.extra[np.unique(X.owners), -self.n_inputs :][graph.owners]
        inputs[:, end:] = ELEMENT_INPUT * graph.elements.toarray()[:, self.known_elements_]
        return inputs.clip(-INPUT_LIMIT, INPUT_LIMIT, out=inputs), graph, readout

    def _loss_gradient(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if self.n_classes:
            return softmax(outputs) - smooth_labels(targets)
        return absolute_gradient(outputs - targets)


class Bag(ColumnEstimator):
    """The mean of networks that were trained on different rows."""

    reads_graph = True
    by_fold: Sequence[SiteNetwork] = ()  # each trained without one fold; not saved

    def __init__(self, networks: list[SiteNetwork], votes: list[float] | None = None) -> None:
        self.networks = networks
        self.votes = votes  # equal, if None
        self.n_classes = networks[0].n_classes

    def without_fold(self, fold: int) -> SiteNetwork:
        return self.by_fold[fold]

    def predict_with_uncertainty(self, X: GraphFeatures) -> tuple[np.ndarray, np.ndarray]:
        values, uncertainties = zip(
            *(each.predict_with_uncertainty(X) for each in self.networks), strict=True
        )
        return np.average(values, 0, self.votes), np.average(uncertainties, 0, self.votes)


def _elements_of(graph: SiteGraph, structures: np.ndarray) -> np.ndarray:
    return graph.elements.T @ np.isin(graph.owners, structures) > 0


def _cut_rows(X: GraphFeatures, n_nodes: int) -> Iterator[np.ndarray]:
    """The rows, in chunks of whole structures with about so many nodes."""
    order = np.argsort(X.owners, kind="stable")
    structures, starts = np.unique(X.owners[order], return_index=True)
    starts = np.append(starts, len(X))
    for chunk in cut_by_cost(np.diff(X.graph.offsets)[structures], n_nodes):
        yield order[starts[chunk.start] : starts[chunk.stop]]
