"""The bytes of plain and compressed files, within limits."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from orbifield.errors import OrbifieldError

MIB = 1 << 20
MAX_FILE_BYTES = 256 * MIB  # decompressed, for a file that is read whole
MAX_OUTPUT_BYTES = 2048 * MIB  # the same for the output of a calculation
COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_SIGNATURES = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)


@contextmanager
def explain_damage() -> Iterator[None]:
    """Turn the errors of unreadable files and broken compression into ours."""
    try:
        yield
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise OrbifieldError(f"cannot read the file: {reason}") from error


@contextmanager
def open_bytes(origin: str | bytes) -> Iterator[IO[bytes]]:
    """Open a path, or a file held in memory, and decompress it if it is compressed."""
    with explain_damage():
        file: Any = (
            io.BufferedReader(io.BytesIO(origin))
            if isinstance(origin, bytes)
            else open(origin, "rb")  # noqa: SIM115
        )
        with file:
            head = file.peek(6)
            module = next((m for magic, m in _SIGNATURES.items() if head.startswith(magic)), None)
            yield file if module is None else module.open(file)


def read_within(file: IO[bytes], limit: int) -> bytes:
    reads: list[bytes] = []
    size = 0
    while data := file.read(MIB if reads else 1 << 16):
        reads.append(data)
        size += len(data)
        if size > limit:
            raise OrbifieldError(f"its contents are past the limit of {limit // MIB:,} MiB")
    return b"".join(reads)


def split_compression(name: str) -> tuple[str, str]:
    """`a.cif.gz` as `a.cif` and `.gz`; the second is empty for a plain file."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix.lower()) if dot + suffix.lower() in COMPRESSORS else (name, "")


def is_archive(name: str) -> bool:
    return split_compression(name)[0].lower().endswith((".zip", ".tar", ".tgz"))


@contextmanager
def open_archive(path: Path) -> Iterator[dict[str, Callable[[], Any]]]:
    """The regular files of an archive, each with what opens it. Nothing is unpacked to disk."""
    with explain_damage():
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as packed:
                members = sorted(packed.infolist(), key=lambda member: member.filename.split("/"))
                if any(member.flag_bits & 1 for member in members):
                    raise OrbifieldError("the archive is encrypted: unpack it first")
                yield {m.filename: partial(packed.open, m) for m in members if not m.is_dir()}
        else:
            with tarfile.open(path) as tape:
                yield {m.name: partial(tape.extractfile, m) for m in tape if m.isfile()}
