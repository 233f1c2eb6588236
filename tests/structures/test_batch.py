from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import random_atoms, rock_salt, water

import orbifield as of
from orbifield.structures.composition import formulas


def test_lookup_by_id():
    batch = of.as_structures(["SmCo5", "MgO", "Fe", "Fe"])
    assert formulas(batch["MgO"]).tolist() == ["MgO"]
    for kind in (list, tuple, np.array, pd.Series):
        assert batch[kind(["MgO", "SmCo5"])].ids.tolist() == ["MgO", "SmCo5"]
    assert "Fe" in batch and "Co" not in batch
    with pytest.raises(of.OrbifieldError, match=r"no structure has the id 'SmCo'.*mean 'SmCo5'"):
        batch["SmCo"]
    with pytest.raises(of.OrbifieldError, match="2 structures have the id 'Fe'"):
        batch[["MgO", "Fe"]]


@pytest.mark.parametrize("method", ["to_ase", "to_pymatgen"])
def test_round_trip(method):
    if method == "to_pymatgen":
        pytest.importorskip("pymatgen.core")
    mixed, slab = rock_salt(), random_atoms(0, 3, (True, True, False))
    mixed.info = {"occupancy": {"0": {"Na": 0.75, "K": 0.25}, "1": {"Cl": 0.5}}, "gap": 5.0}
    mixed.arrays |= {"magmom": np.array([1.0, -2.0]), "label": np.array(["a", "b"])}
    slab.arrays["forces"] = np.arange(9.0).reshape(3, 3)
    slab.info["kind"] = "slab"
    batch = replace(of.as_structures([mixed, water(), slab]), ids=["x", "y", "z"])
    objects = getattr(batch, method)()
    again = of.as_structures(objects)
    for name in ("ids", "offsets", "species", "occupancies", "pbc", "info"):
        np.testing.assert_equal(getattr(again, name), getattr(batch, name))
    np.testing.assert_equal({name: again.arrays[name] for name in batch.arrays}, batch.arrays)
    np.testing.assert_allclose(again.positions, batch.positions, atol=1e-12)
    np.testing.assert_allclose(again.cells[again.pbc], batch.cells[batch.pbc])


def test_a_formula_is_a_composition_to_pymatgen():
    core = pytest.importorskip("pymatgen.core")
    assert of.as_structures("Ca(OH)2").to_pymatgen() == [core.Composition("CaO2H2")]
