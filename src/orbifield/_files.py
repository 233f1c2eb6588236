"""Safe output: a file appears whole or not at all."""

import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orbifield.errors import OrbifieldError

PathLike = str | os.PathLike[str]
DRAFT_NAME_LENGTH = 60  # characters of the output's name; a whole name may have 255 bytes
_ROOT = re.compile(r"(?<![\w.:/\\)])(/|[A-Za-z]:[/\\])")
_SLASH = re.compile(r"[/\\](?=[^\s'])")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a draft to write, which becomes `path` on success.

    A link stays, and the file that it points to is replaced. A replaced file keeps its permissions.
    A pipe or a device is sent the finished draft.
    """
    with _naming_errors(path):
        old = _writable_status(path)
        with _sending(path) if _is_stream(old) else _replacing(path, old) as draft:
            yield draft


def check_output(path: PathLike, suffixes: Collection[str] | None = None) -> None:
    """Refuse, before any work, a file that could not be written."""
    if os.fspath(path).endswith(("/", os.sep)):
        raise OrbifieldError(f"{path}: cannot write: it names a folder")
    if suffixes is not None and Path(path).suffix.lower() not in suffixes:
        raise OrbifieldError(
            f"{path}: the name of the output must end in one of {', '.join(suffixes)}"
        )
    with _naming_errors(path):
        if not _is_stream(_writable_status(path)):
            _create_draft(Path(os.path.realpath(path)), 0o600).unlink()


def hide_folders(text: str) -> str:
    """Text for others to read, without absolute paths: they name users and their projects.

    A path becomes relative if it is below the working folder, and else keeps only its last name.
    """
    if not (root := _ROOT.search(text)):
        return text
    start = end = root.start()
    # Names may hold spaces, so only the disk can tell where the folders end.
    for slash in _SLASH.finditer(text, root.end()):
        if not os.path.isdir(text[start : slash.end()]):
            break
        end = slash.end()
    if end == start:
        return text[: root.end()] + hide_folders(text[root.end() :])
    folder, here = Path(os.path.realpath(text[start:end])), Path.cwd()
    is_below = here in folder.parents and here != here.parent
    kept = f"{folder.relative_to(here)}{os.sep}" if is_below else ""
    return text[:start] + kept + hide_folders(text[end:])


@contextmanager
def _naming_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OrbifieldError(f"{path}: cannot write: {error.strerror or error}") from error


def _writable_status(path: PathLike) -> os.stat_result | None:
    """That of what is at `path` now, if anything is."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISDIR(status.st_mode):
        raise OSError("it is a folder")
    if not (stat.S_ISREG(status.st_mode) or _is_stream(status)):
        raise OSError("it is a disk or a socket")
    if not (status.st_mode & 0o222 and os.access(path, os.W_OK)):  # root may write anything
        raise OSError("it is read-only")
    return status


def _is_stream(status: os.stat_result | None) -> bool:
    return status is not None and stat.S_IFMT(status.st_mode) in (stat.S_IFCHR, stat.S_IFIFO)


@contextmanager
def _sending(path: PathLike) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield (draft := Path(folder, Path(path).name))
        with draft.open("rb") as source, open(path, "wb") as stream:
            shutil.copyfileobj(source, stream)


@contextmanager
def _replacing(path: PathLike, old: os.stat_result | None) -> Iterator[Path]:
    final = Path(os.path.realpath(path))
    draft = _create_draft(final, 0o600 if old else 0o666)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if old:
            _copy_permissions(final, old, draft)
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


def _create_draft(final: Path, mode: int) -> Path:
    """A hidden sibling with the same suffixes."""
    if not final.parent.is_dir():
        raise OSError(f"there is no folder {final.parent}")
    draft = final.with_name(f".{secrets.token_hex(4)}.{final.name[-DRAFT_NAME_LENGTH:]}")
    try:
        draft.touch(mode, exist_ok=False)
    except PermissionError:
        raise OSError(f"the folder {final.parent} is read-only") from None
    return draft


def _copy_permissions(source: Path, status: os.stat_result, draft: Path) -> None:
    """As far as the user and the file system allow. Where they do not, fewer can read the file."""
    if hasattr(os, "chown"):
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    with suppress(OSError):
        shutil.copystat(source, draft)  # with its access lists
        os.utime(draft)
        if draft.stat().st_gid != status.st_gid:
            draft.chmod(status.st_mode & 0o707)
