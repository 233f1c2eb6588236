import re
import subprocess
import sys

import ase.io
import pytest
from samples import rock_salt, smco5
from sources.fixtures import loopback_only, serve, waits  # noqa: F401
from sources.services import (
    KEY,
    files,
    materials_project,
    optimade_entry,
    optimade_provider,
    status,
    summary,
)
from sources.test_datasets import qm7_file

MOMENTS = [-0.3, 1.5, 1.5, 1.6, 1.6, 1.6]


@pytest.fixture
def fetch(monkeypatch, run_line, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda line: run_line(f"fetch {line}")


@pytest.fixture
def start(request):
    return request.getfixturevalue("serve")


@pytest.fixture
def mp(start, monkeypatch):
    documents = [summary("mp-1", smco5(), MOMENTS), summary("mp-2", rock_salt(), ordering=None)]
    server = start(materials_project(documents))
    monkeypatch.setenv("MP_API_ENDPOINT", server.url)
    return server


def test_mp_writes_a_file_that_ase_reads(fetch, mp, tmp_path):
    code, out, _ = fetch("mp --chemsys Sm-Co --chemsys Na-Cl,K-Cl --site-moments -o out.extxyz")
    assert code == 0
    assert "Wrote 2 structures to out.extxyz" in out
    assert re.search(r"ordering +1 with a value", out)
    assert re.search(r"magmom \(per site\) +1 with a value", out)
    magnet, salt = ase.io.read("out.extxyz", ":")
    assert (magnet.info["id"], salt.info["formula"]) == ("mp-1", "NaCl")
    assert magnet.info["formation_energy_per_atom"] == -0.06
    assert KEY not in out + (tmp_path / "out.extxyz").read_text()


def test_an_unknown_id_is_named_and_the_rest_is_kept(fetch, mp):
    code, out, err = fetch("mp --ids mp-1,mp-9 -o out.extxyz")
    assert code == 1
    assert "Wrote 1 structure " in out
    assert "'mp-9': not found" in err
    assert len(ase.io.read("out.extxyz", ":")) == 1


def test_a_misspelt_property_is_a_warning_on_stderr(fetch, mp):
    code, out, err = fetch("mp --ids mp-1 --properties bandgap -o out.extxyz")
    assert code == 0
    assert "bandgap" in err
    assert "bandgap" not in out


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (status(401, {"message": f"bad key {KEY}"}), "MP_API_KEY"),
        (status(503), "503"),
        (status(200, {"data": [], "meta": {"total_doc": 0}}), "no structure matches"),
    ],
)
def test_a_failure_is_a_message_and_no_file(fetch, mp, tmp_path, fault, message):
    mp.fail_always(fault)
    code, out, err = fetch("mp --preset uranium -o out.extxyz")
    assert (code, out) == (1, "")
    assert message in " ".join(err.split())
    assert KEY not in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("output", ["nowhere/out.extxyz", "out.docx"])
def test_a_bad_output_is_refused_before_any_request(fetch, mp, output):
    code, _, err = fetch(f"mp --elements Co -o {output}")
    assert code == 1
    assert output in err
    assert not mp.requests


def test_optimade(fetch, start):
    server = start(optimade_provider([optimade_entry(n, smco5(), _x_gap=0.5) for n in "abcd"]))
    options = """--filter 'elements HAS "Sm"' --properties _x_gap --limit 3"""
    assert fetch(f"optimade {server.url} {options} -o out.extxyz.gz")[0] == 0
    assert server.requests[0].query["filter"] == 'elements HAS "Sm"'
    assert [atoms.info["_x_gap"] for atoms in ase.io.read("out.extxyz.gz", ":")] == [0.5] * 3


def test_dataset(fetch, start, tmp_path):
    server = start(files({"qm7.mat": qm7_file()}))
    code, out, _ = fetch(f"dataset qm7 --base-url {server.url} --cache-dir kept -o qm7.extxyz")
    assert (code, out.splitlines()[0]) == (0, "Wrote 7,165 structures to qm7.extxyz")
    assert ase.io.read("qm7.extxyz", 3).info["fold"] == 3
    assert (tmp_path / "kept" / "qm7.mat").exists()


@pytest.mark.parametrize("command", ["mp", "optimade", "dataset"])
def test_help_has_an_example_and_the_output_is_required(fetch, command):
    assert f"Example:\n    orbifield fetch {command}" in fetch(f"{command} --help")[1]
    assert fetch(command)[0] == 2


def test_help_loads_nothing_heavy():
    script = "import sys, orbifield.cli; print({'httpx', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
