import numpy as np
import pytest

from orbifield.estimators.features import TableFeatures
from orbifield.learning.model.space import fit_space


@pytest.mark.parametrize("n_columns", [30, 300])
def test_the_axes_are_those_of_an_exact_svd(n_columns):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(64, 12)) @ rng.normal(size=(12, n_columns))
    space = fit_space(TableFeatures(table))
    exact = np.linalg.svd((table - space.centre) * space.scales)[2][:8]
    np.testing.assert_allclose(np.abs(exact @ space.axes), np.eye(8), atol=1e-6)
