"""Explanations as a person reads them in a terminal."""

import math
from collections.abc import Sequence
from itertools import groupby
from textwrap import fill, indent
from typing import Any

from orbifield.cli.display.console import show

WIDTH, BAR = 96, 12
MOST_GROUPS, MOST_RANKED, MOST_SHELLS, MOST_SITES = 8, 20, 8, 8
NOT_INPUTS = ["for_site", "id", "formula", "site", "element", "value", "distance"]
SITES_NOTE = (
    "The baseline is its answer for an average training row. A neighbour's weight is the solid "
    "angle of its Voronoi face over the site's largest."
)
ELEMENTS_NOTE = (
    "The baseline is a typical training label. An element is credited with the change that it "
    "makes as the formula is built up, with abundant elements mostly first."
)
PAIRS_NOTE = (
    "An orbital pair (centre,neighbour) counts neighbours by solid angle. Its subshells are those "
    "of neutral atoms: they stand for elements, not for charges or occupations."
)


def show_explanations(explanations: Sequence[Any]) -> None:
    for number, (label, found) in enumerate(groupby(explanations, lambda e: e.target.label)):
        first, *others = found
        show("\n" * (number > 0) + f"{label}, by the model {first.model}")
        _paragraph(first.caveat)
        for explanation in (first, *others):
            _show_structure(explanation)
    if any(len(explanation.contributions) for explanation in explanations):
        show()
        _paragraph(
            "Contributions say how this model reaches its answer, not what causes the property. "
            + (ELEMENTS_NOTE if explanations[0].by_elements else SITES_NOTE)
        )
    if any(e.contributions.group.str.startswith("(").any() for e in explanations):
        _paragraph(PAIRS_NOTE)


def show_rules(trees: Sequence[Any], target: str) -> None:
    by_elements = any(tree.by_elements for tree in trees)
    source = "atomic fractions" if by_elements else "orbital-field matrix"
    show(f"Rules for {target}, from the {source}")
    for tree in trees:
        show(f"\n{tree}")
    show()
    _paragraph(
        "P counts the cases inside a leaf's band or class, and N those outside it. Both are of the "
        "rows that the rules were found on"
        + ("." if by_elements else "; for a held-out score, evaluate the recipe ofm-tree.")
    )
    _paragraph("" if by_elements else PAIRS_NOTE)


def show_importance(table: Any, model_name: str) -> None:
    from orbifield.learning.bundled.physics import BUNDLED

    show(f"{table.attrs['target']}: importance by group")
    _paragraph(BUNDLED[model_name].summary if model_name in BUNDLED else "")
    _paragraph(table.attrs["summary"])
    if table.empty:
        show("\nNo group changes any of these predictions.")
        return
    top, largest = table[:MOST_RANKED], table.importance.abs().max()
    digits = _decimals(largest)
    show()
    _aligned(
        [
            (group, f"{value:z.{digits}f}", f"± {spread:z.{digits}f}", _bar(max(value, 0), largest))
            for group, value, spread in top.itertuples(index=False)
        ],
        "<>><",
    )
    if len(table) > len(top):
        show(f"  and {len(table) - len(top):,} more groups")


def _show_structure(explanation: Any) -> None:
    rows, sites = explanation.predictions, explanation.sites
    name, formula = rows.id[0], rows.formula[0]
    title = formula if name == formula else f"{name} ({formula})"
    show(f"\n{title}\n{'═' * len(title)}")
    notes = set(rows.note[rows.prediction.notna()])
    shared_note = notes.pop() if len(notes) == 1 else ""
    if shared_note:
        show(f"Note: {shared_note}")
    if "parallel_spins_muB_per_formula" in rows and rows.prediction.notna().any():
        moment, tesla = rows.parallel_spins_muB_per_formula[0], rows.parallel_spins_tesla[0]
        show(f"With all spins parallel: {moment:.2f} μB a formula unit, {tesla:.2f} T")
    if not explanation.target.per_site:
        _show_row(explanation, 0, shared_note)
        if rows.prediction.notna().all() and not explanation.by_elements:
            show("\n  Neighbours (count × element, distance, weight)")
            for number, (site, alike) in enumerate(sites.groupby("like")):
                if number == MOST_SITES:
                    show(f"    and {sites.like.nunique() - number:,} more kinds of site")
                    break
                _show_shells(explanation, site, f"{_site_name(alike)}: ")
        return
    for site, alike in sites.groupby("like"):
        show(f"\n{_site_name(alike)}")
        _show_row(explanation, site, shared_note)
        if rows.prediction.notna()[site]:
            show("\n  Neighbours (count × element, distance, weight)")
            _show_shells(explanation, site, "")


def _site_name(alike: Any) -> str:
    more = f" ({len(alike):,} alike)" if len(alike) > 1 else ""
    return f"{alike.element.iloc[0]}, site {alike.site.iloc[0]}{more}"


def _show_row(explanation: Any, site: int, shared_note: str) -> None:
    row, classes = explanation.predictions.iloc[site], explanation.target.classes
    if row.isna().prediction:
        show(f"  {row.note}")
        return
    baseline, value = explanation.span(site)
    found = _of_site(explanation.contributions, site, explanation)
    if classes:
        digits = 2
        odds = sorted(((row[f"p_{name}"], name) for name in classes), reverse=True)[:MOST_GROUPS]
        answer = f"{row.prediction} ({', '.join(f'{name} {p:.0%}' for p, name in odds)})"
    else:
        largest = max([abs(value), abs(baseline), *found.contribution.abs()])
        digits = _decimals(largest)
        digits = min(max(digits, _decimals(row.high - row.low) - 1), digits + 3)
        answer = f"{value:z.{digits}f} {explanation.target.unit}".strip()
        answer += f" (90% interval {row.low:z.{digits}f} to {row.high:z.{digits}f})"
    show(f"  Prediction: {answer}")
    if row.note != shared_note and row.note:
        show(f"  Note: {row.note}")
    show()
    steps = list(zip(found.group, found.contribution, strict=True))
    if len(steps) > MOST_GROUPS + 1:
        rest = steps[MOST_GROUPS:]
        steps[MOST_GROUPS:] = [(f"{len(rest):,} other groups", sum(step for _, step in rest))]
    largest = max((abs(step) for _, step in steps), default=1.0)
    end = f"probability of {row.prediction}" if classes else "prediction"
    _aligned(
        [
            ("baseline", f"{baseline:z.{digits}f}", ""),
            *(
                (f"  {name}", f"{step:+z.{digits}f}", _signed_bar(step, largest))
                for name, step in steps
            ),
            (end, f"{value:z.{digits}f}", ""),
        ],
        "<><",
    )
    if explanation.rules is not None:
        rules = _of_site(explanation.rules, site, explanation).rule
        show("\n  Rules that it meets")
        show(indent("\n".join(rules) or "none: its tree has no clear rule", "    "))
    if explanation.analogues is not None:
        _show_analogues(_of_site(explanation.analogues, site, explanation, "for_site"), digits)


def _show_analogues(analogues: Any, digits: int) -> None:
    show("\n  Most alike in the training data")
    inputs = analogues.drop(columns=NOT_INPUTS, errors="ignore")
    lines = [
        (
            "  "
            + row.formula
            + (f" {row.element}, site {row.site}" if "site" in analogues else ""),
            "" if row.id == row.formula else row.id,
            *(value if isinstance(value, str) else f"{value:g}" for value in inputs.loc[row.Index]),
            row.value if isinstance(row.value, str) else f"{row.value:z.{digits}f}",
            f"{row.distance:.1f}",
        )
        for row in analogues.itertuples()
    ]
    _aligned([("", "", *inputs, "known", "dissimilarity"), *lines], "<<>>" + ">" * inputs.shape[1])


def _show_shells(explanation: Any, site: int, lead: str) -> None:
    faces = explanation.neighbours[explanation.neighbours.site == site]
    shells = faces.groupby([faces.distance.round(6).round(2), "neighbour_element"]).weight
    shells = shells.agg(["size", "mean", "sum"])
    shown = shells.nlargest(MOST_SHELLS, "sum").sort_index()
    texts = [
        f"{count} × {element} {distance:.2f} Å ({weight:.2f})".replace(" ", "\0")
        for (distance, element), count, weight, _ in shown.itertuples()
    ]
    if others := len(faces) - shown["size"].sum():
        texts.append(f"{others}\0more")
    text = fill(
        lead + (", ".join(texts) or "none"),
        WIDTH,
        initial_indent="    ",
        subsequent_indent="      ",
    )
    show(text.replace("\0", " "))  # a shell is never broken across lines


def _of_site(table: Any, site: int, explanation: Any, key: str = "site") -> Any:
    return table[table[key] == site] if explanation.target.per_site else table


def _decimals(largest: float) -> int:
    """Enough for three digits of the largest number."""
    return max(0, 2 - math.floor(math.log10(largest or 1.0)))


def _bar(value: float, largest: float) -> str:
    return "█" * round(BAR * abs(value) / (largest or 1.0))


def _signed_bar(value: float, largest: float) -> str:
    bar = _bar(value, largest)
    return f"{bar:>{BAR}}│" if value < 0 else f"{'':{BAR}}│{bar}"


def _aligned(lines: Sequence[Sequence[str]], sides: str) -> None:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, sides, widths, strict=True)
        show("  " + "  ".join(f"{text:{side}{width}}" for text, side, width in cells).rstrip())


def _paragraph(text: str) -> None:
    if text:
        show(fill(text, WIDTH))
