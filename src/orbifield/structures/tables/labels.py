"""Give structures their labels from a table."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from orbifield._files import PathLike
from orbifield.errors import Failure, OnFailure, OrbifieldError, check_choice, report_failures
from orbifield.structures.batch import Structures, is_known
from orbifield.structures.building import concatenate, join_columns
from orbifield.structures.formulas import Amounts, parse_formulas
from orbifield.structures.tables.cell_values import CellError, ColumnValues, is_filled, tidy
from orbifield.structures.tables.formula_columns import TableOptions, find_compositions
from orbifield.structures.tables.headers import find_position, find_positions, split_unit
from orbifield.structures.tables.id_columns import find_id_column
from orbifield.structures.tables.label_match import LabelMatch
from orbifield.structures.tables.matching import Directory
from orbifield.structures.tables.sections import Section, count_filled, read_sections

log = logging.getLogger("orbifield")


class _MatchedRows(NamedTuple):
    """The rows of one section that name a structure, or that are kept as formulas."""

    section: Section
    positions: dict[str, int]  # of the wanted columns
    id_column: str | None
    found: list[list[int]]  # the structures that each row names; none for a formula
    formulas: Structures
    left_out: list[str]
    failures: list[Failure]


def attach_labels(
    structures: Structures,
    table_path: PathLike,
    column: str | Sequence[str],
    *,
    inputs: Sequence[str] = (),
    extra: Sequence[str] = (),
    as_classes: bool = False,
    keep_formulas: bool = False,
    formula_column: str | None = None,
    amounts: Amounts = None,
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
    formula_column, amounts
        For those formulas, as in `read`.
    on_failure : callable, optional
        Told of each of those formulas that cannot be read. Without it, they raise.
    """
    path = os.fspath(table_path)
    targets = [column] if isinstance(column, str) else list(column)
    wanted, directory = [*targets, *inputs, *extra], Directory(structures)
    options = TableOptions(formula_column, amounts) if keep_formulas else None
    try:
        sections = _find_sections(path, wanted, directory)
        matched = (
            _match_rows(each, wanted, targets, options, directory, path) for each in sections
        )
        parts = [part for part in matched if part]
        _check_found(parts, sections, wanted, structures)
        classes, strict = targets if as_classes else [], [*targets, *inputs]
        read = [{n: _read(p, n, n in classes, n in strict) for n in p.positions} for p in parts]
        lengths = [len(part.found) for part in parts]
        values = join_columns([{n: c.values for n, c in own.items()} for own in read], lengths)
        units = {name: _shared_unit(name, read) for name in values}
        labels = [name for name in targets if name in values]
        is_labelled = np.any([is_known(values[name]) for name in labels or values], axis=0)
        formulas = concatenate([part.formulas for part in parts])
        batch = concatenate([structures, formulas]) if len(formulas) else structures
        owners, chosen = _pair_up(parts, values, is_labelled, len(structures), bool(labels))
    except OrbifieldError as error:
        raise OrbifieldError(f"{path}: {error}") from error
    report_failures([failure for part in parts for failure in part.failures], on_failure)
    info = _take(values, chosen)
    if len(owners) > len(batch):
        # The columns in which a structure's rows differ may explain its labels.
        spellings: dict[str, str] = {}
        keys = [part.section.read_keys(part.positions.values(), path, spellings) for part in parts]
        for name, own in _take(join_columns(keys, lengths), chosen).items():
            differs = len(set(zip(owners, map(tidy, own), strict=True))) > len(batch)
            if differs and name not in batch.info | batch.arrays:
                info.setdefault(name, own)
        batch = batch[owners]
    has_row = np.bincount(owners, chosen >= 0)[: len(structures)]
    names = [name for part in parts for name in part.section.names]
    match = LabelMatch(
        int(np.count_nonzero(has_row)),
        structures.ids[has_row == 0].tolist(),
        [name for part in parts for name in part.left_out],
        [names[row] for row in np.unique(chosen[chosen >= 0]) if not is_labelled[row]],
        structures.ids[has_row > 1].tolist(),
        formulas.ids.tolist(),
        list(dict.fromkeys(part.id_column for part in parts if part.id_column)),
        units,
    )
    return replace(batch, info=batch.info | info), match


def _find_sections(path: str, wanted: list[str], directory: Directory) -> list[Section]:
    names = [*wanted, *(split_unit(name)[0] for name in wanted)]  # a unit may have its own row

    def is_header(cells: Sequence[Any]) -> bool:
        return count_filled(cells) > 1 and any(find_positions(cells, name) for name in names)

    def is_data(cells: Sequence[Any]) -> bool:
        return any(directory.find(tidy(cell)) for cell in cells)

    return [each for sheet in read_sections(path, is_header, is_data) for each in sheet]


def _match_rows(
    section: Section,
    wanted: list[str],
    labels: list[str],
    options: TableOptions | None,
    directory: Directory,
    path: str,
) -> _MatchedRows | None:
    """None for a section of no use. With `options`, a labelled row may be kept as its formula."""
    places = {name: find_position(section.header, name) for name in wanted}
    positions = {name: position for name, position in places.items() if position is not None}
    if not positions:
        return None
    ids = find_id_column(section, directory, [*positions.values()][:1])
    found = ids.found if ids else [[] for _ in section.rows]
    is_used = np.array(list(map(bool, found)), bool)
    cells = [section.column(positions[name]) for name in labels if name in positions]
    loose = [i for i in np.flatnonzero(~is_used).tolist() if any(is_filled(c[i]) for c in cells)]
    source = find_compositions(section, options, positions.values()) if options and loose else None
    if ids is None and source is None:
        return None
    batch, causes = source.read() if source else parse_formulas([""] * len(found))
    names = (
        np.where(list(map(bool, ids.names)), np.array(ids.names, object), batch.ids)
        if ids
        else batch.ids
    )
    for index, cause in section.find_overlong().items():
        if found[index] or batch.ids[index]:
            raise OrbifieldError(f"{section.place(index)} ({names[index]}) {cause}")
    failed = [index for index in loose if index in causes and batch.ids[index]]
    loose = [index for index in loose if index not in causes]
    if loose:
        log.info("%s: formulas from %s", path, source)
    is_used[loose] = True
    return _MatchedRows(
        section.take(is_used, names[is_used].tolist()),
        positions,
        ids.header if ids else None,
        [found[index] for index in np.flatnonzero(is_used)],
        replace(batch[loose], ids=names[loose], sources=np.full(len(loose), path, object)),
        [names[index] or section.place(index) for index in np.flatnonzero(~is_used).tolist()],
        [Failure(path, "", f"{section.place(index)}: {causes[index]}") for index in failed],
    )


def _check_found(
    parts: list[_MatchedRows], sections: list[Section], wanted: list[str], structures: Structures
) -> None:
    """Say why a table gives no labels, or lacks a wanted column."""
    if not sections:
        raise OrbifieldError("the table is empty")
    widest = max(sections, key=lambda section: (section.has_header, len(section.header)))
    if len(widest.header) < 2:
        raise OrbifieldError(
            "it should have a column of ids and one of labels, parted by commas, semicolons or tabs"
        )
    for name in wanted:
        is_known_key = parts and find_positions([*structures.info, *structures.arrays], name)
        if is_known_key or any(name in part.positions for part in parts):
            continue
        if any(find_positions(section.header, name) for section in sections):
            if parts:
                raise OrbifieldError(f"no row that has {name!r} names a structure")
            break
        if not widest.has_header:
            raise OrbifieldError(
                f"it has no header to name {name!r}: its columns are {', '.join(widest.header)}"
            )
        check_choice("column", name, widest.header)
    if not any(part.id_column for part in parts):
        example = f", such as {structures.ids[0]!r}" if len(structures) else ""
        raise OrbifieldError(f"no row gives the id or file name of a structure{example}")


def _read(part: _MatchedRows, name: str, as_classes: bool, is_strict: bool) -> ColumnValues:
    try:
        return part.section.read(part.positions[name], name, as_classes)
    except CellError:
        if is_strict:
            raise
        return part.section.read(part.positions[name], name, True)  # groups may be anything


def _shared_unit(name: str, parts: list[dict[str, ColumnValues]]) -> str:
    units = [*dict.fromkeys(own[name].unit for own in parts if name in own and own[name].unit)]
    if len(units) > 1:
        raise OrbifieldError(
            f"it has both '{name} ({units[0]})' and '{name} ({units[1]})': "
            "convert one, or give the whole name of the other"
        )
    return "".join(units)


def _take(columns: dict[str, np.ndarray], rows: np.ndarray) -> dict[str, np.ndarray]:
    """These rows of each column, with no value for the row -1."""
    return {
        name: np.append(own, np.array([None], own.dtype))[rows] for name, own in columns.items()
    }


def _pair_up(
    parts: list[_MatchedRows],
    columns: dict[str, np.ndarray],
    is_labelled: np.ndarray,
    n_structures: int,
    may_repeat: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Each structure once for each of its rows, and that row; once, with -1, if it has none.

    The rows that are kept as formulas count as further structures. A row that repeats another,
    or has no label where another has one, is left out.
    """
    rows = [(part, index) for part in parts for index in range(len(part.found))]
    values = zip(
        *([v if v == v else None for v in c.tolist()] for c in columns.values()), strict=True
    )
    distinct: list[dict[tuple[Any, ...], int]] = [{} for _ in range(n_structures)]
    for row, ((part, index), own) in enumerate(zip(rows, values, strict=True)):
        for structure in part.found[index]:
            distinct[structure].setdefault(own, row)
        if not part.found[index]:
            distinct.append({own: row})
    pairs = []
    for structure, found in enumerate(distinct):
        chosen = [i for i in found.values() if is_labelled[i]] or [*found.values(), -1][:1]
        if len(chosen) > 1 and not may_repeat:
            one, other = (
                part.section.place(index) for part, index in (rows[i] for i in chosen[:2])
            )
            raise OrbifieldError(
                f"{one} and {other} give different values of {' or '.join(columns)}"
            )
        pairs += [(structure, row) for row in chosen]
    owners, chosen_rows = np.array(pairs, np.int64).reshape(-1, 2).T
    return owners, chosen_rows
