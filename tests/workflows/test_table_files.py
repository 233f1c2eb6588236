import csv
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import orbifield as of
from orbifield.workflows import tables


def test_csv_text_stays_text(tmp_path):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\tx"]
    harmless = ["-1.5", "a=b", 'say "a, b"\nand μ']
    tables.write_table(pd.DataFrame({"id": formulas + harmless, "x": -1.0}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows] == [f"'{text}" for text in formulas] + harmless
    assert {row["x"] for row in rows} == {"-1"}


def test_json_has_null_for_a_blank(tmp_path):
    table = tables.as_table({"id": np.array(["=a", None], object), "x": np.array([np.nan, 0.1])})
    tables.write_table(table, tmp_path / "t.json")
    records = json.loads((tmp_path / "t.json").read_bytes())
    assert records == [{"id": "=a", "x": None}, {"id": None, "x": 0.1}]
    tables.write_table(table[:0], tmp_path / "t.json")
    assert json.loads((tmp_path / "t.json").read_bytes()) == []


def write_rows(path, n_rows):
    with tables.open_table(path) as (encode, append):
        for row in range(n_rows):
            append(encode(pa.table({"a": [row], "b": [row / 2]})))


def test_parquet_joins_chunks_into_few_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "ROW_GROUP_CELLS", 20)
    write_rows(tmp_path / "t.parquet", 25)
    assert pq.read_metadata(tmp_path / "t.parquet").num_row_groups == 3
    assert pq.read_table(tmp_path / "t.parquet")["a"].to_pylist() == list(range(25))


def test_a_parquet_file_that_would_fill_the_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "ROW_GROUP_CELLS", 2)
    monkeypatch.setattr(tables, "MAX_COLUMN_CHUNKS", 10)
    with pytest.raises(of.OrbifieldError, match="write to a folder"):
        write_rows(tmp_path / "t.parquet", 6)
    assert not any(tmp_path.iterdir())
