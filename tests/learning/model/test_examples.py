"""What a saved model gives away of its training data."""

import io
import json
import pickle
import zipfile
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from samples import ROOT, smco5, toy_crystals

import orbifield as of
from orbifield.learning.model.model import describe_saved
from orbifield.learning.recipes import RECIPES

SECRET = "sample-zq"


@pytest.fixture(scope="module")
def private():
    """An odd number, so that the median is a label."""
    crystals = toy_crystals(31)
    for number, atoms in enumerate(crystals):
        atoms.info["id"] = f"{SECRET}{number}"
        atoms.info["energy"] += 100 + np.sqrt(number + 2) / 10
    return of.as_structures(crystals)


def contents(path):
    """The manifest's text, and every number of the file as it is and as a tree's leaf means it."""
    with zipfile.ZipFile(path) as archive:
        text = archive.read("manifest.json").decode()
        arrays = [np.load(io.BytesIO(archive.read(name))) for name in archive.namelist()[1:]]
    numbers = [each.ravel() for each in arrays if each.dtype.kind == "f"]

    def add_leaves(part):
        if "tree_values" in part:
            numbers.append(
                part["centre"] + arrays[part["tree_values"]["array"]].astype(float).ravel()
            )
        return part

    json.loads(
        text, parse_float=lambda x: numbers.append([float(x)]) or float(x), object_hook=add_leaves
    )
    return text, np.concatenate(numbers).astype(float)


def count_held(values, numbers):
    return sum(np.isclose(numbers, value, 1e-7, 0).any() for value in np.unique(values))


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name != "soap-forest"])
def test_a_saved_model_holds_no_id_label_or_structure(private, tmp_path, recipe):
    if recipe == "ofm-forest":  # which is for uranium compounds
        private = of.substitute(of.read(ROOT / "examples" / "UN.cif"), "N=transition-metals")
        private.info["energy"] = 100 + np.sqrt(np.arange(len(private)) + 2.5)
    model = of.train(private, "energy", recipe)
    model.save(path := tmp_path / "model.orbi")
    text, numbers = contents(path)
    assert model.examples and private.ids[0] not in text and "positions" not in text
    assert private.ids[0].encode() not in pickle.dumps(model)
    needs_labels = recipe == "ofm-knn"
    assert count_held(private.info["energy"], numbers) == len(private) * needs_labels
    assert ("features and label" in describe_saved(model)) == needs_labels
    assert ("kernel" in describe_saved(model)) == (
        recipe in ("auto", "composition") or "krr" in recipe
    )
    pd.testing.assert_frame_equal(of.load(path).predict(private), model.predict(private))


def test_examples_are_saved_on_request(private, tmp_path):
    path = tmp_path / "model.orbi"
    model = of.train(private, ["energy", "kind"], "ofm-tree", keep_examples=True)
    assert SECRET.encode() in pickle.dumps(model)
    for keep in (None, False, True):
        model.save(path, keep_examples=keep)
        assert (SECRET in contents(path)[0]) == (keep is not False)
    assert count_held(private.info["energy"], contents(path)[1]) == len(private)
    of.load(path).save(path)
    assert SECRET not in contents(path)[0]


def test_repeated_measurements_widen_an_interval_but_are_not_saved(tmp_path):
    formulas = [f"Fe{n}Co{21 - n}" for n in range(1, 21)] + ["Fe5Co16"] * 2
    labels = np.append(np.pi * np.arange(1, 21), [np.e, 30 * np.e])
    of.train(formulas, labels).save(path := tmp_path / "model.orbi")
    model = of.load(path)
    row = model.predict(["Fe5Co16"]).iloc[0]
    assert model.domain.measured and 0 <= row.low < np.e and 30 * np.e < row.high < 40 * np.e
    assert count_held(labels, contents(path)[1]) == 0


def test_a_released_file_opens_with_its_examples_and_is_saved_without(tmp_path):
    models = [of.load(path) for path in (ROOT / "tests" / "released_models").rglob("*.orbi")]
    holding = [model for model in models if model.models[0].examples]
    assert len(holding) > 10
    for model in holding:
        model.save(path := tmp_path / "model.orbi")
        assert (
            '"examples": {' not in contents(path)[0]
            and '"are_labels": true' not in contents(path)[0]
        )


@pytest.mark.parametrize(
    ("target", "options"),
    [("energy", {}), ("kind", {}), ("spin", {"elements": "Fe,Co,Ni", "absolute": True})],
)
def test_known_compounds_explain_as_kept_ones_do(private, tmp_path, target, options):
    model = of.train(private, target, "ofm-tree", **options)
    model.save(path := tmp_path / "model.orbi")
    (kept,), (bare,) = (of.explain_predictions(each, smco5()) for each in (model, path))
    (given,) = of.explain_predictions(path, smco5(), known=private)
    assert bare.analogues is None and len(kept.analogues)
    pd.testing.assert_frame_equal(given.analogues, kept.analogues)
    assert given.summary == kept.summary


def test_a_deep_copy_keeps_the_examples():
    model = of.train(toy_crystals(12), "energy", "ofm-krr")
    assert deepcopy(model).examples.y.tolist() == model.examples.y.tolist()
