"""How a model of crystals answers for a formula: through the structures that it is likely to have.

The answer is that for the likeliest structure. Its interval also covers the others.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from orbifield.learning.data.featurizers import compute_once
from orbifield.learning.ensemble.calibration import COVERAGE
from orbifield.learning.ensemble.ensemble import Ensemble, Prediction
from orbifield.learning.flags import Flag, Level
from orbifield.learning.model.answer import P_STRUCTURE, STRUCTURE, Answer
from orbifield.learning.model.declaration import FindCells, LikelyCells
from orbifield.learning.model.predictor import Caches, Predictor, predict_chunk
from orbifield.learning.model.results import Predicted
from orbifield.structures import Structures
from orbifield.structures.building import concatenate

PROPOSED = "proposed"  # the key that marks such a cell
LIKELY_STRUCTURE = 0.3
GUESSED = Flag(Level.CAUTION, "no structure is likely, so the assumed one is a guess")
# A structure that is not listed counts as the likeliest one, with an error so many times as large.
UNLISTED_WIDENING = 3.0


@dataclass
class StandIns:
    """`batch` is a chunk with the likeliest cell in place of each formula, then the other cells."""

    batch: Structures
    likely: LikelyCells  # with owners that count the chunk's structures
    places: np.ndarray  # of each of those cells in `batch`
    caches: Caches = field(default_factory=dict)

    @classmethod
    def of(
        cls, chunk: Structures, rows: np.ndarray, find: FindCells, n_jobs: int | None
    ) -> "StandIns":
        likely = find(chunk[rows], n_jobs)
        causes = {int(rows[row]): cause for row, cause in likely.causes.items()}
        likely = likely._replace(owners=rows[likely.owners], causes=causes)
        owners, is_first = likely.owners, _is_first(likely.owners)
        info = {key: values[owners] for key, values in chunk.info.items()}
        cells = replace(
            likely.cells,
            ids=chunk.ids[owners],
            sources=chunk.sources[owners],
            info=info | {PROPOSED: np.ones(len(owners))},
        )
        places = np.where(is_first, owners, len(chunk) + (~is_first).cumsum() - 1)
        order = np.arange(len(chunk) + np.count_nonzero(~is_first))
        order[places] = len(chunk) + np.arange(len(cells))
        return cls(concatenate([chunk, cells])[order], likely, places)

    def name_in(self, answer: Answer, owners: np.ndarray) -> None:
        """Give the rows of formulas their assumed structure. `owners` are the rows' structures."""
        likely, cells = self.likely, np.full(len(self.batch), -1)
        is_first = _is_first(likely.owners)
        cells[likely.owners[is_first]] = np.flatnonzero(is_first)
        rows = np.flatnonzero((cells[owners] >= 0) & ~answer.is_blank)
        cells = cells[owners[rows]]
        answer.extras[STRUCTURE.name][rows] = likely.names[cells]
        answer.extras[P_STRUCTURE.name][rows] = likely.probabilities[cells]
        answer.flags.add(rows[likely.probabilities[cells] < LIKELY_STRUCTURE], GUESSED)


def with_likeliest_cells(structures: Structures, find: FindCells, n_jobs: int | None) -> Structures:
    """Each formula becomes its likeliest structure. One that has none stays as it is."""
    if not structures.is_formula.any():
        return structures
    rows = np.flatnonzero(structures.is_formula)
    return StandIns.of(structures, rows, find, n_jobs).batch[: len(structures)]


def predict_any(
    model: Predictor, chunk: Structures, caches: Caches, n_jobs: int | None
) -> Predicted:
    """`predict_chunk`, also where the model needs crystals and the chunk has formulas."""
    find, scope = model.declaration.find_cells, model.declaration.scope
    if find is None or not chunk.is_formula.any():
        return predict_chunk(model, chunk, caches, n_jobs)
    rows = np.flatnonzero(chunk.is_formula & (scope.applies(chunk) if scope else True))
    stand_ins: StandIns = compute_once(
        caches, (find, rows.tobytes()), lambda: StandIns.of(chunk, rows, find, n_jobs)
    )
    whole = predict_chunk(model, stand_ins.batch, stand_ins.caches, n_jobs)
    found, likely = whole.head(len(chunk)), stand_ins.likely
    if model.target.per_site:
        _widen_sites(found, likely, model.ensemble)
    else:
        found.structures = chunk
        _mix(found, whole.answer[stand_ins.places], likely, model)
    stand_ins.name_in(found.answer, found.owners)
    for row in np.flatnonzero(stand_ins.batch.is_formula).tolist():
        why = likely.causes.get(row) or (scope.otherwise if scope else "")
        found.answer.flags.replace(found.owners == row, Flag(Level.BLANK, f"no answer: {why}"))
        found.causes.pop(row, None)
    return found


def _mix(found: Predicted, by_cell: Answer, likely: LikelyCells, model: Predictor) -> None:
    """Give the rows of formulas the mixture of what the model says for their cells."""
    own = found.answer.prediction
    used = np.flatnonzero(~by_cell.is_blank & ~found.answer.is_blank[likely.owners])
    rows, groups = np.unique(likely.owners[used], return_inverse=True)
    by_cell, weights = by_cell[used], likely.probabilities[used] + 1e-9

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(groups, weights * values) / np.bincount(groups, weights)

    for name in (each.name for each in model.declaration.extras if each.is_mixed):
        found.answer.extras[name][rows] = mean(by_cell.extras[name])
    if own.interval is None:
        own.value[rows] = np.column_stack(list(map(mean, by_cell.prediction.value.T)))
        return
    ends = _mixed_interval(own.take(rows), by_cell.prediction, groups, weights, model.ensemble)
    if model.declaration.lowest_structure_wins:  # another structure can only lower the value
        ends[:, 1] = own.interval[rows, 1]
    own.interval[rows] = ends


def _widen_sites(found: Predicted, likely: LikelyCells, ensemble: Ensemble) -> None:
    """The sites of other structures are not these, so all of those count as not listed."""
    own, is_first = found.answer.prediction, _is_first(likely.owners)
    chances = np.full(len(found.structures), np.nan)
    chances[likely.owners[is_first]] = likely.probabilities[is_first]
    rows = np.flatnonzero(np.isfinite(chances[found.owners]) & ~found.answer.is_blank)
    if own.interval is not None:
        sites, weights = own.take(rows), chances[found.owners[rows]]
        own.interval[rows] = _mixed_interval(sites, sites, np.arange(len(rows)), weights, ensemble)


def _mixed_interval(
    likeliest: Prediction,
    by_cell: Prediction,
    groups: np.ndarray,
    weights: np.ndarray,
    ensemble: Ensemble,
) -> np.ndarray:
    """The middle 90% of each group's mixture, and no less than the likeliest's own interval.

    Each cell is a logistic distribution with its own interval, on the scale that was learned. The
    weights of a group add up to less than 1, by the chance of a structure that is not listed.
    """
    assert likeliest.interval is not None and by_cell.interval is not None
    n, tail = len(likeliest.value), (1 - COVERAGE) / 2
    curve = ensemble.transform.apply_curve
    centres = curve(np.append(by_cell.value, likeliest.value))[:, None]
    reaches = np.abs(curve(np.vstack([by_cell.interval, likeliest.interval])) - centres) + 1e-9
    reaches[len(groups) :] *= UNLISTED_WIDENING
    weights = np.append(weights, (1 - np.bincount(groups, weights, n)).clip(0))[:, None]
    groups = np.append(groups, np.arange(n))
    low, high = np.full((2, n, 2), [[[np.inf]], [[-np.inf]]])
    np.minimum.at(low, groups, centres - reaches[:, :1])
    np.maximum.at(high, groups, centres + reaches[:, 1:])
    for _ in range(24):  # bisect for both ends at once
        ends = (low + high) / 2
        steps = ends[groups] - centres
        steps /= np.where(steps < 0, reaches[:, :1], reaches[:, 1:])
        below = np.zeros((n, 2))
        np.add.at(below, groups, weights * (1 + np.tanh(np.arctanh(COVERAGE) * steps)) / 2)
        is_past = below > [tail, 1 - tail]
        low, high = np.where(is_past, low, ends), np.where(is_past, ends, high)
    ends = ensemble.transform.undo_curve(ends.clip(*ensemble.limits)).clip(ensemble.floor)
    own_low, own_high = likeliest.interval.T
    return np.column_stack([np.minimum(ends[:, 0], own_low), np.maximum(ends[:, 1], own_high)])


def _is_first(owners: np.ndarray) -> np.ndarray:
    return np.diff(owners, prepend=-1) > 0
