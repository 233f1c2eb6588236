import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn import kernel_ridge as peer

from orbifield.errors import OrbifieldError
from orbifield.estimators.distances import distances_between
from orbifield.estimators.features import TableFeatures, TrainingRows
from orbifield.estimators.kernels import ridge as kernel_ridge
from orbifield.estimators.kernels.closed_form import GroupBlocks, factorise, invert, solve
from orbifield.estimators.kernels.relevance import RelevanceKernel, likelihood_gradient, matern
from orbifield.estimators.kernels.ridge import KernelRidge


def wave(seed, n=150, columns=3):
    X = np.random.default_rng(seed).uniform(0, 2, (n, columns))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] ** 2


def refitted_residuals(kernel, noise, y, groups):
    residuals = np.empty(len(y))
    for group in np.unique(groups):
        out = groups == group
        dual = np.linalg.solve(kernel[~out][:, ~out] + noise * np.eye((~out).sum()), y[~out])
        residuals[out] = y[out] - kernel[out][:, ~out] @ dual
    return residuals


@given(seed=st.integers(0, 999), n_groups=st.integers(2, 30))
def test_closed_form_residuals_equal_refitting(seed, n_groups):
    X, y = wave(seed, 30)
    groups = np.random.default_rng(seed).permutation(30) % n_groups
    kernel = matern(distances_between(X, X))[0]
    inverse = invert(factorise(kernel.copy(), 0.01))
    found = GroupBlocks(groups).solve(inverse, inverse @ y[:, None])[:, 0]
    quick = GroupBlocks(groups).residuals(factorise(kernel.copy(), 0.01), y[:, None])[:, 0]
    expected = refitted_residuals(kernel, 0.01, y, groups)
    np.testing.assert_allclose([found, quick], [expected, expected], atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_the_inverse_is_numpys_in_any_precision_and_layout(dtype, order):
    X, _ = wave(0, 40)
    kernel = matern(distances_between(X, X))[0]
    inverse = invert(factorise(np.array(kernel, dtype, order=order), 0.5))
    assert inverse.dtype == dtype
    np.testing.assert_allclose(inverse, np.linalg.inv(kernel + 0.5 * np.eye(40)), atol=1e-4)


def test_a_singular_kernel_gets_just_enough_noise():
    dual = solve(factorise(np.ones((50, 50)), 0.0), np.ones((50, 1)))
    assert dual.sum() == pytest.approx(1)


@pytest.mark.parametrize(("ours", "theirs"), [("laplacian", "laplacian"), ("gaussian", "rbf")])
@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array])
def test_equals_scikit_learn_at_the_settings_it_chose(ours, theirs, wrap):
    (X, y), (new, truth) = wave(0), wave(1)
    y = y + np.random.default_rng(2).normal(0, 0.05, len(y))
    weights = 1.0 + np.arange(len(y)) % 3
    model = KernelRidge(kernel=ours).fit(wrap(X), y, sample_weight=weights)
    mean = np.average(y, weights=weights)
    twin = peer.KernelRidge(kernel=theirs, gamma=model.gamma_, alpha=model.alpha_).fit(
        X, y - mean, weights
    )
    np.testing.assert_allclose(model.predict(wrap(new)), twin.predict(new) + mean, atol=1e-6)
    assert np.abs(model.predict(new) - truth).mean() < 0.06


def test_tuning_follows_the_noise():
    X, y = wave(0)
    noisy = y + np.random.default_rng(2).normal(0, 1, len(y))
    assert KernelRidge().fit(X, y).kernel_ == "gaussian"
    assert (
        KernelRidge(kernel="gaussian").fit(X, noisy).alpha_ > 100 * KernelRidge().fit(X, y).alpha_
    )


def test_past_the_exact_size_it_keeps_only_centres(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "EXACT_ROWS", 100)
    monkeypatch.setattr(kernel_ridge, "CENTRES", 80)
    (X, y), (new, truth) = wave(0, 400), wave(1)
    model = KernelRidge().fit(X, y)
    assert len(model.rows_) == 80 and np.abs(model.predict(new) - truth).mean() < 0.02


@pytest.mark.parametrize(("roughness", "tolerance"), [(0.0, 1e-4), (0.3, 0.03)])
def test_the_relevance_gradient_equals_finite_differences(roughness, tolerance):
    (X, y), groups = wave(3, 40), np.arange(40) // 3

    def loss(logs):
        rows = X * np.exp(logs[:3])
        kernel = matern(distances_between(rows, rows), roughness)[0]
        np.fill_diagonal(kernel, 1 + 0.01 * np.exp(2 * logs[3]))
        kernel += 0.02 * np.exp(2 * logs[4]) * (groups[:, None] == groups)
        variance = y @ np.linalg.solve(kernel, y) / len(y)
        return -multivariate_normal(cov=variance * kernel).logpdf(y)

    slopes = [(loss(step) - loss(-step)) / 2e-4 for step in 1e-4 * np.eye(5)]
    by_column, by_noises = likelihood_gradient(X, [0.01, 0.02], y[:, None], groups, roughness)
    np.testing.assert_allclose([*by_column, *by_noises], slopes, atol=tolerance)


def test_the_kernels_uncertainty_does_not_depend_on_its_scale(monkeypatch):
    monkeypatch.setattr("orbifield.estimators.kernels.relevance.STEP_ROWS", 100)
    (X, y), (new, _) = wave(0), wave(1)
    rows, found = TrainingRows(TableFeatures(X), y, np.arange(len(y)), y, y, y), []
    for factor in 1, 5:
        fold = RelevanceKernel().fit(X, y)
        fold.relevance_ *= factor
        found.append(fold.refit([fold], rows, None).predict_with_uncertainty(new)[1])
    np.testing.assert_allclose(*found, rtol=1e-4)
    assert np.median(found[0]) == pytest.approx(1, abs=0.25)


def test_relevance_finds_the_columns_that_matter():
    (X, y), (new, truth) = wave(0, columns=30), wave(1, columns=30)
    model = RelevanceKernel().fit(X, y)
    assert set(np.argsort(model.relevance_)[-2:]) == {0, 1}
    assert (
        np.abs(model.predict(new) - truth).mean()
        < 0.5 * np.abs(KernelRidge().fit(X, y).predict(new) - truth).mean()
    )


def test_no_rows_give_no_predictions():
    X, y = wave(0, 20)
    assert KernelRidge().fit(X, y).predict(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda X: KernelRidge().predict(X), "not fitted"),
        (lambda X: KernelRidge().set_params(gamma=1.0), "gamma"),
        (lambda X: KernelRidge(n_classes=2).fit(X, [-1, 1, -1, 1]), "numbered from 0 to 1"),
        (lambda X: KernelRidge(n_classes=2).fit(X, [1, 2, 1, 2]), "numbered from 0 to 1"),
    ],
)
def test_misuse_is_refused(misuse, message):
    with pytest.raises(OrbifieldError, match=message):
        misuse(np.eye(4))
