"""Tables on disk, written a chunk at a time in the format that the suffix names."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from orbifield._files import PathLike, atomic_path
from orbifield.errors import OrbifieldError

ROW_GROUP_CELLS = 1 << 23
ROW_GROUP_ROWS = 1 << 17
Append = Callable[[pa.Table], object]


def as_table(columns: Mapping[str, np.ndarray]) -> pa.Table:
    """Object arrays are text, and NaN is a blank."""
    return pa.table(
        {
            name: pa.array(
                values, pa.string() if values.dtype == object else None, from_pandas=True
            )
            for name, values in columns.items()
        }
    )


def check_output(path: PathLike, suffixes: Iterable[str] | None = None) -> None:
    """Refuse, before any work, a file that could not be written."""
    path = Path(path)
    if suffixes is not None and path.suffix.lower() not in suffixes:
        raise OrbifieldError(
            f"{path}: the name of the output must end in one of {', '.join(suffixes)}"
        )
    if path.is_dir():
        raise OrbifieldError(f"{path}: cannot write: it is a folder")
    if not path.absolute().parent.is_dir():
        raise OrbifieldError(f"{path}: cannot write: there is no folder {path.parent}")


def write_table(table: Any, path: PathLike) -> None:
    """Write a pandas or Arrow table as .csv, .parquet or .json."""
    with open_table(path) as append:
        append(
            table
            if isinstance(table, pa.Table)
            else pa.Table.from_pandas(table, preserve_index=False)
        )


@contextmanager
def open_table(path: PathLike) -> Iterator[Append]:
    """Yield a function that appends chunks, which all have the same columns."""
    check_output(path, WRITERS)
    with atomic_path(path) as draft, WRITERS[draft.suffix.lower()](draft) as append:
        yield append


def parquet_options(schema: pa.Schema) -> dict[str, Any]:
    """Dictionaries and statistics cost much, and gain nothing, on thousands of float columns."""
    text = [field.name for field in schema if pa.types.is_string(field.type)]
    return {
        "use_dictionary": text,
        "write_statistics": False,
        "compression": "snappy",
        "store_schema": False,
    }


@contextmanager
def _parquet(path: Path) -> Iterator[Append]:
    import pyarrow.parquet as pq

    writers: list[Any] = []
    waiting: list[pa.Table] = []

    def flush() -> None:
        table = pa.concat_tables(waiting)
        waiting.clear()
        if not writers:
            writers.append(pq.ParquetWriter(path, table.schema, **parquet_options(table.schema)))
        writers[0].write_table(table)

    def append(table: pa.Table) -> None:
        waiting.append(table)
        # The writer keeps notes on each row group until the end, so groups must be few.
        if sum(map(len, waiting)) >= min(ROW_GROUP_ROWS, ROW_GROUP_CELLS / table.num_columns):
            flush()

    try:
        yield append
        if waiting:
            flush()
    finally:
        for writer in writers:
            writer.close()


@contextmanager
def _csv(path: Path) -> Iterator[Append]:
    import pyarrow.csv

    with path.open("wb") as file:
        yield lambda table: pyarrow.csv.write_csv(
            _defused(table), file, pyarrow.csv.WriteOptions(include_header=file.tell() == 0)
        )


def _defused(table: pa.Table) -> pa.Table:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    import pyarrow.compute as pc

    for index, field in enumerate(table.schema):
        if pa.types.is_string(field.type) or pa.types.is_large_string(field.type):
            column = table[index]
            safe = pc.replace_substring_regex(column, r"^(\s*[=+\-@]|[\t\r])", r"'\1")
            is_number = pc.match_substring_regex(column, r"^[+-]\d*\.?\d*$")
            table = table.set_column(index, field.name, pc.if_else(is_number, column, safe))
    return table


@contextmanager
def _json(path: Path) -> Iterator[Append]:
    with path.open("w", encoding="utf-8") as file:

        def append(table: pa.Table) -> None:
            for row in table.to_pylist():
                file.write((",\n" if file.tell() else "[\n") + json.dumps(row, ensure_ascii=False))

        yield append
        file.write("\n]\n" if file.tell() else "[]\n")


@contextmanager
def _npz(path: Path) -> Iterator[Append]:
    """The float columns as the matrix `X` with their `columns`, and each other column by itself."""
    chunks: list[pa.Table] = []
    yield chunks.append
    table = pa.concat_tables(chunks)
    floats = [field.name for field in table.schema if pa.types.is_floating(field.type)]
    arrays: dict[str, Any] = {
        name: np.array(table[name].to_pylist()) for name in set(table.column_names) - set(floats)
    }
    with path.open("wb") as file:
        np.savez(
            file, X=np.column_stack([table[name] for name in floats]), columns=floats, **arrays
        )


WRITERS: dict[str, Any] = {".csv": _csv, ".parquet": _parquet, ".json": _json, ".npz": _npz}
