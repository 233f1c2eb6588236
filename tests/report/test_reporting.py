"""What the commands put in their reports, read from the files."""

import html
import json
import re
import shlex

import pandas as pd
import pytest
from samples import ROOT, toy_crystals

import orbifield as of
from orbifield.cli import main
from orbifield.properties.catalogue import BUNDLED
from orbifield.report import write_page
from orbifield.report.contents import predictions
from orbifield.workflows import reporting
from orbifield.workflows.learning import can_afford_intervals


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    of.write(toy_crystals(24), "my toys.extxyz")
    return tmp_path


def run(line):
    with pytest.raises(SystemExit) as stop:
        main(shlex.split(line))
    return stop.value.code


def read(path):
    """A page's text, the titles of its plots, and its tables."""
    shown, _, scripts = path.read_text("utf-8").partition("<script")
    data = json.loads(scripts[scripts.index(">") + 1 : scripts.index("</script>")])
    titles = [item["layout"]["title"]["text"] for item in data if isinstance(item, dict)]
    tables = [{c["name"]: c["values"] for c in item} for item in data if isinstance(item, list)]
    return html.unescape(re.sub("<[^>]*>", "", shown.partition("<body>")[2])), titles, tables


def test_the_command_on_a_page_repeats_the_run(folder):
    line = "evaluate 'my toys.extxyz' --target spin --absolute --recipe ofm-tree --recipe ofm-knn"
    assert run(f"{line} --folds 2 --seed 3 --task regression --report r.html") == 0
    text, titles, tables = read(folder / "r.html")
    assert {"Interval coverage", "Learning curve", "Map of the data"} <= set(titles)
    assert tables[1]["MAE"] == sorted(tables[1]["MAE"])
    assert f"are of {tables[1]['recipe'][0]}, which did best" in text
    before = (folder / "r.html").read_bytes()
    (folder / "r.html").unlink()
    assert run(re.search("orbifield (evaluate .*)", text)[1]) == 0
    assert (folder / "r.html").read_bytes() == before


def test_train_names_what_it_skipped(folder):
    (folder / "bad.cif").write_text("nothing")
    line = "train 'my toys.extxyz' bad.cif --target kind --recipe ofm-tree -o m.orbi --skip-bad"
    assert run(f"{line} --no-examples --report r.html") == 0
    text, titles, tables = read(folder / "r.html")
    assert "Confusion matrix" in titles
    assert "--no-examples --skip-bad" in text
    assert tables[-1]["file"] == ["bad.cif"]


def test_many_splits_are_not_calibrated(folder, crystals, monkeypatch):
    line = "evaluate 'my toys.extxyz' --target energy --recipe ofm-knn --splits 21 --report r.html"
    assert run(line) == 0
    text, titles, _ = read(folder / "r.html")
    assert "Interval coverage" not in titles
    assert "tested without intervals" in text
    assert can_afford_intervals(crystals, "energy", None, "fold")
    assert not can_afford_intervals(crystals, "energy", None, "energy")
    monkeypatch.setattr("orbifield.workflows.learning.MOST_CALIBRATED_ROWS", 10 * len(crystals))
    assert can_afford_intervals(crystals, "Energy", None, None)
    assert not can_afford_intervals(crystals, "spin", None, None)


def test_bundled_models_show_their_caveats_and_notes(folder):
    files = shlex.join(str(ROOT / "examples" / name) for name in ("SmCo5.cif", "UO2.cif"))
    (folder / "bad.cif").write_text("nothing")
    assert run(f"predict {files} bad.cif --report r.html") == 1
    text, _, (joined, moments, failures) = read(folder / "r.html")
    assert all(caveat.caption in text for caveat in BUNDLED.values())
    assert "Predicted site moment (μB)" in text and "magmom" not in text
    assert joined["formula"] == ["SmCo5", "UO2"] and "not a uranium compound" in text
    for name in ("volume", "magnetization"):
        own = of.load(name).predict(shlex.split(files))
        target = of.load(name).target
        assert joined[target.label] == pytest.approx(own["prediction"].tolist(), abs=0.01)
        assert joined[f"{target.title}, low"] == pytest.approx(own["low"].tolist(), abs=0.01)
    assert "training data" not in joined["note"][0]
    assert moments["CIF label"] == ["Sm1", "Co1", "Co2", "U1", "O1"]
    assert moments["Wyckoff"] == ["1a", "2c", "3g", "4a", "8c"]
    assert moments["site"] == ["0", "1–2", "3–5", "0–3", "4–11"]
    assert moments["equivalent sites"] == [1, 2, 3, 4, 8]
    assert "4f moment" in moments["note"][0]
    assert joined[of.load("magnetic-order").target.label] == ["FM", "AFM"]
    assert failures["file"] == ["bad.cif"]

    of.write_report(of.load("uranium-order").predict(toy_crystals(1)[0][1:]), folder / "blank.html")
    text, titles, (orders,) = read(folder / "blank.html")
    assert BUNDLED["uranium-order"].caption in text
    assert not titles
    assert "not a uranium compound" in orders["note"][0]

    of.write_report(of.load("site-moment"), folder / "saved.html")
    assert BUNDLED["site-moment"].caption in read(folder / "saved.html")[0]


@pytest.mark.parametrize(
    "line",
    [
        "predict {cif} --model site-moment",
        "explain {cif} --model site-moment",
        "explain 'my toys.extxyz' --model site-moment --target spin --absolute",
        "screen {cif} --maximize magnetization",
    ],
)
def test_each_page_of_a_bundled_model_has_its_caveat_and_its_quantity(folder, line):
    cif = shlex.quote(str(ROOT / "examples" / "SmCo5.cif"))
    assert run(f"{line.format(cif=cif)} --report r.html") == 0
    text, titles, tables = read(folder / "r.html")
    declared = BUNDLED["site-moment" if "site" in line else "magnetization"]
    assert text.count(declared.caption) == 1
    assert declared.title in text or "--target" in line  # which names the quantity itself
    assert "magmom" not in f"{text}{titles}{tables}"
    assert "The Bohr magneton" in text


def test_a_page_defines_the_terms_that_it_uses(tmp_path, regression, classification):
    for result, used, unused in (
        (regression, "RMSE", "macro F1"),
        (classification, "macro F1", "RMSE"),
    ):
        of.write_report(result, tmp_path / "r.html")
        terms = re.findall("<dt>(.*?)</dt>", (tmp_path / "r.html").read_text("utf-8"))
        assert {used, "held out", "t-SNE", "family"} <= set(terms)
        assert not {unused, "Wyckoff position"} & set(terms)


@pytest.mark.parametrize(
    ("owner", "limit", "value"),
    [(reporting, "MOST_KEPT_ROWS", 10), (predictions, "MOST_CELLS", 60)],
)
def test_a_long_stream_is_cut_and_says_so(folder, energy_model, monkeypatch, owner, limit, value):
    monkeypatch.setattr(owner, limit, value)
    energy_model.save("m.orbi")
    assert run("predict 'my toys.extxyz' --model m.orbi -o parts/ --report r.html") == 0
    text, _, (table,) = read(folder / "r.html")
    assert "only the first 10 of 24 rows" in text
    written = pd.read_parquet("parts")
    assert len(written) == 24
    assert table["prediction (eV)"] == pytest.approx(written.prediction[:10].tolist())


@pytest.mark.parametrize(
    "command", ["train --target y -o m.orbi", "evaluate --target y", "predict"]
)
@pytest.mark.parametrize(("path", "cause"), [("no/r.html", "no folder"), ("r.cif", "end in")])
def test_the_path_is_checked_before_any_work(folder, capsys, command, path, cause):
    assert run(f"{command} missing.cif --report {path}") == 1
    message = capsys.readouterr().err
    assert cause in message
    assert "missing.cif" not in message


def test_a_report_does_not_replace_the_model(folder):
    assert run("train 'my toys.extxyz' --target energy -o m.html --report m.html") == 2


def test_an_analysis_that_is_refused_leaves_the_rest(tmp_path, regression, monkeypatch):
    def refuse(*_, **__):
        raise of.OrbifieldError("it has no named columns")

    monkeypatch.setattr(reporting, "group_importance", refuse)
    of.write_report(regression, tmp_path / "r.html")
    text, titles, _ = read(tmp_path / "r.html")
    assert "There is no importance: it has no named columns." in text
    assert "Map of the data" in titles


def test_many_explanations_are_all_listed_and_some_drawn(
    tmp_path, kind_model, crystals, monkeypatch
):
    monkeypatch.setattr(reporting.explanations, "MOST_EXPLAINED", 2)
    of.write_report(of.explain_predictions(kind_model, crystals[:3]), tmp_path / "r.html")
    text, titles, tables = read(tmp_path / "r.html")
    assert "first 2 of 3 structures" in text
    assert titles.count("Structure") == 2
    assert tables[0]["id"] == crystals.ids[:3].tolist()


@pytest.mark.parametrize("result", [[], "text", pd.DataFrame({"a": [1]}), [1]])
def test_other_results_are_refused(tmp_path, result):
    with pytest.raises(of.OrbifieldError, match="there is no report of this"):
        of.write_report(result, tmp_path / "r.html")
    assert not list(tmp_path.iterdir())


def test_a_page_refuses_what_it_cannot_show(tmp_path):
    with pytest.raises(of.OrbifieldError, match="not a set"):
        write_page("Title", {"Heading": {1}}, tmp_path / "r.html")
