"""Find the structures that a row of a table names."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePath

from orbifield.structures.batch import Structures
from orbifield.structures.formulas import parse_formulas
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

    def find_all(self, names: Sequence[str]) -> list[list[int]]:
        """The structures that each tidied cell of a column names."""
        distinct = list(dict.fromkeys(names))
        # Where FE stands for Fe, case says nothing, and CO is cobalt.
        is_caseless = all(name == name.upper() for name in distinct) and any(
            self.find(name) and name not in self._by_alias for name in distinct
        )
        found = {name: self.find(name, is_caseless) for name in distinct}
        return [found[name] for name in names]

    def find(self, name: str, is_caseless: bool = False) -> list[int]:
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
            aliases = (
                [spelling] if spelling in self._by_alias else self._loosely.get(_fold(spelling), [])
            )
            found = {
                index
                for alias in aliases
                if is_caseless or not _are_other_compounds(alias, spelling)
                for index in self._by_alias[alias]
            }
            if found:
                return sorted(found) if len(set(self.structures.ids[list(found)])) == 1 else []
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
    def _loosely(self) -> dict[str, list[str]]:
        folded: dict[str, list[str]] = {}
        for alias in self._by_alias:
            folded.setdefault(_fold(alias), []).append(alias)
        return folded


def _are_other_compounds(one: str, other: str) -> bool:
    """Whether two names that differ in letter case are both formulas, as CO and Co are."""
    names = [strip_suffixes(name.rpartition("/")[2]) for name in (one, other)]
    could_be = names[0] != names[1] and all(name[:1].isupper() for name in names)
    return could_be and not parse_formulas(names)[1]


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
