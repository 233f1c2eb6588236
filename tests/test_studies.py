import re
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import samples
from ase.build import bulk

import orbifield as of

pytest.importorskip("optuna")
pytestmark = pytest.mark.filterwarnings("ignore:Set OLD_ERROR_HANDLING")  # from spglib


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(samples.ROOT / "studies")
    return import_module


@pytest.fixture
def run(load, monkeypatch, tmp_path, capsys):
    def run(name, data):
        options = ["--quick", "--jobs", "1", "--output", str(tmp_path / "out")]
        monkeypatch.setattr(sys, "argv", [name, str(data), *options])
        load(name).main()
        return capsys.readouterr().out, (tmp_path / "out" / f"{name}.html").read_text("utf-8")

    return run


def test_orbital_field_study(run):
    printed, page = run("orbital_field", samples.shared("data"))
    for heading in ("Table 1", "Table 2", "Table 3", "Fig. 1", "Fig. 2", "Fig. 3", "Fig. 4"):
        assert f"\n{heading}: " in printed and f"<h2>{heading}: " in page
    assert "quick trial" in page and "model-labelled" in page
    assert "(s1,s2) = 6 and (s1,p5) = 6" in " ".join(printed.split())
    assert re.search(r"QM7 +\d+ +25 ", printed)
    errors = dict(re.findall(r"latx +eV/atom +(\S+-krr) +\S+ +(\S+)", printed))
    assert float(errors["ofm-krr"]) < float(errors["ewald-krr"])


def test_uranium_study(run, tmp_path):
    printed, page = run("uranium_order", samples.shared("data"))
    for heading in ("Fig. 2", "Fig. 3a", "Fig. 3c", "Fig. 3d", "Table 1"):
        assert f"\n{heading}" in printed and f"<h2>{heading}" in page
    assert "cannot be compared" in page and "Optuna" in page
    assert re.search(r"labelled by people +0 of \d+", printed)
    predictions = pd.read_csv(tmp_path / "out" / "uranium_predictions.csv")
    assert np.allclose(predictions[["p_AFM", "p_FM", "p_PM"]].sum(axis=1), 1)
    # Gains are measured from a forest on looked-up columns, which must be the recipe's forest.
    recipe = re.search(r"all .* by prototype +soap-forest +(\S+)", printed)[1]
    assert re.search(r"the paper's forest +\d+ +\S+ +(\S+)\s*\n", printed)[1] == recipe


def test_a_missing_data_set_is_named(run, tmp_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        run("uranium_order", tmp_path)
    assert "uranium_order.extxyz.gz" in capsys.readouterr().err


def test_experimental_columns_of_known_crystals(load):
    nitride, oxide = bulk("UN", "rocksalt", a=4.89), bulk("UO2", "fluorite", a=5.47)
    polar = bulk("UN", "wurtzite", a=3.6)
    crystals = of.as_structures([nitride, oxide, polar, polar * (2, 1, 1)])
    table = load("uranium_experiments").describe(crystals, None)
    # Multiplicity and order of the site's group: m-3m has 48 operations, and 3m has 6.
    assert table["wyckoff"][[1, 2]].to_numpy().tolist() == [[4, 48], [4, 48], [2, 6], [2, 6]]
    assert np.allclose(table["condensed"].iloc[1, :7], [1 / 3, 16, 16, 16, 2, 2, 2])
    l3 = table["l3"][0].to_numpy()
    assert (l3[:2] == 0).all() and l3[2] > 0 and l3[3] == pytest.approx(l3[2])


def test_agreement_counts_only_compounds_with_a_dft_ordering(load):
    predicted = pd.Series(["AFM", "AFM", "FM", "FM", "PM", "FM"])
    ordering = pd.Series(["FiM", "FM", "FM", "FiM", "NM", None])
    table = load("uranium_order").agreement(predicted, ordering)
    assert table["compounds"].tolist() == [2, 2, 1, 2, 3]
    assert table["agreement"].tolist() == ["50.0", "50.0", "100.0", "100.0", "33.3"]


def test_papers_rule_is_checked_on_the_sites_that_meet_it(load):
    irons = [bulk("Fe"), bulk("Fe", "fcc", a=3.6), bulk("FeO", "rocksalt", a=4.3)]
    for atoms, moment in zip(irons, (2.3, -1.0, 3.6), strict=True):
        atoms.arrays["moment"] = np.full(len(atoms), moment)
    table = load("orbital_rules").check_papers_rules(of.as_structures(irons), "moment")
    rule = table.set_index("if").loc["(d6,d6) > 9.15"]  # 10.16 in bcc, 12 in fcc, 0 in the oxide
    assert rule[["sites", "holds (%)", "on other sites (%)"]].tolist() == [2, 50, 0]


def test_lanthanide_entries_are_hidden_and_no_others(load):
    blind = load("orbital_rules").WithoutLanthanides()
    full, hidden = (d.transform(samples.smco5())[0] for d in (of.OrbitalFieldMatrix(), blind))
    lost = blind.get_feature_names_out()[full != hidden]
    assert set(lost) == {"(s2,f6)", "(d7,f6)", "(f6,f6)"}
