"""CIF text as blocks of tagged values. gemmi parses; what it rejects is tidied and tried again."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import Any

import gemmi
import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.io.text import number

UNKNOWN = ("?", ".")
_NEEDED = re.compile(
    r"_(cell[._](length|angle|volume|formula)|atom_site[._](?!aniso)"
    r"|atom_type[._]symbol|symmetry[._]|(magnetic_)?space_group|chemical_formula[._]sum|orbifield)",
    re.IGNORECASE,
)
_TEXT_FIELD_OR_HEADER = re.compile(r"^;.*?^;|^[ \t]*(data_)", re.M | re.S | re.I)
_TEXT_FIELD = re.compile(r"^;(.*?)^;", re.M | re.S)


class Block:
    """The items of a data block that bear on the structure, with `.` in tags read as `_`."""

    def __init__(self, block: Any) -> None:
        self.name = block.name.strip()
        self.columns: dict[str, list[str]] = {}
        self.last_tag = ""
        self.conflict = ""
        self.holds_measurements = False
        for item in block:
            if pair := item.pair:
                self.last_tag = pair[0]
                if (tag := _needed_tag(pair[0])) and pair[1] not in UNKNOWN:
                    self._add(tag, [pair[1]])
            elif (loop := item.loop) is not None and (tags := loop.tags):
                self.last_tag = tags[0]
                self.holds_measurements |= tags[0].lower().startswith(("_pd_", "_refln"))
                if any(needed := list(map(_needed_tag, tags))):
                    values = loop.values
                    for index, tag in enumerate(needed):
                        self._add(tag, values[index :: len(tags)])

    def _add(self, tag: str, values: list[str]) -> None:
        if self.columns.setdefault(tag, values) != values and tag.startswith(
            ("_cell_length", "_cell_angle", "_atom_site_fract", "_atom_site_cartn")
        ):
            self.conflict = tag

    def texts(self, *tags: str) -> list[str]:
        """The unquoted values of the first of `tags` that has any; unknown values are empty."""
        return list(map(gemmi.cif.as_string, self.raw(*tags)))

    def raw(self, *tags: str) -> list[str]:
        for tag in tags:
            if values := self.columns.get(tag):
                return values
        return []

    def text(self, *tags: str) -> str:
        return gemmi.cif.as_string(values[0]).strip() if (values := self.raw(*tags)) else ""

    def numbers(self, tag: str) -> np.ndarray:
        """A column without its uncertainties, and with NaN for `?` and `.`."""
        values = self.columns.get(tag, [])
        numbers = list(map(gemmi.cif.as_number, values))
        if (total := sum(numbers)) != total:
            for index, value in enumerate(values):
                if numbers[index] != numbers[index] and value not in UNKNOWN:
                    bare = re.sub(r"\([\d.]*\)$", "", gemmi.cif.as_string(value).strip())
                    numbers[index] = np.nan if bare in UNKNOWN else number(bare, tag)
        return np.array(numbers)

    def number(self, tag: str) -> float:
        if not (values := self.columns.get(tag)):
            return np.nan
        value = gemmi.cif.as_number(values[0])
        return value if value == value else float(self.numbers(tag)[0])


@lru_cache(maxsize=1 << 12)
def _needed_tag(tag: str) -> str:
    return tag.lower().replace(".", "_") if _NEEDED.match(tag) else ""


def parse_blocks(text: str) -> list[Block | OrbifieldError]:
    """Each data block, or why it cannot be parsed."""
    try:
        return _parse(text)
    except (ValueError, RuntimeError):
        pass
    starts = [match.start() for match in _TEXT_FIELD_OR_HEADER.finditer(text) if match[1]]
    if not starts or re.search(r"^\s*_(cell|atom_site)", text[: starts[0]], re.M):
        starts.insert(0, 0)
    blocks: list[Block | OrbifieldError] = []
    line = 1 + text.count("\n", 0, starts[0])
    for start, stop in zip(starts, [*starts[1:], len(text)], strict=True):
        try:
            blocks += _parse("\n".join(_tidy(text[start:stop])))
        except (ValueError, RuntimeError) as error:
            place = re.match(r"\w+:(\d+)\S*\s*(.*)", str(error), re.S)
            where = f" near line {line + int(place[1]) - 2}: {place[2]}" if place else f": {error}"
            blocks.append(OrbifieldError(f"broken CIF syntax{where}"))
        line += text.count("\n", start, stop)
    return blocks


def _parse(text: str) -> list[Block | OrbifieldError]:
    return [Block(block) for block in gemmi.cif.read_string(text, check_level=0)]


def _tidy(text: str) -> Iterator[str]:
    """One block under a valid header, line for line, with the items that we do not need blanked."""
    header = re.match(r"\s*data_(\S*)[^\n]*", text, re.I)
    yield "data_" + (re.sub(r"[^!-~]", "_", header[1]) if header and header[1] else "block")
    text = _TEXT_FIELD.sub(
        lambda field: _quoted(field[1]) + "\n" * field[0].count("\n"),
        text[header.end() :] if header else text,
    )
    lines = [line.strip() for line in text.replace("\x1a", "").split("\n")]
    in_header = in_loop = keep = awaits_value = False
    for index, line in enumerate(lines):
        if not line or line[0] == "#":
            yield ""
        elif line.lower().startswith("loop_"):
            following = (lines[k] for k in range(index, len(lines)))
            tags = takewhile(lambda tag: tag[:1] in "_#" or tag is line, following)  # noqa: B023
            keep = any(_NEEDED.search(tag) for tag in tags)
            in_header = in_loop = True
            yield line if keep else ""
        elif line[0] == "_" and not in_header:
            tag, *value = line.split(None, 1)
            in_loop, keep = False, bool(_NEEDED.match(tag))
            awaits_value = keep and (not value or value[0][0] == "#")
            yield (tag if awaits_value else f"{tag} {_quoted(value[0])}") if keep else "_other ?"
        elif in_loop:
            in_header &= line[0] == "_"
            yield re.sub(r"[^\t -~]", "~", line) if keep else ""
        else:
            yield _quoted(line) if awaits_value else ""
            awaits_value = False


def _quoted(value: str) -> str:
    bare = " ".join(value.partition(" #")[0].split()).strip("'\"")
    return bare if bare in UNKNOWN else gemmi.cif.quote(bare).replace("\n", " ")
