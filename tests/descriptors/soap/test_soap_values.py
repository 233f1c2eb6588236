"""SOAP's numbers against sources that share no code with it."""

import copy

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, molecule
from hypothesis import given
from hypothesis import strategies as st
from samples import random_atoms, water
from scipy.linalg import fractional_matrix_power
from scipy.special import eval_legendre, gamma

from orbifield import SOAP, OrbifieldError
from orbifield.descriptors.soap.basis import orthonormaliser


def assert_close(found, expected, share=1e-9):
    assert np.abs(expected).max() > 0
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * np.abs(expected).max())


def test_reference_values():
    lone = SOAP(r_cut=3, n_max=1, l_max=0).fit_transform(Atoms("H"))
    assert lone[0] == pytest.approx([6.250434435], abs=1e-9)
    oxygen = SOAP(r_cut=3, n_max=2, l_max=1, sigma=0.5, centres="O").fit_transform(water())
    expected = [0.010549177, -0.261906511, 6.502404866, 0.002032969, 0.065750115, 2.126484402]
    expected += [-0.122519697, -0.207676497, 3.041820793, 5.156025561, 0, 0, 0, 0]
    expected += [1.422961801, 2.411985424, 4.088425765, 0, 0, 0]
    assert oxygen[0] == pytest.approx(expected, abs=1e-9)
    copper = SOAP(r_cut=4, n_max=2, l_max=4, sigma=0.5).fit_transform(bulk("Cu", a=3.615))
    expected = [0.735699437, 3.198079760, 13.902027973, *[0] * 9]
    assert copper[0] == pytest.approx([*expected, 0.001464975, -0.024097979, 0.396397683], abs=1e-9)


def test_reference_basis():
    beta = orthonormaliser(np.log(1000) / np.array([1.0, 9.0]), 0)
    assert_close(beta, [[12.122584779, -0.926413671], [-0.926413671, 2.148580601]])


def test_neighbours_end_at_the_reach():
    soap = SOAP(r_cut=3, sigma=0.5, centres=[0], species="H,O")
    inside, outside = soap.transform([Atoms("HO", [(0, 0, 0), (x, 0, 0)]) for x in (4.858, 4.859)])
    has_oxygen = ["O" in name for name in soap.get_feature_names_out()]
    assert inside[has_oxygen].any() and not outside[has_oxygen].any()


def test_numerical_integration():
    """Integrate the density on a grid, and sum over m by the addition theorem."""
    atoms, sigma, n_max, l_max = water(), 0.8, 3, 2
    centre = np.array([0.2, -0.3, 0.4])
    heights, areas = np.polynomial.legendre.leggauss(16)
    z, angle = (a.ravel() for a in np.meshgrid(heights, np.arange(32) * np.pi / 16))
    ring, areas = np.sqrt(1 - z**2), np.tile(areas, 32) * np.pi / 16
    directions = np.column_stack([ring * np.cos(angle), ring * np.sin(angle), z])
    nodes, weights = np.polynomial.legendre.leggauss(80)
    r, weights = 4 * (nodes + 1), 4 * weights
    offsets = centre + r[:, None, None, None] * directions[:, None] - atoms.positions
    gaussians = np.exp(-(offsets**2).sum(axis=3) / (2 * sigma**2))
    densities = {"H": gaussians[..., 1:].sum(axis=2), "O": gaussians[..., 0]}
    expected = {}
    for degree in range(l_max + 1):
        radii = np.linspace(1, 3, n_max)[:, None]
        primitives = r**degree * (1e-3 / radii**degree) ** (r / radii) ** 2
        overlaps = primitives * r**2 * weights @ primitives.T
        basis = fractional_matrix_power(overlaps, -0.5) @ primitives
        shells = {key: basis * r**2 * weights @ rho * areas for key, rho in densities.items()}
        kernel = (2 * degree + 1) / (4 * np.pi) * eval_legendre(degree, directions @ directions.T)
        for a, b in ("HH", "HO", "OO"):
            block = np.pi * np.sqrt(8 / (2 * degree + 1)) * shells[a] @ kernel @ shells[b].T
            for (n, other), value in np.ndenumerate(block):
                expected[f"soap({a},{b},l={degree},n={n + 1},n'={other + 1})"] = value
    soap = SOAP(r_cut=3, n_max=n_max, l_max=l_max, sigma=sigma, centres=[centre])
    found = soap.fit_transform(atoms)[0]
    assert_close(found, [expected[name] for name in soap.get_feature_names_out()])


@pytest.mark.parametrize(
    ("r_cut", "n_max", "degree", "sigma", "share"),
    [(5, 8, 6, 0.5, 1e-11), (5, 12, 3, 0.5, 1e-9), (5, 16, 0, 1, 1e-7), (8, 14, 20, 0.3, 1e-7)],
)
def test_large_bases_against_long_arithmetic(r_cut, n_max, degree, sigma, share):
    mp = pytest.importorskip("mpmath").mp
    distance, power, eta = 2.3, degree + 1.5, 0.5 / sigma**2
    with mp.workdps(70):
        radii = mp.linspace(1, r_cut, n_max)
        alphas = [(degree * mp.log(a) + mp.log(1000)) / a**2 for a in radii]
        overlaps = mp.matrix([[(a + b) ** -power for a in alphas] for b in alphas])
        values, vectors = mp.eigsy(overlaps * gamma(power) / 2)
        beta = vectors * mp.diag([value**-0.5 for value in values]) * vectors.T
        terms = [(a + eta) ** -power * mp.exp(-a * eta * distance**2 / (a + eta)) for a in alphas]
        c = np.array([float(value) for value in beta * mp.matrix(terms)])
    c *= np.pi**1.5 * (eta * distance) ** degree
    expected = (np.outer(c, c) * np.sqrt(8 * (2 * degree + 1)) / 4)[np.triu_indices(n_max)]
    soap = SOAP(r_cut=r_cut, n_max=n_max, l_max=degree, sigma=sigma, centres=[[0, 0, distance]])
    assert_close(soap.fit_transform(Atoms("H"))[0, -len(expected) :], expected, share)


@pytest.mark.parametrize(("r_cut", "n_max"), [(5, 30), (1, 2), (1.001, 40)])
def test_a_basis_too_dense_is_refused(r_cut, n_max):
    with pytest.raises(OrbifieldError, match=r"too alike.*lower n_max"):
        SOAP(r_cut=r_cut, n_max=n_max).fit(water())


def assert_equals_dscribe(atoms, pooling="none", centres=None, **options):
    peer = pytest.importorskip("dscribe.descriptors").SOAP
    options = {"r_cut": 4.0, "n_max": 3, "l_max": 2, "sigma": 0.6, **options}
    options["species"] = sorted({*atoms.symbols, "He"})
    average = {"none": "off", "mean": "outer", "inner": "inner"}[pooling]
    expected = peer(average=average, periodic=atoms.pbc.all(), **copy.deepcopy(options)).create(
        atoms, centres
    )
    found = SOAP(pooling=pooling, centres=centres, **options).transform(atoms)
    assert_close(found, np.atleast_2d(expected))


@given(st.integers(0, 99), st.integers(1, 8), st.integers(0, 9), st.floats(0.2, 1.2), st.booleans())
def test_dscribe_on_random_structures(seed, n_max, l_max, sigma, pbc):
    atoms = random_atoms(seed, 1 + seed % 7, pbc)
    assert_equals_dscribe(atoms, r_cut=5.0, n_max=n_max, l_max=l_max, sigma=sigma)


@pytest.mark.parametrize("pooling", ["none", "mean", "inner"])
@pytest.mark.parametrize("mode", ["off", "crossover", "mu1nu1", "mu2"])
@pytest.mark.parametrize("weights", [None, {"H": 0.5, "He": 1, "C": -1.5, "O": 2}])
def test_dscribe_compression(pooling, mode, weights):
    compression = {"mode": mode, "species_weighting": weights}
    assert_equals_dscribe(molecule("CH3CH2OH"), pooling, compression=compression)


@pytest.mark.parametrize("r_cut", [None, 4.0])
@pytest.mark.parametrize("centre", [{}, {"w0": 0}, {"w0": 2.5}])
@pytest.mark.parametrize(
    "weighting",
    [
        {"function": "poly", "r0": 3.5, "c": 2, "m": 1.5},
        {"function": "pow", "r0": 1.5, "c": 1, "d": 0.5, "m": 4},
        {"function": "exp", "r0": 1.5, "c": 1, "d": 2, "threshold": 0.05},
    ],
)
def test_dscribe_weighting(weighting, centre, r_cut):
    assert_equals_dscribe(random_atoms(1), r_cut=r_cut, weighting=weighting | centre)


@pytest.mark.parametrize("pooling", ["none", "mean", "inner"])
@pytest.mark.parametrize("pbc", [True, False])
def test_dscribe_centres(pooling, pbc):
    atoms = random_atoms(2, pbc=pbc)
    centres = [3, [1.0, 2.0, 1.5], 0, -1, 3, atoms.positions[1].tolist()]
    assert_equals_dscribe(atoms, pooling, centres, weighting={"w0": 0.3})


def test_dscribe_with_thousands_of_neighbours():
    assert_equals_dscribe(random_atoms(3, 3), r_cut=14.0, sigma=1.0)
