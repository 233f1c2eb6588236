"""Find the structures that a row of a table names."""

import re
from collections import Counter
from functools import cached_property
from pathlib import PurePath

from orbifield.structures.batch import Structures
from orbifield.structures.io.detection import format_by_name, strip_suffixes
from orbifield.structures.io.streams import split_compression
from orbifield.structures.tables.cell_values import tidy

MAX_FOLDERS = 4


class Directory:
    """Structures by id, then by file name or path, then by either in any letter case."""

    def __init__(self, structures: Structures) -> None:
        self.structures = structures
        self.by_id: dict[str, list[int]] = {}
        for index, name in enumerate(structures.ids.tolist()):
            self.by_id.setdefault(tidy(name), []).append(index)

    def find(self, name: str) -> list[int]:
        """The structures that a tidied cell names; none if it could mean several."""
        if name in self.by_id or not name:
            return self.by_id.get(name, [])
        path = name.replace("\\", "/").removeprefix("./").rstrip("/")
        folder, _, base = path.rpartition("/")
        spellings = [path]
        if format_by_name(base):  # the table was made from another copy of the file
            spellings += [path.removesuffix(base) + strip_suffixes(base)]
            if base.upper() not in ("POSCAR", "CONTCAR", "OUTCAR", "VASPRUN.XML"):
                spellings += [base, strip_suffixes(base)]
            spellings += [f"{folder.rpartition('/')[2]}/{strip_suffixes(base)}"]
        for spelling in spellings:
            for table, key in ((self._by_alias, spelling), (self._loosely, _fold(spelling))):
                if found := table.get(key):
                    return found if len(set(self.structures.ids[found])) == 1 else []
        return []

    @cached_property
    def _by_alias(self) -> dict[str, list[int]]:
        aliases = {name: list(indices) for name, indices in self.by_id.items()}
        sources = self.structures.sources.tolist()
        counts = Counter(sources)
        for index, source in enumerate(sources):
            if source and counts[source] == 1:  # a file of several structures names none of them
                for alias in _file_names(source) - self.by_id.keys():
                    aliases.setdefault(alias, []).append(index)
        return aliases

    @cached_property
    def _loosely(self) -> dict[str, list[int]]:
        folded: dict[str, list[int]] = {}
        for alias, indices in self._by_alias.items():
            folded.setdefault(_fold(alias), []).extend(indices)
        return folded


def _file_names(source: str) -> set[str]:
    *folders, name = map(tidy, PurePath(source).parts)
    stem = strip_suffixes(name)
    names = {
        "/".join([*folders[len(folders) - depth :], ending])
        for depth in range(min(len(folders), MAX_FOLDERS) + 1)
        for ending in (name, split_compression(name)[0], stem)
    }
    if stem.upper() in ("POSCAR", "CONTCAR", "OUTCAR", "VASPRUN", "GEOMETRY"):
        names |= {"/".join(folders[-depth:]) for depth in range(1, MAX_FOLDERS + 1)}
    return names


def _fold(name: str) -> str:
    """Without letter case, and with whole numbers as a spreadsheet leaves them."""
    return re.sub(r"^0*(\d+?)([.,]0+)?$", r"\1", name.casefold())
