"""What every descriptor promises. New subclasses of `Descriptor` are found and held to it."""

import copy
import inspect
import json
import pickle
import pkgutil
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from ase import Atoms
from samples import random_atoms, rock_salt, water
from scipy.spatial.transform import Rotation
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import orbifield as of
from orbifield import descriptors
from orbifield.descriptors.base import Descriptor

DESCRIPTORS = [
    cls
    for module in pkgutil.walk_packages(descriptors.__path__, "orbifield.descriptors.")
    for name, cls in inspect.getmembers(import_module(module.name), inspect.isclass)
    if issubclass(cls, Descriptor) and cls.__module__ == module.name and name in of.__all__
    if cls is not Descriptor
]
EXEMPT = {
    "CoulombMatrix": dict.fromkeys(["unwrapped", "basis", "supercell"], "it ignores periodicity"),
    "SineMatrix": {
        "basis": "it is defined by the cell vectors",
        "supercell": "it has a row an atom",
    },
    "EwaldMatrix": {"supercell": "it has a row an atom"},
}
CONVERGED = {"EwaldMatrix": {"accuracy": 1e-13}}


@pytest.fixture(params=DESCRIPTORS, ids=lambda cls: cls.__name__)
def descriptor(request):
    return request.param(**CONVERGED.get(request.param.__name__, {}))


def crystals(count=4):
    return [random_atoms(seed, 4 + seed % 3) for seed in range(count)]


def rotation(atoms):
    matrix = Rotation.random(random_state=1).as_matrix()
    return Atoms(atoms.numbers, atoms.positions @ matrix, cell=atoms.cell @ matrix, pbc=True)


def translation(atoms):
    moved = atoms.copy()
    moved.translate([3.3, -17.1, 0.4])
    return moved


def order(atoms):
    return atoms[np.random.default_rng(2).permutation(len(atoms))]


def unwrapped(atoms):
    moved = atoms.copy()
    moved.positions += np.random.default_rng(3).integers(-5, 6, (len(atoms), 3)) @ atoms.cell
    return moved


def basis(atoms):
    cell = np.array([[1, 3, 0], [0, 1, 0], [-2, 1, 1]]) @ atoms.cell
    return Atoms(atoms.numbers, atoms.positions, cell=cell, pbc=True)


def supercell(atoms):
    return atoms.repeat((2, 1, 3))


@pytest.mark.parametrize("change", [rotation, translation, order, unwrapped, basis, supercell])
def test_invariance(descriptor, change):
    if reason := EXEMPT.get(type(descriptor).__name__, {}).get(change.__name__):
        pytest.skip(f"not promised: {reason}")
    before = descriptor.fit_transform(crystals())
    after = descriptor.transform([change(atoms) for atoms in crystals()])
    assert np.isfinite(before).all() and np.abs(before).max(axis=1).min() > 0
    np.testing.assert_allclose(after, before, rtol=1e-8, atol=1e-9 * np.abs(before).max())


def test_output_is_dense_float64_with_distinct_names(descriptor):
    X = descriptor.fit_transform(crystals())
    assert isinstance(X, np.ndarray) and X.dtype == np.float64
    assert X.shape == (4, len(set(descriptor.get_feature_names_out())))
    assert descriptor.transform([]).shape == (0, X.shape[1])


def test_threads_and_chunks_equal_serial(descriptor, monkeypatch):
    batch = of.as_structures(crystals(12))
    serial = descriptor.fit_transform(batch)
    monkeypatch.setattr(descriptor, "_costs", lambda s: np.full(len(s), descriptor._chunk_cost / 2))
    np.testing.assert_array_equal(descriptor.set_params(n_jobs=2).transform(batch), serial)


def test_input_is_untouched(descriptor):
    atoms = [unwrapped(crystal) for crystal in crystals()]
    batch = of.as_structures(atoms)
    kept_atoms, kept_batch = copy.deepcopy(atoms), pickle.dumps(batch[:])
    descriptor.fit_transform(atoms)
    descriptor.fit_transform(batch)
    assert atoms == kept_atoms
    assert pickle.dumps(batch[:]) == kept_batch


def test_clone_pickle_and_saved_parameters(descriptor):
    X = descriptor.fit_transform(crystals())
    np.testing.assert_array_equal(clone(descriptor).fit_transform(crystals()), X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(descriptor)).transform(crystals()), X)
    saved = json.loads(json.dumps(descriptor.fitted_params()))
    np.testing.assert_array_equal(type(descriptor)(**saved).transform(crystals()), X)


@pytest.mark.parametrize("wrap", [list, of.as_structures])
def test_cross_validation_in_a_pipeline(descriptor, wrap):
    y = np.arange(9.0)
    expected = cross_val_predict(Ridge(), clone(descriptor).fit_transform(crystals(9)), y, cv=3)
    found = cross_val_predict(make_pipeline(descriptor, Ridge()), wrap(crystals(9)), y, cv=3)
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def overlap(atoms):
    atoms.positions[2] = atoms.positions[0] + atoms.cell[1]
    return r"atoms overlap: site 0 \(\w+\) and site 2"


def nan_coordinate(atoms):
    atoms.positions[1, 2] = np.nan
    return "site 1 has a NaN"


def flat_cell(atoms):
    atoms.cell[2] = atoms.cell[0] + atoms.cell[1]
    return "cell is flat"


def unknown_element(atoms):
    atoms.numbers[3] = 0
    return "site 3 is of an unknown element"


def no_atoms(atoms):
    del atoms[:]
    return "no atoms"


@pytest.mark.parametrize("spoil", [overlap, nan_coordinate, flat_cell, unknown_element, no_atoms])
def test_a_bad_structure_is_named_with_its_cause(descriptor, spoil):
    atoms = crystals()
    good = descriptor.fit_transform(atoms)
    cause = spoil(atoms[1])
    atoms[1].info["id"] = "the bad one"
    with pytest.raises(of.StructureError, match=f"'the bad one'.*{cause}"):
        descriptor.transform(atoms)
    with pytest.raises(of.StructureError, match=f"'the bad one'.*{cause}"):
        clone(descriptor).fit_transform(atoms)
    X = descriptor.transform(atoms, errors="nan")
    assert np.isnan(X[1]).all()
    np.testing.assert_array_equal(X[[0, 2, 3]], good[[0, 2, 3]])


@pytest.mark.parametrize("kind", [of.OrbitalFieldMatrix, of.SOAP])
@pytest.mark.parametrize("pooling", ["mean", "none"])
def test_pandas_output_keeps_the_index_of_structures(kind, pooling):
    series = pd.Series([water(), rock_salt()], ["a", "b"], object)
    descriptor = kind(pooling=pooling).set_output(transform="pandas")
    for rows in (descriptor.fit_transform(series), descriptor.transform(series)):
        assert rows.index.tolist() == (["a", "b"] if pooling == "mean" else [0, 1, 2, 3, 4])
        np.testing.assert_array_equal(rows, kind(pooling=pooling).fit_transform(list(series)))
