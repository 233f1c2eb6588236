"""The report of `predict`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from orbifield.learning.model.model import Model
from orbifield.report import figures
from orbifield.report.contents.common import (
    MOST_CELLS,
    Report,
    caveats,
    highlights,
    sentence,
    table,
)
from orbifield.report.contents.models import model_settings
from orbifield.report.page import Caution
from orbifield.report.site_rows import merge_equivalent, with_site_names
from orbifield.structures import Structures

PAGE_ROWS = 25
MOST_NAMED = 1000  # structures whose symmetry is searched, at milliseconds each


def predictions_report(
    frame: pd.DataFrame,
    models: Sequence[Model] = (),
    n_rows: int | None = None,
    structures: Structures | None = None,
    has_all: bool = False,
) -> Report:
    """The rows of one model or, if it `has_all`, of the bundled ones. `n_rows` counts those that
    are not given too.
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
    for name, rows in parts.items():
        model = known.get(name)
        heading = sentence(model.target.title) if name and model else name
        sections.append((heading, _contents(rows, model, structures)))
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


def _contents(rows: pd.DataFrame, model: Model | None, structures: Structures | None) -> list[Any]:
    target = model.target if model else None
    label = f"predicted {target.label}" if target else "prediction"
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
    items: list[Any] = [*caveats(model)]
    items.append(table(rows, target, sentence(label), reading))
    items[-1].page_rows = PAGE_ROWS
    if rows["prediction"].notna().any():
        items.append(
            figures.confidence(rows) if "confidence" in rows else figures.ranking(rows, label)
        )
    if model:
        items += ["How the model did on labelled rows that were held out:"]
        items += [highlights(model.scores, model.target)]
    return items
