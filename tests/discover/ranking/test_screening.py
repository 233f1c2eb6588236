"""`screen` against what follows from the models' own tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ase.build import bulk
from samples import smco5, toy_crystals

import orbifield as of
from orbifield.discover.ranking import judging, pool, screening
from orbifield.discover.ranking.effects import element_effects, substitution_effects
from orbifield.learning.data import featurizers
from orbifield.learning.model import domain
from orbifield.workflows import screening as workflow


@pytest.fixture(scope="module")
def predicted(models, alloys):
    return models.predict(alloys[["formula"]])


@pytest.fixture(scope="module")
def energy():
    return of.train(toy_crystals(), "energy", "ofm-krr")


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(workflow, "CHUNK_SITES", 300)
    monkeypatch.setattr(workflow, "SPARE_ROWS", 0)
    monkeypatch.setattr(pool, "LEAST_WAITING", 10)
    monkeypatch.setattr(screening, "SAMPLE_ROWS", 100)


def cautious(rows, name, end="low"):
    return rows[name] + (rows[f"{name}_{end}"] - rows[name]) / 3


def test_one_aim_sorts_by_the_discounted_value(models, alloys, predicted):
    found = of.screen(alloys, minimize=models["hard"], require=(models["soft"], "<1"), top=15)
    passing = predicted[predicted["soft"] < 1]
    assert found.funnel["left"].tolist() == [len(alloys), len(passing), 15]
    assert (
        found.table["formula"][0] == passing["formula"][cautious(passing, "hard", "high").idxmin()]
    )
    assert cautious(found.table, "hard", "high").is_monotonic_increasing
    shared = ["hard", "hard_low", "hard_high", "soft", "soft_low", "soft_high"]
    own = predicted.set_index("id").loc[found.table["id"]]
    np.testing.assert_allclose(found.table[shared], own[shared], atol=1e-4)
    assert found.structures.ids.tolist() == found.table["id"].tolist()


def test_fronts_are_those_among_all_candidates(models, alloys, predicted, small_chunks):
    table = of.screen(alloys, maximize=[models["hard"], models["soft"]], top=50).table
    plain = predicted[~predicted["note"].str.contains("far from")]
    points = np.column_stack([cautious(plain, "hard"), cautious(plain, "soft")])
    beats, fronts = (points[:, None] > points).all(axis=2), np.zeros(len(points), int)
    while (left := fronts == 0).any():
        fronts[left & ~beats[left].any(axis=0)] = fronts.max() + 1
    assert table["front"].tolist() == pd.Series(fronts, plain["id"])[table["id"]].tolist()
    assert table["front"].is_monotonic_increasing and table["front"].max() > 1


def test_threads_and_files_give_the_same_list_and_little_is_held(
    models, alloys, small_chunks, tmp_path, monkeypatch
):
    held, add = [], pool.Pool.add
    monkeypatch.setattr(
        pool.Pool,
        "add",
        lambda self, rows: (add(self, rows), held.append(sum(map(len, self.chunks)))),
    )
    first = of.screen(alloys, maximize=models["hard"], top=5)
    assert max(held) < 60 and len(first.sample) == 100
    alloys.to_csv(tmp_path / "alloys.csv", index=False)
    for given in (alloys, tmp_path / "alloys.csv"):
        other = of.screen(given, maximize=models["hard"], top=5, n_jobs=2)
        assert other.table["formula"].tolist() == first.table["formula"].tolist()
        assert other.sample["formula"].tolist() == first.sample["formula"].tolist()


def test_chances_match_the_truth(models, alloys):
    require = [(models["hard"], ">0.8"), (models["soft"], "=0..1"), (models["kind"], "=magnet")]
    table = of.screen(alloys, require=require, top=2000).table
    truth = alloys.set_index("formula").loc[table["id"]]
    is_met = (truth["hard"] > 0.8) & truth["soft"].between(0, 1) & (truth["kind"] == "magnet")
    assert len(table) > 100 and 0.4 < is_met.mean() < 0.9
    assert table["chance"].mean() == pytest.approx(is_met.mean(), abs=0.08)


def test_the_end_of_an_interval_is_a_chance_of_95_percent(models, predicted):
    row = predicted[predicted["note"] == ""].iloc[0]
    for condition in (f"<{row['hard_high']}", f">{row['hard_low']}"):
        found = of.screen([row["id"]], require=(models["hard"], condition))
        assert found.table["chance"][0] == pytest.approx(0.95, abs=1e-3)


def test_nothing_lies_under_a_floor(models, alloys):
    floored = replace(models["hard"], ensemble=replace(models["hard"].ensemble, floor=0.0))
    assert (of.screen(alloys, require=(floored, ">=0"), top=2000).table["chance"] == 1).all()
    assert (of.screen(alloys, require=(floored, "<0")).misses["chance"] == 0).all()


def test_a_far_extrapolation_comes_last_however_good(energy):
    crystals = [
        bulk(name, "rocksalt", a=a) for name, a in (("FeO", 2.9), ("CoAl", 4.8), ("NiAl", 4.6))
    ]
    assert energy.predict(crystals)["prediction"].idxmin() == 0
    found = of.screen(crystals, minimize=energy)
    assert found.table["formula"].iloc[-1] == "FeO" and found.n_far == 1


def test_a_compound_has_one_row_and_says_if_training_had_it(energy):
    crystals = [*toy_crystals(), bulk("FeNi", "rocksalt", a=4.7)]
    table = of.screen(crystals, minimize=energy).table
    assert len(table) == 9 and table["formula"].is_unique
    assert table.loc[~table["in_training"], "formula"].tolist() == ["FeNi"]


def test_a_model_without_examples_calls_nothing_new(energy):
    blind = replace(energy, examples=None, domain=replace(energy.domain, compounds=None))
    assert of.screen(toy_crystals(), minimize=blind).table["in_training"].isna().all()


def test_an_unseen_element_widens_the_errors(models):
    row = models["hard"].predict(["Fe40Co30Ti30Mn"]).iloc[0]
    found = of.screen([row["id"]], require=(models["hard"], f"<{row['high']}"))
    assert "never saw Mn" in found.table["note"][0] and 0.8 < found.table["chance"][0] < 0.9


def test_a_long_series_of_dopings_does_not_fill_the_list(models, small_chunks):
    dopings = [f"Ti0.5Co{0.4 - x:.4f}Fe{0.1 + x:.4f}" for x in np.arange(100) / 5000]
    table = of.screen([*dopings, "FeNiCu", "NiCuAl2"], maximize=models["hard"], top=5).table
    assert table["id"].isin(dopings).tolist() == [True, False, False, True, True]
    assert table["note"].str.contains("near copy of rank 1").tolist() == [False] * 3 + [True] * 2
    named = table["near_copies"][0].split(", ")
    assert named[:2] == table["formula"][3:].tolist() and len(named) == 3
    assert not table["near_copies"][1:].any()


def test_if_nothing_passes_the_funnel_and_the_misses_say_why(models, alloys, predicted):
    found = of.screen(alloys, require=[(models["hard"], ">1.5"), (models["soft"], ">1.5")])
    n_hard = (predicted["hard"] > 1.5).sum()
    assert found.table.empty and {"id", "formula", "hard", "chance"} <= set(found.table)
    assert found.funnel["cut"].tolist() == [0, len(alloys) - n_hard, n_hard]
    gaps = sum(
        (1.5 - predicted[key]).clip(0) / models[key].scores["mae"] for key in ("hard", "soft")
    )
    listed = pd.Series(gaps.to_numpy(), predicted["id"])[found.misses["id"]]
    assert len(listed) > 3 and listed.is_monotonic_increasing and listed.iloc[0] == gaps.min()


@pytest.mark.parametrize("limit", [0, -9])
def test_a_cheap_requirement_spares_the_structures_and_changes_nothing(
    models, energy, monkeypatch, limit
):
    crystals, asked = toy_crystals(), []
    predict = judging.predict_together
    monkeypatch.setattr(
        judging,
        "predict_together",
        lambda m, batch, *rest: (asked.append(len(batch)), predict(m, batch, *rest))[1],
    )
    middle = models["hard"].predict(crystals)["prediction"].mean()
    wishes = {
        "require": [(energy, f"<{limit}"), (models["hard"], f">{middle}")],
        "minimize": energy,
    }
    quick = of.screen(crystals, **wishes)
    assert asked[:2] == [40, quick.funnel["left"][1]] and 0 < asked[1] < 40
    whole = of.screen(crystals, shortcut=False, **wishes)
    for name in ("table", "funnel", "misses"):
        pd.testing.assert_frame_equal(getattr(quick, name), getattr(whole, name), atol=1e-4)


@pytest.mark.parametrize("limit", [0.1, -1])
def test_alloys_are_judged_once_and_as_predict_judges_them(monkeypatch, small_chunks, limit):
    alloys = of.substitute(smco5(), ["Sm=Y,Ca", "Co=Fe,Ni,Cu"], fraction="0.5,1", keep_volume=True)
    plain, asked = of.load("stability").predict(alloys).set_index("id")["prediction"], []
    predict = judging.predict_together
    monkeypatch.setattr(
        judging,
        "predict_together",
        lambda m, batch, *rest: (asked.append(len(batch)), predict(m, batch, *rest))[1],
    )
    found = of.screen(alloys, require=f"stability<{limit}", minimize="volume", top=3)
    assert sum(asked) == len(alloys) + len(found.misses)
    assert found.n_candidates == len(alloys) and found.n_passed == (plain < limit).sum()
    rows = found.table if found.n_passed else found.misses
    np.testing.assert_allclose(rows["stability"], plain[rows["id"]], atol=1e-4)


def test_the_wording_of_a_flag_does_not_move_a_row(energy, monkeypatch):
    for name in ("FAR", "SMALL"):
        monkeypatch.setattr(domain, name, getattr(domain, name)._replace(text="reworded"))
    crystals = [bulk("FeO", "rocksalt", a=2.9), bulk("CoAl", "rocksalt", a=4.8)]
    table = of.screen(crystals, minimize=energy).table
    assert table["formula"].iloc[-1] == "FeO" and "reworded" in table["note"].iloc[-1]


def test_the_funnel_counts_a_candidate_once_whatever_its_inputs(measured):
    rows = pd.concat([measured.assign(T=0), measured.assign(T=1, hard=measured["hard"] + 1)])
    model = of.train(rows, "hard", "composition", inputs="T")
    candidates, inputs = measured["formula"][:30].tolist(), {"T": [0, 0.5, 1]}
    found = of.screen(candidates, require=(model, ">1.5"), inputs=inputs)
    best = model.predict(candidates, inputs=inputs).groupby("id")["prediction"].max()
    assert found.funnel["left"].tolist()[:2] == [30, (best > 1.5).sum()] and 0 < found.n_passed < 30


def test_models_share_one_description(models, alloys, monkeypatch):
    described, describe = [], featurizers.describe_fractions
    monkeypatch.setattr(
        featurizers, "describe_fractions", lambda x: (described.append(len(x)), describe(x))[1]
    )
    of.screen(
        alloys[:50],
        maximize=[models["hard"], (models["kind"], "magnet")],
        require=(models["soft"], ">0"),
    )
    assert sum(described) == 50


def test_failures_raise_or_are_counted(energy):
    mixed = [bulk("FeO", "rocksalt", a=4.5), "NiO"]
    with pytest.raises(of.StructureError, match="only a formula"):
        of.screen(mixed, minimize=energy)
    found = of.screen(mixed, minimize=energy, on_failure=lambda _: None)
    assert found.funnel["left"].tolist() == [2, 1] and len(found.failures) == len(found.table) == 1
    assert of.screen([], minimize=energy).table.empty


def test_exploring_is_new_promising_and_varied(models, measured, alloys):
    both = pd.concat([measured, alloys], ignore_index=True)
    batch = of.screen(both, maximize=models["hard"], explore=True).table
    greedy = of.screen(both, maximize=models["hard"], top=10).table
    assert len(batch) == 10 and not batch["in_training"].any()
    assert batch["hard"].mean() > alloys["hard"].quantile(0.85)

    def closest(table):
        x = featurizers.atomic_fractions(of.as_structures(table["formula"].tolist()))
        return np.sort(np.abs(x[:, None] - x).sum(axis=2), axis=1)[:, 1].mean()

    assert closest(batch) > closest(greedy)
    assert of.screen(measured, maximize=models["hard"], explore=True).funnel["left"].iloc[-1] == 0


def test_exploring_needs_to_know_what_is_measured(models):
    forgetful = replace(
        models["hard"], examples=None, domain=replace(models["hard"].domain, compounds=None)
    )
    with pytest.raises(of.OrbifieldError, match="cannot tell what is measured"):
        of.screen(["FeCo"], maximize=forgetful, explore=True)


def test_effects_are_those_of_matched_pairs_even_where_a_trend_bends():
    made = of.substitute(["SmCo5", "Nd2Co17"], ["Sm,Nd=Y", "Co=Fe,Ni"], fraction=[0, 0.5, 1])
    rows = pd.DataFrame({key: made.info[key] for key in ("parent", "change")})
    share = {e: rows["change"].str.extract(f"→{e}( 0.5)?()") for e in ("Y", "Fe", "Ni")}
    share = {e: found[1].notna() - 0.5 * found[0].notna() for e, found in share.items()}
    rows["y"] = 9 * (rows["parent"] == "SmCo5") + share["Y"] + 4 * share["Fe"] ** 2 - share["Ni"]
    found = substitution_effects(rows, ["y"]).set_index("change")["y"]
    expected = {"Sm→Y": 1, "Nd→Y 0.5": 0.5, "Co→Fe": 4, "Co→Fe 0.5": 1, "Co→Ni": -1}
    assert found[list(expected)].to_dict() == pytest.approx(expected)
    plain = pd.DataFrame({"formula": ["FeO", "CoO", "Co"], "y": [0.0, 2.0, 4.0]})
    assert element_effects(plain, ["y"]).set_index("element")["y"].to_dict() == {
        "Co": 1,
        "Fe": -2,
        "O": -1,
    }
