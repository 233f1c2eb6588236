"""Structures and labels that come in pandas objects."""

import numpy as np
import pandas as pd
import pytest
from samples import toy_crystals

import orbifield as of


@pytest.fixture(scope="module")
def frame():
    crystals = toy_crystals(24)
    energies = [atoms.info["energy"] for atoms in crystals]
    return pd.DataFrame({"structure": pd.Series(crystals, dtype=object), "e": energies})


@pytest.mark.parametrize("rename", [lambda i: i, lambda i: f"sample {i}"])
def test_predictions_keep_the_index(frame, rename):
    shuffled = frame.rename(rename).sample(frac=1, random_state=0)
    training, test = shuffled[:18], shuffled[18:].copy()
    model = of.train(training.structure, training.e, "ofm-krr")
    test["predicted"] = model.predict(test.structure).prediction
    np.testing.assert_array_equal(test.predicted, model.predict(list(test.structure)).prediction)
    assert (test.predicted - test.e).abs().max() < 0.3


def test_a_text_index_aligns_two_series(frame):
    named = frame.rename(lambda i: f"sample {i}")
    dataset = of.evaluate(named.structure, named.e[::-1], "ofm-tree", folds=2).dataset
    np.testing.assert_array_equal(dataset.y, frame.e)


def test_rows_of_sites_are_numbered(frame):
    model = of.train(frame.structure, "spin", "ofm-knn", absolute=True)
    assert model.predict(frame.structure[5:7]).index.tolist() == list(range(8))


def test_predict_files_takes_a_model(frame, tmp_path):
    model = of.train(frame.structure, frame.e, "ofm-knn")
    of.write(of.as_structures(frame.structure), tmp_path / "toys.extxyz")
    for n_resumed in (0, 24):
        summary = of.predict_files(tmp_path / "toys.extxyz", f"{tmp_path}/out/", model)
        assert summary.n_resumed == n_resumed
    found = pd.read_parquet(tmp_path / "out").prediction
    np.testing.assert_allclose(found, model.predict(frame.structure).prediction)
