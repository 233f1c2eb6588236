import json

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn import ensemble, metrics, tree

from orbifield import OrbifieldError
from orbifield.estimators.nearest import NeighboursClassifier, NeighboursRegressor
from orbifield.estimators.trees import forest
from orbifield.estimators.trees.element_trees import ElementTrees, ElementTreesClassifier
from orbifield.estimators.trees.forest import ForestClassifier, ForestRegressor

ONE_TREE = {"n_trees": 1, "max_features": 1.0, "bootstrap": False}
# The last reads whole rows, on data of 64 columns or more.
SEARCHES = [
    {},
    {"splitter": "random", "max_features": 3},
    {"splitter": "random", "max_features": 0.5},
]
each_search = pytest.mark.parametrize("search", SEARCHES)


def data(seed, n=300, width=70):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width))
    X[:, 2::2] = np.maximum(X[:, 2::2], 0)
    y = 2 * X[:, 0] + X[:, 1] ** 2 + X[:, 2] + 0.3 * rng.normal(size=n)
    return X, y, np.digitize(y, [0, 2])


@given(st.integers(0, 999), st.sampled_from([40, 200, 5000]), st.sampled_from([1, 4]))
def test_one_regression_tree_equals_scikit_learn(seed, n, leaf):
    X, y, _ = data(seed, n, 5)
    ours = ForestRegressor(**ONE_TREE, min_samples_leaf=leaf, max_depth=5).fit(X, y)
    theirs = tree.DecisionTreeRegressor(min_samples_leaf=leaf, max_depth=5, random_state=0)
    np.testing.assert_allclose(ours.predict(X), theirs.fit(X, y).predict(X), atol=1e-5)


@given(st.integers(0, 999))
def test_one_weighted_gini_tree_equals_scikit_learn(seed):
    X, _, classes = data(seed, 300, 5)
    weights = np.random.default_rng(seed).uniform(1, 3, 300)
    ours = ForestClassifier(**ONE_TREE, max_depth=3).fit(X, classes, sample_weight=weights)
    theirs = tree.DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, classes, weights)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@each_search
def test_forests_score_as_scikit_learn_does(search):
    (X, y, classes), (new, new_y, new_classes) = data(0), data(1, 1000)
    kind = "ExtraTrees" if search else "RandomForest"
    options = {"max_features": search.get("max_features", 10), "bootstrap": not search}
    seeds = range(4 if options["max_features"] == 3 else 1)  # weak trees vary much
    for ours, role, train, test in [
        (ForestRegressor, "Regressor", y, new_y),
        (ForestClassifier, "Classifier", classes, new_classes),
    ]:
        peers = [getattr(ensemble, kind + role)(random_state=seed, **options) for seed in seeds]
        forests = [ours(seed=seed, **search | options) for seed in seeds]
        expected = np.mean([peer.fit(X, train).score(new, test) for peer in peers])
        score = metrics.accuracy_score if ours.classifies else metrics.r2_score
        found = np.mean([score(test, model.fit(X, train).predict(new)) for model in forests])
        assert found == pytest.approx(expected, abs=0.05)


@each_search
def test_contributions_add_up_and_find_the_cause(search):
    X, y, classes = data(0)
    model = ForestRegressor(n_trees=20, **search).fit(X, y + 1e7)
    baseline, shares = model.contributions(X)
    np.testing.assert_allclose(baseline + shares.sum(axis=1), model.predict(X), atol=1e-6, rtol=0)
    np.testing.assert_allclose(model.tree_predictions(X).mean(axis=1), model.predict(X))
    assert np.abs(shares).mean(axis=0).argmax() == 0
    model = ForestClassifier(n_trees=20, **search).fit(X, classes)
    baseline, shares = model.contributions(X)
    np.testing.assert_allclose(baseline + shares.sum(axis=1), model.predict_proba(X), atol=1e-6)


@each_search
def test_rounding_threads_and_sparsity_change_nothing(search, monkeypatch):
    monkeypatch.setattr(forest, "TASK_ENTRIES", 1)
    X, y, _ = data(0)
    X, new = np.round(X * 2) / 3, np.round(data(1)[0] * 4) / 6  # new values fall on midpoints
    jitter = 1 + 1e-9 * np.random.default_rng(0).uniform(-1, 1, X.shape)
    expected = ForestRegressor(n_trees=10, **search).fit(X, y).predict(new)
    model = ForestRegressor(n_trees=10, n_jobs=2, **search).fit(
        scipy.sparse.csr_array(X * jitter), y
    )
    np.testing.assert_array_equal(model.predict(scipy.sparse.csr_array(new * jitter)), expected)


@each_search
def test_constant_columns_do_not_count(search):
    X, y, _ = data(0, 50)
    model = ForestRegressor(n_trees=3, bootstrap=False, **search)
    padded = np.c_[np.ones((50, 500)), X]
    np.testing.assert_allclose(model.fit(padded, y).predict(padded), y, atol=1e-6)
    np.testing.assert_allclose(model.fit(padded[:, :9], y).predict(padded[:, :9]), y.mean(), 1e-6)


def test_out_of_bag_leaves_out_whole_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 5)
    X, noise = rng.normal(size=(60, 4))[groups], rng.normal(size=60)[groups]
    leaky = ForestRegressor(oob=True).fit(X, noise).oob_prediction_
    honest = ForestRegressor(oob=True).fit(X, noise, groups).oob_prediction_
    assert np.mean((leaky - noise) ** 2) < 0.1 and np.mean((honest - noise) ** 2) > 0.7


@pytest.mark.parametrize(
    "cls",
    [
        ForestRegressor,
        ForestClassifier,
        NeighboursRegressor,
        NeighboursClassifier,
        ElementTrees,
        ElementTreesClassifier,
    ],
)
def test_fitted_state_is_plain_and_complete(cls):
    X, _, classes = data(0, 80, 6)
    X = np.c_[26 + np.arange(80) % 2, X]
    model = cls().fit(X, classes, np.arange(80) // 2, np.full(80, 2))
    twin = cls(**json.loads(json.dumps(model.get_params())))
    for name, value in vars(model).items():
        if name.endswith("_"):
            is_array = isinstance(value, np.ndarray | scipy.sparse.csr_array)
            assert not is_array or value.dtype != object
            setattr(twin, name, value if is_array else json.loads(json.dumps(value)))
    np.testing.assert_array_equal(twin.predict(X), model.predict(X))
    assert model.predict(X[:0]).shape == (0,)
    assert cls().fit(X[:1], [1]).predict(X[:2]).tolist() == [1, 1]


@pytest.mark.parametrize(("name", "value"), [("columns", 99), ("children", 0), ("starts", 10**9)])
def test_damaged_trees_are_refused(name, value):
    X, y, _ = data(0, 30, 4)
    model = ForestRegressor(n_trees=2).fit(X, y)
    getattr(model, f"tree_{name}_")[0] = value
    with pytest.raises(OrbifieldError, match="damaged"):
        model.predict(X)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"n_trees": 0}, {}, "n_trees"),
        ({"max_features": 1.5}, {}, "max_features"),
        ({"splitter": "worst"}, {}, "splitter"),
        ({"oob": True, "bootstrap": False}, {}, "bootstrap"),
        ({}, {"X": [[1e38], [0]]}, "larger than"),
        ({}, {"X": np.empty((0, 1))}, "no rows"),
        ({}, {"y": [0]}, "one value for each"),
        ({}, {"y": [0, np.nan]}, "finite"),
        ({}, {"y": [0, 0.5]}, "continuous"),
        ({}, {"sample_weight": [0, 1]}, "above zero"),
    ],
)
def test_bad_input(options, arguments, message):
    with pytest.raises(OrbifieldError, match=message):
        ForestClassifier(**options).fit(**{"X": [[0], [1]], "y": [0, 1]} | arguments)
