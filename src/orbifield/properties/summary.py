"""Several models' predictions side by side, a row a structure, for the terminal and the report."""

from typing import NamedTuple

import numpy as np

from orbifield.learning.flags import Flag, Flags, Level
from orbifield.learning.model.answer import P_STRUCTURE, STRUCTURE
from orbifield.learning.model.results import Predicted, Predictions


class SummaryColumn(NamedTuple):
    short: str
    title: str
    unit: str
    style: str  # a format specification
    values: np.ndarray
    is_minor: bool


def summary_columns(results: Predictions) -> list[SummaryColumn]:
    """Those that the models declare for an overview, even if they are blank."""
    columns = []
    for found in results:
        if not (found.declaration.short and found.declaration.in_overview):
            continue
        about, values = found.declaration, found.answer.prediction.value
        style = f"z.{about.digits}f"
        if found.target.classes:
            values, style = _classes_with_chances(found), "s"
        own = SummaryColumn(about.short, about.title, about.unit, style, values, about.is_minor)
        columns.append(own)
        for extra in (each for each in about.extras if each.short):
            values = found.answer.extras[extra.name]
            columns.append(
                SummaryColumn(extra.short, extra.heading, "", extra.style, values, about.is_minor)
            )
    return columns


def assumed_structures(results: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """The name and the chance of the structure that stood in for each row, if it is a formula."""
    names, chances = (
        np.full(len(results.structures), None),
        np.full(len(results.structures), np.nan),
    )
    for found in (each for each in results if each.declaration.find_cells):
        rows = np.flatnonzero(np.isfinite(found.answer.extras[P_STRUCTURE.name]))
        names[found.owners[rows]] = found.answer.extras[STRUCTURE.name][rows]
        chances[found.owners[rows]] = found.answer.extras[P_STRUCTURE.name][rows]
    return names, chances


def name_assumed(structure: str, chance: float) -> str:
    return f"Assumed structure, {percent(chance)} likely: {structure}"


def summary_flags(results: Predictions, least: Level = Level.CAUTION) -> Flags:
    """Each structure's flags from this level up, each with the models that raise it.

    That a model is not about a structure is left out, and so are the flags of single sites.
    """
    raised_by: list[dict[Flag, list[str]]] = [{} for _ in range(len(results.structures))]
    for found in (each for each in results if not each.target.per_site):
        flags, about = found.answer.flags, found.declaration
        for row in np.flatnonzero((flags.levels() >= least) & found.in_scope).tolist():
            for flag in (each for each in flags.rows[row] if each.level >= least):
                raised_by[row].setdefault(flag, []).append(about.title)
        for row in np.flatnonzero(~found.answer.is_blank).tolist() if about.caveat else ():
            raised_by[row].setdefault(Flag(Level.CAUTION, about.caveat), []).append(about.title)
    rows = (tuple(_naming(flag, titles) for flag, titles in own.items()) for own in raised_by)
    return Flags(np.fromiter(rows, object, len(raised_by)))


def _naming(flag: Flag, titles: list[str]) -> Flag:
    if flag.level == Level.INFO and len(titles) > 2:
        return flag
    whose = ", ".join(titles) if len(titles) < 4 else f"{titles[0]} and {len(titles) - 1} more"
    return Flag(flag.level, f"{flag.text} ({whose})")


def _classes_with_chances(found: Predicted) -> np.ndarray:
    columns = found.answer.columns(found.target)
    pairs = zip(columns["prediction"], columns["confidence"], strict=True)
    return np.array([name and f"{name} {percent(chance):>4}" for name, chance in pairs], object)


def percent(chance: float) -> str:
    """No prediction is quite certain, so none is shown as 0% or 100%."""
    return "<1%" if chance < 0.005 else ">99%" if chance > 0.995 else f"{chance:.0%}"


def format_value(value: object, style: str) -> str:
    if value is None or value != value:
        return ""
    return percent(value) if isinstance(value, float) and "%" in style else format(value, style)
