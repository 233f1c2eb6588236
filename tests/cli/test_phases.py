"""`phases`, and formulas on the command line."""

import pandas as pd
import pytest

import orbifield as of
from orbifield.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        return stopped.value.code, *capsys.readouterr()

    return run


def test_a_formula_gets_a_card_that_names_its_structure(run):
    status, out, _ = run("predict NaCl")
    assert status == 0 and "Fm-3m (225)" in out and "formation energy" in out


def test_phases_write_a_table_cells_and_a_report(run, tmp_path):
    status, out, _ = run("phases Mg-Al-O -o p.csv --structures cells --report p.html")
    table = pd.read_csv("p.csv")
    assert status == 0 and max(map(len, out.splitlines())) <= 100
    assert {"formula", "space_group", "stability", "p_stable", "source"} <= set(table)
    assert {"MgO", "Al2O3"} <= set(table["formula"][table["p_stable"] > 0.5])
    assert len(of.read("cells")) == len(table)
    assert "Phase diagram of Mg-Al-O" in (tmp_path / "p.html").read_text("utf-8")


def test_phases_feed_a_screen(run):
    for _ in range(2):  # it may replace its own output
        assert run("phases Fe,Co-Pt -o p.extxyz")[0] == 0
    assert run("screen p.extxyz --maximize magnetization --top 3 -o best.csv")[0] == 0
    assert len(pd.read_csv("best.csv")) == 3
    status, _, err = run("predict FePt --reference p.extxyz")
    assert status == 1 and "needs a formation_energy" in err
