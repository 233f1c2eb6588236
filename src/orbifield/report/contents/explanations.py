"""The reports of `explain`: of predictions, of a whole model, and of a target's rules."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import pandas as pd

from orbifield.explain.reasons.wording import (
    BONDS_NOTE,
    ELEMENTS_NOTE,
    MODEL_NOTE,
    RULES_NOTE,
    measured,
    name_comparison,
    of_site,
    real_changes,
)
from orbifield.explain.results import Explanation
from orbifield.explain.rules import Leaf, RuleTree
from orbifield.learning.flags import Level
from orbifield.report import figures
from orbifield.report.contents.common import (
    MOST_CELLS,
    Report,
    captions,
    importance_item,
    sentence,
    table,
)
from orbifield.report.contents.models import joined_report
from orbifield.report.figures.theme import amount, digits
from orbifield.report.page import Caution, Highlights, Table
from orbifield.report.site_rows import merge_equivalent, with_site_names

MOST_EXPLAINED = 30  # structures
WATERFALLS = 6  # for one structure's sites; there are fewer if there are many structures
MOST_LINES = 2000  # of each of a structure's tables


def explanations_report(explanations: Sequence[Explanation]) -> Report:
    by_target = [list(found) for _, found in groupby(explanations, lambda one: one.target.label)]
    if len(by_target) > 1:
        return joined_report(list(map(explanations_report, by_target)), None)
    first, shown = explanations[0], explanations[:MOST_EXPLAINED]
    models = (each.inquiry.model for each in explanations)
    opening: list[Any] = list(dict.fromkeys(text for model in models for text in captions(model)))
    opening.append(f"{MODEL_NOTE} {ELEMENTS_NOTE if first.by_elements else BONDS_NOTE}")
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
                    MODEL_NOTE,
                    importance_item(frame),
                    Table(frame.reset_index(drop=True), "All groups", "", labels),
                ],
            )
        ],
    )


def trees_report(trees: Sequence[RuleTree]) -> Report:
    drawn = [figures.tree(tree) for tree in trees if not isinstance(tree.root, Leaf)]
    plain = [
        (tree.element or "all", tree.evidence, str(tree.root), tree.doubt)
        for tree in trees
        if isinstance(tree.root, Leaf)
    ]
    meaning = (
        "A rule tests one entry of the orbital-field matrix, (centre, neighbour): a count of "
        "neighbours weighted by solid angle. Subshells are those of neutral atoms."
    )
    if trees[0].by_elements:
        meaning = "A rule tests the atomic fraction of one element, or an input."
    sections: list[tuple[str, list[Any]]] = [("", [f"{meaning} {RULES_NOTE}", *drawn])]
    if plain:
        frame = pd.DataFrame(plain, columns=["element", "evidence", "commonest", "why"])
        reading = "P cases are in the commonest band or class, and N are not."
        sections.append(("", [Table(frame, "No clear rule", reading)]))
    n_cases = sum(tree.n_cases for tree in trees)
    title = f"Rules for {trees[0].target}" if trees[0].target else "Rules in the data"
    return Report(title, f"Decision trees on {n_cases:,} cases", sections)


def _name(explanation: Explanation) -> str:
    formula, id_ = explanation.predictions[["formula", "id"]].iloc[0]
    return (formula if id_ == formula else f"{formula} ({id_})") + explanation.at_inputs


def _distinct_rows(explanation: Explanation) -> pd.DataFrame:
    """The predictions, with one row for equivalent sites."""
    rows = explanation.predictions.drop(columns="quantity", errors="ignore")
    return merge_equivalent(with_site_names(rows, explanation.structure))


def _contents(explanation: Explanation, n_waterfalls: int) -> list[Any]:
    target, answered = explanation.target, explanation.inquiry.rows
    items: list[Any] = [f"{explanation.assumption}."] * bool(explanation.assumption)
    if len(answered):
        has_skill = explanation.inquiry.knowledge.has_skill
        items.append(explanation.summary if has_skill else Caution(explanation.summary))
    if target.per_site:
        items.append(
            table(_distinct_rows(explanation).drop(columns=["id", "formula"]), target, "Sites")
        )
    else:
        for flag in explanation.flags.distinct():
            text = f"{sentence(flag.text)}."
            items.append(Caution(text) if flag.level >= Level.CAUTION else text)
        items += [_answer(explanation)] if len(answered) else []
    sites = _by_interest(explanation)
    items += _figures(explanation, sites[:n_waterfalls])

    def add(frame: pd.DataFrame | None, title: str, reading: str, **labels: str) -> None:
        if frame is not None and len(frame):
            kept = _with_names(frame, explanation, sites).head(MOST_LINES)
            made = table(kept, target, title + _cut(kept, frame), reading)
            made.labels = {**made.labels, **labels}
            items.append(made)

    bonds = explanation.bonds
    terms = bonds["contribution"].where(bonds["confirmed"])
    add(
        _comparison(explanation),
        "What sets it apart",
        "The quantities that differ most. Neighbours are counted to one distance on both sides.",
    )
    add(
        bonds.drop(columns=["centre", "neighbour", "confirmed"]).assign(contribution=terms),
        "Bonds",
        "A count is of all atoms of the second element around one of the first, out to the longest "
        "length. A blank term is small or unconfirmed. The references are "
        f"{', '.join(explanation.references)}.",
        length="mean length (Å)",
        shortest="shortest (Å)",
        longest="longest (Å)",
    )
    if len(answered) > 1:
        changes = real_changes(explanation.what_if).drop(columns="volume")
        add(changes, "What if, at all sites", "The step is the change in the prediction.")
        add(explanation.contributions, "Contributions", "By group of features, at all sites.")
    add(explanation.rules, "Rules met", "From the root of the tree down.")
    add(
        explanation.analogues,
        "Most similar in training",
        "With their training labels. Distance is between features, and has no unit.",
    )
    add(
        explanation.neighbours,
        "Voronoi faces",
        "Not every face is a bond. A weight is its solid angle, over the site's largest.",
        distance="distance (Å)",
    )
    return items


def _figures(explanation: Explanation, sites: list[int]) -> list[Any]:
    marked = sites[0] if explanation.target.per_site and len(explanation.inquiry.rows) else None
    drawn = [] if explanation.by_elements else [figures.structure(explanation, marked)]
    if explanation.inquiry.rows.empty:
        return drawn
    if len(explanation.bonds):
        drawn += [figures.orbital_map(explanation), *(figures.bonds(explanation, s) for s in sites)]
        sites = sites[:1]
    drawn += [figures.contributions(explanation, site) for site in sites]
    if len(of_site(explanation.what_if, sites[0])):
        drawn.append(figures.what_if(explanation, sites[0]))
    if explanation.model.startswith("ofm"):
        drawn.append(figures.ofm_heat_map(explanation.ofm))
    return drawn


def _by_interest(explanation: Explanation) -> list[int]:
    """The site that stands out, and then the others by their largest bond term."""
    inquiry, bonds = explanation.inquiry, explanation.bonds
    if not explanation.target.per_site or inquiry.rows.empty:
        return [0]
    sizes = bonds["contribution"].abs().groupby(bonds["site"]).max()
    first = explanation.find_site()
    return sorted(inquiry.sites.tolist(), key=lambda s: (s != first, -sizes.get(s, 0.0)))


def _comparison(explanation: Explanation) -> pd.DataFrame:
    found = explanation.differences
    lines = list(found.itertuples())
    return found.filter(["site", "element"]).assign(
        quantity=found["quantity"],
        here=[measured(line.here, line.unit) for line in lines],
        there=[measured(line.there, line.unit) for line in lines],
        against=[name_comparison(line, explanation.target) for line in lines],
    )


def _with_names(frame: pd.DataFrame, explanation: Explanation, sites: list[int]) -> pd.DataFrame:
    """With these sites first, and each by its label and Wyckoff position."""
    key = "for_site" if "for_site" in frame else "site"
    if key not in frame:
        return frame
    ranks = frame[key].map({site: rank for rank, site in enumerate(sites)})
    frame = frame.loc[ranks.sort_values(kind="stable").index]
    named = frame.assign(**{key: [explanation.site_names[site] for site in frame[key]]})
    return named.drop(columns="element") if key == "site" else named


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
