import shutil
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from samples import ROOT, water

import orbifield as of
from orbifield.structures import LabelMatch, attach_labels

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


def test_a_name_in_two_folders_gets_a_hint(tmp_path):
    for name in ("a/Fe.cif", "b/Fe.cif", "a/Co.cif"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / "examples" / name[2:], tmp_path / name)
    structures, table = of.read(tmp_path), tmp_path / "t.csv"
    table.write_text("id,y\nFe.cif,1\nCo,2\n")
    assert "needs its folder, as in a/Fe" in str(of.attach_labels(structures, table, "y")[1])
    table.write_text("id,y\na/Fe,1\nCo,2\nNi,3\n")
    assert "folder" not in str(of.attach_labels(structures, table, "y")[1])


def test_a_structure_is_repeated_for_each_of_its_rows(attach):
    table = "id,T (K),gap,Ms\né1,10,1,\nCo,10,2,5\né1,20,,6\nCo.cif,10,2,5\né1,30,,\nCO,10,,\n"
    found, match = attach(table, ["gap", "Ms"], inputs=["t"])
    assert found.ids.tolist() == ["Co", "CO", "007", "é1", "é1", "run1/POSCAR"]
    np.testing.assert_equal(
        np.array([found.info[name] for name in ("t", "gap", "Ms")]).T[[0, 3, 4]],
        [[10, 2, 5], [10, 1, np.nan], [20, np.nan, 6]],
    )
    assert match == LabelMatch(3, ["007", "run1/POSCAR"], [], ["CO"], ["é1"])
    assert match.units == {"t": "K", "gap": "", "Ms": ""}
    assert "structures with several rows, each of which is used (1): é1" in str(match)


def test_rows_without_a_structure_may_stay_as_formulas(attach):
    table = "id,formula,gap\na,Fe2O3,2\nCo,?,0\n,MgO,7\nb,,1\nc,TiOx,3\nd,NaCl,\n"
    assert len(attach(table)[0]) == 5
    with pytest.raises(of.StructureError, match=r"labels\.csv: row 6: 'TiOx' has an amount"):
        attach(table, keep_formulas=True)
    found, match = attach(table, keep_formulas=True, on_failure=lambda _: None)
    assert found[found.is_formula].ids.tolist() == match.formulas == ["a", "MgO"]
    np.testing.assert_equal(found.info["gap"][[0, 5, 6]], [0, 2, 7])
    assert match.rows_without_structure == ["b", "c", "d"] and match.n_matched == 1


def label(tmp_path, ids, contents, column="y"):
    """The labels that structures with these ids get from a text, or from sheets of rows."""
    path = tmp_path / ("t.csv" if isinstance(contents, str) else "t.xlsx")
    if isinstance(contents, str):
        path.write_text(contents)
    else:
        book = openpyxl.Workbook()
        for rows in contents:
            sheet = book.create_sheet()
            for row in rows:
                sheet.append(row)
        book.save(path)
    batch = replace(of.as_structures([water()] * len(ids)), ids=list(ids))
    found, match = attach_labels(batch, path, column)
    return np.nan_to_num(found.info[column]).tolist(), match


@pytest.mark.parametrize(
    ("contents", "used"),
    [
        ("ID,file,y\n1,3.cif,30\n2,1.cif,10\n3,9.cif,90\n4,2.cif,20\n", "file"),
        ("No.,sample,y\n1,3,30\n2,1,10\n4,2,20\n", "sample"),
        (",run,y\n0,3,30\n1,1,10\n2,2,20\n", "run"),
        ("id,fold,y\n1,2,10\n2,2,20\n3,1,30\n", "id"),
    ],
)
def test_row_numbers_are_ids_only_if_nothing_else_is(tmp_path, contents, used):
    values, match = label(tmp_path, "1234", contents)
    assert values == [10, 20, 30, 0] and f"by its column {used!r}" in str(match)


@pytest.mark.parametrize(
    "contents", ["id,run,y\n1,2,5\n2,1,6\n", "id,file,y\n2,1.cif,5\n1,7.cif,6\n"]
)
def test_rival_columns_of_ids_are_refused(tmp_path, contents):
    with pytest.raises(of.OrbifieldError, match="both name structures"):
        label(tmp_path, "12", contents)


def test_letter_case_that_changes_a_formula_matters(tmp_path):
    ids = ["Co", "Fe", "Sn"]
    assert label(tmp_path, ids, "id,y\nCO,1\nFE,2\nsn,3\n")[0] == [0, 2, 3]
    assert label(tmp_path, ids, "id,y\nCO.cif,1\nFe.cif,2\n")[0] == [0, 2, 0]
    assert label(tmp_path, ids, "id,y\nCO,1\nFE,2\n")[0] == [1, 2, 0]


@pytest.mark.parametrize(
    ("contents", "column"),
    [
        ("id,y,z\na,1,7\n\nz,Y,ID\n8,2,b\nid,z\nc,9\n", "y"),
        ("id,y\na,1\nb,2\n\nsample,other\nc,9\n", "y"),
        ("id,y\n,eV\na,1\nb,2\n", "y"),
        ("a,1\nb,2\n", "column2"),
        ("id,y\na,1\ny,5\nb,2\n", "y"),
        ([[["id", "y"], [None, "calc", "exp"], ["a", 7, 1], ["b", 8, 2]]], "y (exp)"),
        ([[["id", "y (K)"], ["a", 1]], [["y [K]", "id"], [2, "b"]]], "y"),
    ],
)
def test_each_row_is_read_under_its_own_header(tmp_path, contents, column):
    assert label(tmp_path, "abcy", contents, column)[0][:3] == [1, 2, 0]


RAISED = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "3"))


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ([[["id", "y"], [None, "calc", "exp"], ["a", 7, 1]]], r"'y \(calc\)' or 'y \(exp\)'"),
        ([[["id", "y"], [None, 10, 300], ["a", 7, 1]]], r"'y \(10\)' or 'y \(300\)'"),
        ([[["id", "y (K)"], ["a", 1]], [["id", "y (°C)"], ["b", 2]]], r"both 'y \(K\)' and"),
        ("id,y (K)\na,1\nid,y (°C)\nb,2\n", r"both 'y \(K\)' and"),
        ("id,y (K)\na,1 °C\nb,2 °C\n", "the column is in K"),
        ([[["id", "y"], ["a", 5], ["b", RAISED]]], r"y is '10\^3'"),
        ("id;y\na;1.358\nb;2.896\n", "decimals or thousands"),
        ("a,1\nb,2\n", "no header.*column1, column2"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, contents, cause):
    with pytest.raises(of.OrbifieldError, match=cause):
        label(tmp_path, "ab", contents)


def test_other_columns_settle_the_decimal_mark(tmp_path):
    assert label(tmp_path, "a", "id;y;z\na;3.615;0.5\n")[0] == [3.615]
    assert label(tmp_path, "a", "id\ty\tz\na\t3,615\t0,5\n")[0] == [3.615]
