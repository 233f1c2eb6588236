"""Give structures their labels from a table."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from orbifield._files import PathLike
from orbifield.errors import OrbifieldError, check_choice
from orbifield.structures.batch import Structures
from orbifield.structures.io.detection import strip_suffixes
from orbifield.structures.tables.cell_values import interpret_column, tidy
from orbifield.structures.tables.matching import Directory
from orbifield.structures.tables.sheets import MAX_TITLE_ROWS, Sheet, read_sheets

NAMES_SHOWN = 20
_ID_HEADER = re.compile(r"(.* )?(id|file|filename|name|structure|path)|cif")


@dataclass(frozen=True)
class LabelMatch:
    """How a table's rows met the structures. The lists hold ids, in order."""

    n_matched: int  # structures that have a row, with or without a label
    structures_without_row: list[str]
    rows_without_structure: list[str]
    rows_without_label: list[str]

    def __str__(self) -> str:
        total = self.n_matched + len(self.structures_without_row)
        lines = [f"{self.n_matched:,} of {total:,} structures matched a row of the table"]
        for what, names in (
            ("structures without a row", self.structures_without_row),
            ("rows without a structure", self.rows_without_structure),
            ("rows without a label", self.rows_without_label),
        ):
            if names:
                more = f" and {len(names) - NAMES_SHOWN:,} more" * (len(names) > NAMES_SHOWN)
                lines.append(f"{what} ({len(names):,}): {', '.join(names[:NAMES_SHOWN])}{more}")
        lost = {strip_suffixes(name) for name in self.rows_without_structure}
        if shared := [id_ for id_ in self.structures_without_row if _after_folders(id_) in lost]:
            lines.append(f"a name that several files share needs its folder, as in {shared[0]}")
        return "\n".join(lines)


def _after_folders(id_: str) -> str | None:
    return id_.rpartition("/")[2] if "/" in id_ else None


class _Row(NamedTuple):
    place: str
    id: str
    structures: list[int]
    cells: list[Any]


def attach_labels(
    structures: Structures,
    table_path: PathLike,
    column: str,
    *,
    extra: Sequence[str] = (),
    as_classes: bool = False,
) -> tuple[Structures, LabelMatch]:
    """Put a column of a CSV, TSV or xlsx table into `info[column]`.

    Rows name structures by id or file name. Labels are float64 with NaN where missing, or class
    names with None; `as_classes` asks for names even if they are numbers. Each of `extra`,
    such as groups or folds, is attached too, unless only the structures have it.
    """
    path = os.fspath(table_path)
    try:
        sheets = read_sheets(path, lambda cells: _is_header(cells, column))
        names, rows = _gather(sheets, structures, [column, *extra])
        matched = [row for row in rows if row.structures]
        places = [f"{row.place} ({row.id})" for row in matched]
        info = dict(structures.info)
        for position, name in enumerate(names):
            cells = [row.cells[position] for row in matched]
            comma = sheets[0].delimiter == ";"
            try:
                values = interpret_column(
                    cells, name, places, as_classes and not position, decimal_comma=comma
                )
            except OrbifieldError:
                if position == 0:
                    raise
                values = interpret_column(cells, name, places, True)  # groups may be anything
            info[name] = _spread(values, matched, name, len(structures))
    except OrbifieldError as error:
        raise OrbifieldError(f"{path}: {error}") from error
    has_row = np.zeros(len(structures), bool)
    has_row[[index for row in matched for index in row.structures]] = True
    match = LabelMatch(
        int(has_row.sum()),
        structures.ids[~has_row].tolist(),
        [row.id or row.place for row in rows if not row.structures],
        [row.id for row in matched if _is_missing(info[column][row.structures[0]])],
    )
    return replace(structures, info=info), match


def _fold(header: Any) -> str:
    return re.sub(r"[\s_-]+", " ", tidy(header).casefold()).strip("# ")


def _positions(header: list[Any], name: str) -> list[int]:
    """Where `name` stands: as written, else in another case or spacing, else before a unit."""
    for spell in (tidy, _fold, lambda cell: re.sub(r" ?[(\[].*[)\]]$", "", _fold(cell))):
        wanted = tidy(name) if spell is tidy else _fold(name)
        if found := [index for index, cell in enumerate(header) if spell(cell) == wanted]:
            return found
    return []


def _is_header(cells: list[Any], column: str) -> bool:
    return len(cells) > 1 and bool(_positions(cells, column))


def _gather(
    sheets: list[Sheet], structures: Structures, wanted: list[str]
) -> tuple[list[str], list[_Row]]:
    """The names found, and the rows of every sheet that labels some structure."""
    directory = Directory(structures)
    tables = [table for sheet in sheets if (table := _split_at_header(sheet, wanted[0], directory))]
    if not tables:
        tops = [[*filter(None, map(tidy, cells))] for s in sheets for _, cells in s.rows[:30]]
        if not any(tops):
            raise OrbifieldError("the table is empty")
        check_choice("column", wanted[0], max(tops, key=len))
        raise OrbifieldError(f"it needs a column of ids or file names beside {wanted[0]!r}")
    names: list[str] = []
    rows: list[_Row] = []
    for header, sheet in tables:
        id_column = _find_id_column(header, sheet, wanted[0], directory)
        if id_column is None:
            continue
        names = names or [
            name
            for name in dict.fromkeys(wanted)
            if _positions(header, name) or name not in structures.info
        ]
        positions = [_position(header, name) for name in names]
        for number, cells in sheet.rows:
            place = f"sheet {sheet.name!r}, row {number}" if len(sheets) > 1 else f"row {number}"
            name = tidy(cells[id_column])
            found = directory.find(name)
            if found and sheet.delimiter and any(map(tidy, cells[len(header) :])):
                raise OrbifieldError(
                    f"{place} ({name}) has more cells than the header: "
                    f"put quotes around values that hold {sheet.delimiter!r}"
                )
            rows.append(_Row(place, name, found, [cells[position] for position in positions]))
    if not rows:
        example = f", such as {structures.ids[0]!r}" if len(structures) else ""
        raise OrbifieldError(f"no row gives the id or file name of a structure{example}")
    return names, rows


def _split_at_header(
    sheet: Sheet, column: str, directory: Directory
) -> tuple[list[Any], Sheet] | None:
    """The last row that names the column before the data starts, and the filled rows below."""
    rows = [(number, cells) for number, cells in sheet.rows if any(map(tidy, cells))]
    start = None
    for index, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]):
        if _is_header(cells, column):
            start = index
        elif start is not None and any(directory.find(tidy(cell)) for cell in cells):
            break
    if start is None:
        return None
    header = rows[start][1]
    body = [
        (number, cells + [None] * (len(header) - len(cells)))
        for number, cells in rows[start + 1 :]
        if cells != header
    ]
    return header, sheet._replace(rows=body)


def _position(header: list[Any], name: str) -> int:
    found = _positions(header, name)
    if not found:
        check_choice("column", name, [*filter(None, map(tidy, header))])
    if len(found) > 1:
        raise OrbifieldError(f"{len(found)} columns are named {name!r}: rename all but one")
    return found[0]


def _find_id_column(
    header: list[Any], sheet: Sheet, column: str, directory: Directory
) -> int | None:
    """The column that names the most structures. One headed `id` or the like comes first."""
    others = [index for index in range(len(header)) if index not in _positions(header, column)]
    headed = [index for index in others if _ID_HEADER.fullmatch(_fold(header[index]))]
    for candidates in (headed, others):
        found = {
            index: [directory.find(tidy(cells[index])) for _, cells in sheet.rows]
            for index in candidates
        }
        reach = {index: len({hit[0] for hit in hits if hit}) for index, hits in found.items()}
        best = [index for index in candidates if 0 < reach[index] == max(reach.values())]
        for rival in best[1:]:
            if found[rival] != found[best[0]]:
                one, other = (tidy(header[index]) for index in (best[0], rival))
                raise OrbifieldError(
                    f"the columns {one!r} and {other!r} both name structures, and disagree: "
                    "head only the right one 'id'"
                )
        if best:
            return best[0]
    return None


def _is_missing(value: Any) -> bool:
    return value is None or value != value


def _spread(values: np.ndarray, rows: list[_Row], name: str, size: int) -> np.ndarray:
    """A value a structure from a value a row. Rows that name one structure must agree."""
    column = np.full(size, np.nan if values.dtype.kind == "f" else None)
    given: dict[int, tuple[_Row, Any]] = {}
    for row, value in zip(rows, values.tolist(), strict=True):
        for index in () if _is_missing(value) else row.structures:
            first, earlier = given.setdefault(index, (row, value))
            if earlier != value:
                raise OrbifieldError(
                    f"{first.place} and {row.place} give {row.id!r} different values of {name}: "
                    f"{earlier!r} and {value!r}"
                )
            column[index] = value
    return column
