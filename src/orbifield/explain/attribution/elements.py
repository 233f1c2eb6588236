"""A prediction from a formula, split among its elements and its inputs.

The formula is built up an element at a time, and each is credited with the change that it makes.
The mean over random orders is a weighted Shapley value. Abundant elements tend to come first, so a
dopant gets what it does to its host, and not what it would do alone. Inputs come last.
"""

import numpy as np

from orbifield.descriptors.composition.statistics import atomic_fractions, describe_fractions
from orbifield.estimators.features import TableFeatures
from orbifield.learning.data.inputs import encode_inputs
from orbifield.learning.ensemble.transform import measure_sizes
from orbifield.learning.model.model import Model
from orbifield.structures import Structures
from orbifield.structures.elements import SYMBOLS

ORDERS = 256
STRUCTURE = "its structure"


def formula_baseline(model: Model, structure: Structures) -> np.ndarray:
    """The median training label, or each class's share of the labels."""
    ensemble = model.ensemble
    if not ensemble.n_classes:
        return ensemble.typical * ensemble.transform.divisors(measure_sizes(structure))
    shares = [member.mean_ for member in ensemble.members if hasattr(member, "mean_")]
    return shares[0] if shares else np.full(ensemble.n_classes, 1 / ensemble.n_classes)


def split_by_elements(
    model: Model, structure: Structures, predicted: np.ndarray
) -> dict[str, float]:
    """Contributions that lead from the baseline to the value, or to the highest probability."""
    (fractions,), column = atomic_fractions(structure), int(np.argmax(predicted))
    present, inputs = np.flatnonzero(fractions), model.inputs
    n_players = len(present) + len(inputs)
    keys = np.random.default_rng(0).gumbel(size=(ORDERS, n_players))
    keys += np.append(np.log(fractions[present]), np.full(len(inputs), -1e6))
    ranks = (-keys).argsort(axis=1).argsort(axis=1)
    arrived = ranks[:, None, :] <= np.arange(n_players)[:, None]
    coalitions, places = np.unique(arrived.reshape(-1, n_players), axis=0, return_inverse=True)

    parts = np.zeros((len(coalitions), len(fractions)))
    parts[:, present] = coalitions[:, : len(present)] * fractions[present]
    parts /= parts.sum(axis=1, keepdims=True) / fractions.sum()  # the whole keeps its rounding
    given = coalitions[:, len(present) :].repeat([each.width for each in inputs], axis=1)
    table = np.hstack([describe_fractions(parts), given * encode_inputs(inputs, structure)])
    sizes = measure_sizes(structure).repeat(len(table), axis=0)
    values = model.ensemble.predict(TableFeatures(table), sizes).value.reshape(len(table), -1)

    paths = values[places.reshape(ORDERS, n_players), column]
    steps = np.diff(paths, axis=1, prepend=formula_baseline(model, structure)[column])
    names = [SYMBOLS[index + 1] for index in present]
    names += [each.describe_step(each.read(structure)[0]) for each in inputs]
    shares = np.take_along_axis(steps, ranks, axis=1).mean(axis=0)
    found = dict(zip(names, shares.tolist(), strict=True))
    if model.ensemble.refinement is not None and structure.is_bulk[0]:
        found[STRUCTURE] = float(predicted.max() - paths[0, -1])
    return found
