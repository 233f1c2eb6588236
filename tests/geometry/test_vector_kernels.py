import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbifield.geometry import simd
from orbifield.geometry.gaussians import evaluate_gaussians, tabulate_gaussians
from orbifield.geometry.simd import aligned_zeros, padded
from orbifield.geometry.tiles import Product, multiply, plan_tiles


@given(st.integers(1, 13), st.integers(1, 20), st.integers(1, 9), st.booleans())
def test_tiles_multiply_matrices(rows, columns, depth, adds):
    rng, width = np.random.default_rng(rows), padded(columns)
    a, b, out = (rng.normal(size=s) for s in [(rows, depth), (depth, width), (rows, width)])
    expected = a @ b + adds * out
    tiles = plan_tiles([Product(rows, columns, depth, 0, depth, 1, 0, width, 0, width)])
    multiply(tiles, a.ravel(), 0, b.ravel(), 0, out.ravel(), 0, 1, adds)
    np.testing.assert_allclose(out, expected, atol=1e-13)


@given(st.floats(0.005, 9), st.floats(0.1, 60))
def test_gaussians_are_exact_to_rounding(decay, reach):
    decays, squares = np.linspace(0.1, 1, 11) * decay, np.linspace(0, reach, 300) ** 2
    out, scratch = np.empty((300, 16)), (np.empty(300), np.empty((2, 300), np.int32))
    evaluate_gaussians(tabulate_gaussians(decays, reach), squares, *scratch, out.ravel())
    exponents = np.outer(squares, decays)
    errors = np.abs(out[:, :11] - np.exp(-exponents))
    assert (errors <= (1.5e-15 + 4e-16 * exponents) * np.exp(-exponents) + 1e-69).all()


def test_aligned_zeros():
    for count in range(1, 20):
        block = aligned_zeros(count)
        assert block.ctypes.data % 64 == 0 and block.tolist() == [0] * count


def use_lanes(values, limit, chosen):
    first, second = simd.load(values, 0), simd.load(values, 8)
    count = simd.store_chosen(chosen, 0, simd.at_most(first, limit), 100)
    return count, simd.largest(simd.maximum(simd.tagged(first, 0), simd.tagged(second, 8)))


@given(st.permutations(range(16)), st.integers(-1, 16))
@pytest.mark.parametrize("run", [use_lanes, numba.njit(use_lanes)], ids=["plain", "compiled"])
def test_lanes_choose_values_and_find_the_largest(run, order, limit):
    values, chosen = np.array(order, float), np.zeros(8, np.uint32)
    count, best = run(values, float(limit), chosen)
    assert chosen[:count].tolist() == [100 + k for k in range(8) if order[k] <= limit]
    assert best == pytest.approx(15)
    assert np.float64(best).view(np.int64) & simd.TAG_BITS == order.index(15)
