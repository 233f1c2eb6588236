"""The training of the crystal models, in its parts and from end to end on a slice of the data."""

import numpy as np
import pandas as pd
import pytest
from ase.build import bulk
from bundled import calibration, hull, relaxation, second_opinion, six_properties, stability
from bundled.crystals import describe
from bundled.more_crystals import mend_hull
from bundled.substitution import substituted_copies
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import shared

import orbifield as of
from orbifield.estimators.network.bond_layers import initial_weights
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.properties.bond_features import NetworkFeatures, bond_widths
from orbifield.properties.crystals.hull import Hull
from orbifield.structures.composition import formulas

SLICES = {
    "mp_large_1.extxyz.xz": 25,
    "wbm_train_1.extxyz.xz": 25,
    "formation_energy.extxyz.gz": 50,
    "mp_later.extxyz.xz": 10,
    "gap_hse.extxyz.xz": 10,
    "moduli.extxyz.xz": 20,
    "wbm_pairs.extxyz.xz": 1,
}


def test_a_failed_calculation_leaves_the_hull_to_the_crystals_that_it_hid():
    def table(**energies):
        columns = {"formula": list(energies), "formation_energy": list(energies.values())}
        return of.as_structures(pd.DataFrame(columns))

    phases = table(CoSb=-1.5, NiSb=-0.3, FeO=-1.4, Fe2O3=-1.7)
    crystals = table(CoSb=-0.2, CoSb3=-0.15, Co3Sb=0.1, NiSb=-0.25, FeO=-1.2)
    mended = mend_hull(phases, crystals)
    found = dict(zip(formulas(mended), mended.info["formation_energy"], strict=True))
    assert found == {"NiSb": -0.3, "FeO": -1.4, "Fe2O3": -1.7, "CoSb": -0.2, "CoSb3": -0.15}


def test_a_grown_network_starts_as_the_same_function():
    rng = np.random.default_rng(0)
    shapes = initial_weights(relaxation.SHAPE, bond_widths(relaxation.OUTPUTS), rng)
    small = {name: rng.normal(0, 0.05, value.shape) for name, value in shapes.items()}
    graph = describe(of.as_structures([bulk("ZnO", "wurtzite", a=3.2), bulk("Fe")]))[0]
    before = BondNetworks([small], relaxation.OUTPUTS).run(graph)
    after = BondNetworks([six_properties.grow(small)], six_properties.OUTPUTS).run(graph)
    for name in relaxation.OUTPUTS:
        np.testing.assert_allclose(after.values[name], before.values[name], atol=1e-5)
        np.testing.assert_allclose(after.errors[name], before.errors[name], rtol=1e-4)


def test_a_copy_has_its_crystals_elements_in_a_cell_of_the_same_type():
    cells = of.as_structures(
        [
            bulk("ZnO", "wurtzite", a=3.25, c=5.2, u=0.38),
            bulk("AlN", "wurtzite", a=3.11, c=5.1, u=0.37),
            bulk("GaAs", "zincblende", a=5.65),
        ]
    )
    rows, copies = substituted_copies(cells, describe(cells)[0], 3, np.random.default_rng(0))
    assert rows.tolist() == [0, 1] and formulas(copies).tolist() == ["ZnO", "AlN"]
    np.testing.assert_array_equal(copies.cells, cells.cells[[1, 0]])


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(-0.5, 2))
def test_only_a_deep_phase_fills_the_hull_and_it_stays_stable(depth):
    known = hull.Phases.of(of.as_structures(["NaCl3"]), np.array([-0.6]))
    found = hull.Phases.of(of.as_structures(["NaCl"]), np.array([-0.4 - depth]))
    left = Hull(*hull.fill_holes(known, found)).mixtures(found.amounts).energies - found.energies
    if depth <= hull.HOLE:
        assert left == pytest.approx(depth)
    else:
        assert hull.MARGIN - 1e-9 <= left[0] <= hull.HOLE + 1e-9


def test_intervals_hold_in_a_class_whose_errors_the_network_underrates():
    rng, n = np.random.default_rng(0), 4000
    named = dict.fromkeys([*calibration.WIDENING, "energy"], np.zeros(n))
    named |= {"halide": 1.0 * (rng.random(n) < 0.2), "energy_error": rng.uniform(0.01, 0.05, n)}
    y = rng.laplace(0, named["energy_error"] * 3 ** named["halide"])
    graph = describe(of.as_structures([bulk("Fe")]))[0]
    features = NetworkFeatures(np.zeros((n, 1)), named, np.zeros(n, int), np.zeros(n, int), graph)
    rows, is_test = calibration.Labelled(features, y), np.arange(n) % 2 == 0
    ensemble = calibration.calibrate({"energy": 1.0}, [rows.take(~is_test)])
    is_covered = np.abs(y) <= calibration.predict(ensemble, features).interval[:, 1]
    for halide in (0, 1):
        assert is_covered[is_test & (named["halide"] == halide)].mean() == pytest.approx(
            0.9, abs=0.04
        )


def test_every_stage_runs_and_a_second_run_reuses_it(tmp_path, monkeypatch):
    for name, stride in SLICES.items():
        of.write(of.read(shared(f"data/{name}"))[::stride], tmp_path / name)
    (tmp_path / "mp_hull.csv").symlink_to(shared("data/mp_hull.csv"))
    for module in (relaxation, six_properties, second_opinion, hull):
        for name in (name for name in vars(module) if name.endswith("SCHEDULE")):
            monkeypatch.setattr(module, name, getattr(module, name)._replace(steps=3, held=0))
    monkeypatch.setattr(hull, "BINARY_TYPES", 1)
    monkeypatch.setattr(hull, "BATCHES_DRAWN", 3)
    (work := tmp_path / "work").mkdir()
    of.ModelSet(stability.make(tmp_path, work)).save(tmp_path / "made.orbi")
    models = of.load(tmp_path / "made.orbi")
    assert tuple(model.name for model in models) == stability.NAMES
    assert all(model.predict(bulk("Cu")).high.notna().all() for model in models)

    monkeypatch.setattr(stability, "assemble", lambda *parts: [])
    stability.make(tmp_path, work)
    assert len(list(work.iterdir())) == 8
