"""`train` and `evaluate` as a user calls them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ase import Atoms
from ase.build import bulk
from samples import toy_crystals, water
from sklearn import metrics
from sklearn.kernel_ridge import KernelRidge

import orbifield as of
from orbifield.estimators.features import TableFeatures
from orbifield.learning.ensemble import fitting
from orbifield.learning.ensemble.transform import choose_transform, measure_sizes
from orbifield.learning.experiment import Experiment
from orbifield.learning.model.domain import SEEN
from orbifield.learning.recipes import RECIPES, find_recipe
from orbifield.learning.recipes import auto as auto_recipe
from orbifield.learning.recipes.papers import PAPERS

SITE_RECIPES = ["auto", "ofm-krr", "ofm-knn", "ofm-tree", "coulomb-krr", "soap-krr"]


@pytest.fixture(scope="module")
def toys():
    return of.as_structures(toy_crystals())


@pytest.fixture(scope="module")
def auto(toys):
    return of.train(toys, "energy")


def test_every_recipe_is_listed():
    assert list(RECIPES) == ["auto", "composition", *PAPERS]


@pytest.mark.parametrize("recipe", RECIPES)
def test_each_recipe_learns_values_and_classes(toys, recipe):
    scores = of.train(toys, "energy", recipe, group_by="none").scores
    assert scores["mae"] < 0.75 * scores["baseline_mae"]
    model = of.train(toys, "kind", recipe, group_by="none")
    table = model.predict(toys)
    assert model.scores["accuracy"] > 0.7 and (table.prediction == toys.info["kind"]).mean() > 0.9
    np.testing.assert_allclose(table.p_alloy + table.p_oxide, 1)
    np.testing.assert_allclose(table.confidence + table.next_best, 1)


@pytest.mark.parametrize("recipe", SITE_RECIPES)
def test_site_targets(toys, recipe):
    model = of.train(
        toys, "spin", recipe, elements="transition-metals", absolute=True, group_by="none"
    )
    assert model.scores["mae"] < 0.9 * model.scores["baseline_mae"]
    table = model.predict(toys, errors="note")
    chosen = table.element.isin(["Fe", "Co", "Ni"])
    assert len(table) == len(toys.positions) and model.scores["n"] == chosen.sum()
    assert table.prediction[chosen].notna().all() and table.prediction[~chosen].isna().all()
    assert table.note[~chosen].str.contains("other elements|U was not seen").all()


def test_equivalent_sites_are_fitted_once_with_the_same_result(toys):
    experiment = of.evaluate(toys, "spin", "ofm-krr", absolute=True, folds=2).experiments[0]
    rows = np.arange(len(experiment.dataset))
    assert len(experiment.features) == 2 * len(toys) < len(rows)
    (merged,) = experiment.fit(rows, calibrate=False)[0].members
    X, y = of.OrbitalFieldMatrix(pooling="none").transform(toys), experiment.dataset.y
    name = {"gaussian": "rbf"}.get(merged.kernel_, merged.kernel_)
    twin = KernelRidge(kernel=name, gamma=merged.gamma_, alpha=merged.alpha_).fit(X, y - y.mean())
    np.testing.assert_allclose(merged.predict(X), twin.predict(X) + y.mean(), atol=1e-4)


def test_scores_equal_scikit_learn(toys):
    values = of.evaluate(toys, "energy", ["ofm-krr", "ofm-knn"], fold_key="fold")
    for recipe, rows in values.predictions.groupby("recipe"):
        scores = values.scores.set_index("recipe").loc[recipe]
        assert scores.mae == pytest.approx(metrics.mean_absolute_error(rows.true, rows.prediction))
        assert scores.rmse == pytest.approx(
            metrics.root_mean_squared_error(rows.true, rows.prediction)
        )
        assert scores.r2 == pytest.approx(metrics.r2_score(rows.true, rows.prediction))
        assert (rows.split == [int(name[3:]) // 2 % 4 for name in rows.id]).all()
    labels = np.random.default_rng(0).choice(["a", "b", "c"], len(toys))
    classes = of.evaluate(toys, labels, ["ofm-tree", "ofm-knn"], splits=7)
    first, second = (rows for _, rows in classes.predictions.groupby("recipe", sort=False))
    assert first.id.tolist() == second.id.tolist()
    f1 = metrics.f1_score(second.true, second.prediction, average="macro")
    assert classes.scores.macro_f1[1] == pytest.approx(f1)
    np.testing.assert_array_equal(
        classes.confusion("ofm-knn"), metrics.confusion_matrix(second.true, second.prediction)
    )


def test_test_labels_never_reach_the_model(toys):
    """Changing one fold's labels must leave that fold's predictions as they were."""
    spoiled = np.where(toys.info["fold"] == 0, 100.0, toys.info["energy"])
    experiments = [
        of.evaluate(toys, y, "ofm-tree", fold_key="fold").experiments[0]
        for y in (toys.info["energy"], spoiled)
    ]
    training, test = (np.flatnonzero((toys.info["fold"] == 0) == side) for side in (False, True))
    for recipe in ("auto", "ofm-krr"):
        described = [Experiment.describe(e.dataset, find_recipe(recipe)) for e in experiments]
        before, after = (e.predict(e.fit(training)[0], test) for e in described)
        np.testing.assert_array_equal(before.value, after.value)
        np.testing.assert_array_equal(before.interval, after.interval)


@pytest.mark.parametrize("recipe", ["auto", "ofm-krr"])
def test_shuffled_labels_do_no_better_than_the_baseline(recipe):
    scores = of.train(toy_crystals(80), np.random.default_rng(1).normal(size=80), recipe).scores
    assert scores["mae"] > 0.97 * scores["baseline_mae"]


def test_threads_change_nothing(toys, auto):
    np.testing.assert_allclose(
        of.train(toys, "energy", n_jobs=2).predict(toys, n_jobs=2).prediction,
        auto.predict(toys).prediction,
        atol=1e-9,
    )


def test_any_cell_of_a_crystal_gets_the_same_prediction(auto):
    primitive = bulk("CoO", "rocksalt", a=4.5)
    larger = bulk("CoO", "rocksalt", a=4.5, cubic=True).repeat((1, 2, 1))[::-1]
    larger.rotate(31, (1, 2, 0), rotate_cell=True)
    table = auto.predict([primitive, larger])
    np.testing.assert_allclose(*table[["prediction", "low", "high"]].to_numpy(), atol=1e-7)
    assert table.low[0] < 0.1 * 4.5**3 / 8 - 2 < table.high[0] and (table.note == SEEN.text).all()


def test_a_target_that_grows_with_the_cell_is_learned_per_atom(toys, auto):
    model = of.train(toys, toys.info["energy"] * toys.n_atoms, group_by="none")
    assert (auto.ensemble.transform.size, model.ensemble.transform.size) == ("none", "cell")
    crystal = bulk("NiAl", "rocksalt", a=4.8)
    one, many = model.predict([crystal, crystal.repeat(3)]).prediction
    assert many == pytest.approx(27 * one)


def test_what_training_never_saw_is_marked(auto):
    crystal = of.as_structures(bulk("CoO", "rocksalt", a=4.5))
    vacant = replace(crystal, occupancies=np.array([[0.95], [1.0]]))
    table = auto.predict([bulk("ZnS", "rocksalt", a=4.9), bulk("CoO", "zincblende", a=7.5), vacant])
    for note, reason in zip(
        table.note, ["never saw S, Zn", "far from all", "disordered"], strict=True
    ):
        assert reason in note
    assert table.prediction.notna().all()
    assert (table.high - table.low)[1] > (table.high - table.low)[2]


def test_a_crystal_model_refuses_a_molecule(auto):
    inputs = [bulk("CoO", "rocksalt", a=4.5), water()]
    with pytest.raises(of.StructureError, match=r"'1'.*molecule"):
        auto.predict(inputs)
    table = auto.predict(inputs, errors="note")
    assert table.prediction.isna().tolist() == [False, True] and "molecule" in table.note[1]
    assert len(auto.predict([])) == 0


def test_molecules():
    lengths = np.linspace(0.9, 1.4, 30)
    molecules = [Atoms("OH2", [(0, 0, 0), (r, 0, 0), (-0.25, 0.95, 0)]) for r in lengths]
    model = of.train(molecules, (lengths - 1) ** 2)
    assert model.scores["r2"] > 0.9
    assert "never saw S" in model.predict(Atoms("SH", [(0, 0, 0), (1.3, 0, 0)])).note[0]
    with pytest.raises(of.StructureError, match="periodic"):
        model.predict(bulk("Fe"))


def test_rows_without_a_label_are_left_out_and_counted(toys):
    y = np.where(np.arange(len(toys)) < 7, np.nan, toys.info["energy"])
    dataset = of.evaluate(toys, y, "ofm-knn").dataset
    assert (len(dataset), dataset.n_unlabelled) == (33, 7)


def test_bad_structures_stop_training_unless_skipped():
    crystals = toy_crystals()
    for index in (3, 9):
        crystals[index].positions[1] = crystals[index].positions[0]
    with pytest.raises(of.StructureError, match=r"(?s)toy3.*overlap.*toy9"):
        of.train(crystals, "spin", "ofm-krr")
    skipped = []
    model = of.train(crystals, "spin", "ofm-krr", absolute=True, on_failure=skipped.append)
    assert [failure.id for failure in skipped] == ["toy3", "toy9"] and model.scores["r2"] > 0.8


def test_zeros_and_ones_are_classes_unless_told(toys):
    flags = toys.info["kind"] == "oxide"
    assert of.train(toys, flags * 1, "ofm-tree").target.classes == ["0", "1"]
    assert of.train(toys, flags, "ofm-tree").target.classes == ["False", "True"]
    assert of.train(toys, flags * 1, "ofm-tree", task="regression").target.classes == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "enrgy"}, r"'toy0'.*Did you mean 'energy'.*energy, kind, fold, spin"),
        ({"target": "kind", "task": "regression"}, "holds text"),
        ({"target": "energy", "task": "classification"}, "40 classes"),
        ({"target": "energy", "elements": "Fe"}, "one value a structure"),
        ({"target": "spin", "elements": "Xx"}, "unknown element 'Xx'"),
        ({"target": "spin", "elements": "Au"}, "no site of those elements"),
        ({"target": "spin", "recipes": "ewald-krr"}, "whole structures"),
        ({"target": "energy", "recipes": "ofm-kr"}, "Did you mean 'ofm-krr'"),
        ({"target": "energy", "folds": 41}, "cannot make 41 folds"),
        ({"target": "energy", "folds": 3, "splits": 3}, "one kind of split"),
        ({"target": "energy", "test_size": 30}, "between 0 and 1"),
        ({"target": "energy", "splits": 10**9}, "number of splits"),
        ({"target": "energy", "group_by": "kind"}, "at least 4 groups"),
        ({"target": "energy", "group_by": [1] * 39}, "one value for each structure"),
        ({"target": np.ones(3)}, "40 structures"),
        ({"target": ["a"] * 40}, "only the class"),
        ({"target": [np.inf] + [1.0] * 39}, "'toy0'.*infinite"),
        ({"target": np.ones((158, 3))}, "--absolute"),
    ],
)
def test_refusals(toys, arguments, message):
    with pytest.raises(of.OrbifieldError, match=message):
        of.evaluate(toys, **arguments)


def test_a_site_with_too_many_neighbours_costs_only_its_structure(toys):
    model = of.train(toys, "spin", "coulomb-krr", absolute=True)
    table = model.predict([bulk("Fe"), bulk("FeO", "rocksalt", a=4.5)], errors="note")
    assert table.prediction.isna().tolist() == [True, False, False]
    assert table.id.tolist() == ["0", "1", "1"] and "n_atoms_max" in table.note[0]


@pytest.mark.parametrize("recipe", ["auto", "ofm-krr", "ofm-knn", "ofm-tree"])
def test_a_constant_target_and_the_fewest_rows(toys, recipe):
    table = of.train(toys[:4], np.full(4, 2.5), recipe).predict(toys[4:8])
    np.testing.assert_allclose(table[["prediction", "low", "high"]], 2.5, atol=1e-6)


def test_a_series_is_matched_by_id(toys):
    series = pd.Series(toys.info["energy"], toys.ids, name="e")
    dataset = of.evaluate(toys, series.iloc[::-1].iloc[:30], "ofm-knn").dataset
    np.testing.assert_array_equal(dataset.y, toys.info["energy"][10:])
    with pytest.raises(of.OrbifieldError, match="index must hold"):
        of.train(toys, series.rename(str.upper))


def test_numeric_ids_are_matched_but_row_numbers_are_not(toys):
    def learned(ids, index):
        named = replace(toys, ids=ids.astype(str))
        return of.evaluate(named, pd.Series(energies, index), "ofm-tree", folds=2).dataset.y

    rows, energies = np.arange(len(toys)), toys.info["energy"]
    np.testing.assert_array_equal(learned(rows + 9000, rows[::-1] + 9000), energies[::-1])
    np.testing.assert_array_equal(learned(rows, rows[::-1]), energies)  # a shuffled table
    np.testing.assert_array_equal(learned(rows, 2 * rows), energies)  # a filtered one


def test_opposite_spins_on_like_sites_get_a_warning(toys, caplog):
    of.train(toys, "spin", "ofm-knn", absolute=True)
    assert not caplog.text
    of.train(toys, "spin", "ofm-knn")
    assert "same surroundings differ" in caplog.text and "--absolute" in caplog.text


def test_intervals_cover_equivalent_sites_that_disagree(toys):
    table = of.evaluate(toys, "spin", "ofm-knn", folds=4, calibrate=True).predictions
    magnetic = table[table.true != 0]
    assert ((magnetic.low <= magnetic.true) & (magnetic.true <= magnetic.high)).mean() > 0.85


def test_baselines_come_from_the_training_rows(toys):
    evaluation = of.evaluate(toys, "energy", "ofm-tree", fold_key="fold")
    y, folds = toys.info["energy"], toys.info["fold"]
    for name, centre in (("baseline_mae", np.mean), ("median_mae", np.median)):
        guesses = [centre(y[folds != fold]) for fold in folds]
        assert evaluation.scores[name][0] == pytest.approx(np.abs(y - guesses).mean())


def test_recipes_that_were_not_evaluated_are_refused(toys):
    with pytest.raises(of.OrbifieldError, match="no recipe"):
        of.evaluate(toys, "kind", [])
    with pytest.raises(of.OrbifieldError, match="ofm-tree"):
        of.evaluate(toys, "kind", "ofm-tree", folds=2).confusion("auto")


def test_a_target_that_is_often_zero_is_not_taken_to_grow_with_size(toys):
    features = TableFeatures(of.VoronoiFingerprint().transform(toys))
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y = rng.lognormal(size=40) * (rng.random(40) < 0.4)
        assert choose_transform(features, y, measure_sizes(toys), np.arange(40)).size == "none"


def test_intervals_of_a_target_that_spans_decades_are_factors(toys):
    noise = np.random.default_rng(0).normal(0, 0.3, 40)
    table = of.train(toys, np.exp(5 * toys.info["energy"] + noise)).predict(toys)
    assert (table.high / table.prediction).max() < 20
    np.testing.assert_allclose(table.low * table.high, table.prediction**2)


def test_sites_of_an_element_that_never_had_a_label_are_marked(toys):
    y = np.where(toys.numbers == 8, np.nan, toys.arrays["spin"])
    table = of.train(toys, y, "ofm-knn").predict(toys)
    assert (table.note.str.contains("had a label") == (table.element == "O")).all()


def test_macro_f1_counts_a_class_that_most_folds_lack(toys):
    labels = np.where(np.arange(40) < 2, "rare", "common")
    evaluation = of.evaluate(toys, labels, "ofm-tree")
    assert evaluation.scores.macro_f1[0] == pytest.approx(76 / 78 / 2)


def test_one_structure_with_two_labels_gets_a_warning(toys, caplog):
    twice = toys[[*range(12), 3]]
    of.train(twice, "energy", "ofm-tree")
    assert not caplog.text
    of.train(twice, np.arange(13.0), "ofm-tree")
    assert "'toy3' (3) and 'toy3' (12)" in caplog.text


@pytest.mark.parametrize("recipe", ["auto", "ofm-tree", "soap-forest"])
def test_without_examples_no_label_comes_back(toys, recipe):
    y = np.random.default_rng(0).normal(size=40)
    model = of.train(toys, y, recipe, keep_examples=False)
    assert model.examples is None and model.domain.compounds is None
    assert np.median(np.abs(model.predict(toys).prediction - y)) > 0.25
    assert model.ensemble.members[0].as_trees().weights.min() >= 5


def test_without_examples_many_equivalent_sites_fill_no_leaf():
    crystals = [atoms.repeat(2) for atoms in toy_crystals(12)]
    y = np.random.default_rng(0).normal(size=12)[of.as_structures(crystals).owners]
    for recipe in ("auto", "ofm-tree"):
        found = of.train(crystals, y, recipe, keep_examples=False).predict(crystals).prediction
        assert np.abs(found - y).min() > 1e-3


def test_a_recipe_that_needs_its_rows_says_so(toys):
    with pytest.raises(of.OrbifieldError, match="must keep them"):
        of.train(toys, "energy", "ofm-krr", keep_examples=False)


def test_many_classes_make_a_small_file(tmp_path):
    model = of.train(toy_crystals(120), np.arange(120) // 2, task="classification")
    model.save(tmp_path / "many.orbi")
    assert (tmp_path / "many.orbi").stat().st_size < 2e6


def test_the_large_networks_learn_from_every_row(monkeypatch):
    """The path for large data, where networks are validated on a single fold, in small."""
    monkeypatch.setattr(fitting, "ONE_FOLD_ROWS", 50)
    monkeypatch.setattr(auto_recipe, "ONE_FOLD_ROWS", 50)
    monkeypatch.setattr(auto_recipe, "EXACT_ROWS", 50)
    crystals = toy_crystals(80)
    first = of.train(crystals, "energy", group_by=np.arange(80) % 5)
    held = first.validation.held_out[0].rows
    assert first.scores["held_out"] == len(held) == 16 and first.scores["r2"] > 0.9
    assert [type(member).__name__ for member in first.ensemble.members] == ["Bag"]
    for index in held:  # a new element, in rows that the first networks never see
        crystals[index].symbols[crystals[index].symbols.search("FeCoNiU")] = "Mn"
        crystals[index].info["energy"] += 3
    model = of.train(crystals, "energy", group_by=np.arange(80) % 5)
    errors = model.predict(crystals).prediction - [atoms.info["energy"] for atoms in crystals]
    assert model.scores["mae"] > 2 and errors.abs().mean() < 0.3 and errors[held].abs().mean() < 1.3
    assert len(of.group_importance(model))


def test_evaluate_gives_intervals_where_auto_is_one_network(toys, monkeypatch):
    for name in ("EXACT_ROWS", "ONE_FOLD_ROWS"):
        monkeypatch.setattr(f"orbifield.learning.recipes.auto.{name}", 10)
    monkeypatch.setattr("orbifield.learning.recipes.auto._network_size", lambda _: {"width": 8})
    table = of.evaluate(toys, "energy", splits=1, test_size=0.2).predictions
    assert (table.low < table.high).all()
