"""Cut the input into shards that any thread or process can read by itself."""

import io
import json
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

from orbifield.errors import OrbifieldError
from orbifield.structures.acceptance import Accept, parse_accept
from orbifield.structures.formulas import Amounts
from orbifield.structures.io import detection, finding, streams
from orbifield.structures.tables.formula_columns import TableOptions
from orbifield.structures.tables.inputs import TableRows, cut_table, typed_row

SHARD_BYTES = 3 << 19
FILES_PER_SHARD = 256
COMPRESSION = 5  # about how much structure files shrink


class Segment(NamedTuple):
    """A file, or a run of its frames or rows. `failure` says why it cannot be read."""

    path: str
    name: str
    format: str
    data: bytes | None = None  # the contents, where a worker could not seek to them
    span: tuple[int, int] | None = None  # the offset and length of the run
    lines_before: int = 0
    frames_before: int = 0
    is_whole: bool = True
    failure: str = ""
    rows: TableRows | None = None


class Shard(NamedTuple):
    """What one task reads."""

    segments: tuple[Segment, ...]
    accept: tuple[str, ...] = ()


def plan_reading(
    paths: finding.Paths,
    accept: Accept = None,
    *,
    formula_column: str | None = None,
    amounts: Amounts = None,
) -> Iterator[Shard]:
    """Small, picklable shards in input order, for `read_shard`. Only file names are held."""
    accepted, options = parse_accept(accept), TableOptions(formula_column, amounts)
    files = finding.find_files(paths)
    names = finding.name_files([file.path for file in files])
    segments: list[Segment] = []
    total = 0
    for (path, form), name in zip(files, names, strict=True):
        for segment, size in _cut_file(Segment(path, name, form), options):
            if segments and (total + size > SHARD_BYTES or len(segments) == FILES_PER_SHARD):
                yield Shard(tuple(segments), accepted)
                segments, total = [], 0
            segments.append(segment)
            total += size
    if segments:
        yield Shard(tuple(segments), accepted)


def _cut_file(segment: Segment, options: TableOptions) -> Iterator[tuple[Segment, int]]:
    """The segments of one file, each with about the size of its text."""
    try:
        if segment.format == finding.FORMULA:
            rows = typed_row(segment.path, options)
            yield segment._replace(format=finding.TABLE, rows=rows), 0
            return
        if segment.format == finding.ARCHIVE:
            yield from _cut_archive(segment)
            return
        if segment.format == finding.TABLE:
            for rows, size in cut_table(segment.path, segment.name, SHARD_BYTES, options):
                yield segment._replace(rows=rows), size
            return
        with streams.explain_damage():
            size = os.path.getsize(segment.path)
        is_compressed = bool(streams.split_compression(segment.path)[1])
        if segment.format == "xyz" and (is_compressed or size > SHARD_BYTES):
            yield from _cut_xyz(segment, segment.path)
        else:
            yield segment, size * (COMPRESSION if is_compressed else 1)
    except OrbifieldError as error:
        yield segment._replace(failure=str(error)), 0


def _cut_xyz(segment: Segment, origin: str | bytes) -> Iterator[tuple[Segment, int]]:
    from orbifield.structures.io.xyz.frames import cut_stream

    with streams.open_bytes(origin) as file:
        is_seekable = isinstance(file, io.BufferedReader) and isinstance(origin, str)
        head = file.read(1 << 16)
        file.seek(0)
        encoding = json.detect_encoding(head)
        if not encoding.startswith("utf-8") or (b"\r" in head and b"\n" not in head):
            file, is_seekable = _as_utf8(file, encoding), False
        for run in cut_stream(file, SHARD_BYTES):
            cut = segment._replace(
                data=None if is_seekable else run.data,
                span=(run.offset, len(run.data)),
                lines_before=run.line,
                frames_before=run.frame,
                is_whole=run.offset == 0 and run.is_last,
            )
            yield cut, len(run.data)


def _as_utf8(file: IO[bytes], encoding: str) -> Any:
    text = io.TextIOWrapper(file, encoding, "replace")
    return SimpleNamespace(read=lambda size: text.read(size).encode())


def _cut_archive(archive: Segment) -> Iterator[tuple[Segment, int]]:
    found = False
    with streams.open_archive(Path(archive.path)) as members:
        paths = {
            f"{archive.path}/{PurePosixPath(member)}": opener
            for member, opener in members.items()
            if not any(map(finding.is_hidden, PurePosixPath(member).parts))
            and not detection.is_other_file(PurePosixPath(member).name)
        }
        for (path, opener), name in zip(paths.items(), finding.name_files([*paths]), strict=True):
            segment = Segment(path, name, detection.UNKNOWN)
            try:
                with streams.explain_damage():
                    data = streams.read_within(opener(), streams.MAX_FILE_BYTES)
                form = finding.recognise_among_others(Path(path).name, data)
                found |= form is not None
                if form == "xyz":
                    yield from _cut_xyz(segment._replace(format=form), data)
                elif form:
                    yield segment._replace(format=form, data=data), len(data)
            except (OrbifieldError, NotImplementedError) as error:
                found = True
                yield segment._replace(failure=str(error)), 0
    if not found:
        raise OrbifieldError("the archive holds no structure files")
