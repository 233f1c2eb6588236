"""Repeated measurements: how far they scatter, and whether another column explains that."""

import re

import numpy as np
import pandas as pd

from orbifield.learning.data.dataset import Dataset
from orbifield.structures.batch import is_known
from orbifield.structures.tables.headers import fold

DIFFERENT = 0.01  # of the labels' standard deviation
BADLY, TYPICAL_TIMES = 0.2, 3.0  # of that deviation; and times the typical disagreement
SEPARATED = 0.5  # the least share of the scatter that a column must split
EVIDENCE, LEAST_FREEDOM = 3.0, 20  # standard errors; rows that it takes to weigh the evidence
LEAST_SETS = 8  # that show what is typical
FEW_VALUES = 10  # with fewer rows than that, a column of so few values passes for a condition
PROVENANCE = re.compile(
    r"\b(ref|reference|doi|source|paper|authors?|year|date|lab|run|trial|repeat|replicate|sample"
    r"|id|notes?|comments?|fold)\b"
)


def find_disagreeing(dataset: Dataset) -> np.ndarray:
    """The rows of those sets of repeats whose labels differ."""
    gaps = _ranges(dataset)[dataset.repeats]
    return np.flatnonzero(gaps > (0 if dataset.target.classes else DIFFERENT * dataset.y.std()))


def deviations(values: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Each repeated value's distance from its set's mean, scaled to that from the true value."""
    counts = np.bincount(sets)[sets]
    gaps = values - np.bincount(sets, values)[sets] / counts
    return np.abs(gaps[counts > 1]) * np.sqrt(counts[counts > 1] / (counts[counts > 1] - 1))


def list_disagreements(dataset: Dataset) -> pd.DataFrame:
    """The sets of repeats that disagree badly, worst first, with their `values` as text."""
    y, sets, ranges = dataset.y, dataset.repeats, _ranges(dataset)
    limit = 0.0
    if not dataset.target.classes:
        usual, least = ranges[np.bincount(sets) > 1], BADLY * y.std()
        typical = float(np.median(usual)) if len(usual) >= LEAST_SETS else 0.7 * least
        limit = max(least, TYPICAL_TIMES * typical)
    worst = np.argsort(-ranges, kind="stable")[: np.count_nonzero(ranges > limit)]
    rows = np.flatnonzero(np.isin(sets, worst))
    rows = rows[np.argsort(y[rows], kind="stable")]
    texts = [v if isinstance(v, str) else f"{v:.4g}" for v in dataset.target.as_labels(y[rows])]
    values = pd.Series(texts, dtype=object).groupby(sets[rows]).agg(_listed)
    first = np.unique(sets, return_index=True)[1][worst]
    return pd.DataFrame(
        dataset.name_rows(first)
        | {"n": np.bincount(sets)[worst], "values": values[worst].to_numpy(object)}
    )


def find_explaining_column(dataset: Dataset) -> str | None:
    """The key that looks like a condition under which the differing labels were measured.

    It tells those rows apart, and their labels follow it. Other measured properties do that too,
    but a condition takes the same few values for many compounds.
    """
    rows = find_disagreeing(dataset)
    if not len(rows):
        return None
    y, n_rows = dataset.y[rows], len(dataset)
    sets = np.unique(dataset.repeats[rows], return_inverse=True)[1]
    found = {}
    for key, column in dataset.structures.info.items():
        known = is_known(column[rows])
        if key in dataset.keys_in_use or known.mean() < SEPARATED:
            continue
        values = column[rows][known]
        codes = pd.factorize(values.astype(str) if values.dtype == object else values)[0]
        own, labels = np.unique(sets[known], return_inverse=True)[1], y[known]
        cells = np.unique(own * len(codes) + codes, return_inverse=True)[1]
        steps = _unit_length(_centred(labels, own), own)  # so that each set counts once
        left = _centred(steps, cells)
        n_values = len(pd.unique(column[is_known(column)].astype(str)))
        if left @ left >= (1 - SEPARATED) * (steps @ steps):
            continue
        is_widespread = values.dtype != object and len(rows) > n_rows / 4
        if len(own) - own.max() - 1 < LEAST_FREEDOM:
            is_likely = n_values <= FEW_VALUES or is_widespread
            is_condition = is_likely and n_values < n_rows and not is_provenance(key)
        else:
            is_likely = n_values <= max(FEW_VALUES, n_rows / 10) or is_widespread
            is_condition = is_likely and _evidence(steps, own, values, codes) > EVIDENCE
        if is_condition:
            found[key] = n_values
    return min(found, key=found.__getitem__, default=None)


def is_provenance(key: str) -> bool:
    """Whether a column says where a value is from, which is unknown for a new compound."""
    return bool(PROVENANCE.search(fold(key)))


def _evidence(steps: np.ndarray, sets: np.ndarray, values: np.ndarray, codes: np.ndarray) -> float:
    """By how many standard errors the labels within sets follow the values."""
    if values.dtype == object:  # a category shifts the labels of many compounds alike
        _, first, cells = np.unique(sets * len(codes) + codes, True, True)
        shifts, kinds = np.bincount(cells, steps), codes[first]
        squares = np.bincount(kinds, shifts) ** 2 / (np.bincount(kinds, shifts**2) + 1e-12)
        return float(np.sqrt(squares.sum()) - np.sqrt(len(squares)))
    ranks = _unit_length(_centred(np.unique(values, return_inverse=True)[1] * 1.0, sets), sets)
    free = np.bincount(sets) - 1.0
    correlations, free = np.bincount(sets, steps * ranks)[free > 0], free[free > 0]
    one_way = abs(correlations @ free) / np.sqrt(free.sum())
    # The trend may rise for one compound and fall for another. These are the moments by chance.
    either_way = (free * correlations**2 - 1).sum()
    return max(one_way, either_way / np.sqrt((2 * (free - 1) / (free + 2)).sum() + 1))


def _centred(values: np.ndarray, sets: np.ndarray) -> np.ndarray:
    return values - (np.bincount(sets, values) / np.bincount(sets))[sets]


def _unit_length(values: np.ndarray, sets: np.ndarray) -> np.ndarray:
    return values / (np.sqrt(np.bincount(sets, values**2))[sets] + 1e-300)


def _ranges(dataset: Dataset) -> np.ndarray:
    """The greatest less the least label of each set of repeats."""
    order = np.argsort(dataset.repeats, kind="stable")
    starts = np.flatnonzero(np.diff(dataset.repeats[order], prepend=-1))
    y = dataset.y[order]
    return np.maximum.reduceat(y, starts) - np.minimum.reduceat(y, starts)


def _listed(texts: pd.Series) -> str:
    distinct = list(dict.fromkeys(texts))
    return ", ".join(distinct if len(distinct) <= 8 else [*distinct[:4], "…", *distinct[-3:]])
