"""A folder of Parquet parts, one for each chunk, from which a killed run can go on."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import astuple
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

import orbifield
from orbifield._files import PathLike, atomic_path
from orbifield._progress import track
from orbifield.errors import Failure, OrbifieldError
from orbifield.structures.io import shards
from orbifield.workflows.streaming import chunks
from orbifield.workflows.streaming.chunks import Done, Receipt, Wanted, is_wanted
from orbifield.workflows.writers.tables import parquet_writer
from orbifield.workflows.writers.wide import Table, as_arrow

# Readers of Parquet folders pass over names that start with an underscore or a dot.
MANIFEST, SUCCESS, PARTS = "_orbifield.json", "_SUCCESS", "part-*.parquet"
RECEIPT = b"orbifield.receipt"
CHUNKS_PER_PART = 4  # parts are compressed at once, so they can be larger, and so fewer
_CHANGES = {
    "inputs": "the input files",
    "settings": "the settings or the model",
    "version": "orbifield's version",
}


def is_folder(output: PathLike) -> bool:
    """Whether an output is a folder of parts: it is one, ends in a slash or has no suffix."""
    if os.path.exists(output):
        return os.path.isdir(output)
    return str(output).endswith(("/", os.sep)) or not Path(output).suffix


def encode_part(table: Table, receipt: Receipt) -> tuple[str, pa.Buffer]:
    """A part's name and bytes. It holds its receipt, so that both are written or neither."""
    sink = pa.BufferOutputStream()
    with parquet_writer(sink, table.schema) as writer:
        writer.write_table(as_arrow(table))
        writer.add_key_value_metadata({RECEIPT: json.dumps(receipt, default=astuple)})
    return _name(receipt.shard, receipt.position), sink.getvalue()


def file_digest(path: PathLike) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"


class Parts:
    """Entering starts a run in the folder, or checks that the one there is the same."""

    def __init__(self, folder: Path, files: list[str], settings: dict[str, Any]) -> None:
        self.folder = folder
        # These decide which structures each part holds.
        layout = [shards.SHARD_BYTES, shards.FILES_PER_SHARD, chunks.CHUNK_SITES]
        layout += [chunks.CHUNK_CELLS, CHUNKS_PER_PART]
        manifest = {
            "version": [orbifield.__version__, *layout],
            "settings": json.loads(json.dumps(settings, default=_plain)),
            "inputs": _digest(files),
        }
        self.manifest: dict[str, Any] = manifest

    def __enter__(self) -> Self:
        try:
            self.folder.mkdir(exist_ok=True)
            names = {path.name for path in self.folder.glob("[!.]*")}
            if names and MANIFEST not in names:
                raise OrbifieldError(
                    f"{self.folder}: the output folder holds other files: choose an empty one"
                )
            if any(self.folder.glob(PARTS)):
                self._check_same(json.loads((self.folder / MANIFEST).read_bytes()))
            else:
                with atomic_path(self.folder / MANIFEST) as draft:
                    draft.write_text(json.dumps(self.manifest, indent=1))
            self._remove_drafts()
        except (OSError, json.JSONDecodeError, UnicodeDecodeError) as error:
            reason = getattr(error, "strerror", f"its {MANIFEST} is damaged")
            raise OrbifieldError(f"{self.folder}: cannot use the output folder: {reason}") from None
        return self

    def __exit__(self, error: type | None, *_: object) -> None:
        if error is None:
            with atomic_path(self.folder / SUCCESS):
                pass
            return
        self._remove_drafts()
        if not any(map(_has_rows, self.folder.glob(PARTS))):
            # Nothing is lost, and the run may be tried again with mended input or settings.
            for path in self.folder.glob(PARTS):
                path.unlink()

    def append(self, encoded: tuple[str, pa.Buffer]) -> None:
        name, data = encoded
        with atomic_path(self.folder / name) as draft:
            (self.folder / SUCCESS).unlink(missing_ok=True)
            draft.write_bytes(data)

    def recall(self, wanted: Wanted) -> Iterator[Done]:
        """The chunks of the shards before the first that lacks a part. Parts come in order."""
        import pyarrow.parquet as pq

        for shard in count():
            if (first := _read_receipt(self.folder / _name(shard, 0))) is None:
                return
            paths = [self.folder / _name(shard, position) for position in range(first.n_chunks)]
            receipts = [first, *filter(None, map(_read_receipt, paths[1:]))]
            if len(receipts) < len(paths):
                return
            for path, receipt in zip(paths, receipts, strict=True):
                rows = None
                if is_wanted(receipt, wanted):
                    rows = pq.ParquetFile(path).read().replace_schema_metadata()
                yield Done(receipt, rows)

    def _remove_drafts(self) -> None:
        """A kill leaves one, and so can Ctrl-C at the moment when it is made."""
        for name in (PARTS, MANIFEST, SUCCESS):
            for draft in self.folder.glob(f".*.{name}"):
                draft.unlink()

    def _check_same(self, before: dict[str, Any]) -> None:
        if changed := [
            text for key, text in _CHANGES.items() if before.get(key) != self.manifest[key]
        ]:
            raise OrbifieldError(
                f"{self.folder}: cannot resume, as {' and '.join(changed)} changed since the run "
                "began. Choose another folder, or delete this one"
            )


def _name(shard: int, position: int) -> str:
    return f"part-{shard:07d}-{position:05d}.parquet"


def _read_receipt(path: Path) -> Receipt | None:
    """None for a part that is missing or damaged."""
    import pyarrow.parquet as pq

    try:
        *counts, failures = json.loads(pq.read_metadata(path).metadata[RECEIPT])
        return Receipt._make([*counts, [Failure(*failure) for failure in failures]])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _has_rows(path: Path) -> bool:
    receipt = _read_receipt(path)
    return receipt is None or receipt.n_rows > 0


def _digest(files: list[str]) -> str:
    """Of names and contents: dates change with a copy, and need not with an edit."""
    digest = hashlib.sha256()
    for path in track(files, "Checking files", len(files)):
        contents = os.path.isfile(path) and file_digest(path)  # a formula has only its name
        digest.update(repr((os.path.abspath(path), contents)).encode())
    return digest.hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, type | np.dtype):
        return str(value)
    if isinstance(value, set | frozenset | range):
        return sorted(value)
    raise OrbifieldError(
        f"a later run could not tell whether the setting {value!r} had changed, so the output "
        "cannot be a folder: write a .parquet file"
    )
