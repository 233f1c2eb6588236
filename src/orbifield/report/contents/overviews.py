"""The bonds and curves of a whole model, as a section of several reports."""

from typing import Any

from orbifield.explain.overview.whole import Overview
from orbifield.explain.reasons.wording import MODEL_NOTE
from orbifield.report import figures
from orbifield.report.contents.common import Report
from orbifield.report.page import Caution


def overview_report(overview: Overview) -> Report:
    title = f"Overview of {overview.target.label}"
    return Report(title, "What it follows", [("", overview_section(overview)[1])])


def overview_section(overview: Overview | str) -> tuple[str, list[Any]]:
    """`overview` may be the reason that there is none."""
    if isinstance(overview, str):
        return ("Bonds and curves", [overview]) if overview else ("", [])
    items: list[Any] = [overview.summary if overview.has_skill else Caution(overview.summary)]
    if len(overview.bonds):
        items += [MODEL_NOTE]
        items += [figures.bond_ranking(overview), figures.bond_ranking(overview, by_subshells=True)]
    items += [figures.curve(overview, number) for number in range(len(overview.trends))]
    return "Bonds and curves" if len(overview.bonds) else "Curves", items
