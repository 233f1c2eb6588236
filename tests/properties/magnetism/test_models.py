"""The bundled magnetic models against what a physicist knows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ase.build import bulk, fcc111
from ase.spacegroup import crystal
from samples import ROOT, smco5

import orbifield as of
from orbifield.learning.model.domain import SEEN
from orbifield.structures.elements import SPECIES


@pytest.fixture(scope="module")
def magnetization():
    return of.load("magnetization")


def heusler(*symbols):
    sites = [(0.25, 0.25, 0.25), (0.5, 0.5, 0.5), (0, 0, 0)]
    return crystal(symbols, sites, spacegroup=225, cellpar=[5.8] * 3)


def with_rare_earth(symbol):
    atoms = smco5()
    atoms.symbols[0] = symbol
    return atoms


def test_well_known_magnets(magnetization):
    table = magnetization.predict(of.read(ROOT / "examples")).set_index("id")
    measured = {"Fe": 2.2, "Co": 1.8, "Ni": 0.65, "Nd2Fe14B": 1.86, "Cu": 0, "Si": 0, "TiO2": 0}
    np.testing.assert_allclose(table.prediction[list(measured)], [*measured.values()], atol=0.15)
    assert SEEN.text in table.note["Fe"]
    iron = table.loc["Fe"]
    tesla = 4e-7 * np.pi * 9.27401e-24 * iron.muB_per_formula / (iron.volume_per_atom * 1e-30)
    assert iron.prediction == pytest.approx(tesla, rel=1e-5)


def test_ferrimagnets_and_non_magnets(magnetization):
    cells = [with_rare_earth("Gd"), heusler("Fe", "V", "Al"), heusler("Mn", "V", "Al")]
    table = magnetization.predict(cells)
    assert table.muB_per_formula[0] < 2 and abs(table.muB_4f_per_formula[0]) == pytest.approx(7)
    np.testing.assert_allclose(table.muB_per_formula[1:], [0, 2], atol=0.2)


def test_an_antiferromagnet_has_no_magnetization(magnetization):
    row = magnetization.predict(bulk("MnO", "rocksalt", a=4.45)).iloc[0]
    assert row.prediction == row.low == row.muB_per_formula == 0 and row.if_ferromagnetic > 0
    assert "likely an antiferromagnet" in row.note


def test_the_scale_of_a_cell_does_not_matter(magnetization, mixed):
    cell = mixed(smco5(), Co={"Co": 0.7, "Fe": 0.3})
    larger = replace(cell, positions=1.08 * cell.positions, cells=1.08 * cell.cells)
    pd.testing.assert_frame_equal(*map(magnetization.predict, (cell, larger)), atol=0.01)


def test_a_slab_has_site_moments_but_no_magnetization(magnetization):
    slab = fcc111("Ni", (1, 1, 4), vacuum=8.0)
    assert magnetization.predict(slab).note[0].startswith("no answer: it is a slab")
    assert of.load("site-moment").predict(slab).prediction.between(0.3, 1).all()


def test_a_disordered_cell_agrees_with_a_large_random_supercell(magnetization, mixed):
    large = bulk("Fe", cubic=True).repeat(7)
    large.numbers[np.random.default_rng(0).permutation(len(large)) % 2 == 0] = 24
    small, moments = mixed(bulk("Fe"), Fe={"Fe": 0.5, "Cr": 0.5}), of.load("site-moment")
    for model, column in ((magnetization, "if_ferromagnetic"), (moments, "prediction")):
        one, other = (model.predict(cell)[column].mean() for cell in (small, large))
        assert one == pytest.approx(other, abs=0.05)


def test_two_isotopes_on_a_site_have_the_moments_of_one():
    plain = of.as_structures(bulk("H", "fcc", a=2.3))
    isotopes = np.array([[SPECIES["H"], SPECIES["D"]]], plain.species.dtype)
    both = replace(plain, species=isotopes, occupancies=np.full((1, 2), 0.5))
    model = of.load("site-moment")
    expected = model.predict(plain).prediction.to_numpy()[[0, 0]]
    assert model.predict(both).prediction.to_numpy() == pytest.approx(expected, abs=1e-4)


def test_each_element_of_a_mixed_site_has_its_own_moment(mixed):
    cell = mixed(heusler("Co", "Ti", "Si"), Ti={"Ti": 0.5, "Fe": 0.5})
    table = of.load("site-moment").predict(cell)
    moments = table.groupby("element").prediction.mean()
    assert moments["Ti"] < 0.5 and moments["Fe"] > 2.3
    total = moments[["Co", "Ti", "Fe", "Si"]] @ [2, 0.5, 0.5, 1]
    assert table.parallel_spins_muB_per_formula[0] == pytest.approx(total)


@pytest.mark.parametrize("name", ["magnetization", "site-moment"])
def test_explanations_add_up(name, mixed):
    for cell in (with_rare_earth("Dy"), mixed(with_rare_earth("Nd"), Co={"Co": 0.8, "Fe": 0.2})):
        (found,) = of.explain_predictions(name, cell)
        shares = found.contributions
        shares = shares[shares.site == 0] if "site" in shares else shares
        start, end = found.span()
        assert shares.contribution.sum() == pytest.approx(end - start)
        assert shares.group.str.contains("4f").any()


def test_curie_temperatures_need_only_a_formula():
    model = of.load("curie-temperature")
    table = model.predict(["Nd2Fe14B", "SmCo5", "GdAl2", "NaCl"])
    np.testing.assert_allclose(table.prediction[:3], [585, 1000, 170], rtol=0.15)
    assert table.prediction.isna()[3] and table.note[3].startswith("no answer")
    assert SEEN.text in table.note[1]
    assert model.predict(smco5()).prediction[0] == pytest.approx(table.prediction[1])


def test_with_no_model_a_formula_gets_those_that_can_answer(tmp_path):
    (tmp_path / "list.csv").write_text("formula\nFe3Pt\nNaCl\n")
    of.predict_files([tmp_path / "list.csv", ROOT / "examples/Ni.cif"], tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    models = table.groupby("formula").model.agg(set)
    assert all({"magnetic-order", "magnetization", "curie-temperature"} < own for own in models)
