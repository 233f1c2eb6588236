"""The six distances against SciPy's cdist, and the forests against scikit-learn's."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Case
from scipy.spatial.distance import cdist
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier

import orbifield as of
from orbifield.estimators.distances import METRICS, pairwise_distances
from orbifield.estimators.trees.forest import ForestClassifier, ForestRegressor


def cases(data_dir: Path | None) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(5000, 800))
    target = dense[:, 0] * dense[:, 1] + dense[:, 2:9].sum(axis=1)
    rows = dense[:1000, :200].copy(), dense[1000:2000, :200].copy()
    yield from distance_cases("dense rows", *rows, metrics=("euclidean", "manhattan"))
    yield forest_case("240 × 163 dense", dense[:344, :163], np.digitize(target[:344], [-1, 1]))
    options = {"max_features": 0.3, "bootstrap": False}
    ours = ForestRegressor(n_trees=5, splitter="random", **options)
    theirs = ExtraTreesRegressor(5, random_state=0, **options)
    yield Case(
        "extra trees, 5,000 × 800 dense",
        partial(ours.fit, dense, target),
        {"scikit-learn": partial(theirs.fit, dense, target)},
        5,
        "tree",
    )
    if data_dir is not None:
        alloys = of.read(data_dir / "site_moments_lat.extxyz.gz")
        sites = of.OrbitalFieldMatrix(pooling="none").transform(alloys)
        yield from distance_cases("site OFMs", sites[:400], sites[400:])
        uranium = of.read(data_dir / "uranium_order.extxyz.gz")
        uranium = uranium[rng.permutation(len(uranium))]
        classes = np.unique(uranium.info["order"], return_inverse=True)[1]
        yield forest_case("240 OFMs", of.OrbitalFieldMatrix().transform(uranium), classes)


def distance_cases(
    name: str, A: np.ndarray, B: np.ndarray, metrics: tuple[str, ...] = METRICS
) -> Iterator[Case]:
    for metric in metrics:
        yield Case(
            f"{metric} distance, {name}",
            partial(pairwise_distances, A, B, metric),
            {"SciPy": partial(cdist, A, B, "cityblock" if metric == "manhattan" else metric)},
            len(A) * len(B),
            "pair",
        )


def forest_case(name: str, X: np.ndarray, y: np.ndarray) -> Case:
    def fit_and_predict(forest):
        return forest.fit(X[:240], y[:240]).predict_proba(X[240:])

    theirs = RandomForestClassifier(max_features=10, random_state=0)
    return Case(
        f"random forest, {name}",
        partial(fit_and_predict, ForestClassifier()),
        {"scikit-learn": partial(fit_and_predict, theirs)},
        100,
        "tree",
    )
