"""The second process that compiles during the first run."""

import subprocess
import sys
from unittest.mock import Mock

import numba
import pytest

from orbifield.cli import first_run


@pytest.fixture
def popen(monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", mock := Mock())
    return mock


def compile_something():
    assert numba.njit(lambda x: x + 1)(1) == 2


def test_one_helper_starts_and_stops_with_the_command(popen):
    with pytest.raises(KeyboardInterrupt), first_run.compiling_ahead(2):
        compile_something()
        compile_something()
        raise KeyboardInterrupt
    popen.assert_called_once()
    popen.return_value.kill.assert_called_once()


def test_no_helper_without_compiling_or_with_one_job(popen):
    with first_run.compiling_ahead(2):
        pass
    with first_run.compiling_ahead(1):
        compile_something()
    popen.assert_not_called()


def test_helper_runs_and_imports_nothing_from_the_working_folder(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, first_run.compiling_ahead(2):
        patch.setattr(subprocess, "Popen", popen := Mock())
        compile_something()
    (tmp_path / "ase.py").write_text("raise SystemExit(1)")
    [command] = popen.call_args.args
    assert command[0] == sys.executable
    assert subprocess.run(command, cwd=tmp_path).returncode == 0
