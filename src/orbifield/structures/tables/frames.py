"""Take a pandas Series or DataFrame apart: into structures or formulas, ids and keys."""

from collections.abc import Callable
from typing import Any

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.building import info_columns
from orbifield.structures.tables.cell_values import tidy
from orbifield.structures.tables.formula_columns import SAMPLE_ROWS, find_formula_column
from orbifield.structures.tables.headers import fold


def split_frame(
    table: Any, is_structure: Callable[[Any], bool]
) -> tuple[list[Any], np.ndarray, dict[str, np.ndarray]]:
    """Each row's structure or formula, its id or None, and the other columns as keys."""
    ids = np.full(len(table), None)
    if table.index.inferred_type == "string":
        ids = np.array(_cells(table.index), object)
    if table.ndim == 1 or not len(table):
        return _cells(table) if len(table) else [], ids, {}
    columns = {str(name): column for name, column in table.items()}
    if len(columns) < table.shape[1]:
        raise OrbifieldError("two columns of the DataFrame have one name: rename one")
    items = _take_items(columns, is_structure)
    for name in [name for name in columns if fold(name) == "id"][:1]:
        given = np.array([tidy(cell) or None for cell in _cells(columns.pop(name))], object)
        ids = np.where(given.astype(bool), given, ids)
    keys: dict[str, np.ndarray] = {}
    for name, column in columns.items():
        if column.dtype.kind in "fiu":
            keys[name] = column.to_numpy(np.float64, copy=True, na_value=np.nan)
        else:
            keys |= info_columns([{name: cell} for cell in _cells(column)])
    return items, ids, keys


def _take_items(columns: dict[str, Any], is_structure: Callable[[Any], bool]) -> list[Any]:
    """Each row's structure, else its formula. The column that gives them leaves `columns`."""
    samples = {
        name: _cells(column.dropna().iloc[:SAMPLE_ROWS])
        for name, column in columns.items()
        if column.dtype.kind not in "fiub"
    }
    found = [name for name, cells in samples.items() if any(map(is_structure, cells))]
    found = [name for name in found if fold(name) == "structure"] or found
    if len(found) > 1:
        raise OrbifieldError(
            f"the columns {found[0]!r} and {found[1]!r} both hold structures: "
            "drop one, or name the right one 'structure'"
        )
    items = _cells(columns.pop(found[0])) if found else []
    if found and all(item is not None for item in items):
        return items
    names = [name for name in samples if name not in found]
    texts = [[getattr(cell, "formula", cell) for cell in samples[name]] for name in names]
    if (position := find_formula_column(names, texts)) is None:
        if found:
            return items
        raise OrbifieldError(
            f"the DataFrame has no column of structures or formulas among: {', '.join(columns)}"
        )
    if not found:
        return _cells(columns.pop(names[position]))
    pairs = zip(items, _cells(columns[names[position]]), strict=True)
    return [formula if item is None else item for item, formula in pairs]


def _cells(column: Any) -> list[Any]:
    """The values, with None for each of pandas' ways to leave one out."""
    return [None if gone else cell for cell, gone in zip(column, column.isna(), strict=True)]
