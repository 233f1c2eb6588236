"""The commands, as typed."""

import csv
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from samples import ROOT, shared, toy_crystals

import orbifield as of
from orbifield._progress import track
from orbifield.cli import app, main
from orbifield.cli.display import progress
from orbifield.properties.catalogue import BUNDLED


@pytest.fixture
def run(run_line, tmp_path, monkeypatch):
    """Runs a command line in a folder with the examples: its exit status, stdout and stderr."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    of.write(of.as_structures(toy_crystals()), tmp_path / "toys.extxyz")
    monkeypatch.chdir(tmp_path)
    return run_line


def test_help_imports_nothing_heavy():
    code = "import sys, orbifield.cli; print({'numpy', 'numba'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "set()\n"
    )


def test_predicting_does_not_wait_for_scikit_learn():
    command = [sys.executable, "-X", "importtime", "-m", "orbifield", "predict", "examples/UO2.cif"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT).stderr
    assert "orbifield.estimators.trees.arrays" in imports and "sklearn" not in imports


def test_each_help_has_an_example(run):
    for command in app.registered_commands:
        name = command.callback.__name__
        status, out, _ = run(f"{name} --help")
        assert status == 0 and f"  orbifield {name} " in out.split("Example")[1]


def test_train_then_predict(run):
    status, out, err = run(
        "train examples --labels examples/labels.csv --target Melting_Point "
        "--recipe ofm-krr -o m.orbi"
    )
    assert status == 0 and "baseline_mae" in out and "24 of 24" in err and "Left out 2" in err
    assert run("predict examples --model m.orbi -o p.csv")[0] == 0
    table = pd.read_csv("p.csv")
    assert list(table.columns[:5]) == ["id", "formula", "prediction", "low", "high"]
    np.testing.assert_allclose(
        table.prediction, of.load("m.orbi").predict(of.read("examples")).prediction
    )


def test_evaluate_compares_recipes(run):
    status, out, _ = run(
        "evaluate toys.extxyz --target kind --recipe ofm-forest --recipe ofm-knn "
        "--splits 5 --group-by none -o s.json"
    )
    scores = pd.read_json("s.json")
    assert status == 0 and "Confusion matrix of ofm-knn" in out
    assert list(scores.columns[:5]) == ["recipe", "n", "accuracy", "accuracy_std", "macro_f1"]
    assert scores.recipe.tolist() == ["ofm-forest", "ofm-knn"] and (scores.accuracy > 0.8).all()
    assert (
        run(
            "evaluate toys.extxyz --target spin --absolute --elements Fe,Co "
            "--recipe ofm-krr --fold-key fold -o s.csv"
        )[0]
        == 0
    )
    assert list(pd.read_csv("s.csv").columns[:5]) == ["recipe", "n", "mae", "rmse", "r2"]


def test_predict_without_a_model_gives_all_that_apply(run):
    status, out, _ = run("predict examples")
    assert status == 0 and "model-labelled" in out and "eV/atom" in out
    assert max(map(len, out.splitlines())) <= 100 and "in the training data" not in out
    run("predict examples -o all.csv")
    counts = pd.read_csv("all.csv").groupby("model").id.nunique()
    assert counts.to_dict() == dict.fromkeys(BUNDLED, 24) | {
        "uranium-order": 3,
    }


def test_all_models_take_one_line_a_crystal(run):
    def lines_of(line):
        return [text for text in run(line)[1].splitlines() if text.startswith("SmCo5")]

    assert len(lines_of("predict examples/SmCo5.cif examples/SmCo5.cif examples/Fe.cif")) == 2
    assert len(lines_of("predict examples/SmCo5.cif --sites")) > 2
    table = run("predict examples -o all.csv")[1].split("\n\n")[0]
    assert len(table.splitlines()) == 2 + 20 + 1 and table.endswith("\nand 4 more")


def test_one_compound_gets_a_card(run):
    out = run("predict examples/SmCo5.cif")[1]
    row = of.load("magnetization").predict(of.read("examples/SmCo5.cif")).iloc[0]
    (line,) = [text for text in out.splitlines() if text.startswith("net magnetization")]
    assert f"{row.prediction:.2f} T" in line and f"{row.low:.2f} to {row.high:.2f}" in line
    assert "site moment of Co" in out and len(out.splitlines()) < 30


def test_long_names_do_not_widen_the_table(run, tmp_path):
    for name in ("SmCo5", "UO2"):
        (tmp_path / f"{'sample_' * 12}{name}.cif").write_bytes(
            (tmp_path / "examples" / f"{name}.cif").read_bytes()
        )
    out = run(f"predict {' '.join(path.name for path in tmp_path.glob('sample*'))}")[1]
    assert max(map(len, out.splitlines())) <= 100 and "…" in out


@pytest.mark.parametrize("name", ["model", "quantity"])
def test_an_input_may_have_the_name_of_one_of_our_columns(run, tmp_path, name):
    rows = [f"{a}{b}{n},{n % 2},{n}" for a in ("Fe", "Co") for b in "OS" for n in (1, 2, 3)]
    (tmp_path / "t.csv").write_text("\n".join([f"formula,{name},y", *rows]))
    assert run(f"train t.csv --target y --input {name} -o t.orbi")[0] == 0
    status, out, _ = run("predict t.csv --model t.orbi --report t.html")
    assert status == 0 and name in out.splitlines()[0] and len(out.splitlines()) > 12


def test_predict_with_a_reference(run, tmp_path):
    (tmp_path / "own.csv").write_text("formula,formation_energy\nSm2Co17,-0.06\nSmCo3,-0.11\n")
    status, out, _ = run("predict examples/SmCo5.cif --reference own.csv")
    assert status == 0 and "Sm2Co17 (58%) + SmCo3 (42%)" in out
    status, _, err = run("predict examples/Fe.cif --model stability --reference own.csv")
    assert status == 1 and "no phase with Fe" in err
    assert "relaxed volume" in run("predict examples/Fe.cif --reference own.csv")[1]
    assert run("predict examples/SmCo5.cif --reference own.csv -o own.csv")[0] == 1


def test_a_table_may_hold_only_the_groups(run, tmp_path):
    (tmp_path / "g.csv").write_text("id,batch\n" + "".join(f"toy{i},b{i}\n" for i in range(40)))
    for target in ("energy", "spin"):
        options = "--labels g.csv --group-by batch --recipe ofm-knn"
        status, out, _ = run(f"evaluate toys.extxyz --target {target} {options}")
        assert status == 0 and "grouped by batch" in out


def test_featurize_sites(run):
    assert run("featurize examples/SmCo5.cif --sites --set distance=none -o x.npz")[0] == 0
    saved = np.load("x.npz")
    assert saved["element"].tolist() == ["Sm", *["Co"] * 5]
    assert saved["X"][0, saved["columns"].tolist().index("(f6,s2)")] == pytest.approx(
        13.696124, abs=1e-5
    )


def test_one_bad_file_stops_training_but_not_predicting(run, tmp_path):
    (tmp_path / "examples" / "broken.cif").write_text("data_x\n_cell_length_a 4\n")
    learn = "train examples --labels examples/labels.csv --target kind --recipe ofm-knn -o m.orbi"
    status, _, err = run(learn)
    assert status == 1 and "broken.cif" in err and "--skip-bad" in err
    assert not (tmp_path / "m.orbi").exists()
    assert run(f"{learn} --skip-bad")[0] == 0
    for command in ("predict --model m.orbi", "inspect", "featurize"):
        status, _, err = run(f"{command} examples -o out.csv")
        assert status == 1 and "broken.cif" in err and len(pd.read_csv("out.csv")) == 24


def test_a_bad_file_does_not_hide_a_misspelt_target(run, tmp_path):
    (tmp_path / "examples" / "broken.cif").write_text("data_x\n")
    status, _, err = run("evaluate examples --labels examples/labels.csv --target knid")
    assert status == 1 and "broken.cif" in err and "Did you mean 'kind'?" in err


def test_a_model_of_any_name_may_replace_a_model(run):
    for target in ("energy", "kind"):
        assert run(f"train toys.extxyz --target {target} --recipe ofm-knn -o m.model")[0] == 0
    assert of.load("m.model").target.name == "kind"


def test_a_model_among_the_structures(run, tmp_path):
    (tmp_path / "m.orbi").write_bytes(b"PK")
    status, _, err = run("predict m.orbi --model site-moment")
    assert status == 1 and "after --model" in err and "the rest" not in err


def test_a_column_of_folds_may_have_a_grouping_s_name(run, tmp_path):
    (tmp_path / "f.csv").write_text("id,system\n" + "".join(f"toy{i},{i % 2}\n" for i in range(40)))
    line = "evaluate toys.extxyz --target energy --labels f.csv --fold-key system --recipe ofm-knn"
    status, out, _ = run(line)
    assert status == 0 and "system" in out


def test_many_classes_are_not_printed_one_by_one(run, tmp_path):
    (tmp_path / "c.csv").write_text("id,c\n" + "".join(f"toy{i},c{i % 13}\n" for i in range(40)))
    status, out, _ = run("evaluate toys.extxyz --labels c.csv --target c --recipe ofm-knn -o s.csv")
    assert status == 0 and "accuracy_c1" not in out and "Confusion" not in out
    assert out.endswith("Wrote s.csv\n") and "accuracy_c1" in pd.read_csv("s.csv")


def test_a_log_shows_progress_but_no_lone_first_step(capsys, monkeypatch):
    monkeypatch.setattr(progress, "LOG_SECONDS", -1)
    with progress.showing_progress():
        assert list(track("ab", "Steps")) == ["a", "b"]
    assert capsys.readouterr().err == "Steps: 2\n"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("train toys.extxyz --target enrgy -o m.orbi", 1, "energy, kind, fold, spin"),
        ("train toys.extxyz --target energy -o nowhere/m.orbi", 1, "no folder"),
        ("train toys.extxyz --target energy --recipe krr -o m.orbi", 2, "ofm-krr"),
        ("evaluate toys.extxyz --target energy --folds 3 --splits 3", 2, "only one"),
        ("train toys.extxyz --target energy -o toys.extxyz", 1, "overwrite an input"),
        (
            "evaluate examples --labels examples/labels.csv --target kind -o examples/labels.csv",
            1,
            "overwrite an input",
        ),
        ("train toys.extxyz --target energy -o models/", 1, "names a folder"),
        ("train --target energy -o examples/Fe.cif toys.extxyz", 1, "a file that is not one"),
        ("train toys.extxyz --target energy --task regress -o m.orbi", 2, "'regression'?"),
        ("evaluate examples --labels label.csv --target kind", 1, "label.csv: no such table"),
        ("evaluate examples examples/labels.csv --target kind", 1, "go after --labels"),
        ("featurize examples --set periods=no -o x.csv", 2, "true or false"),
        ("featurize examples --sites --set pooling=sum -o x.csv", 2, "one or the other"),
        ("evaluate toys.extxyz --target energy -o s.txt", 1, ".csv"),
        ("predict missing.cif --model site-moment", 1, "missing.cif"),
        ("predict examples --model examples/Fe.cif", 1, "not an orbifield model"),
        ("featurize examples --descriptor ewald --sites -o x.csv", 2, "whole structures"),
        ("featurize examples --set radius=3 -o x.csv", 2, "distance"),
        ("featurize examples --set pooling=avg -o x.csv", 1, "unknown pooling"),
    ],
)
def test_errors(run, line, status, message):
    found, out, err = run(line)
    assert (found, out) == (status, "") and message in err


def test_inspect_gets_every_real_file_right(run):
    folder = shared("files")
    for row in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        assert run(f"inspect {folder / row['file']} -o found.csv")[0] == 0
        found = pd.read_csv("found.csv").iloc[0]
        ours, theirs = (
            {k: float(v) for k, v in (item.split(":") for item in text.split())}
            for text in (found.cell_contents, row["cell_contents"])
        )
        assert ours == pytest.approx(theirs, abs=0.002, rel=0.001) and found.n_sites == int(
            row["n_sites"]
        )
        if "relaxation" not in row["file"]:
            assert found.volume == pytest.approx(
                float(row["volume_A3"] or "nan"), rel=1e-4, nan_ok=True
            )


@pytest.mark.parametrize(
    ("line", "victim"),
    [
        ("predict Fe.cif --model m.csv -o m.csv", "m.csv"),
        ("predict Fe.cif --model m.html --report m.html", "m.html"),
        ("predict Fe.cif --model m.csv --report link.html", "m.csv"),
        ("predict Fe.cif --report link.html", "Fe.cif"),
        ("explain Fe.cif --model m.csv --report link.html", "m.csv"),
        ("explain Fe.cif --labels m.csv --target y --report link.html", "m.csv"),
        ("train . --target y -o new.orbi --report link.html", "Fe.cif"),
        ("evaluate Fe.cif --labels m.csv --target y --report link.html", "m.csv"),
    ],
)
def test_no_output_overwrites_an_input(run_line, tmp_path, monkeypatch, line, victim):
    monkeypatch.chdir(tmp_path)
    for name in ("Fe.cif", victim):
        (tmp_path / name).write_text("precious")
    (tmp_path / "link.html").symlink_to(victim)
    status, _, stderr = run_line(line)
    assert status == 1 and "would overwrite an input" in stderr
    assert (tmp_path / victim).read_text() == "precious"


@pytest.mark.parametrize(
    "words", ["explain x --target a --target=b", "predict x --model a --model b"]
)
def test_a_second_target_or_model_never_replaces_the_first(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
    assert "give one --" in capsys.readouterr().err
