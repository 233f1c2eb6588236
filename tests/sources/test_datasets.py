import gzip
import hashlib
import io
import json
from importlib.metadata import PackageNotFoundError, distribution

import numpy as np
import pytest
from ase import Atoms
from ase.build import molecule
from hypothesis import given
from hypothesis import strategies as st
from samples import rock_salt, shared, smco5
from scipy.io import savemat
from sources.services import dropped, files, matbench_file, status, truncated

import orbifield as of
from orbifield.errors import OrbifieldError
from orbifield.sources import matbench, qm7
from orbifield.sources.cache import cache_folder

NAME = "matbench_phonons"
FILE = f"{NAME}.json.gz"
TEXT = st.sampled_from(["", "]", "],[", '"data": [', "\\", "Å"])


@pytest.fixture
def publish(serve, monkeypatch):
    """Serve `content` as a task, and make its hash the published one."""

    def start(content, name=NAME):
        task = matbench.TASKS[name]._replace(sha256=hashlib.sha256(content).hexdigest())
        monkeypatch.setitem(matbench.TASKS, name, task)
        server = serve(files({f"{name}.json.gz": content}))
        monkeypatch.setenv("ORBIFIELD_MIRROR", server.url)
        return server

    return start


@pytest.fixture
def server(publish):
    return publish(matbench_file([rock_salt(), smco5()] * 5, range(10)))


@pytest.mark.parametrize("name", ["matbench_phonons", "matbench_jdft2d"])
def test_ids_keys_and_folds_are_the_official_ones(publish, name):
    official = of.read(shared(f"data/{name}.extxyz.gz"))
    frames = [Atoms(one.numbers, one.positions, cell=one.cells[0], pbc=True) for one in official]
    target = matbench.TASKS[name].target
    publish(matbench_file(frames, official.info[target].tolist()), name)
    found = of.fetch_dataset(name)
    assert found.ids.tolist() == official.ids.tolist()
    assert list(found.info) == ["formula", target, "fold"] == list(official.info)
    for key in (target, "fold"):
        np.testing.assert_array_equal(found.info[key], official.info[key])
    np.testing.assert_array_equal(found.numbers, official.numbers)
    np.testing.assert_allclose(found.positions, official.positions, atol=1e-9)


def test_the_catalogue_agrees_with_matminer():
    try:
        path = distribution("matminer").locate_file("matminer/datasets/dataset_metadata.json")
    except PackageNotFoundError:
        pytest.skip("needs matminer")
    published = {
        name: (entry["url"], entry["num_entries"], entry["hash"])
        for name, entry in json.loads(path.read_bytes()).items()
        if name.startswith("matbench") and "structure" in entry["columns"]
    }
    assert published == {
        name: (f"{matbench.HOST}/{name}.json.gz", task.rows, task.sha256)
        for name, task in matbench.TASKS.items()
    }


def test_the_classification_task_has_stratified_folds(publish):
    labels = [True] * 10 + [False] * 40
    publish(matbench_file([rock_salt()] * 50, labels), "matbench_mp_is_metal")
    found = of.fetch_dataset("matbench_mp_is_metal")
    assert found.ids[0] == "mb-mp-is-metal-000001"
    assert found.info["is_metal"].tolist() == labels
    assert np.bincount(found.info["fold"][:10].astype(int)).tolist() == [2] * 5
    assert np.bincount(found.info["fold"][10:].astype(int)).tolist() == [8] * 5


def test_an_unusable_row_moves_no_fold(server, publish):
    whole = of.fetch_dataset(NAME)
    frames = [rock_salt(), smco5()] * 5
    frames[0] = frames[0][:0]
    publish(matbench_file(frames, range(10)))
    failures = []
    found = of.fetch_dataset(NAME, on_failure=failures.append)
    assert [failure.id for failure in failures] == ["mb-phonons-0001"]
    assert found.info["fold"].tolist() == whole.info["fold"][1:].tolist()


@given(
    st.lists(st.tuples(st.dictionaries(TEXT, TEXT, max_size=3), st.floats(allow_nan=False))),
    st.integers(1, 60),
    st.sampled_from([None, 1]),
)
def test_rows_are_read_across_any_block_edge(rows, block, indent):
    text = json.dumps({"index": [0], "data": rows, "columns": ["a", "b"]}, indent=indent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matbench, "BLOCK", block)
        assert list(matbench._rows(io.StringIO(text), "file")) == json.loads(text)["data"]


@pytest.mark.parametrize("text", [b"{}", b'{"data": [[{"sites": '])
def test_a_table_of_another_layout_is_refused(publish, text):
    publish(gzip.compress(text))
    with pytest.raises(OrbifieldError, match="not a whole Matbench table"):
        of.fetch_dataset(NAME)


def test_the_cache_is_used_and_mended(server, tmp_path):
    for _ in range(2):
        assert len(of.fetch_dataset(NAME)) == 10
    assert len(server.requests) == 1
    (tmp_path / "cache" / FILE).write_bytes(b"rot")
    assert len(of.fetch_dataset(NAME)) == 10
    assert len(server.requests) == 2


def test_damaged_downloads_are_made_again(server):
    server.faults = {0: truncated, 1: dropped, 2: status(503), 3: status(200, b"other" * 9999)}
    assert of.fetch_dataset(NAME).info["last_phdos_peak"].tolist() == list(range(10))


@pytest.mark.parametrize(
    ("fault", "cause"), [(truncated, "not the published"), (status(404), "404")]
)
def test_a_failed_download_leaves_nothing_in_the_cache(server, tmp_path, fault, cause):
    server.fail_always(fault)
    with pytest.raises(OrbifieldError, match=f"{cause}.*\n.*can be saved as .*{FILE}"):
        of.fetch_dataset(NAME)
    assert not list((tmp_path / "cache").iterdir())


def test_an_unusable_cache_folder_is_named(server, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OrbifieldError, match="cannot use the cache"):
        of.fetch_dataset(NAME, cache_dir=tmp_path / "file" / "cache")


def test_the_default_cache_follows_xdg(monkeypatch, tmp_path):
    monkeypatch.delenv("ORBIFIELD_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_folder(None) == tmp_path / "orbifield"


def test_an_unknown_name_lists_the_known():
    with pytest.raises(OrbifieldError, match=r"Did you mean 'matbench_phonons'.*qm7"):
        of.fetch_dataset("matbench_phonon")


def qm7_file(**changes):
    """Methane 7,165 times in the layout of qm7.mat: float32, padded, in bohr and kcal/mol."""
    methane = molecule("CH4")
    numbers, positions = np.zeros((7165, 23), "f4"), np.zeros((7165, 23, 3), "f4")
    numbers[:, :5], positions[:, :5] = methane.numbers, methane.positions * 1.8897261
    table = {
        "Z": numbers,
        "R": positions,
        "T": np.full((1, 7165), -417.96, "f4"),
        "P": np.arange(7165).reshape(-1, 5).T,
    }
    file = io.BytesIO()
    savemat(file, {k: changes.get(k, lambda v: v)(v) for k, v in table.items()})
    return file.getvalue()


def test_qm7_comes_in_angstrom_and_ev_from_the_host_that_has_it(serve, monkeypatch):
    first, second = serve(files({})), serve(files({"qm7.mat": qm7_file()}))
    second.faults = {0: truncated, 1: status(200, b"<html>" * 50), 2: status(200, b"")}
    monkeypatch.setattr(qm7, "HOSTS", (first.url, second.url))
    found = of.fetch_dataset("qm7")
    assert (found.ids[0], found.ids[-1]) == ("qm7-0001", "qm7-7165")
    assert found.is_molecule.all()
    assert set(found.info["formula"]) == {"CH4"}
    np.testing.assert_allclose(found[0].positions, molecule("CH4").positions, atol=1e-6)
    np.testing.assert_allclose(found.info["atomization_energy"], -417.96 / 23.060548, rtol=1e-7)
    assert found.info["fold"][:7].tolist() == [0, 1, 2, 3, 4, 0, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"R": lambda positions: positions * 0.529}, "not in bohr"),
        ({"P": lambda members: members + 1}, "not QM7's"),
        ({"T": lambda energies: energies[:, 1:]}, "is not QM7"),
    ],
)
def test_a_file_that_is_not_qm7_is_refused(serve, changes, message):
    server = serve(files({"qm7.mat": qm7_file(**changes)}))
    with pytest.raises(OrbifieldError, match=message):
        of.fetch_dataset("qm7", base_url=server.url)
