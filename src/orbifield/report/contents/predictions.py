"""The report of `predict`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from orbifield.learning.model.model import Model
from orbifield.report import figures
from orbifield.report.contents.common import (
    MOST_CELLS,
    Report,
    captions,
    highlights,
    sentence,
    table,
)
from orbifield.report.contents.models import model_settings
from orbifield.report.page import Caution, Table
from orbifield.report.site_rows import merge_equivalent, with_site_names
from orbifield.structures import Structures

PAGE_ROWS = 25
UNJOINED = ("quantity", "note", "confidence", "next_best")
MOST_NAMED = 1000  # structures whose symmetry is searched, at milliseconds each


def predictions_report(
    frame: pd.DataFrame,
    models: Sequence[Model] = (),
    n_rows: int | None = None,
    structures: Structures | None = None,
    has_all: bool = False,
    cautions: Sequence[str] = (),
) -> Report:
    """The rows of one model or, if it `has_all`, of the bundled ones.

    `n_rows` counts the rows that are not given too. `cautions`, one for each structure, stand in
    the table of all models in place of the notes.
    """
    n_rows, parts = n_rows or len(frame), _by_model(frame) if has_all else {"": frame}
    n_cells = sum(part.size for part in parts.values())
    if n_cells > MOST_CELLS:
        frame = frame.head(len(frame) * MOST_CELLS // n_cells)
        parts = _by_model(frame) if has_all else {"": frame}
    sections: list[tuple[str, list[Any]]] = []
    if len(frame) < n_rows:
        cut = f"This page shows only the first {len(frame):,} of {n_rows:,} rows."
        sections.append(("", [Caution(f"{cut} For all of them, write a table with --output.")]))
    known = {model.name if has_all else "": model for model in models}
    is_joined = {name for name, model in known.items() if has_all and not model.target.per_site}
    if joined := {name: rows for name, rows in parts.items() if name in is_joined}:
        sections.append(("All models", [_join(joined, known, cautions)]))
    for name, rows in parts.items():
        model = known.get(name)
        heading = sentence(model.target.title) if name and model else name
        sections.append((heading, _contents(rows, model, structures, name in is_joined)))
    only = known.get("")
    return Report(
        f"Predictions of {only.target.label}" if only else "Predictions",
        f"{n_rows:,} row{'s' * (n_rows != 1)}"
        + (f" from {only.name or only.recipe}" if only else ""),
        sections,
        model_settings(only) if only else {name: model.recipe for name, model in known.items()},
    )


def _by_model(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    parts = {}
    for name, rows in frame.groupby("model", sort=False):
        is_class = "confidence" in rows and rows["confidence"].notna().any()
        answers = rows["predicted_class" if is_class else "prediction"]
        rows = rows.assign(prediction=answers).drop(columns="model")
        used = rows.notna().any() & (rows.columns != "predicted_class")
        parts[str(name)] = rows.loc[:, used | (rows.columns == "prediction")]
    return parts


def _join(
    parts: dict[str, pd.DataFrame], known: dict[str, Model], cautions: Sequence[str]
) -> Table:
    """A row a structure: each model's value and the cautions, and then intervals and the rest."""
    values: dict[str, pd.Series] = {}
    details, notes, labels, blanks = {}, [], {}, []
    for name, rows in parts.items():
        about, keys = known[name].declaration, ["id", "formula"]
        rows = rows.assign(repeat=rows.groupby(keys).cumcount()).set_index([*keys, "repeat"])
        values[name], labels[name] = rows["prediction"], known[name].target.label
        for extra in (each for each in about.extras if each.short and each.name in rows):
            values[extra.name] = rows.pop(extra.name)
        for key in rows.columns.drop(["prediction", *UNJOINED], errors="ignore"):
            is_own = key in ("low", "high") or key.removeprefix("p_") in known[name].target.classes
            details[own := f"{name} {key}"] = rows[key]
            heading = next((each.heading for each in about.extras if each.name == key), key)
            labels[own] = f"{about.title}, {key.replace('p_', 'chance of ') if is_own else heading}"
        notes.append(rows["note"])
        if about.scope:
            blanks.append(f" The {about.title} is blank where this holds: {about.scope.otherwise}.")
    frame = pd.concat(values, axis=1)
    every_note = pd.concat(notes, axis=1).reindex(frame.index).fillna("").to_numpy()
    frame["note"] = (
        list(cautions[: len(frame)])
        if len(cautions) >= len(frame)
        else ["; ".join(dict.fromkeys(filter(None, own))) for own in every_note]
    )
    frame = frame.join(pd.concat(details, axis=1)).reset_index().drop(columns="repeat")
    if frame["id"].equals(frame["formula"]):
        del frame["id"]
    reading = "Click a heading to sort. Low and high are the ends of a 90% interval."
    listed = table(frame, None, "", reading + "".join(blanks))
    listed.labels, listed.page_rows = {**listed.labels, **labels}, PAGE_ROWS
    return listed


def _contents(
    rows: pd.DataFrame, model: Model | None, structures: Structures | None, is_joined: bool
) -> list[Any]:
    """A model whose rows are in the table of all models needs no table of its own."""
    target = model.target if model else None
    label = f"predicted {target.label}" if target else "prediction"
    items: list[Any] = [*captions(model)]
    if not is_joined:
        rows, listed = _list_rows(rows, model, structures, sentence(label))
        items.append(listed)
    if rows["prediction"].notna().any() and not (is_joined and len(rows) == 1):
        items.append(
            figures.confidence(rows) if "confidence" in rows else figures.ranking(rows, label)
        )
    if model:
        items += ["How the model did on labelled rows that were held out:"]
        items += [highlights(model.scores, model.target)]
    return items


def _list_rows(
    rows: pd.DataFrame, model: Model | None, structures: Structures | None, title: str
) -> tuple[pd.DataFrame, Table]:
    """The rows with equivalent sites merged, and their table."""
    reading = "Click a heading to sort."
    if model and model.declaration.quantity:
        rows = rows.drop(columns="quantity", errors="ignore")
    if "site" in rows:
        reading += " Equivalent sites are one row, which the filter finds by any of their numbers."
        ids = rows["id"].unique()
        if structures is not None and len(ids) > MOST_NAMED:
            reading += f" Only the first {MOST_NAMED:,} structures have their sites named."
            structures = structures[pd.Index(structures.ids).isin(ids[:MOST_NAMED])]
        rows = merge_equivalent(with_site_names(rows, structures))
    if noted := int((rows["note"].fillna("") != "").sum()) if "note" in rows else 0:
        reading += (
            f" Marked rows ({noted:,}) have a note on why they are blank, or how far to trust them."
        )
    listed = table(rows, model.target if model else None, title, reading)
    listed.page_rows = PAGE_ROWS
    return rows, listed
