"""The report of `phases`."""

from itertools import combinations
from typing import Any

import numpy as np

from orbifield.discover.phases.diagram import PhaseDiagram, tie_lines
from orbifield.discover.phases.wording import describe_chances, describe_outcome
from orbifield.properties.summary import percent
from orbifield.report.contents.common import Report, table
from orbifield.report.figures.hulls import binary_hull, ternary_hull
from orbifield.report.figures.sites import cell
from orbifield.structures.composition import element_fractions
from orbifield.structures.elements import SPECIES

MOST_DIAGRAMS, MOST_STRUCTURES, PAGE_ROWS = 12, 6, 25
LABELS = {
    "stability": "distance to the hull (eV/atom)",
    "p_stable": "chance of being stable",
    "energy": "formation energy (eV/atom)",
    "p_structure": "chance of this structure",
    "space_group": "space group",
    "in_training": "in training",
    "decomposition": "competes with",
}


def phases_report(found: PhaseDiagram) -> Report:
    rows = found.table.assign(in_training=np.where(found.table["in_training"], "yes", "no"))
    first = ["formula", "p_stable", "stability", "source"]
    rows = rows[[*first, *rows.columns.drop([*first, "id"])]].astype({"space_group": object})
    listed = table(rows, None, "", describe_chances(found))
    listed.labels, listed.page_rows = {**listed.labels, **LABELS}, PAGE_ROWS
    best = np.flatnonzero(rows["source"] == "proposed")[:MOST_STRUCTURES]
    cells = [
        cell(
            found.structures[row],
            rows["formula"][row],
            f"{percent(rows['p_stable'][row])} likely to be stable.",
        )
        for row in best.tolist()
    ]
    sections = [
        ("Diagrams", _diagrams(found)),
        ("Phases", [describe_outcome(found), *[listed] * bool(len(rows))]),
        ("Structures", cells),
    ]
    return Report("Phases", ", ".join(found.systems[:MOST_DIAGRAMS]), [s for s in sections if s[1]])


def _diagrams(found: PhaseDiagram) -> list[Any]:
    """Four elements are drawn as their four triangles. One ternary also gets its three edges."""
    systems = [name.split("-") for name in found.systems]
    parts = [own for system in systems for own in combinations(system, min(len(system), 3))]
    if len(parts) == 1:
        parts += combinations(parts[0], 2)
    drawn = list({frozenset(own): list(own) for own in parts}.values())
    fractions, items = element_fractions(found.structures), list[Any]()
    for symbols in drawn[:MOST_DIAGRAMS]:
        own = fractions[:, [SPECIES[symbol] for symbol in symbols]]
        rows = found.table.assign(
            on_hull=found.is_on_hull, **dict(zip(symbols, own.T, strict=True))
        )
        rows = rows[own.sum(axis=1) > 1 - 1e-9]
        if len(symbols) == 2:
            items.append(binary_hull(rows, symbols))
        else:
            stable = rows[rows["on_hull"]]
            ties = tie_lines(stable[symbols].to_numpy(), stable["energy"].to_numpy())
            items.append(ternary_hull(rows, symbols, ties))
    if len(drawn) > MOST_DIAGRAMS:
        items.append(f"Only the first {MOST_DIAGRAMS} of {len(drawn):,} diagrams are drawn.")
    return items
