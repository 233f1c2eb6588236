"""Prices, densities, symmetry and the like, against ASE and against what a chemist knows."""

import numpy as np
import pandas as pd
import pytest
from ase.data import atomic_masses, atomic_numbers
from hypothesis import given
from hypothesis import strategies as st
from samples import ROOT

import orbifield as of
from orbifield.structures.composition import formulas


@pytest.fixture(scope="module")
def examples():
    return of.read(ROOT / "examples")


def listed(candidates, **wishes):
    return of.screen(candidates, **wishes).table.set_index("id")


def test_densities_agree_with_ase(examples):
    found = listed(examples, minimize="density")["density"]
    expected = [1.66054 * a.get_masses().sum() / a.get_volume() for a in examples.to_ase()]
    np.testing.assert_allclose(found[examples.ids], expected, rtol=2e-3)
    assert found.is_monotonic_increasing


@given(st.dictionaries(st.sampled_from(["Nd", "Fe", "B", "Pt"]), st.integers(1, 9), min_size=1))
def test_a_price_is_the_mean_by_mass(amounts):
    numbers = [atomic_numbers[symbol] for symbol in amounts]
    masses = atomic_masses[numbers] * list(amounts.values())
    formula = "".join(f"{symbol}{n}" for symbol, n in amounts.items())
    (row,) = listed([formula], minimize=["price", "fraction:rare-earths"]).to_dict("records")
    expected = np.average(of.element_property("price")[numbers], weights=masses)
    assert row["price"] == pytest.approx(expected, rel=1e-3) and "price_low" not in row
    share = amounts.get("Nd", 0) / sum(amounts.values())
    assert row["fraction:rare-earths"] == pytest.approx(share)


def test_a_missing_risk_is_no_low_risk():
    found = of.screen(["Fe2O3", "Si", "SmCo5", "ZnTe"], require="supply-risk<7")
    assert set(found.table["id"]) == {"Fe2O3", "Si"} and found.funnel["no_answer"].sum() == 1


def test_without_leaves_out_elements_and_families():
    names = ["CsSnI3", "CsPbI3", "TlSnI3", "TcB2", "PmN", "Cs0.99Pb0.01I", "YN"]
    found = of.screen(names, without=["Pb", "toxic"], minimize="price")
    assert set(found.table["id"]) == {"CsSnI3", "YN"} and "without" not in found.table
    assert found.funnel["step"][1] == "without Pb, toxic"
    assert listed(names, without="rare-earths,I").index.tolist() == ["TcB2"]
    assert len(listed(names, require="fraction:Pb=0")) == len(names) - 2
    with pytest.raises(of.OrbifieldError, match="unknown element 'poison'"):
        of.screen(names, without="poison")


def test_crystal_systems(examples):
    uniaxial = listed(examples, require="symmetry=uniaxial")["symmetry"].to_dict()
    assert uniaxial.items() >= {"SmCo5": "hexagonal", "Nd2Fe14B": "tetragonal"}.items()
    cubic = listed(examples, require="symmetry=Cubic")
    assert {"Fe", "NaCl", "UFe2"} <= set(cubic.index) and len(cubic) + len(uniaxial) == len(
        examples
    )
    assert listed(examples, maximize="symmetry:uniaxial").index[0] in uniaxial


def test_charge_balance():
    balanced = ["NaCl", "Fe3O4", "LiFePO4", "GaAs", "Si", "Ni3Al", "CH3NH3PbI3", "La0.7Sr0.3MnO3"]
    others = ["NaCl2", "MgO2", "CsTiO", "KSrO3", "Cs2AgPbI9"]
    for require in ("charge-balanced", "charge-balanced=true"):
        assert set(listed(balanced + others, require=require).index) == set(balanced)


def test_cheap_tests_cut_first(examples):
    wishes = ["stability<9", "symmetry=uniaxial", "price<30"]
    steps = of.screen(examples, require=wishes, top=1).funnel
    assert steps["step"].tolist()[1:4] == ["price < 30", "symmetry = uniaxial", "stability < 9"]
    assert steps["left"].iloc[-1] == 1 and steps["cut"].sum() == len(examples) - 1


def test_families_bring_in_no_radioactive_element_unless_it_is_named():
    def made(new):
        return " ".join(formulas(of.substitute("SmB2", {"Sm": new})))

    assert "Pm" not in made("rare-earths") and "Tc" not in made("4d") and "Mo" in made("4d")
    assert "Pm" in made("rare-earths,Pm") and "Pu" in made("actinides")


def test_a_reference_says_what_was_observed(examples):
    known = pd.DataFrame(
        {
            "formula": ["Sm2Co17", "SmCo3", "SmCo5", "Co"],
            "formation_energy": [-0.06, -0.11, -0.05, 0],
            "theoretical": [False, False, False, True],
        }
    )
    rows = [examples[["SmCo5", "Co"]], of.substitute(examples["SmCo5"], {"Co": "Sm"})]
    found = listed(rows, minimize="stability", reference=known)["observed"]
    assert found["SmCo5"] and not found["Co"] and found.isna().sum() == 1


def test_each_row_says_why_it_is_there():
    table = listed(["FePt", "FeCo", "FeAl"], minimize="price", require="fraction:Fe>0.1")
    assert table["why"]["FeAl"].startswith("The lowest price of the list")
    assert table["why"]["FePt"].startswith("The 3rd lowest price")


def test_the_symmetry_of_a_formula_is_no_surer_than_its_structure():
    found = of.screen(["NaCl", "FeO"], require="symmetry=cubic")
    chances = found.table.set_index("id")["chance"]
    assert chances["NaCl"] > 0.9 and chances["FeO"] < 0.6
    assert found.table["structure"].str.contains("225").all() and found.structures.is_bulk.all()
    assert of.screen(found.structures, require="symmetry=cubic").table["chance"].eq(1).all()
