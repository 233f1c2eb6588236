import numpy as np
import pytest

from orbifield.learning.ensemble.calibration import fit_sharpness, fit_weights, fit_widths, sharpen


def noisy(seed, n):
    rng = np.random.default_rng(seed)
    uncertainties = rng.lognormal(size=(n, 3))
    return uncertainties, np.abs(rng.laplace(size=n)) * uncertainties[:, 0]


@pytest.mark.parametrize("n", [30, 1000])
def test_intervals_cover_nine_in_ten_new_rows(n):
    uncertainties, errors = noisy(999, 5000)
    fits = [fit_widths(*noisy(seed, n), np.ones(n), n) for seed in range(30)]
    assert np.mean([errors <= widths(uncertainties) for widths in fits]) == pytest.approx(
        0.9, abs=0.025
    )
    assert np.mean([widths.powers for widths in fits], axis=0).argmax() == 0


def test_overconfident_probabilities_are_softened():
    rng = np.random.default_rng(0)
    true = rng.dirichlet([3, 3, 3], 4000)
    y = (rng.random(4000)[:, None] > true.cumsum(axis=1)).sum(axis=1)
    power = fit_sharpness(sharpen(true, 2), y, np.ones(4000), 4000)
    assert np.abs(sharpen(sharpen(true, 2), power) - true).mean() < 0.02


def test_the_weights_follow_the_evidence():
    def loss(weights):
        return np.log(1 + abs(weights[0] - 0.9))

    assert fit_weights(loss, 2, 10_000)[0] == pytest.approx(0.9, abs=0.01)
    assert 0.5 < fit_weights(loss, 2, 1)[0] < 0.7
