"""The parts that several reports share."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import pandas as pd

import orbifield
from orbifield._files import hide_folders
from orbifield.errors import Failure
from orbifield.learning.data.targets import Target
from orbifield.learning.ensemble.calibration import COVERAGE
from orbifield.learning.model.model import Model
from orbifield.properties.catalogue import BUNDLED
from orbifield.report.figures import importance
from orbifield.report.figures.theme import amount, with_unit
from orbifield.report.page import Caution, Command, Highlights, Table, Terms
from orbifield.report.site_rows import LABEL, ORBIT, WYCKOFF
from orbifield.report.terms import define_terms

MOST_CELLS = 500_000  # of a report's largest table; about 5 MB
MOST_FAILURES = 1000
PACKAGES = ("numpy", "scipy", "numba", "scikit-learn", "pandas", "plotly")

_LABELS = {
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R²",
    "mae_std": "MAE, spread",
    "baseline_mae": "MAE of the mean",
    "median_mae": "MAE of the median",
    "accuracy_std": "accuracy, spread",
    "macro_f1": "macro F1",
    "baseline_accuracy": "commonest class",
    "next_best": "next best",
    "low": f"{COVERAGE:.0%} low",
    "high": f"{COVERAGE:.0%} high",
    "for_site": "for site",
    "neighbour_element": "its element",
} | {extra.name: extra.heading for each in BUNDLED.values() for extra in each.extras}
_IN_TARGET_UNITS = ("prediction", "true", "error", "value", "contribution")


@dataclass
class Report:
    title: str
    subtitle: str
    sections: list[tuple[str, list[Any]]]
    settings: dict[str, Any] = field(default_factory=dict)

    def warn_of(self, model: Model) -> None:
        """Open with a bundled model's caption, unless the page has it."""
        items = (item for _, items in self.sections for item in items)
        given = [item for item in items if isinstance(item, str | Caution)]
        if missing := [each for each in captions(model) if each not in given]:
            self.sections.insert(0, ("", missing))

    def closed(self, command: str, failures: Sequence[Failure]) -> list[tuple[str, list[Any]]]:
        """The sections, with the inputs that failed, the terms used, and how to repeat the run."""
        versions = {"orbifield": orbifield.__version__, "Python": platform.python_version()}
        versions |= {name: version(name) for name in PACKAGES}
        settings = {name: hide_folders(str(value)) for name, value in self.settings.items()}
        repeat = [Command(hide_folders(command))] * bool(command) + [settings] * bool(settings)
        used = [each for heading, items in self.sections for each in (heading, *items)]
        terms = define_terms([self.title, self.subtitle, *used, self.settings])
        ending: list[tuple[str, list[Any]]] = [("Terms", [Terms(terms)])] if terms else []
        ending.append(("Settings and versions", [*repeat, versions]))
        if not failures:
            return self.sections + ending
        warning = Caution(f"{len(failures):,} of the inputs could not be used; see “Failures”.")
        shown = pd.DataFrame(
            [
                (hide_folders(each.source), each.id, hide_folders(each.cause))
                for each in failures[:MOST_FAILURES]
            ],
            columns=["file", "id", "cause"],
        )
        shown = shown.loc[:, shown.astype(bool).any()]
        title = f"The first {len(shown):,}" if len(shown) < len(failures) else ""
        return [("", [warning]), *self.sections, ("Failures", [Table(shown, title)]), *ending]


def captions(model: Model | None) -> list[str | Caution]:
    """What a bundled model's numbers mean. It stands out only if the model has a caveat."""
    if model is None or not (caption := model.declaration.caption):
        return []
    return [Caution(caption) if model.declaration.caveat else caption]


def table(frame: pd.DataFrame, target: Target | None, title: str = "", reading: str = "") -> Table:
    """A table whose columns have readable names and the target's unit, and no empty text."""
    labels = dict(_LABELS)
    if target and not target.classes:
        labels |= {name: with_unit(name, target) for name in _IN_TARGET_UNITS}
    for name in target.classes if target else ():
        labels.setdefault(f"accuracy_{name}", f"accuracy on {name}")
    labels = {name: f"p({name[2:]})" for name in frame if name.startswith("p_")} | labels
    texts = [name for name in ("note", LABEL, WYCKOFF) if name in frame]
    unused = [name for name in texts if not frame[name].fillna("").any()]
    frame = frame.drop(columns=[*unused, ORBIT], errors="ignore")
    return Table(frame.reset_index(drop=True), title, reading, labels)


def importance_item(frame: pd.DataFrame) -> Any:
    return importance(frame) if len(frame) else "No group of features changes the predictions."


def highlights(scores: dict[str, Any], target: Target) -> Highlights:
    """The few numbers that say how good a model is."""
    if target.classes:
        spread = scores["accuracy_std"]
        return Highlights(
            {
                "accuracy, held out": f"{scores['accuracy']:.1%}"
                + ("" if pd.isna(spread) else f" ± {spread:.1%}"),
                "always naming the commonest class": f"{scores['baseline_accuracy']:.1%}",
                "macro F1": f"{scores['macro_f1']:.3f}",
            }
        )
    values = {
        "mean absolute error, held out": amount(scores["mae"], target),
        "always predicting the mean": amount(scores["baseline_mae"], target),
        "R²": "undefined" if pd.isna(scores["r2"]) else f"{scores['r2']:.3f}",
    }
    if not pd.isna(scores.get("coverage")):
        values[f"inside the {COVERAGE:.0%} interval"] = f"{scores['coverage']:.1%}"
    return Highlights(values)


def sentence(text: str) -> str:
    return text[0].upper() + text[1:]
