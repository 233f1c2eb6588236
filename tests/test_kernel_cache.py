"""A cache that is damaged or cannot be written costs a compile, and nothing else."""

import errno
import os
import subprocess
import sys
from unittest.mock import Mock

import numba
import pytest

from orbifield._jit import kernel

RAMP = """
import json, sys, numpy as np
from orbifield._jit import kernel

@kernel(allocates=True)
def ramp(step):
    return np.arange(3) * step

ramp(2)
print("numba.np.arraymath" in sys.modules, ramp(json.loads(sys.argv[1])).sum())
"""


@pytest.fixture
def new_kernel(tmp_path, monkeypatch):
    """Makes the same kernel as a new process would, with its cache in `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def make():
        def triple(x):
            return 3 * x

        return kernel(triple)

    return make


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-40], lambda data: bytes(len(data)), flip_a_bit],
    ids=["empty", "cut", "zeros", "flipped"],
)
def test_a_damaged_file_is_replaced(new_kernel, tmp_path, suffix, damage):
    new_kernel()(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    second, third = new_kernel(), new_kernel()
    assert second(2) == third(2) == 6
    assert third.stats.cache_hits
    assert suffix == "nbi" or second.stats.cache_misses


def test_code_for_other_types_is_not_run(new_kernel, tmp_path):
    first = new_kernel()
    first(1), first(1.0)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert new_kernel()(0.5) == 1.5


def test_a_full_disk_does_not_stop_a_kernel(new_kernel, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "replace", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    assert new_kernel()(2) == 6
    assert not list(tmp_path.rglob("*.nb*"))


def test_a_cached_kernel_runs_without_the_compiler_and_others_still_compile(tmp_path):
    script = tmp_path / "ramp.py"
    script.write_text(RAMP)

    def run(step):
        command = [sys.executable, script, step]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    assert run("2") == ["True", "6"]
    assert run("0.5") == ["False", "1.5"]
