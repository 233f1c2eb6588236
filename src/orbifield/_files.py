"""Atomic output: a file appears whole or not at all."""

import os
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from orbifield.errors import OrbifieldError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a hidden sibling of `path`, with the same suffixes, and rename it on success."""
    final = Path(path)
    draft = final.with_name(f".{secrets.token_hex(4)}.{final.name}")
    try:
        draft.touch()
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(final)
    except OSError as error:
        raise OrbifieldError(f"{final}: cannot write: {error.strerror or error}") from error
    finally:
        if draft.exists():
            draft.unlink()


def check_output(path: PathLike, suffixes: Collection[str] | None = None) -> None:
    """Refuse, before any work, a file that could not be written."""
    if os.fspath(path).endswith(("/", os.sep)):
        raise OrbifieldError(f"{path}: cannot write: it names a folder")
    path = Path(path)
    if suffixes is not None and path.suffix.lower() not in suffixes:
        raise OrbifieldError(
            f"{path}: the name of the output must end in one of {', '.join(suffixes)}"
        )
    if path.is_dir():
        raise OrbifieldError(f"{path}: cannot write: it is a folder")
    if not path.absolute().parent.is_dir():
        raise OrbifieldError(f"{path}: cannot write: there is no folder {path.parent}")


def refuse_overwriting(output: PathLike, list_inputs: Callable[[], Iterable[PathLike]]) -> None:
    if Path(output).exists() and any(
        Path(file).exists() and Path(output).samefile(file) for file in list_inputs()
    ):
        raise OrbifieldError(f"{output}: the output would overwrite an input: choose another name")
