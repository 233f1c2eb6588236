import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from orbifield import OrbifieldError
from orbifield.estimators import distances
from orbifield.estimators.distances import METRICS, map_distances, pairwise_distances

each_metric = pytest.mark.parametrize("metric", [*METRICS, "sqeuclidean"])


def scipy_distances(A, B, metric):
    return cdist(A, B, "cityblock" if metric == "manhattan" else metric)


def rows(seed, n, width=40, signed=False):
    """Columns from nearly empty to full."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width)) * (rng.random((n, width)) < np.linspace(0.1, 1, width) ** 3)
    return X if signed else np.abs(X)


@each_metric
@given(st.integers(0, 99), st.integers(1, 300), st.integers(3, 50), st.booleans(), st.booleans())
def test_equals_scipy(metric, seed, n, width, signed, sparse):
    A, B = rows(seed, 7, width, signed), rows(seed + 1, n, width, signed)
    wrap = scipy.sparse.csr_array if sparse else np.asarray
    found = pairwise_distances(wrap(A), wrap(B), metric)
    np.testing.assert_allclose(found, scipy_distances(A, B, metric), rtol=1e-10, atol=1e-13)


@each_metric
@pytest.mark.parametrize("offset", [0, 1e6])
def test_identical_rows_are_exactly_zero_apart(metric, offset):
    X = rows(0, 50) + offset
    assert not np.diag(pairwise_distances(X, X.copy(), metric)).any()
    expected = scipy_distances(X, X, metric)
    np.testing.assert_allclose(pairwise_distances(X, metric=metric), expected, 1e-8, 1e-14)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "canberra", "braycurtis"])
def test_nearly_identical_rows_keep_their_digits(metric):
    A = rows(0, 30)
    B = A * (1 + 1e-9)
    np.testing.assert_allclose(pairwise_distances(A, B, metric), scipy_distances(A, B, metric))


@pytest.mark.parametrize("metric", ["cosine", "correlation", "braycurtis"])
def test_a_row_of_zeros_is_never_nan(metric):
    assert pairwise_distances([[0, 0, 0], [1, 2, 0]], metric=metric).tolist() == [[0, 1], [1, 0]]


@each_metric
def test_blocks_and_threads(metric, monkeypatch):
    monkeypatch.setattr(distances, "CHUNK_ENTRIES", 1)
    X = rows(0, 70)
    whole = pairwise_distances(X, metric=metric)
    np.testing.assert_allclose(whole, scipy_distances(X, X, metric), atol=1e-12)
    blocks = list(map_distances(X, X, metric, lambda _, block: block, n_jobs=2))
    assert len(blocks) == 5
    np.testing.assert_array_equal(np.vstack(blocks), whole)
    assert pairwise_distances(X[:0], X, metric).shape == (0, 70)
    assert pairwise_distances(X, X[:0], metric).shape == (70, 0)


def test_unsorted_and_repeated_sparse_entries():
    A = scipy.sparse.csr_array(([1.0, 2.0, 3.0, 0.0], [2, 0, 2, 1], [0, 4]), (1, 3))
    assert pairwise_distances(A, [[2, 0, 4], [2, 1, 4]], "canberra").tolist() == [[0, 1]]
    assert A.nnz == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1.0]], [[1.0]], "cosin"), "Did you mean 'cosine'"),
        (([[1.0]], [[1.0, 2.0]]), "expecting 1 features"),
        (([[np.nan]],), "NaN"),
        (([1.0, 2.0],), "rows and columns"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(OrbifieldError, match=message):
        pairwise_distances(*arguments)
