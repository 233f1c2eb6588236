"""Downloads that are kept, and checked each time that they are used."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from orbifield._files import PathLike, atomic_path
from orbifield.errors import OrbifieldError
from orbifield.sources.client import Client, DamagedReply, ServiceError


def cache_folder(given: PathLike | None) -> Path:
    if chosen := given or os.environ.get("ORBIFIELD_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "orbifield"


def ensure_cached(
    path: Path, hosts: Sequence[str], check: Callable[[Path], object], timeout: float
) -> None:
    """Make `path` a file that passes `check`, from the first of `hosts` that has one."""
    try:
        if path.exists():
            with suppress(DamagedReply):
                check(path)
                return
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OrbifieldError(f"{path}: cannot use the cache: {error.strerror}") from error
    causes = []
    for host in hosts:
        try:
            with Client(host, timeout) as client, atomic_path(path) as draft:
                client.download(client.base.join(path.name), draft, check)
            return
        except ServiceError as error:
            causes.append(str(error))
    raise ServiceError("\n".join([*causes, f"A copy from elsewhere can be saved as {path}"]))


def check_sha256(path: Path, expected: str) -> None:
    with path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != expected:
        raise DamagedReply(f"the file's SHA-256 is {found}, not the published {expected}")
