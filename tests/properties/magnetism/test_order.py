"""`magnetic-order`, and that the other magnetic models agree with it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ase.build import bulk, fcc111
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import ROOT, smco5

import orbifield as of
from orbifield.learning.model.stand_ins import PROPOSED

CHANCES = ["p_AFM", "p_FM", "p_NM"]
STEEL = {"Fe": 0.7, "Cr": 0.19, "Ni": 0.11}


@pytest.fixture(scope="module")
def examples():
    return of.read(ROOT / "examples")


def predict(name, structures):
    return of.load(name).predict(structures)


@pytest.mark.parametrize(
    ("order", "formulas"),
    [
        ("FM", "Fe Co Ni Gd Fe3O4 CrO2 EuO Y3Fe5O12 La0.7Sr0.3MnO3"),
        ("AFM", "Fe2O3 NiO MnO LaMnO3 UO2"),
        ("NM", "Cu NaCl TiN Si SrTiO3 NiAl"),
    ],
)
def test_well_known_orders_from_the_formula(order, formulas):
    table = predict("magnetic-order", formulas.split())
    assert table.prediction.tolist() == [order] * len(table)
    np.testing.assert_allclose(table[CHANCES].sum(axis=1), 1)


def test_the_lattice_decides_for_an_iron_alloy(mixed):
    cells = [mixed(bulk("Fe", lattice, a=3.0), Fe=STEEL) for lattice in ("bcc", "fcc")]
    assert [predict("magnetic-order", cell).prediction[0] == "FM" for cell in cells] == [
        True,
        False,
    ]
    assert predict("magnetization", cells[1]).prediction[0] == 0
    permalloy = mixed(bulk("Ni"), Ni={"Ni": 0.8, "Fe": 0.2})
    assert predict("magnetic-order", permalloy).prediction[0] == "FM"
    steels = predict("magnetic-order", ["Fe70Cr19Ni11", "Fe83Cr17"])
    assert (steels.prediction == "FM").tolist() == [False, True]


def test_an_austenitic_steel_gets_no_neel_point():
    table = predict("ordering-temperature", ["Fe70Cr19Ni11", "Fe83Cr17", "Mn3Ir"])
    assert table.prediction.isna().tolist() == [True, False, False]
    assert "austenitic" in table.note[0]


def test_a_compound_with_a_rare_earth_is_no_close_packed_alloy():
    notes = predict("magnetic-order", ["ErMn4Fe8", "Mn4Fe8"]).note
    assert ["close-packed" in note for note in notes] == [False, True]


def test_holes_destroy_the_order_of_a_copper_oxide():
    doped = ["YBa2Cu3O7", "La1.85Sr0.15CuO4", "NaCuO2"]
    others = ["YBa2Cu3O6", "La1.98Sr0.02CuO4", "CuO", "Cu2V2O7", "YBaCuFeO5.2", "CuS", "NaCl"]
    table = predict("magnetic-order", doped + others)
    assert table.note.str.contains("by rule").tolist() == [True] * 3 + [False] * 7
    assert table.prediction[:6].tolist() == ["NM"] * 3 + ["AFM"] * 3
    np.testing.assert_allclose(table[CHANCES].sum(axis=1), 1)
    assert predict("ordering-temperature", doped).prediction.isna().all()


def test_a_few_magnetic_ions_in_an_insulator_do_not_order():
    dilute = ["Al1.99Cr0.01O3", "Y2.97Nd0.03Al5O12", "Zn0.95Co0.05O", "Sr0.9La0.1TiO3"]
    others = ["Mg0.5Ni0.5O", "La2Cu0.99Ni0.01O4", "Ga0.95Mn0.05As", "Pd0.99Fe0.01"]
    table = predict("magnetic-order", dilute + others)
    assert table.note.str.contains("too dilute").tolist() == [True] * 4 + [False] * 4
    assert table.prediction.tolist() == ["NM"] * 4 + ["AFM", "AFM", "FM", "FM"]


def test_all_models_tell_one_story(examples):
    order, net, curie, either, uranium = (
        predict(name, examples)
        for name in (
            "magnetic-order",
            "magnetization",
            "curie-temperature",
            "ordering-temperature",
            "uranium-order",
        )
    )
    is_fm, has_uranium = order.prediction == "FM", uranium.prediction.notna()
    assert set(order.prediction) == {"FM", "AFM", "NM"}
    assert ((net.prediction > 0) == is_fm).all() and (curie.prediction.notna() == is_fm).all()
    assert (either.prediction.isna() == (order.prediction == "NM")).all()
    assert either.prediction[is_fm].equals(curie.prediction[is_fm])
    assert net.p_FM.equals(order.p_FM) and curie.p_FM.equals(order.p_FM)
    np.testing.assert_array_equal(
        uranium[["p_AFM", "p_FM", "p_PM"]][has_uranium], order[CHANCES][has_uranium]
    )


_ELEMENTS = st.sampled_from(["Mn", "Fe", "Ni", "Cu", "Gd", "Ce", "U", "Si", "O", "Te", "Ru"])


@settings(max_examples=15, deadline=None)
@given(st.dictionaries(_ELEMENTS, st.integers(1, 6), min_size=1, max_size=4))
def test_the_interval_spans_every_order_that_is_not_ruled_out(amounts):
    formula = "".join(f"{symbol}{n}" for symbol, n in amounts.items())
    order, row = (
        predict(name, formula).iloc[0] for name in ("magnetic-order", "ordering-temperature")
    )
    is_blank = order.prediction == "NM" or "austenitic" in row.note
    assert np.isnan(row.prediction) == is_blank
    if not is_blank:
        points = [row.if_antiferromagnetic, row.if_ferromagnetic, 0]
        assert all(
            row.low <= t <= row.high
            for t, p in zip(points, order[CHANCES], strict=True)
            if p > 0.05
        )


def test_neel_points():
    table = predict("ordering-temperature", ["NiO", "MnO", "LaFeO3"])
    assert table.prediction.rank().tolist() == [2, 1, 3]  # as 523, 120 and 740 K do
    assert table.note.str.contains("a Néel point").all()


def test_a_slab_and_a_proposed_cell_are_read_as_their_formula():
    proposed = replace(of.as_structures(bulk("Fe", "fcc", a=3.6)), info={PROPOSED: np.ones(1)})
    cells = ["Fe", fcc111("Fe", (1, 1, 3), a=3.6, vacuum=8.0, periodic=True), proposed]
    chances = pd.concat(predict("magnetic-order", cell)[CHANCES] for cell in cells)
    assert len(chances.drop_duplicates()) == 1


def test_formulas_and_crystals_in_one_batch():
    rows = ["NiO", smco5(), "Cu", bulk("Fe", "fcc", a=3.6)]
    alone = pd.concat(predict("magnetic-order", row) for row in rows)
    np.testing.assert_allclose(predict("magnetic-order", rows)[CHANCES], alone[CHANCES], atol=1e-3)


def test_hexavalent_uranium_has_no_order_in_either_model():
    assert (
        predict("magnetic-order", "BaUO4").p_NM[0] == predict("uranium-order", "BaUO4").p_PM[0] == 1
    )


@pytest.mark.parametrize("name", ["magnetic-order", "ordering-temperature", "curie-temperature"])
@pytest.mark.parametrize("compound", ["Fe3O4", smco5()], ids=["formula", "crystal"])
def test_explanations_add_up(name, compound):
    (found,) = of.explain_predictions(name, compound)
    start, end = found.span()
    assert found.contributions.contribution.sum() == pytest.approx(end - start)
    assert len(found.contributions) > 1 and str(found)


def test_the_steps_of_the_trees_add_up_to_their_answer(examples):
    model = of.load("magnetic-order")
    features = model.featurizer.describe(
        of.as_structures([*examples.to_ase(), bulk("Fe", "fcc", a=3.6), "NiO"]), None
    )[0]
    (trees,) = model.ensemble.members
    start, steps = trees.contributions(features.table)
    np.testing.assert_allclose(start + steps.sum(axis=1), trees.ask(features, 3)[0], atol=1e-5)


def test_a_screen_counts_the_chance_of_being_a_ferromagnet(examples):
    found = of.screen(
        examples, require=["magnetization>0.01", "curie-temperature>1"], maximize="magnetization"
    ).table
    assert len(found) >= 5 and "UO2" not in set(found.formula)
    assert (found.chance <= found.p_FM + 1e-9).all() and found.chance.min() > 0.5
    assert {"magnetization_if_ferromagnetic", "curie-temperature_if_ferromagnetic"} < set(found)


def test_a_saved_copy_is_whole(tmp_path):
    of.load("ordering-temperature").save(tmp_path / "copy.orbi")
    tables = (
        predict(model, [smco5(), "NiO"])
        for model in ("ordering-temperature", tmp_path / "copy.orbi")
    )
    pd.testing.assert_frame_equal(*tables)


def test_a_screen_counts_the_chance_of_a_ferromagnet_once():
    cells = of.read(ROOT / "examples")
    sure_if_so = ["magnetization>0.001", "curie-temperature>1", "magnetic-order=FM"]
    found = of.screen(cells, require=sure_if_so).table
    assert (found.chance <= found.p_FM + 1e-9).all()
    assert (found.chance > found.p_FM**2).sum() >= 3


def test_a_learned_order_is_surer_than_that_of_a_trace_away():
    """The trees cannot tell the two apart. Uranium's labels are too doubtful for this."""
    learned, beside = (
        predict("magnetic-order", each)["confidence"]
        for each in (["Fe", "NiO", "UO2"], ["Fe0.999Co0.001", "Ni0.999Co0.001O", "U0.999Np0.001O2"])
    )
    assert (1 - learned[:2] < (1 - beside[:2]) / 2).all()
    assert learned[2] == pytest.approx(beside[2], abs=0.02)
    assert predict("curie-temperature", "Fe")["low"][0] > 0
