"""The client against the reference server of optimade-python-tools."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import orbifield as of
from orbifield.errors import OrbifieldError


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    for module in ("optimade", "mongomock", "uvicorn"):
        if find_spec(module) is None:
            pytest.skip("needs optimade[server]")
    folder = tmp_path_factory.mktemp("optimade")
    settings = {"OPTIMADE_CONFIG_FILE": str(folder / "none.json"), "OPTIMADE_LOG_DIR": str(folder)}
    command = [sys.executable, Path(__file__).with_name("reference_server.py")]
    with subprocess.Popen(
        command, env=os.environ | settings, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            port = next(line.split()[1] for line in process.stdout if line.startswith("port "))
            yield f"http://127.0.0.1:{port}"
            assert process.poll() is None, "the server died, as it does if it contacts anything"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def stored(provider):
    from optimade.server.data import structures

    return {entry["task_id"]: entry for entry in structures}


def test_every_structure_arrives_as_stored(provider, stored):
    failures = []
    found = of.fetch_optimade(provider, properties="_exmpl_chemsys", on_failure=failures.append)
    assert sorted([*found.ids, *(failure.id for failure in failures)]) == sorted(stored)
    for failure in failures:  # its cells are random numbers, and some are impossibly small
        entry = stored[failure.id]
        assert abs(np.linalg.det(entry["lattice_vectors"])) < 0.5 * entry["nsites"]
    assert len(found) > 10
    for one in found:
        entry = stored[one.ids[0]]
        np.testing.assert_allclose(one.positions, entry["cartesian_site_positions"])
        np.testing.assert_allclose(one.cells[0], entry["lattice_vectors"])
        assert one.info["_exmpl_chemsys"][0] == entry["chemsys"]


def test_a_filter_selects(provider, stored):
    found = of.fetch_optimade(provider, 'elements HAS "Ac" AND nelements>=2')
    expected = [k for k, e in stored.items() if "Ac" in e["elements"] and e["nelements"] >= 2]
    assert sorted(found.ids) == sorted(expected)


@pytest.mark.parametrize(
    ("suffix", "filter", "message"),
    [
        ("", "elements HAS", "HTTP 400: Unable to parse filter"),
        ("", "colour=1", "HTTP 400: .*colour"),
        ("", "nelements=99", "no structure matches"),
        ("/v9", "", "HTTP 553"),
    ],
)
def test_refusals_are_passed_on(provider, suffix, filter, message):
    with pytest.raises(OrbifieldError, match=message):
        of.fetch_optimade(provider + suffix, filter)


def test_another_providers_field_gives_a_warning_beside_the_empty_result(provider, caplog):
    with pytest.raises(OrbifieldError, match="no structure matches"):
        of.fetch_optimade(provider, "_other_gap>1")
    assert caplog.text.count("warns: Field '_other_gap' has an unrecognised prefix") == 1
