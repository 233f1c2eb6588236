"""The funnel and the list of a screen."""

from typing import Any

import pandas as pd

from orbifield.cli.display.console import show, show_paragraph, show_table
from orbifield.discover.ranking.screening import Screening
from orbifield.discover.ranking.wording import (
    describe_novelty,
    describe_outcome,
    describe_ranking,
    number_notes,
)
from orbifield.properties.summary import percent

ROWS_SHOWN = 20  # of a list that also goes to a file
REASONS_SHOWN = 10


def show_screening(found: Screening, is_written: bool) -> None:
    if len(funnel := found.funnel) > 1:
        counts = {"cut": "cut", "no_answer": "with no answer", "left": "left"}
        show_table(
            {"candidates": funnel["step"].tolist()}
            | {
                name: funnel[key].tolist()
                for key, name in counts.items()
                if key != "no_answer" or funnel[key].any()
            }
        )
        show()
    show_paragraph(describe_outcome(found))
    rows = found.table if len(found.table) else found.misses
    if len(rows):
        show()
        _show_rows(rows.head(ROWS_SHOWN) if is_written else rows, found)
    if len(found.table):
        show()
        show_paragraph(describe_ranking(found))


def _show_rows(rows: pd.DataFrame, found: Screening) -> None:
    """Intervals stand beside their values, and notes under the table, to keep it narrow."""
    shown: dict[str, Any] = {key: rows[key].tolist() for key in ("rank", "front") if key in rows}
    if "change" in rows and rows["change"].notna().all():  # such an id only repeats the formula
        shown |= {key: rows[key].tolist() for key in ("formula", "parent") if key in rows}
    else:
        names = ["formula"] if rows["id"].equals(rows["formula"]) else ["id", "formula"]
        shown |= {key: rows[key].tolist() for key in names}
    if "structure" in rows:
        shown["structure"] = rows["structure"].fillna("").str.partition(" ")[0].tolist()
    for quantity in (each for each in found.criteria.quantities if each.is_listed):
        shown |= {each.column: rows[each.column].tolist() for each in quantity.inputs}
        keys = [quantity.column(key) for key in ("prediction", "low", "high")]
        heading = f"{quantity.name} ({quantity.unit})" if quantity.unit else quantity.name
        shown[heading] = _with_intervals(rows[keys]) if keys[1] in rows else rows[keys[0]].tolist()
    aimed = (aim.column for aim in found.criteria.aims if aim.classes and aim.column in rows)
    shown |= {column: rows[column].tolist() for column in aimed}
    if "chance" in rows:
        shown["chance"] = [percent(chance).rjust(6) for chance in rows["chance"]]
    if not found.explores:
        shown |= describe_novelty(rows)
    marks, footnotes = number_notes(found, len(rows))
    show_table(shown | {"notes": marks} if footnotes else shown)
    if footnotes:
        show("\n" + "\n".join(footnotes))
    if "why" in rows:
        show()
        for row in rows.head(REASONS_SHOWN).itertuples():
            show_paragraph(f"{row.rank}. {row.formula}: {row.why}", indent=3)


def _with_intervals(rows: pd.DataFrame) -> list[str]:
    """To the second digit of the usual width."""
    width = (rows.iloc[:, 2] - rows.iloc[:, 1]).dropna().median()
    digits = max(1 - int(f"{width:e}".partition("e")[2] or 0), 0) if width > 1e-9 else 3
    texts = rows.map(lambda value: f"{value:z.{digits}f}", na_action="ignore")
    size = max(map(len, texts.iloc[:, 0].dropna()), default=0)
    return [
        "" if pd.isna(value) else f"{value:>{size}} ({low} to {high})"
        for value, low, high in texts.itertuples(index=False)
    ]
