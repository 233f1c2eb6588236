"""Predictions as a person reads them in a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import count, pairwise, product
from string import ascii_lowercase
from typing import Any

import numpy as np
import pyarrow.compute as pc

from orbifield.cli.display.console import show, show_table
from orbifield.learning.bundled.physics import BUNDLED

SUMS = {
    "parallel_spins_muB_per_formula": "μB/formula, parallel",
    "parallel_spins_tesla": "tesla, parallel",
}
Row = dict[str, Any]


def show_predictions(table: Any, sites: bool = False) -> None:
    """One model's table. For all bundled models, a line a crystal and, if asked, the sites."""
    if "model" not in table.column_names:
        _show_one(table.to_pydict())
        return
    _show_crystals(table)
    of_sites = table.filter(table["site"].is_valid())
    for name in dict.fromkeys(of_sites["model"].to_pylist() if sites else []):
        columns = {
            key: values
            for key, values in of_sites.filter(pc.equal(of_sites["model"], name))
            .to_pydict()
            .items()
            if any(value is not None for value in values)
        }
        show(f"\n{columns.pop('model')[0]}")
        columns.pop("quantity")
        _show_one(_merge_like_sites(columns))


def line_starts(table: Any) -> np.ndarray:
    """The first row of each line that is shown, and then the number of rows."""
    if "model" not in table.column_names:
        return np.arange(len(table) + 1)
    ranks = pc.index_in(table["model"], value_set=pc.cast(list(BUNDLED), "string")).to_numpy()
    is_site = table["site"].is_valid().to_numpy(zero_copy_only=False)  # never the first of a line
    starts = (np.diff(ranks, prepend=len(BUNDLED)) <= 0) & ~is_site
    return np.append(np.flatnonzero(starts), len(table))


def _show_crystals(table: Any) -> None:
    rows, lines = table.to_pylist(), []
    marks: dict[tuple[str, str], str] = {}
    letters = _letters()
    for start, stop in pairwise(line_starts(table)):
        line = {"id": rows[start]["id"], "formula": rows[start]["formula"]}
        noted: dict[str, dict[str, None]] = {}
        for row in rows[start:stop]:
            line |= _cells(row)
            for note in filter(None, row["note"].split("; ")):
                noted.setdefault(note, {})[row["model"]] = None
        keys = [(", ".join(models), note) for note, models in noted.items()]
        marks |= {key: next(letters) for key in keys if key not in marks}
        lines.append(line | {"notes": " ".join(sorted(marks[key] for key in keys))})
    names = [name for name in BUNDLED if any(name in line for line in lines)]
    headings = ["id", "formula"]
    for name in names:
        headings += [name, *BUNDLED[name].also_shown]
    columns = {key: [line.get(key) for line in lines] for key in [*headings, "notes"]}
    filled = {key: values for key, values in columns.items() if set(values) - {None, ""}}
    sums = {row["model"]: f"{row['model']} sum" for row in rows if row["site"] is not None}
    show_table({sums.get(key, key): filled[key] for key in filled}, [*names, *sums.values()])
    show("\n± is half of the 90% interval. --sites shows each site, and -o writes everything.")
    for name in names:
        _paragraph(f"{name}: {BUNDLED[name].summary}")
    for (models, note), mark in marks.items():
        _paragraph(f"({mark}) {models}: {note}")


def _cells(row: Row) -> Row:
    """What one model's row adds to its crystal's line."""
    name, physics = row["model"], BUNDLED[row["model"]]
    text, digits = None, physics.digits
    if row["site"] is not None:
        if (total := row["parallel_spins_muB_per_formula"]) is not None:
            text = f"{total:.{digits}f}"
    elif row.get("predicted_class") is not None:
        text = f"{row['predicted_class']} {row['confidence']:4.0%}"
    elif row["prediction"] is not None:
        text = f"{row['prediction']:z.{digits}f} ± {(row['high'] - row['low']) / 2:.{digits}f}"
    return {name: text} | {key: row.get(key) for key in physics.also_shown}


def _letters() -> Iterator[str]:
    return ("".join(word) for n in count(1) for word in product(ascii_lowercase, repeat=n))


def _paragraph(text: str) -> None:
    show(textwrap.fill(text, 100, subsequent_indent="    "))


def _show_one(columns: dict[str, list[Any]]) -> None:
    if quantity := columns.pop("quantity", None):
        summary = next(told.summary for told in BUNDLED.values() if told.quantity == quantity[0])
        show(textwrap.fill(summary, 100) + "\n")
    show_table({SUMS.get(key, key): values for key, values in columns.items()})


def _merge_like_sites(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """One line for the sites of a structure that get the same answer, with their number."""
    del columns["site"]
    rounded = (
        [round(v, 3) if isinstance(v, float) else v for v in values] for values in columns.values()
    )
    counts = Counter(zip(*rounded, strict=True))
    merged = dict(zip(columns, map(list, zip(*counts, strict=True)), strict=True))
    names = {key: merged.pop(key) for key in ("id", "formula", "element")}
    return names | {"sites": list(counts.values())} | merged
