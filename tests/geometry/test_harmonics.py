import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbifield.geometry.harmonics import recurrence_table, solid_harmonics
from orbifield.geometry.simd import padded


def harmonics(vectors, l_max, weights=1.0):
    count, stride = len(vectors), padded(len(vectors))
    points = np.zeros((5, stride))
    points[:3, :count], points[3, :count] = vectors.T, (vectors**2).sum(axis=1)
    points[4, :count] = weights
    out = np.full((l_max + 1) ** 2 * stride, np.nan)
    solid_harmonics(recurrence_table(l_max), points, 0, count, out, stride)
    return out.reshape(-1, stride)[:, :count]


def test_the_first_degrees_in_closed_form():
    x, y, z = 0.3, -1.2, 2.0
    s, p, d = np.sqrt(np.array([1, 3, 15]) / (4 * np.pi))
    squares = (2 * z * z - x * x - y * y) / np.sqrt(12)
    expected = [s, *(p * np.array([y, z, x]))]
    expected += [*(d * np.array([x * y, y * z, squares, x * z, (x * x - y * y) / 2]))]
    assert harmonics(np.array([[x, y, z]]), 2, 3.0)[:, 0] == pytest.approx(3 * np.array(expected))


def test_they_are_orthonormal_on_the_sphere():
    heights, weights = np.polynomial.legendre.leggauss(21)
    z, angle = (a.ravel() for a in np.meshgrid(heights, np.arange(41) * 2 * np.pi / 41))
    radius = np.sqrt(1 - z**2)
    Y = harmonics(np.column_stack([radius * np.cos(angle), radius * np.sin(angle), z]), 20)
    overlaps = Y * np.tile(weights, 41) @ Y.T * 2 * np.pi / 41
    np.testing.assert_allclose(overlaps, np.eye(441), atol=1e-12)


@given(st.integers(0, 1000), st.integers(0, 20))
def test_the_addition_theorem(seed, degree):
    vectors = np.random.default_rng(seed).normal(size=(11, 3))
    lengths = np.linalg.norm(vectors, axis=1)
    Y = harmonics(vectors, degree)[degree**2 :] / lengths**degree
    legendre = np.polynomial.Legendre.basis(degree)(
        vectors @ vectors.T / np.outer(lengths, lengths)
    )
    np.testing.assert_allclose(Y.T @ Y, (2 * degree + 1) / (4 * np.pi) * legendre, atol=1e-11)


def test_only_degree_zero_lives_at_the_origin():
    assert np.flatnonzero(harmonics(np.zeros((1, 3)), 6)).tolist() == [0]
