"""The report of `predict`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from orbifield.learning.bundled.physics import BUNDLED
from orbifield.learning.model.model import Model
from orbifield.report import figures
from orbifield.report.contents.common import MOST_CELLS, Report, highlights, sentence, table
from orbifield.report.contents.models import model_settings
from orbifield.report.page import Caution

PAGE_ROWS = 25


def predictions_report(
    frame: pd.DataFrame, models: Sequence[Model] = (), n_rows: int | None = None
) -> Report:
    """The rows of one model or of the bundled ones. `n_rows` counts those not given too."""
    n_rows, parts = n_rows or len(frame), _by_model(frame)
    n_cells = sum(part.size for part in parts.values())
    if n_cells > MOST_CELLS:
        frame = frame.head(len(frame) * MOST_CELLS // n_cells)
        parts = _by_model(frame)
    sections: list[tuple[str, list[Any]]] = []
    if len(frame) < n_rows:
        cut = f"This page shows only the first {len(frame):,} of {n_rows:,} rows."
        sections.append(("", [Caution(f"{cut} For all of them, write a table with --output.")]))
    known = {model.name if "model" in frame else "": model for model in models}
    sections += [(name, _contents(rows, known.get(name))) for name, rows in parts.items()]
    only = known.get("")
    return Report(
        f"Predictions of {only.target.label}" if only else "Predictions",
        f"{n_rows:,} row{'s' * (n_rows != 1)}"
        + (f" from {only.name or only.recipe}" if only else ""),
        sections,
        model_settings(only) if only else {name: model.recipe for name, model in known.items()},
    )


def _by_model(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    if "model" not in frame:
        return {"": frame}
    parts = {}
    for name, rows in frame.groupby("model", sort=False):
        is_class = "confidence" in rows and rows["confidence"].notna().any()
        answers = rows["predicted_class" if is_class else "prediction"]
        rows = rows.assign(prediction=answers).drop(columns="model")
        used = rows.notna().any() & (rows.columns != "predicted_class")
        parts[str(name)] = rows.loc[:, used | (rows.columns == "prediction")]
    return parts


def _contents(rows: pd.DataFrame, model: Model | None) -> list[Any]:
    target = model.target if model else None
    label = f"predicted {target.label}" if target else "prediction"
    items: list[Any] = []
    if "quantity" in rows:
        label = next(iter(rows["quantity"]), label)
        items += [Caution(told.summary) for told in BUNDLED.values() if told.quantity == label]
        rows = rows.drop(columns="quantity")
    noted = int((rows["note"].fillna("") != "").sum()) if "note" in rows else 0
    reading = "Click a heading to sort."
    if noted:
        reading += (
            f" Marked rows ({noted:,}) have a note on why they are blank, or how far to trust them."
        )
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
