"""The labels that are likeliest to be wrong, going by their held-out predictions."""

import numpy as np
import pandas as pd

from orbifield.learning.scores import HeldOut

MOST_SUSPECTS = 100
FAR = 2.0  # an error of so many half-widths of the 90% interval
SURE = 0.9  # the probability of a class other than the label
SLIPS = (10, 0.1, 100, 0.01, 1000, 0.001, -1)
LIKELIER = 1.5  # where one of those factors would mend the label


def find_suspects(tested: HeldOut) -> pd.DataFrame:
    """The rows' names, `true`, `prediction` and a `hint` at the mistake; the likeliest first."""
    dataset, target = tested.dataset, tested.dataset.target
    rows, first = np.unique(tested.rows, return_index=True)
    y, (value, interval) = dataset.y[rows], tested.prediction.take(first)
    if target.classes:
        odds = value.max(axis=1) * (value.argmax(axis=1) != y)
        found = {"prediction": target.as_labels(value.argmax(axis=1)), "confidence": odds}
        surprise = odds / SURE
    else:
        reach = np.quantile(np.abs(y - value), 0.9)
        low, high = (value - reach, value + reach) if interval is None else interval.T
        # A miss that is small beside the labels' spread matters little, however sure the model was.
        half = np.maximum(np.where(y < value, value - low, high - value), 0.25 * reach) + 1e-300
        errors = y - value
        unshared = errors - _shared_errors(errors, dataset.groups[rows])
        surprise = np.minimum(np.abs(errors), np.abs(unshared)) / half / FAR
        hints = _hints(y, value, low, high)
        surprise[hints != ""] *= LIKELIER
        found = {"prediction": value, "low": low, "high": high, "hint": hints}
    order = np.argsort(-surprise, kind="stable")[: np.count_nonzero(surprise > 1)]
    order = order[~pd.Series(dataset.owners[rows[order]]).duplicated()][:MOST_SUSPECTS]
    return pd.DataFrame(
        dataset.name_rows(rows[order])
        | {"true": target.as_labels(y[order])}
        | {key: column[order] for key, column in found.items()}
    )


def _shared_errors(errors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, the nearest error among the others of its group; 0 if it is alone.

    Where the model misses a whole series alike, the fault is the model's.
    """
    order = np.lexsort((errors, groups))
    ordered, is_mate = errors[order], np.diff(groups[order]) == 0
    before, after = (np.full(len(errors), np.inf) for _ in range(2))
    before[1:][is_mate], after[:-1][is_mate] = ordered[:-1][is_mate], ordered[1:][is_mate]
    nearest = np.where(np.abs(before - ordered) < np.abs(after - ordered), before, after)
    return np.nan_to_num(nearest, posinf=0.0)[np.argsort(order)]


def _hints(y: np.ndarray, value: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The slip of a decimal point or a sign that would bring each label into its interval."""
    mended = y[:, None] * SLIPS
    fits = (low[:, None] <= mended) & (mended <= high[:, None])
    fits &= np.abs(mended - value[:, None]) < 0.5 * np.abs(value[:, None])
    texts = np.array([f"× {slip:g} would fit" for slip in SLIPS], object)
    return np.where(fits.any(axis=1), texts[fits.argmax(axis=1)], "")
