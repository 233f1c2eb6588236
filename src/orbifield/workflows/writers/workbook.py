"""A table as an xlsx workbook, where text stays text: a spreadsheet alters ids in a CSV."""

import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from tempfile import gettempdir
from typing import IO, Any
from zipfile import ZipFile

import pyarrow as pa

from orbifield.errors import OrbifieldError
from orbifield.workflows.writers.wide import Table, as_arrow, join

SHEET = "orbifield"
MAX_ROWS, MAX_COLUMNS = 1_048_575, 16_384  # of Excel's sheets, below the header
MAX_CELLS = 10_000_000  # each is a Python call
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SHEET_END = b"</worksheet>"


@contextmanager
def write_workbook(file: IO[bytes]) -> Iterator[Callable[[Table], None]]:
    chunks: list[Table] = []

    def append(table: Table) -> None:
        chunks.append(table)
        n_rows, n_columns = sum(map(len, chunks)), len(table.schema)
        if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_CELLS:
            raise OrbifieldError(
                f"the table is past the limits of xlsx ({MAX_ROWS:,} rows, {MAX_COLUMNS:,} "
                f"columns, {MAX_CELLS:,} cells): write .parquet or .csv"
            )

    yield append
    _save(as_arrow(join(chunks)), file)


def _save(table: pa.Table, file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import WriteOnlyCell

    def as_cell(value: Any) -> Any:
        if not isinstance(value, str):  # a sheet has no infinite number
            return str(value) if value in (math.inf, -math.inf) else value
        if not value:
            return None
        cell = WriteOnlyCell(sheet, _NOT_XML.sub("?", value))
        cell.data_type = "s"  # or =A1 would be a formula
        return cell

    book = Workbook(write_only=True)
    sheet = book.create_sheet(SHEET)
    sheet.freeze_panes = "A2"
    packed = BytesIO()  # after a failed write to `file`, openpyxl would leave its archive open
    with _naming_temporary_folder(sheet):
        sheet.append(list(map(as_cell, table.column_names)))
        for batch in table.to_batches(1000):
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                sheet.append(list(map(as_cell, row)))
        sheet.close()
        book.save(packed)
        with ZipFile(packed) as archive, archive.open(sheet.path.lstrip("/")) as rows:
            rows.seek(-len(_SHEET_END), os.SEEK_END)
            if rows.read() != _SHEET_END:  # lxml ignores the failure of its last write
                raise OSError
    file.write(packed.getbuffer())


@contextmanager
def _naming_temporary_folder(sheet: Any) -> Iterator[None]:
    """openpyxl keeps the rows in a temporary file, and so needs room on a second disk."""
    try:
        yield
    except Exception as error:
        # lxml, which openpyxl uses if it is there, has an error of its own for a failed write.
        if not isinstance(error, OSError) and type(error).__name__ != "SerialisationError":
            raise
        with suppress(Exception):  # or it would fail again, aloud, when it is collected
            sheet.close()
        raise OSError(f"no room in the temporary folder {gettempdir()}") from error
