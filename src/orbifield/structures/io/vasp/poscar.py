"""Read VASP's POSCAR and CONTCAR."""

import io
import re
from itertools import filterfalse, islice, takewhile
from pathlib import Path

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.building import Entry
from orbifield.structures.elements import SPECIES
from orbifield.structures.io.spans import find_lines, parse_numbers, split_words
from orbifield.structures.io.species import formula_terms, species_code
from orbifield.structures.io.text import check_ending, is_number, number, plain_text, vectors
from orbifield.structures.validation import MAX_SITES

LONG_LIST = 100  # atoms
ENGLISH_WORDS = {"Am", "As", "At", "Be", "He", "I", "In", "No"}


def read_poscar(data: bytes, path: str = "") -> list[Entry]:
    return [parse_poscar(plain_text(data), path)]


def parse_poscar(text: str, path: str) -> Entry:
    comment, _, rest = text.partition("\n")
    lines = io.StringIO(re.sub("#.*", "", rest.replace("!", "#")))
    rows = map(str.split, lines)
    filled = filter(None, rows)
    first = next(filled, [])
    if first and not is_number(first[0]) and not comment.strip():  # blank lines above the comment
        comment, first = " ".join(first), next(filled, [])
    scales = [number(word, "the scale") for word in takewhile(is_number, first)]
    cell = vectors(list(islice(filled, 3)), 3, "the lattice")
    scale = _scale(scales, cell)
    names: list[str] = []
    counts: list[int] = []
    while (row := next(filled, [])) and (row[0].isdecimal() or not counts):
        if row[0].isdecimal():
            counts += map(int, takewhile(str.isdecimal, row))
        elif row[0][0].isalpha():
            names += row
        else:
            break
    if not sum(counts):
        raise OrbifieldError("it has no line of atom counts after the lattice")
    if sum(counts) > MAX_SITES:
        raise OrbifieldError(f"it has more sites than the limit of {MAX_SITES:,}")
    if row and row[0][0] in "sS":  # selective dynamics
        row = next(filled, [])
    if not row or row[0][0].lower() not in "dfck":
        raise OrbifieldError("it has no line saying Direct or Cartesian after the atom counts")
    sites = list(islice(filterfalse(str.isspace, lines), sum(counts)))
    coordinates = _coordinates(sites, sum(counts))
    _check_rest(list(islice(rows, 8)), text)
    positions = coordinates if row[0][0].lower() in "ck" else coordinates @ cell
    names = names or _names_elsewhere(comment, list(map(str.split, sites)), counts, path)
    if len(names) != len(counts):
        raise OrbifieldError(f"it names {len(names)} species but has {len(counts)} atom counts")
    species = np.repeat([species_code(name) for name in names], counts)
    return Entry(species, positions * scale, cell * scale)


def _coordinates(lines: list[str], count: int) -> np.ndarray:
    """Kernels parse a long list of plain numbers. Any other is read word by word."""
    if len(lines) == count > LONG_LIST:
        text = np.frombuffer(("".join(lines).rstrip() + "\n").encode(), np.uint8)
        words, offsets = split_words(text, find_lines(text))
        if np.diff(offsets).min() >= 3:
            values, failed = parse_numbers(text, words[(offsets[:-1, None] + range(3)).ravel()])
            if not failed.any():
                return values.reshape(count, 3)
    return vectors(list(map(str.split, lines)), count, "the atom list")


def _scale(scales: list[float], cell: np.ndarray) -> np.ndarray:
    if len(scales) == 1 and scales[0] < 0 and (volume := abs(np.linalg.det(cell))):
        return np.cbrt(-scales[0] / volume)
    if len(scales) not in (1, 3) or min(scales) <= 0:
        raise OrbifieldError("its second line should be a scale, three scales or a negative volume")
    return np.array(scales)


def _check_rest(rows: list[list[str]], text: str) -> None:
    """Velocities may follow the atoms, after a line of their own; more atoms may not."""
    if not rows:
        check_ending(text)
    elif len(rows[0]) >= 3 and all(map(is_number, rows[0][:3])):
        raise OrbifieldError("it lists more positions than its atom counts add up to")
    shapes = "".join(str(min(len(list(takewhile(is_number, row))), 9)) for row in rows)
    is_velocities = any(row[:1] == ["Lattice"] for row in rows)
    if "1333" in shapes and not is_velocities:
        raise OrbifieldError("it holds several structures: give each a file, or name it XDATCAR")


def _names_elsewhere(
    comment: str, sites: list[list[str]], counts: list[int], path: str
) -> list[str]:
    """VASP 4 has no species line: look after the positions, in POTCAR, then in the comment."""
    tags = [next((w for w in row[3:] if w not in ("T", "F")), row[-1]) for row in sites]
    firsts = np.cumsum([0, *counts[:-1]]).clip(max=len(tags) - 1)
    symbols = [re.sub("[^A-Za-z].*", "", tag) for tag in tags]
    if all(s in SPECIES and len(row) in (4, 7) for s, row in zip(symbols, sites, strict=True)):
        names = [symbols[first] for first in firsts]
        if np.repeat(names, counts).tolist() == symbols:
            return names
    if (potcar := Path(path).with_name("POTCAR")).is_file():
        names = re.findall(r"TITEL\s*=\s*\S+\s+(\S+)", potcar.read_text("latin-1"))
        if len(names) == len(counts):
            return names
    words = re.findall(r"[^\s,;:()_-]+", comment)
    formulas = [word for word in words if formula_terms(word)]
    if len(formulas) < len(words):
        formulas = [word for word in formulas if word not in ENGLISH_WORDS]
    terms = [term for word in formulas for term in formula_terms(word)]
    if len(terms) == len(counts):
        is_list = all(word in SPECIES for word in formulas)
        if is_list or len({n / (a or 1) for n, (_, a) in zip(counts, terms, strict=True)}) == 1:
            return [symbol for symbol, _ in terms]
    raise OrbifieldError(
        "it does not say which elements it holds: add a line of symbols above the atom counts"
    )
