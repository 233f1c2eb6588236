"""The cells of a CSV, TSV or xlsx file, whatever stands above its header."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from orbifield.errors import OrbifieldError
from orbifield.structures.io.detection import suffix_of
from orbifield.structures.io.streams import MAX_FILE_BYTES, MIB, open_bytes, read_within

DELIMITERS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # by preference
MAX_TITLE_ROWS = 100
SNIFFED_ROWS = 20


class Sheet(NamedTuple):
    """Rows of cells, each with its number in the file. A workbook's sheet has no delimiter."""

    name: str
    rows: list[tuple[int, list[Any]]]
    delimiter: str = ""


def read_sheets(path: str, is_header: Callable[[list[Any]], bool]) -> list[Sheet]:
    with open_bytes(path) as file:
        data = read_within(file, MAX_FILE_BYTES)
    if suffix_of(path) in (".xls", ".ods", ".numbers", ".parquet", ".json"):
        raise OrbifieldError(f"{suffix_of(path)} tables are not read: save it as CSV or xlsx")
    return _read_workbook(data) if data.startswith(b"PK\3\4") else [_read_text(data, is_header)]


def _read_text(data: bytes, is_header: Callable[[list[Any]], bool]) -> Sheet:
    from charset_normalizer import from_bytes

    readings = from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    text = str(min(readings, key=lambda reading: ENCODINGS.index(reading.encoding), default=""))
    if "\0" in text or (data.strip() and not text):
        raise OrbifieldError("it is not text in a known encoding: save it as CSV in UTF-8")
    lines = io.StringIO(text.lstrip("\ufeff"), newline=None).readlines()
    if not text.strip():
        raise OrbifieldError("the table is empty")
    delimiter = _sniff([line for line in lines[: 5 * MAX_TITLE_ROWS] if line.strip()], is_header)
    reader = csv.reader([*lines, "\n", "end"], delimiter=delimiter, skipinitialspace=True)
    try:
        *rows, last = [(reader.line_num, row) for row in reader]
    except csv.Error as error:
        raise OrbifieldError(f"row {reader.line_num}: {error} (is a quote left open?)") from error
    if last[1] != ["end"]:
        raise OrbifieldError(f"row {rows[-1][0] + 1 if rows else 1}: a quote is not closed")
    return Sheet("", rows, delimiter)


def _sniff(lines: list[str], is_header: Callable[[list[Any]], bool]) -> str:
    """The sniffer's verdict from the header down, since titles mislead it."""
    verdicts = []
    for start, line in enumerate(lines[:MAX_TITLE_ROWS]):
        for sample in (lines[start : start + SNIFFED_ROWS], [line]):
            with suppress(csv.Error):
                bare = re.sub(r'"[^"]*"|\'', "x", "".join(sample)[:20_000])
                verdicts.append(csv.Sniffer().sniff(bare, DELIMITERS).delimiter)
                if is_header(
                    next(csv.reader([line], delimiter=verdicts[-1], skipinitialspace=True))
                ):
                    return verdicts[-1]
    if not verdicts:
        raise OrbifieldError(
            "it should have a column of ids and one of labels, parted by commas, semicolons or tabs"
        )
    return max(verdicts, key=verdicts.count)


def _read_workbook(data: bytes) -> list[Sheet]:
    import openpyxl

    try:
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if size > 4 * MAX_FILE_BYTES:
            raise ValueError(f"its contents are past the limit of {4 * MAX_FILE_BYTES // MIB} MiB")
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it drops
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = []
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some writers state them wrongly
                    rows = enumerate(map(list, sheet.iter_rows(values_only=True)), 1)
                    sheets.append(Sheet(sheet.title, list(rows)))
    except Exception as error:  # openpyxl raises errors of every type on a damaged workbook
        raise OrbifieldError(f"it is not a readable xlsx workbook: {error}") from error
    return sheets
