"""Which files a list of paths means, and what each is called."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from orbifield._files import PathLike
from orbifield.errors import OrbifieldError
from orbifield.structures.formulas import parse_formulas
from orbifield.structures.io import detection
from orbifield.structures.io.streams import MIB, is_archive, open_bytes

Paths = PathLike | Iterable[PathLike]
ARCHIVE, TABLE, FORMULA = "archive", "table", "formula"
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".parquet", ".xls", ".ods")
_LIKE_A_PATH = re.compile(r"\.[a-z]{2,8}$|(^|[a-z]{3}|\.)[/\\]|[/\\]$|POSCAR|CONTCAR|OUTCAR")
_STRUCTURE_WORDS = re.compile(rb'"(sites|lattice|(\w+_site_)?positions|structures)"')


class Found(NamedTuple):
    path: str
    format: str


def list_files(paths: Paths) -> list[Path]:
    """The files that `read` would read, in its order."""
    return [Path(file.path) for file in find_files(paths) if file.format != FORMULA]


def is_path(item: object) -> bool:
    """Whether it names a file or folder that exists, or is written as only a path would be."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    return os.path.exists(os.path.expanduser(item)) or bool(_LIKE_A_PATH.search(item))


def find_files(paths: Paths) -> list[Found]:
    """Text that names no file may be a formula, which then stands in place of a path."""
    found: list[Found] = []
    for item in [paths] if isinstance(paths, str) or not isinstance(paths, Iterable) else paths:
        if not isinstance(item, str | os.PathLike):
            raise OrbifieldError(
                f"expected the path of a file or folder, not a {type(item).__name__}"
            )
        path = os.path.expanduser(item)
        if os.path.isfile(path):
            found.append(Found(path, _recognise_named(path)))
        elif os.path.isdir(path):
            if not (inside := list(_walk(path, set()))):
                raise OrbifieldError(f"{path}: the folder holds no structure files")
            found += inside
        elif os.path.exists(path):
            raise OrbifieldError(f"{path}: pipes and devices cannot be read; save it as a file")
        elif is_path(item):
            raise OrbifieldError(f"{path}: no such file or folder")
        elif (causes := parse_formulas([path], "at")[1]) and parse_formulas([path], "wt")[1]:
            raise OrbifieldError(f"{path}: no such file or folder, and {causes[0]}")
        else:
            found.append(Found(path, FORMULA))
    return found


def _recognise_named(path: str) -> str:
    """A table counts only where the user names it: one in a folder usually holds labels."""
    name = os.path.basename(path)
    if detection.suffix_of(name) in TABLE_SUFFIXES:
        return TABLE
    return recognise(name, path) or (
        TABLE if detection.suffix_of(name) == ".txt" else detection.UNKNOWN
    )


def _walk(folder: str, seen: set[Path]) -> Iterator[Found]:
    if (real := Path(folder).resolve()) in seen:  # a link back to a folder already read
        return
    seen.add(real)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield Found(folder, detection.UNKNOWN)  # reading it reports why it cannot be opened
        return
    for entry in entries:
        if is_hidden(entry.name):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, seen)
        elif not entry.is_file() and Path(entry.path).exists():
            continue  # a pipe or device; a broken link, though, is a lost file
        elif form := recognise_among_others(entry.name, entry.path):
            yield Found(entry.path, form)


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX", "__pycache__")) or name.endswith("~")


def recognise(name: str, origin: str | bytes) -> str | None:
    """The format of a file on disk or in memory; None if nothing suggests a structure."""
    if is_archive(name):
        return ARCHIVE
    if form := detection.format_by_name(name):
        return form
    try:
        with open_bytes(origin) as file:
            return detection.format_by_contents(name, file.read(detection.HEAD_BYTES))
    except OrbifieldError:
        return detection.UNKNOWN


def recognise_among_others(name: str, origin: str | bytes) -> str | None:
    """`recognise` for a file that the user did not name, and that may be anything."""
    if detection.is_other_file(name):
        return None
    form = recognise(name, origin)
    if form == "json":
        try:
            with open_bytes(origin) as file:
                head = file.read(16 * MIB)
            if not _STRUCTURE_WORDS.search(head.replace(b"\0", b"")):
                json.loads(head)
                return None
        except (ValueError, RecursionError):
            pass  # a damaged file may have held a structure
    return form


def name_files(paths: Sequence[str]) -> list[str]:
    """File names without suffixes. Those that clash get folders, or their suffixes back."""
    names = [detection.strip_suffixes(os.path.basename(path)) for path in paths]
    counts = Counter(names)
    clashes: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        if counts[name] > 1:
            clashes.setdefault(name, []).append(index)
    for name, indices in clashes.items():
        parts = [Path(os.path.abspath(paths[index])).parts for index in indices]
        levels = zip(*(part[:-1] for part in parts), strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        folders = Counter(part[:-1] for part in set(parts))
        for index, part in zip(indices, parts, strict=True):
            names[index] = "/".join(
                [*part[shared:-1], part[-1] if folders[part[:-1]] > 1 else name]
            )
    return names
