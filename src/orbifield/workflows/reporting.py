"""`write_report`: run the analyses that a result's report shows, and write the page."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa

from orbifield._files import PathLike, check_output
from orbifield.discover.phases.diagram import PhaseDiagram
from orbifield.discover.ranking.screening import Screening
from orbifield.errors import Failure, OrbifieldError
from orbifield.explain.curve import learning_curve
from orbifield.explain.importance.permutation import group_importance
from orbifield.explain.maps import data_map
from orbifield.explain.overview.whole import Overview, explain_model
from orbifield.explain.results import Explanation
from orbifield.explain.rules import RuleTree
from orbifield.learning.data.featurizers import reads_formulas
from orbifield.learning.evaluation import Evaluation, EvaluationSet
from orbifield.learning.model.model import Model, Trained
from orbifield.learning.model.model_set import ModelSet, split_table
from orbifield.learning.model.results import Predictions
from orbifield.properties.catalogue import BUNDLED, as_trained, load
from orbifield.properties.summary import summary_flags
from orbifield.report import write_page
from orbifield.report.contents import (
    explanations,
    models,
    overviews,
    phases,
    predictions,
    screenings,
)
from orbifield.report.contents.common import Report
from orbifield.structures import Structures, as_structures
from orbifield.structures.building import concatenate
from orbifield.structures.types import StructuresLike
from orbifield.workflows.writers.guard import PAGE_SUFFIXES, refuse_inputs

Analysis = TypeVar("Analysis")

MOST_KEPT_ROWS = 50_000


def write_report(
    result: Trained
    | Evaluation
    | EvaluationSet
    | Screening
    | PhaseDiagram
    | pd.DataFrame
    | Explanation
    | RuleTree
    | Overview
    | Sequence[Explanation | RuleTree | pd.DataFrame | Overview],
    path: PathLike,
    *,
    model: Trained | PathLike | None = None,
    structures: StructuresLike | None = None,
    command: str = "",
    failures: Sequence[Failure] = (),
    n_jobs: int | None = None,
) -> None:
    """Write one HTML page of plots and tables that works offline.

    Parameters
    ----------
    result
        A Model, an Evaluation, a Screening, a PhaseDiagram, an Overview, a table of predictions or
        of importance, or a list of Explanations or of RuleTrees, which may end with an Overview.
        For the first two, the recipes are fitted again on parts of the data, for a learning curve
        and the importance of groups.
    path : an .html file
    model : a Model, a model file or a bundled model's name
        What made a table. The page then has its target, unit, scores and caveat.
    structures
        What a table of predictions is of. Sites then have their CIF label and Wyckoff position.
    command : str
        How to repeat the run; it is shown with the settings and versions.
    failures : list
        The inputs that were left out, as `on_failure` is told of them.
    n_jobs : int or None
        Threads; -1 is all cores.
    """
    check_output(path, PAGE_SUFFIXES)
    if isinstance(model, str | os.PathLike):
        refuse_inputs(path, [model])
    trained = None if model is None else as_trained(model)
    batch = None if structures is None else as_structures(structures)
    report = _report_of(result, trained, batch, n_jobs)
    if isinstance(trained, Model):
        report.warn_of(trained)
    _write(report, path, command, failures)


@dataclass
class PredictionReport:
    """Keeps the first rows of a stream of predictions, by one model or by all bundled ones."""

    path: PathLike
    model: PathLike | None
    command: str
    n_rows: int = 0
    tables: list[pa.Table] = field(default_factory=list)
    structures: list[Structures] = field(default_factory=list)  # the first, to name their sites
    cautions: list[str] = field(default_factory=list)

    def add_rows(self, rows: pa.Table) -> None:
        if self.n_rows < MOST_KEPT_ROWS and len(rows):
            self.tables.append(rows[: MOST_KEPT_ROWS - self.n_rows])
        self.n_rows += len(rows)

    def add_predictions(self, found: Predictions) -> None:
        if sum(map(len, self.structures)) < predictions.MOST_NAMED:
            of_sites = (each.structures for each in found if each.target.per_site)
            self.structures.append(next(of_sites, found.structures))
        # After the rows of an earlier run, they would belong to the wrong structures.
        if (
            self.model is None
            and self.n_rows < MOST_KEPT_ROWS
            and (self.cautions or not self.n_rows)
        ):
            self.cautions += summary_flags(found).notes().tolist()

    def write(self, failures: Sequence[Failure]) -> None:
        frame = pa.concat_tables(self.tables, promote_options="default").to_pandas()
        model = None if self.model is None else as_trained(self.model)
        report = _predictions_report(
            frame, model, concatenate(self.structures), self.n_rows, self.cautions
        )
        _write(report, self.path, self.command, failures)


def _write(report: Report, path: PathLike, command: str, failures: Sequence[Failure]) -> None:
    write_page(report.title, report.closed(command, failures), path, subtitle=report.subtitle)


def _report_of(
    result: Any, model: Trained | None, structures: Structures | None, n_jobs: int | None
) -> Report:
    match result:
        case Evaluation():
            ranked = _best_first(result)
            return models.evaluation_report(ranked, _analyse(ranked, ranked, n_jobs))
        case Model(validation=Evaluation() as validation):
            return models.trained_report(result, _analyse(result, validation, n_jobs))
        case Model():
            return models.saved_report(result)
        case ModelSet() | EvaluationSet():
            tested = result.validation if isinstance(result, ModelSet) else result
            reports = [_report_of(each, None, None, n_jobs) for each in result]
            return models.joined_report(reports, tested.scores if tested else None)
        case pd.DataFrame() if {"group", "importance", "spread"} <= set(result):
            return explanations.importance_report(result)
        case pd.DataFrame() if {"id", "formula"} <= set(result) and (
            model or "prediction" in result
        ):
            return _predictions_report(result, model, structures)
        case PhaseDiagram():
            return phases.phases_report(result)
        case Screening():
            return screenings.screening_report(result)
        case Overview():
            return overviews.overview_report(result)
        case [*others, Overview() as overview] if others:
            report = _report_of(others if others[1:] else others[0], model, structures, n_jobs)
            place = 1 if isinstance(others[0], Explanation) else len(report.sections)
            report.sections.insert(place, overviews.overview_section(overview))
            return report
        case Explanation() | RuleTree():
            return _report_of([result], model, structures, n_jobs)
        case [_, *_] if all(isinstance(item, Explanation) for item in result):
            return explanations.explanations_report(result)
        case [_, *_] if all(isinstance(item, RuleTree) for item in result):
            return explanations.trees_report(result)
    raise OrbifieldError(
        f"there is no report of this {type(result).__name__}: give a Model, an Evaluation, a "
        "Screening, a table of predictions or of importance, or one or more Explanations or "
        "RuleTrees"
    )


def _predictions_report(
    frame: pd.DataFrame,
    model: Trained | None,
    structures: Structures | None,
    n_rows: int | None = None,
    cautions: Sequence[str] = (),
) -> Report:
    report = partial(
        predictions.predictions_report, n_rows=n_rows, structures=structures, cautions=cautions
    )
    if model is None:
        # A table comes with no types, so its own columns must say which bundled models made it.
        named = {*frame.get("model", ()), *frame.get("quantity", ())}
        names = [name for name, about in BUNDLED.items() if {name, about.quantity} & named]
        has_all = "model" in frame and bool(names)
        return report(
            frame, list(map(load, names)) if has_all or len(names) == 1 else [], has_all=has_all
        )
    if not isinstance(model, ModelSet):
        return report(frame, model.models)
    pairs = zip(split_table(model, frame), model, strict=True)
    return models.joined_report([report(rows, [each]) for rows, each in pairs], None)


def _best_first(evaluation: Evaluation) -> Evaluation:
    scores = evaluation.scores
    order = (-scores["accuracy"] if "accuracy" in scores else scores["mae"]).argsort(kind="stable")
    return Evaluation(
        [evaluation.experiments[index] for index in order],
        [evaluation.held_out[index] for index in order],
        evaluation.settings,
    )


def _analyse(
    result: Model | Evaluation, evaluation: Evaluation, n_jobs: int | None
) -> models.Analyses:
    return models.Analyses(
        _attempt("learning curve", partial(learning_curve, evaluation, n_jobs=n_jobs)),
        _attempt("map", partial(data_map, evaluation)),
        _attempt("importance", partial(group_importance, result, n_jobs=n_jobs)),
        ""
        if reads_formulas(evaluation.experiments[0].featurizer)
        else _attempt("overview", partial(explain_model, result, n_jobs=n_jobs)),
    )


def _attempt(name: str, analysis: Callable[[], Analysis]) -> Analysis | str:
    """One analysis that does not suit a recipe or the data must not cost the whole report."""
    try:
        return analysis()
    except OrbifieldError as error:
        return f"There is no {name}: {error}."
