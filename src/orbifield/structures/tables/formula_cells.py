"""What cells say of compositions: how many are formulas, and which element a header names."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

from orbifield.structures.elements import SPECIES
from orbifield.structures.formulas import parse_formulas
from orbifield.structures.tables.cell_values import tidy
from orbifield.structures.tables.headers import split_unit

_UNITS = {
    "wt": r"(?:wt|weight|mass)\.? ?(?:%|pct|percent|frac(?:tion)?)?|%? ?w/w",
    "at": r"(?:at|atom|atomic|mole?|molar)\.? ?(?:%|pct|percent|frac(?:tion)?|ratio)?",
    "ppm": r"w?ppmw?",
    "%": r"%|pct|percent(?:age)?",
}
_UNIT = re.compile(
    "(?<![a-z])(?:" + "|".join(f"({pattern})" for pattern in _UNITS.values()) + ")(?![a-z])",
    re.IGNORECASE,
)
_FILLER = re.compile(
    r"chemical|nominal|measured|alloying|compositions?|contents?|concentrations?|elements?"
    r"|analysis|chemistry|components?|alloy|amount|fraction|frac|of"
)
_SALT = re.compile(r"(?=.*[a-z\d])(?:[A-Z][a-z]?\d?)+?(?:O|S|Se|F|Cl|Br|I)\d?")
# As headers, these are a Curie point, a row's number and so on, and no elements of an alloy.
_OTHER_MEANINGS = {"Tc", "No", "D", "T", "Po", "At", "Rn", "Fr", "Ra", "Ac", "Pa", "Pm", "Ar", "He"}
_NAMES = (
    "aluminium Al, aluminum Al, boron B, carbon C, chromium Cr, cobalt Co, copper Cu, iron Fe, "
    "lead Pb, magnesium Mg, manganese Mn, molybdenum Mo, nickel Ni, niobium Nb, nitrogen N, "
    "oxygen O, phosphorus P, silicon Si, silver Ag, sulfur S, sulphur S, tantalum Ta, tin Sn, "
    "titanium Ti, tungsten W, vanadium V, zinc Zn, zirconium Zr"
)
_SYMBOL_BY_NAME = dict(pair.split() for pair in _NAMES.split(", "))


class FormulaCount(NamedTuple):
    filled: int
    formulas: int
    compounds: int  # formulas with several elements
    elements: int  # different ones, in all formulas


class Component(NamedTuple):
    """The element or compound of a column of amounts."""

    formula: str
    unit: str  # "wt", "at", "ppm", "%" for a percentage of unknown kind, or ""


def count_formulas(cells: Collection[Any]) -> FormulaCount:
    """`Ti-6Al-4V` counts, although it cannot be read without its unit."""
    texts = [str(cell) for cell in cells if isinstance(cell, str) and cell.lower() != cell]
    if not texts:
        return FormulaCount(len(cells), 0, 0, 0)
    batch = parse_formulas(texts, "at")[0]
    n_formulas, n_compounds = (int((batch.sizes > least).sum()) for least in (0, 1))
    return FormulaCount(len(cells), n_formulas, n_compounds, len(set(batch.species.flat)))


def split_percent(header: Any) -> tuple[str, str]:
    """`Cr (wt.%)` or `wt%_Cr` as `Cr` and `wt`. The unit is as in `Component`."""
    text = re.sub(r"[_()\[\],:]", " ", tidy(header))
    units = [list(_UNITS)[int(found.lastindex or 1) - 1] for found in _UNIT.finditer(text)]
    unit = next((unit for unit in ("ppm", "wt", "at", "%") if unit in units), "")
    return " ".join(_UNIT.sub(" ", text).split()), unit


@lru_cache(maxsize=4096)
def read_component(header: str) -> Component | None:
    """What a header such as `Cr`, `mn`, `Ni (wt%)` or `SiO2 mol%` gives the amounts of."""
    if not header or len(header) > 60:
        return None
    if (lower := read_component(split_unit(header)[1])) and lower.unit:  # under a merged cell
        return lower
    name, unit = split_percent(header.rstrip("*†‡"))
    words = [word for word in name.split() if not _FILLER.fullmatch(word.lower())]
    words = words[1:] if words[1:] and words[0] in ("x", "w") else words
    if len(words) != 1:
        return None
    symbol = _SYMBOL_BY_NAME.get(words[0].lower(), words[0].capitalize())
    if SPECIES.get(symbol, SPECIES["Am"]) < SPECIES["Am"] and symbol not in _OTHER_MEANINGS:
        return Component(symbol, unit)
    is_salt = _SALT.fullmatch(words[0]) and not parse_formulas(words)[1]
    return Component(words[0], unit) if is_salt else None
