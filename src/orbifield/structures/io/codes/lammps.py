"""What ASE must be told of a LAMMPS file: the element of each type, and the atom style."""

import re
from typing import Any

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.elements import ATOMIC_NUMBERS, SPECIES, SYMBOLS
from orbifield.structures.io.text import number

MASS_TOLERANCE = 1e-3  # relative: tables of atomic weights differ by this much
DEUTERIUM_MASS = 2.014


def prepare_lammps(text: str) -> tuple[str, dict[str, Any]]:
    """The text with numbers for types in Masses, and the options of ASE's reader."""
    labels = {int(words[0]): words[1] for words, _ in _section(text, "Atom Type Labels")}
    types = {label: kind for kind, label in labels.items()}
    masses = {
        types.get(words[0]) or int(words[0]): (number(words[1], "Masses"), remark)
        for words, remark in _section(text, "Masses")
    }
    if not masses and not labels:
        raise OrbifieldError(
            "LAMMPS data files without masses do not say which elements they hold: "
            "add Masses with lines such as '1 58.69 # Ni', or save it as CIF or POSCAR"
        )
    rows = [words for words, _ in _section(text, "Atoms")]
    style = _atom_style(text, rows, {*types, *map(str, [*masses, *labels])})
    column = 1 if style.startswith(("atomic", "charge")) else 2
    elements = {}
    for word in {words[column] for words in rows if len(words) > column}:
        kind = types.get(word) or int(word)
        mass, remark = masses.get(kind, (np.nan, ""))
        elements[kind] = _element(kind, mass, f"{labels.get(kind, '')} {remark}")
    for label, kind in types.items():
        text = re.sub(rf"(?m)^[ \t]*{re.escape(label)}(?=[ \t]+[\d.]+[ \t]*(#|$))", str(kind), text)
    # ASE would sort the atoms but not their labels.
    is_numbered = not rows or rows[0][column].isdecimal()
    return text, {"Z_of_type": elements, "atom_style": style, "sort_by_id": is_numbered}


def check_dump(text: str) -> None:
    """Refuse a dump whose first frame does not tell its elements, which ASE would guess."""
    if not (atoms := re.search(r"ITEM: ATOMS(.*)\n((?:(?!ITEM).*\n)*)", text)):
        return
    rows = map(str.split, atoms[2].splitlines())
    columns = dict(zip(atoms[1].split(), map(set, zip(*rows, strict=False)), strict=False))
    if "element" in columns:  # LAMMPS calls every type C until it is told otherwise
        is_clear = columns["element"] != {"C"} or len(columns.get("type", ())) < 2
    else:
        masses = (number(word, "mass") for word in columns.get("mass", ()))
        is_clear = all(len(_elements_of_mass(mass)) == 1 for mass in masses)
    if not is_clear:
        raise OrbifieldError(
            "it does not tell the element of each atom type: name them with dump_modify element"
        )


def _section(text: str, name: str) -> list[tuple[list[str], str]]:
    """The words and the remark of each line."""
    section = re.search(rf"\n[ \t]*{name}[ \t]*(?:#.*)?\n\s*((?:.*\S.*\n?)*)", text)
    lines = (line.partition("#") for line in (section[1] if section else "").splitlines())
    return [(words, remark) for data, _, remark in lines if len(words := data.split()) > 1]


def _atom_style(text: str, rows: list[list[str]], types: set[str]) -> str:
    if stated := re.search(r"\n[ \t]*Atoms[ \t]*#[ \t]*(\S+)", text):
        return stated[1]
    width = len(rows[0]) if rows else 5
    # By style: its columns without the three image flags, and the one that holds the type.
    layouts = {"atomic": (5, 1), "charge": (6, 1), "molecular": (6, 2), "full": (7, 2)}
    styles = [
        style
        for style, (n_columns, column) in layouts.items()
        if width in (n_columns, n_columns + 3)
        and all(len(row) > 2 and row[column] in types for row in rows)
    ]
    if len(styles) != 1:
        raise OrbifieldError(
            "its atom style cannot be told from its columns: name it, as in 'Atoms # charge'"
        )
    return styles[0]


def _element(kind: int, mass: float, names: str) -> int:
    """The element that a type's label or remark names, or else the only one of its mass."""
    of_mass = _elements_of_mass(mass)
    words = re.findall("[A-Za-z]+", names)
    # Force fields have types such as CA, ho and Os, of which the mass tells the meaning.
    for word in words[:1]:
        for symbol in (word[:2].capitalize(), word[0].upper()):
            if symbol in of_mass and (
                word not in SPECIES or symbol in (word, *"CNO") or word == "Ho"
            ):
                return SPECIES[symbol]
    if named := [word for word in words if word in SPECIES]:
        return int(ATOMIC_NUMBERS[SPECIES[named[0]]])
    if len(words) == 1 and len(words[0]) == 2 and not of_mass and words[0].title() in SPECIES:
        return SPECIES[words[0].title()]
    if len(of_mass) != 1:
        raise OrbifieldError(
            f"atom type {kind} has the mass of {' or '.join(of_mass) or 'no element'}: "
            f"name its element in Masses, as in '{kind} 58.69 # Ni'"
        )
    return SPECIES[of_mass[0]]


def _elements_of_mass(mass: float) -> list[str]:
    """Those whose atomic weight rounds to `mass`."""
    from ase.data import atomic_masses

    if abs(mass - DEUTERIUM_MASS) < 0.02:
        return ["H"]
    decimals = len(f"{mass:.6f}".rstrip("0").partition(".")[2])
    tolerance = max(0.501 * 10.0**-decimals, MASS_TOLERANCE * mass)
    near = np.flatnonzero(np.abs(atomic_masses[1 : SPECIES["Cm"] + 1] - mass) <= tolerance) + 1
    return [SYMBOLS[z] for z in near if z != SPECIES["Po"]]  # which weighs what bismuth does
