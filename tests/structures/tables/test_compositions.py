"""Which rows and columns of a table give the compositions."""

import logging
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from samples import ROOT

import orbifield as of
from orbifield.structures import interpret_column
from orbifield.structures.composition import element_fractions, formulas


def same(batch, texts, amounts=None):
    expected = element_fractions(of.as_structures(texts, amounts=amounts))
    np.testing.assert_allclose(element_fractions(batch), expected, rtol=1e-9)


def workbook(path, rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "contents",
    [
        "System,Kind,y\nMgO,oxide,1\nNi3Al,alloy,2\nZnS,compound,3\n",
        "System,Kind,y\nMgO,compound,1\nNi3Al,alloy,2\nZnS,salt,3\n",
        "System,Kind\nMgO,oxide\nNi3Al,alloy\nZnS,salt\n",
        "MgO,compound,1\nNi3Al,alloy,2\nZnS,salt,3\n",
        "System,y\nMgO,1\nNi3Al,2\n\nFormula,y\nZnS,3\n",
        "Parent formula,Material\nMgO,MgO\nNi,Ni3Al\nZnO,ZnS\n",
        "Compound,Substrate\nMgO,SiO2\nNi3Al,Al2O3\nZnS,GaAs\n",
        "Sample,Phase,y\nS1,MgO,1\nS2,Ni3Al,2\nS3,ZnS,3\n",
        "formula,y\nMgO,1\nNi3Al,2\nZnS,3\n\nNotes\n1,Smith and Jones\ny,the yield\n",
        "formula,y\nMgO,1\nNi3Al,2\nZnS,3\n* measured in air,\n",
        "formula,y\nMgO,1\nNi3Al,2\nZnS,3\n\nAll were annealed, and then quenched\n",
        "formula,300,400,500\nMgO,1,1,1\nNi3Al,2,2,2\nZnS,3,3,3\n",
        "Material,Mg,Ni,Zn\nMgO,1,0,0\nNi3Al,0,3,0\nZnS,0,0,1\n",
        "formula,Mg,Ni,Zn,y\nMgO,1,0,0,1\nNi3Al,0,3,0,2\nZnS,0,0,1,3\n",
    ],
)
def test_the_right_rows_and_column(load, contents):
    assert formulas(load("t.csv", contents)).tolist() == ["MgO", "Ni3Al", "ZnS"]


@pytest.mark.parametrize("last", ["TiOx,", "permalloy,5", "permalloy,soft"])
def test_a_bad_row_after_an_empty_one_is_no_note(load, last):
    with pytest.raises(of.StructureError, match="row 5"):
        load("t.csv", f"formula,y\nMgO,1\nZnS,2\n\n{last}\n")


@pytest.mark.parametrize(
    "contents",
    [
        "Layer,On,y\nFe,MgO,1\nCo,SiO2,2\nNi,GaAs,3\n",
        "Layer,Substrate,y\nYBCO,MgO,1\nLSMO,SiO2,2\n",
        "Material,Layer,y\nPbTe,Pb0.9Sn0.1Te,1\nPbTe,Pb0.8Sn0.2Te,2\n",
    ],
)
def test_a_doubtful_column_must_be_named(load, contents):
    with pytest.raises(of.StructureError, match="--formula-column"):
        load("t.csv", contents)


def test_the_named_column_is_used_and_printed(load, caplog):
    table = "formula,Layer,y\nMgO,Fe,1\nSiO2,Co,2\n"
    with caplog.at_level(logging.INFO, "orbifield"):
        assert load("t.csv", table, formula_column="layer").ids.tolist() == ["Fe", "Co"]
    assert "formulas from the column 'Layer'" in caplog.text
    with pytest.raises(of.StructureError, match=r"unknown column 'Layr'\. Did you mean 'Layer'"):
        load("t.csv", table, formula_column="Layr")
    with pytest.raises(of.OrbifieldError, match="unknown value of amounts"):
        load("t.csv", table, amounts="vol")


def test_the_header_gives_the_unit_of_its_formulas(load):
    table = "Composition (wt.%),y\nFe97Si3,1\nAl-4Cu,2\nFe-9 at% Ni,3\n"
    same(load("t.csv", table), ["Fe-3 wt% Si", "Al-4 wt% Cu", "Fe91Ni9"])
    with pytest.raises(of.StructureError, match="contradicts --amounts at"):
        load("t.csv", table, amounts="at")


STEELS = ["Fe-0.2C-1.5Mn-18Cr", "Fe-0.4C-0.8Mn"]


@pytest.mark.parametrize(
    ("contents", "amounts"),
    [
        ("Steel,C (wt%),Mn (wt%),Cr (wt%),y\na,0.2,1.5,18,1\nb,0.4,0.8,,2\n", None),
        ("c,mn,cr,y\n0.2,1.5,18,1\n0.4,0.8,0,2\n", "wt"),
        ("Fe;C;Mn;Cr;Tm;y\nBal.;0,2;1,5;18;1700;1\nbal;0,4;0,8;<0,01;1750;2\n", "wt"),
        ("wt% Fe,wt% C,wt% Mn,wt% Cr,H,y\n80.3,0.2,1.5,18,2,1\n98.8,0.4,0.8,-,3,2\n", None),
        ("Code,C,Mn,Cr,y\nCCB,0.2,1.5,18,1\nBCN,0.4,0.8,0,2\n", "wt"),
        (
            "C at%,Mn at%,Cr at%,C wt%,Mn wt%,Cr wt%,y\n1,1,19,0.2,1.5,18,1\n2,1,0,0.4,0.8,0,2\n",
            "wt",
        ),
        ("Carbon (wt%),Manganese (wt%),Cr*,y\n0.2,1.5,18,1\n0.4,0.8,0,2\n", None),
        (",Values,,,\nHeat,C (wt%),Mn (wt%),Cr (wt%),y\na,0.2,1.5,18,1\nb,0.4,0.8,0,2\n", None),
        ("Heat,C,Mn,Cr,y\na,0.2,1.5,18,1\nb,0.4,0.8,0,2\nTotal,0.6,2.3,18,3\n", "wt"),
        ("C (ppm),Mn_wt,Cr_wt,y\n2000,1.5,18,1\n4000,0.8,0,2\n", None),
        ("Grade,Composition (wt%),,,y\n,C,Mn,Cr,\n304,0.2,1.5,18,1\n1040,0.4,0.8,,2\n", None),
        ("Steel,Analysis,,,y\n,C,Mn,Cr,\n304,0.2,1.5,18,1\n1040,0.4,0.8,,2\n", "wt"),
        ("Composition (wt%),,,y\nC,Mn,Cr,\n0.2,1.5,18,1\n0.4,0.8,,2\n", None),
        ("Alloy,C,Mn,Cr,y\n,wt%,wt%,wt%,\nFeMn,0.2,1.5,18,1\nFeMn,0.4,0.8,,2\n", None),
    ],
)
def test_steels_with_a_column_for_each_element(load, contents, amounts):
    found = load("t.csv", contents, amounts=amounts)
    same(found, STEELS, "wt")
    assert found.info["y"].tolist() == [1, 2]


def test_other_columns_of_amounts(load):
    found = load("t.csv", "Al,Co,Cr,Ni,HV\n0.5,1,1,1,200\n0,1,1,2,150\n", amounts="at")
    assert found.ids.tolist() == ["CrCoNiAl0.5", "CrCoNi2"] and list(found.info) == ["HV"]
    found = load("t.csv", "Ti,Ni,K\n0.5,0.5,20\n0.4,0.6,30\n", amounts="at")
    assert found.ids.tolist() == ["Ti0.5Ni0.5", "Ti0.4Ni0.6"]
    glass = "Glass,SiO2,Na2O,CaO,Tg\nG1,75,15,10,800\nG2,70,30,0,750\n"
    for amounts in ("at", "wt"):
        found = load("t.csv", glass, amounts=amounts)
        same(found, ["75SiO2-15Na2O-10CaO", "70SiO2-30Na2O"], amounts)
    assert found.ids.tolist() == ["G1", "G2"]


@pytest.mark.parametrize(
    ("contents", "amounts", "cause"),
    [
        ("Fe,Ni,y\n80,20,1\n", None, "--amounts wt or --amounts at"),
        ("Fe (at%),Ni (wt%),y\n80,20,1\n", None, "at%, unlike others"),
        ("Si,Mg,Fe,y\n7,0.4,0.1,1\n", "wt", "add up to about 7.5.*'bal.'"),
        ("Cr,Co,Al,C,y\n9,10,5,0.1,1\n", "wt", "main element is missing"),
        ("Al (at%),Nb (at%),y\n6,2,1\n", None, "main element is missing"),
        ("Fe,Ni,y\n80,20,1\n70,30,1\n70,20,2\n", "at", "row 4: its elements add up to 90"),
        ("C,Mn,Cr,y\n0.1,1,18-20,1\n0.1,2,16-18,1\n", "wt", "row 2: Cr is '18-20'"),
        ("C,Mn,Cr,y\n0.1,1,18,1\n0.1,2,180,1\n0.1,2,9,1\n", "wt", "row 3: .* add up to 182"),
        ("Fe,Ni,y\nbal,20,1\nbal,8-10,2\n", "wt", "row 3: Ni is '8-10'"),
    ],
)
def test_amounts_that_are_refused(load, contents, amounts, cause):
    with pytest.raises(of.StructureError, match=cause):
        load("t.csv", contents, amounts=amounts)


def test_frames_and_labels_take_the_options(tmp_path):
    frame = pd.DataFrame({"C": [0.2, 0.4], "Mn": [1.5, 0.8], "Cr": [18, None], "y": [1, 2]})
    found = of.as_structures(frame, amounts="wt")
    same(found, STEELS, "wt")
    assert list(found.info) == ["y"]
    frame = pd.DataFrame({"id": ["Fe", "b"], "a": ["Fe", "Fe-3Si"], "b": "MgO", "y": [1, 2]})
    options = {"formula_column": "a", "amounts": "wt"}
    same(of.as_structures(frame, **options), ["Fe", "Fe-3 wt% Si"])
    frame.to_csv(tmp_path / "t.csv", index=False)
    iron = of.read(ROOT / "examples" / "Fe.cif")
    found, _ = of.attach_labels(iron, tmp_path / "t.csv", "y", keep_formulas=True, **options)
    same(found, ["Fe", "Fe-3 wt% Si"])


def test_nan_is_a_formula_only_beside_an_energy(load):
    assert load("t.csv", "formula,e_form\nTi15Mo,0.01\n").n_atoms == [16]
    assert load("t.csv", "formula,e_form\nKCl,-2\nNaN,1\n").n_atoms.tolist() == [2, 2]
    for table in ("formula,gap\nKCl,8\nNaN,1\n", "formula,e_form\nKCl,-2\nNaN,NaN\n"):
        with pytest.raises(of.StructureError, match="row 3: it has no formula"):
            load("t.csv", table)


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    rows = [
        ["Formula", "T (K)", "ZT"],
        [None, None, "exp", "calc"],
        *(["PbTe", 300, 1, 5], [None, None, 2, 6], ["SnSe", None, 3, 7], ["GeTe", 400, 4, 8]),
    ]
    found = of.read(
        workbook(tmp_path / "t.xlsx", rows, "A1:A2", "B1:B2", "C1:D1", "A3:A4", "B3:B5")
    )
    assert found.ids.tolist() == ["PbTe", "PbTe", "SnSe", "GeTe"]
    assert {key: values.tolist() for key, values in found.info.items()} == {
        "T (K)": [300, 300, 300, 400],
        "ZT (exp)": [1, 2, 3, 4],
        "ZT (calc)": [5, 6, 7, 8],
    }


@pytest.mark.parametrize("saved", [None, b"0", b"573"])
def test_a_formula_needs_its_saved_value(tmp_path, saved):
    path = workbook(tmp_path / "t.xlsx", [["formula", "C", "T"], ["PbTe", 300, "=B2+273"]])
    if saved:
        with zipfile.ZipFile(path) as book:
            parts = {name: book.read(name) for name in book.namelist()}
        with zipfile.ZipFile(path, "w") as book:
            for name, part in parts.items():
                book.writestr(name, part.replace(b"</f>", b"</f><v>%s</v>" % saved))
    found = of.read(path)
    assert found.info["C"] == [300]
    if saved == b"573":
        assert found.info["T"] == [573]
    else:
        with pytest.raises(of.OrbifieldError, match=r"row 2: T .*never saved.*save it again"):
            interpret_column(found.info["T"], "T", ["PbTe"])


@pytest.mark.parametrize("merged", [(), ("H1:I1",)])
@pytest.mark.parametrize("unit", ["(wt%)", "(mass fraction)"])
def test_cells_that_a_workbook_shows_in_percent(tmp_path, load, unit, merged):
    header = [f"Ti {unit}", f"Al {unit}", f"V {unit}", "Strain (%)", "pores", "RA (%)"]
    rows = [header, ["bal.", 0.06, 0.04, 0.14, 0.02, 30], ["bal.", 0.03, 0.025, 0.07, 0, 40]]
    book = openpyxl.load_workbook(path := workbook(tmp_path / "t.xlsx", rows, *merged))
    for row in book.active["A2:F3"]:
        for cell in row:
            cell.number_format = '0"%"' if cell.column == 6 else "0.0%"
    book.save(path)
    export = ",".join(header) + "\nbal.,6.0%,4.0%,14.0%,2.0%,30%\nbal.,3.0%,2.5%,7.0%,0.0%,40%\n"
    for found in (load("t.csv", export), stored := of.read(path)):
        same(found, ["Ti-6Al-4V", "Ti-3Al-2.5V"], "wt")
        assert found.info["Strain (%)"].tolist() == [14, 7]
        assert found.info["RA (%)"].tolist() == [30, 40]
    assert stored.info["pores"].tolist() == [0.02, 0]


@pytest.mark.parametrize(
    ("contents", "meant", "keys"),
    [
        ("Fe (at%),Ga (at%),B\n81,19,1.6\n83,17,1.7\n", ["Fe81Ga19", "Fe83Ga17"], ["B"]),
        ("Fe (at%),K,Ga (at%)\n81,0.3,19\n83,0.2,17\n", ["Fe81Ga19", "Fe83Ga17"], ["K"]),
        ("Fe (at%),Nd (at%),Br\nbal,12,1.2\nbal,14,1.1\n", ["Fe88Nd12", "Fe86Nd14"], ["Br"]),
        ("Fe (at%),Ga (at%),B,H\n80,19,1,2\n83,17,0,1\n", ["Fe80Ga19B", "Fe83Ga17"], ["H"]),
    ],
)
def test_a_property_named_like_an_element(load, contents, meant, keys):
    same(found := load("t.csv", contents), meant)
    assert list(found.info) == keys


@pytest.mark.parametrize("amounts", [None, "wt"])
@pytest.mark.parametrize(
    "names",
    [
        "Alloy CuZnSn CuNi",
        "Formula CuZnSn CuNi",
        "Alloy CuZnSn Cu7Ni3",
        "Alloy Cu80Zn15Sn5 Cu70Ni30",
    ],
)
def test_amounts_outrank_names_that_disagree(load, names, amounts):
    table = "{},Cu (wt%),Zn (wt%),Sn (wt%),Ni (wt%)\n{},80,15,5,0\n{},70,0,0,30\n"
    found = load("t.csv", table.format(*names.split()), amounts=amounts)
    same(found, ["Cu-15Zn-5Sn", "Cu-30Ni"], "wt")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("Alloy,Cu,Zn,Ni\nCuZn,80,20,0\nCuNi,70,0,30\n", "--amounts"),
        ("Alloy,Zn (wt%),Ni (wt%)\nCuZn,20,0\nCuNi,0,30\n", "main element is missing"),
    ],
)
def test_names_do_not_stand_in_for_unclear_amounts(load, contents, cause):
    with pytest.raises(of.StructureError, match=cause):
        load("t.csv", contents)


@pytest.mark.parametrize(
    "contents",
    [
        "formula,Zn (at%),Al (at%)\nZnO,98,2\nZnS,97,3\n",
        "formula,Al (at%),Ga (at%)\nZnO,1,2\nZnS,0,3\n",
        "formula,U,V\nNiO,6,1\nV,3,0.5\nMnO,4,1\n",
        "formula,Ni,Al,Ti\nNiAl,50,50,0\nNiTi,50,0,50\n",
        "formula,Bi (at%),Te (at%)\nBi2Te3,41,59\nBiTe,49,51\n",
        "Alloy,Zn (at%),Ni (at%)\nCu4Zn,20,0\nCu7Ni3,0,30\n",
    ],
)
def test_formulas_stay_beside_columns_that_say_no_more(load, contents):
    same(load("t.csv", contents), [line.split(",")[0] for line in contents.splitlines()[1:]])
