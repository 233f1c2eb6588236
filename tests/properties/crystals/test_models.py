"""The six models of a relaxed crystal, as a user meets them."""

import pickle
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from ase.build import bulk, fcc111, molecule
from samples import ROOT, rock_salt, shared, smco5

import orbifield as of
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.learning.model.predicting import predict_together

NAMES = ("formation-energy", "stability", "volume", "band-gap", "bulk-modulus", "shear-modulus")
TYPES = ("rocksalt", "zincblende")
SM_CO = {"Sm2Co17": -0.06, "SmCo3": -0.11, "SmCo2": -0.12, "Sm3Co": -0.10, "SmCo": 0.2}


@pytest.fixture(scope="module")
def models():
    return {name: of.load(name) for name in NAMES}


@pytest.fixture
def phases():
    return pd.DataFrame({"formula": list(SM_CO), "formation_energy": list(SM_CO.values())})


def alloy(**occupancies):
    atoms = bulk("Cu", a=3.8)
    atoms.info["occupancy"] = {"0": occupancies}
    atoms.set_array("spacegroup_kinds", np.zeros(1, int))
    return atoms


@pytest.mark.parametrize("name", NAMES)
def test_the_scale_and_the_company_do_not_matter(models, name):
    cells = [smco5() for _ in range(3)]
    for atoms, factor in zip(cells, (1, 0.7, 1.5), strict=True):
        atoms.set_cell(atoms.cell * factor, scale_atoms=True)
    together = models[name].predict([*cells, rock_salt()]).select_dtypes(float)[:3]
    alone = models[name].predict(cells[0]).select_dtypes(float)
    np.testing.assert_allclose(together, np.tile(alone, (3, 1)), rtol=1e-4, atol=1e-4)


def test_known_crystals(models):
    examples = of.read(ROOT / "examples")
    energies, distances, volumes = (models[n].predict(examples).set_index("id") for n in NAMES[:3])
    elements = ["Ag", "Al", "Co", "Cu", "Fe", "Mg", "Mo", "Na", "Ni", "Pt", "Si", "Ti", "W"]
    assert energies.prediction[elements].abs().max() < 0.04
    assert energies.prediction[["MgO", "NaCl"]].tolist() == pytest.approx([-3.06, -2.1], abs=0.1)
    assert distances.prediction.abs().median() < 0.02
    assert (distances.p_stable[elements] > 0.3).all()
    assert (distances.low[elements] <= 0).all() and (distances.high[elements] >= 0).all()
    assert energies.note.str.contains("in the training data").mean() > 0.8
    np.testing.assert_allclose(volumes.prediction, examples.volumes / examples.n_atoms, rtol=0.1)


def test_a_compound_in_the_wrong_structure_is_unstable(models):
    table = models["stability"].predict([rock_salt(), bulk("MgO", "cesiumchloride", a=2.6)])
    assert table.prediction[1] > 0.3 and table.p_stable[1] < 0.02 and table.p_stable[0] > 0.3


def test_a_system_that_nobody_computed_has_a_hull(models):
    table = models["stability"].predict([bulk("PmTe", kind, a=6.3) for kind in TYPES])
    assert abs(table.prediction[0]) < 0.15 and table.prediction[1] > 0.2
    assert table.p_stable[1] < 0.05


def test_far_below_the_hull_is_doubted(models):
    phases = pd.DataFrame({"formula": ["KCl", "Na"], "formation_energy": [-2.25, 0]})
    cells = [rock_salt(), bulk("KCl", "rocksalt", a=6.3)]
    table = models["stability"].predict(cells, reference=phases)
    assert table.prediction[0] < -2 and table.p_stable[0] <= 0.5
    assert table.note.str.contains("probably missing").tolist() == [True, False]
    found = of.screen(cells, require="stability<0.05", reference=phases).table
    assert found.formula.tolist() == ["KCl", "NaCl"] and found.chance[1] <= 0.5


def test_band_gaps_of_textbook_crystals(models):
    """Published HSE06 gaps: Si 1.15, diamond 5.3 and MgO 6.5 eV."""
    cells = [bulk("Al"), bulk("Fe"), bulk("Si"), bulk("C"), bulk("MgO", "rocksalt", a=4.2)]
    table = models["band-gap"].predict(cells)
    metals, others = table[:2], table[2:]
    assert (metals[["prediction", "low", "pbe"]] == 0).all(axis=None)
    assert metals.p_metal.min() > 0.9 and others.p_metal.max() < 0.2
    assert others.prediction.tolist() == pytest.approx([1.15, 5.3, 6.5], abs=0.6)
    assert (others.pbe < others.prediction - 0.2).all()


def test_a_metallic_salt_gets_a_caution(models):
    cells = [bulk("TiO", "rocksalt", a=4.2), bulk("TiN", "rocksalt", a=4.2), rock_salt()]
    notes = models["band-gap"].predict(cells).note
    assert notes.str.contains("misses the gap").tolist() == [True, False, False]


def test_a_doubtful_gap_is_marked(models):
    table = models["band-gap"].predict(of.read(shared("data/wbm_test.extxyz.xz"))[::20])
    is_marked = table.note.str.contains("may well be a metal")
    assert 0 < is_marked.mean() < 0.05 and table.p_metal[is_marked].between(1 / 3, 0.5).all()
    assert (table.low[is_marked] == 0).all() and (table.prediction[is_marked] > 0).all()


def test_a_screen_knows_that_a_metal_has_no_gap():
    cells = [bulk("Al"), bulk("Si")]
    for wanted, formula in (("band-gap>0", "Si"), ("band-gap<0.1", "Al"), ("band-gap<=0", "Al")):
        found = of.screen(cells, require=wanted).table
        assert found.formula.tolist() == [formula] and found.chance[0] > 0.8


def test_moduli_of_textbook_crystals(models):
    """Against measured values, which DFT tends to fall short of."""
    cells = [bulk("Al"), bulk("Si"), bulk("C"), rock_salt()]
    bulk_, shear = (models[name].predict(cells).prediction.tolist() for name in NAMES[4:])
    assert bulk_ == pytest.approx([76, 98, 443, 25], rel=0.2)
    assert shear[1:] == pytest.approx([66, 535, 15], rel=0.3)  # see the card for aluminium's


@pytest.mark.parametrize("name", NAMES)
def test_no_answer(models, name):
    cells = {
        "too little Ar": bulk("Ar"),
        "too little Cf": bulk("Cf", "fcc", a=5),
        "is a slab": fcc111("Cu", (1, 1, 4), vacuum=8),
        "a slab, or": fcc111("Cu", (1, 1, 4), vacuum=8, periodic=True),
        "mostly vacuum": molecule("CH4", vacuum=5, pbc=True),
    }
    table = models[name].predict([*cells.values(), bulk("Cu")])
    numbers = table.select_dtypes(float)
    assert numbers[:-1].isna().all(axis=None) and numbers[-1:].notna().all(axis=None)
    for cause, note in zip(cells, table.note, strict=False):
        assert note.startswith("no answer: ") and cause in note and ";" not in note
    assert models[name].predict([]).columns.tolist() == table.columns.tolist()


def test_a_trace_of_an_element_changes_little(models):
    for model in models.values():
        pure, doped = model.predict([alloy(Cu=1.0), alloy(Cu=0.999, Au=0.001)]).prediction
        assert doped == pytest.approx(pure, abs=0.01, rel=0.005)
    copper, mixed, gold = (
        models["volume"].predict([alloy(Cu=1.0), alloy(Cu=0.5, Au=0.5), bulk("Au")]).prediction
    )
    assert mixed == pytest.approx((copper + gold) / 2, rel=0.05)  # Vegard's law


def test_the_models_share_one_pass(models):
    with patch.object(BondNetworks, "run", autospec=True, side_effect=BondNetworks.run) as run:
        predict_together(list(models.values()), of.as_structures([smco5()]))
    assert run.call_count == 3  # the others are the hull's, and the small ones of the moduli


@pytest.mark.parametrize("name", NAMES)
def test_contributions_add_up(models, name):
    found, blank = of.explain_predictions(models[name], [smco5(), bulk("Ar")])
    start, end = found.span()
    assert found.contributions.contribution.sum() == pytest.approx(end - start, rel=1e-4, abs=1e-4)
    assert blank.contributions.empty


def test_importance_is_of_hidden_groups(models):
    examples = of.read(ROOT / "examples")
    table = of.group_importance(models["volume"], examples, examples.volumes / examples.n_atoms)
    assert table.group[0] == "composition" and "hidden" in table.attrs["summary"]


def test_a_reference_gives_the_lever_rule(models, phases):
    row = models["stability"].predict(smco5(), reference=phases).iloc[0]
    share = (1 / 6 - 2 / 19) / (1 / 4 - 2 / 19)
    energy = models["formation-energy"].predict(smco5()).prediction[0]
    assert row.prediction == pytest.approx(energy + 0.11 * share + 0.06 * (1 - share))
    assert row.decomposition == "Sm2Co17 (58%) + SmCo3 (42%)"
    assert models["stability"].predict(bulk("Co"), reference=phases).decomposition[0] == "Co"


def test_a_reference_may_be_a_table_or_what_fetch_writes(models, phases, tmp_path):
    phases.loc[len(phases)] = "SmCo7", np.nan
    phases.to_csv(tmp_path / "own.csv", index=False)
    model = models["stability"].with_reference(tmp_path / "own.csv")
    model.save(tmp_path / "exact.orbi")
    for copy in (of.load(tmp_path / "exact.orbi"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(copy.predict(smco5()), model.predict(smco5()))
    fetched = rock_salt()
    fetched.info["formation_energy_per_atom"] = -2.05
    of.write([fetched], tmp_path / "mp.extxyz.gz")
    table = models["stability"].predict(rock_salt(), reference=tmp_path / "mp.extxyz.gz")
    assert table.decomposition[0] == "NaCl" and abs(table.prediction[0]) < 0.1


def test_a_reference_that_lacks_an_element_is_refused(models, phases):
    with pytest.raises(of.StructureError, match="no phase with Cl or Na"):
        models["stability"].predict([smco5(), rock_salt()], reference=phases)


def test_a_reference_with_a_hole_is_noted(models):
    phases = pd.DataFrame({"formula": ["KCl", "Na"], "formation_energy": [-2.25, 0]})
    assert (
        "lack stable phases" in models["stability"].predict(rock_salt(), reference=phases).note[0]
    )


@pytest.mark.parametrize(
    "change",
    [lambda e: 96.5 * e, lambda e: e - 5, lambda e: e + 0.4, lambda e: -e, lambda e: e / 13.6],
)
def test_a_reference_on_another_scale_is_refused(models, change):
    phases = pd.DataFrame({"formula": ["NaCl", "KCl", "MgO"], "e_form": [-2.1, -2.25, -3.05]})
    models["stability"].with_reference(phases)
    with pytest.raises(of.OrbifieldError, match="another scale"):
        models["stability"].with_reference(phases.assign(e_form=change(phases.e_form)))


@pytest.mark.parametrize("shift", [-4.0, 0.2])
def test_a_reference_has_its_elements_at_zero(models, shift):
    phases = pd.DataFrame({"formula": ["Cu", "Ag"], "formation_energy": [shift, shift + 0.1]})
    with pytest.raises(of.OrbifieldError, match="lowest element is Cu"):
        models["stability"].with_reference(phases)


def test_a_reference_needs_energies_and_the_right_model(models, phases):
    with pytest.raises(of.OrbifieldError, match="needs a formation_energy"):
        models["stability"].with_reference(phases.rename(columns={"formation_energy": "E"}))
    with pytest.raises(of.OrbifieldError, match="only the model stability"):
        models["volume"].with_reference(phases)


def test_a_run_does_not_resume_with_another_reference(phases, tmp_path):
    run = [ROOT / "examples" / "SmCo5.cif", f"{tmp_path}/out/", "stability"]
    of.predict_files(*run, reference=phases)
    assert of.predict_files(*run, reference=phases).n_resumed == 1
    with pytest.raises(of.OrbifieldError):
        of.predict_files(*run, reference=phases[1:])


def test_unrelaxed_crystals_of_unseen_systems(models):
    cells = of.read(shared("data/wbm_test.extxyz.xz"))[::10]
    table, true = models["formation-energy"].predict(cells), cells.info["formation_energy"]
    assert np.abs(table.prediction - true).mean() < 0.03
    assert 0.86 < np.mean((table.low <= true) & (true <= table.high)) < 0.94


def test_a_known_formula_gains_no_confidence_from_lying_under_the_hull():
    """Its own ground state is on the hull, so that only shows an error of the hull."""
    known = pd.DataFrame({"formula": ["NaCl"], "formation_energy": [-2.02]})
    salt = bulk("NaCl", "rocksalt", a=5.64)
    under = of.load("stability").predict(salt, reference=known).iloc[0]
    nearer = of.load("stability").predict(salt, reference=known.assign(formation_energy=-2.07))
    assert under.prediction < nearer.prediction[0] < 0
    assert (
        0.8 < under.p_stable == pytest.approx(nearer.p_stable[0], abs=1e-3)
        and under.p_stable < 0.97
    )


def test_the_widest_intervals_are_as_true_as_the_others_and_get_a_caution(models):
    cells = of.read(shared("data/wbm_test.extxyz.xz"))
    table = models["formation-energy"].predict(cells, errors="note")
    table = table.assign(true=cells.info["formation_energy"], width=table.high - table.low)
    widest = table.nlargest(400, "width")
    assert 0.85 < widest.true.between(widest.low, widest.high).mean() < 0.95
    is_unsure = table.note.str.contains("very unsure")
    assert 0.005 < is_unsure.mean() < 0.02 and is_unsure[widest.index[:100]].mean() > 0.9
