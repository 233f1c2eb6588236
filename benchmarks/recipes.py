"""Whole recipes, tuning included, beside untuned scikit-learn on features that are ready made."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Case
from sklearn.ensemble import RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import orbifield as of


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

    sample = latx[np.flatnonzero(latx.sizes <= 32)[:1000]]
    for recipe in (
        "ofm-tree",
        "ofm-forest",
        "coulomb-krr",
        "sine-krr",
        "ewald-krr",
        "soap-krr",
        "auto",
    ):
        of.train(sample[:20], "formation_energy", recipe)
        ours = partial(of.train, sample, "formation_energy", recipe, n_jobs=2)
        yield Case(
            f"train {recipe}, 1,000 crystals, two threads", ours, {}, 1, "run", compiles=False
        )

    crystals = of.read(data_dir / "site_moments.extxyz.gz")[::20]
    for name in ("site-moment", "formation-energy"):
        predict = partial(of.load(name).predict, crystals)
        yield Case(f"predict with {name}", predict, {}, len(crystals.positions), "site")
