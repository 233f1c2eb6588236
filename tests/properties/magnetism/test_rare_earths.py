import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.properties.magnetism.chemistry import can_be_magnetic
from orbifield.properties.magnetism.moments import net_moments
from orbifield.properties.magnetism.rare_earths import FREE_IONS, find_shells
from orbifield.properties.magnetism.spins import Sums
from orbifield.properties.magnetism.valence import find_valences
from orbifield.structures.composition import element_fractions
from orbifield.structures.elements import SPECIES
from orbifield.structures.formulas import parse_formulas


def fractions(*formulas):
    return element_fractions(parse_formulas(list(formulas))[0])


def shells(formula):
    return find_shells(fractions(formula), find_valences(fractions(formula)))


def net(formula, atoms, spin, on_3d=True):
    """In μB a formula unit, given its DFT spin."""
    value, zero = np.array([spin / atoms]), np.zeros(1)
    spins = Prediction(value, np.outer(value, [0.95, 1.05]))
    found = net_moments(
        fractions(formula),
        shells(formula),
        spins,
        Sums(value, value, value * on_3d, zero, zero, zero),
    )
    notes = "; ".join(flag.text for flag, rows in found.marks.items() if rows[0])
    return atoms * found.moment.value[0], atoms * found.moment.interval[0], notes


def test_free_ions_have_the_textbook_moments():
    textbook = [0, 15 / 7, 3.2, 36 / 11, 2.4, 5 / 7, 7, 7, 9, 10, 10, 9, 7, 4, 0]  # Eu as Eu²⁺
    np.testing.assert_allclose(FREE_IONS, textbook)


@pytest.mark.parametrize(
    ("formula", "element", "local"),
    [
        *[(formula, "Eu", 1) for formula in ("EuO", "EuS", "EuTiO3", "EuB6", "EuAl4")],
        *[(formula, "Eu", 0) for formula in ("Eu2O3", "EuFeO3", "Eu2O2S", "EuN", "EuNi5")],
        ("Eu3O4", "Eu", 1 / 3),
        *[("Yb2O3", "Yb", 1), ("YbS", "Yb", 0), ("Yb", "Yb", 0), ("Yb2Fe14B", "Yb", 1)],
        *[("SmS", "Sm", 0), ("SmCo5", "Sm", 1), ("CeFe2", "Ce", 0), ("CeAl2", "Ce", 1)],
    ],
)
def test_valences(formula, element, local):
    found = shells(formula).local[0, SPECIES[element] - SPECIES["La"]]
    assert found == pytest.approx(local, abs=1e-3)


@pytest.mark.parametrize(
    ("formula", "element", "moment"),
    [
        *[("YbTiO3", "Yb", 4), ("SmTiO3", "Sm", 5 / 7), ("EuTiO3", "Eu", 7), ("Eu2Ti2O7", "Eu", 0)],
        *[("TbO2", "Tb", 7), ("BaTbO3", "Tb", 7), ("Tb2O3", "Tb", 9), ("TbMnO3", "Tb", 9)],
        *[
            ("PrO2", "Pr", 15 / 7),
            ("PrNiO3", "Pr", 3.2),
            ("CeO2", "Ce", 0),
            ("CeVO4", "Ce", 15 / 7),
        ],
    ],
)
def test_the_moment_of_an_ion_follows_its_charge(formula, element, moment):
    assert shells(formula).moments[0, SPECIES[element] - SPECIES["La"]] == pytest.approx(moment)


def test_light_ions_add_to_a_3d_magnet_and_heavy_ones_oppose_it():
    assert net("Nd2Fe14B", 17, 31)[0] == pytest.approx(31 + 2 * 36 / 11)
    assert net("Dy2Fe14B", 17, 31)[0] == pytest.approx(31 - 20)
    value, (low, _), notes = net("DyFe2", 3, 3.3)
    assert value == pytest.approx(10 - 3.3) and low > 4
    assert notes == "the 4f moments oppose the others"


def test_an_unknown_order_reaches_down_to_zero():
    value, (low, _), notes = net("Gd", 1, 0.6, on_3d=False)
    assert value == pytest.approx(7.6) and low == 0 and "order unknown" in notes
    value, (low, _), notes = net("Fe2O3", 5, 10)
    assert value == pytest.approx(10) and low == 0 and "order unknown" in notes


@given(st.floats(0.001, 0.999))
def test_a_series_passes_through_its_compensation_point(share):
    value, (low, high), _ = net(f"Y{1 - share:.6f}Dy{share:.6f}Co5", 6, 7)
    assert value == pytest.approx(abs(7 - 10 * share), abs=1e-4)
    assert 0 <= low <= value < high


def test_what_can_be_magnetic():
    assert can_be_magnetic(
        fractions("Fe", "GdAl2", "UGe2", "K2CuF4", "YTiO3", "SrRuO3", "VI3")
    ).all()
    closed = "Si", "NaCl", "Cu", "Cu2O", "TiO2", "SrTiO3", "V2O5", "LaAl2", "W", "ZnO"
    assert not can_be_magnetic(fractions(*closed)).any()
