"""Read the input of Quantum ESPRESSO's pw.x, as its INPUT_PW manual defines it."""

import math
import re
from itertools import takewhile

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.building import Entry
from orbifield.structures.io.cells import cell_from_parameters
from orbifield.structures.io.species import species_code
from orbifield.structures.io.text import arithmetic, check_ending, number, plain_text, vectors

BOHR = 0.529177210903  # Å
_CARD = re.compile(
    r"(ATOMIC_[A-Z]+|CELL_PARAMETERS|(ADDITIONAL_)?K_POINTS|OCCUPATIONS|CONSTRAINTS|HUBBARD"
    r"|SOLVENTS|TOTAL_CHARGE|END|EOF)(?![A-Z_])|[&/]",
    re.IGNORECASE,
)
# Lattice vectors by ibrav, in halves of the orthogonal a, b and c.
_HALVES = {
    1: [[2, 0, 0], [0, 2, 0], [0, 0, 2]],
    2: [[-1, 0, 1], [0, 1, 1], [-1, 1, 0]],
    3: [[1, 1, 1], [-1, 1, 1], [-1, -1, 1]],
    -3: [[-1, 1, 1], [1, -1, 1], [1, 1, -1]],
    7: [[1, -1, 1], [1, 1, 1], [-1, -1, 1]],
    9: [[1, 1, 0], [-1, 1, 0], [0, 0, 2]],
    -9: [[1, -1, 0], [1, 1, 0], [0, 0, 2]],
    91: [[2, 0, 0], [0, 1, -1], [0, 1, 1]],
    10: [[1, 0, 1], [1, 1, 0], [0, 1, 1]],
    11: [[1, 1, 1], [-1, 1, 1], [-1, -1, 1]],
    13: [[1, 0, -1], [0, 2, 0], [1, 0, 1]],
    -13: [[1, 1, 0], [-1, 1, 0], [0, 0, 2]],
}
_HALVES |= dict.fromkeys((4, 6, 8, 12, -12, 14), _HALVES[1])


def read_espresso(data: bytes) -> list[Entry]:
    text = re.sub(r"[!#].*", "", plain_text(data))
    system = _system(text)
    if system.get("space_group"):
        raise OrbifieldError("Quantum ESPRESSO input with space_group is not supported")
    if "nat" not in system or "ibrav" not in system:
        raise OrbifieldError("its &SYSTEM lacks nat or ibrav")
    alat = system.get("celldm(1)", 0) * BOHR or system.get("a", 0)
    if system["ibrav"] == 0:
        unit, rows = _card(text, "CELL_PARAMETERS")
        unit = unit if unit not in ("", "cubic", "hexagonal") else "alat" if alat else "bohr"
        cell = vectors(rows, 3, "CELL_PARAMETERS") * _length(unit, alat)
        alat = alat or float(np.linalg.norm(cell[0]))
    else:
        cell = _bravais_cell(system) * _length("alat", alat)
    unit, rows = _card(text, "ATOMIC_POSITIONS")
    if len(rows) != system["nat"]:
        raise OrbifieldError(f"nat is {system['nat']:g} but ATOMIC_POSITIONS has {len(rows)} lines")
    check_ending(text)
    if any(len(row) < 4 for row in rows):
        raise OrbifieldError("each line of ATOMIC_POSITIONS should have a label and 3 numbers")
    values = [arithmetic(word, "ATOMIC_POSITIONS") for row in rows for word in row[1:4]]
    coordinates = np.reshape(values, (-1, 3))
    frame = cell if unit == "crystal" else np.eye(3) * _length(unit or "alat", alat)
    potentials = {row[0].lower(): row[-1] for row in _card(text, "ATOMIC_SPECIES")[1]}
    species = []
    for label, *_ in rows:
        if label.lower() not in potentials:
            raise OrbifieldError(f"{label[:40]!r} is not in ATOMIC_SPECIES")
        element = re.split("[^A-Za-z]", potentials[label.lower()])[0].capitalize()
        species.append(species_code(label, frozenset([element]), True))
    return [Entry(np.array(species), coordinates @ frame, cell)]


def _system(text: str) -> dict[str, float]:
    """The numbers of &SYSTEM that bear on the structure."""
    bare = re.sub(r"'[^'\n]*'|\"[^\"\n]*\"", "''", text.lower())
    if not (namelist := re.search(r"&system\b([^/&]*)[/&]", bare)):
        raise OrbifieldError("it has no whole &SYSTEM namelist")
    parts = re.split(r"\b([a-z]\w*\s*(?:\([^()]*\))?)\s*=", namelist[1])
    system = {}
    for name, value in zip(parts[1::2], parts[2::2], strict=True):
        name, words = "".join(name.split()), value.replace(",", " ").split()
        if array := re.fullmatch(r"celldm(?:\((\d)(?::\d)?\))?", name):
            for index, word in enumerate(words, int(array[1] or 1)):
                system[f"celldm({index})"] = number(word, name)
        elif name in ("ibrav", "nat", "space_group", "a", "b", "c", "cosab", "cosac", "cosbc"):
            system[name] = number(" ".join(words), name)
    return system


def _card(text: str, name: str) -> tuple[str, list[list[str]]]:
    """The option and the rows of a card."""
    _, *cards = re.split(rf"^[ \t]*{name}", text, flags=re.M | re.I)
    if len(cards) != 1:
        raise OrbifieldError(f"it should have one {name} card but has {len(cards)}")
    option, *lines = (line.strip() for line in cards[0].split("\n"))
    rows = takewhile(lambda line: not _CARD.match(line), filter(None, lines))
    return option.strip("(){}= \t").lower(), [row.replace(",", " ").split() for row in rows]


def _length(unit: str, alat: float) -> float:
    lengths = {"angstrom": 1.0, "bohr": BOHR, "alat": alat}
    if stated := re.fullmatch(r"alat\s*=\s*(\S+)", unit):  # as pasted from pw.x's output
        return alat or number(stated[1], "alat") * BOHR
    if unit not in lengths:
        raise OrbifieldError(f"the unit {unit[:40]!r} is not supported")
    if lengths[unit] <= 0:
        raise OrbifieldError("it gives lengths in alat but neither celldm(1) nor A")
    return lengths[unit]


def _bravais_cell(system: dict[str, float]) -> np.ndarray:
    """The cell of an `ibrav` other than 0, in units of alat."""
    ibrav = int(system["ibrav"])
    if a := system.get("a"):
        b, c = system.get("b", 0) / a, system.get("c", 0) / a
        bc, ac, ab = (system.get(name, 0) for name in ("cosbc", "cosac", "cosab"))
    else:
        b, c, bc, ac, ab = (system.get(f"celldm({index})", 0) for index in range(2, 7))
        ab = ab if ibrav == 14 else bc
    if abs(ibrav) == 5 and -0.5 < ab < 1:
        x, y, z = math.sqrt((1 - ab) / 2), math.sqrt((1 - ab) / 6), math.sqrt((1 + 2 * ab) / 3)
        if ibrav == 5:
            return np.array([[x, -y, z], [0, 2 * y, z], [-x, -y, z]])
        u, v = z - 2 * math.sqrt(2) * y, z + math.sqrt(2) * y
        return np.array([[u, v, v], [v, u, v], [v, v, u]]) / math.sqrt(3)
    if ibrav not in _HALVES or max(abs(bc), abs(ac), abs(ab)) >= 1:
        raise OrbifieldError(f"ibrav = {ibrav} is unknown, or its cosines are out of range")
    cosines = {4: (0, 0, -0.5), 14: (bc, ac, ab)}
    cosines |= dict.fromkeys((12, 13), (0, 0, ab)) | dict.fromkeys((-12, -13), (0, ac, 0))
    lengths = (1, b if abs(ibrav) >= 8 else 1, c if abs(ibrav) >= 4 else 1)
    angles = [math.degrees(math.acos(cosine)) for cosine in cosines.get(ibrav, (0, 0, 0))]
    return np.array(_HALVES[ibrav]) / 2 @ cell_from_parameters(lengths, angles)
