"""Read a table as sections, each a header and the rows below it."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from orbifield.structures.tables.cell_values import (
    NO_LABEL,
    CellError,
    ColumnValues,
    RefusedCell,
    as_shown,
    is_filled,
    is_number,
    read_column,
    tidy,
)
from orbifield.structures.tables.formula_cells import count_formulas, read_component
from orbifield.structures.tables.headers import bare, fold, split_unit, with_unit
from orbifield.structures.tables.numbers import marks_shown, read_number
from orbifield.structures.tables.sheets import MAX_TITLE_ROWS, RowTest, Sheet, read_sheets

SAMPLE_ROWS, SAMPLE_CELLS = 200, 2_000
MAX_BREAKS = 1_000  # more empty rows than this are spacing, and start no section
_WORD = re.compile(r"[a-z]{3}|^[a-z]|^[A-Z]*[AEGJLMQRXZ][A-Z]*$")  # unlike any formula
_NOTES_HEADING = re.compile(r"(foot)?notes?|sources?|references?|legend|abbreviations?|remarks?")
_SUMMARY = re.compile(r"(grand )?totals?|sum|mean|average|median|m(in|ax)(imum)?|std( dev)?\.?")
_IN_PERCENT = re.compile(r"%|(?<![a-z])(pct|per ?cent)", re.IGNORECASE)
_PROSE = re.compile(
    r"[a-z]{3}.* .*[a-z]{3}|^\W*(?:[*†‡#]|\[\d+\]).*[a-z]{3}|^(?i:notes?|sources?):"
)

log = logging.getLogger("orbifield")


@dataclass
class Section:
    sheet: Sheet
    header: list[str]  # `column1`, `column2` and so on where it has no name
    rows: np.ndarray  # of the sheet
    width: int  # of the header, as written
    has_header: bool = True
    names: Sequence[str] = ()  # of the rows, for messages

    def take(self, rows: np.ndarray, names: Sequence[str]) -> "Section":
        part = replace(self, rows=self.rows[rows], names=names)
        part.has_decimal_commas = self.has_decimal_commas  # all rows show that better than some
        return part

    def column(self, position: int) -> np.ndarray:
        return self.sheet.cells[self.rows, position]

    def texts(self, position: int) -> list[str]:
        """A column's cells as they were typed, and "" for those with no value."""
        texts = ["" if cell is None else str(cell).strip() for cell in self.column(position)]
        return ["" if len(text) < 5 and text.casefold() in NO_LABEL else text for text in texts]

    def sample(self, n_rows: int) -> np.ndarray:
        """Up to so many cells of each column, from all over the section."""
        return self.sheet.cells[self.rows[:: len(self.rows) // n_rows + 1]].T

    @property
    def prefix(self) -> str:
        return f"sheet {self.sheet.name!r}, row" if self.sheet.name else "row"

    def place(self, index: int) -> str:
        name = f" ({self.names[index]})" if len(self.names) else ""
        return f"{self.prefix} {self.rows[index] + self.sheet.first_number}{name}"

    def read(self, position: int, name: str, as_classes: bool = False) -> ColumnValues:
        """A column's numbers or classes, with the unit of its header or its cells."""
        cells, unit = self.column(position), split_unit(self.header[position])[1]
        if not self.sheet.delimiter and _IN_PERCENT.search(self.header[position]):
            cells = np.fromiter(map(as_shown, cells), object)
        found = read_column(cells, name, self.place, as_classes, self.has_decimal_commas, unit)
        return found._replace(unit=unit or found.unit)

    def read_keys(
        self, skipped: Collection[int | None], path: str, spellings: dict[str, str]
    ) -> dict[str, np.ndarray]:
        """The other columns. One that cannot be read stays text, and raises only if it is used.

        `spellings` collects the headers, so that `Gap` joins the `gap` of an earlier section.
        """
        keys = {}
        for position, name in enumerate(self.header):
            if position in skipped or fold(name) == "id":
                continue
            if self.header.count(name) > 1:
                name = f"{name} (column{position + 1})"
            elif spellings.get(fold(name)) not in self.header:
                name = spellings.setdefault(fold(name), name)
            try:
                values, unit = self.read(position, name)
            except CellError as error:
                refused = {text: RefusedCell(text) for text in error.texts}
                for cell in refused.values():
                    cell.message = f"{path}: {error}"
                texts = map(tidy, self.column(position))
                values, unit = np.array([refused.get(t, t or None) for t in texts], object), ""
            is_empty = values.dtype != object and np.isnan(values).all()
            if not (is_empty and re.fullmatch(r"column\d+", name)):
                keys[with_unit(name, unit)] = values
        return keys

    def find_overlong(self) -> dict[int, str]:
        """The rows of a text file whose cells have slipped to the right, with the cause."""
        cause = (
            "has more cells than the header: "
            f"put quotes around values that hold {self.sheet.delimiter!r}"
        )
        long = np.flatnonzero(self.sheet.lengths[self.rows] > self.width).tolist()
        return {
            index: cause
            for index in (long if self.sheet.delimiter else [])
            if any(map(tidy, self.sheet.cells[self.rows[index], self.width :]))
        }

    @cached_property
    def has_decimal_commas(self) -> bool:
        """As its numbers show, or else as semicolons suggest."""
        cells = self.sample(SAMPLE_CELLS // len(self.header) + 1).ravel()
        marked = {cell for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell)}
        found = map(read_number, map(tidy, marked))
        shown = marks_shown(each for each in found if each and not each.unit)
        return shown == {","} if shown else self.sheet.delimiter == ";"


def filled_rows(sheet: Sheet) -> np.ndarray:
    """The rows that hold anything."""
    empty = np.arange(len(sheet.cells))
    for column in sheet.cells.T:
        is_blank = [cell is None or not str(cell).strip() for cell in column[empty]]
        empty = empty[np.array(is_blank, bool)]
    return np.delete(np.arange(len(sheet.cells)), empty)


def read_sections(path: str, is_header: RowTest, is_data: RowTest) -> list[list[Section]]:
    """The sections of each sheet. `is_header` knows a header by the names that it should have."""
    sheets = read_sheets(path, is_header)
    return [_find_sections(sheet, is_header, is_data) for sheet in sheets]


def _find_sections(sheet: Sheet, is_header: RowTest, is_data: RowTest) -> list[Section]:
    rows = filled_rows(sheet)
    top = sheet.cells[rows[:MAX_TITLE_ROWS]]
    start = _find_header(top, rows, is_header, is_data)
    if start is None:
        start = _guess_header(top, is_data)
    if start is not None:
        rows = _without_notes(sheet, rows[start:], is_data)
        runs = np.split(rows, list(_later_headers(sheet, rows, is_data)))
        return [_section(sheet, run, is_data) for run in runs]
    full = _full_rows(top)
    start = next((i for i, row in enumerate(top) if i in full or is_data(row)), None)
    if start is None:
        return []
    header = [f"column{position + 1}" for position in range(sheet.cells.shape[1])]
    width = int(np.bincount(sheet.lengths[rows[start:]]).argmax())
    return [Section(sheet, header, rows[start:], width, False)]


def _find_header(
    top: np.ndarray, rows: np.ndarray, is_header: RowTest, is_data: RowTest
) -> int | None:
    """The first row with a header's names, unless it is a row of data that has such a word."""
    for index, row in enumerate(top):
        if not is_header(row):
            continue
        has_number, has_data = any(map(is_number, row)), is_data(row)
        peers = [i for i in range(index) if count_filled(top[i]) >= count_filled(row)]
        data = [i for i in peers if is_data(top[i])]
        follows_data = len(data) > 1 or (index - 1 in data and rows[index] == rows[index - 1] + 1)
        if follows_data or bool(peers) + has_number + has_data > 1:
            return None
        above = top[index - 1] if index and rows[index] == rows[index - 1] + 1 else ()
        has_first_line = count_filled(above) > 1 and _lists_components(_names(above), _names(row))
        return index - has_first_line
    return None


def _without_notes(sheet: Sheet, rows: np.ndarray, is_data: RowTest) -> np.ndarray:
    """The rows of a table, from its header up to the totals and notes below it."""
    end, width = len(rows), count_filled(sheet.cells[rows[0]])
    has_values = False
    for index in range(len(rows) - 1, max(1, len(rows) - MAX_TITLE_ROWS), -1):
        texts = [tidy(cell) for cell in sheet.cells[rows[index]] if is_filled(cell)]
        if end == index + 1 and _is_summary(texts):
            end = index
            continue
        if is_data(sheet.cells[rows[index]]):
            break
        is_alone, after_break = len(texts) == 1, rows[index] > rows[index - 1] + 1
        has_values |= any(map(is_number, texts))
        if is_alone and _NOTES_HEADING.fullmatch(fold(texts[0]).rstrip(":")):
            end, has_values = index, False
        elif texts and not has_values and (after_break or end == index + 1):
            is_short = len(texts) < width and (is_alone or after_break)
            is_prose = any(map(_PROSE.search, texts)) and (is_short or after_break)
            if is_prose or (after_break and is_short and re.search("[a-z]{3}", texts[0])):
                end = index
    if end < len(rows):
        log.info(
            "Passed over as totals or notes: %s and below", Section(sheet, [], rows, 0).place(end)
        )
    return rows[:end]


def _is_summary(texts: Sequence[str]) -> bool:
    return len(texts) > 1 and all(
        [_SUMMARY.fullmatch(fold(texts[0]).rstrip(":")), *map(is_number, texts[1:])]
    )


def _full_rows(top: np.ndarray) -> dict[int, int]:
    """The rows that are fuller than a title, with their numbers of filled cells."""
    fills = list(map(count_filled, top))
    return {index: fill for index, fill in enumerate(fills) if 2 * fill > np.median(fills)}


def _guess_header(top: np.ndarray, is_data: RowTest) -> int | None:
    """With no name to know it by, the header is the fullest row of words above the data."""
    of_formulas = [2 * count_formulas(column).formulas > len(column) for column in top.T]
    header, fills = None, _full_rows(top)
    for index in fills:
        texts = [tidy(cell) for cell in top[index] if is_filled(cell)]
        is_words = any(map(_WORD.search, texts)) and not any(map(is_number, texts))
        if not is_words or is_data(top[index]) or count_formulas(top[index, of_formulas]).formulas:
            break
        if header is None or fills[index] > fills[header]:
            header = index
    return header


def _later_headers(sheet: Sheet, rows: np.ndarray, is_data: RowTest) -> Iterator[int]:
    """Which of `rows` head a table that is stacked below the first."""
    names = {bare(cell) for cell in sheet.cells[rows[0]] if is_filled(cell) and not is_number(cell)}
    words = "|".join(re.escape(name.split()[0]) for name in names if name)
    starts_alike = re.compile(rf"\W*(?:{words})(?![^\W_])", re.IGNORECASE).match
    after_break = np.flatnonzero(np.diff(rows) > 1) + 1
    suspects = set(after_break.tolist() if len(after_break) < MAX_BREAKS else [])
    for column in sheet.cells.T:
        cells = enumerate(column[rows])
        suspects.update(i for i, cell in cells if type(cell) is str and starts_alike(cell))
    n_numbers = sum(map(is_number, sheet.cells[rows[0]]))
    top = sheet.cells[rows[1:MAX_TITLE_ROWS]]
    is_numeric = [2 * sum(map(is_number, column)) > len(column) for column in top.T]
    for index in sorted(suspects - {0}):
        row = sheet.cells[rows[index]]
        filled = [cell for cell in row if is_filled(cell)]
        shared = len(names & set(map(bare, filled)))
        if index == 1 and _continues_header(_names(sheet.cells[rows[0]]), _names(row)):
            continue
        if shared >= min(2, len(names)) and sum(map(is_number, filled)) <= n_numbers:
            yield index
        elif len(filled) > 1 and not any(map(is_number, filled)) and not is_data(row):
            is_second_line = index == 1 and rows[1] == rows[0] + 1 and not shared
            has_names = shared or any(map(is_filled, row[is_numeric]))
            if has_names and not is_second_line and index < len(rows) - 1:
                yield index


def _names(row: Iterable[Any]) -> list[str]:
    return [tidy(cell) if is_filled(cell) else "" for cell in row]


def _section(sheet: Sheet, rows: np.ndarray, is_data: RowTest) -> Section:
    header, width = list(map(tidy, sheet.cells[rows[0]])), int(sheet.lengths[rows[0]])
    body = rows[1:]
    for row in islice(body, 1):
        below = _names(sheet.cells[row])
        is_names = _lists_components(header, below) or not is_data(sheet.cells[row])
        if is_names and _continues_header(header, below):
            header, body = _join_lines(header, below), body[1:]
            width = max(width, int(sheet.lengths[row]))
    header = [name or f"column{position + 1}" for position, name in enumerate(header)]
    return Section(sheet, header, body, width)


def _lists_components(header: Sequence[str], below: Sequence[str]) -> bool:
    """Whether a row has elements or oxides under a merged cell, such as `Composition (wt%)`."""
    names = [name for name, lower in zip(header, below, strict=True) if read_component(lower)]
    return len(names) > 1 and "" in names and not any(map(is_number, below))


def _continues_header(header: Sequence[str], below: Sequence[str]) -> bool:
    """Whether a row holds units, or the names under a merged cell."""
    pairs = list(zip(header, below, strict=True))
    first, under_first = next(pair for pair in pairs if pair[0])
    if under_first not in ("", first):
        return _lists_components(header, below)
    return not any(map(is_number, below)) or any(lower and not name for name, lower in pairs)


def _join_lines(header: Sequence[str], below: Sequence[str]) -> list[str]:
    joined, above = [], ""
    for name, lower in zip(header, below, strict=True):
        above = name or (above if lower else "")  # a merged cell has its text on the left
        lower = re.sub(r"^[(\[](.*)[)\]]$", r"\1", lower)
        lower = "" if above and lower == split_unit(above)[1] else lower
        joined.append(
            f"{above} ({lower})" if above and lower not in ("", above) else above or lower
        )
    return joined


def count_filled(row: Sequence[Any]) -> int:
    return sum(map(is_filled, row))
