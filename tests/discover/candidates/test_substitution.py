"""Replacements, their names, duplicates, and requests that are refused."""

from itertools import product

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, make_supercell
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import random_atoms, smco5, water

import orbifield as of
from orbifield.discover.candidates import series, substitution
from orbifield.structures.composition import composition_keys, formulas


def test_rules_combine_and_apply_where_they_can(make, example):
    rules = ["Sm,Nd=Y,La,Ce,Zr,Ca", "Co,Fe=Fe,Co,Mn,Ni"]
    found = make(example("SmCo5", "Nd2Fe14B"), rules, fraction=[0.25, 0.5, 1])
    assert len(found) == len(set(found.ids)) == 2 * (1 + 5 * 3) * (1 + 3 * 3)
    one = found["SmCo5_Sm-Y0.25_Co-Fe"]
    assert formulas(one).tolist() == ["Sm0.75Y0.25Fe5"]
    assert {key: values[0] for key, values in one.info.items()} == {
        "parent": "SmCo5",
        "change": "Sm→Y 0.25; Co→Fe",
    }
    assert found["Nd2Fe14B"].info["change"].tolist() == ["none"]


def test_the_parent_comes_only_on_request_and_without_its_labels(make):
    parent = smco5()
    parent.info["energy"] = -1.0
    parent.set_initial_magnetic_moments([1] * 6)
    assert formulas(make(parent, {"Sm": ["Y"]})).tolist() == ["YCo5"]
    for found in make(parent, "Sm=Sm,Y"), make(parent, "Sm=Y", fraction="0,100%"):
        assert formulas(found).tolist() == ["SmCo5", "YCo5"]
        assert (list(found.info), found.arrays) == (["parent", "change"], {})


@pytest.mark.parametrize("site", ["Co@2c", "Co(2c)", "Co (2c)", "co:c", "Co@1", "3d@2c"])
def test_one_site(make, example, site):
    found = make(example("SmCo5"), f"{site}=Fe")
    assert found.numbers.tolist() == [62, 26, 26, 27, 27, 27]
    assert (found.ids[0], found.info["change"][0]) == ("SmCo5_Co@2c-Fe", "Co(2c)→Fe")


def test_sites_that_share_a_wyckoff_letter(make, example):
    parent = example("Nd2Fe14B")
    assert formulas(make(parent, "Fe@16k=Co")).tolist() == ["Nd2Fe6Co8B"]
    found = make(parent, "Fe@16k1,Fe@16k2=Co")
    assert formulas(found).tolist() == ["Nd2Fe10Co4B", "Nd2Fe10Co4B", "Nd2Fe6Co8B"]
    neodymium = make(parent, "Nd@4f=Y").to_ase()[0]
    assert neodymium.get_scaled_positions()[0] == pytest.approx([0.266, 0.266, 0])
    assert neodymium[0].symbol == "Y"


def test_two_rules_for_one_element_dope_it_twice(make):
    found = make(smco5(), ["Co=Fe", "Co=Cu"], fraction=[0.2, 1])
    expected = {"SmFeCo4", "SmFe5", "SmCo4Cu", "SmCu5", "SmFeCo3Cu"}
    assert sorted(formulas(found)) == sorted(expected)


def test_a_disordered_parent_loses_a_share_of_its_own_amount(make):
    alloy = make(smco5(), "Co=Fe", fraction=0.4)
    found = make(alloy, "Fe=Co,Ni,vacancy", fraction=[0.5, 1])
    expected = ["SmFeCo4", "SmCo5", "SmFeCo3Ni", "SmCo3Ni2", "SmFeCo3", "SmCo3"]
    assert formulas(found).tolist() == expected
    assert found.is_disordered.tolist() == [True, False, True, True, True, True]
    assert (np.diff(found.occupancies, axis=1) <= 0).all()


def test_families_formulas_and_molecules(make):
    assert len(make("SmCo5", "rare-earths=lanthanides")) == 14  # all but Pm
    found = make(["Nd2Fe14B", "Nd4Co28B2"], "Fe,Co=Co,Ni", fraction=0.5)
    assert found.is_formula.all()
    assert formulas(found).tolist() == ["Nd2Fe7Co7B", "Nd2Fe7Ni7B", "Nd4Co28B2", "Nd4Co14Ni14B2"]
    molecules = of.substitute([water(), water()], "O=S")
    assert molecules.positions == pytest.approx(water().positions)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(["Fe", "O", "Sm", "Ni"]), min_size=1, max_size=3, unique=True),
    st.lists(st.sampled_from([0.1, 0.25, 0.75, 1.0]), min_size=1, max_size=3, unique=True),
)
def test_against_plain_loops(new, fractions):
    parent = random_atoms(0, 5, elements=("Fe", "O", "Sm"))
    rules = {"Fe": [*new, "Fe"], "O": new}
    found = of.substitute(parent, rules, fraction=fractions, keep_volume=True)
    expected = set()
    for picks in product(product([None, *new], fractions), repeat=2):
        changes = dict(zip(rules, picks, strict=True))
        sites = []
        for symbol in parent.symbols:
            other, share = changes.get(symbol, (None, 0))
            mix = (
                {symbol: 1 - share} | {other: share} if other not in (None, symbol) else {symbol: 1}
            )
            sites.append("".join(f"{s}{x:g}" for s, x in sorted(mix.items()) if x))
        expected.add(tuple(sites))
    keys = [composition_keys(of.as_structures(["".join(sites)]))[0] for sites in expected]
    assert sorted(composition_keys(found)) == sorted(keys)


def test_duplicates_across_parents_in_other_cells(make):
    other = make_supercell(smco5(), [[1, 1, 0], [0, 2, 0], [1, 0, 1]])[::-1]
    other.symbols[other.symbols == "Sm"] = "Y"
    other.set_cell(other.cell * [0.97, 0.97, 0.99], scale_atoms=True)
    other.translate([0.3, 1.1, 0.2])
    other.rotate(31, (1, 2, 3), rotate_cell=True)
    found = make([smco5(), other], "Sm,Y=La,Sm,Y", fraction="0.25,0.75,1")
    assert len(found) == len(set(composition_keys(found))) == 9


def test_duplicates_by_swapping_sublattices_or_losing_them(make):
    salts = make(bulk("NaCl", "rocksalt", a=5.6), "Na,Cl=Ti,N")
    assert sorted(formulas(salts)) == ["N", "NCl", "NaN", "NaTi", "Ti", "TiCl", "TiN"]
    b2 = Atoms("FeCo", scaled_positions=[(0, 0, 0), (0.5, 0.5, 0.5)], cell=[2.85] * 3, pbc=True)
    found = make([bulk("Cr"), b2], "Cr,Co=Fe")
    assert found.info["parent"].tolist() == ["0"]


def test_polymorphs_are_no_duplicates(make):
    parents = [bulk("Ni"), bulk("Ni", "hcp", a=2.49), bulk("Ni", "bcc", a=2.8)]
    parents += [bulk("Ni", "hcp", a=2.49, covera=1.9)]
    assert len(make(parents, "Ni=Co")) == 4


def test_parents_with_one_id_give_distinct_ids(make):
    parents = [bulk("Ni"), bulk("Ni", "bcc", a=2.8)]
    for atoms in parents:
        atoms.info["id"] = "Ni"
    assert make(parents, "Ni=Co").ids.tolist() == ["Ni~1_Ni-Co", "Ni~2_Ni-Co"]


@pytest.mark.parametrize("orderings", [False, True])
def test_the_size_of_chunks_does_not_matter(make, monkeypatch, orderings):
    def run():
        rules = ["Sm=Y,Co", "Co@2c=Sm,Y"]
        return make(smco5(), rules, fraction="1/2,1", orderings=orderings)

    whole = run()
    monkeypatch.setattr(series, "CHUNK_MIXES", 5)
    for module in series, substitution:
        monkeypatch.setattr(module, "CHUNK_SITES", 100)
    cut = run()
    assert cut.ids.tolist() == whole.ids.tolist()
    assert np.array_equal(cut.species, whole.species)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"replace": "Sm=Yy"}, "unknown element 'Yy'"),
        ({"replace": "Sm,Nd=Y"}, "no parent has Nd. Their elements are Co, Sm"),
        ({"replace": "actinides=Y"}, "no parent has actinides"),
        ({"replace": "Sm"}, "write it as Sm=Y,Ce"),
        ({"replace": "Sm="}, "write it as Sm=Y,Ce"),
        ({"replace": "Co2=Fe"}, "write Co@2"),
        ({"replace": "Co@4f=Fe"}, r"Co@1 = Co@2c at \(0.333, 0.667, 0\)\n  Co@2 = Co@3g"),
        ({"replace": "Sm=Y", "fraction": 25}, "fraction '25'"),
        ({"replace": "Sm=Y", "fraction": "1/0"}, "fraction '1/0'"),
        ({"replace": "Sm=Y", "fraction": np.nan}, "fraction 'nan'"),
        ({"replace": "Sm=Y", "fraction": 0}, "above 0"),
        ({"replace": ["Sm=lanthanides", "Co=transition-metals"] * 4}, "past the limit of 20,0"),
        ({"replace": ["Sm=3d"] * 400}, r"over 10\^416"),
        ({"insert": "vacancy"}, "cannot be inserted"),
        ({"insert": "N", "holes": 0}, "holes must be"),
        ({"replace": "Sm=Y", "max_cells": 65}, "up to 64"),
        ({}, "nothing to do"),
    ],
)
def test_bad_requests(make, arguments, message):
    with pytest.raises(of.OrbifieldError, match=message):
        make(smco5(), **arguments)


def test_too_many_orderings_or_sites_to_hold(make, monkeypatch):
    with pytest.raises(of.OrbifieldError, match="orderings are past the limit of 1,000,000"):
        make(random_atoms(0, 27, elements=["Fe"]), "Fe=Co", fraction="13/27", orderings=True)
    monkeypatch.setattr(substitution, "MAX_SITES_HELD", 11)
    with pytest.raises(of.OrbifieldError, match="substitute_files"):
        make(smco5(), "Sm=Y,La")


def test_a_bad_parent_raises_or_is_left_out(make):
    bad, failures = smco5(), []
    bad.positions[1] = bad.positions[0]
    with pytest.raises(of.StructureError, match="overlap"):
        make([bad, smco5()], "Sm=Y")
    assert len(make([bad, smco5()], "Sm=Y", on_failure=failures.append)) == len(failures) == 1
