"""What counts as a near copy, and what it does to a score."""

from dataclasses import replace

import numpy as np
import pytest
from ase.build import bulk, molecule, mx2
from hypothesis import given
from hypothesis import strategies as st
from samples import random_atoms, shared, smco5
from sklearn.model_selection import KFold

import orbifield as of
from orbifield.learning.data.copies import find_copies, join_groups
from orbifield.structures.building import concatenate


def near(*structures):
    return find_copies(of.as_structures(structures)).near.tolist()


def strained(atoms, *strains):
    atoms = atoms.copy()
    atoms.set_cell(atoms.cell @ np.diag(1 + np.array(strains)), scale_atoms=True)
    return atoms


def doped(structures, share, number=78):
    """With a share of each structure's first element replaced; by vacancies if `number` is 0."""
    batch = of.as_structures(structures)
    chosen = batch.numbers == batch.numbers[batch.offsets[:-1]][batch.owners]
    species = np.column_stack([batch.species, chosen * number * (share > 0)])
    occupancies = np.column_stack([1 - share * chosen, share * (species[:, 1] > 0)])
    return replace(batch, species=species, occupancies=occupancies)


@given(seed=st.integers(0, 99), scale=st.floats(-0.04, 0.04), strain=st.floats(-0.015, 0.015))
def test_strained_shaken_and_doped_cells_are_near_copies(seed, scale, strain):
    parent = random_atoms(seed, 4)
    shaken = strained(parent, scale, scale, scale).repeat((2, 1, 1))[::-1]
    shaken.rattle(0.01, seed)
    others = [strained(parent, 0, 0, strain), doped(parent, 0.02), doped(parent, 0.03, 0)]
    groups = near(parent, shaken, *others, random_atoms(seed + 4, 4))
    assert len(set(groups[:-1])) == 1 and groups[-1] != groups[0]


def test_one_atom_replaced_in_a_supercell_is_a_doping():
    supercell = bulk("Si").repeat(3)
    supercell.symbols[5] = "P"
    assert near(bulk("Si"), supercell, doped(bulk("Si"), 0.01, 5)) == [0, 0, 0]


def test_the_width_of_a_vacuum_makes_no_new_sheet():
    sheets = [mx2(vacuum=10), mx2(vacuum=15), mx2(kind="1T", vacuum=10)]
    for sheet in sheets:
        sheet.pbc = True
    copies = find_copies(of.as_structures(sheets))
    assert copies.exact[0] == copies.exact[1] and copies.near[0] != copies.near[2]


def test_polymorphs_and_isomers_are_not_copies():
    metals = [bulk("Co", "fcc", a=3.54), bulk("Co", "hcp", a=2.503), bulk("Co", "bcc", a=2.81)]
    salts = [bulk("ZnS", kind, a=5.41) for kind in ("zincblende", "rocksalt", "cesiumchloride")]
    salts.append(bulk("ZnS", "wurtzite", a=3.825, c=6.247))
    names = ["CH3CH2OH", "CH3OCH3", "trans-butane", "isobutane", "C2H2", "C6H6"]
    assert len(set(near(*metals, *salts, *map(molecule, names)))) == 13


def test_the_ends_of_a_solid_solution_are_not_copies():
    series = [doped(smco5(), share, 39) for share in np.linspace(0, 0.99, 34)]
    groups = near(*series)
    assert groups[0] == groups[1] != groups[-1]
    assert len(set(near("Ca5P3O12F", "Ca5P3O12Cl", "Nd2Fe14B", "Nd2Fe14C"))) == 4


def test_a_doping_series_of_formulas_stays_with_its_structures():
    groups = near("La2CuO4", "La1.85Sr0.15CuO4", "La1.9Ba0.1CuO4", "SmCo5", smco5(), "Sm2Co7")
    assert len(set(groups[:3])) == 1 and groups[3] == groups[4] and len(set(groups)) == 3


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=12))
def test_joined_groups_equal_a_plain_closure(pairs):
    linked = np.array([[a == c or b == d for c, d in pairs] for a, b in pairs])
    closure = np.linalg.matrix_power(linked.astype(float), 12) > 0
    joined = join_groups(*np.array(pairs).T)
    np.testing.assert_array_equal(joined[:, None] == joined, closure)


def test_one_compounds_series_goes_on_with_a_warning(caplog):
    series = [bulk("Fe", a=a) for a in np.linspace(2.7, 3.0, 20)]
    model = of.train(series, np.linspace(-1, 1, 20) ** 2, "ofm-krr")
    assert model.scores["r2"] > 0.9 and model.scores["n_groups"] == 20
    assert "say nothing of other compounds" in caplog.text


def test_given_splits_that_part_near_copies_get_a_warning(caplog):
    crystals = [strained(random_atoms(seed, 3), e, e, e) for e in (0, 0.01) for seed in range(8)]
    evaluation = of.evaluate(crystals, np.arange(16.0), "ofm-tree", cv=KFold(2))
    assert (
        "separate 100% of the test rows" in evaluation.caveat and evaluation.caveat in caplog.text
    )
    assert "16 structures in 8 groups" in of.evaluate(crystals, np.arange(16.0), "ofm-tree").heading


@pytest.mark.parametrize(
    ("change", "group_by"), [("strain", None), ("doping", None), ("doping", "system")]
)
def test_the_printed_error_holds_for_fresh_crystals(change, group_by):
    crystals = of.read(shared("data/matbench_phonons.extxyz.gz"))
    crystals = crystals[np.random.default_rng(0).permutation(len(crystals))]
    parents, fresh = crystals[:30], crystals[30:330]
    copies = [
        doped(parents, 0.01 * step)
        if change == "doping"
        else replace(parents, positions=parents.positions * factor, cells=parents.cells * factor)
        for step, factor in enumerate((0.996, 1, 1.004))
    ]
    y = np.outer([1.01, 1, 0.99], parents.info["last_phdos_peak"]).ravel()
    model = of.train(concatenate(copies), y, group_by=group_by)
    table, true = model.predict(fresh), fresh.info["last_phdos_peak"]
    assert model.scores["mae"] > 0.5 * np.abs(table.prediction - true).mean()
    assert ((table.low <= true) & (true <= table.high)).mean() >= 0.75
