import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orbifield.estimators.network.products import fill_tiles, multiply


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from([np.float32, np.float64]),
    st.integers(0, 140),
    st.integers(0, 40),
    st.integers(32, 100),
    st.integers(0, 3),
)
def test_tiles_equal_the_plain_product(dtype, n_rows, n_inputs, n_outputs, n_unused):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n_rows, n_inputs + n_unused)).astype(dtype)
    weights = rng.normal(size=(n_inputs, n_outputs)).astype(dtype)
    expected, out = rows[:, :n_inputs] @ weights, np.full((n_rows + 1, n_outputs), 7, dtype)
    fill_tiles(rows, weights, out[:-1])
    np.testing.assert_allclose(out[:-1], expected, atol=1e-4)
    assert (out[-1] == 7).all()
    np.testing.assert_allclose(multiply(rows, weights), expected, atol=1e-4)


def test_any_other_matrices_are_multiplied_too():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(9, 40)), rng.normal(size=(40, 40))
    for a, b in (rows, weights[:, :3].copy()), (rows[::2], weights.T), (np.float32(rows), weights):
        np.testing.assert_allclose(multiply(a, b), a @ b)
    with pytest.raises(ValueError):
        multiply(rows[:, :5].copy(), weights)
