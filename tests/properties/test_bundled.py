"""The bundled models against what a physicist knows."""

import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from ase.build import bulk
from ase.spacegroup import crystal
from samples import ROOT, shared, water

import orbifield as of
from orbifield.learning.bundled import bundled_path
from orbifield.learning.model.predicting import predict_together
from orbifield.properties import bond_features
from orbifield.properties.catalogue import BUNDLED
from orbifield.properties.magnetism.order.uranium import is_hexavalent
from orbifield.structures.building import concatenate
from orbifield.structures.composition import formulas


@pytest.fixture(scope="module")
def examples():
    return of.read(ROOT / "examples")


@pytest.fixture(scope="module")
def moments(examples):
    return of.load("site-moment").predict(examples)


@pytest.mark.parametrize("name", BUNDLED)
def test_small_and_without_training_rows(name):
    model = of.load(name)
    assert bundled_path(name).stat().st_size <= 5e6
    assert model.examples is None and all(
        m.reference_rows() is None for m in model.ensemble.members
    )


@pytest.mark.parametrize(
    ("name", "element", "low", "high"),
    [
        ("Fe", "Fe", 2.05, 2.35),
        ("Co", "Co", 1.45, 1.75),
        ("Ni", "Ni", 0.45, 0.75),
        ("SmCo5", "Co", 1.3, 1.7),
        ("Nd2Fe14B", "Fe", 2.0, 2.9),
        *(
            (name, element, 0, 0.3)
            for name, element in (("Cu", "Cu"), ("TiO2", "Ti"), ("Si", "Si"))
        ),
    ],
)
def test_well_known_moments(moments, name, element, low, high):
    found = moments.prediction[(moments.id == name) & (moments.element == element)]
    assert len(found) and found.between(low, high).all()


def test_moments_come_with_their_caveats(moments):
    assert moments.quantity.str.contains("collinear DFT spin moment").all()
    ions = moments[moments.element == "Nd"]
    assert np.allclose(ions.prediction, 36 / 11) and ions.note.str.contains("free ion").all()
    assert moments.note[moments.element == "U"].str.contains("spin only").all()
    iron = moments[moments.id == "Fe"].iloc[0]
    assert iron.parallel_spins_muB_per_formula == pytest.approx(iron.prediction)
    tesla = 4e-7 * np.pi * 9.27401e-24 * 2 * iron.prediction / 2.8665e-10**3
    assert iron.parallel_spins_tesla == pytest.approx(tesla, rel=1e-5)
    assert 6.5 < of.load("site-moment").predict(bulk("Gd")).prediction[0] < 7.7


@pytest.mark.parametrize("name", BUNDLED)
def test_any_cell_gives_the_same_prediction(name):
    small = bulk("UN", "rocksalt", a=4.889)
    large = bulk("UN", "rocksalt", a=4.889, cubic=True).repeat((1, 3, 2))
    large.rotate(40, (1, 1, 0), rotate_cell=True)
    one, other = (
        of.load(name).predict(atoms).select_dtypes(float).to_numpy()[0] for atoms in (small, large)
    )
    np.testing.assert_allclose(one, other, 1e-5, 1e-4)  # the networks run in single precision


def test_uranium_order_answers_only_for_uranium(examples):
    table = of.load("uranium-order").predict(examples)
    assert table.id[table.prediction.notna()].tolist() == ["UFe2", "UN", "UO2"]
    assert table.note[table.prediction.isna()].str.contains("not a uranium compound").all()
    assert (
        table.quantity.str.contains("model-labelled").all()
        and not table.note.str.contains("U\\(VI").any()
    )


def test_the_answer_for_hexavalent_uranium_agrees_with_its_note():
    sites = [(0.25, 0.25, 0.25), (0.5, 0.5, 0.5), (0, 0, 0), (0.24, 0, 0)]
    salts = [
        crystal(["Ba", metal, "U", "O"], sites, spacegroup=225, cellpar=[8.4] * 3)
        for metal in ("Mg", "Ni")
    ]
    table = of.load("uranium-order").predict(salts)
    assert table.note.str.contains(r"likely U\(VI\)").all()
    assert table.loc[0, ["prediction", "p_AFM", "p_FM", "p_PM"]].tolist() == ["PM", 0, 0, 1]
    assert table.loc[1, ["prediction", "p_PM", "confidence"]].isna().all()
    by_rule, blank = of.explain_predictions("uranium-order", salts)
    start, end = by_rule.span()
    assert by_rule.contributions.contribution.sum() == pytest.approx(end - start)
    assert blank.contributions.empty


def test_hexavalent_uranium_in_real_compounds():
    structures = of.read(
        [shared(f"data/uranium_{part}.extxyz.gz") for part in ("order", "unlabelled")]
    )
    marked = dict(zip(formulas(structures), is_hexavalent(structures), strict=True))
    assert all(marked[name] for name in ("UF6", "BaUO4", "UO3", "UCl6", "Na2UO4"))
    assert not any(
        marked[name] for name in ("UF4", "BaUO3", "UO2", "USeO", "USO", "UCl3", "UN", "KUO3")
    )


def test_models_that_predict_together_share_a_graph_and_agree(examples, monkeypatch):
    models = [of.load(name) for name in BUNDLED]
    batch = concatenate([examples, of.as_structures([water()])])
    alone = [model.predict(batch, errors="note") for model in models]
    build = Mock(wraps=bond_features.build_bond_graph)
    monkeypatch.setattr(bond_features, "build_bond_graph", build)
    results = predict_together(models, batch)
    (failure,) = results.failures
    # Once for the crystals' models, and once for those that also take the molecule or only uranium
    assert build.call_count == 3 and "molecule" in failure.cause
    for found, expected in zip(results, alone, strict=True):
        pd.testing.assert_frame_equal(pd.DataFrame(found.columns()), expected, atol=1e-4)


def test_one_refusal_leaves_the_other_models_their_answers(examples):
    known = pd.DataFrame({"formula": ["Sm2Co17", "SmCo3"], "formation_energy": [-0.06, -0.11]})
    models = [of.load("stability").with_reference(known), of.load("volume")]
    stability, volume = predict_together(models, examples[["Fe", "SmCo5"]])
    assert stability.answer.is_blank.tolist() == [True, False] and "Fe" in stability.causes[0]
    assert not volume.answer.is_blank.any() and not volume.causes


def test_explaining_and_the_default_recipe_do_not_wait_for_scikit_learn():
    code = (
        "import sys, orbifield as of; s = of.read('examples'); of.train(s, s.volumes);"
        "of.explain_predictions('site-moment', s[:1]); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


def test_models_in_one_file_store_their_shared_weights_once(tmp_path):
    model = of.load("volume")
    model.save(tmp_path / "one.orbi")
    of.ModelSet([model, model]).save(tmp_path / "two.orbi")
    one, two = (tmp_path.joinpath(f"{name}.orbi").stat().st_size for name in ("one", "two"))
    assert two < 1.01 * one
    first, second = (each.predict(bulk("Si")).prediction for each in of.load(tmp_path / "two.orbi"))
    assert first[0] == second[0] == model.predict(bulk("Si")).prediction[0]


def test_a_change_to_a_loaded_model_stays_in_that_copy():
    of.load("volume").ensemble.weights[:] = 0
    assert of.load("volume").ensemble.weights.sum() == 1


def test_a_file_is_found_by_name_before_any_model_is_loaded():
    code = "from orbifield.learning.bundled import bundled_path as p; assert p('volume').exists()"
    subprocess.run([sys.executable, "-c", code], check=True)
