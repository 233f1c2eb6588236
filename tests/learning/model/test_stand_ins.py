"""Bundled models of crystals, asked about a formula."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ROOT

import orbifield as of
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.model import predicting
from orbifield.learning.model.stand_ins import UNLISTED_WIDENING, _mixed_interval
from orbifield.properties.catalogue import BUNDLED

IRON = ROOT / "examples" / "Fe.cif"


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_model_takes_a_formula(name):
    table = of.load(name).predict("UFe2")
    assert table["prediction"].notna().all() and (table["id"] == "UFe2").all()
    assert ("structure" in table) == BUNDLED[name].needs_crystal


def test_the_answer_is_that_for_the_named_structure_with_a_wider_interval():
    names, volume = ["NaCl", "TiO2", "ZnS"], of.load("volume")
    table, cells = volume.predict(names), of.propose(names, top=1)
    plain = volume.predict(cells)
    np.testing.assert_allclose(table["prediction"], plain["prediction"], rtol=1e-4)
    np.testing.assert_allclose(table["p_structure"], cells.info["probability"], atol=1e-3)
    assert "225" in table["structure"][0] and "structure" not in plain
    widening = (table["high"] - table["low"]) / (plain["high"] - plain["low"])
    assert (widening > 0.999).all() and widening[1] > 1.1  # TiO2 has many polymorphs


def test_formulas_and_crystals_keep_their_order_across_chunks(monkeypatch):
    given, model = ["MgO", IRON, "HeNe2", "FePt"], of.load("site-moment")
    whole = model.predict(given)
    monkeypatch.setattr(predicting, "CHUNK_SITES", 1)
    pd.testing.assert_frame_equal(model.predict(given), whole, atol=1e-3)
    assert whole["id"].unique().tolist() == ["MgO", "Fe", "HeNe2", "FePt"]
    assert whole["note"][whole["id"] == "HeNe2"].str.contains("too little").all()
    assert whole["structure"][whole["id"] == "Fe"].isna().all()


def test_a_stream_of_crystals_and_formulas_has_one_set_of_columns(tmp_path):
    (tmp_path / "t.csv").write_text("formula\nMgO\n")
    of.predict_files([IRON, tmp_path / "t.csv"], tmp_path / "out.parquet", "volume")
    assert pd.read_parquet(tmp_path / "out.parquet")["structure"].notna().tolist() == [False, True]


def test_formulas_can_be_screened_and_explained():
    found = of.screen(["FeCo", "MgO", "FePt"], maximize="magnetization", require="symmetry=cubic")
    assert found.table["formula"][0] == "FeCo" and found.structures.is_bulk.all()
    (explanation,) = of.explain_predictions("volume", "TiO2")
    assert len(explanation.contributions)
    pd.testing.assert_frame_equal(explanation.predictions, of.load("volume").predict("TiO2"))
    assert explanation.predictions["structure"][0] in explanation.assumption


@pytest.mark.parametrize("name", ["bulk-modulus", "shear-modulus"])
def test_doubt_about_the_structure_leaves_a_modulus_in_the_range_of_solids(name):
    table = of.load(name).predict(["SiO2", "Fe16N2", "FeO", "Li7La3Zr2O12", "Se"])
    assert (table["p_structure"] < 0.5).any()
    assert (table["low"] > 0).all() and (table["high"] < 2000).all()


def test_the_chance_of_a_metal_is_the_mean_over_the_likely_structures():
    model, cells = of.load("band-gap"), of.propose("FeO", top=4)
    cells = cells[cells.info["probability"] > 0.03]
    own = model.predict(cells)["p_metal"]
    assert np.ptp(own) > 0.1
    expected = np.average(own, weights=cells.info["probability"])
    assert model.predict("FeO")["p_metal"][0] == pytest.approx(expected, abs=0.01)


@given(st.integers(0, 1000))
def test_a_mixed_interval_holds_nine_draws_in_ten(seed):
    rng = np.random.default_rng(seed)
    values, reaches, weights = rng.normal(size=3), rng.uniform(0.1, 1, 3), rng.dirichlet([1] * 4)
    cells = Prediction(values, values[:, None] + np.outer(reaches, [-1, 1]))
    unbounded = of.load("formation-energy").ensemble
    (found,) = _mixed_interval(cells.take([0]), cells, np.zeros(3, int), weights[:3], unbounded)
    drawn = rng.choice(4, 40_000, p=weights)
    scales = np.append(reaches, UNLISTED_WIDENING * reaches[0]) / np.log(19)
    low, high = np.quantile(
        rng.logistic(np.append(values, values[0])[drawn], scales[drawn]), [0.05, 0.95]
    )
    expected = min(low, cells.interval[0, 0]), max(high, cells.interval[0, 1])
    assert found == pytest.approx(expected, abs=0.25)
