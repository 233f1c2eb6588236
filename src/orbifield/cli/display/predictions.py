"""Predictions as a person reads them in a terminal."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from orbifield.cli.display.console import (
    WIDTH,
    find_surplus,
    show,
    show_paragraph,
    show_table,
    table_width,
)
from orbifield.learning.flags import Flag, Level
from orbifield.learning.model.declaration import Declaration
from orbifield.learning.model.results import Predicted, Predictions
from orbifield.properties.summary import (
    SummaryColumn,
    assumed_structures,
    format_value,
    name_assumed,
    percent,
    summary_columns,
    summary_flags,
)
from orbifield.structures.composition import alphabetical, formulas

SHORTEST_NAME = 12  # to which an id or a formula may be cut, so that the table fits


@dataclass
class OneModel:
    """Shows a model's table under its caption."""

    about: Declaration = Declaration()  # noqa: RUF009 (it is frozen)

    def show(self, columns: dict[str, list[Any]]) -> None:
        if self.about.caption:
            columns.pop("quantity")
            show_paragraph(self.about.caption)
            show()
        show_table(columns)


@dataclass
class AllModels:
    """Shows one structure as a card, and several as a table whose cautions follow at the end."""

    with_sites: bool
    marks: dict[Flag, int] = field(default_factory=dict)
    left_out: dict[str, None] = field(default_factory=dict)  # columns that did not fit
    has_table: bool = False

    def show(self, results: Predictions) -> None:
        if len(results.structures) == 1 and not self.has_table:
            _show_card(results)
        else:
            self._show_table(results)
        for found in (each for each in results if each.target.per_site and self.with_sites):
            show()
            columns = {key: own[found.in_scope].tolist() for key, own in found.columns().items()}
            OneModel(found.declaration).show(_merge_like_sites(columns))

    def finish(self) -> None:
        if not self.has_table:
            return
        show()
        for flag, mark in self.marks.items():
            show_paragraph(f"!{mark} {flag.text}", indent=3)
        missing = ", ".join(["intervals", *list(self.left_out)[::-1]])
        show_paragraph(f"Not shown: {missing}. Predict one compound, or write everything with -o.")

    def _show_table(self, results: Predictions) -> None:
        self.has_table, structures = True, results.structures
        names = {"id": structures.ids.tolist(), "formula": formulas(structures).tolist()}
        if (alphabetical(names["id"]) == alphabetical(names["formula"])).all():
            del names["id"]
        if any(assumed := assumed_structures(results)[0].tolist()):
            names["structure"] = [(name or "").partition(" ")[0] for name in assumed]
        marks = [
            ",".join(map(str, sorted(self.marks.setdefault(f, len(self.marks) + 1) for f in own)))
            for own in summary_flags(results).rows
        ]
        ends = {" ": ["", *(mark and f"!{mark}" for mark in marks)]}
        columns = summary_columns(results)
        values = {each.short: _cells(each) for each in columns}
        values = {short: own for short, own in values.items() if any(own[1:])}
        minor = {each.short: each.title for each in columns if each.is_minor}
        for short in find_surplus(names | values | ends, reversed(minor)):
            self.left_out[minor[short]] = None
            del values[short]
        longest = WIDTH
        if table_width(names | values | ends) > WIDTH:
            longest = max((WIDTH - table_width(values | ends)) // len(names) - 2, SHORTEST_NAME)
        table = {key: ["", *(_cut(text, longest) for text in own)] for key, own in names.items()}
        show_table(table | values | ends, to_the_right=list(values))


def _cells(column: SummaryColumn) -> list[str]:
    return [column.unit, *(format_value(value, column.style) for value in column.values.tolist())]


def _cut(text: str, length: int) -> str:
    """The ends of an id tell most."""
    half = (length - 1) // 2
    return text if len(text) <= length else f"{text[: length - 1 - half]}…{text[-half:]}"


def _show_card(results: Predictions) -> None:
    one = results.structures
    formula = formulas(one)[0]
    show(formula + (f" ({one.ids[0]})" if one.ids[0] != formula else ""))
    (name,), (chance,) = assumed_structures(results)
    show(f"{name_assumed(name, chance)}\n" if name else "")
    lines = [line for found in results for line in _card_lines(found)]
    if lines:
        titles, values, ranges = zip(*lines, strict=True)
        show_table({"property": titles, "prediction": values, "90% interval, or chances": ranges})
    flags = sorted(summary_flags(results, Level.INFO).rows[0], key=lambda flag: -flag.level)
    if flags:
        show()
    for flag in flags:
        show_paragraph(f"{'!' if flag.level >= Level.CAUTION else '·'} {flag.text}", indent=2)


def _card_lines(found: Predicted) -> list[tuple[str, str, str]]:
    """A title, a value and its range each."""
    about, answer = found.declaration, found.answer
    (values, intervals), style = answer.prediction, f"z.{about.digits}f"
    if answer.is_blank.all():
        return []
    if found.target.per_site:
        elements, lines = found.names()["element"], list[tuple[str, str, str]]()
        for element in dict.fromkeys(elements[~answer.is_blank]):
            own = values[(elements == element) & ~answer.is_blank]
            ends = dict.fromkeys(format(end, style) for end in (own.min(), own.max()))
            if own.max() >= about.least_shown:
                lines.append((f"{about.title} of {element}", f"{'–'.join(ends)} {about.unit}", ""))
        return lines
    if intervals is None:
        order, classes = np.argsort(-values[0]), found.target.classes
        chances = ", ".join(f"{classes[i]} {percent(values[0, i])}" for i in order)
        lines = [(about.title, classes[order[0]], chances)]
    else:
        value, low, high = (format(x, style) for x in (values[0], *intervals[0]))
        lines = [(about.title, f"{value} {about.unit}", f"{low} to {high}")]
    for extra in (each for each in about.extras if each.on_card):
        if text := format_value(answer.extras[extra.name].tolist()[0], extra.style):
            lines.append(
                (f"· {extra.heading}", *(("", text) if extra.style == "s" else (text, "")))
            )
    return lines


def _merge_like_sites(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """One line for the sites of a structure that get the same answer, with their number."""
    del columns["site"]
    rounded = (
        [round(v, 3) if isinstance(v, float) else v for v in values] for values in columns.values()
    )
    counts = Counter(zip(*rounded, strict=True))
    merged = {key: [row[place] for row in counts] for place, key in enumerate(columns)}
    names = {key: merged.pop(key) for key in ("id", "formula", "element")}
    return names | {"sites": list(counts.values())} | merged
