import csv
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from samples import ROOT

import orbifield as of
from orbifield.workflows.writers import tables, wide, workbook


def test_csv_text_stays_text(tmp_path):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\tx"]
    harmless = ["-1.5", "a=b", 'say "a, b"\nand μ']
    tables.write_table(pd.DataFrame({"id": formulas + harmless, "x": -1.0}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows] == [f"'{text}" for text in formulas] + harmless
    assert {row["x"] for row in rows} == {"-1"}


def test_csv_headers_stay_text(tmp_path):
    formulas, harmless = ["=x", "@x", "+x", "-log(rho)"], ["a=b", "-1.5"]
    tables.write_table(pd.DataFrame(1.0, [0], formulas + harmless), tmp_path / "t.csv")
    assert list(pd.read_csv(tmp_path / "t.csv")) == [f"'{name}" for name in formulas] + harmless


def test_json_is_valid_with_numbers_that_are_not_finite(tmp_path):
    tables.write_table(pa.table({"x": [np.inf, -np.inf, np.nan, 0.5]}), tmp_path / "t.json")
    records = json.loads((tmp_path / "t.json").read_bytes(), parse_constant=pytest.fail)
    assert [record["x"] for record in records] == ["Infinity", "-Infinity", None, 0.5]
    np.testing.assert_equal(
        pd.read_json(tmp_path / "t.json").x.values, [np.inf, -np.inf, np.nan, 0.5]
    )


def test_json_has_null_for_a_blank(tmp_path):
    table = tables.as_table({"id": np.array(["=a", None], object), "x": np.array([np.nan, 0.1])})
    tables.write_table(table, tmp_path / "t.json")
    records = json.loads((tmp_path / "t.json").read_bytes())
    assert records == [{"id": "=a", "x": None}, {"id": None, "x": 0.1}]
    tables.write_table(table[:0], tmp_path / "t.json")
    assert json.loads((tmp_path / "t.json").read_bytes()) == []


def test_xlsx_text_stays_text(tmp_path):
    ids = ["0010", "=1+1", "#N/A", "α-Fe", "1-2"]
    frame = pd.DataFrame(
        {"id": [*ids, "a\x01\uffff"], "=x": [0.1, np.nan, 2, 3, 4, np.inf], "note": ""}
    )
    tables.write_table(frame, tmp_path / "t.xlsx")
    names, numbers, notes = openpyxl.load_workbook(tmp_path / "t.xlsx").active.columns
    assert [cell.value for cell in names] == ["id", *ids, "a??"]
    assert {cell.data_type for cell in [*names, numbers[0]]} == {"s"}
    assert [cell.value for cell in numbers] == ["=x", 0.1, None, 2, 3, 4, "inf"]
    assert not any(cell.value for cell in notes[1:])


def test_features_in_xlsx(tmp_path):
    files, ofm = (
        [ROOT / "examples" / name for name in ("Fe.cif", "UN.cif")],
        of.OrbitalFieldMatrix(),
    )
    of.featurize_files(files, tmp_path / "t.xlsx", ofm)
    found = pd.read_excel(tmp_path / "t.xlsx", index_col=[0, 1])
    assert found.index.tolist() == [("Fe", "Fe"), ("UN", "UN")]
    np.testing.assert_allclose(found, ofm.transform(of.read(files)), rtol=1e-14)


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_ROWS", 5), ("MAX_COLUMNS", 1), ("MAX_CELLS", 11)]
)
def test_a_table_too_large_for_xlsx_is_refused(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(workbook, limit, value)
    with pytest.raises(of.OrbifieldError, match="limits of xlsx"):
        write_rows(tmp_path / "t.xlsx", 6)
    assert not any(tmp_path.iterdir())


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


@given(
    st.lists(st.none() | st.text('a"=,\nμ'), min_size=3, max_size=3),
    st.sampled_from([np.float32, np.float64]).flatmap(
        lambda kind: arrays(kind, (3, 4), elements={"allow_nan": False}).map(lambda X: X + 0)
    ),
    st.integers(0, 3),
)
def test_features_are_encoded_as_arrow_encodes_their_columns(ids, X, n_rows):
    names = pa.table({"id": pa.array(ids, pa.string()), "site": [0, None, 2]})[:n_rows]
    plain = names
    for index, column in enumerate(X[:n_rows].T):
        plain = plain.append_column(f"x{index}", pa.array(column))
    table = wide.WideTable(names, X[:n_rows], plain.schema)
    assert wide.as_arrow(wide.join([table, table])).equals(pa.concat_tables([plain, plain]))
    for suffix in (".csv", ".json"):
        assert tables.FORMATS[suffix].encode(table) == tables.FORMATS[suffix].encode(plain)
