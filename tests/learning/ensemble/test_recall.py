"""Pretraining helps with new properties, and is left out where it would recall the labels."""

import numpy as np
import pytest
from samples import ROOT, shared

import orbifield as of
from orbifield.estimators.kernels.informed import InformedKernel
from orbifield.estimators.network.pretrained import ON_SITES, read_pretrained
from orbifield.estimators.network.site_network import SiteNetwork
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.data.dataset import make_dataset
from orbifield.learning.experiment import Experiment
from orbifield.learning.recipes import find_recipe


def describe(structures, labels, recipe="auto"):
    return Experiment.describe(make_dataset(structures, labels), find_recipe(recipe))


def outputs_for(features):
    return SiteNetwork.frozen().describe(features)[0]


def may_pretrain(*arguments):
    experiment = describe(*arguments)
    rows = np.arange(len(experiment.dataset))
    training = experiment.training_rows(rows)[0]
    return experiment.may_pretrain(experiment.start(training), training, rows)


@pytest.fixture(scope="module")
def known():
    crystals = of.read(shared("data/formation_energy.extxyz.gz"))
    return crystals[crystals.sizes <= 10][::60][:150]


@pytest.mark.parametrize("recipe", ["auto", "composition"])
def test_a_known_property_is_found_in_any_unit(known, recipe):
    energies = known.info["formation_energy"]
    assert not may_pretrain(known, 96.5 * energies + 7, recipe)
    assert may_pretrain(known, np.random.default_rng(0).permutation(energies), recipe)


def test_classes_of_a_known_property_are_found(known):
    assert not may_pretrain(known, np.where(known.info["band_gap"] > 0, "insulator", "metal"))


@pytest.mark.parametrize(
    ("file", "key", "recipe"),
    [
        ("gap_hse", "gap_hse", "auto"),
        ("moduli", "log_kvrh", "auto"),
        ("moduli", "log_gvrh", "auto"),
        ("moduli", "log_gvrh", "composition"),
        ("magnetic_order", "order", "auto"),
        ("magnetic_order", "order", "composition"),
        ("mp_later", "formation_energy", "auto"),
    ],
)
def test_each_property_of_pretraining_is_found(file, key, recipe):
    cells = of.read(shared(f"data/{file}.extxyz.xz"))
    cells = cells[cells.sizes <= 20]
    assert not may_pretrain(cells[:: len(cells) // 100], key, recipe)


def test_another_property_of_known_crystals_keeps_it(tmp_path):
    cells = of.read(shared("data/matbench_phonons.extxyz.gz"))
    model, others = of.train(cells[::30], "last_phdos_peak"), cells[1::100]
    assert InformedKernel in map(type, model.ensemble.members)
    model.save(tmp_path / "model.orbi")
    expected = model.predict(others)
    assert of.load(tmp_path / "model.orbi").predict(others).equals(expected)
    (why,) = of.explain_predictions(model, others[0])
    assert why.baseline + why.contributions.contribution.sum() == pytest.approx(
        expected.prediction[0]
    )


def test_a_recipe_with_no_network_does_not_run_the_test(monkeypatch):
    monkeypatch.setattr(Experiment, "may_pretrain", lambda *_: pytest.fail("it ran"))
    crystals = of.read(ROOT / "examples")
    assert of.train(crystals, np.where(crystals.sizes > 4, "large", "small")).target.classes


def test_compounds_that_it_never_saw_may_use_it():
    cells = of.read(shared("data/wbm_test.extxyz.xz"))[::150]
    assert read_pretrained(ON_SITES).has_seen(compound_hashes(cells))[0].mean() < 0.2
    assert may_pretrain(cells, cells.info["formation_energy"])


def test_it_knows_its_energies_whatever_the_rows_beside_them():
    crystals = of.read(ROOT / "examples")
    features = describe(crystals, crystals.volumes).features
    outputs = outputs_for(features)
    energies = dict(zip(crystals.ids, outputs[:, 0], strict=True))
    assert energies["MgO"] - energies["Mg"] == pytest.approx(-3.05, abs=0.15)
    few = np.arange(3, 9)
    assert outputs_for(features.take(few)) == pytest.approx(outputs[few], abs=1e-9)


def test_large_data_go_through_it_in_chunks(monkeypatch):
    crystals = of.read(ROOT / "examples")
    features = describe(crystals, crystals.volumes).features.take(np.arange(len(crystals))[::-1])
    whole = outputs_for(features)
    monkeypatch.setattr("orbifield.estimators.network.site_network.PREDICTION_NODES", 5)
    assert outputs_for(features) == pytest.approx(whole, abs=1e-9)


def test_it_learns_a_new_property_from_fewer_rows():
    crystals = of.read(shared("data/matbench_perovskites.extxyz.xz"))[::60]
    experiment = describe(crystals, "e_form")
    few, rest = np.split(np.arange(len(crystals)), [60])
    training, errors = experiment.training_rows(few)[0], []
    for network in SiteNetwork(pretrained=True), SiteNetwork(width=64, depth=1):
        fitted = network.set_params(n_networks=1, epochs=15).fit_copy(training, None)
        found = fitted.predict(experiment.features.take(rest))
        errors.append(np.abs(found - experiment.dataset.y[rest]).mean())
    assert errors[0] < 0.85 * errors[1]
