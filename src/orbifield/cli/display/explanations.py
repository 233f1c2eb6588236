"""Explanations as a person reads them in a terminal."""

import math
from collections.abc import Sequence
from itertools import groupby
from textwrap import fill, indent
from typing import Any

import numpy as np

from orbifield.cli.display.console import show
from orbifield.explain.reasons import wording
from orbifield.explain.reasons.wording import of_site
from orbifield.learning.model.answer import P_STRUCTURE, STRUCTURE
from orbifield.structures.elements import SYMBOLS
from orbifield.workflows.explaining import MOST_IN_FULL

WIDTH, BAR = 96, 12
MOST_GROUPS, MOST_RANKED, MOST_SITES, MOST_KINDS, MOST_ANALOGUES = 8, 20, 10, 3, 3
NOT_INPUTS = ["for_site", "id", "formula", "site", "element", "value", "distance"]
PAIRS_NOTE = (
    "An orbital pair (centre,neighbour) counts neighbours by solid angle. Its subshells are those "
    "of neutral atoms: they stand for elements, not for charges or occupations."
)


def show_explanations(explanations: Sequence[Any], site_name: str | None = None) -> None:
    """Of a site target, one site is explained: that of this name, or the one that stands out."""
    places = [place for _, own in groupby(explanations, _label) for place, _ in enumerate(own)]
    in_full = [
        each for each, place in zip(explanations, places, strict=True) if place < MOST_IN_FULL
    ]
    sites = [each.find_site(site_name) for each in explanations]
    for number, (each, place, site) in enumerate(zip(explanations, places, sites, strict=True)):
        if not place:
            show("\n" * (number > 0) + f"{_label(each)}, by the model {each.model}")
            _paragraph(each.caveat)
        _show_structure(each, site, site_name is not None, place < MOST_IN_FULL)
    if any(len(each.contributions) for each in explanations):
        notes = [wording.MODEL_NOTE, wording.ELEMENTS_NOTE * explanations[0].by_elements]
        notes += [wording.BONDS_NOTE * any(len(each.bonds) for each in in_full)]
        show()
        _paragraph(" ".join(filter(None, notes)))
    if any(e.contributions.group.str.startswith("(").any() for e in explanations):
        _paragraph(PAIRS_NOTE)
    if len(in_full) < len(explanations):
        _paragraph(
            f"Only the first {MOST_IN_FULL} are explained in full, since that takes longer. "
            "For the others, give fewer structures."
        )


def _label(explanation: Any) -> str:
    return explanation.target.label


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
        _paragraph(f"{wording.MODEL_NOTE} {wording.RANKING_NOTE}")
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
        "P counts the cases inside a leaf's band or class, and N those outside it, among the rows "
        f"that the rules were found on. {wording.RULES_NOTE}"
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


def _show_structure(explanation: Any, site: int, is_chosen: bool, in_full: bool) -> None:
    rows = explanation.predictions
    name, formula = rows.id[0], rows.formula[0]
    title = (formula if name == formula else f"{name} ({formula})") + explanation.at_inputs
    show(f"\n{title}\n{'═' * len(title)}")
    _paragraph(explanation.assumption)
    is_answered = rows.prediction.notna()
    if in_full and is_answered[site]:
        _paragraph(explanation.summary_of(site) if is_chosen else explanation.summary)
        show()
    if explanation.target.per_site:
        _show_sites(explanation, site)
        if is_answered[site] and in_full:
            more = " (--site picks another)" * (len(explanation.inquiry.rows) > 1 and not is_chosen)
            show(f"\n  {explanation.site_names[site]}{more}")
            _show_reasons(explanation, site, True)
        return
    if is_answered[0]:
        show(f"  Prediction: {_answer(explanation, 0)}")
    if note := rows.note[0]:
        show(f"  {'Note: ' * bool(is_answered[0])}{note}")
    if is_answered[0]:
        show()
        _show_reasons(explanation, 0, in_full)


def _show_sites(explanation: Any, chosen: int) -> None:
    """A line for each kind of site, and each note once."""
    rows, counts = explanation.predictions, explanation.sites.like.value_counts().sort_index()
    is_blank = rows.prediction.isna()
    shown = sorted(
        sorted(counts.index, key=lambda site: (site != chosen, is_blank[site]))[:MOST_SITES]
    )
    lines = [
        (
            explanation.site_names[site],
            f"× {counts[site]}",
            "" if is_blank[site] else _answer(explanation, site, ""),
            _bonded_to(explanation.inquiry.geometry.kinds, site),
        )
        for site in shown
    ]
    heading = "prediction" + " (90% interval)" * (not explanation.target.classes)
    _aligned([("", "", heading, "bonded to (Å)"), *lines], "<><<")
    if len(shown) < len(counts):
        show(f"  and {len(counts) - len(shown):,} more kinds of site")
    for note, own in rows[rows.note != ""].groupby("note", sort=False):
        whose = "Note" if len(own) == len(rows) else ", ".join(own.element.unique())
        _show_list(f"{whose}: {note}", [""])
    extras = explanation.inquiry.model.declaration.extras
    extras = [each for each in extras if each.name in rows and each not in (STRUCTURE, P_STRUCTURE)]
    if extras and not is_blank.all():
        _show_list("", [f"{e.heading}: {rows[e.name][0]:{e.style}}" for e in extras])


def _bonded_to(kinds: Any, site: int) -> str:
    own = sorted(np.flatnonzero(kinds.row == site), key=lambda kind: kinds.shortest[kind])
    texts = [
        f"{wording.measured(kinds.number[kind], '')} {SYMBOLS[kinds.neighbour[kind]]} "
        + wording.name_lengths(kinds.shortest[kind], kinds.longest[kind]).removesuffix(" Å")
        for kind in own[:MOST_KINDS]
    ]
    return ", ".join(texts + ["…"] * (len(own) > MOST_KINDS))


def _answer(explanation: Any, site: int, lead: str = "90% interval ") -> str:
    row, classes = explanation.predictions.iloc[site], explanation.target.classes
    if classes:
        odds = sorted(((row[f"p_{name}"], name) for name in classes), reverse=True)[:MOST_GROUPS]
        return f"{row.prediction} ({', '.join(f'{name} {p:.0%}' for p, name in odds)})"
    value, low, high = (
        f"{row[key]:z.{_digits(explanation)}f}" for key in ("prediction", "low", "high")
    )
    return f"{f'{value} {explanation.target.unit}'.strip()} ({lead}{low} to {high})"


def _digits(explanation: Any) -> int:
    """Enough for three digits of the largest term, and for two of the interval's width."""
    if explanation.target.classes:
        return 2
    rows, steps = explanation.predictions, explanation.contributions.contribution
    digits = _decimals(
        max(rows.prediction.abs().max(), abs(explanation.baseline), steps.abs().max())
    )
    return min(max(digits, _decimals((rows.high - rows.low).max()) - 1), digits + 3)


def _show_reasons(explanation: Any, site: int, in_full: bool) -> None:
    digits, (baseline, value) = _digits(explanation), explanation.span(site)
    found = of_site(explanation.contributions, site)
    groups = wording.shorten(list(zip(found.group, found.contribution, strict=True)), MOST_GROUPS)
    steps, has_bonds = groups, in_full and len(explanation.bonds)
    if has_bonds:
        steps = wording.list_steps(
            of_site(explanation.bonds, site), of_site(explanation.atoms, site)
        )
    largest = max(abs(step) for _, step in steps)
    answer = explanation.predictions.prediction[site]
    end = f"probability of {answer}" if explanation.target.classes else "prediction"
    bars = [
        (f"  {name}", f"{step:+z.{digits}f}", _signed_bar(step, largest)) for name, step in steps
    ]
    _aligned(
        [("baseline", f"{baseline:z.{digits}f}", ""), *bars, (end, f"{value:z.{digits}f}", "")],
        "<><",
    )
    show()
    if has_bonds:
        _show_list("By features: ", [f"{name} {step:+z.{digits}f}" for name, step in groups])
    if in_full and len(changes := wording.real_changes(of_site(explanation.what_if, site))):
        texts = [f"{each.change} {each.step:+z.{digits}f}" for each in changes.itertuples()]
        _show_list("What if: ", texts)
    if explanation.analogues is not None:
        alike = of_site(explanation.analogues, site, "for_site").head(MOST_ANALOGUES)
        texts = [_name_analogue(row, digits) for _, row in alike.iterrows()]
        _show_list("Most alike in training, with their labels: ", texts)
    if explanation.rules is not None:
        rules = of_site(explanation.rules, site).rule
        show("  Rules that it meets:")
        show(indent("\n".join(rules) or "none: its tree has no clear rule", "    "))


def _name_analogue(row: Any, digits: int) -> str:
    inputs = row.drop(NOT_INPUTS, errors="ignore")
    about = [str(row.id)] * (row.id != row.formula)
    about += [f"{row.element} site {row.site}"] if "site" in row else []
    about += [f"{key} {v if isinstance(v, str) else f'{v:g}'}" for key, v in inputs.items()]
    value = row.value if isinstance(row.value, str) else f"{row.value:z.{digits}f}"
    return f"{row.formula} ({', '.join(about)}) {value}" if about else f"{row.formula} {value}"


def _show_list(lead: str, items: list[str]) -> None:
    joined = "; ".join(item.replace(" ", "\0") for item in items) if items else "none"
    text = fill(
        lead + joined, WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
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
        show(fill(text, WIDTH, break_on_hyphens=False))
