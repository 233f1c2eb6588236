"""Proposed structures on the terminal."""

from orbifield.cli.display.console import show, show_paragraph, show_table
from orbifield.properties.summary import format_value
from orbifield.structures import Structures
from orbifield.structures.composition import alphabetical
from orbifield.structures.symmetry import name_space_group

ROWS_SHOWN = 30  # if all are written to a file
CAPTION = (
    "probability: that this is the structure, if the compound forms. volume: Å³/atom. "
    "E hull: eV/atom above the convex hull; 0 or less is stable."
)


def show_proposals(found: Structures, is_written: bool) -> None:
    shown = found[:ROWS_SHOWN] if is_written else found
    keys = {key: values.tolist() for key, values in shown.info.items()}

    def percents(chances: list[float]) -> list[str]:
        return [format_value(chance, ".0%") for chance in chances]

    columns = {
        "input": keys["input"],
        "formula": keys["formula"],
        "rank": keys["rank"],
        "probability": percents(keys["probability"]),
        "space group": list(map(name_space_group, keys["space_group"])),
        "type": keys["type"],
        "sites": shown.sizes.tolist(),
        "volume": [f"{volume:.2f}" for volume in keys["volume"]],
        "E hull": [f"{height:z.3f}" if height == height else "" for height in keys["stability"]],
        "stable": percents(keys["p_stable"]),
    }
    if (alphabetical(keys["input"]) == alphabetical(keys["formula"])).all():
        del columns["input"]
    show_table(columns, to_the_right=("probability", "volume", "E hull", "stable"))
    if len(shown) < len(found):
        show(f"and {len(found) - len(shown):,} more")
    show()
    noted = zip(keys["input"], keys["rank"], keys["note"], strict=True)
    for name, note in dict.fromkeys((name, note) for name, rank, note in noted if rank == 1):
        if note:
            show_paragraph(f"{name}: {note}", indent=2)
    show_paragraph(CAPTION)
