"""What a model and a report that are sent to others give away."""

import shutil
import zipfile

import pytest
from samples import ROOT


@pytest.fixture
def data(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return shutil.copytree(ROOT / "examples", tmp_path / "confidential")


def test_train_says_what_is_saved_and_explain_takes_the_rest(run_line, data):
    labelled = f"{data} --labels {data}/labels.csv"
    train = f"train {labelled} --target melting_point --recipe ofm-krr -o m.orbi"
    explain = f"explain {data}/Ni.cif --model m.orbi"
    assert "holds the ids, labels" in run_line(f"{train} --keep-examples")[1]
    kept = run_line(explain)[1]
    assert "its kernel holds" in " ".join(run_line(train)[1].split())
    assert b"NaCl" not in zipfile.ZipFile("m.orbi").read("manifest.json")
    status, bare, hint = run_line(explain)
    assert status == 0 and bare != kept and "--known" in hint
    assert run_line(f"{explain} --known {labelled}")[:2] == (0, kept)
    importance = run_line(f"explain {labelled} --model m.orbi --target melting_point")
    assert "trained on 100%" in importance[2]


def test_a_saved_model_of_a_table_explores_and_explains(run_line, data):
    table = data / "band_gaps.csv"
    assert run_line(f"train {table} --target gap --input temperature -o m.orbi")[0] == 0
    (data / "new.csv").write_text("formula\nGaAs\nBeTe\n")
    line = f"screen {data}/new.csv --maximize m.orbi --input temperature=300 --explore"
    status, out, _ = run_line(line)
    assert status == 0 and "BeTe" in out and "GaAs" not in out
    status, out, _ = run_line(
        f"explain {data}/new.csv --model m.orbi --input temperature=300 --known {table}"
    )
    assert status == 0 and "nearest training" in " ".join(out.split())


@pytest.mark.parametrize(
    "line",
    [
        "predict {0}/Ni.cif {0}/bad.cif --model {0}/m.orbi -o {0}/out.csv",
        "explain {0}/Ni.cif --model {0}/m.orbi --against {0}/Cu.cif",
        "screen {0} --maximize {0}/m.orbi --require 0<{0}/m.orbi<9000 --structures {0}/best",
    ],
)
def test_reports_hold_no_absolute_path(run_line, data, line):
    train = f"train {data} --labels {data}/labels.csv --target melting_point --recipe ofm-tree"
    report = "--report trained.html" * line.startswith("predict")
    assert run_line(f"{train} -o {data}/m.orbi {report}")[0] == 0
    (data / "bad.cif").write_text("data_x\n")
    run_line(f"{line.format(data)} --report {data.parent}/work/r.html")
    assert (data.parent / "work" / "r.html").exists()
    for page in (data.parent / "work").glob("*.html"):
        text = page.read_text()
        assert "m.orbi" in text and "confidential/" not in text and data.parent.name not in text
