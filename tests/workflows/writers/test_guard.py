import shutil

import ase.io
import openpyxl
import pandas as pd
import pytest
from ase.build import bulk
from samples import ROOT

import orbifield as of
from orbifield.cli import main
from orbifield.workflows.writers.guard import guard_output
from orbifield.workflows.writers.tables import TABLE_SUFFIXES, write_table

DESCRIPTORS = [n for n in of.__all__ if hasattr(getattr(of, n), "per_site") and n != "Descriptor"]
REFUSAL = "not an earlier output"
RESULTS = pd.DataFrame(
    {"id": ["a"], "formula": "FeCo", "prediction": 1.5, "low": 1, "high": 2, "note": ""}
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line beside a few inputs, and gives its exit status and stderr."""
    monkeypatch.chdir(tmp_path)
    for name in ("Cu.cif", "Ni.cif"):
        shutil.copy(ROOT / "examples" / name, name)
    (tmp_path / "a.csv").write_text("formula,y\nFeNi,1\n")
    (tmp_path / "b.csv").write_text("formula,y\n" + "".join(f"Fe{n}Co,{n}\n" for n in range(1, 13)))

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code or 0, capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    "line",
    [
        "substitute --replace Ni=Co -o Cu.cif Ni.cif",
        "substitute --replace Fe=Ni -o a.csv b.csv",
        "screen --maximize curie-temperature -o a.csv b.csv",
        "predict --model curie-temperature -o a.csv b.csv",
        "inspect -o a.csv b.csv",
        "featurize --descriptor composition -o a.csv b.csv",
        "evaluate --target y -o a.csv b.csv",
        "evaluate --target y --predictions a.csv b.csv",
        "train --target y -o m.orbi --predictions a.csv b.csv",
        "train --target y -o a.csv b.csv",
        "inspect b.csv -o link.csv",
        "screen --maximize curie-temperature --report a.csv b.csv",
        "screen --maximize curie-temperature --structures Cu.cif Ni.cif",
        "fetch dataset qm7 --base-url unused -o Cu.cif",
    ],
)
def test_a_glob_after_an_output_option_costs_no_file(run, tmp_path, line):
    (tmp_path / "link.csv").symlink_to("a.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, stderr = run(line)
    assert status == 1 and any(f"{name}: " in stderr for name in ("a.csv", "link.csv", "Cu.cif"))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "line",
    [
        *(f"inspect Cu.cif -o out{suffix}" for suffix in TABLE_SUFFIXES),
        *(
            f"substitute Ni.cif --replace Ni=Co --keep-volume -o out{suffix}"
            for suffix in (".cif", ".extxyz", ".xyz.gz", ".csv")
        ),
        "substitute FeCo --replace Fe=Ni -o out.xlsx",
        "featurize Cu.cif --descriptor coulomb -o out.csv",
        "featurize Cu.cif -o out.npz",
        "predict b.csv --model curie-temperature -o out.csv",
        "screen b.csv --maximize curie-temperature -o out.csv",
        "screen b.csv --require curie-temperature>9000 -o out.json",
        "screen b.csv --require curie-temperature>9000 -o out.parquet",
        "evaluate b.csv --target y --folds 2 -o out.csv --predictions p.csv",
        "predict Cu.cif -o out.csv",
        "predict Ni.cif --model site-moment -o out.csv",
        "predict Ni.cif --model magnetic-order -o out.csv",
        "propose FeCo -o out.csv",
        "phases Fe-Co -o out.csv",
    ],
)
def test_a_command_runs_again_over_its_own_output(run, line):
    assert [run(line)[0], run(line)[0]] == [0, 0]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_results_are_the_users_once_another_program_has_saved_them(tmp_path, suffix):
    write_table(RESULTS, path := tmp_path / f"out{suffix}")
    guard_output(path)
    if suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        book.active["G1"] = "measured"
        book.save(path)
    elif suffix == ".json":
        RESULTS.to_json(path, orient="records", indent=1)
    else:
        getattr(RESULTS, f"to_{suffix[1:]}")(path, index=False)
    with pytest.raises(of.OrbifieldError, match=REFUSAL):
        guard_output(path)


@pytest.mark.parametrize(
    "text", ['"id","formula","Tc"\n"a","Fe",1043\n', "FeCo", "formula\rFe\r", "id,Tc\na,1\n"]
)
def test_small_and_quoted_tables_are_kept(tmp_path, text):
    (path := tmp_path / "mine.csv").write_text(text)
    with pytest.raises(of.OrbifieldError, match=REFUSAL):
        guard_output(path)


@pytest.mark.parametrize("name", ["a.cif", "a.extxyz"])
def test_structures_are_replaced_only_by_the_job_that_made_them(tmp_path, name):
    path = tmp_path / name
    of.write(of.substitute(bulk("Cu"), "Cu=Ni", keep_volume=True), path)
    guard_output(path, own_key="parent")
    for write in (
        lambda: ase.io.write(path, ase.io.read(path)),
        lambda: of.write(bulk("Cu"), path),
    ):
        write()
        with pytest.raises(of.OrbifieldError, match=REFUSAL):
            guard_output(path, own_key="parent")


def test_candidates_are_not_lost_to_the_screen_that_should_read_them(run):
    assert run("substitute FeCo --replace Fe=Ni -o a1.csv")[0] == 0
    assert REFUSAL in run("screen --maximize curie-temperature -o a1.csv b.csv")[1]


@pytest.mark.parametrize(
    "text",
    [
        '"formula","Tc"\n"Fe",1043\n',
        '"id","formula","rank","prediction","note"\n"a","Fe",1,900,"mine"\n',
        '"id","formula","parent","change","Tc"\n"a","Co","Fe","Fe→Co",1388\n',
        '"id","formula","M(1,1)","Tc"\n"a","Fe",1244,1043\n',
        '"id","formula","prediction","low","high","note"\n"a","Fe",2,1,3,NA\n',
        '"id","formula"' + "".join(f',"x{n}"' for n in range(200)) + '\n"a","Fe"\n',
    ],
    ids=range(6),
)
@pytest.mark.parametrize(
    "line",
    ["featurize Cu.cif --descriptor sine", "predict Cu.cif", "substitute FeCo --replace Fe=Ni"],
)
def test_tables_that_r_saved_are_kept(run, tmp_path, line, text):
    (path := tmp_path / "mine.csv").write_text(text, encoding="utf-8")
    assert REFUSAL in run(f"{line} -o mine.csv")[1]
    assert path.read_text(encoding="utf-8") == text


@pytest.mark.parametrize("name", DESCRIPTORS)
def test_the_features_of_each_descriptor_are_known(tmp_path, name):
    usual = getattr(of, name)().get_params()
    for params in ({}, {"pooling": "none"}, {"permutation": "eigenspectrum"}):
        if params.keys() <= usual.keys():
            path = tmp_path / "out.csv"
            of.featurize_files(ROOT / "examples" / "Fe.cif", path, getattr(of, name)(**params))
            guard_output(path)


class Sizes(of.Descriptor):
    def __init__(self, n_jobs=None):
        self.n_jobs = n_jobs

    def _column_names(self):
        return ["size"]

    def _fill(self, batch, out):
        out[:, 0] = batch.sizes


def test_a_users_descriptor_replaces_its_own_output(tmp_path):
    for _ in range(2):
        of.featurize_files(ROOT / "examples" / "Fe.cif", tmp_path / "out.csv", Sizes())


def test_predictions_of_several_targets_are_replaced(run, tmp_path):
    rows = "".join(f"Ti{n}O2,{n},{n * n},{'ab'[n % 2]}\n" for n in range(1, 21))
    (tmp_path / "c.csv").write_text("formula,y,z,kind\n" + rows)
    for targets in ("--target y --target z", "--target y --target kind"):
        assert run(f"train c.csv {targets} -o two.orbi")[0] == 0
        for suffix in TABLE_SUFFIXES * 2:
            assert run(f"predict a.csv --model two.orbi -o out{suffix}")[0] == 0
