"""Read SHELX's .res and .ins files, and those that AIRSS writes in their form."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.acceptance import missing_atoms_key
from orbifield.structures.building import Entry
from orbifield.structures.elements import ATOMIC_NUMBERS, SYMBOLS
from orbifield.structures.io.cells import cell_from_parameters
from orbifield.structures.io.cif.orbits import Listed, fill_cell
from orbifield.structures.io.cif.space_groups import Operators, from_triplets
from orbifield.structures.io.species import species_code
from orbifield.structures.io.text import is_number, number, plain_text
from orbifield.structures.validation import MAX_FILLING

# The instructions that may be followed by a whole number and others, as an atom is. Q is a peak.
_INSTRUCTIONS = re.compile(
    "TITL|CELL|ZERR|UNIT|FVAR|HKLF|TWIN|BASF|OMIT|AFIX|SUMP|WGHT|MOVE|SIZE|L.S.|CGLS|FMAP|GRID|PLAN"
    "|DEFS|BLOC|SPEC|ANSC|XNPD|TREF|INIT|PHAN|PATT|VECT|ESEL|EGEN|TEXP|SHEL|DAMP|SWAT|CONN|DFIX"
    "|DANG|SADI|SAME|SIMU|DELU|RIGU|ISOR|CHIV|FLAT|NCSY|PART|RESI|HFIX|MPLA|STIR|WIGL|HOPE|PRIG"
    r"|Q\d+"
)
_A, _B, _C = "x,y+1/2,z+1/2", "x+1/2,y,z+1/2", "x+1/2,y+1/2,z"
_CENTRINGS = {  # by LATT
    1: (),
    2: ("x+1/2,y+1/2,z+1/2",),
    3: ("x+2/3,y+1/3,z+1/3", "x+1/3,y+2/3,z+2/3"),
    4: (_A, _B, _C),
    5: (_A,),
    6: (_B,),
    7: (_C,),
}


def read_shelx(data: bytes) -> list[Entry | OrbifieldError]:
    results: list[Entry | OrbifieldError] = []
    first, *others = re.split(r"(?mi)^(?=TITL\b)", plain_text(data))
    for text in [first] * bool(re.search(r"(?mi)^\s*CELL\b", first)) + others:
        try:
            results.append(_read_one(text))
        except OrbifieldError as error:
            results.append(error)
    return results


def _read_one(text: str) -> Entry:
    text, *after_end = re.split(r"(?mi)^[ \t]*(?:END|HKLF)\b", text, maxsplit=1)
    if not after_end:
        raise OrbifieldError("it seems cut short: no END follows its atoms")
    if re.search(r"(?m)^\+", text):
        raise OrbifieldError("it includes another file (+name): paste that in, or save it as CIF")
    # Programs that only borrow the form know neither SHELX's remarks nor its default LATT.
    is_refinement = re.search(r"(?mi)^UNIT\b", text) is not None
    text = re.sub(r"(?msi)^FRAG\b.*?^FEND\b", "", text)
    text = re.sub(r"=.*\n(?=[ \t])", " ", re.sub(r"(?mi)!.*|^REM\b.*", "", text))
    lines = [line for line in text.split("\n") if not (is_refinement and line[:1] == " ")]
    rows = list(filter(None, map(str.split, lines)))
    parameters = [number(word, "CELL") for word in _words(rows, "CELL")]
    if len(parameters) != 7:
        raise OrbifieldError("its CELL should give a wavelength, three lengths and three angles")
    cell = cell_from_parameters(parameters[1:4], parameters[4:])
    operators = _read_operators(rows, "1" if is_refinement else "-1")
    if not operators.fit(cell):
        raise OrbifieldError("its symmetry operators do not fit its cell lengths and angles")
    kinds = [species_code(w.strip("$").upper()) for w in _words(rows, "SFAC") if not is_number(w)]
    if not (atoms := list(_read_atoms(rows, kinds))):
        raise OrbifieldError("it lists no atoms")
    labels, species, values = zip(*atoms, strict=True)
    table = np.array(values)
    listed = Listed(
        [*labels], [*labels], np.array(species), table[:, :3].copy(), table[:, 3].copy()
    )
    images = fill_cell(listed, operators, cell)
    # SHELX divides an occupancy by the order of the site's symmetry. Some other programs do not.
    given = listed.occupancies[images.rows]
    scaled = (given * len(operators.signs) / np.bincount(images.rows)[images.rows]).round(9)
    scaled[(scaled != given) & (np.abs(scaled - 1) < 2e-3)] = 1  # as 6 times 0.16667
    return Entry(
        listed.species[images.rows],
        images.positions,
        cell,
        occupancies=scaled if scaled.max() <= MAX_FILLING else given,
        info=_read_title(_words(rows, "TITL")) | _missing_hydrogen(rows, kinds, listed),
    )


def _words(rows: list[list[str]], instruction: str) -> list[str]:
    return [word for row in rows if row[0].upper() == instruction for word in row[1:]]


def _read_operators(rows: list[list[str]], default_lattice: str) -> Operators:
    """LATT gives the centring and, if it is positive, a centre of inversion."""
    lattice = int(number([*_words(rows, "LATT"), default_lattice][0], "LATT"))
    if abs(lattice) not in _CENTRINGS:
        raise OrbifieldError(f"LATT {lattice} is not a type of lattice")
    factors = _CENTRINGS[abs(lattice)]
    if lattice > 0:
        factors += tuple(re.sub("([xyz])", r"-\1", shift) for shift in ("x,y,z", *factors))
    return from_triplets(tuple("".join(r[1:]) for r in rows if r[0].upper() == "SYMM"), factors)


def _read_atoms(rows: list[list[str]], kinds: list[int]) -> Iterator[tuple[str, int, list[float]]]:
    """The label, species, coordinates and site occupation factor of each atom."""
    variables = [number(word, "FVAR") for word in _words(rows, "FVAR")]
    by_symbol = {SYMBOLS[code]: code for code in kinds}
    of_part: list[str] = []
    for label, *words in rows:
        if label.upper() == "PART":
            of_part = [word for word in words[1:2] if number(word, "PART") != 11]
        is_atom = len(words) >= 3 and words[0].isdecimal() and words[1][0] in "+-.0123456789"
        if not is_atom or _INSTRUCTIONS.fullmatch(label.upper().partition("_")[0]):
            continue
        if len(words) < 4:
            raise OrbifieldError(f"atom {label[:40]} should have a type and three coordinates")
        if label not in by_symbol and not 1 <= int(words[0]) <= len(kinds):
            raise OrbifieldError(f"atom {label[:40]} is of type {words[0]}, which SFAC lacks")
        coded = [*words[1:4], *of_part, *words[4:], "11"][:4]
        values = [_decode(number(word, f"atom {label[:40]}"), variables) for word in coded]
        if values[3] != 0:
            yield label, by_symbol.get(label) or kinds[int(words[0]) - 1], values


def _decode(coded: float, variables: list[float]) -> float:
    """10 m + p is p, fixed, for m = 1. Else it is p times free variable m, or its complement."""
    m = round(coded / 10)
    p = round(coded - 10 * m, 9) if m else coded
    if abs(m) <= 1:
        return p
    if abs(m) > len(variables):
        raise OrbifieldError(f"{coded:g} refers to free variable {abs(m)}, which FVAR lacks")
    return p * (variables[m - 1] if m > 0 else variables[-m - 1] - 1)


def _missing_hydrogen(rows: list[list[str]], kinds: list[int], listed: Listed) -> dict[str, str]:
    """UNIT is often a guess, so it counts only where no hydrogen is placed at all."""
    amounts = zip(kinds, _words(rows, "UNIT"), strict=False)
    stated = sum(number(word, "UNIT") for code, word in amounts if ATOMIC_NUMBERS[code] == 1)
    is_missing = stated > 0 and 1 not in ATOMIC_NUMBERS[listed.species]
    return missing_atoms_key({"H": stated} if is_missing else {})


def _read_title(words: list[str]) -> dict[str, Any]:
    """AIRSS writes: name, pressure, volume, enthalpy, two spins, atoms, (group), n - copies."""
    keys: dict[str, Any] = {"name": words[0]} if words else {}
    groups = [word[1:-1] for word in words[6:9] if word[0] == "(" and word[-1] == ")"]
    if groups and all(map(is_number, words[1:4])):
        keys |= {"pressure": number(words[1], "TITL"), "energy": number(words[3], "TITL")}
        keys["spacegroup"] = groups[0]
        with suppress(ValueError):
            keys["times_found"] = int(words[-1])
    return keys
