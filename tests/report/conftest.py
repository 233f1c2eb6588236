"""Small results of every kind. Ids, classes, a target and a unit are all written as markup."""

from dataclasses import replace

import pytest
from samples import toy_crystals

import orbifield as of
from orbifield.learning.bundled import physics as bundled

SCRIPT = "<script>alert(1)</script>"
LINK = '<a href="x">%{y}$a$</a>'


@pytest.fixture(scope="session")
def crystals():
    crystals = toy_crystals(48)
    for atoms in crystals:
        atoms.info["id"] = SCRIPT + atoms.info["id"]
        atoms.info["kind"] = SCRIPT if atoms.info["kind"] == "oxide" else LINK
        atoms.info[LINK] = atoms.info["energy"]
    crystals[1].info["id"] = "=1+1"
    return of.as_structures(crystals)


@pytest.fixture(scope="session")
def regression(crystals):
    recipes = ["ofm-tree", "ofm-knn"]
    return of.evaluate(crystals, LINK, recipes, folds=3, unit=SCRIPT, calibrate=True)


@pytest.fixture(scope="session")
def classification(crystals):
    """A third of the labels are swapped, so that there are mistakes to show."""
    kinds = crystals.info["kind"].copy()
    kinds[0::6], kinds[1::6] = LINK, SCRIPT
    return of.evaluate(crystals, kinds, "ofm-knn", splits=30)


@pytest.fixture(scope="session")
def energy_model(crystals):
    return of.train(crystals, "energy", "ofm-tree", unit="eV")


@pytest.fixture(scope="session")
def spin_model(crystals):
    return of.train(crystals, "spin", "ofm-tree", absolute=True, elements="Fe,Co,Ni,O", unit="μB")


@pytest.fixture(scope="session")
def kind_model(crystals):
    return of.train(crystals, "kind", "ofm-tree")


@pytest.fixture
def small_bundled_models(tmp_path, monkeypatch, energy_model, spin_model, kind_model):
    monkeypatch.setattr(bundled, "FOLDER", tmp_path)
    for name, model in zip(bundled.BUNDLED, (energy_model, spin_model, kind_model), strict=True):
        replace(model, name=name).save(tmp_path / f"{name}.orbi")
