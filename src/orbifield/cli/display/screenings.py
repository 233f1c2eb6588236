"""The funnel and the list of a screen."""

from typing import Any

import pandas as pd

from orbifield.cli.display.console import find_surplus, show, show_paragraph, show_table
from orbifield.discover.ranking.screening import Screening
from orbifield.discover.ranking.wording import (
    describe_novelty,
    describe_outcome,
    describe_ranking,
    number_notes,
)
from orbifield.properties.summary import format_value
from orbifield.structures.composition import alphabetical

ROWS_SHOWN = 20  # of a list that also goes to a file
REASONS_SHOWN = 10
LOPSIDED = 0.2  # of an interval's width, by which its two sides may differ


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
        has_intervals = any(each.column("low") in rows for each in found.criteria.quantities)
        show_paragraph(describe_ranking(found) + " ± is the 90% interval." * has_intervals)


def _show_rows(rows: pd.DataFrame, found: Screening) -> None:
    """Units stand under their headings, and notes under the table, to keep it narrow."""
    shown: dict[str, Any] = {key: rows[key].tolist() for key in ("rank", "front") if key in rows}
    # The id of a candidate from `substitute` only repeats its formula.
    is_made = "change" in rows and rows["change"].notna().all()
    if not is_made and (alphabetical(rows["id"]) != alphabetical(rows["formula"])).any():
        shown["id"] = rows["id"].tolist()
    shown["formula"] = rows["formula"].tolist()
    if "structure" in rows:
        shown["structure"] = rows["structure"].fillna("").str.partition(" ")[0].tolist()
    units, classes, facts = {}, [], []
    aims = [aim.quantity.name for aim in found.criteria.aims]
    for quantity in (each for each in found.criteria.quantities if each.is_listed):
        shown |= {each.column: rows[each.column].tolist() for each in quantity.inputs}
        keys = [quantity.column(key) for key in ("prediction", "low", "high")]
        heading = (quantity.model and quantity.model.declaration.short) or quantity.name
        heading = quantity.name if heading in shown else heading
        units[heading] = quantity.unit
        # Every listed row meets the requirements. The nearest misses must show which they fail.
        if len(found.table) and quantity.name not in aims:
            classes += [heading] * bool(quantity.classes)
            facts += [heading] * (not quantity.classes and not quantity.model)
        if keys[1] in rows:
            shown[heading] = _with_intervals(rows[keys])
        elif quantity.classes:
            shown[heading] = rows[keys[0]].tolist()
        else:
            shown[heading] = [format_value(value, ".3g") for value in rows[keys[0]]]
    aimed = (aim.column for aim in found.criteria.aims if aim.classes and aim.column in rows)
    for key in [*aimed, *["chance"] * ("chance" in rows)]:
        shown[key], units[key] = [format_value(chance, "%") for chance in rows[key]], ""
    if not found.explores:
        shown |= describe_novelty(rows)
    marks, footnotes = number_notes(found, len(rows))
    shown |= {"notes": marks} if footnotes else {}
    if any(units.values()):
        shown = {key: [units.get(key, ""), *values] for key, values in shown.items()}
    left_out = find_surplus(shown, [*classes, "front", *facts])
    show_table({key: shown[key] for key in shown if key not in left_out}, to_the_right=list(units))
    if left_out:
        show_paragraph(f"Only in the table of -o: {', '.join(left_out)}.")
    if footnotes:
        show("\n" + "\n".join(footnotes))
    if "why" in rows:
        show()
        for row in rows.head(REASONS_SHOWN).itertuples():
            show_paragraph(f"{row.rank}. {row.formula}: {row.why}", indent=3)


def _with_intervals(rows: pd.DataFrame) -> list[str]:
    """To the second digit of the usual width. A lopsided or cut interval is given by its ends."""
    width = (rows.iloc[:, 2] - rows.iloc[:, 1]).dropna().median()
    digits = max(1 - int(f"{width:e}".partition("e")[2] or 0), 0) if width > 1e-9 else 3
    style = f"z.{digits}f"

    def spell(value: float, low: float, high: float) -> str:
        if low == 0 or abs(low + high - 2 * value) > LOPSIDED * (high - low):
            return f"{value:{style}} ({low:{style}} to {high:{style}})"
        return f"{value:{style}} ± {(high - low) / 2:{style}}"

    return ["" if pd.isna(row[0]) else spell(*row) for row in rows.itertuples(index=False)]
