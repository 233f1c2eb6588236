"""`explain_model`: which bonds matter to a model, and which quantities its predictions follow."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from orbifield._files import PathLike
from orbifield.errors import OnFailure, OrbifieldError, report_failures
from orbifield.explain.importance.labelled import OWN_ROWS, find_labelled
from orbifield.explain.overview.bond_ranking import rank_bonds
from orbifield.explain.overview.curves import Rows, find_curves
from orbifield.explain.probing.probe import predict_values
from orbifield.explain.quantities.measures import HILL_LIMIT, U_TO_U
from orbifield.explain.quantities.trends import FEWEST_STRUCTURES
from orbifield.explain.reasons.knowledge import has_skill
from orbifield.explain.reasons.wording import NO_SKILL, amount
from orbifield.learning.data.dataset import Dataset
from orbifield.learning.data.featurizers import Featurizer, reads_formulas
from orbifield.learning.data.targets import Target
from orbifield.learning.evaluation import Evaluation
from orbifield.learning.model.model import Model
from orbifield.learning.model.predictor import find_refusals, in_scope
from orbifield.properties.catalogue import as_model
from orbifield.structures import Structures, as_structures
from orbifield.structures.types import StructuresLike, TargetLike

SAMPLE_SITES = 30_000
NO_BONDS = "a model of formulas has no bonds or lengths; see the importance of its elements"


@dataclass(repr=False)
class Overview:
    """What a model relies on, in bonds and measurable quantities.

    Attributes
    ----------
    target : Target
    bonds : DataFrame
        centre, neighbour, orbitals, n, importance, contribution; most important first. Of a sample
        of rows, `n` have a confirmed term of the bond. `importance` is its mean size over all rows,
        and `contribution` its mean over those `n`. Empty for an evaluation.
    orbitals : DataFrame
        The same for each pair of `subshells`, whatever the elements.
    trends : DataFrame
        quantity, unit, element, n, explained, direction, class: the quantities that the predictions
        follow best. `explained` is the share of their variance, among the `n` rows that have the
        quantity. `element` says whose sites these are, and `class` whose probability has that
        `direction`.
    points : DataFrame
        The rows behind the trends: `curve` (the row of `trends`), `x`, and the `prediction` and
        `true` value where there is one.
    n_structures : int
        How many were looked at.
    summary : str
    """

    target: Target
    trends: pd.DataFrame
    points: pd.DataFrame
    n_structures: int
    has_skill: bool = True
    bonds: pd.DataFrame = field(default_factory=pd.DataFrame)
    orbitals: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __repr__(self) -> str:
        return f"<Overview of {self.target.label}>"

    @property
    def summary(self) -> str:
        said = [self._main_trend(), self._main_bond()] if self.has_skill else [NO_SKILL]
        return " ".join(filter(None, [*said, self._hill()]))

    def _main_trend(self) -> str:
        real = self.trends[self.trends.explained > 0]
        if self.n_structures < FEWEST_STRUCTURES:
            return f"It takes at least {FEWEST_STRUCTURES} structures to look for a trend."
        if real.empty:
            return (
                f"In these {self.n_structures:,} structures, no single length, count or volume "
                "shows a clear trend."
            )
        first = real.iloc[0]
        what = "The prediction" if "prediction" in self.points else "The label"
        what = f"The chance of {first['class']}" if first["class"] else what
        how = "is not monotonic in" if first.direction == "turns" else f"{first.direction} with"
        return (
            f"{what}{f' at {first.element} sites' * bool(first.element)} {how} the "
            f"{first.quantity}, which alone accounts for {first.explained:.0%} of the variance in "
            f"{first.n:,} {'sites' if self.target.per_site else 'structures'}."
        )

    def _main_bond(self) -> str:
        if self.bonds.empty:
            return ""
        first, pair = self.bonds.iloc[0], self.orbitals.subshells[0]
        adds = "" if self.target.classes else amount(first.contribution, self.target)
        adds = adds and f", which adds {adds} on average where it occurs"
        return f"The bond that matters most is {first.orbitals}{adds}; of orbital pairs, {pair}."

    def _hill(self) -> str:
        curves = self.trends.index[self.trends.quantity == U_TO_U.name(False)]
        if not (len(curves) and self.target.classes):
            return ""
        points = self.points[self.points.curve == curves[0]]
        key, sides = "true" if "true" in points else "prediction", []
        for own in (points[points.x < HILL_LIMIT], points[points.x >= HILL_LIMIT]):
            counts = own[key].value_counts()
            sides.append(", ".join(f"{n:,} {name}" for name, n in counts.items()) or "none")
        return (
            f"With U–U below the Hill limit of {HILL_LIMIT} Å, the "
            f"{'labels' if key == 'true' else 'predictions'} are {sides[0]}; above it, {sides[1]}."
        )


def explain_model(
    model: Evaluation | Model | PathLike,
    structures: StructuresLike | None = None,
    target: TargetLike | None = None,
    *,
    elements: str | Iterable[str | int] | None = None,
    absolute: bool = False,
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
) -> Overview:
    """The bonds and orbital pairs that matter, and curves against the leading quantities.

    Parameters
    ----------
    model : an Evaluation, a Model, a model file or a bundled model's name
        An evaluation's first recipe, or a model fresh from `train`, has its held-out predictions.
        Any other model needs `structures`.
    structures : Structures, or ASE Atoms or pymatgen objects
        What to look at the model on. Of many, a sample is used.
    target : str or array
        Their labels, to draw beside the predictions.
    elements, absolute, on_failure, n_jobs
        As for `train`.
    """
    if isinstance(model, Evaluation):
        if structures is not None:
            raise OrbifieldError(OWN_ROWS)
        _check_geometry(model.experiments[0].featurizer)
        scores = model.held_out[0].scores() | {"n_groups": model.dataset.n_groups}
        return _survey(_held_out(model), has_skill(scores, len(model.dataset.target.classes)))
    model = as_model(model, target if isinstance(target, str) else None)
    _check_geometry(model.featurizer)
    if structures is None:
        if model.validation is None:
            raise OrbifieldError("a saved model has no held-out rows: give structures")
        return _survey_model(model, _held_out(model.validation), n_jobs)
    if target is None:
        return _survey_model(
            model, _unlabelled(model, as_structures(structures), on_failure), n_jobs
        )
    known = find_labelled(model, structures, target, elements, absolute, on_failure, n_jobs)
    return survey_labelled(known, model, n_jobs)


def survey_labelled(dataset: Dataset, model: Model | None, n_jobs: int | None) -> Overview:
    """The curves of a model's predictions for these rows, or with no model, of their labels."""
    rows = _labelled(dataset, np.arange(len(dataset)), None)
    return _survey(rows, True) if model is None else _survey_model(model, rows, n_jobs)


def _check_geometry(featurizer: Featurizer) -> None:
    if reads_formulas(featurizer):
        raise OrbifieldError(NO_BONDS)


def _survey_model(model: Model, rows: Rows, n_jobs: int | None) -> Overview:
    if rows.predicted is None:
        values = predict_values(model, rows.structures, n_jobs)[rows.places]
        rows = rows._replace(target=model.target, predicted=values)
        rows = _keep(rows, np.isfinite(values).all(axis=1))
    overview = _survey(rows, has_skill(model.scores, len(model.target.classes)))
    if overview.has_skill:
        overview.bonds, overview.orbitals = rank_bonds(model, rows, n_jobs)
    return overview


def _survey(rows: Rows, is_useful: bool) -> Overview:
    trends, points = find_curves(rows, is_useful)
    return Overview(rows.target, trends, points, len(np.unique(rows.owners)), is_useful)


def _held_out(evaluation: Evaluation) -> Rows:
    tested = evaluation.held_out[0]
    rows, first = np.unique(tested.rows, return_index=True)
    return _labelled(
        evaluation.dataset, rows, tested.prediction.value[first].reshape(len(rows), -1)
    )


def _labelled(dataset: Dataset, rows: np.ndarray, predicted: np.ndarray | None) -> Rows:
    places = rows if dataset.sites is None else dataset.sites[rows]
    return _sampled(Rows(dataset.target, dataset.structures, places, predicted, dataset.y[rows]))


def _unlabelled(model: Model, batch: Structures, on_failure: OnFailure) -> Rows:
    causes = find_refusals(model, batch)
    report_failures(batch.failures(causes), on_failure)
    batch = batch.without(causes)
    return _sampled(Rows(model.target, batch, np.flatnonzero(in_scope(model, batch)), None, None))


def _sampled(rows: Rows) -> Rows:
    batch, owners = rows.structures, rows.owners
    used = np.random.default_rng(0).permutation(np.unique(owners))
    used = used[~batch.is_formula[used]]
    used = np.sort(used[batch.sizes[used].cumsum() - batch.sizes[used] < SAMPLE_SITES])
    is_used = np.isin(np.arange(len(batch)), used)
    numbers = np.cumsum(is_used[batch.owners] if rows.target.per_site else is_used) - 1
    return _keep(
        rows._replace(structures=batch[used], places=numbers[rows.places]), is_used[owners]
    )


def _keep(rows: Rows, is_kept: np.ndarray) -> Rows:
    if not is_kept.any():
        raise OrbifieldError("the model answers for none of these structures")
    columns: Any = (None if each is None else each[is_kept] for each in rows[2:])
    return Rows(rows.target, rows.structures, *columns)
