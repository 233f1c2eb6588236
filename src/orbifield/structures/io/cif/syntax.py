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
    r"|atom_type[._]symbol|symmetry[._]|(magnetic_)?space_group|orbifield"
    r"|chemical_formula[._](sum|structural))",
    re.IGNORECASE,
)
_TEXT_FIELD_OR_HEADER = re.compile(r"^;.*?^;|^[ \t]*(data_)", re.M | re.S | re.I)
_TEXT_FIELD = re.compile(r"^;(.*?)^;", re.M | re.S)
_LIST = r"""(?:[^][{}'"\n]|\n(?![ \t]*(?:_|loop_|data_))|'[^'\n]*'|"[^"\n]*")"""
_CIF2_VALUE = re.compile(
    r"""^;(?s:.*?)^;|(?<!\S)(?:#.*|(?P<new>\'{3}(?s:.*?)\'{3}|"{3}(?s:.*?)"{3}"""
    rf"""|[\[{{](?:{_LIST}|[\[{{]{_LIST}*+[]}}])*+[]}}](?!\S))|'.*?'(?!\S)|".*?"(?!\S))""",
    re.MULTILINE,
)
# Typed by hand: a doubled point, a broken uncertainty, or a stray sign or letter after the number.
_MISTYPED = re.compile(
    r"([-+]?(?:\d+\.{0,2}\d*|\.\d+))(?:\(\d+\)([eE][-+]?\d+)|\(\S*|[).,;:*'\"`\]]+"
    r"|(?<=\.\d{3})[a-zA-Z]|(?<=\.\d{4})[a-zA-Z]|(?<=\.\d{5})[a-zA-Z])?"
)
_ATOM_ROWS = re.compile(
    r"(?m)^loop_\s*\n((?:[ \t]*_atom_site[._]\S+\s*\n)+?[ \t]*_atom_site[._]occupancy\s*\n)"
    r"((?:[ \t]*[^_\s].*\n)+?)(?=\s*loop_)"
)


class Block:
    """The items of a data block that bear on the structure, with `.` in tags read as `_`."""

    def __init__(self, block: Any) -> None:
        self.name = block.name.strip()
        self.columns: dict[str, list[str]] = {}
        self.last_tags: list[str] = []
        self.conflict = ""
        self.holds_measurements = False
        for item in block:
            if pair := item.pair:
                self.last_tags = [pair[0]]
                if (tag := _needed_tag(pair[0])) and pair[1] not in UNKNOWN:
                    self._add(tag, [pair[1]])
            elif (loop := item.loop) is not None and (tags := loop.tags):
                self.last_tags = tags
                self.holds_measurements |= tags[0].lower().startswith(("_pd_", "_refln"))
                if any(needed := list(map(_needed_tag, tags))):
                    values = loop.values
                    for index, tag in enumerate(needed):
                        if tag:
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
        for tag in tags:
            if values := self.columns.get(tag):
                return gemmi.cif.as_string(values[0]).strip()
        return ""

    def numbers(self, tag: str) -> np.ndarray:
        """A column without its uncertainties, and with NaN for `?` and `.`."""
        return np.array(self._numbers(tag))

    def _numbers(self, tag: str) -> list[float]:
        values = self.columns.get(tag, [])
        numbers = list(map(gemmi.cif.as_number, values))
        if (total := sum(numbers)) != total:
            for index, value in enumerate(values):
                if numbers[index] != numbers[index] and value not in UNKNOWN:
                    numbers[index] = _mended_number(gemmi.cif.as_string(value).strip(), tag)
        return numbers

    def vectors(self, stem: str) -> list[list[float]]:
        """The columns `stem_x`, `_y` and `_z`, or those of one column of CIF 2's lists."""
        if f"{stem}_x" in self.columns or not (lists := self.texts(stem, f"{stem}_xyz")):
            return [self._numbers(f"{stem}_{axis}") for axis in "xyz"]
        rows = [text.strip("[]").replace(",", " ").split() or ["?"] * 3 for text in lists]
        if any(len(row) != 3 for row in rows):
            raise OrbifieldError(f"each value of {stem} should be a list of 3 numbers")
        return [[_mended_number(row[axis], stem) for row in rows] for axis in range(3)]

    def number(self, tag: str) -> float:
        if not (values := self.columns.get(tag)):
            return np.nan
        value = gemmi.cif.as_number(values[0])
        return value if value == value else self._numbers(tag)[0]


def _mended_number(word: str, tag: str) -> float:
    if word in UNKNOWN:
        return np.nan
    if typed := _MISTYPED.fullmatch(word):
        return number(typed[1].replace("..", ".") + (typed[2] or ""), tag)
    return number(re.sub(r"\([\d.]*\)$", "", word), tag)


@lru_cache(maxsize=1 << 12)
def _needed_tag(tag: str) -> str:
    return tag.lower().replace(".", "_") if _NEEDED.match(tag) else ""


def parse_blocks(text: str) -> list[Block | OrbifieldError]:
    """Each data block, or why it cannot be parsed."""
    if "#CIF_2.0" in text[:200]:
        text = _CIF2_VALUE.sub(_as_cif1, text)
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


def _as_cif1(value: re.Match[str]) -> str:
    """A list, a table or a text in triple quotes as one quoted value, on as many lines."""
    if not value["new"]:
        return value[0]
    plain = " ".join(re.sub("['\"]", "", value[0]).split())
    return f"'{plain}'" + "\n" * value[0].count("\n")


def _with_occupancies(loop: re.Match[str]) -> str:
    """A row that ends in three coordinates, one value short, has left out a full occupancy."""
    width = len(loop[1].split())
    coordinate = r"[ \t]+(?!1\.0+\b)-?\d?\.\d{4,}(\(\d+\))?"
    short = rf"(?m)^([ \t]*\S++){{{max(width - 4, 0)}}}({coordinate}){{3}}[ \t]*$"
    rows = re.sub(short, r"\g<0> 1", loop[2])
    return loop[0].removesuffix(loop[2]) + rows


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
    text = _ATOM_ROWS.sub(_with_occupancies, text.replace("\x1a", ""))
    lines = [line.strip() for line in text.split("\n")]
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
