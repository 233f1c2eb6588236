import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbifield.properties.magnetism.valence import find_valences, unpaired_electrons
from orbifield.structures.composition import element_fractions
from orbifield.structures.elements import SPECIES, SYMBOLS
from orbifield.structures.formulas import parse_formulas


def valences(*formulas):
    return find_valences(element_fractions(parse_formulas(list(formulas))[0]))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("Fe3O4", {"Fe": 8 / 3}),
        ("FeTiO3", {"Fe": 2, "Ti": 4}),
        ("La2NiMnO6", {"Ni": 2, "Mn": 4}),
        ("Sr2FeMoO6", {"Fe": 3, "Mo": 5}),
        ("La0.7Sr0.3MnO3", {"Mn": 3.3}),
        ("CuFeO2", {"Cu": 1, "Fe": 3}),
        ("FeSO4", {"Fe": 2, "S": 6}),
        ("KMnO4", {"Mn": 7}),
        ("CuCr2Se4", {"Cu": 1, "Cr": 3}),
    ],
)
def test_known_oxidation_states(formula, expected):
    found = valences(formula)
    charges = {SYMBOLS[z]: charge for z, charge in zip(found.numbers, found.charges, strict=True)}
    assert {symbol: charges[symbol] for symbol in expected} == pytest.approx(expected, abs=1e-3)


_METALS = st.sampled_from(["Ti", "V", "Mn", "Fe", "Cu", "Mo", "Eu", "La", "Sr", "U", "Bi"])


@given(st.dictionaries(_METALS, st.integers(1, 4), min_size=1, max_size=3), st.integers(1, 20))
def test_charges_add_up_to_the_excess_in_any_batch(metals, oxygens):
    formula = "".join(f"{symbol}{n}" for symbol, n in metals.items()) + f"O{oxygens}"
    alone, among = valences(formula), valences("NaCl", formula)
    assert alone.shares @ alone.charges == pytest.approx(alone.excess[0], abs=1e-3)
    np.testing.assert_array_equal(alone.charges, among.charges[2:])


def test_3d_ions_are_high_spin_and_the_others_low_spin():
    numbers = np.array([SPECIES[symbol] for symbol in ("Fe", "Co", "Cu", "Ru", "Ir", "Rh")])
    found = unpaired_electrons(numbers, np.array([3.0, 2, 2, 4, 4, 3]))
    assert found.tolist() == [5, 3, 1, 2, 1, 0]
