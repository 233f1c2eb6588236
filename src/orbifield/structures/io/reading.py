"""Read structures from files and folders."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from orbifield._progress import track
from orbifield._threads import map_ordered
from orbifield.errors import Failure, OnFailure, OrbifieldError, StructureError
from orbifield.structures.acceptance import (
    INCOMPLETE,
    UNCONVERGED,
    Accept,
    accept_incomplete,
    parse_accept,
)
from orbifield.structures.batch import Structures
from orbifield.structures.building import OPEN, Entry, concatenate, from_entries
from orbifield.structures.disorder import merge_sites
from orbifield.structures.formulas import Amounts
from orbifield.structures.io import detection, streams
from orbifield.structures.io.codes.espresso import read_espresso
from orbifield.structures.io.codes.through_ase import read_with_ase
from orbifield.structures.io.documents import MALFORMED, read_json
from orbifield.structures.io.finding import ARCHIVE, TABLE, Paths, recognise
from orbifield.structures.io.shards import Segment, Shard, plan_reading
from orbifield.structures.io.text import TYPOGRAPHY, decode
from orbifield.structures.io.vasp.outcar import read_outcar
from orbifield.structures.io.vasp.poscar import read_poscar
from orbifield.structures.io.vasp.vasprun import read_vasprun
from orbifield.structures.io.vasp.xdatcar import read_xdatcar
from orbifield.structures.tables.inputs import Read, read_table_rows
from orbifield.structures.validation import find_failures

_NOTHING = Entry(np.empty(0, int), np.empty((0, 3)), np.zeros((3, 3)), OPEN)
_ASE_JSON = re.compile(rb'\A\s*\{\s*"\d+":\s*\{.*"positions"', re.S)


def read(
    paths: Paths,
    *,
    accept: Accept = None,
    formula_column: str | None = None,
    amounts: Amounts = None,
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
) -> Structures:
    """Read every structure in the given files, folders, archives and tables, in order.

    Parameters
    ----------
    paths : path or iterable of paths
        A formula may stand in place of a path.
    accept : "incomplete", "unconverged", or a list of them
        Take as they are the cells that lack atoms of their formula, which are otherwise read but
        not described, and the runs that did not converge, which otherwise fail.
    formula_column : str, optional
        The column of a table that holds the formulas, where its headers leave that open.
    amounts : "at" or "wt", optional
        Whether a table's percentages are atomic or by weight, where it does not say so itself.
    on_failure : callable, optional
        Called with each `Failure`, after which the rest is returned. Without it, a
        `StructureError` lists all failures.
    n_jobs : int, optional
        Threads; -1 is all cores.

    Examples
    --------
    >>> read("examples/SmCo5.cif").ids.tolist()
    ['SmCo5']
    """
    paths = list(paths) if isinstance(paths, Iterator) else paths
    plan = partial(
        plan_reading, paths, parse_accept(accept), formula_column=formula_column, amounts=amounts
    )
    batches: list[Structures] = []
    failures: list[Failure] = []
    outcomes = map_ordered(read_shard, plan(), n_jobs)
    for batch, failed in track(outcomes, "Reading"):
        batches.append(batch)
        for failure in failed:
            (on_failure or failures.append)(failure)
    if failures:
        raise StructureError(failures)
    if text_keys := _keys_of_mixed_type(batches):
        # Where such a key looked like numbers, its spelling (007, 1e3) has to be fetched again.
        for index, shard in enumerate(plan()):
            if not text_keys.isdisjoint(batches[index].info):
                batches[index] = read_shard(shard, text_keys)[0]
    return concatenate(batches)


def _keys_of_mixed_type(batches: Sequence[Structures]) -> set[str]:
    kinds: dict[str, set[type]] = {}
    for batch in batches:
        for key, values in batch.info.items():
            if (sample := next((v for v in values if v is not None), None)) is not None:
                kinds.setdefault(key, set()).add(type(sample))
    return {key for key, types in kinds.items() if len(types) > 1}


def read_shard(shard: Shard, text_keys: Collection[str] = ()) -> Read:
    """The sound structures of one shard from `plan_reading`, and why the others failed."""
    outcomes: list[Read] = []
    with np.errstate(all="ignore"):  # absurd numbers are refused, not warned of
        for kind, run in groupby(shard.segments, _kind_of):
            if kind == "xyz":
                outcomes.append(_read_xyz(list(run), text_keys))
            elif kind == TABLE:
                read_documents = partial(_read_documents, shard.accept)
                outcomes += [read_table_rows(s.rows, read_documents) for s in run if s.rows]
            else:
                outcomes.append(_read_others(list(run), shard.accept))
    failures = [failure for _, failed in outcomes for failure in failed]
    batch = concatenate([batch for batch, _ in outcomes if len(batch)])
    return accept_incomplete(batch) if INCOMPLETE in shard.accept else batch, failures


def _kind_of(segment: Segment) -> str:
    return segment.format if segment.format in ("xyz", TABLE) and not segment.failure else ""


def _read_documents(accept: tuple[str, ...], documents: dict[str, str | bytes]) -> Read:
    """What the rows of a table hold or name: the text of a CIF, or a path."""
    segments = [
        Segment(source, "", "cif", each)
        if isinstance(each, bytes)
        else Segment(source, "", recognise(Path(each).name, each) or detection.UNKNOWN)
        for source, each in documents.items()
    ]
    return read_shard(Shard(tuple(segments), accept))


def sift(rows: Structures, unread: dict[int, str], anonymous: Collection[int] = ()) -> Read:
    """Merge mixed sites, and separate sound structures from failures."""
    batch = merge_sites(rows)
    causes = find_failures(batch)
    if causes and batch is not rows:  # name the file's rows, some of which may have been dropped
        causes |= {i: cause for i, cause in find_failures(rows).items() if i in causes}
    causes |= unread
    if not causes:
        return batch, []
    failures = [
        Failure(failure.source, "", failure.cause) if index in anonymous else failure
        for index, failure in zip(sorted(causes), batch.failures(causes), strict=True)
    ]
    return batch.without(causes), failures


def _contents(segment: Segment) -> bytes:
    if segment.span is not None:
        if segment.data is not None:
            return segment.data
        with streams.open_bytes(segment.path) as file:
            file.seek(segment.span[0])
            return file.read(segment.span[1])
    is_output = segment.format in ("outcar", "vasprun") or segment.format.endswith(
        ("-out", "-output")
    )
    with streams.open_bytes(segment.path if segment.data is None else segment.data) as file:
        limit = streams.MAX_OUTPUT_BYTES if is_output else streams.MAX_FILE_BYTES
        return streams.read_within(file, limit)


def _read_xyz(segments: list[Segment], text_keys: Collection[str]) -> Read:
    from orbifield.structures.io.xyz.reader import read_xyz

    try:
        texts = [_as_plain_utf8(_contents(segment), segment) for segment in segments]
        rows, files, own_ids, causes = read_xyz(
            texts, [p.lines_before for p in segments], text_keys
        )
        counts = np.bincount(files, minlength=len(segments))
        if not counts.all():
            raise OrbifieldError("the file is empty")
    except OrbifieldError as error:
        if len(segments) == 1:
            return concatenate([]), [Failure(segments[0].path, "", str(error))]
        halves = [
            _read_xyz(half, text_keys)
            for half in (segments[: len(segments) // 2], segments[len(segments) // 2 :])
        ]
        return concatenate([batch for batch, _ in halves]), halves[0][1] + halves[1][1]
    starts = (np.cumsum(counts) - counts).tolist()
    unnamed = np.flatnonzero(~own_ids.astype(bool))
    for frame, file in zip(unnamed.tolist(), files[unnamed].tolist(), strict=True):
        segment = segments[file]
        is_alone = segment.is_whole and counts[file] == 1
        index = segment.frames_before + frame - starts[file]
        own_ids[frame] = segment.name if is_alone else f"{segment.name}@{index}"
    sources = np.array([segment.path for segment in segments], object)[files]
    return sift(replace(rows, ids=own_ids, sources=sources), causes)


def _as_plain_utf8(data: bytes, segment: Segment) -> bytes:
    if segment.span is None:
        data = decode(data).encode()
    if not data.isascii():
        for sign in "\ufeff\xa0−":  # quotes stay, since they may be part of a value
            data = data.replace(sign.encode(), TYPOGRAPHY[sign].encode())
    return data


def _read_others(segments: list[Segment], accept: Collection[str]) -> Read:
    entries: list[Entry] = []
    ids: list[str] = []
    sources: list[str] = []
    causes: dict[int, str] = {}
    anonymous = set()
    for segment in segments:
        results = _read_file(segment, accept)
        labels = [result.label if isinstance(result, Entry) else "" for result in results]
        is_labelled = len(set(labels) - {""}) == len(labels) - labels.count("")
        for index, (result, label) in enumerate(zip(results, labels, strict=True)):
            if isinstance(result, OrbifieldError):
                causes[len(entries)] = str(result)
                if len(results) == 1:
                    anonymous.add(len(entries))
            entries.append(result if isinstance(result, Entry) else _NOTHING)
            tag = label if label and is_labelled else index
            ids.append(segment.name if len(results) == 1 else f"{segment.name}@{tag}")
            sources.append(segment.path)
    rows = replace(from_entries(entries, ids), sources=np.array(sources, object))
    return sift(rows, causes, anonymous)


def _read_file(segment: Segment, accept: Collection[str]) -> Sequence[Entry | OrbifieldError]:
    try:
        if segment.failure:
            raise OrbifieldError(segment.failure)
        data = _contents(segment)
        if not data or data.isspace():
            raise OrbifieldError("the file is empty")
        return _parse(data, segment, accept) or [
            OrbifieldError("it holds no structure, or is cut short")
        ]
    except OrbifieldError as error:
        return [error]
    except MALFORMED as error:  # whatever else damage does, it must not cost the other files
        return [OrbifieldError(f"it is not a valid {segment.format} file ({error!r:.200})")]


def _parse(
    data: bytes, segment: Segment, accept: Collection[str]
) -> Sequence[Entry | OrbifieldError]:
    form = segment.format
    if form == "json" and _ASE_JSON.match(data[: streams.MIB]) and b'"sites"' not in data:
        form = detection.ASE + "json"
    if form == "cif":
        from orbifield.structures.io.cif.reader import read_cif

        return read_cif(data, INCOMPLETE in accept)
    if form == "shelx":
        from orbifield.structures.io.codes.shelx import read_shelx

        return read_shelx(data)
    if form == "xdatcar" or (form == "poscar" and b"configuration=" in data[:2000]):
        return read_xdatcar(data, segment.path)
    if form in ("outcar", "vasprun"):
        return (read_outcar if form == "outcar" else read_vasprun)(data, UNCONVERGED in accept)
    if form == "poscar":
        return read_poscar(data, segment.path)
    if form.startswith(detection.ASE):
        name = streams.split_compression(Path(segment.path).name)[0]
        return read_with_ase(data, form.removeprefix(detection.ASE), name, UNCONVERGED in accept)
    if form == ARCHIVE:
        raise OrbifieldError("an archive inside an archive is not read: unpack it first")
    if form == detection.UNKNOWN:
        raise OrbifieldError(
            "its format is not recognised: use CIF, POSCAR, extended XYZ or one that ASE reads"
        )
    return read_json(data) if form == "json" else read_espresso(data)
