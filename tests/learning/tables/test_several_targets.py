import shlex

import numpy as np
import pandas as pd
import pytest
from samples import toy_crystals

import orbifield as of
from orbifield.cli import main
from orbifield.learning.data import featurizers
from orbifield.learning.flags import Flag, Flags, Level, merge_flags


def run(line, status=0):
    with pytest.raises(SystemExit, match=f"^{status}$"):
        main([*shlex.split(line), "--jobs", "1"])


def test_each_target_gets_the_model_that_it_would_alone(monkeypatch):
    toys, rng = of.as_structures(toy_crystals(24)), np.random.default_rng(0)
    labels = pd.DataFrame({"a": toys.volumes, "b": rng.random(24)})
    labels.loc[:5, "a"] = labels.loc[20:, "b"] = np.nan
    calls, describe = [], featurizers.TableFeaturizer.describe
    monkeypatch.setattr(
        featurizers.TableFeaturizer, "describe", lambda *a: calls.append(1) or describe(*a)
    )
    models = of.train(toys, labels, "ofm-krr")
    assert len(calls) == 1 and [model.scores["n"] for model in models] == [18, 20]
    table = models.predict(toys)
    for name in labels:
        alone = of.train(toys, labels[name], "ofm-krr").predict(toys)
        np.testing.assert_allclose(table[[name, f"{name}_low"]], alone[["prediction", "low"]], 1e-6)
    scores = of.evaluate(toys, labels, "ofm-krr", folds=3).scores
    assert scores[["target", "n"]].values.tolist() == [["a", 18], ["b", 20]]


def test_a_note_names_the_targets_that_it_is_for():
    a, b = Flags.none(2), Flags.none(2)
    a.add([0], Flag(Level.FAR, "far"))
    for flags in (a, b):
        flags.add([0], Flag(Level.UNSEEN, "new"))
    merged = merge_flags({"a": a, "b": b})
    assert merged.notes().tolist() == ["far (for a); new", ""]
    assert merged.levels().tolist() == [Level.FAR, Level.INFO]


def test_the_commands(series, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = series[series["temperature (K)"] < 600].reset_index(drop=True)
    table.loc[::5, "kind"] = None
    table.to_excel("t.xlsx", index=False)
    targets = "--target zt --target kind --input temperature"
    run(f"train t.xlsx {targets} -o m.orbi --report m.html --predictions p.csv")
    held = pd.read_csv("p.csv")
    own = held[held.target == "ZT"]
    np.testing.assert_allclose(own[["temperature", "true"]], table[["temperature (K)", "ZT"]])
    assert set(own.fold) == set(range(5)) and own.low.notna().all()
    assert held[held.target == "kind"].true_class.tolist() == table.kind.dropna().tolist()
    assert "kind: Held-out predictions" in (tmp_path / "m.html").read_text()

    (tmp_path / "c.csv").write_text("formula\nMgO\nCaTe\n")
    run("predict c.csv --model m.orbi", 1)
    assert "no value for the input 'temperature'" in capsys.readouterr().err
    run("predict c.csv --model m.orbi --input temperature=300:500:100 -o o.csv --report o.html")
    found = pd.read_csv("o.csv")
    assert found.temperature.tolist() == [300, 400, 500] * 2
    assert found.kind.tolist() == ["oxide"] * 3 + ["other"] * 3 and "ZT_high" in found
    run("explain c.csv --model m.orbi --input temperature=300 --report e.html")
    assert "probability of oxide" in capsys.readouterr().out
    run("explain t.xlsx --model m.orbi --target kind")
    run("train t.xlsx --target zt -o m.orbi --predictions t.xlsx", 1)
    run("featurize c.csv --descriptor composition -o f.csv")
    assert pd.read_csv("f.csv")["largest fraction"].tolist() == [0.5, 0.5]


def test_held_out_rows_keep_the_given_folds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toys = of.as_structures(toy_crystals(20))
    of.write(toys, "toys.extxyz")
    folds = 1 + np.arange(20) % 2
    pd.DataFrame({"id": toys.ids, "y": toys.volumes, "part": folds}).to_csv("y.csv", index=False)
    options = "--labels y.csv --target y --recipe ofm-krr --fold-key part"
    run(f"evaluate toys.extxyz {options} --predictions p.csv")
    held = pd.read_csv("p.csv")
    assert held.fold.tolist() == folds.tolist() and (held.low < held.high).all()
