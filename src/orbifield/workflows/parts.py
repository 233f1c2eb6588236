"""A folder of Parquet parts, one for each piece of the input, so that a killed run can go on."""

import hashlib
import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import orbifield
from orbifield._files import atomic_path
from orbifield.errors import Failure, OrbifieldError
from orbifield.workflows.tables import parquet_options

# Readers of Parquet folders pass over names that start with an underscore or a dot.
MANIFEST, DONE = "_orbifield.json", "_SUCCESS"
FAILURES = b"orbifield.failures"


class Parts:
    def __init__(self, folder: Path, files: list[Path], settings: dict[str, Any]) -> None:
        """Start a run in `folder`, or check that the one there is the same."""
        self.folder = folder.absolute()
        manifest = json.loads(
            json.dumps(
                {"version": orbifield.__version__, "settings": settings, "inputs": _digest(files)}
            )
        )
        try:
            folder.mkdir(exist_ok=True)
            if (folder / MANIFEST).exists():
                _check_same(folder, json.loads((folder / MANIFEST).read_bytes()), manifest)
            elif any(not path.name.startswith(".") for path in folder.iterdir()):
                raise OrbifieldError(
                    f"{folder}: the output folder holds other files: choose an empty one"
                )
            else:
                with atomic_path(folder / MANIFEST) as draft:
                    draft.write_text(json.dumps(manifest, indent=1))
        except (OSError, json.JSONDecodeError) as error:
            raise OrbifieldError(f"{folder}: cannot use the output folder: {error}") from None

    def path(self, number: int) -> Path:
        return self.folder / f"part-{number:07d}.parquet"

    def write(self, number: int, table: pa.Table, failures: list[Failure]) -> None:
        """A part holds its own failures, so that they are written, or not, together with it."""
        with (
            atomic_path(self.path(number)) as draft,
            pq.ParquetWriter(draft, table.schema, **parquet_options(table.schema)) as writer,
        ):
            writer.write_table(table)
            writer.add_key_value_metadata({FAILURES: json.dumps(failures)})

    def recall(self, number: int) -> tuple[int, list[Failure]] | None:
        """The number of rows and the failures of a part that is done."""
        try:
            metadata = pq.read_metadata(self.path(number))
        except (OSError, pa.ArrowInvalid):
            return None
        return metadata.num_rows, [
            Failure(*failure) for failure in json.loads(metadata.metadata[FAILURES])
        ]

    def finish(self) -> None:
        for draft in self.folder.glob(".*.part-*.parquet"):  # left by runs that were killed
            draft.unlink(missing_ok=True)
        with atomic_path(self.folder / DONE):
            pass


def _digest(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        status = path.stat()
        digest.update(repr((str(path.resolve()), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def _check_same(folder: Path, before: dict[str, Any], now: dict[str, Any]) -> None:
    names = {
        "inputs": "the input files",
        "settings": "the settings or the model",
        "version": "orbifield's version",
    }
    if changed := [name for key, name in names.items() if before.get(key) != now[key]]:
        raise OrbifieldError(
            f"{folder}: cannot resume, as {' and '.join(changed)} changed since the run began. "
            "Choose another folder, or delete this one"
        )
