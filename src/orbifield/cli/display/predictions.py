"""Predictions as a person reads them in a terminal."""

from collections import Counter
from typing import Any

import pyarrow.compute as pc

from orbifield.cli.display.console import show, show_table
from orbifield.learning.bundled.physics import BUNDLED

SUMS = {
    "parallel_spins_muB_per_formula": "μB/formula, parallel",
    "parallel_spins_tesla": "tesla, parallel",
}


def show_predictions(table: Any) -> None:
    if "model" not in table.column_names:
        _show_one(table.to_pydict())
        return
    for name in BUNDLED:
        rows = table.filter(pc.field("model") == name)
        if len(rows):
            columns = {
                key: values
                for key, values in rows.to_pydict().items()
                if any(v is not None for v in values)
            }
            show(f"\n{columns.pop('model')[0]}")
            _show_one(_merge_like_sites(columns) if "site" in columns else columns)


def _show_one(columns: dict[str, list[Any]]) -> None:
    if quantity := columns.pop("quantity", None):
        show(
            next(caveat.summary for caveat in BUNDLED.values() if caveat.quantity == quantity[0])
            + "\n"
        )
    show_table({SUMS.get(key, key): values for key, values in columns.items()})


def _merge_like_sites(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """One line for the sites of a structure that get the same answer, with their number."""
    del columns["site"]
    rounded = (
        [round(v, 3) if isinstance(v, float) else v for v in values] for values in columns.values()
    )
    counts = Counter(zip(*rounded, strict=True))
    merged = dict(zip(columns, map(list, zip(*counts, strict=True)), strict=True))
    names = {key: merged.pop(key) for key in ("id", "formula", "element")}
    return names | {"sites": list(counts.values())} | merged
