import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from orbifield import OrbifieldError
from orbifield.estimators.distances import METRICS
from orbifield.estimators.nearest import NeighboursClassifier, NeighboursRegressor

rng = np.random.default_rng(0)
X, NEW, NOISE = rng.random((120, 6)), rng.random((30, 6)), rng.normal(size=120)


@pytest.mark.parametrize("weighting", ["uniform", "distance"])
@pytest.mark.parametrize("metric", METRICS)
def test_equals_scikit_learn_on_repeated_rows(metric, weighting):
    copies, classes = 1 + np.arange(120) % 3, np.arange(120) // 40
    repeated = np.repeat(np.arange(120), copies)
    ours = {"metric": metric, "k": 5, "weighting": weighting}
    theirs = {"metric": metric, "n_neighbors": 5, "weights": weighting, "algorithm": "brute"}
    np.testing.assert_allclose(
        NeighboursRegressor(**ours).fit(X, NOISE, sample_weight=copies).predict(NEW),
        KNeighborsRegressor(**theirs).fit(X[repeated], NOISE[repeated]).predict(NEW),
    )
    np.testing.assert_allclose(
        NeighboursClassifier(**ours).fit(X, classes, sample_weight=copies).predict_proba(NEW),
        KNeighborsClassifier(**theirs).fit(X[repeated], classes[repeated]).predict_proba(NEW),
    )


def test_kneighbors():
    found = NeighboursRegressor(metric="euclidean", k=4).fit(X, NOISE).kneighbors(NEW)
    np.testing.assert_allclose(found, KNeighborsRegressor(4).fit(X, NOISE).kneighbors(NEW))


def test_tuning_is_not_fooled_by_copies_in_a_group():
    groups = np.repeat(np.arange(120), 2)
    assert NeighboursRegressor().fit(X[groups], NOISE[groups]).k_ == 1
    assert NeighboursRegressor().fit(X[groups], NOISE[groups], groups).k_ >= 16


def test_tuning_finds_a_metric_that_ignores_scale():
    scaled = X * 10.0 ** np.linspace(-3, 3, 120)[:, None]
    model = NeighboursRegressor().fit(scaled, X[:, 0] / X.sum(axis=1))
    assert model.metric_ in ("cosine", "correlation")


@pytest.mark.parametrize("options", [{"k": 0}, {"metric": "taxi"}, {"weighting": "heavy"}])
def test_bad_parameters(options):
    with pytest.raises(OrbifieldError, match=next(iter(options))):
        NeighboursRegressor(**options).fit(X, NOISE)
