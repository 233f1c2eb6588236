"""The report of `screen`."""

from itertools import combinations
from typing import Any

import pandas as pd

from orbifield.discover.candidates.parent import UNCHANGED
from orbifield.discover.ranking.effects import element_effects, substitution_effects
from orbifield.discover.ranking.quantities import Quantity
from orbifield.discover.ranking.screening import SAMPLE_ROWS, Screening
from orbifield.discover.ranking.wording import (
    describe_novelty,
    describe_outcome,
    describe_ranking,
    number_notes,
)
from orbifield.report.contents.common import MOST_CELLS, Report, captions, table
from orbifield.report.figures import screened
from orbifield.report.figures import theme as t
from orbifield.report.figures.overview import ranking
from orbifield.report.figures.sites import cell
from orbifield.report.page import Caution, Highlights, Table

MOST_STRUCTURES, MOST_SITES, MOST_PAIRS, PAGE_ROWS = 12, 1000, 3, 20


def screening_report(found: Screening) -> Report:
    criteria = found.criteria
    wishes = [*map(str, criteria.aims), *map(str, criteria.requirements)]
    counts = {"candidates": found.n_candidates, "pass": found.n_passed, "listed": len(found.table)}
    if len(found.table) and not found.explores and found.table["in_training"].notna().all():
        counts["of them new to the models"] = int((~found.table["in_training"]).sum())
    listed = "To measure next" if found.explores else "The list"
    meanings = [text for each in criteria.quantities for text in captions(each.model)]
    sections: list[tuple[str, list[Any]]] = [
        ("", [Highlights({name: f"{count:,}" for name, count in counts.items()})]),
        (listed if len(found.table) else "Nearest misses", [*_list(found), *meanings]),
        ("Pareto front" if "front" in found.table else "Predictions", _predictions(found)),
        ("Funnel", [screened.funnel(found.funnel)] if len(found.funnel) > 1 else []),
        _effects(found),
        ("Structures", _structures(found)),
    ]
    settings = {name: repr(model)[1:-1] for name, model in criteria.models.items()}
    return Report("Screening", "; ".join(wishes), [each for each in sections if each[1]], settings)


def _labels(found: Screening) -> dict[str, str]:
    """What the columns of the predicted quantities are called on the page."""
    labels = {}
    for each in found.criteria.quantities:
        labels[each.name] = t.with_unit(_name(each), each.target)
        labels |= {each.column(f"p_{c}"): f"p({_name(each)} is {c})" for c in each.classes}
    return labels


def _name(quantity: Quantity) -> str:
    return quantity.target.title or quantity.name


def _list(found: Screening) -> list[Any]:
    rows, outcome = found.table if len(found.table) else found.misses, describe_outcome(found)
    if not len(rows):
        return [Caution(outcome)]
    rows = rows.head(MOST_CELLS // rows.shape[1])
    marks, footnotes = number_notes(found, len(rows))
    criteria = found.criteria
    values = [*(aim.column for aim in criteria.aims), *(each.name for each in criteria.quantities)]
    first = ["formula", "rank", "front", "note", *values, "chance", "in_training", "observed"]
    first = [key for key in dict.fromkeys(first) if key in rows]
    rows = rows[[*first, *rows.columns.drop([*first, "id"]), "id"]]
    novelty = {key.replace(" ", "_"): own for key, own in describe_novelty(rows).items()}
    rows = rows.assign(**novelty, note=marks)
    is_used = (rows.notna() & (rows.astype(str) != "")).any()
    is_used &= rows.columns != "why"  # a sentence needs a table of its own
    is_used["id"] = not rows["id"].equals(rows["formula"])
    labels = _labels(found) | {"in_training": "in training", "near_copies": "best near copies"}
    for each in criteria.quantities:
        labels |= {each.column(end): f"{_name(each)}, {end}" for end in ("low", "high")}
    reading = describe_ranking(found) + " " if len(found.table) else ""
    reading += "Low and high are the ends of a 90% interval."
    listed = table(rows.loc[:, is_used], None, "", reading)
    listed.labels, listed.page_rows = {**listed.labels, **labels}, PAGE_ROWS
    items: list[Any] = [outcome if len(found.table) else Caution(outcome), listed, *footnotes]
    if "why" in rows:
        items.append(table(rows[["formula", "rank", "why"]], None, "Why each is listed"))
        items[-1].page_rows = PAGE_ROWS
    return items


def _predictions(found: Screening) -> list[Any]:
    """Each pair of aims. Without two, numbers that are required take their place."""
    criteria, labels = found.criteria, _labels(found)
    rows, name = (found.table, "listed") if len(found.table) else (found.misses, "nearest misses")
    aims = {aim.column: aim for aim in criteria.aims}
    limits = {each.quantity.name: each for each in criteria.requirements if not each.classes}
    columns = [key for key in aims | limits if key in rows and rows[key].notna().any()]
    aimed = [column for column in columns if column in aims]
    columns = aimed if len(aimed) > 1 else columns[:2][::-1]
    if len(columns) == 1:
        keys = {columns[0]: "prediction", f"{columns[0]}_low": "low", f"{columns[0]}_high": "high"}
        own = rows[["id", "formula", *(key for key in keys if key in rows)]].rename(columns=keys)
        return [ranking(own, labels.get(columns[0], columns[0]))]
    figures = []
    for pair in list(combinations(columns, 2))[:MOST_PAIRS]:
        wanted = " and ".join(str(aims.get(column) or limits[column]) for column in pair)
        names = {column: labels.get(column, column) for column in pair}
        reading = f"Wanted: {wanted}.{_sampled(found)}"
        if rows["near_copies"].any():
            reading += " A good dot may be left out as a near copy, or as too uncertain."
        front = rows[rows["front"] == 1] if len(aims) == 2 and "front" in rows else rows[:0]
        figure = screened.trade_off(rows, front, found.sample, names, reading, name)
        for column, add_line in zip(pair, (figure.add_vline, figure.add_hline), strict=True):
            for limit in (limits[column].low, limits[column].high) if column in limits else ():
                if abs(limit) < float("inf"):
                    add_line(limit, line=t.GUIDE, opacity=1)
        figures.append(figure)
    return figures


def _effects(found: Screening) -> tuple[str, list[Any]]:
    labels, sample = _labels(found), found.sample
    columns = [column for column in found.whole_columns if sample[column].count() > 1]
    if not columns:
        return "", []
    heading, tables = "Substitutions", []
    effects = substitution_effects(sample, columns)
    if len(effects):
        how = (
            "Each is the mean difference within pairs of candidates that differ by this change "
            "alone. A number after a change is the share that it replaces."
        )
        names = labels | {"n": "pairs"}
        tables = [
            Table(
                effects.drop(columns=["element", "share"]).sort_values("change", ignore_index=True),
                "Effect of each substitution",
                how,
                names,
            )
        ]
        share = effects["share"].max()
        how_far = "wholly" if share == 1 else f"for {share:.0%} of the atoms that it replaces"
        reading = (
            f"The mean effect of bringing an element in {how_far}. "
            "Point at it for each substitution."
        )
        effects = effects[effects["share"] == share]
    else:
        heading, effects = "Elements", element_effects(sample, columns)
        reading = "The mean of the candidates with each element, less the mean of all."
    figures = [
        screened.effects_by_element(
            effects, column, labels.get(column, column), reading + _sampled(found)
        )
        for column in columns
        if effects.loc[effects["element"] != "vacancy", column].notna().any()
    ]
    return heading, [*figures, *tables]


def _sampled(found: Screening) -> str:
    is_part = len(found.sample) == SAMPLE_ROWS < found.n_candidates
    return f" This is from a random {SAMPLE_ROWS:,} of the candidates." * is_part


def _structures(found: Screening) -> list[Any]:
    batch, rows = found.structures[:MOST_STRUCTURES], found.table.head(MOST_STRUCTURES)
    return [
        cell(one, f"{row['rank']}. {row['formula']}", _origin(row))
        for one, (_, row) in zip(batch, rows.iterrows(), strict=True)
        if not one.is_formula[0] and one.sizes[0] <= MOST_SITES
    ]


def _origin(row: pd.Series) -> str:
    is_made = pd.notna(row.get("parent")) and pd.notna(row.get("change"))
    if is_made and row["change"] == UNCHANGED:
        return f"The parent {row['parent']}."
    return f"From {row['parent']}: {row['change']}." if is_made else f"{row['id']}."
