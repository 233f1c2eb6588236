"""Tables on disk, written a chunk at a time in the format that the suffix names."""

import json
import math
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from orbifield._files import PathLike, atomic_path, check_output
from orbifield.errors import OrbifieldError
from orbifield.structures.io.detection import suffix_of
from orbifield.structures.io.writing import SUFFIXES as STRUCTURE_SUFFIXES
from orbifield.workflows.writers.wide import (
    Table,
    WideTable,
    as_arrow,
    as_csv_lines,
    by_columns,
    join,
)
from orbifield.workflows.writers.workbook import write_workbook

TABLE_SUFFIXES = (".csv", ".xlsx", ".parquet", ".json")
ROW_GROUP_CELLS = 1 << 24
ROW_GROUP_ROWS = 1 << 16
# A Parquet writer holds about 450 bytes for each column of each row group until the file ends.
MAX_COLUMN_CHUNKS = 2_000_000
Append = Callable[[Any], object]


class Format(NamedTuple):
    """`encode` does what any thread or worker can do to a chunk; `write` takes those in order."""

    encode: Callable[[Table], Any]
    write: Callable[[IO[bytes]], AbstractContextManager[Append]]


def as_table(columns: Mapping[str, np.ndarray]) -> pa.Table:
    """Object arrays are text, and NaN is a blank."""
    return pa.table(
        {
            name: _as_text(values) if values.dtype == object else pa.array(values, from_pandas=True)
            for name, values in columns.items()
        }
    )


def _as_text(values: np.ndarray) -> pa.Array:
    try:
        return pa.array(values, pa.string(), from_pandas=True)
    except UnicodeEncodeError:  # a file's name need not be UTF-8
        return pa.array(
            [text and text.encode(errors="backslashreplace").decode() for text in values]
        )


def is_table_name(path: PathLike) -> bool:
    """For an output that may be a table or a structure file. Any other name is refused."""
    is_table = Path(path).suffix.lower() in TABLE_SUFFIXES
    if not (is_table or suffix_of(Path(path).name) in STRUCTURE_SUFFIXES):
        raise OrbifieldError(
            f"{path}: end the name in {', '.join(STRUCTURE_SUFFIXES)} for structures, "
            f"or in {', '.join(TABLE_SUFFIXES)} for a table"
        )
    return is_table


def write_table(table: Any, path: PathLike) -> None:
    """Write a pandas or Arrow table as .csv, .xlsx, .parquet or .json."""
    if not isinstance(table, pa.Table):
        table = pa.Table.from_pandas(table, preserve_index=False)
    with open_table(path) as (encode, append):
        append(encode(table))


@contextmanager
def open_table(
    path: PathLike, suffixes: Collection[str] = TABLE_SUFFIXES
) -> Iterator[tuple[Callable[[Table], Any], Append]]:
    """Yield what encodes a chunk and what appends the result. Chunks have the same columns."""
    check_output(path, suffixes)
    encode, write = FORMATS[Path(path).suffix.lower()]
    with atomic_path(path) as draft, draft.open("wb") as file, write(file) as append:
        yield encode, append


def parquet_writer(sink: Any, schema: pa.Schema) -> Any:
    """Dictionaries and statistics cost much, and gain nothing, on thousands of float columns."""
    import pyarrow.parquet as pq

    return pq.ParquetWriter(
        sink,
        schema,
        use_dictionary=[field.name for field in schema if _is_text(field)],
        write_statistics=False,
        compression="zstd",
        store_schema=False,
    )


def _is_text(field: pa.Field) -> bool:
    return pa.types.is_string(field.type) or pa.types.is_large_string(field.type)


@contextmanager
def _write_parquet(file: IO[bytes]) -> Iterator[Append]:
    writer: Any = None
    waiting: list[Table] = []
    n_column_chunks = 0

    def flush() -> None:
        nonlocal n_column_chunks
        n_column_chunks += len(waiting[0].schema)
        if n_column_chunks > MAX_COLUMN_CHUNKS:
            raise OrbifieldError("the table is too large for one Parquet file: write to a folder/")
        writer.write_table(as_arrow(join(waiting)))

    def append(table: Table) -> None:
        nonlocal writer
        writer = writer or stack.enter_context(parquet_writer(file, table.schema))
        if len(table):
            waiting.append(table)
        if sum(map(len, waiting)) >= min(ROW_GROUP_ROWS, ROW_GROUP_CELLS / len(table.schema)):
            flush()

    with ExitStack() as stack:
        yield append
        if waiting:
            flush()


def _encode_csv(table: Table) -> tuple[pa.Schema, bytes]:
    if isinstance(table, WideTable):
        return table.schema, as_csv_lines(_defused(table.names), table.X)
    return table.schema, _as_csv(_defused(table), include_header=False)


def _as_csv(table: pa.Table, include_header: bool) -> bytes:
    import pyarrow.csv

    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(include_header=include_header))
    return sink.getvalue().to_pybytes()


def _defused(table: pa.Table) -> pa.Table:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    import pyarrow.compute as pc

    for index, field in enumerate(table.schema):
        if _is_text(field):
            column = table[index]
            safe = pc.replace_substring_regex(column, r"^(\s*[=+\-@]|[\t\r])", r"'\1")
            is_number = pc.match_substring_regex(column, r"^[+-]\d*\.?\d*$")
            table = table.set_column(index, field, pc.if_else(is_number, column, safe))
    return table


@contextmanager
def _write_csv(file: IO[bytes]) -> Iterator[Append]:
    def append(encoded: tuple[pa.Schema, bytes]) -> None:
        schema, lines = encoded
        if file.tell() == 0:
            names = _defused(pa.table({"name": schema.names}))["name"].to_pylist()
            file.write(_as_csv(schema.empty_table().rename_columns(names), include_header=True))
        file.write(lines)

    yield append


def _encode_json(table: Table) -> bytes:
    if isinstance(table, WideTable):
        keys, pairs = table.schema.names, zip(table.names.to_pylist(), table.X, strict=True)
        rows = (dict(zip(keys, [*names.values(), *x.tolist()], strict=True)) for names, x in pairs)
    else:
        rows = table.to_pylist()
    return ",\n".join(map(_as_json, rows)).encode()


def _as_json(row: dict[str, Any]) -> str:
    """JSON has no infinity, so that becomes text which Python and JavaScript both read as one."""
    odd = {
        key: None if math.isnan(value) else json.dumps(value)
        for key, value in row.items()
        if isinstance(value, float) and not math.isfinite(value)
    }
    return json.dumps(row | odd, ensure_ascii=False)


@contextmanager
def _write_json(file: IO[bytes]) -> Iterator[Append]:
    def append(records: bytes) -> None:
        if records:
            file.writelines([b",\n" if file.tell() else b"[\n", records])

    yield append
    file.write(b"\n]\n" if file.tell() else b"[]\n")


def _unchanged(table: Table) -> Table:
    return table


@contextmanager
def _write_npz(file: IO[bytes]) -> Iterator[Append]:
    """Features, as `np.savez` would write them, but without a second copy of `X`."""
    chunks: list[WideTable] = []
    yield chunks.append
    others = pa.concat_tables([chunk.names for chunk in chunks])
    names = chunks[0].schema.names[others.num_columns :]
    arrays = {"columns": np.array(names)} | {
        field.name: np.array(column.fill_null("" if _is_text(field) else -1).to_pylist())
        for field, column in zip(others.schema, others.columns, strict=True)
    }
    with zipfile.ZipFile(file, "w") as archive:
        with archive.open("X.npy", "w", force_zip64=True) as member:
            header = {"descr": chunks[0].X.dtype.str, "fortran_order": False}
            np.lib.format.write_array_header_1_0(
                member, header | {"shape": (len(others), len(names))}
            )
            for chunk in chunks:
                member.write(chunk.X.tobytes())
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


FORMATS = {
    ".csv": Format(_encode_csv, _write_csv),
    ".xlsx": Format(_unchanged, write_workbook),
    ".parquet": Format(by_columns, _write_parquet),
    ".json": Format(_encode_json, _write_json),
    ".npz": Format(_unchanged, _write_npz),
}
