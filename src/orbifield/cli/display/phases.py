"""The phases of a system on the terminal."""

import pandas as pd

from orbifield.cli.display.console import show, show_paragraph, show_table
from orbifield.discover.phases.diagram import PhaseDiagram
from orbifield.discover.phases.wording import describe_chances, describe_outcome
from orbifield.properties.summary import percent
from orbifield.structures.symmetry import name_space_group

USUAL_ROWS, MOST_ROWS, LONGEST = 25, 40, 44


def show_phases(found: PhaseDiagram) -> None:
    table = found.table
    is_known = table["source"] == "reference"
    if len(known := table[is_known]):
        show("In the reference:\n")
        _show_rows(known, MOST_ROWS, with_chances=False)
        show()
    show_paragraph(describe_outcome(found))
    if len(proposed := table[~is_known]):
        show()
        n_shown = min(max(USUAL_ROWS, (proposed["p_stable"] > 0.5).sum()), MOST_ROWS)
        _show_rows(proposed, n_shown, with_chances=True)
        show()
        for note, rows in proposed.head(n_shown).groupby("note", sort=False):
            if note:
                show_paragraph(f"! {', '.join(rows['formula'])}: {note}", indent=2)
        show_paragraph(f"E hull is in eV/atom, and 0 or less is stable. {describe_chances(found)}")


def _show_rows(rows: pd.DataFrame, most: int, with_chances: bool) -> None:
    shown = rows.head(most)
    columns = {
        "formula": shown["formula"].tolist(),
        "space group": list(map(name_space_group, shown["space_group"].fillna(0).tolist())),
        "E hull": [f"{height:z.3f}" for height in shown["stability"]],
        "stable": list(map(percent, shown["p_stable"])),
        "new": ["" if is_seen else "new" for is_seen in shown["in_training"]],
        "competes with": [_shorten(text) for text in shown["decomposition"]],
    }
    if not with_chances:
        del columns["stable"], columns["new"]
    show_table({key: own for key, own in columns.items() if any(own)}, ("E hull", "stable"))
    if len(rows) > most:
        show(f"and {len(rows) - most:,} more, which -o writes")


def _shorten(text: str) -> str:
    return text if len(text) <= LONGEST else text[: LONGEST - 1] + "…"
