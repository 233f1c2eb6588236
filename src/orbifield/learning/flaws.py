"""Warnings about labels that disagree, and about scores that flatter."""

import logging
import shlex

import numpy as np
import pandas as pd

from orbifield.learning.data.dataset import Dataset
from orbifield.learning.data.repeats import find_disagreeing, find_explaining_column, is_provenance
from orbifield.learning.experiment import Experiment
from orbifield.structures.tables.headers import split_unit

log = logging.getLogger("orbifield")

SITES_DISAGREE = 0.1  # their share of the target's mean deviation that is worth a warning


def warn_of_flaws(experiment: Experiment, caveat: str) -> None:
    for text in (caveat, _repeats_disagree(experiment.dataset), _sites_disagree(experiment)):
        if text:
            log.warning("Warning: %s", text)


def _repeats_disagree(dataset: Dataset) -> str:
    rows = find_disagreeing(dataset)
    if not len(rows):
        return ""
    sets, y = dataset.repeats[rows], dataset.y[rows]
    n_sets = len(np.unique(sets))
    opening = f"{n_sets:,} of the compounds {'comes' if n_sets == 1 else 'come'} more than once"
    opening += " at the same inputs" * bool(dataset.inputs)
    opening += f", with different values of {dataset.target.name}"
    if (column := find_explaining_column(dataset)) and is_provenance(column):
        return f"{opening} from one {column!r} to another. They count as repeated measurements."
    if column:
        name = split_unit(column)[0]
        return (
            f"{opening}, and the column {column!r} explains that. If it is a condition of the "
            f"measurement, add --input {shlex.quote(name)} (in Python, inputs=[{name!r}]). "
            "Until then they count as repeated measurements."
        )
    own = rows[sets == sets[np.abs(y - pd.Series(y).groupby(sets).transform("mean")).argmax()]]
    pair = own[[dataset.y[own].argmin(), dataset.y[own].argmax()]]
    labels = [
        y if isinstance(y, str) else f"{y:g}" for y in dataset.target.as_labels(dataset.y[pair])
    ]
    one, other = (f"{i!r} ({y})" for i, y in zip(dataset.structures.ids[pair], labels, strict=True))
    return f"{opening}: {one} and {other}, for example. They count as repeated measurements."


def _sites_disagree(experiment: Experiment) -> str:
    """Equivalent sites are fitted as their mean, which is 0 for an antiferromagnet's spins."""
    target, y, sets = experiment.dataset.target, experiment.dataset.y, experiment.equivalents
    if target.classes or not np.ptp(y):
        return ""
    means = np.bincount(sets, y) / np.bincount(sets)
    if np.abs(y - means[sets]).mean() <= SITES_DISAGREE * np.abs(y - y.mean()).mean():
        return ""
    hint = " For a signed moment, learn its size with --absolute (in Python, absolute=True)."
    return (
        f"sites with the same surroundings differ in {target.label}. The model predicts their "
        f"mean.{hint if y.min() < 0 else ''}"
    )
