"""Whole recipes, tuning included, beside scikit-learn on features that are ready made."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import spglib
from harness import Case
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import orbifield as of
from orbifield._sparse import dense
from orbifield.learning.recipes import FOR_FORMULAS, RECIPES, find_recipe

SEARCHES = {
    "krr": (
        KernelRidge(),
        {"kernel": ["laplacian", "rbf"], "gamma": [0.1, 1, 10], "alpha": [1e-6, 1e-3]},
    ),
    "knn": (
        KNeighborsRegressor(weights="distance"),
        {"metric": ["euclidean", "manhattan", "cosine"], "n_neighbors": [1, 2, 4, 8]},
    ),
    "tree": (DecisionTreeRegressor(min_samples_leaf=5), {"max_depth": [1, 2, 3, 4]}),
    "forest": (RandomForestRegressor(max_features=10), {}),
}


def cases(data_dir: Path | None) -> Iterator[Case]:
    if data_dir is None:
        return
    latx = of.read(data_dir / "latx.extxyz.gz")
    X, y = of.OrbitalFieldMatrix().transform(latx), latx.info["formation_energy"]
    one_fold = list(KFold(10, shuffle=True, random_state=0).split(X))[:1]
    for recipe, peer in (
        ("ofm-krr", KernelRidge(kernel="laplacian")),
        ("ofm-knn", KNeighborsRegressor(metric="manhattan")),
    ):
        ours = partial(of.evaluate, latx, "formation_energy", recipe)
        peers = {"scikit-learn, untuned": partial(cross_val_score, peer, X, y, cv=one_fold)}
        yield Case(f"evaluate {recipe}, latx, 10 folds", ours, peers, 10, "fold", 1, compiles=False)

    uranium = of.read(data_dir / "uranium_order.extxyz.gz")
    X, y = of.SublatticeOverlaps().fit_transform(uranium), uranium.info["order"]
    forest = RandomForestClassifier(max_features=10)
    peers = {
        "scikit-learn": partial(cross_val_score, forest, X, y, cv=ShuffleSplit(10, test_size=0.3))
    }
    ours = partial(of.evaluate, uranium, "order", "soap-forest", splits=300)
    yield Case(
        "evaluate soap-forest, uranium, 300 splits", ours, peers, 300, "split", 10, compiles=False
    )

    yield from training_cases(latx[np.flatnonzero(latx.sizes <= 32)[:1000]])


def training_cases(sample: of.Structures) -> Iterator[Case]:
    """`train` gives a tuned model and a five-fold score, as a grid search does."""
    y = sample.info["formation_energy"]
    crystals = [(s.cells[0], s.positions @ np.linalg.inv(s.cells[0]), s.numbers) for s in sample]

    def search(recipe: str, X: np.ndarray) -> None:
        estimator, grid = SEARCHES[recipe.rpartition("-")[2]]
        if recipe.endswith("forest"):  # its columns hold the space group
            for crystal in crystals:
                spglib.get_symmetry_dataset(crystal, 0.1)
        GridSearchCV(estimator, grid).fit(X / np.abs(X).sum(axis=1).mean(), y)

    for name in RECIPES:
        of.train(sample[:20], "formation_energy", name)
        peers = {}
        if name not in FOR_FORMULAS:
            featurizer = find_recipe(name).featurizer(sample, False)
            X = dense(featurizer.describe(sample, None)[0].table)
            peers = {"scikit-learn's grid search": partial(search, name, X)}
        ours = partial(of.train, sample, "formation_energy", name)
        yield Case(f"train {name}, 1,000 crystals", ours, peers, 1, "run", compiles=False)
    ours = partial(of.train, sample, "formation_energy", n_jobs=2)
    yield Case("train auto, 1,000 crystals, two threads", ours, {}, 1, "run", compiles=False)
