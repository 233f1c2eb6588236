from dataclasses import replace

import numpy as np
import pytest
from ase.build import bulk
from samples import toy_crystals, water

import orbifield as of
from orbifield.estimators.network.site_network import SiteNetwork
from orbifield.explain.importance.permutation import _refit


@pytest.fixture(scope="module")
def iron(alloys):
    ofm = of.OrbitalFieldMatrix()
    return ofm.transform(alloys)[:, list(ofm.get_feature_names_out()).index("(d6,d6)")]


@pytest.fixture(scope="module")
def noise(alloys):
    return np.random.default_rng(1).normal(size=len(alloys))


def test_importance_matches_shuffling_by_hand(alloys, iron, caplog):
    model = of.train(alloys[:60], iron[:60], "ofm-krr")
    table = of.group_importance(model, alloys[60:], iron[60:])
    X, y = of.OrbitalFieldMatrix().transform(alloys[60:]), iron[60:]
    column = list(of.OrbitalFieldMatrix().get_feature_names_out()).index("(d6,d6)")
    swapped = np.repeat(X, len(X), axis=0)
    swapped[:, column] = np.tile(X[:, column], len(X))
    predict = model.ensemble.members[0].predict
    rise = np.abs(predict(swapped) - y.repeat(len(X))).mean() - np.abs(predict(X) - y).mean()
    assert table.group[0] == "(d6,d6): Fe around Fe"
    assert table.importance[0] == pytest.approx(rise, rel=0.2)
    assert not caplog.records


def test_importance_is_measured_on_rows_that_were_not_fitted(alloys, noise, caplog):
    model = of.train(alloys, noise, "soap-forest")
    for source in (model, model.validation):
        assert of.group_importance(source).importance.max() < 0.05
    memorised = of.group_importance(model, alloys, noise)
    assert memorised.importance.max() > 0.05
    assert "trained on 100%" in memorised.attrs["summary"] and "trained on 100%" in caplog.text
    blind = replace(model, examples=None, domain=replace(model.domain, compounds=None))
    unknown = of.group_importance(blind, alloys[:8], noise[:8])
    assert "cannot tell" in unknown.attrs["summary"]


@pytest.mark.parametrize("per_site", [False, True])
def test_a_network_is_tested_without_being_trained_again(alloys, recipes, monkeypatch, per_site):
    y = alloys.numbers if per_site else alloys.sum_sites(alloys.numbers) / 4
    model = of.train(alloys, y * 1.0, recipes["network"])
    monkeypatch.setattr("orbifield.explain.importance.shuffling.MOST_SHUFFLES", 2)
    monkeypatch.delattr(SiteNetwork, "fit")
    table = of.group_importance(model).set_index("group").importance
    assert table.idxmax() in ("composition", "neighbours")
    assert table.max() > 4 * table["angles"]
    experiment, tested = model.validation.experiments[0], model.validation.held_out[0]
    for ensemble, rows in _refit(model.validation, model.ensemble, None):
        held_out = tested.prediction.value[np.isin(tested.rows, rows)]
        np.testing.assert_allclose(experiment.predict(ensemble, rows).value, held_out)


def test_classes_are_matched_to_the_models_by_name(toys):
    labels = np.where(toys.info["fold"] == 0, "a", toys.info["kind"])
    model = of.train(toys, labels, "soap-forest")
    table = of.group_importance(model, toys[labels != "a"], "kind")
    assert table.importance[0] > 0.02 and "true class" in table.attrs["score"]
    with pytest.raises(of.OrbifieldError, match="has the class 'b'"):
        of.group_importance(model, toys, np.where(labels == "a", "b", labels))


def test_only_rows_that_the_model_answers_for_count(toys):
    model = of.train(toys, "spin", "ofm-tree", absolute=True, elements="Fe,Co")
    molecule, failures = water(), []
    molecule.arrays["spin"] = np.zeros(3)
    mixed = [molecule, *toy_crystals()]
    table = of.group_importance(model, mixed, on_failure=failures.append)
    assert f"{np.isin(toys.numbers, [26, 27]).sum()} labelled sites" in table.attrs["summary"]
    assert len(failures) == 1
    for message, arguments, options in [
        ("it is a molecule", (model, mixed), {}),
        ("answers for none", (model, toys), {"elements": "O"}),
        ("the model predicts for sites", (model, toys, "energy"), {}),
        ("no held-out rows", (replace(model, validation=None),), {}),
        ("has its own rows", (model.validation, toys), {}),
    ]:
        with pytest.raises(of.OrbifieldError, match=message):
            of.group_importance(*arguments, **options)


def test_the_learning_curve_tells_signal_from_noise(alloys, iron, noise):
    evaluation = of.evaluate(
        alloys, iron, ["ofm-knn", "ofm-krr"], splits=1, test_size=0.4, group_by="none"
    )
    curve = of.learning_curve(evaluation)
    assert curve.n_train.tolist() == [9, 18, 36, 72] * 2
    np.testing.assert_allclose(curve.score[[3, 7]], evaluation.scores.mae)
    assert curve.score[4] > curve.score[7] and "probably help" in curve.attrs["summary"]
    flat = of.learning_curve(of.evaluate(alloys, noise, "ofm-krr", folds=4))
    assert flat.score.min() > 0.5 and "probably help" not in flat.attrs["summary"]


def test_the_learning_curve_of_solved_and_tiny_tasks(toys):
    solved = of.learning_curve(of.evaluate(toys, "kind", "ofm-krr", group_by="none"))
    assert solved.score.iloc[-1] == 1 and "help little" in solved.attrs["summary"]
    tiny = of.learning_curve(of.evaluate(toys[:6], "energy", "ofm-knn"))
    assert len(tiny) == 1 and "too few" in tiny.attrs["summary"]


def test_the_map_keeps_like_rows_together(toys):
    evaluation = of.evaluate(toys, "kind", "ofm-knn", folds=2)
    table = of.data_map(evaluation)
    points = table[["x", "y"]].to_numpy()
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1)[:, 1]
    assert (table.value.to_numpy()[nearest] == table.value).mean() > 0.9
    assert len(of.data_map(evaluation, max_rows=4)) == 4
    with pytest.raises(of.OrbifieldError, match="max_rows"):
        of.data_map(evaluation, max_rows=1)


def test_rows_that_are_all_alike_share_a_spot():
    cells = [bulk("Fe", a=a) for a in np.linspace(2.7, 3.0, 8)]
    evaluation = of.evaluate(cells, np.arange(8.0), "ofm-tree", folds=2, group_by="none")
    assert np.ptp(of.data_map(evaluation).x) < 1e-9
    assert of.group_importance(evaluation).empty


def test_rules_of_a_site_target(alloys):
    ofm = of.OrbitalFieldMatrix(distance="none", pooling="none")
    iron = ofm.transform(alloys)[:, list(ofm.get_feature_names_out()).index("(d6,d6)")]
    (tree,) = of.explain_target(alloys, 0.2 + 2.0 * (iron > 5), elements="Fe", unit="μB")
    assert (tree.element, tree.n_cases) == ("Fe", (alloys.numbers == 26).sum())
    assert tree.target == "target (μB)"
    assert tree.root.column == "(d6,d6)" and tree.root.threshold == pytest.approx(5, abs=0.5)
    assert tree.root.above.negative == 0 and tree.root.above.label.endswith("μB")


def test_uranium_is_drawn_against_the_hill_limit_whatever_it_shows():
    edges = np.linspace(4.5, 5.6, 14)
    salts = [bulk("U" + other, "rocksalt", a=a) for a in edges for other in ("N", "Sb")]
    overview = of.explain_model("uranium-order", salts)
    (number,) = overview.trends.index[overview.trends.quantity == "shortest U–U distance"]
    distances = overview.points.x[overview.points.curve == number]
    np.testing.assert_allclose(distances, edges.repeat(2) / 2**0.5)
    assert of.figures.curve(overview, number).layout.shapes[0].x0 == 3.5
    assert "Hill limit" in overview.summary


def test_a_few_structures_are_not_said_to_have_no_trend():
    overview = of.explain_model("site-moment", bulk("Fe"))
    assert overview.n_structures == 1 and overview.summary.startswith("It takes at least 12")
