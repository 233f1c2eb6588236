"""Take a pandas Series or DataFrame apart: into structures or formulas, ids and keys."""

from collections.abc import Callable
from typing import Any

import numpy as np

from orbifield.errors import Failure, OrbifieldError, StructureError, check_choice
from orbifield.structures.building import info_columns
from orbifield.structures.tables.cell_values import tidy
from orbifield.structures.tables.formula_cells import read_component
from orbifield.structures.tables.formula_columns import (
    ENERGY,
    Compositions,
    TableOptions,
    find_compositions,
)
from orbifield.structures.tables.headers import bare, fold
from orbifield.structures.tables.sections import SAMPLE_ROWS, Section
from orbifield.structures.tables.sheets import Sheet


def split_frame(
    table: Any, is_structure: Callable[[Any], bool], options: TableOptions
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
    items = _take_items(columns, is_structure, options)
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


def _take_items(
    columns: dict[str, Any], is_structure: Callable[[Any], bool], options: TableOptions
) -> list[Any]:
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
    names = [
        name
        for name in columns
        if name in samples or read_component(name) or ENERGY.search(bare(name))
    ]
    source = _find_compositions({name: columns[name] for name in names}, options)
    if source is None:
        if found:
            return items
        if options.formula_column is not None:
            check_choice("column", options.formula_column, list(columns))
        raise OrbifieldError(
            f"the DataFrame has no column of structures or formulas among: {', '.join(columns)}"
        )
    own = _cells(columns[names[source.positions[0]]])
    if found:
        return [formula if item is None else item for item, formula in zip(items, own, strict=True)]
    for position in source.positions:
        del columns[names[position]]
    if any(hasattr(cell, "formula") for cell in own):  # pymatgen's Compositions
        return own
    batch, causes = source.read()
    if causes:
        raise StructureError([Failure("", "", f"item {i}: {why}") for i, why in causes.items()])
    return [batch]


def _find_compositions(columns: dict[str, Any], options: TableOptions) -> Compositions | None:
    if not columns:
        return None
    cells = np.stack([column.to_numpy(object) for column in columns.values()], axis=1)
    for position, column in enumerate(columns.values()):
        if column.dtype.kind not in "fiub":
            cells[:, position] = np.fromiter(
                (getattr(cell, "formula", cell) for cell in _cells(column)), object
            )
    sheet = Sheet("", cells, np.full(len(cells), len(columns)))
    return find_compositions(
        Section(sheet, [*columns], np.arange(len(cells)), len(columns)), options
    )


def _cells(column: Any) -> list[Any]:
    """The values, with None for each of pandas' ways to leave one out."""
    return [None if gone else cell for cell, gone in zip(column, column.isna(), strict=True)]
