"""An incomplete cell is shown, but gives no result unless it is accepted."""

import inspect
import pickle

import pandas as pd
import pytest
from samples import rock_salt

import orbifield as of
from orbifield.cli import app
from orbifield.descriptors.checks import find_geometry_failures
from orbifield.structures import plan_reading, read_shard

LITHIUM_HYDROXIDE = """data_x
_chemical_formula_sum 'H Li O'
_cell_length_a 3.55
_cell_length_b 3.55
_cell_length_c 4.35
_symmetry_space_group_name_H-M 'P 4/n m m :1'
loop_
_atom_site_label
_atom_site_fract_x
_atom_site_fract_y
_atom_site_fract_z
Li 0 0 0
O 0 0.5 0.194
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "LiOH.cif").write_text(LITHIUM_HYDROXIDE)


def test_inspect_shows_what_is_missing(run_line):
    status, out, _ = run_line("inspect LiOH.cif -o table.csv")
    assert (status, "H:2" in out) == (0, True)
    assert pd.read_csv("table.csv").missing_atoms.tolist() == ["H:2"]


@pytest.mark.parametrize(
    "line",
    [
        "predict LiOH.cif --model formation-energy",
        "featurize LiOH.cif -o out.csv",
        "featurize LiOH.cif --descriptor sine -o out.csv",
    ],
)
def test_no_result_unless_it_is_accepted(run_line, line):
    status, _, err = run_line(line)
    assert status == 1
    assert "(H:2)" in err and "--accept incomplete" in " ".join(err.split())
    assert run_line(f"{line} --accept incomplete")[0] == 0


def test_no_training_row_even_after_the_cell_is_written_again():
    of.write(of.read("LiOH.cif"), "copy.extxyz")
    with pytest.raises(of.StructureError, match="lacks atoms"):
        of.train([of.read("copy.extxyz"), rock_salt()], [1.5, 2.5], "ofm-knn")


def test_a_worker_is_told_what_is_accepted():
    (shard,) = pickle.loads(pickle.dumps(list(plan_reading("LiOH.cif", "incomplete"))))
    assert not find_geometry_failures(read_shard(shard)[0])


def test_a_run_resumes_only_if_it_accepts_the_same():
    of.inspect_files("LiOH.cif", "parts/", accept="incomplete")
    assert of.inspect_files("LiOH.cif", "parts/", accept=["incomplete"]).n_resumed == 1
    with pytest.raises(of.OrbifieldError, match="cannot resume"):
        of.inspect_files("LiOH.cif", "parts/")


def test_every_command_that_reads_files_takes_the_options():
    for_reading = {"accept", "formula_column", "amounts"}
    for command in app.registered_commands:
        parameters = inspect.signature(command.callback).parameters
        assert "files" not in parameters or for_reading <= {*parameters}, command.callback
