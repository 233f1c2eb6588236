"""The command line under bad files, full disks, signals and closed pipes."""

import os
import signal
import sys
import time
import zipfile

import pandas as pd
import pytest

import orbifield as of
from orbifield.cli import main

resource = pytest.importorskip("resource")


@pytest.fixture
def start(fork, library, tmp_path_factory):
    """Start a command in a process of its own. Returns it, and what reads its stderr."""
    of.featurize_files(library / "c47.cif", None, of.OrbitalFieldMatrix())  # compile it once

    def run(log, prepare, arguments):
        sys.stdout, sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w"), log
        signal.signal(signal.SIGINT, signal.default_int_handler)
        prepare()
        main([str(argument) for argument in arguments])

    def start(*arguments, prepare=lambda: None):
        path = tmp_path_factory.mktemp("log") / "stderr"
        with path.open("w") as log:
            return fork(run, log, prepare, arguments), path.read_text

    return start


def finish(started):
    process, stderr = started
    process.join(90)
    assert "Traceback" not in stderr()
    return process.exitcode, stderr()


@pytest.mark.parametrize("command", ["inspect", "featurize", "predict"])
def test_bad_files_are_named_and_the_rest_is_done(library, model, tmp_path, capsys, command):
    (library / "cut.cif").write_text((library / "c47.cif").read_text()[:200])
    (library / "empty.xyz").write_text("")
    options = ["--model", str(model)] * (command == "predict")
    with pytest.raises(SystemExit) as stop:
        main([command, str(library), "-o", str(tmp_path / "out.csv"), *options])
    stderr = capsys.readouterr().err
    assert stop.value.code == 1
    assert "cut.cif" in stderr
    assert "empty.xyz: the file is empty" in stderr
    assert len(pd.read_csv(tmp_path / "out.csv")) == 48


def fill_disk_at(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.json", "out.npz"])
@pytest.mark.parametrize("share", [0.3, 0.999])
def test_a_full_disk_is_named_and_harms_no_earlier_output(library, tmp_path, start, name, share):
    output = tmp_path / name
    of.featurize_files(library, output, of.OrbitalFieldMatrix())
    before = output.read_bytes()
    limit = fill_disk_at(int(share * len(before)))
    status, stderr = finish(start("featurize", library, "-o", output, prepare=limit))
    assert (status, stderr) == (1, f"Error: {output}: cannot write: File too large\n")
    assert output.read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["library", name]


@pytest.mark.parametrize("room", [2000, 6000, -5])
def test_a_full_disk_under_a_workbook_is_named(library, tmp_path, start, room):
    output = tmp_path / "out.xlsx"
    of.inspect_files(library, output)
    before = output.read_bytes()
    with zipfile.ZipFile(output) as book:  # the sheet is first written to a temporary file
        size = book.getinfo("xl/worksheets/sheet1.xml").file_size
    limit = fill_disk_at(room % size)
    status, stderr = finish(start("inspect", library, "-o", output, prepare=limit))
    assert status == 1 and stderr.startswith(f"Error: {output}: cannot write: no room")
    assert output.read_bytes() == before


def test_a_folder_goes_on_after_a_full_disk(library, tmp_path, start, small_shards):
    folder = tmp_path / "out"
    of.featurize_files(library, folder, of.OrbitalFieldMatrix())
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for path in [*sorted(folder.glob("part-*"))[4:], folder / "_SUCCESS"]:
        path.unlink()
    status, stderr = finish(start("featurize", library, "-o", folder, prepare=fill_disk_at(5000)))
    assert status == 1
    assert "cannot write: File too large" in stderr
    assert len(list(folder.iterdir())) == 5
    assert finish(start("featurize", library, "-o", folder))[0] == 0
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("name", "jobs", "number"),
    [
        ("out.csv", 1, signal.SIGINT),
        ("out.parquet", 2, signal.SIGINT),
        ("out", 2, signal.SIGINT),
        ("out.csv", 2, signal.SIGTERM),
    ],
)
def test_a_signal_stops_the_run_at_once_and_leaves_no_partial_file(
    library, tmp_path, start, small_shards, wait_until, name, jobs, number
):
    (library / "long.extxyz").write_bytes((library / "a.extxyz").read_bytes() * 500)
    (library / "b0.cif").write_text("")
    process, stderr = start("featurize", library, "-o", tmp_path / name, "--jobs", jobs)
    wait_until(lambda: "b0.cif" in stderr())
    sent = time.monotonic()
    os.kill(process.pid, number)
    status, said = finish((process, stderr))
    assert time.monotonic() - sent < 2
    assert (status, said.splitlines()[-1]) == (128 + number, "Stopped.")
    assert not list(tmp_path.rglob(".*"))
    assert not list(tmp_path.rglob("_SUCCESS")) + list(tmp_path.glob("out.*"))


def close_stdout():
    reader, writer = os.pipe()
    os.close(reader)
    sys.stdout = os.fdopen(writer, "w")


def test_a_closed_pipe_ends_printing_quietly(library, start):
    assert finish(start("inspect", library, prepare=close_stdout)) == (141, "")


def test_a_closed_pipe_does_not_cost_the_output(library, tmp_path, start):
    output = tmp_path / "out.csv"
    assert finish(start("inspect", library, "-o", output, prepare=close_stdout)) == (0, "")
    assert len(pd.read_csv(output)) == 48


def test_a_closed_pipe_does_not_cost_the_structures_of_a_screen(library, model, tmp_path, start):
    aim, folder = ("--minimize", model, "--top", 3), tmp_path / "best"
    assert (
        finish(start("screen", library, *aim, "--structures", folder, prepare=close_stdout))[0] == 0
    )
    assert len(list(folder.iterdir())) == 3


def test_a_full_disk_behind_stdout_is_named(library, tmp_path, start):
    def redirect():
        sys.stdout = (tmp_path / "printed").open("w")
        fill_disk_at(200)()

    status, stderr = finish(start("inspect", library, prepare=redirect))
    assert (status, stderr) == (1, "Error: cannot print the results: File too large\n")
