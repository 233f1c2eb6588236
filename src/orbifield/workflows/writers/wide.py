"""Rows of features, kept as a matrix: Arrow spends time and memory on each column of a table."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

STRIP_ROWS = 64  # transposed at a time, which stay in the cache


@dataclass
class WideTable:
    names: pa.Table  # the columns that say which structure or site each row is
    X: np.ndarray
    schema: pa.Schema  # of both

    def __len__(self) -> int:
        return len(self.X)


Table: TypeAlias = pa.Table | WideTable


def by_columns(table: Table) -> Table:
    """The same table, with each column in one stretch of memory."""
    if not isinstance(table, WideTable) or table.X.flags.f_contiguous:
        return table
    X = np.empty(table.X.shape, table.X.dtype, order="F")
    for start in range(0, len(X), STRIP_ROWS):
        X[start : start + STRIP_ROWS] = table.X[start : start + STRIP_ROWS]
    return replace(table, X=X)


def join(tables: list[Table]) -> Table:
    """One table of all rows. The list is emptied on the way, so that they are not held twice."""
    first = tables[0]
    if not isinstance(first, WideTable):
        return pa.concat_tables([tables.pop(0) for _ in range(len(tables))])
    names, start = pa.concat_tables([table.names for table in tables]), 0
    X = np.empty((len(names), first.X.shape[1]), first.X.dtype, order="F")
    while tables:
        block = tables.pop(0).X
        X[start : start + len(block)] = block
        start += len(block)
    return WideTable(names, X, first.schema)


def as_arrow(table: Table) -> pa.Table:
    if not isinstance(table, WideTable):
        return table
    X = by_columns(table).X
    flat = pa.array(X.ravel(order="F"))
    columns = [flat.slice(index * len(X), len(X)) for index in range(X.shape[1])]
    return pa.Table.from_arrays([*table.names.columns, *columns], schema=table.schema)


def as_csv_lines(names: pa.Table, X: np.ndarray) -> bytes:
    """What Arrow's CSV writer gives, but each zero costs next to nothing."""
    import pyarrow.compute as pc

    def text(value: str) -> pa.Scalar:
        return pa.scalar(value, pa.large_string())

    values = X.ravel()
    filled = np.flatnonzero(values != 0)
    words = pa.array(np.insert(values[filled], 0, 0)).cast(pa.large_string())
    choices = np.zeros(len(values), np.uint32)
    choices[filled] = np.arange(1, len(filled) + 1)
    rows = pa.LargeListArray.from_arrays(np.arange(len(X) + 1) * X.shape[1], words.take(choices))
    fields = []
    for column in names.columns:
        field = column.cast(pa.large_string())
        if pa.types.is_string(column.type):
            escaped = pc.replace_substring(field, '"', '""')
            field = pc.binary_join_element_wise(text('"'), escaped, text('"'), text(""))
        fields.append(field.fill_null(""))
    lines = pc.binary_join_element_wise(*fields, pc.binary_join(rows, text(",")), text(","))
    return b"\n".join([*lines.cast(pa.large_binary()).to_pylist(), b""])
