"""What a row is compared with: its element's other sites, a training compound, or a chosen one."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from orbifield.errors import OrbifieldError
from orbifield.explain.probing.changes import substitute_elements
from orbifield.explain.probing.probe import Probe
from orbifield.explain.probing.stand_ins import unlikeness
from orbifield.learning.data.inputs import name_inputs
from orbifield.learning.model.model import Model
from orbifield.learning.model.predictor import find_refusals, in_scope
from orbifield.structures import Structures, as_structures
from orbifield.structures.composition import alphabetical, element_amounts, formulas
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.formulas import parse_formulas

SEARCHED_SUBSTITUTES = 12  # for each element, in search of a training compound
LABEL, PREDICTED = "training label", "predicted"


class Comparison(NamedTuple):
    name: str
    structure: Structures  # a formula, if no geometry is known
    rows: np.ndarray  # its sites that count, or one 0
    value: Any
    source: str  # what the value is: LABEL or PREDICTED


def find_named(model: Model, name: str, given: Structures) -> Structures:
    """The structure with this id or formula, among those given or the training ones."""
    (wanted, causes), examples = parse_formulas([name]), model.examples
    formula = None if causes else formulas(wanted)[0]
    for found in (given.ids == name, formulas(given) == formula):
        if found.any():
            return given[int(found.argmax())]
    if examples is not None and examples.geometries is not None:
        owners = examples.geometries.owners
        for found in (examples.names["id"] == name, examples.names["formula"] == formula):
            if (found := found & (owners >= 0)).any():
                return examples.geometries.structures[int(owners[found.argmax()])]
    if formula is None or find_refusals(model, wanted):
        raise OrbifieldError(
            f"there is nothing called {name!r} to compare with: give a structure file, or the id "
            "or formula of a structure that is being explained or is among those of --known"
        )
    return wanted


def among_sites(
    name: str, structure: Structures, like: np.ndarray, values: pd.Series
) -> Comparison | None:
    """The sites that have one of `values`, with its mean or its commonest class.

    `like` says which sites of the structure are alike.
    """
    if (values := values.dropna()).empty:
        return None
    sites = values.index.to_numpy()
    value = values.mean() if pd.api.types.is_numeric_dtype(values) else values.mode()[0]
    name = f"the mean of {name}" if np.ptp(like[sites]) else name
    return Comparison(name, structure, sites, value, PREDICTED)


def chosen_by_user(other: Structures, predictions: pd.DataFrame, number: int) -> Comparison | None:
    """`number` is the element of the site that is compared, or 0. None if it has no answer."""
    name, values, first = predictions.formula[0], predictions.prediction, np.zeros(1, np.int64)
    if number:
        name, like = f"the {SYMBOLS[number]} sites of {name}", predictions.like.to_numpy()
        return among_sites(name, other, like, values[other.numbers == number])
    return None if pd.isna(values[0]) else Comparison(name, other, first, values[0], PREDICTED)


def nearest_example(model: Model, analogues: pd.DataFrame, formula: str) -> Comparison | None:
    """The first analogue that is another compound."""
    examples = model.examples
    assert examples is not None
    others = analogues[alphabetical(analogues.formula) != alphabetical([formula])[0]]
    if others.empty:
        return None
    first = others.iloc[0]
    keys = [key for key in ("id", "formula", "site") if key in others]
    row = np.all([examples.names[key] == first[key] for key in keys], axis=0).argmax()
    known, rows = first.formula + name_inputs(model.inputs, first), np.array([first.get("site", 0)])
    name = f"{known}, the nearest training compound"
    if model.target.per_site:
        name = f"{first.element} in {known}, the nearest training site"
    if examples.geometries is not None and (owner := int(examples.geometries.owners[row])) >= 0:
        return Comparison(name, examples.geometries.structures[owner], rows, first.value, LABEL)
    if model.target.per_site:
        return None
    return Comparison(name, as_structures([first.formula]), rows, first.value, LABEL)


def nearest_substitution(probe: Probe) -> Comparison | None:
    """For a model that knows its training formulas, but neither their structures nor labels."""
    model, (swaps, cells) = probe.model, substitute_elements(probe, SEARCHED_SUBSTITUTES)
    is_known = swaps and model.domain.has_seen(cells) & in_scope(model, cells)
    if not np.any(is_known):
        return None
    amounts = element_amounts(probe.cell)[0]
    gaps = [amounts[old] * unlikeness(old)[new] for old, new in swaps]
    row = model.predict(cells[np.where(is_known, gaps, np.inf).argmin()], errors="note").iloc[0]
    if pd.isna(row.prediction):
        return None
    name = f"{row.formula} put in this same structure"
    if probe.is_by_formula:
        name = f"{row.formula}, a formula of the training data"
    first = np.zeros(1, np.int64)
    return Comparison(name, as_structures([row.formula]), first, row.prediction, PREDICTED)
