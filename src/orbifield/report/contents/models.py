"""The reports of `train` and `evaluate`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from orbifield.explain.overview.whole import Overview
from orbifield.learning.data.targets import Target
from orbifield.learning.evaluation import Evaluation
from orbifield.learning.model.model import Model
from orbifield.report import figures, tallies
from orbifield.report.contents.common import (
    Report,
    captions,
    highlights,
    importance_item,
    sentence,
    table,
)
from orbifield.report.contents.overviews import overview_section
from orbifield.report.page import Caution, Table
from orbifield.report.site_rows import with_site_names
from orbifield.structures.elements import SYMBOLS

WORST_CASES = 100
MOST_FILES = 5
_SPLIT_KEYS = ("folds", "splits", "test_size", "fold_key", "held_out", "group_by", "seed")


class Analyses(NamedTuple):
    """The tables of the explain layer, or for each the reason that there is none."""

    curve: pd.DataFrame | str
    places: pd.DataFrame | str
    importance: pd.DataFrame | str
    overview: Overview | str


def evaluation_report(evaluation: Evaluation, analyses: Analyses) -> Report:
    """All recipes' scores, and the first recipe in detail."""
    dataset, tested = evaluation.dataset, evaluation.held_out[0]
    target, several = dataset.target, len(evaluation.held_out) > 1
    overview: list[Any] = [highlights(tested.scores(), target)]
    if several:
        overview.insert(0, f"The numbers and plots are of {tested.recipe}, which did best.")
    if evaluation.settings["group_by"] == "none":
        overview.append(
            Caution(
                "All rows were shuffled, so a test row can have an equivalent in training. "
                "Expect larger errors on new structures."
            )
        )
    overview += [Caution(evaluation.caveat)] * bool(evaluation.caveat)
    overview += [evaluation.scatter] * bool(evaluation.scatter)
    uncalibrated = (
        f"{tested.recipe} was tested without intervals, which take five times as long. The "
        "report of train has them, and so does evaluate with the recipe auto or calibrate=True."
    )
    if target.classes:
        makers: list[Callable[..., Any]] = [figures.confusion, figures.accuracy_histogram]
        makers += [figures.calibration, figures.confidence]
        quality: list[Any] = [make(evaluation) for make in makers]
    elif tested.prediction.interval is None:
        quality = [figures.parity(evaluation), uncalibrated]
    else:
        quality = [figures.parity(evaluation), figures.coverage(evaluation)]
    errors = [figures.errors_by_element(evaluation), figures.errors_by_family(evaluation)]
    unit = f"Errors are in {target.unit}. " if target.unit and not target.classes else ""
    scores = table(
        evaluation.scores, target, "Scores", f"{unit}A spread is a standard deviation over splits."
    )
    return Report(
        f"Evaluation of {target.label}",
        sentence(evaluation.heading.removeprefix(f"{target.label}: ")),
        [
            ("", overview),
            ("Held-out predictions", quality),
            ("Where it goes wrong", [*errors, _worst_cases(evaluation)]),
            *([("Labels to check", labels)] if (labels := _labels_to_check(evaluation)) else []),
            (
                "Recipes and more data",
                [
                    figures.recipes(evaluation),
                    _drawn(figures.learning_curve, analyses.curve),
                    scores,
                ],
            ),
            overview_section(analyses.overview),
            (
                "What it learns from",
                [
                    _drawn(figures.data_map, analyses.places),
                    _drawn(importance_item, analyses.importance),
                ],
            ),
        ],
        _data_settings(evaluation)
        | _settings(", ".join(evaluation.scores["recipe"]), target, evaluation.settings),
    )


def trained_report(model: Model, analyses: Analyses) -> Report:
    assert model.validation is not None
    report = evaluation_report(model.validation, analyses)
    report.title = f"Model of {model.target.label}"
    report.sections[0][1].extend([" ".join(model.remarks)] * bool(model.remarks))
    report.settings["elements seen"] = _symbols(model.domain.elements)
    return report


def joined_report(reports: Sequence[Report], scores: pd.DataFrame | None) -> Report:
    """The reports of several targets as one, one after another."""
    kind = reports[0].title.partition(" of ")[0]
    names = [report.settings["target"] for report in reports]
    sections = [
        (f"{name}: {heading}", items) if heading else (name, [report.subtitle, *items])
        for name, report in zip(names, reports, strict=True)
        for heading, items in report.sections
        if items
    ]
    if scores is not None:
        sections.insert(0, ("", [table(scores, None, "Held-out scores", "In each target's unit.")]))
    shared = {
        key: value
        for key, value in reports[0].settings.items()
        if all(report.settings.get(key) == value for report in reports)
    }
    return Report(f"{kind} of {len(reports)} targets", ", ".join(names), sections, shared)


def saved_report(model: Model) -> Report:
    """A model file keeps its scores, but not the predictions behind them."""
    return Report(
        f"Model of {model.target.label}",
        f"{model.name or model.recipe}, trained on {model.scores['n']:,} rows",
        [
            (
                "",
                [
                    *captions(model),
                    highlights(model.scores, model.target),
                    "A saved model holds only its scores. The report of train has plots.",
                ],
            )
        ],
        model_settings(model),
    )


def model_settings(model: Model) -> dict[str, Any]:
    return _settings(model.recipe, model.target, model.scores) | {
        **{f"input {each.name}": each.extent for each in model.inputs},
        "training rows": f"{model.scores['n']:,}",
        "elements seen": _symbols(model.domain.elements),
    }


def _settings(recipes: str, target: Target, splits: dict[str, Any]) -> dict[str, Any]:
    settings = {"target": target.label, "recipe": recipes}
    if target.classes:
        settings["classes"] = ", ".join(target.classes)
    if target.per_site:
        settings["sites"] = _symbols(target.elements) or "all"
    used = {key.replace("_", " "): splits[key] for key in _SPLIT_KEYS if key in splits}
    return settings | used | {"group by": used.get("group by") or "structure and its copies"}


def _data_settings(evaluation: Evaluation) -> dict[str, Any]:
    dataset = evaluation.dataset
    files = [source for source in pd.unique(dataset.structures.sources) if source]
    more = f" and {len(files) - MOST_FILES:,} more" if len(files) > MOST_FILES else ""
    left_out = f"; {dataset.n_unlabelled:,} more had no label" if dataset.n_unlabelled else ""
    return {
        "files": ", ".join(files[:MOST_FILES]) + more or "none: given in Python",
        "data": f"{len(dataset):,} {dataset.row_name}{left_out}",
    } | {f"input {each.name}": each.extent for each in dataset.inputs}


def _labels_to_check(evaluation: Evaluation) -> list[Table]:
    target = evaluation.dataset.target
    suspects = with_site_names(evaluation.suspect_labels, evaluation.dataset.structures)
    reading = "A model that did not see these rows was sure of another class."
    if not target.classes:
        reading = (
            "Far outside the interval of a model that did not see them, and unlike their near "
            "copies. Each is a mistake, or something that the model has not learned."
        )
    tables = [
        table(suspects, target, "Likeliest to be wrong", reading),
        table(evaluation.disagreements, target, "Repeated measurements that disagree badly"),
    ]
    return [each for each in tables if len(each.frame)]


def _worst_cases(evaluation: Evaluation) -> Table:
    target = evaluation.dataset.target
    rows = tallies.tabulate(evaluation.held_out[0])
    if target.classes:
        rows = rows[rows["true"] != rows["prediction"]].drop(
            columns=[f"p_{c}" for c in target.classes]
        )
        size, reading = rows["confidence"], "The wrong classes that the model was surest of."
    else:
        rows.insert(
            rows.columns.get_loc("prediction") + 1, "error", rows["prediction"] - rows["true"]
        )
        size, reading = rows["error"].abs(), "The largest errors, sorted by size whatever the sign."
    order = np.argsort(-size.to_numpy(), kind="stable")
    rows = tallies.named(rows.iloc[order[: 20 * WORST_CASES]], evaluation.dataset)
    if target.per_site:
        rows = rows.drop_duplicates(["id", "element"])
        reading += " Each structure has one site of an element here."
    rows = with_site_names(rows.head(WORST_CASES), evaluation.dataset.structures)
    return replace(table(rows, target, "Worst cases", reading), by_size="error")


def _drawn(draw: Callable[[pd.DataFrame], Any], analysis: pd.DataFrame | str) -> Any:
    return analysis if isinstance(analysis, str) else draw(analysis)


def _symbols(numbers: list[int]) -> str:
    return ", ".join(SYMBOLS[number] for number in numbers)
