"""`orbifield substitute`, from files to files."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from samples import ROOT

import orbifield as of


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("SmCo5.cif", "Nd2Fe14B.cif"):
        shutil.copy(ROOT / "examples" / name, name)


@pytest.mark.parametrize("output", ["new.extxyz.gz", "new.cif"])
def test_the_file_holds_what_python_gives(run_line, output):
    status, out, err = run_line(
        "substitute SmCo5.cif Nd2Fe14B.cif --replace Sm,Nd=Y,Ce --replace Co@2c=Fe "
        f"--fraction 0.25,1 -j 1 -o {output}"
    )
    assert status == 0
    assert "Making 18 candidates" in err
    assert "Wrote 18 candidates" in out
    parents = of.read(["SmCo5.cif", "Nd2Fe14B.cif"])
    made = of.substitute(parents, ["Sm,Nd=Y,Ce", "Co@2c=Fe"], fraction=[0.25, 1])
    found = of.read(output)
    assert found.ids.tolist() == made.ids.tolist()
    assert found.info["change"].tolist() == made.info["change"].tolist()
    assert found.volumes == pytest.approx(made.volumes)
    assert found.occupancies == pytest.approx(made.occupancies)


def test_formulas_go_to_a_table_that_reads_back(run_line):
    Path("known.csv").write_text("formula,Tc\nSmCo5,1000\n")
    assert run_line("substitute known.csv Sm2Fe17 --replace Sm=Y --fraction 0.5 -o n.csv")[0] == 0
    table = pd.read_csv("n.csv")
    assert list(table) == ["id", "formula", "parent", "change"]
    assert table.formula.tolist() == ["Sm0.5Y0.5Co5", "SmYFe17"]
    assert of.read("n.csv").ids.tolist() == table.id.tolist()


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("SmCo5.cif -o new.cif", 2, "give --replace"),
        ("SmCo5.cif --replace Sm=Y -o new.txt", 1, "end the name in"),
        ("SmCo5.cif --replace Sm=Y -o SmCo5.cif", 1, "overwrite an input"),
        ("SmCo5.cif --replace Sm=Y -o no/new.cif", 1, "no folder"),
        ("SmCo7.cif --replace Sm=Y -o new.cif", 1, "no such file"),
        ("SmCo5 --replace Sm=Y -o new.cif", 1, "only a formula"),
        ("SmCo5.cif --replace Co@9=Fe -o new.cif", 1, "Co@3g"),
    ],
)
def test_errors_leave_nothing_behind(run_line, line, status, message):
    found, _, err = run_line(f"substitute {line}")
    assert (found, message in err) == (status, True), err
    assert len(list(Path().iterdir())) == 2
