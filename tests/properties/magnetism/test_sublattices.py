"""Superexchange, and the signs and net moments that follow from it."""

from itertools import product

import numpy as np
import pytest
from ase.build import bulk
from ase.spacegroup import crystal
from hypothesis import given
from hypothesis import strategies as st
from samples import smco5

import orbifield as of
from orbifield.properties.magnetism.sublattices import _arrange
from orbifield.properties.magnetism.vasp_moments import format_magmom


def spinel(a="Fe", b="Fe", **options):
    sites = [(1 / 8,) * 3, (1 / 2,) * 3, (0.255,) * 3]
    return crystal([a, b, "O"], sites, spacegroup=227, setting=2, cellpar=8.39, **options)


def double_perovskite(*symbols):
    sites = [(0.25, 0.25, 0.25), (0, 0, 0), (0.5, 0.5, 0.5), (0.253, 0, 0)]
    return crystal([*symbols, "O"], sites, spacegroup=225, cellpar=7.9, primitive_cell=True)


def garnet(rare_earth):
    sites = [(1 / 8, 0, 1 / 4), (0, 0, 0), (3 / 8, 0, 1 / 4), (-0.0271, 0.0567, 0.1504)]
    symbols = [rare_earth, "Fe", "Fe", "O"]
    return crystal(symbols, sites, spacegroup=230, cellpar=12.38, primitive_cell=True)


def test_net_moments_are_those_of_neels_model():
    cells = [spinel(), garnet("Y"), garnet("Gd"), double_perovskite("Sr", "Fe", "Mo")]
    table = of.load("magnetization").predict(cells)
    np.testing.assert_allclose(table.muB_per_formula, [4, 5, 21 - 5, 5 - 1], rtol=0.2)
    assert table.note.str.contains("a ferrimagnet").all()
    assert table.if_ferromagnetic[1] > 2 * table.prediction[1]


def test_an_empty_orbital_makes_a_straight_path_ferromagnetic():
    signs = (
        of.load("site-moment").predict(double_perovskite("La", "Ni", "Mn")).groupby("element").sign
    )
    assert signs.mean()[["Ni", "Mn"]].tolist() == [1, 1] and np.isnan(signs.mean()["O"])


def test_an_inverse_spinel_with_a_mixed_site(mixed):
    cell = mixed(spinel("Fe", "Ni", primitive_cell=True), Ni={"Ni": 0.5, "Fe": 0.5})
    assert of.load("magnetization").predict(cell).muB_per_formula[0] == pytest.approx(2, abs=0.5)
    table = of.load("site-moment").predict(cell).query("element != 'O'")
    assert table.sign.tolist() == [-1] * 2 + [1] * 8


def test_the_signs_of_a_garnet_and_of_a_metal_are_along_the_net_moment():
    signs = of.load("site-moment").predict(garnet("Gd")).groupby("element").sign.sum()
    assert signs[["Gd", "Fe", "O"]].tolist() == [12, 8 - 12, 0]
    cell = smco5()
    assert (of.load("site-moment").predict(cell).sign == 1).all()
    cell.symbols[0] = "Er"
    signs = of.load("site-moment").predict(cell).sign
    assert (signs[1:] == -signs[0]).all()


def test_an_antiferromagnet_has_signs_only_in_a_cell_that_can_hold_them():
    sites = [(0.5, 0.5, 0.5), (0, 0, 0), (0.5, 0, 0)]
    small, model = (
        crystal(["La", "Fe", "O"], sites, spacegroup=221, cellpar=3.93),
        of.load("site-moment"),
    )
    assert model.predict(small).sign.isna().all()
    large = small.repeat(2)
    is_iron = large.numbers == 26
    chessboard = (-1) ** (large.positions[is_iron].sum(axis=1) / 3.93).round()
    assert abs(model.predict(large).sign[is_iron] @ chessboard) == 8


def test_magmom_lists_spins_and_admits_a_guess():
    def lines(atoms):
        return format_magmom(of.load("site-moment"), of.as_structures(atoms)).splitlines()

    assert lines(smco5())[-1].startswith("MAGMOM = -5.0 ")  # Sm's spin opposes its moment
    runs = [word.split("*") for word in lines(spinel(primitive_cell=True))[-1].split()[2:]]
    assert [(int(n), float(spin) > 0) for n, spin in runs[:2]] == [(2, False), (4, True)]
    assert "not known" in lines(bulk("NiO", "rocksalt", a=4.17))[0]


@given(st.integers(0, 10_000), st.booleans())
def test_no_flip_lowers_the_energy_and_unfrustrated_spins_are_exact(seed, is_frustrated):
    rng, n = np.random.default_rng(seed), 7
    first, second = rng.integers(n, size=(2, 14))
    hidden, couplings = rng.choice([-1, 1], n), rng.normal(size=14)
    if not is_frustrated:
        couplings = -np.abs(couplings) * hidden[first] * hidden[second]

    def energy(signs):
        return (couplings * signs[..., first] * signs[..., second]).sum(axis=-1)

    signs = _arrange(first, second, couplings, np.ones(n))[0]
    others = (
        signs * (1 - 2 * np.eye(n)) if is_frustrated else np.array([*product([-1, 1], repeat=n)])
    )
    assert energy(signs) <= energy(others).min() + 1e-5 and signs.sum() >= 0
