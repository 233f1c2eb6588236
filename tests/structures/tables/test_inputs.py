import csv
import gzip
import io
import pickle
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest
from samples import ROOT

import orbifield as of
from orbifield.structures import interpret_column, plan_reading, read_shard
from orbifield.structures.composition import formulas
from orbifield.structures.io import shards
from orbifield.structures.tables.headers import Key, resolve_key

EXAMPLES = ROOT / "examples"


def as_csv(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("contents", "key"),
    [
        ("formula,gap\nFe2O3,2.2\nSi,1\n", "gap"),
        ("Gaps, 2024\n\ngap;Composition\n2,2;Fe₂O₃\n;\n1; Si\n".encode("utf-16"), "gap"),
        ("My list\nwhat\tgap\nFe2O3\t2.2\nSi\t1\n", "gap"),
        ("formula,gap\n,eV\nFe2O3,2.2\nSi,1\n", "gap (eV)"),
        ("formula,gap\nFe2O3,2.2 eV\nSi,1 eV\n", "gap (eV)"),
        ("formula,gap\nFe2O3,2.2\n\nGap,Formula\n1,Si\n", "gap"),
        ("Fe2O3,2.2\nSi,1\n", "column2"),
        (gzip.compress(b",formula,gap\n0,Fe2O3,2.2\n1,Si,1\n", mtime=0), "gap"),
    ],
)
def test_tables_of_formulas(load, contents, key):
    found = load("t.csv", contents)
    assert formulas(found).tolist() == ["Fe2O3", "Si"] and found.is_formula.all()
    assert found.info[key].tolist() == [2.2, 1]


@pytest.mark.parametrize("header", ["", "formula\n", "Candidates\n", "To try, in May\nformula\n"])
def test_a_list_of_formulas(load, header):
    assert load("t.txt", f"{header}Fe\nSmCo5\nMgO\n").ids.tolist() == ["Fe", "SmCo5", "MgO"]


@pytest.mark.parametrize(
    "contents",
    [
        "formula,order,note\nFe,FM,\nMgO,none,\n",
        "Fe,metal\nMgO,insulator\n",
        "formula,Fe,Co,dopant\n,-,-,\nFe,1,0,Co\nMgO,0,0,\n",
    ],
)
def test_the_row_of_an_element_is_no_header(load, contents):
    assert load("t.csv", contents).ids.tolist() == ["Fe", "MgO"]


def test_workbooks_and_parquet(tmp_path):
    frame = pd.DataFrame({"id": [7, 8], "Formula": ["MgO", "Fe"], "T(K)": [0.1 + 0.2, None]})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    notes = book.create_sheet("Read me", 0)
    for row in (["Formula", "as it was made"], ["Tc", "Curie temperature"]):
        notes.append(row)
    book.save(tmp_path / "t.xlsx")
    for name in ("t.parquet", "t.xlsx"):
        found = of.read(tmp_path / name)
        assert found.ids.tolist() == ["7", "8"] and list(found.info) == ["T(K)"]
        np.testing.assert_allclose(found.info["T(K)"], [0.3, np.nan])


def test_bad_rows_are_failures_that_name_file_and_row(load):
    failures = []
    table = "formula,y\nTiOx,?!\nMgO,1\n\n,2\nFe,1,5\nCo,3\n"
    found = load("t.csv", table, on_failure=failures.append)
    assert found.ids.tolist() == ["MgO", "Co"] and found.info["y"].tolist() == [1, 3]
    expected = ["row 2: 'TiOx' has", "row 5: it has no formula", "row 6: it has more cells"]
    assert [f"t.csv: {e}" in str(f) for f, e in zip(failures, expected, strict=True)] == [True] * 3
    with pytest.raises(of.StructureError, match="row 1: 'TiOx'"):
        load("t.csv", "TiOx\nMgO\nFe2O3\n")


def test_a_messy_column_is_an_error_only_when_it_is_used(load):
    found = load("t.csv", "formula;y;z\nMgO;1;1.358\nFe;2;2.896\nCo;3;\n")
    assert found.info["y"].tolist() == [1, 2, 3]
    z = pickle.loads(pickle.dumps(found[1:])).info["z"]
    with pytest.raises(of.OrbifieldError, match=r"t\.csv: row 2: z is '1\.358', whose mark"):
        interpret_column(z, "z", ["", ""])
    assert interpret_column(z, "z", ["", ""], True).tolist() == ["2.896", None]


def test_cifs_in_a_table(load):
    iron, salt = ((EXAMPLES / f"{name}.cif").read_text() for name in ("Fe", "NaCl"))
    rows = [["a", iron, "", 1], ["b", "", "MgO", 2], ["c", iron[:200], "Fe", 3], ["", salt, "?", 4]]
    failures = []
    table = as_csv(["material_id", "cif", "formula", "y"], *rows)
    found = load("t.csv", table, on_failure=failures.append)
    assert found.ids.tolist() == ["a", "b", "t@3"] and found.info["y"].tolist() == [1, 2, 4]
    assert formulas(found).tolist() == ["Fe", "MgO", "NaCl"]
    assert found.is_formula.tolist() == [False, True, False]
    np.testing.assert_equal(found[0].positions, of.read(EXAMPLES / "Fe.cif").positions)
    assert len(failures) == 1 and "t.csv: row 4: its CIF: " in str(failures[0])


def test_id_prop_names_the_files_beside_it(load, tmp_path):
    for number, name in enumerate(("Fe", "NaCl")):
        shutil.copy(EXAMPLES / f"{name}.cif", tmp_path / f"{number}.cif")
    failures = []
    found = load("id_prop.csv", "1,5.5\n0.cif,2\n9,3\n1,6\n", on_failure=failures.append)
    assert formulas(found).tolist() == ["NaCl", "Fe", "NaCl"] and found.is_bulk.all()
    assert found.info["column2"].tolist() == [5.5, 2, 6]
    assert len(failures) == 1 and "row 3" in str(failures[0])
    assert of.read(tmp_path).ids.tolist() == ["0", "1"]


def test_a_long_table_is_read_in_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 1000)
    rows = [[f"Fe{i}O" if i != 27 else "?", i] for i in range(1, 41)]
    (tmp_path / "t.csv").write_text(as_csv(["formula", "y"], *rows))
    read = [read_shard(pickle.loads(pickle.dumps(s))) for s in plan_reading(tmp_path / "t.csv")]
    assert len(read) == 4
    assert all((batch.n_atoms == batch.info["y"] + 1).all() for batch, _ in read)
    assert [f.cause for _, failed in read for f in failed] == ["row 28: it has no formula"]
    of.inspect_files(tmp_path / "t.csv", tmp_path / "out.csv", on_failure=lambda _: None)
    table = pd.read_csv(tmp_path / "out.csv")
    assert len(table) == 39 and table.formula[1] == "Fe2O" and table.n_sites.isna().all()


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("id,y\nFe,1\nMgO,2\n", r"none of its columns \(id, y\) holds formulas"),
        ("a,b\nMgO,SrTiO3\n", "both hold formulas"),
        ("formula gap\nMgO 7.8\nSi 1.1\n", "parted by spaces"),
        ("formula,y\n", "no rows"),
    ],
)
def test_tables_that_are_refused(load, contents, cause):
    with pytest.raises(of.StructureError, match=rf"t\.csv: .*{cause}"):
        load("t.csv", contents)


def test_a_descriptor_that_learns_its_columns_refuses_a_table_of_formulas(tmp_path):
    (tmp_path / "t.csv").write_text("formula\nMgO\n")
    with pytest.raises(of.StructureError, match="'MgO': it has only a formula"):
        of.featurize_files(tmp_path / "t.csv", tmp_path / "out.csv", of.SOAP())


def test_names_of_keys_as_people_type_them():
    keys = ["T(K)", "t [s]", "Cp (J/(mol K))", "log(σ)", "Tc (exp)", "Tc (calc)", "band_gap / eV"]
    assert resolve_key("T", keys) == Key("T(K)", "T", "K")
    assert resolve_key("cp", keys).unit == "J/(mol K)"
    assert resolve_key("Band gap", keys)[1:] == ("band_gap", "eV")
    assert resolve_key("log(σ)", keys).unit == ""
    assert resolve_key("ZT", keys) is None
    with pytest.raises(of.OrbifieldError, match=r"'Tc' may mean 'Tc \(exp\)' or 'Tc \(calc\)'"):
        resolve_key("Tc", keys)
