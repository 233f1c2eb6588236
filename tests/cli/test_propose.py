"""`orbifield propose` and `of.propose`."""

import ase.io
import pandas as pd
import pytest
from samples import ROOT

import orbifield as of
from orbifield.cli import main
from orbifield.structures.composition import composition_keys
from orbifield.structures.symmetry import space_groups


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(["propose", *map(str, words), "--jobs", "1"])
        return stop.value.code, *capsys.readouterr()

    return run


def test_it_prints_the_type_and_writes_a_table_and_cifs(run):
    status, out, _ = run("NaCl", "Si", "--top", 2, "-o", "found.csv", "--structures", "cells")
    table = pd.read_csv("found.csv")
    assert status == 0 and "Fm-3m (225)" in out and "rock salt" in out
    assert table["id"].tolist() == ["NaCl_1", "NaCl_2", "Si_1", "Si_2"]
    assert table["rank"].tolist() == [1, 2, 1, 2] and abs(table["stability"][0]) < 0.05
    silicon = ase.io.read(f"cells/{table['file'][2]}")
    assert silicon.info["spacegroup"].no == 227 and len(silicon) == 8
    assert silicon.cell.cellpar() == pytest.approx([5.45] * 3 + [90] * 3, abs=0.08)


@pytest.mark.parametrize("name", ["cells.cif", "cells.extxyz"])
def test_written_cells_read_back_with_their_symmetry_and_keys(run, name):
    words = "Fe2O3", "La0.7Sr0.3MnO3", "--top", 3, "-o", name
    assert run(*words)[0] == run(*words)[0] == 0  # the second run replaces the first's file
    cells = of.read(name)
    assert cells.info["rank"].tolist() == [1, 2, 3] * 2
    assert space_groups(cells).tolist() == cells.info["space_group"].tolist()
    wanted = composition_keys(of.as_structures(words[:2])).repeat(3)
    assert composition_keys(cells).tolist() == wanted.tolist()
    assert cells.volumes / cells.n_atoms == pytest.approx(cells.info["volume"])
    with pytest.raises(of.OrbifieldError, match="needs a formation_energy"):
        of.load("stability").with_reference(name)


def test_a_table_is_done_but_for_its_bad_rows(run, tmp_path):
    (tmp_path / "list.csv").write_text("id,formula\na,MgO\nb,Fe500O701\nc,GaAs\n")
    status, _, err = run("list.csv", "--top", 1, "-o", "found.csv")
    assert status == 1 and "'b'" in err and "limit is 200" in err
    assert pd.read_csv("found.csv")["input"].tolist() == ["a", "c"]
    assert "overwrite an input" in run("list.csv", "-o", "list.csv")[2]


def test_bad_input_is_named(run):
    status, _, err = run("Xx2O3")
    assert status == 1 and "Xx" in err
    assert "end the name in" in run("NaCl", "-o", "found.txt")[2]
    assert run("NaCl", "--space-group", 231)[0] == 2
    with pytest.raises(of.OrbifieldError, match="top must be"):
        of.propose("NaCl", 0)
    with pytest.raises(of.StructureError, match="too little Xe"):
        of.propose("XeF2")


def test_it_says_when_no_type_is_likely(run):
    assert "no known structure type is likely" in run("Li3Mn5P2S11")[1]


def test_a_reference_gives_templates_and_the_hull():
    known = of.read([ROOT / "examples" / name for name in ("SmCo5.cif", "Co.cif")])
    assert "decomposition" not in of.propose("YCo5", 1, reference=known).info
    known.info["formation_energy"] = pd.Series([-0.07, 0.0]).to_numpy()
    found = of.propose("SmCo5", 1, reference=known)
    assert found.info["decomposition"].tolist() == ["SmCo5"] and found.info["probability"] > 0.5
