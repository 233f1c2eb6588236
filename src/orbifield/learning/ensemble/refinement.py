"""For data of which only some rows have a structure: a second ensemble, on those structures."""

import numpy as np

from orbifield.errors import GeometryError, StructureError
from orbifield.learning.ensemble.calibration import COVERAGE, log_loss
from orbifield.learning.ensemble.ensemble import Prediction, Refinement
from orbifield.learning.ensemble.transform import measure_sizes
from orbifield.structures import Structures

SHARES = np.linspace(0, 1, 11)
LEAST_GAIN = 0.01  # the share of the held-out error that the structures must remove


def refine(
    refinement: Refinement, whole: Prediction, chunk: Structures, n_jobs: int | None
) -> Prediction:
    """Mix the prediction from structures into `whole`, for the rows that are usable crystals."""
    rows = np.flatnonzero(chunk.is_bulk)
    if len(rows):
        rows = np.delete(rows, list(refinement.featurizer.find_failures(chunk[rows])))
    if not len(rows):
        return whole
    try:
        features = refinement.featurizer.describe(chunk[rows], None, n_jobs)[0]
    except (GeometryError, StructureError) as error:
        causes = {int(rows[index]): cause for index, cause in error.causes.items()}
        raise StructureError(chunk.failures(causes)) from None
    own = refinement.ensemble.predict(features, measure_sizes(chunk[rows]))
    return mix_into(whole, rows, own, refinement.share, refinement.stretch)


def mix_into(
    whole: Prediction, rows: np.ndarray, own: Prediction, share: float, stretch: float
) -> Prediction:
    """`whole` is by formula alone, and `own` is by the structures of some of its rows."""
    mixed, whole = (
        _mix(whole.take(rows), own, share, stretch),
        whole.take(np.arange(len(whole.value))),
    )
    whole.put(rows, mixed)
    return whole


def _mix(plain: Prediction, own: Prediction, share: float, stretch: float) -> Prediction:
    value = plain.value + share * (own.value - plain.value)
    if plain.interval is None or own.interval is None:
        return Prediction(value)
    ends = plain.interval + share * (own.interval - plain.interval)
    return Prediction(value, value[:, None] + stretch * (ends - value[:, None]))


def fit_mix(plain: Prediction, own: Prediction, y: np.ndarray) -> tuple[float, float]:
    """The share and the stretch, from held-out predictions. The share is 0 if nothing is gained."""

    def loss(share: float) -> float:
        value = _mix(plain, own, share, 1.0).value
        return np.abs(value - y).mean() if value.ndim == 1 else log_loss(value, y, np.ones(len(y)))

    share = float(min(SHARES, key=loss))
    if loss(share) >= (1 - LEAST_GAIN) * loss(0.0):
        return 0.0, 1.0
    value, ends = _mix(plain, own, share, 1.0)
    if ends is None:
        return share, 1.0
    reach = np.abs(np.where(y < value, ends[:, 0], ends[:, 1]) - value) + 1e-300
    level = min(1.0, COVERAGE * (1 + 1 / len(y)))
    return share, float(np.quantile(np.abs(y - value) / reach, level, method="higher").clip(0.5, 1))
