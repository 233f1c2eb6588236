from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from hypothesis import given
from hypothesis import strategies as st
from samples import random_atoms, rock_salt, smco5, water
from scipy.spatial.transform import Rotation
from sklearn.exceptions import NotFittedError

import orbifield as of
from orbifield import CoulombMatrix, EwaldMatrix, LocalCoulombMatrix, SineMatrix

ALL = [CoulombMatrix, SineMatrix, EwaldMatrix, LocalCoulombMatrix]
CSCL = bulk("CsCl", "cesiumchloride", a=4.12)


def converged(**options):
    return EwaldMatrix(accuracy=1e-14, **options)


@pytest.mark.parametrize(
    ("make", "atoms", "expected"),
    [
        (SineMatrix, rock_salt(), (157.874667434, 19.142641904, 448.794385981)),
        (SineMatrix, CSCL, (7513.468312123, 131.024879052, 448.794385981)),
        (converged, rock_salt(), (-49.181587852, -36.131214444, -117.466767679)),
        (converged, CSCL, (-1041.604960610, -181.992750480, -99.512011113)),
    ],
)
def test_reference_values(make, atoms, expected):
    found = make(permutation="none").fit_transform(atoms)[0, [0, 1, 3]]
    np.testing.assert_allclose(found, expected, atol=1e-8, rtol=0)


def test_madelung_constant_of_rock_salt():
    m11, m12, _, m22 = converged(permutation="none").fit_transform(rock_salt())[0]
    assert (m11 / 11**2 + m22 / 17**2 - m12 / (11 * 17)) * 2.82 == pytest.approx(-1.747564594633)


@pytest.mark.parametrize("permutation", ["none", "sorted_l2", "eigenspectrum"])
@pytest.mark.parametrize("ours", [CoulombMatrix, SineMatrix, converged])
def test_equals_dscribe(ours, permutation, monkeypatch):
    peers = pytest.importorskip("dscribe.descriptors")
    from dscribe.core import System

    # DScribe's own conversion fails with current ASE.
    convert = lambda a: System(numbers=a.numbers, positions=a.positions, cell=a.cell, pbc=a.pbc)  # noqa: E731
    monkeypatch.setattr(System, "from_atoms", staticmethod(convert))
    atoms = [random_atoms(seed, 1 + 2 * seed) for seed in range(4)]
    if ours is converged:
        expected = peers.EwaldSumMatrix(8, permutation).create(atoms, accuracy=1e-14)
    else:
        expected = getattr(peers, ours.__name__)(8, permutation).create(atoms)
    found = ours(n_atoms_max=8, permutation=permutation).transform(atoms)
    np.testing.assert_allclose(found, expected, atol=1e-8, rtol=1e-12)


@given(st.integers(0, 999), st.floats(0.25, 2.0))
def test_ewald_does_not_depend_on_screening_and_keeps_its_accuracy(seed, a):
    atoms = random_atoms(seed, 1 + seed % 5)
    exact = converged(permutation="none").fit_transform(atoms)
    screened = converged(permutation="none", a=a).fit_transform(atoms)
    np.testing.assert_allclose(screened, exact, atol=1e-8, rtol=0)
    rough = EwaldMatrix(permutation="none").fit_transform(atoms)
    assert np.abs(rough - exact).max() < 1e-5 * np.abs(exact).max()


@pytest.mark.parametrize("cls", [CoulombMatrix, SineMatrix, EwaldMatrix])
def test_each_structure_of_a_mixed_batch_gets_its_own_spectrum(cls):
    batch = [smco5(), bulk("Cu"), rock_salt().repeat(3), random_atoms(0, 6), bulk("H", "sc", a=3)]
    spectra = cls(permutation="eigenspectrum").fit_transform(batch)
    for atoms, spectrum in zip(batch, spectra, strict=True):
        n = len(atoms)
        expected = np.linalg.eigvalsh(cls(permutation="none").fit_transform(atoms).reshape(n, n))
        atol = 1e-13 * np.abs(expected).max()
        np.testing.assert_allclose(np.sort(spectrum[:n]), expected, 0, atol)
        assert (np.diff(np.abs(spectrum)) <= 0).all() and not spectrum[n:].any()


def test_random_order_follows_the_seed_and_not_the_batch():
    atoms = [random_atoms(seed) for seed in range(5)]
    X = CoulombMatrix(6, "random", sigma=1e4, seed=1).transform(atoms)
    again = CoulombMatrix(6, "random", sigma=1e4, seed=1).transform(atoms[3])
    np.testing.assert_array_equal(again[0], X[3])
    assert (CoulombMatrix(6, "random", sigma=1e4, seed=2).transform(atoms) != X).any()
    np.testing.assert_array_equal(np.sort(X), np.sort(CoulombMatrix(6).transform(atoms)))


def test_random_order_swaps_as_often_as_normal_noise_would():
    pairs = [Atoms("HeH", [(0, 0, 0), (0, 0, 1 + 1e-9 * k)]) for k in range(3000)]
    gap = np.hypot(2**1.4, 2) - np.hypot(0.5, 2)
    X = CoulombMatrix(2, "random", sigma=gap / np.sqrt(2), seed=0).transform(pairs)
    assert (X[:, 0] == 0.5).mean() == pytest.approx(0.1587, abs=0.02)


def test_local_matrix_is_that_of_the_cluster():
    atoms = random_atoms(3)
    faces = of.voronoi(atoms)
    local = LocalCoulombMatrix(permutation="eigenspectrum", pooling="none").fit(atoms)
    X = local.transform(atoms)
    for site, number in enumerate(atoms.numbers):
        own = (faces.centre == site) & (faces.weight > 1e-3)
        numbers = [number, *atoms.numbers[faces.neighbour[own]]]
        cluster = Atoms(numbers, [(0, 0, 0), *faces.vector[own]])
        expected = CoulombMatrix(X.shape[1], "eigenspectrum").transform(cluster)[0]
        np.testing.assert_allclose(X[site], expected)
    np.testing.assert_allclose(local.set_params(pooling="auto").transform(atoms)[0], X.mean(axis=0))


@pytest.mark.parametrize("atoms", [bulk("Fe"), bulk("Cu"), bulk("Mg"), rock_salt(), smco5()])
def test_equivalent_sites_get_the_same_local_matrix(atoms):
    local = LocalCoulombMatrix(pooling="none").fit(atoms)
    X = local.transform(atoms)
    np.testing.assert_allclose(X[:, 0], 0.5 * atoms.numbers**2.4)
    turn, large = Rotation.random(random_state=0).as_matrix(), atoms.repeat(2)
    large = Atoms(large.numbers, large.positions @ turn, cell=large.cell @ turn, pbc=True)
    large.rattle(1e-10)
    np.testing.assert_allclose(local.transform(large), np.tile(X, (8, 1)), rtol=1e-7)


def test_slivers_are_not_neighbours():
    copper = bulk("Cu", cubic=True).repeat(2)
    copper.rattle(1e-4)
    assert LocalCoulombMatrix().fit(copper).n_atoms_max_ == 13 + 4
    assert LocalCoulombMatrix(1).transform(Atoms("H")).tolist() == [[0.5]]


@pytest.mark.parametrize("cls", ALL)
def test_named_failures(cls):
    with pytest.raises(of.StructureError, match="more than n_atoms_max = 3"):
        cls(3).transform(smco5())
    batch = of.as_structures(smco5())
    with pytest.raises(of.StructureError, match="partly empty"):
        cls().fit_transform(replace(batch, occupancies=batch.occupancies / 2))
    with pytest.raises(NotFittedError):
        cls().transform(batch)
    sparse = cls(sparse=True).fit_transform(batch)
    np.testing.assert_array_equal(sparse.toarray(), cls().fit_transform(batch))


@pytest.mark.parametrize("cls", [SineMatrix, EwaldMatrix])
def test_periodic_matrices_need_a_crystal(cls):
    with pytest.raises(of.StructureError, match="periodic in all three"):
        cls().fit_transform(water())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"permutation": "sorted"}, "sorted_l2"),
        ({"n_atoms_max": 0}, "n_atoms_max"),
        ({"permutation": "random"}, "sigma"),
        ({"sigma": 1.0}, "no effect"),
        ({"seed": -1}, "seed"),
        ({"accuracy": 1.0}, "below 1"),
        ({"a": float("nan")}, "a must"),
        ({"a": 1e3}, "reciprocal terms"),
        ({"a": 1e-4}, "periodic images"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(of.OrbifieldError, match=message):
        EwaldMatrix(**options).fit_transform(rock_salt())
