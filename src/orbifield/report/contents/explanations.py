"""The reports of `explain`: of predictions, of a whole model, and of a target's rules."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import pandas as pd

from orbifield.explain.results import Explanation
from orbifield.explain.rules import Leaf, RuleTree
from orbifield.report import figures
from orbifield.report.contents.common import MOST_CELLS, Report, importance_item, sentence, table
from orbifield.report.contents.models import joined_report
from orbifield.report.figures.theme import amount, digits
from orbifield.report.page import Caution, Highlights, Table

MOST_EXPLAINED = 30  # structures
WATERFALLS = 8  # for one structure's sites; there are fewer if there are many structures
MOST_LINES = 2000  # of each of a structure's tables


def explanations_report(explanations: Sequence[Explanation]) -> Report:
    by_target = [list(found) for _, found in groupby(explanations, lambda one: one.target.label)]
    if len(by_target) > 1:
        return joined_report(list(map(explanations_report, by_target)), None)
    first, shown = explanations[0], explanations[:MOST_EXPLAINED]
    opening: list[Any] = [
        Caution(caveat) for caveat in dict.fromkeys(e.caveat for e in explanations) if caveat
    ]
    if len(shown) < len(explanations):
        opening.append(
            Caution(f"Only the first {len(shown)} of {len(explanations):,} structures are drawn.")
        )
    if len(explanations) > 1:
        rows = pd.concat([_distinct_rows(explanation) for explanation in explanations])
        kept = rows.head(MOST_CELLS // rows.shape[1])
        opening.append(table(kept, first.target, "Predictions" + _cut(kept, rows)))
    n_waterfalls = max(2, WATERFALLS // len(shown) // 2 * 2)
    kind = "formulas" if first.by_elements else "structures"
    count = f"{len(explanations):,} {kind}" if len(explanations) > 1 else _name(first)
    return Report(
        f"Explanation of {first.target.label}",
        f"{count}, as {first.model} sees {'them' if len(explanations) > 1 else 'it'}",
        [("", opening), *((_name(one), _contents(one, n_waterfalls)) for one in shown)],
        {"model": first.model, "target": first.target.label},
    )


def importance_report(frame: pd.DataFrame) -> Report:
    score = frame.attrs.get("score", "importance")
    labels = {"importance": score, "spread": "standard error"}
    return Report(
        "What the model relies on",
        frame.attrs.get("target", ""),
        [
            (
                "",
                [
                    importance_item(frame),
                    Table(frame.reset_index(drop=True), "All groups", "", labels),
                ],
            )
        ],
    )


def trees_report(trees: Sequence[RuleTree]) -> Report:
    drawn = [figures.tree(tree) for tree in trees if not isinstance(tree.root, Leaf)]
    plain = [
        (
            tree.element or "all",
            tree.n_cases,
            tree.root.label,
            tree.root.positive,
            tree.root.negative,
        )
        for tree in trees
        if isinstance(tree.root, Leaf)
    ]
    meaning = (
        "A rule tests one entry of the orbital-field matrix, (centre, neighbour): a count of "
        "neighbours weighted by solid angle. Subshells are those of neutral atoms."
    )
    if trees[0].by_elements:
        meaning = "A rule tests the atomic fraction of one element, or an input."
    sections: list[tuple[str, list[Any]]] = [("", [meaning, *drawn])]
    if plain:
        frame = pd.DataFrame(plain, columns=["element", "cases", "commonest", "P", "N"])
        reading = "P cases are in the commonest band or class, and N are not."
        sections.append(("", [Table(frame, "No clear rule", reading)]))
    n_cases = sum(tree.n_cases for tree in trees)
    title = f"Rules for {trees[0].target}" if trees[0].target else "Rules in the data"
    return Report(title, f"Decision trees on {n_cases:,} cases", sections)


def _name(explanation: Explanation) -> str:
    formula, id_ = explanation.predictions[["formula", "id"]].iloc[0]
    return formula if id_ == formula else f"{formula} ({id_})"


def _distinct_rows(explanation: Explanation) -> pd.DataFrame:
    """The predictions, with one row for sites that are alike, and their number."""
    rows = explanation.predictions.drop(columns="quantity", errors="ignore")
    if not explanation.target.per_site:
        return rows
    counts = explanation.sites["like"].value_counts().sort_index()
    rows = rows.iloc[counts.index].copy()
    rows.insert(rows.columns.get_loc("element") + 1, "like sites", counts.to_numpy())
    return rows


def _contents(explanation: Explanation, n_waterfalls: int) -> list[Any]:
    target, rows = explanation.target, _distinct_rows(explanation)
    answered = rows[rows["prediction"].notna()]
    items: list[Any]
    if target.per_site:
        # A site of each element comes before a second site of any.
        turns = answered.groupby("element").cumcount().sort_values(kind="stable")
        sites = answered["site"][turns.index[:n_waterfalls]].sort_values()
        items = [table(rows.drop(columns=["id", "formula"]), target, "Sites")]
        waterfalls = [figures.contributions(explanation, site) for site in sites]
    else:
        items = [Caution(sentence(note) + ".") for note in rows["note"] if note]
        items += [_answer(explanation)] if len(answered) else []
        waterfalls = [figures.contributions(explanation)] if len(answered) else []
    if explanation.by_elements:
        items += waterfalls
    else:
        items += [figures.structure(explanation), *waterfalls]
        items += [figures.ofm_heat_map(explanation.ofm)]

    def add(frame: pd.DataFrame | None, title: str, reading: str, **labels: str) -> None:
        if frame is not None and len(frame):
            kept = frame.head(MOST_LINES)
            made = table(kept, target, title + _cut(kept, frame), reading)
            made.labels = {**made.labels, **labels}
            items.append(made)

    if len(waterfalls) < len(answered):
        add(explanation.contributions, "Contributions", "Of all sites, those not drawn included.")
    add(explanation.rules, "Rules met", "From the root of the tree down.")
    add(
        explanation.analogues,
        "Most similar in training",
        "With their known values. Distance is between features, and has no unit.",
    )
    add(
        explanation.neighbours,
        "Neighbours",
        "A weight is the solid angle of the shared Voronoi face, over the site's largest.",
        distance="distance (Å)",
    )
    return items


def _answer(explanation: Explanation) -> Highlights:
    target, row = explanation.target, explanation.predictions.iloc[0]
    start, end = explanation.span()
    if target.classes:
        return Highlights(
            {
                "prediction": row["prediction"],
                "its probability": f"{end:.1%}",
                "baseline": f"{start:.1%}",
            }
        )
    values = {"prediction": amount(end, target)}
    if "low" in row:
        values["90% interval"] = f"{digits(row['low'])} to {amount(row['high'], target)}"
    return Highlights(values | {"baseline": amount(start, target)})


def _cut(kept: pd.DataFrame, whole: pd.DataFrame) -> str:
    return "" if len(kept) == len(whole) else f" (the first {len(kept):,} of {len(whole):,})"
