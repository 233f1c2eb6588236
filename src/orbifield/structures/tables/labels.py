"""Give structures their labels from a table."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from orbifield._files import PathLike
from orbifield.errors import Failure, OnFailure, OrbifieldError, check_choice, report_failures
from orbifield.structures.batch import Structures, is_known
from orbifield.structures.building import concatenate
from orbifield.structures.formulas import parse_formulas
from orbifield.structures.tables.cell_values import Column, is_filled, is_number, read_column, tidy
from orbifield.structures.tables.formula_columns import SAMPLE_ROWS, find_formula_column
from orbifield.structures.tables.headers import find_position, find_positions, split_unit
from orbifield.structures.tables.id_columns import find_id_column
from orbifield.structures.tables.label_match import LabelMatch
from orbifield.structures.tables.matching import Directory
from orbifield.structures.tables.sections import (
    Section,
    count_filled,
    filled_rows,
    find_sections,
    without_header,
)
from orbifield.structures.tables.sheets import MAX_TITLE_ROWS, Sheet, read_sheets


class _Row(NamedTuple):
    place: str
    id: str
    structures: list[int]
    formula: str  # if it names no structure, and formulas are kept
    cells: dict[str, Any]
    others: dict[str, Any]  # the cells that nobody asked for, by their header


class _Table(NamedTuple):
    rows: list[_Row]
    units: dict[str, str]  # of each wanted column that it has, from the header
    id_columns: list[str]
    has_decimal_commas: bool


def attach_labels(
    structures: Structures,
    table_path: PathLike,
    column: str | Sequence[str],
    *,
    inputs: Sequence[str] = (),
    extra: Sequence[str] = (),
    as_classes: bool = False,
    keep_formulas: bool = False,
    on_failure: OnFailure = None,
) -> tuple[Structures, LabelMatch]:
    """Put columns of a CSV, TSV, xlsx or Parquet table into `info`, under the names given.

    Rows name structures by id or file name. A structure with several different rows is repeated,
    once for each, with any other columns in which they differ. Values are float64 with NaN where
    missing, or class names with None. A column that only the structures have is left as it is.

    Parameters
    ----------
    column : the name of the target, or several
    inputs : further numbers or categories, such as a temperature
    extra : groups or folds, which may be any text
    as_classes : bool
        Take the targets as names, even if they are numbers.
    keep_formulas : bool
        If the table has a column of formulas, append each labelled row that names no structure,
        as a row with only a formula.
    on_failure : callable, optional
        Told of each of those formulas that cannot be read. Without it, they raise.
    """
    path = os.fspath(table_path)
    targets = [column] if isinstance(column, str) else list(column)
    try:
        table = _gather(path, structures, [*targets, *inputs, *extra], keep_formulas)
        labels = [name for name in targets if name in table.units]
        used = [
            row
            for row in table.rows
            if row.structures or (row.formula and any(is_filled(row.cells.get(n)) for n in labels))
        ]
        formulas, used, failures = _read_formulas(used, path, len(structures))
        columns = {
            name: _read(
                table, used, name, as_classes and name in labels, name in (*labels, *inputs)
            )
            for name in table.units
        }
        values = {name: each.values for name, each in columns.items()}
        is_labelled = np.any([is_known(values[name]) for name in labels or values], axis=0)
        owners, chosen = _pair_up(
            used, values, is_labelled, len(structures) + len(formulas), bool(labels)
        )
    except OrbifieldError as error:
        raise OrbifieldError(f"{path}: {error}") from error
    report_failures(failures, on_failure)
    batch = concatenate([structures, formulas]) if len(formulas) else structures
    info = {}
    for name, known in values.items():
        info[name] = np.append(known, np.array([None], known.dtype))[chosen]
    if len(owners) > len(batch):
        info = _telling_columns(used, owners, chosen, {*batch.info, *batch.arrays}) | info
    repeated = batch if len(owners) == len(batch) else batch[owners]
    has_row = np.bincount(owners, chosen >= 0, len(batch))[: len(structures)]
    places = {row.place for row in used}
    match = LabelMatch(
        int(np.count_nonzero(has_row)),
        structures.ids[has_row == 0].tolist(),
        [row.id or row.place for row in table.rows if row.place not in places],
        [used[row].id for row in np.unique(chosen[chosen >= 0]) if not is_labelled[row]],
        structures.ids[has_row > 1].tolist(),
        formulas.ids.tolist(),
        table.id_columns,
        {name: each.unit or table.units[name] for name, each in columns.items()},
    )
    return replace(repeated, info=repeated.info | info), match


def _gather(path: str, structures: Structures, wanted: list[str], keep_formulas: bool) -> _Table:
    """The rows of every section that has a wanted column and names some structure."""
    directory = Directory(structures)
    sections = _find_sections(path, wanted, directory)
    rows: list[_Row] = []
    headers: dict[str, list[str]] = {}
    id_columns = []
    for section in sections:
        places = {name: find_position(section.header, name) for name in wanted}
        positions = {name: position for name, position in places.items() if position is not None}
        ids = find_id_column(section, directory, [*positions.values()][:1])
        formulas = _formulas(section) if keep_formulas else None
        if not positions or (ids is None and formulas is None):
            continue
        id_columns += [ids.header] if ids else []
        for name, position in positions.items():
            headers.setdefault(name, []).append(section.header[position])
        unasked = {
            tidy(header): position
            for position, header in enumerate(section.header)
            if tidy(header) and position not in positions.values()
        }
        overlong = section.find_overlong()
        for index, cells in enumerate(section.sheet.cells[section.rows]):
            name, found = (ids.names[index], ids.found[index]) if ids else ("", [])
            formula = formulas[index] if formulas and not found else ""
            if index in overlong and (found or formula):
                raise OrbifieldError(
                    f"{section.place(index)} ({name or formula}) {overlong[index]}"
                )
            own = {name: cells[position] for name, position in positions.items()}
            others = {header: cells[position] for header, position in unasked.items()}
            rows.append(_Row(section.place(index), name or formula, found, formula, own, others))
    if not id_columns:
        example = f", such as {structures.ids[0]!r}" if len(structures) else ""
        raise OrbifieldError(f"no row gives the id or file name of a structure{example}")
    for name in wanted:
        if name not in headers and not find_positions([*structures.info, *structures.arrays], name):
            check_choice("column", name, max((s.header for s in sections), key=len))
            raise OrbifieldError(f"no row that has {name!r} names a structure")
    units = {name: _shared_unit(headers[name]) for name in wanted if name in headers}
    commas = any(section.has_decimal_commas for section in sections)
    return _Table(rows, units, list(dict.fromkeys(id_columns)), commas)


def _find_sections(path: str, wanted: list[str], directory: Directory) -> list[Section]:
    names = [*wanted, *(split_unit(name)[0] for name in wanted)]  # a unit may have its own row

    def is_header(cells: Sequence[Any]) -> bool:
        return count_filled(cells) > 1 and any(find_positions(cells, name) for name in names)

    def is_data(cells: Sequence[Any]) -> bool:
        return any(directory.find(tidy(cell)) for cell in cells)

    sheets = read_sheets(path, is_header)
    sections = [each for sheet in sheets for each in find_sections(sheet, is_header, is_data)]
    if sections:
        return sections
    tops = [(sheet, rows) for sheet in sheets if len(rows := filled_rows(sheet))]
    if not tops:
        raise OrbifieldError("the table is empty")
    if any(re.fullmatch(r"column ?\d+", name, re.IGNORECASE) for name in wanted):
        return [without_header(sheet, rows) for sheet, rows in tops]
    raise _why_no_header(*tops[0], wanted[0], is_data)


def _why_no_header(sheet: Sheet, rows: np.ndarray, name: str, is_data: Any) -> OrbifieldError:
    first = sheet.cells[rows[0]]
    if is_data(first) and any(map(is_number, first)):
        return OrbifieldError(
            f"it has no header to name {name!r}: its columns are "
            + ", ".join(without_header(sheet, rows).header)
        )
    top = sheet.cells[rows[:MAX_TITLE_ROWS]]
    widest = max(top, key=lambda cells: count_filled(cells) - sum(map(is_number, cells)))
    if count_filled(widest) > 1:
        check_choice("column", name, [*filter(None, map(tidy, widest))])
    return OrbifieldError(
        "it should have a column of ids and one of labels, parted by commas, semicolons or tabs"
    )


def _formulas(section: Section) -> list[str] | None:
    position = find_formula_column(section.header, section.sample(SAMPLE_ROWS))
    if position is None:
        return None
    return [str(cell).strip() if is_filled(cell) else "" for cell in section.column(position)]


def _shared_unit(headers: list[str]) -> str:
    units = {unit: header for header in headers if (unit := split_unit(header)[1])}
    if len(units) > 1:
        one, other, *_ = units.values()
        raise OrbifieldError(
            f"it has both {one!r} and {other!r}: convert one, or give the whole name of the other"
        )
    return next(iter(units), "")


def _read_formulas(
    rows: list[_Row], path: str, n_structures: int
) -> tuple[Structures, list[_Row], list[Failure]]:
    """A batch to follow the structures, and the rows, of which those of formulas now name it."""
    loose = [row for row in rows if not row.structures]
    if not loose:
        return concatenate([]), rows, []
    batch, causes = parse_formulas([row.formula for row in loose])
    batch = replace(
        batch,
        ids=np.array([row.id for row in loose], object),
        sources=np.full(len(loose), path, object),
    )
    failures = [Failure(path, "", f"{loose[i].place}: {cause}") for i, cause in causes.items()]
    sound = [row for index, row in enumerate(loose) if index not in causes]
    named = [row._replace(structures=[index]) for index, row in enumerate(sound, n_structures)]
    return batch.without(causes), [row for row in rows if row.structures] + named, failures


def _read(table: _Table, rows: list[_Row], name: str, as_classes: bool, is_strict: bool) -> Column:
    def place_of(index: int) -> str:
        return f"{rows[index].place} ({rows[index].id})"

    cells = [row.cells.get(name) for row in rows]
    try:
        return read_column(
            cells, name, place_of, as_classes, table.has_decimal_commas, table.units[name]
        )
    except OrbifieldError:
        if is_strict:
            raise
        return read_column(cells, name, place_of, True)  # groups may be anything


def _telling_columns(
    rows: list[_Row], owners: np.ndarray, chosen: np.ndarray, taken: set[str]
) -> dict[str, np.ndarray]:
    """The other columns in which one structure's rows differ: they may explain its labels."""
    others = [rows[index].others if index >= 0 else {} for index in chosen]
    columns = {}
    for name in dict.fromkeys(name for own in others for name in own if name not in taken):
        cells = [own.get(name) for own in others]
        if len(set(zip(owners, map(tidy, cells), strict=True))) > owners[-1] + 1:
            with suppress(OrbifieldError):  # a messy column is an error only if it is asked for
                columns[name] = read_column(cells, name, str).values
    return columns


def _pair_up(
    rows: list[_Row],
    columns: dict[str, np.ndarray],
    is_labelled: np.ndarray,
    n_structures: int,
    may_repeat: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Each structure once for each of its rows, and that row; once, with -1, if it has none.

    A row that repeats another, or has no label where another has one, is left out.
    """
    values = zip(
        *([v if v == v else None for v in c.tolist()] for c in columns.values()), strict=True
    )
    distinct: list[dict[tuple[Any, ...], int]] = [{} for _ in range(n_structures)]
    for index, (row, own) in enumerate(zip(rows, values, strict=True)):
        for structure in row.structures:
            distinct[structure].setdefault(own, index)
    pairs = []
    for structure, found in enumerate(distinct):
        chosen = [i for i in found.values() if is_labelled[i]] or [*found.values(), -1][:1]
        if len(chosen) > 1 and not may_repeat:
            one, other = rows[chosen[0]], rows[chosen[1]]
            raise OrbifieldError(
                f"{one.place} and {other.place} give {other.id!r} different values of "
                + " or ".join(columns)
            )
        pairs += [(structure, index) for index in chosen]
    owners, chosen_rows = np.array(pairs, np.int64).reshape(-1, 2).T
    return owners, chosen_rows
