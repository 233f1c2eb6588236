import shutil
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ROOT, water

import orbifield as of
from orbifield.structures import LabelMatch, attach_labels, interpret_column

IDS = ["Co", "CO", "007", "é1", "run1/POSCAR"]
SOURCES = ["d/Co.cif", "d/CO.xyz", "d/007.cif.gz", "d/other.json", "d/run1/POSCAR"]
BATCH = replace(of.as_structures([water()] * 5), ids=IDS, sources=SOURCES)


@pytest.fixture
def attach(tmp_path):
    def attach(contents, column="gap", **options):
        path = tmp_path / "labels.csv"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return attach_labels(BATCH, path, column, **options)

    return attach


@pytest.mark.parametrize(
    "contents",
    [
        "id,gap\nCo,1.5\né1,-2\n",
        "\ufeffID ; Gap (eV)\r\n;\r\n Co ;1,5\r\nÉ1;−2\r\n",
        "Gaps, as measured\ntarget,gap\n\nname\tgap\tnote\nCo\t1.5\ta, b\né1\t-2\n".replace(
            "t,", "t\t"
        ),
        "id;gap\nCo;1,5\né1;-2\n".encode("cp1252"),
        "id\tgap\rCo\t1.5\ré1\t-2".encode("utf-16"),
        'sep=,\n,gap,file\n7,"1,5",C:\\data\\Co.cif\n8,-2,other.json\n',
        "gap,compound\n1.5,Co.cif\n1.50,Co\n,Co\n-2,other\n",
    ],
)
def test_tables_as_people_save_them(attach, contents):
    found, match = attach(contents)
    np.testing.assert_equal(found.info["gap"], [1.5, np.nan, np.nan, -2, np.nan])
    assert match.n_matched == 2


def test_the_account_of_matches(attach):
    table = "id,gap,group\n7,1,a\nrun1,2,A \nCO,n/a,1.5\nco,4,b\nghost,x,b\n"
    found, match = attach(table, extra=["group"])
    assert match == LabelMatch(3, ["Co", "é1"], ["co", "ghost"], ["CO"])
    assert found.info["group"].tolist() == [None, "1.5", "a", None, "a"]
    assert "3 of 5" in str(match)
    assert "rows without a structure (2): co, ghost" in str(match)


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("data")
    for row in (["Title"], [], [None, "Id", "gap"], [None, 7, 0.1 + 0.2], [None, "Co", "2,5"]):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    found, _ = attach_labels(BATCH, tmp_path / "a.xlsx", "gap")
    np.testing.assert_allclose(found.info["gap"][:3], [2.5, np.nan, 0.3])


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("id,gaps,e\nCo,1,2\n", "unknown column 'gap'. Did you mean 'gaps'.*id, gaps, e"),
        ("id,gap\nCo,1\nCo.cif,2\n", "row 2 and row 3 give 'Co.cif' different values"),
        ("id,gap\nCo,1\n\nCO,oops\n7,2\n", r"row 4 \(CO\): gap is 'oops'"),
        ("id,gap\nCo,1,5\nCO,2\n", "row 2 .Co. has more cells than the header"),
        ('id,gap\nCo,"1\nCO,2\n', "quote is not closed"),
        ("id,gap,Gap ,gap\nCo,1,2,3\n", "2 columns are named"),
        ("a,b,gap\nCo,CO,1\n", "both name structures"),
        ("id,gap\nghost,1\n", "no row gives the id"),
        ("gap\n1\n2\n", "column of ids"),
        ("", "empty"),
        (b"PK\3\4", "not a readable xlsx"),
        (b"\0\1\2\x81", "not text"),
    ],
)
def test_refusals(attach, contents, cause):
    with pytest.raises(of.OrbifieldError, match=rf"labels\.csv: .*{cause}"):
        attach(contents)


def interpret(values, *options):
    return interpret_column(values, "y", [f"row {i}" for i in range(len(values))], *options)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.234", "2", "NA", None, "-"], [1.234, 2, np.nan, np.nan, np.nan]),
        (["1.234", "0,5", "1 000,25"], [1234, 0.5, 1000.25]),
        (["1,234", "0.5", "1e-3"], [1234, 0.5, 0.001]),
        (["FM", " fm", "FM.", "none", "", "Na"], ["FM", "FM", "FM", "none", None, "Na"]),
        ([True, False, None], ["True", "False", None]),
        (["2D", "3D", "1T"], ["2D", "3D", "1T"]),
    ],
)
def test_columns(values, expected):
    np.testing.assert_equal(interpret(values).tolist(), expected)


def test_classes_on_request():
    assert interpret([1.0, "1.0", "2", "x", np.nan], True).tolist() == ["1", "1", "2", "x", None]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["1", "pending"], "row 1: y is 'pending', not a number"),
        (["failed", "failed", "0.5"], "row 0: y is 'failed'"),
        (["1,234", "2"], "row 0.*decimals or thousands"),
        (["1.5 eV", "2 eV"], "row 0.*not a plain number"),
        (["FM", "#REF!"], "row 1.*spreadsheet's error"),
        (np.array([1, np.inf]), "row 1.*not a finite number"),
    ],
)
def test_columns_that_are_refused(values, cause):
    with pytest.raises(of.OrbifieldError, match=cause):
        interpret(values)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_numbers_survive_either_decimal_mark(values):
    assert interpret([repr(value) for value in values]).tolist() == values
    commas = [repr(value).replace(".", ",") for value in values]
    assert interpret_column(commas, "y", commas, decimal_comma=True).tolist() == values


def test_a_name_in_two_folders_gets_a_hint(tmp_path):
    for name in ("a/Fe.cif", "b/Fe.cif", "a/Co.cif"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / "examples" / name[2:], tmp_path / name)
    structures, table = of.read(tmp_path), tmp_path / "t.csv"
    table.write_text("id,y\nFe.cif,1\nCo,2\n")
    assert "needs its folder, as in a/Fe" in str(of.attach_labels(structures, table, "y")[1])
    table.write_text("id,y\na/Fe,1\nCo,2\nNi,3\n")
    assert "folder" not in str(of.attach_labels(structures, table, "y")[1])
