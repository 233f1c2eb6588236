"""The cells of a CSV, TSV, xlsx or Parquet file, whatever stands above its header."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.io.detection import suffix_of
from orbifield.structures.io.streams import MAX_FILE_BYTES, MIB, open_bytes, read_within
from orbifield.structures.tables.cell_values import UNCALCULATED, Percentage

DELIMITERS = "\t;|,"  # by preference, since a comma may also be a decimal mark
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # by preference
MAX_TITLE_ROWS = 100
MAX_ROWS, MAX_CELLS = 5_000_000, 25_000_000  # a table is read whole
_SUPERSCRIPTS = str.maketrans("0123456789+-−abcdefgh", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻ᵃᵇᶜᵈᵉᶠᵍʰ")
# A formula in a sheet's XML, with its saved value; and one whose value is empty text
_FORMULA = rb"<f(?: [^>]*)?(?:/>|>[^<]*</f>)"
_FORMULA_VALUE = re.compile(_FORMULA + rb"(?:<v>([^<]*))?")
_EMPTY_TEXT = re.compile(rb't="str"[^>]*>' + _FORMULA + rb"(?!<v>[^<])")
_PERCENT_STYLE = re.compile(rb'numFmtId="(?:9|10)"|formatCode="[^"]*%')
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # in a number's format: a % there multiplies nothing
RowTest = Callable[[Sequence[Any]], bool]


class Sheet(NamedTuple):
    """A grid of cells, with "" where there is none. Only a text file has a delimiter."""

    name: str  # empty if it is the only one
    cells: np.ndarray
    lengths: np.ndarray  # of each row, as written
    delimiter: str = ""
    first_number: int = 1


def read_sheets(path: str, is_header: RowTest) -> list[Sheet]:
    with open_bytes(path) as file:
        data = read_within(file, MAX_FILE_BYTES)
    if suffix_of(path) in (".xls", ".ods", ".numbers", ".json"):
        raise OrbifieldError(f"{suffix_of(path)} tables are not read: save it as CSV or xlsx")
    if data.startswith(b"PAR1"):
        return [_read_parquet(data)]
    return _read_workbook(data) if data.startswith(b"PK\3\4") else [_read_text(data, is_header)]


def _as_sheet(rows: Iterable[Sequence[Any]], name: str = "", delimiter: str = "") -> Sheet:
    flat: list[Any] = []
    counts = []
    for row in rows:
        flat += row
        counts.append(len(row))
    lengths = np.trim_zeros(np.array(counts, np.int64), "b")
    _check_size(len(lengths), int(lengths.max(initial=0)))
    cells = np.full((len(lengths), lengths.max(initial=0)), "", object)
    cells[np.arange(cells.shape[1]) < lengths[:, None]] = np.fromiter(flat, object, len(flat))
    return Sheet(name, cells, lengths, delimiter)


def _check_size(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_rows * n_columns > MAX_CELLS:
        raise OrbifieldError(
            f"it is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells: split it"
        )


def _read_text(data: bytes, is_header: RowTest) -> Sheet:
    from charset_normalizer import from_bytes

    readings = from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    text = str(min(readings, key=lambda reading: ENCODINGS.index(reading.encoding), default=""))
    if "\0" in text or (data.strip() and not text):
        raise OrbifieldError("it is not text in a known encoding: save it as CSV in UTF-8")
    text = text.lstrip("\ufeff").rstrip("\x1a")
    if not text.strip():
        raise OrbifieldError("the table is empty")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))  # a cell may hold a CIF
    delimiter = max(DELIMITERS, key=lambda sign: _fit(_split(text[:MIB], sign), is_header))
    sheet = _as_sheet(_split(text, delimiter, "\n", "end"), "", delimiter)
    if sheet.cells[-1, 0] != "end":
        raise OrbifieldError(f"row {len(sheet.cells)}: a quote is not closed")
    return sheet._replace(cells=sheet.cells[:-1], lengths=sheet.lengths[:-1])


def _split(text: str, delimiter: str, *more: str) -> Iterable[list[str]]:
    lines = chain(io.StringIO(text, newline=None), more)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _fit(rows: Iterable[list[str]], is_header: RowTest) -> tuple[bool, int, int]:
    """How well a delimiter serves. Titles and cells of many lines mislead `csv.Sniffer`."""
    top = list(islice(filter(None, rows), 2 * MAX_TITLE_ROWS))
    split = [row for row in top if len(row) > 1]
    has_header = any(map(is_header, split[:MAX_TITLE_ROWS]))
    alike = max(Counter(map(len, split)).values(), default=0)
    if not has_header and 2 * len(split) < len(top):  # one column, with a stray sign
        return False, 0, -len(split)
    return has_header, alike, 0


def _read_parquet(data: bytes) -> Sheet:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        names = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
        _check_size(file.metadata.num_rows, len(names))
        table = file.read(names)
    except (pa.ArrowException, OSError) as error:
        raise OrbifieldError(f"it is not a readable Parquet file: {error}") from error
    cells = np.empty((len(table) + 1, table.num_columns), object)
    for position, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        cells[:, position] = np.fromiter([name, *column.to_pylist()], object)
    return Sheet("", cells, np.full(len(cells), table.num_columns), first_number=0)


def _read_workbook(data: bytes) -> list[Sheet]:
    import openpyxl

    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(member.file_size for member in archive.infolist()) > 4 * MAX_FILE_BYTES:
            raise ValueError(f"its contents are past the limit of {4 * MAX_FILE_BYTES // MIB} MiB")
        texts = [archive.read(name) for name in archive.namelist() if "worksheets/" in name]
        # The quick reader knows no merged cells, nor the formatting of text inside a sheet.
        is_plain = not any(b'"superscript"' in text or b"mergeCell " in text for text in texts)
        has_values = _has_values(texts, archive)
        styles = [archive.read(name) for name in archive.namelist() if name.endswith("styles.xml")]
        is_bare = has_values and not any(map(_PERCENT_STYLE.search, styles))
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it drops
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=is_plain, data_only=has_values, rich_text=True
            )
            sheets = [
                _as_sheet(map(_plain_row, _rows(sheet, is_plain, is_bare)), sheet.title)
                for sheet in book.worksheets
                if sheet.sheet_state == "visible"
            ]
    except Exception as error:  # openpyxl raises errors of every type on a damaged workbook
        raise OrbifieldError(f"it is not a readable xlsx workbook: {error}") from error
    return sheets if len(sheets) != 1 else [sheets[0]._replace(name="")]


def _has_values(sheets: list[bytes], archive: zipfile.ZipFile) -> bool:
    """Whether the formulas were calculated. openpyxl saves no values, and XlsxWriter saves 0."""
    values = [each for text in sheets if b"</f>" in text for each in _FORMULA_VALUE.findall(text)]
    if set(values) == {b"0"}:
        return b'fullCalcOnLoad="1"' not in archive.read("xl/workbook.xml")
    return all(values) or values.count(b"") == sum(len(_EMPTY_TEXT.findall(t)) for t in sheets)


def _rows(sheet: Any, is_plain: bool, is_bare: bool) -> Iterable[Sequence[Any]]:
    """A cell that is merged downwards gives its value to each of its rows that holds anything."""
    if is_plain:
        sheet.reset_dimensions()  # some writers state them wrongly
    rows = sheet.iter_rows(values_only=True)
    if not is_bare:  # slower, since each cell becomes an object
        rows = (list(map(_value, row)) for row in sheet.rows)
    if not is_plain:
        rows = list(map(list, rows))
        is_filled = [any(cell is not None for cell in row) for row in rows]
        for left, top, _, bottom in (merged.bounds for merged in sheet.merged_cells.ranges):
            for index in filter(is_filled.__getitem__, range(top, min(bottom, len(rows)))):
                rows[index][left - 1] = rows[top - 1][left - 1]
    return rows


def _value(cell: Any) -> Any:
    if cell.data_type == "f":
        return UNCALCULATED
    is_percent = type(cell.value) in (int, float) and "%" in _LITERAL.sub("", cell.number_format)
    return Percentage(cell.value) if is_percent else cell.value


def _plain_row(row: Sequence[Any]) -> list[Any]:
    """Without the cells at its end that are formatted but empty."""
    end = len(row)
    while end and row[end - 1] is None:
        end -= 1
    return list(map(_plain, row[:end]))


def _plain(cell: Any) -> Any:
    """Formatted text as plain text, in which raised digits stay raised."""
    if not isinstance(cell, list):
        return cell
    return "".join(
        str(run).translate(_SUPERSCRIPTS)
        if getattr(getattr(run, "font", None), "vertAlign", None) == "superscript"
        else str(run)
        for run in cell
    )
