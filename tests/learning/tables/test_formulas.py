import pickle

import numpy as np
import pandas as pd
import pytest
from ase.build import bulk
from samples import rock_salt, toy_crystals, water

import orbifield as of
from orbifield.estimators.features import TableFeatures, TrainingRows
from orbifield.estimators.network.element_network import ElementNetwork
from orbifield.learning.ensemble.transform import choose_transform


@pytest.fixture(scope="module")
def model(compounds):
    return of.train(compounds, "gap")


def test_formulas_are_enough(model, tmp_path):
    assert model.scores["mae"] < 0.2 * model.scores["baseline_mae"]
    table = model.predict(["MnO", "MnTe", "NaO"])
    assert table.prediction[0] > table.prediction[1] + 1.5
    assert table.note[0].startswith("training never saw Mn") and "in the training" in table.note[2]
    model.save(tmp_path / "m.orbi")
    for copy in (of.load(tmp_path / "m.orbi"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(copy.predict(["MnO", "MnTe", "NaO"]), table)


def test_a_structure_counts_as_its_formula(model):
    table = model.predict([rock_salt(), "Na4Cl4", water(), "H2O"])
    np.testing.assert_allclose(table.prediction[[0, 2]], table.prediction[[1, 3]], rtol=1e-10)


def test_a_model_of_structures_says_so():
    with pytest.raises(of.StructureError, match="needs a structure"):
        of.train(toy_crystals(12), "energy", "ofm-krr").predict(["UO2"])


def test_doping_series_stay_together(compounds):
    doped = compounds.assign(formula=compounds.formula + "Br0.02")
    evaluation = of.evaluate(pd.concat([compounds, doped]), "gap", _forest(), folds=3)
    folds = evaluation.predictions.groupby(evaluation.predictions.id.str.removesuffix("Br0.02"))
    assert (folds.split.nunique() == 1).all()


def test_tuning_follows_given_splits_that_part_them(compounds):
    doped = compounds.assign(formula=compounds.formula + "Br0.02", fold=1)
    table = pd.concat([compounds.assign(fold=0), doped])
    evaluation = of.evaluate(table, "gap", _forest(), fold_key="fold")
    assert evaluation.dataset.n_groups == 102 and "separate 100% of the test" in evaluation.caveat


def test_elements_add_up_and_a_trace_gets_little(model):
    oxide, traced = of.explain_predictions(model, ["MgO", "MgOTe0.0001"])
    for each in (oxide, traced):
        start, end = each.span()
        assert start + each.contributions.contribution.sum() == pytest.approx(end, abs=1e-6)
    shares = traced.contributions.set_index("group").contribution
    assert set(shares.index) == {"Mg", "O", "Te"} and abs(shares.Te) < 0.2 * abs(shares.O)
    assert oxide.analogues.formula[0] == "MgO"


def test_the_anions_matter_most(model):
    assert set(of.group_importance(model).group[:2]) <= {"O", "S", "Te"}


def test_a_few_tiny_values_do_not_bring_the_logarithm(compounds):
    features = TableFeatures(of.CompositionFingerprint().transform(compounds))
    y = np.random.default_rng(0).uniform(0.1, 2, 51) * np.where(np.arange(51) < 2, 1e-9, 1)
    sizes, groups = np.ones((51, 3)), np.arange(51)
    assert choose_transform(features, y, sizes, groups, {"none", "log", "sqrt"}).curve == "sqrt"


def test_rules_test_fractions(compounds):
    (tree,) = of.explain_target(compounds, "kind")
    assert tree.root.rule.startswith("fraction of O > ") and tree.root.above.label == "oxide"


def test_classifier_on_strings(compounds):
    classifier = of.Classifier().fit(compounds.formula.tolist(), compounds.kind)
    assert classifier.predict(["CdO", "CdS"]).tolist() == ["oxide", "other"]
    (found,) = of.explain_predictions(classifier.model_, "CdO")
    assert found.baseline["oxide"] == pytest.approx(1 / 3)
    assert sum(found.contributions.contribution) == pytest.approx(
        np.diff(found.span())[0], abs=1e-6
    )


def test_the_folds_networks_are_averaged_on_one_scale(compounds):
    X, y = of.CompositionFingerprint().transform(compounds), compounds.gap.to_numpy()
    by_fold = [ElementNetwork().fit(X[rows], y[rows]) for rows in (y > 2, y < 4)]
    rows = TrainingRows(None, y, None, None, None, None)
    expected = np.mean([each.predict(X) for each in by_fold], axis=0)
    np.testing.assert_allclose(ElementNetwork().refit(by_fold, rows, 1).predict(X), expected, 1e-5)


def test_structures_are_used_where_they_help(compounds, tmp_path):
    rng, crystals = np.random.default_rng(0), []
    for formula in compounds.formula[:42]:
        kind = rng.choice(["rocksalt", "zincblende"])
        crystals += [bulk(formula, kind, a=5.0)]
        crystals[-1].info["gap"] = 5.0 * (kind == "rocksalt") + rng.normal(0, 0.1)
    rows = [*crystals, *compounds.formula[42:]]
    labels = [atoms.info["gap"] for atoms in crystals] + [2.5] * 9
    model = of.train(rows, labels)
    assert (
        model.scores["n"] == 51 and model.scores["mae"] < 1 and "of the vote" in model.remarks[-1]
    )
    model.save(tmp_path / "m.orbi")
    new = [bulk("CdS", "rocksalt", a=5.0), "CdS", bulk("CdS", "zincblende", a=5.0)]
    salt, alone, blende = of.load(tmp_path / "m.orbi").predict(new).prediction
    assert salt > 4 and blende < 1 and np.isfinite(alone)
    found = of.explain_predictions(model, new[0])[0].contributions.set_index("group").contribution
    assert found["its structure"] == pytest.approx(salt - alone, abs=1e-6)


def _forest():
    columns = of.table_of(lambda structures, pooling: [of.CompositionFingerprint()])
    return of.Recipe("forest", columns, lambda context: [of.ForestRegressor(n_trees=10)])
