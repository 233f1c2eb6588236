"""Read XYZ and extended XYZ, many frames and many files at a time."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.ase_occupancies import (
    Share,
    apply_ase_occupancies,
    list_shares,
)
from orbifield.structures.batch import Structures, is_known, join_ranges, offsets_from_sizes
from orbifield.structures.building import assemble, join_columns
from orbifield.structures.elements import SPECIES
from orbifield.structures.exporting import KINDS_ARRAY, TABLE_KEY
from orbifield.structures.io.spans import (
    byte_set,
    distinct_texts,
    find_lines,
    parse_numbers,
    split_words,
)
from orbifield.structures.io.species import species_code
from orbifield.structures.io.text import CUT_IN_LAST_LINE, check_ending, is_number
from orbifield.structures.io.xyz import dialects
from orbifield.structures.io.xyz.frames import find_frames
from orbifield.structures.io.xyz.keys import JSON_MARK, TRUTHS, Keys
from orbifield.structures.validation import MAX_SITES

PLAIN_LAYOUT = "species:S:1:pos:R:3"
ISOTOPE_COLUMN = "hydrogen_mass_number"  # D and T are written as H, which every reader knows
ISOTOPE_TABLE = "isotope_occupancy"  # the table of occupancies again, with D and T apart from H
NO_TEXT = '""'  # a missing value in a column of text
MAX_KEYS = 2000
_LIST_GAPS = byte_set(b" \t,[]")
_LAST_ELEMENT = SPECIES["Og"]


class Parsed(NamedTuple):
    """Every frame, sound or not, with its file, its own id or None, and why frames failed."""

    rows: Structures
    files: np.ndarray
    own_ids: np.ndarray
    causes: dict[int, str]


def read_xyz(
    texts: Sequence[bytes], lines_before: Sequence[int], text_keys: Collection[str] = ()
) -> Parsed:
    """Parse UTF-8 texts together. Keys in `text_keys` stay text even if they look like numbers."""
    return _Parser(texts, lines_before).parse(text_keys)


class _Parser:
    def __init__(self, texts: Sequence[bytes], lines_before: Sequence[int]) -> None:
        self.text = np.frombuffer(b"\n".join([*texts, b"T"]), np.uint8)
        self.lines = find_lines(self.text)
        starts = offsets_from_sizes([len(text) + 1 for text in texts])
        edges = np.searchsorted(self.lines[:, 0], starts)
        self.frames = find_frames(self.text, self.lines, edges)
        self.line_shifts = (np.array(lines_before) + 1 - edges[:-1])[self.frames.files]
        self.causes: dict[int, str] = {}
        last_frames = np.searchsorted(self.frames.files, np.arange(len(texts)), "right") - 1
        for file, (text, frame) in enumerate(zip(texts, last_frames.tolist(), strict=True)):
            try:
                check_ending(text[-1000:].decode("latin-1"))
                # Our numbers have no set width: only a line break shows that the last is whole.
                if (
                    frame >= 0
                    and text[-1:] > b" "
                    and dialects.WRITTEN_BY_US.match(self.comment(frame))
                ):
                    raise OrbifieldError(CUT_IN_LAST_LINE)
            except OrbifieldError as error:
                if frame >= 0 and self.frames.files[frame] == file:
                    self.causes[frame] = str(error)

    def fail(self, frame: int | np.integer, line: int, cause: str) -> None:
        self.causes.setdefault(int(frame), f"line {line + self.line_shifts[frame]}: {cause}")

    def string(self, span: np.ndarray) -> str:
        return self.text[span[0] : span[1]].tobytes().decode("utf-8", "replace").strip()

    def comment(self, frame: int) -> str:
        return self.string(
            self.lines[min(self.frames.first[frame] + 1, self.frames.stop[frame] - 1)]
        )

    def parse(self, text_keys: Collection[str]) -> Parsed:
        first, stop, _, files = self.frames
        sizes = self.sizes()
        comments = self.lines[np.minimum(first + 1, stop - 1)]
        comments[sizes == 0, 1] = comments[sizes == 0, 0]
        keys = Keys(self.text, comments)
        if len(keys.found) > MAX_KEYS:
            raise OrbifieldError(
                f"its frames have more distinct keys than the limit of {MAX_KEYS:,}"
            )
        for frame in keys.unclosed:
            self.fail(frame, first[frame] + 1, "a quote or bracket is not closed")
        cells, pbc = self.cells(keys)
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        self.atom_lines = join_ranges(first + 2, sizes)
        species, positions, arrays = self.atoms(keys)
        own_ids = keys.pop_texts("id")
        good = np.ones(len(sizes), bool)
        good[list(self.causes)] = False
        info = keys.columns(good, text_keys)
        rows = assemble(
            sizes, species, positions, cells, pbc, ids=own_ids, info=info, arrays=arrays
        )
        return Parsed(self.with_occupancies(rows), files, own_ids, self.causes)

    def sizes(self) -> np.ndarray:
        """The atoms to read in each frame: none if the frame is not whole."""
        first, stop, counts, _ = self.frames
        sizes = counts.copy()
        for frame in np.flatnonzero((stop - first - 2 != counts) | (counts <= 0)).tolist():
            if cause := self.misfit(first[frame], stop[frame], counts[frame]):
                self.fail(frame, first[frame], cause)
                sizes[frame] = 0
        return sizes

    def misfit(self, first: int, stop: int, count: int) -> str | None:
        if count < 0:
            return f"expected the number of atoms, not {self.string(self.lines[first])[:40]!r}"
        if count > MAX_SITES:
            return f"it has more sites than the limit of {MAX_SITES:,}"
        if count == 0:
            return "it has no atoms"
        if stop - first - 2 < count:
            return f"it promises {count} atoms but ends before the last"
        width = len(self.string(self.lines[first + 1 + count]).split())
        for span in self.lines[first + 2 + count : stop]:  # notes may follow the atoms
            words = self.string(span).partition("#")[0].split()
            if (
                len(words) >= 4
                and is_number(words[2])
                and (len(words) == width or "." not in words[0])
            ):
                return f"it promises {count} atoms but lists more"
        return None

    def cells(self, keys: Keys) -> tuple[np.ndarray, np.ndarray]:
        first = self.frames.first
        cells, has_cell = np.zeros((len(first), 9)), np.zeros(len(first), bool)
        frames, spans = keys.pop("lattice")
        words, offsets = split_words(self.text, spans, _LIST_GAPS)
        values = parse_numbers(self.text, words)[0]
        whole = np.diff(offsets) == 9
        cells[frames[whole]] = values[offsets[:-1][whole, None] + np.arange(9)]
        has_cell[frames] = True
        for frame in (*frames[~whole], *np.flatnonzero(np.isnan(cells).any(axis=1))):
            self.fail(frame, first[frame] + 1, "Lattice should be 9 numbers in quotes")
        pbc = np.repeat(has_cell[:, None], 3, axis=1)
        frames, spans = keys.pop("pbc")
        spellings, codes = distinct_texts(self.text, spans)
        for code, spelling in enumerate(spellings):
            flags = [_truth(word) for word in re.findall(r"[^\s,\[\]]+", spelling)]
            if len(flags) in (1, 3) and None not in flags:
                pbc[frames[codes == code]] = flags
            else:
                for frame in frames[codes == code]:
                    self.fail(frame, first[frame] + 1, "pbc should be three of T or F in quotes")
        for frame in np.flatnonzero(pbc.any(axis=1) & ~has_cell):
            self.fail(frame, first[frame] + 1, "it is periodic (pbc) but has no Lattice")
        return cells, pbc

    def atoms(self, keys: Keys) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """Species, positions and the other columns, read together for frames of one layout."""
        frames, spans = keys.pop("properties")
        layouts, codes = distinct_texts(self.text, spans)
        frame_codes = np.full(keys.n_frames, len(layouts))
        frame_codes[frames] = codes
        atom_codes = frame_codes[self.owners]
        self.words, offsets = split_words(self.text, self.lines[self.atom_lines])
        species, positions = np.zeros(len(self.owners), np.uint8), np.zeros((len(self.owners), 3))
        tables, taken = [], []
        for code, layout in enumerate([*layouts, None]):
            atoms = np.flatnonzero(atom_codes == code)
            if len(atoms) == 0:
                continue
            try:
                fields = _fields(PLAIN_LAYOUT if layout is None else layout)
            except OrbifieldError as error:
                for frame in np.flatnonzero(frame_codes == code):
                    self.fail(frame, self.frames.first[frame] + 1, str(error))
                continue
            width = sum(count for _, _, count in fields)
            found = offsets[atoms + 1] - offsets[atoms]
            wrong = found < width if layout is None else found != width
            self.fail_atoms(atoms[wrong], f"should have {width} columns")
            atoms, columns = atoms[~wrong], {}
            at = offsets[atoms]
            for name, kind, count in fields if len(atoms) else ():
                spans = self.words.take((at[:, None] + np.arange(count)).ravel(), axis=0)
                if name == "species":
                    values = self.elements(atoms, spans, layout or PLAIN_LAYOUT)
                else:
                    values = self.column(atoms, spans, count, kind)
                columns[name] = values if count == 1 else values.reshape(-1, count)
                at = at + count
            if columns:
                species[atoms], positions[atoms] = columns.pop("species"), columns.pop("pos")
                tables.append(columns)
                taken.append(atoms)
        arrays = {}
        for name, values in join_columns(tables, list(map(len, taken))).items():
            blank = np.nan if values.dtype.kind == "f" else None
            arrays[name] = np.full((len(species), *values.shape[1:]), blank)
            arrays[name][np.concatenate(taken)] = values
        if ISOTOPE_COLUMN in arrays:
            masses = arrays.pop(ISOTOPE_COLUMN).reshape(len(species), -1)[:, 0]
            species[(species == 1) & (masses == 2)] = SPECIES["D"]
            species[(species == 1) & (masses == 3)] = SPECIES["T"]
        return species, positions, arrays

    def elements(self, atoms: np.ndarray, spans: np.ndarray, layout: str) -> np.ndarray:
        words, codes = distinct_texts(self.text, spans)
        values = np.array([_element(word) for word in words], np.uint8)[codes]
        self.fail_atoms(atoms[values == 0], "names no known element")
        is_numeral = np.array([word.isdecimal() for word in words])
        if is_numeral.any() and not re.search(r"(^|:)(Z|numbers):", layout):
            self.refuse_types(atoms[is_numeral[codes]], values[is_numeral[codes]])
        return values

    def refuse_types(self, atoms: np.ndarray, numbers: np.ndarray) -> None:
        frames, starts, sizes = np.unique(self.owners[atoms], return_index=True, return_counts=True)
        are_types = dialects.look_like_types(numbers, starts, sizes)
        are_types |= [bool(dialects.LAMMPS_COMMENT.match(self.comment(frame))) for frame in frames]
        self.fail_atoms(
            atoms[starts[are_types]],
            "seems to give an atom type and not an atomic number: write the elements' symbols "
            "(in LAMMPS, with dump_modify element)",
        )

    def column(self, atoms: np.ndarray, spans: np.ndarray, count: int, kind: str) -> np.ndarray:
        """The values of one field: reals, integers, logicals or strings."""
        if kind in "RI":
            values, failed = parse_numbers(self.text, spans)
            self.fail_atoms(
                atoms[np.flatnonzero(failed) // count], "has text where a number belongs"
            )
            return values
        words, codes = distinct_texts(self.text, spans)
        if kind == "L":
            return np.array([_truth(word) for word in words], object)[codes]
        values = np.array([None if word == NO_TEXT else word for word in words], object)[codes]
        if (plain := list(map(dialects.unescape_word, words))) != words:
            frames, inverse = np.unique(self.owners[atoms].repeat(count), return_inverse=True)
            is_ours = np.array([bool(dialects.ESCAPES_TEXT.match(self.comment(f))) for f in frames])
            escaped = is_ours[inverse] & np.not_equal(plain, words)[codes]
            values[escaped] = np.array(plain, object)[codes[escaped]]
        return values

    def fail_atoms(self, atoms: np.ndarray, cause: str) -> None:
        if len(atoms):
            frames, firsts = np.unique(self.owners[atoms], return_index=True)
            for frame, line in zip(frames, self.atom_lines[atoms[firsts]], strict=True):
                self.fail(frame, line, f"{self.string(self.lines[line])[:80]!r} {cause}")

    def with_occupancies(self, rows: Structures) -> Structures:
        """Apply an `occupancy` column, or the table that ASE writes under that key."""
        info = dict(rows.info)
        tables: dict[int, list[Share]] = {}
        for key in (TABLE_KEY, ISOTOPE_TABLE):
            found = self.tables(info.get(key, np.empty(0)))
            tables |= found
            if found:
                info[key][list(found)] = None
                if not is_known(info[key]).any():
                    del info[key]
        rows = apply_ase_occupancies(replace(rows, info=info), tables)
        ours = [frame for frame in tables if dialects.WRITTEN_BY_US.match(self.comment(frame))]
        if ours and KINDS_ARRAY in rows.arrays:  # which we added only to index the table
            arrays = dict(rows.arrays)
            arrays[KINDS_ARRAY][np.isin(rows.owners, ours)] = np.nan
            if not is_known(arrays[KINDS_ARRAY]).any():
                del arrays[KINDS_ARRAY]
            rows = replace(rows, arrays=arrays)
        return rows

    def tables(self, column: np.ndarray) -> dict[int, list[Share]]:
        tables = {}
        for frame, value in enumerate(column):
            if isinstance(value, str) and value.startswith(JSON_MARK):
                try:
                    tables[frame] = _shares(value)
                except (AttributeError, OverflowError, TypeError, ValueError):
                    self.fail(frame, self.frames.first[frame] + 1, "its occupancy key is damaged")
        return tables


@lru_cache(maxsize=256)
def _shares(table: str) -> list[Share]:
    return list_shares(json.loads(table.removeprefix(JSON_MARK)))


@lru_cache(maxsize=256)
def _fields(layout: str) -> list[tuple[str, str, int]]:
    """The name, type and width of each field in a value of `Properties`."""
    if not re.fullmatch(r"([^:]+:[SRILsril]:[1-9]\d{0,3}:)+", layout + ":"):
        raise OrbifieldError(f"Properties={layout[:80]} is not a list of name:type:columns")
    words = layout.split(":")
    aliases = {"species": "species", "pos": "pos", "positions": "pos", "occupancy": "occupancy"}
    names = [aliases.get(name.lower(), dialects.unescape_word(name, ":=,")) for name in words[::3]]
    for stand_in in ("element", "symbols", "Z", "numbers"):
        if "species" not in names and stand_in in names:
            names[names.index(stand_in)] = "species"
    fields = list(zip(names, map(str.upper, words[1::3]), map(int, words[2::3]), strict=True))
    widths = {name: count for name, _, count in fields}
    if widths.get("species") != 1 or ("pos", "R", 3) not in fields or len(widths) < len(fields):
        raise OrbifieldError("Properties should name species:S:1 and pos:R:3, and no column twice")
    if any(name == "occupancy" and kind not in "RI" for name, kind, _ in fields):
        raise OrbifieldError("the occupancy column should hold numbers")
    return fields


def _truth(word: str) -> bool | None:
    return {"1": True, "0": False}.get(word, TRUTHS.get(word.capitalize()))


def _element(word: str) -> int:
    if word.isdecimal():
        return int(word) if len(word) < 4 and int(word) <= _LAST_ELEMENT else 0
    try:
        return species_code(word.strip('"'))
    except OrbifieldError:
        return 0
