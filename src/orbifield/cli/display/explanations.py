"""Explanations as a person reads them in a terminal."""

import math
from collections.abc import Sequence
from itertools import groupby
from textwrap import fill, indent
from typing import Any

from orbifield.cli.display.console import show
from orbifield.explain.reasons import wording
from orbifield.explain.reasons.wording import of_site
from orbifield.workflows.explaining import MOST_IN_FULL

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
        own = list(found)
        show("\n" * (number > 0) + f"{label}, by the model {own[0].model}")
        _paragraph(own[0].caveat)
        for place, explanation in enumerate(own):
            _show_structure(explanation, place < MOST_IN_FULL)
    if any(len(explanation.contributions) for explanation in explanations):
        show()
        _paragraph(
            "Contributions say how this model reaches its answer, not what causes the property. "
            + (ELEMENTS_NOTE if explanations[0].by_elements else SITES_NOTE)
        )
    if any(len(explanation.bonds) for explanation in explanations[:MOST_IN_FULL]):
        _paragraph(wording.BONDS_NOTE)
    if any(e.contributions.group.str.startswith("(").any() for e in explanations):
        _paragraph(PAIRS_NOTE)
    if len(own if explanations else ()) > MOST_IN_FULL:
        _paragraph(
            f"Only the first {MOST_IN_FULL} are explained in full, since that takes longer. "
            "For the others, give fewer structures."
        )


def show_overview(overview: Any) -> None:
    show()
    _paragraph(overview.summary)
    if len(overview.bonds):
        n_drawn = overview.bonds.attrs["n_drawn"]
        show(f"\n  Bonds and orbital pairs, by the mean size of their term (a sample of {n_drawn})")
        for table, key in ((overview.bonds, "orbitals"), (overview.orbitals, "subshells")):
            top = table.head(MOST_GROUPS)
            sizes = zip(top[key], top.importance, top.n, strict=True)
            largest = top.importance.max()
            lines = [
                (f"  {name}", wording.digits(v), f"in {n}", _bar(v, largest))
                for name, v, n in sizes
            ]
            _aligned(lines, "<><<")
            show()
        _paragraph(wording.BONDS_NOTE)
    if len(overview.trends):
        show("\n  Quantities, by the share of the variance that each accounts for alone")
        lines = [
            (
                f"  {f'{row.element} sites: ' * bool(row.element)}{row.quantity}",
                f"{name} {row.direction}".strip() if row.explained else row.direction,
                f"{row.explained:.0%}",
                f"of {row.n:,}",
            )
            for row, name in zip(
                overview.trends.itertuples(), overview.trends["class"], strict=True
            )
        ]
        _aligned(lines, "<<><")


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


def show_importance(table: Any, caption: str) -> None:
    show(f"{table.attrs['target']}: importance by group")
    _paragraph(caption)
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


def _show_structure(explanation: Any, in_full: bool) -> None:
    rows, sites = explanation.predictions, explanation.sites
    name, formula = rows.id[0], rows.formula[0]
    title = (formula if name == formula else f"{name} ({formula})") + explanation.at_inputs
    show(f"\n{title}\n{'═' * len(title)}")
    if in_full and rows.prediction.notna().any():
        _paragraph(explanation.summary)
        show()
    notes = set(rows.note[rows.prediction.notna()])
    shared_note = notes.pop() if len(notes) == 1 else ""
    if shared_note:
        show(f"Note: {shared_note}")
    if "parallel_spins_muB_per_formula" in rows and rows.prediction.notna().any():
        moment, tesla = rows.parallel_spins_muB_per_formula[0], rows.parallel_spins_tesla[0]
        show(f"With all spins parallel: {moment:.2f} μB a formula unit, {tesla:.2f} T")
    if not explanation.target.per_site:
        _show_row(explanation, 0, shared_note, in_full)
        if rows.prediction.notna().all() and not explanation.by_elements:
            show("\n  Neighbours (count × element, distance, weight)")
            for number, (site, alike) in enumerate(sites.groupby("like")):
                if number == MOST_SITES:
                    show(f"    and {sites.like.nunique() - number:,} more kinds of site")
                    break
                _show_shells(explanation, site, f"{_site_name(explanation, alike)}: ")
        return
    for site, alike in sites.groupby("like"):
        show(f"\n{_site_name(explanation, alike)}")
        _show_row(explanation, site, shared_note, in_full)
        if rows.prediction.notna()[site]:
            show("\n  Neighbours (count × element, distance, weight)")
            _show_shells(explanation, site, "")


def _site_name(explanation: Any, alike: Any) -> str:
    more = f" ({len(alike):,} alike)" if len(alike) > 1 else ""
    return explanation.site_names[alike.site.iloc[0]] + more


def _show_row(explanation: Any, site: int, shared_note: str, in_full: bool) -> None:
    row, classes = explanation.predictions.iloc[site], explanation.target.classes
    if row.isna().prediction:
        show(f"  {row.note}")
        return
    baseline, value = explanation.span(site)
    found = of_site(explanation.contributions, site)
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
    groups = wording.shorten(list(zip(found.group, found.contribution, strict=True)), MOST_GROUPS)
    has_bonds = in_full and len(explanation.bonds)
    steps = groups
    if has_bonds:
        steps = wording.list_steps(
            *(of_site(t, site) for t in (explanation.bonds, explanation.atoms))
        )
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
    if in_full:
        _show_differences(of_site(explanation.differences, site), explanation.target)
        _show_what_if(of_site(explanation.what_if, site), digits)
    if has_bonds and groups:
        show("\n  The same prediction, by group of features")
        _show_list("", [f"{name} {step:+z.{digits}f}" for name, step in groups])
    if explanation.rules is not None:
        rules = of_site(explanation.rules, site).rule
        show("\n  Rules that it meets")
        show(indent("\n".join(rules) or "none: its tree has no clear rule", "    "))
    if explanation.analogues is not None:
        _show_analogues(of_site(explanation.analogues, site, "for_site"), digits)


def _show_differences(differences: Any, target: Any) -> None:
    if len(differences):
        show(f"\n  Against {wording.name_rival(differences.iloc[0], target)}")
        lines = [
            (f"  {d.quantity}", *(wording.measured(v, d.unit) for v in (d.here, d.there)))
            for d in differences.itertuples()
        ]
        _aligned([("", "here", "there"), *lines], "<>>")


def _show_what_if(changes: Any, digits: int) -> None:
    if changes.empty:
        return
    show("\n  What if (the change in the prediction)")
    volumes, swaps = changes[changes.volume.notna()], changes[changes.volume.isna()]
    if wording.ignores_volume(changes):
        show(f"    volume: {wording.SCALE_FREE}")
        volumes = volumes[:0]
    for part in (volumes, swaps):
        if len(part):
            _show_list("", [f"{c.change}: {c.step:+z.{digits}f}" for c in part.itertuples()])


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
        f"{count} × {element} {distance:.2f} Å ({weight:.2f})"
        for (distance, element), count, weight, _ in shown.itertuples()
    ]
    if others := len(faces) - shown["size"].sum():
        texts.append(f"{others} more")
    _show_list(lead, texts)


def _show_list(lead: str, items: list[str]) -> None:
    joined = ", ".join(item.replace(" ", "\0") for item in items) or "none"
    text = fill(
        lead + joined,
        WIDTH,
        initial_indent="    ",
        subsequent_indent="      ",
        break_on_hyphens=False,
    )
    show(text.replace("\0", " "))  # an item is never broken across lines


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
