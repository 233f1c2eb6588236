"""The training of the magnetic models, in its parts and from end to end on a slice of the data."""

from functools import partial

import numpy as np
import pandas as pd
from ase.build import bulk
from bundled import curie, magnets, order, spins
from bundled.boosting import BoostPlan, boost, fix_column, pack
from samples import shared

import orbifield as of
from orbifield.properties.magnetism.order.trees import EvidenceTrees

SLICES = {
    "site_moments.extxyz.gz": 60,
    "site_moments_nonmagnetic.extxyz.gz": 60,
    "mp_large_1.extxyz.xz": 100,
    "novamag.extxyz.xz": 10,
    "heusler.extxyz.xz": 5,
    "magnetic_order.extxyz.xz": 8,
    "magnetic_structures.extxyz.xz": 8,
    "uranium_order.extxyz.gz": 4,
}


def test_packed_trees_give_the_boosted_sum_with_one_column_fixed():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random((400, 2)), rng.integers(2, size=400), np.zeros((400, 2))])
    y = X[:, 0] + 2 * X[:, 2]
    whole = boost(X[:, :3], lambda found: y - found, 0.0, BoostPlan(10, 3, 0.5, 6, 1.0))

    def answer(trees, rows):
        return pack(EvidenceTrees, [trees, trees], [0.5], 5).outputs(rows)[:, 0]

    np.testing.assert_allclose(answer(whole, X), y, atol=0.15)
    fixed, with_one = fix_column(whole, 2), np.where(np.arange(5) == 2, 1, X)
    assert 2 not in fixed.trees.columns
    np.testing.assert_allclose(answer(fixed, X), answer(whole, with_one), atol=1e-5)


def test_every_stage_runs(tmp_path, monkeypatch):
    for name, stride in SLICES.items():
        of.write(of.read(shared(f"data/{name}"))[::stride], tmp_path / name)
    for name, stride in (("magnetic_order.csv", 8), ("curie.csv", 60)):
        pd.read_csv(shared(f"data/{name}"))[::stride].to_csv(tmp_path / name, index=False)
    for stage in ("train", "teach_zeros", "refine_sites"):
        quick = partial(getattr(spins, stage), schedule=spins.SCHEDULE._replace(steps=2))
        monkeypatch.setattr(spins, stage, quick)
    monkeypatch.setattr(spins, "BATCH", 16)
    monkeypatch.setattr(order, "PLANS", order.Plans(*[BoostPlan(2, 1, 1.0, 3, 0.2)] * 4))
    monkeypatch.setattr(curie, "MADE_UP", 50)
    monkeypatch.setattr(curie, "EPOCHS", 1)
    (work := tmp_path / "work").mkdir()
    of.ModelSet(magnets.make(tmp_path, work)).save(tmp_path / "made.orbi")
    models = of.load(tmp_path / "made.orbi")
    assert tuple(model.name for model in models) == magnets.NAMES
    assert all(len(model.predict(bulk("UN", "rocksalt", a=4.9))) for model in models)
