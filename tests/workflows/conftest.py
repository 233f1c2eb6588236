"""A small library of structures, cut into many shards, and ways to run jobs on it."""

import json
import multiprocessing
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ase import Atoms
from ase.build import bulk

import orbifield as of
from orbifield.structures.io import shards
from orbifield.workflows.streaming import chunks

PAIRS = ["NaCl", "KBr", "MgO", "FeO", "UN", "CoS", "SmN", "TiC"]


@pytest.fixture(scope="session")
def crystals():
    """48 rattled crystals of 2 to 6 sites, whose elements change along the list."""
    made = []
    for index in range(48):
        atoms = bulk(PAIRS[index // 6], "rocksalt", a=4.4 + index / 40) * (1 + index % 3, 1, 1)
        atoms.rattle(0.05, seed=index)
        atoms.info = {"id": f"c{index}", "energy": np.sin(index / 9)}
        made.append(atoms)
    return made


@pytest.fixture(scope="session")
def overlapping():
    return Atoms("Au9", np.zeros((9, 3)), cell=[5, 5, 5], pbc=True, info={"id": "overlapping"})


@pytest.fixture(scope="session")
def model(crystals, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "energy.orbi"
    of.train(crystals, "energy", recipe="ofm-krr").save(path)
    return path


@pytest.fixture
def library(crystals, tmp_path):
    """A folder with one long file, one compressed, and a few of one structure each."""
    folder = tmp_path / "library"
    folder.mkdir()
    of.write(crystals[:30], folder / "a.extxyz")
    of.write(crystals[30:44], folder / "b.extxyz.gz")
    for atoms in crystals[44:]:
        of.write(atoms, folder / f"{atoms.info['id']}.cif")
    return folder


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 4000)
    monkeypatch.setattr(shards, "FILES_PER_SHARD", 2)
    monkeypatch.setattr(chunks, "CHUNK_SITES", 6)


@pytest.fixture(scope="session")
def read_back():
    """Any output as a data frame, read as a user would."""

    def read(path):
        path = Path(path)
        if path.suffix == ".csv":
            return pd.read_csv(path, engine="pyarrow")  # which rounds numbers correctly
        if path.suffix == ".json":
            return pd.DataFrame(json.loads(path.read_bytes()))
        if path.suffix == ".npz":
            with np.load(path) as arrays:
                names = {key: arrays[key] for key in arrays if key not in ("X", "columns")}
                features = pd.DataFrame(arrays["X"], columns=arrays["columns"])
            return pd.concat([pd.DataFrame(names), features], axis=1)
        return pd.read_parquet(path)

    return read


@pytest.fixture
def fork():
    """Run a function in a process that starts at once, with this one's imports and patches."""
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("needs fork")
    started = []

    def start(function, *arguments):
        started.append(multiprocessing.get_context("fork").Process(target=function, args=arguments))
        started[-1].start()
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.join()


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.002)

    return wait
