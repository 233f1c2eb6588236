"""Alloys of three metals whose properties are closed forms, and small models of them."""

import numpy as np
import pandas as pd
import pytest

import orbifield as of
from orbifield.estimators.kernels.relevance import RelevanceKernel
from orbifield.learning.recipes.auto import composition_featurizer

METALS = np.array(["Fe", "Co", "Ni", "Cu", "Al", "Ti"])


def make_alloys(n, seed):
    rng = np.random.default_rng(seed)
    amounts = rng.integers(1, 12, (n, 6)) * (rng.random((n, 6)).argsort(axis=1) < 3)
    x = amounts / amounts.sum(axis=1, keepdims=True)
    table = pd.DataFrame(
        {
            "formula": [
                "".join(f"{m}{k}" for m, k in zip(METALS, row, strict=True) if k) for row in amounts
            ],
            "hard": x @ [1, 2, 0, -1, 0, 3] + 0.15 * rng.standard_t(4, n),
            "soft": x @ [2, -1, 1, 3, 0, -1] + 0.15 * rng.standard_t(4, n),
            "kind": np.where(x[:, :3].sum(axis=1) > 0.5, "magnet", "a<b, or =c"),
        }
    )
    return table[~pd.DataFrame(x.round(6)).duplicated()].reset_index(drop=True)


@pytest.fixture(scope="session")
def measured():
    return make_alloys(150, 0)


@pytest.fixture(scope="session")
def alloys():
    return make_alloys(1500, 1)


@pytest.fixture(scope="session")
def models(measured):
    quick = of.Recipe(
        "quick", composition_featurizer, lambda c: [RelevanceKernel(n_classes=c.n_classes)]
    )
    return of.train(
        measured.rename(columns={"hard": "hard (GPa)"}), ["hard", "soft", "kind"], quick
    )


@pytest.fixture
def files(models, tmp_path, monkeypatch):
    """The working folder holds all.orbi, hard.orbi and kind.orbi."""
    monkeypatch.chdir(tmp_path)
    models.save("all.orbi")
    for name in ("hard", "kind"):
        models[name].save(f"{name}.orbi")
    return tmp_path
