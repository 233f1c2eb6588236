"""Our classes inside scikit-learn, and scikit-learn's inside ours."""

import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from samples import toy_crystals
from sklearn import model_selection as ms
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks, get_tags
from threadpoolctl import threadpool_limits

import orbifield as of

BASES = {"Estimator", "Descriptor"}  # to be subclassed, and not used
EXPORTED = [
    cls
    for name in sorted(set(of.__all__) - BASES)
    if inspect.isclass(cls := getattr(of, name)) and hasattr(cls, "get_params")
]
WORDING = "it is refused with a ValueError, in our words"
NO_ZERO = "a weight counts equivalent sites, so zero is refused"
EXEMPT = {
    "check_estimators_empty_data_messages": WORDING,
    "check_requires_y_none": WORDING,
    "check_supervised_y_2d": "a column vector for y is refused, and not flattened with a warning",
    "check_sample_weight_equivalence_on_dense_data": NO_ZERO,
    "check_sample_weight_equivalence_on_sparse_data": NO_ZERO,
    "check_classifiers_one_label_sample_weights": NO_ZERO,
}
# scikit-learn skips its checks for what takes no table, though these need no data.
WITHOUT_DATA = [
    estimator_checks.check_no_attributes_set_in_init,
    estimator_checks.check_parameters_default_constructible,
    estimator_checks.check_get_params_invariance,
    estimator_checks.check_set_params,
    estimator_checks.check_estimator_repr,
    estimator_checks.check_valid_tag_types,
]


@pytest.fixture(scope="module")
def toys():
    return of.as_structures(toy_crystals(24))


def on_ofm(*estimators):
    ofm = of.table_of(lambda _, pooling: [of.OrbitalFieldMatrix(pooling=pooling, sparse=True)])
    return of.Recipe("theirs", ofm, lambda _: list(estimators))


@pytest.mark.parametrize("cls", EXPORTED, ids=lambda cls: cls.__name__)
def test_scikit_learns_own_checks(cls):
    with warnings.catch_warnings(action="ignore"):
        for check in WITHOUT_DATA:
            check(cls.__name__, cls())
        results = estimator_checks.check_estimator(cls(), on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 30 or not get_tags(cls()).input_tags.two_d_array
    if cls is of.ElementTrees:  # its first column is an atomic number, and the checks' is random
        failed = {k: e for k, e in failed.items() if "atomic number" not in f"{e} {e.__cause__}"}
    assert {name: str(error)[:300] for name, error in failed.items() if name not in EXEMPT} == {}


@pytest.mark.parametrize(
    "estimator", [of.KernelRidge(), of.ForestRegressor(), of.NeighboursRegressor()]
)
def test_our_estimators_in_a_pipeline(toys, estimator):
    pipeline = make_pipeline(of.VoronoiFingerprint(), StandardScaler(), estimator)
    assert ms.cross_val_score(pipeline, toys, toys.info["energy"], cv=3).min() > 0.7


def test_ridge_in_a_recipe_is_ridge(toys, tmp_path):
    model = of.train(toys, "energy", on_ofm(Ridge(solver="lsqr", tol=1e-12)))
    X = of.OrbitalFieldMatrix().transform(toys)
    expected = Ridge().fit(X, toys.info["energy"]).predict(X)
    np.testing.assert_allclose(model.predict(toys).prediction, expected, atol=1e-6)
    with pytest.raises(of.OrbifieldError, match=r"Ridge.*cannot be saved"):
        model.save(tmp_path / "ridge.orbi")
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(model)).predict(toys).prediction, expected, atol=1e-6
    )


def test_other_estimators_in_a_recipe(toys):
    dense_only = HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=2)
    recipe = on_ofm(
        dense_only, make_pipeline(StandardScaler(with_mean=False), Ridge()), of.KernelRidge()
    )
    with threadpool_limits(1):  # its threads wait busily for each other when the cores are shared
        assert of.train(toys, "energy", recipe, group_by="none").scores["r2"] > 0.8
    assert (
        of.train(toys, "kind", on_ofm(LogisticRegression(), RidgeClassifier())).scores["accuracy"]
        > 0.9
    )
    with pytest.raises(of.OrbifieldError, match=r"holds classes, which Ridge\(\) cannot"):
        of.train(toys, "kind", on_ofm(Ridge()))


@pytest.mark.parametrize(
    "wrap", [of.as_structures, list, lambda atoms: pd.Series(atoms, dtype=object)]
)
def test_a_regressor_is_train_and_predict(toys, wrap):
    X, y = wrap(toy_crystals(24)), toys.info["energy"]
    found = ms.cross_val_predict(of.Regressor("ofm-knn"), X, y, cv=ms.KFold(2))
    expected = of.train(toys[12:], "energy", "ofm-knn").predict(toys[:12]).prediction
    np.testing.assert_allclose(found[:12], expected)


def test_a_grid_of_recipes(toys):
    search = ms.GridSearchCV(
        of.Regressor(), {"recipe": ["auto", "ofm-tree"]}, cv=2, error_score="raise"
    )
    best = search.fit(toys, toys.info["energy"]).best_estimator_
    low, high = best.predict_interval(toys).T
    assert best.recipe == "auto" and (low <= best.predict(toys)).all() and (low < high).all()


@pytest.mark.parametrize("labels", [(False, True), ("fm", "FM"), (10, 2)])
def test_a_classifier_gives_back_the_labels_that_it_was_given(toys, labels):
    y = np.array(labels)[(toys.info["kind"] == "oxide") * 1]
    fitted = of.Classifier("ofm-knn").fit(toys, y, groups=np.arange(24) // 3)
    assert fitted.predict(toys).dtype == y.dtype and fitted.score(toys, y) == 1
    assert (
        ms.cross_val_score(of.Classifier("ofm-knn"), toys, y, cv=2, scoring="roc_auc").min() > 0.9
    )


@pytest.mark.parametrize("cv", [ms.KFold(3, shuffle=True, random_state=0), ms.TimeSeriesSplit(2)])
def test_evaluate_takes_a_splitter(toys, cv):
    y = np.where(np.arange(24) == 5, np.nan, toys.info["energy"])
    evaluation = of.evaluate(toys, y, on_ofm(Ridge(solver="lsqr", tol=1e-12)), cv=cv)
    X, baseline = of.OrbitalFieldMatrix().transform(toys), []
    for (_, rows), pair in zip(evaluation.predictions.groupby("split"), cv.split(X), strict=True):
        training, test = (side[side != 5] for side in pair)
        assert rows.id.tolist() == toys.ids[test].tolist()
        expected = Ridge().fit(X[training], y[training]).predict(X[test])
        np.testing.assert_allclose(rows.prediction, expected, atol=1e-6)
        baseline += list(np.abs(y[test] - y[training].mean()))
    assert evaluation.scores.baseline_mae[0] == pytest.approx(np.mean(baseline))


def test_groups_as_an_array_reach_a_splitter(toys):
    batches = np.array(list("abcdef")).repeat(4)
    for options in ({"cv": ms.GroupKFold(3)}, {"folds": 3}):
        rows = of.evaluate(toys, "energy", "ofm-tree", group_by=batches, **options).predictions
        assert (
            rows.groupby(rows.id.map(dict(zip(toys.ids, batches, strict=True)))).split.nunique()
            == 1
        ).all()
    with pytest.raises(of.OrbifieldError, match="does not train on"):
        of.evaluate(toys, "energy", "ofm-tree", cv=[(np.arange(20), np.arange(15, 24))])
