"""What an output does to whatever is already at its path."""

import os
import socket
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from orbifield._files import atomic_path, check_output, hide_folders
from orbifield.errors import OrbifieldError

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and modes")
NOBODY = 65534


def write(path, text="new"):
    check_output(path)
    with atomic_path(path) as draft:
        draft.write_text(text)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    return path


@pytest.fixture
def own_folder():
    """The folder of a user whom permissions bind, as they do not bind root."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_stays_and_its_target_is_written(tmp_path, old, exists):
    (tmp_path / "elsewhere").mkdir()
    (link := tmp_path / "elsewhere/link.csv").symlink_to("../out.csv")
    if not exists:
        old.unlink()
    write(link)
    assert link.is_symlink() and old.read_text() == "new"


def test_absolute_paths_are_hidden(tmp_path, monkeypatch):
    for name in ("Jane O'Neil/secret alloy", "work/runs"):
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work")
    away, here = tmp_path / "Jane O'Neil" / "secret alloy", tmp_path / "work"
    for text, shown in {
        f"{away}/a.cif, {here}/runs/b.cif, {here}/c.cif": "a.cif, runs/b.cif, c.cif",
        f"1<{away}/gap.orbi<2": "1<gap.orbi<2",
        f"{away}/": "secret alloy/",
    }.items():
        assert hide_folders(text) == shown
    for text in ("eV/atom", "W /m /K", "(a)/tmp/b", "tcp://host:1/x", "runs/b.cif"):
        assert hide_folders(text) == text


def test_a_loop_of_links_is_named(tmp_path):
    (link := tmp_path / "out.csv").symlink_to("out.csv")
    with pytest.raises(OrbifieldError, match="symbolic links"):
        write(link)


def test_a_pipe_stays_and_gets_the_output(tmp_path):
    os.mkfifo(pipe := tmp_path / "out.csv")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_text)
        write(pipe)
    assert pipe.is_fifo() and received.result() == "new"


def test_a_device_stays(tmp_path):
    try:
        os.mknod(device := tmp_path / "null", stat.S_IFCHR | 0o666, os.stat(os.devnull).st_rdev)
        device.write_text("")
    except PermissionError:
        pytest.skip("needs the right to make a device")
    write(device)
    assert device.is_char_device()


def test_a_socket_is_refused(own_folder):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(own_folder / "out"))
        with pytest.raises(OrbifieldError, match="socket"):
            write(own_folder / "out")


def test_a_read_only_file_is_refused(old):
    old.chmod(0o444)
    with pytest.raises(OrbifieldError, match="it is read-only"):
        check_output(old)
    with pytest.raises(OrbifieldError, match="it is read-only"), atomic_path(old):
        pass
    assert (old.read_text(), mode(old)) == ("old", 0o444)


@pytest.mark.parametrize("before", [0o600, 0o640, 0o666])
def test_a_replaced_file_keeps_its_mode_and_its_draft_is_no_wider(old, before):
    old.chmod(before)
    os.utime(old, (0, 0))
    with atomic_path(old) as draft:
        assert not mode(draft) & ~before
        draft.write_text("new")
    assert (old.read_text(), mode(old)) == ("new", before) and old.stat().st_mtime > 0


def test_a_replaced_file_keeps_its_owner(old):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown(old, NOBODY, NOBODY)
    write(old)
    assert (old.stat().st_uid, old.stat().st_gid) == (NOBODY, NOBODY)


def test_a_new_file_has_the_usual_mode_and_may_have_a_long_name(tmp_path, old):
    write(path := tmp_path / f"{'x' * 251}.csv")
    assert mode(path) == mode(old) and len(list(tmp_path.iterdir())) == 2


def test_a_read_only_folder_is_noticed_before_any_work(own_folder):
    own_folder.chmod(0o555)
    with pytest.raises(OrbifieldError, match=r"the folder .* is read-only"):
        check_output(own_folder / "model.orbi")
