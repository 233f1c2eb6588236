"""A real scheduler and two worker processes, on loopback. The last tests kill them."""

import json
import socket
import subprocess
import sys
from pkgutil import resolve_name
from types import SimpleNamespace

import pandas as pd
import pytest

import orbifield as of
from orbifield import _cluster
from orbifield.cli import main

distributed = pytest.importorskip("distributed")
SINE = of.SineMatrix(n_atoms_max=6)
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    address_file = folder / "scheduler.json"

    def launch(role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *options]
        command += ["--scheduler-file", address_file]
        return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    scheduler = launch("scheduler", "--port", "0")
    options = ["--no-nanny", "--nthreads", "1", "--local-directory", folder]
    workers = [launch("worker", *options) for _ in range(2)]
    try:
        with distributed.Client(scheduler_file=str(address_file), timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        address = json.loads(address_file.read_text())["address"]
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)
    finally:
        for process in (*workers, scheduler):
            process.kill()
            process.wait()


@pytest.fixture
def client(cluster):
    with _cluster.connect(cluster.address) as client:
        yield client


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out"])
def test_workers_give_the_local_rows(library, client, small_shards, read_back, monkeypatch, name):
    monkeypatch.chdir(library.parent)  # the workers are elsewhere
    (library / "bad.cif").write_text("data_x\n")
    for output, where in ((f"local-{name}", None), (name, client)):
        failures = []
        of.featurize_files(
            "library", output, of.SineMatrix(), client=where, on_failure=failures.append
        )
        assert [failure.source.endswith("bad.cif") for failure in failures] == [True]
    pd.testing.assert_frame_equal(read_back(name), read_back(f"local-{name}"), check_exact=True)


def test_a_screen_gives_the_local_list(library, model, crystals, client, small_shards):
    wishes = {"minimize": model, "require": f"{model}>0", "top": 3}
    for given in (library, crystals):
        local, remote = (of.screen(given, client=where, **wishes) for where in (None, client))
        assert len(local.table) == 3
        pd.testing.assert_frame_equal(remote.table, local.table)
        pd.testing.assert_frame_equal(remote.funnel, local.funnel)


def test_the_client_reads_no_structure(library, client, tmp_path, monkeypatch):
    monkeypatch.setattr("orbifield.workflows.streaming.chunks.read_shard", None)
    descriptor = of.OrbitalFieldMatrix(distance=lambda r: r**-2)
    assert of.featurize_files(library, tmp_path / "o.csv", descriptor, client=client).n_rows == 48


def test_predict_and_evaluate_give_the_local_results(library, model, cluster, tmp_path):
    evaluate = ["evaluate", "--target", "energy", "--recipe", "ofm-krr", "--splits", 12]
    for command in (["predict", "--model", model], evaluate):
        arguments = [*command, library / "a.extxyz", "-o"]
        assert run(*arguments, tmp_path / "local.csv") == 0
        assert run(*arguments, tmp_path / "dask.csv", "--scheduler", cluster.address) == 0
        tables = [pd.read_csv(tmp_path / name) for name in ("local.csv", "dask.csv")]
        pd.testing.assert_frame_equal(*tables, rtol=1e-9)


def test_a_tasks_own_error_arrives_as_it_is(library, client, tmp_path):
    descriptor = of.OrbitalFieldMatrix(distance=lambda r: r * float("inf"))
    with pytest.raises(of.OrbifieldError, match=r"^the distance function returned"):
        of.featurize_files(library, tmp_path / "out.csv", descriptor, client=client)


def test_workers_with_other_packages_are_refused(client, monkeypatch):
    with pytest.raises(of.OrbifieldError, match="need the same packages"):
        list(_cluster.map_on_cluster(resolve_name, ["not_installed:name"], client))
    monkeypatch.setattr(of, "__version__", "99")
    with pytest.raises(of.OrbifieldError, match="and this is 99"):
        list(_cluster.map_on_cluster(abs, [1], client))


def test_an_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(_cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(of.OrbifieldError, match="cannot reach"), _cluster.connect(address):
            pass


def featurize_and_kill(process, library, output, client):
    """Kill a process when the failure of a file early in the input arrives."""
    (library / "b0.cif").write_text("")
    (library / "long.extxyz").write_bytes((library / "a.extxyz").read_bytes() * 8)
    of.featurize_files(library, output, SINE, client=client, on_failure=lambda _: process.kill())


def test_a_workers_death_changes_nothing(library, cluster, client, tmp_path, small_shards):
    featurize_and_kill(cluster.workers[0], library, tmp_path / "dask.csv", client)
    assert len(client.nthreads()) == 1
    of.featurize_files(library, tmp_path / "local.csv", SINE, on_failure=lambda _: None)
    assert (tmp_path / "dask.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()


def test_the_schedulers_death_is_named(library, cluster, tmp_path, small_shards, monkeypatch):
    monkeypatch.setattr(_cluster, "CONNECT_SECONDS", 2)
    with (
        pytest.raises(of.OrbifieldError, match="the Dask cluster stopped"),
        _cluster.connect(cluster.address) as client,
    ):
        featurize_and_kill(cluster.scheduler, library, tmp_path / "dask.csv", client)
    assert [path.name for path in tmp_path.iterdir()] == ["library"]
