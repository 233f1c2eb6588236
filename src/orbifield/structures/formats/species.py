"""Elements from the names that files give their atoms."""

import re
from functools import lru_cache

from orbifield.errors import OrbifieldError
from orbifield.structures.elements import SPECIES

_LETTERS = re.compile(r"\d*([A-Za-z]+)")
_WATER = re.compile(r"wat|h2o|hoh|d2o", re.IGNORECASE)
_TERM = re.compile(r"([A-Z][a-z]?)(\d*\.?\d+|\d+\.)?")
_ORGANIC = "HCNOD"  # often followed by a letter that is no part of the symbol, as in Ow or HA


@lru_cache(maxsize=1 << 12)
def species_code(name: str, known: frozenset[str] = frozenset(), is_label: bool = False) -> int:
    """The species of `Fe`, `FE2+`, `Na_pv`, `O-H` or `Wat1`.

    `known` holds the elements that the file says it has, which settle names such as `CA`. A label
    may carry any letters after its symbol.
    """
    if _WATER.match(name):
        return SPECIES["O"]
    letters = match[1] if (match := _LETTERS.match(name)) else ""
    one, two = letters[:1].upper(), letters[:2].capitalize()
    readings = [two] if two in SPECIES and (is_label or not letters[2:3].islower()) else []
    if one in SPECIES and one != two and (is_label or one in _ORGANIC):
        readings.append(one)
    if is_label or letters.isupper():
        if letters.upper() == "W" and "O" in known and "W" not in known:
            return SPECIES["O"]  # water
        readings = [symbol for symbol in readings if symbol in known] or readings
    if is_label and "T" not in known and "T" in readings:
        readings.remove("T")  # a tetrahedral site, not tritium
    if not readings or (
        two in SPECIES and not is_label and readings == [one] != [two] and not known
    ):
        raise OrbifieldError(f"cannot tell which element {name[:40]!r} is")
    return SPECIES[readings[0]]


def formula_terms(formula: str) -> list[tuple[str, float]]:
    """`Fe2 O3` or `Fe2O3` as symbols with amounts; empty if it is not such a formula."""
    terms = _TERM.findall(formula)
    if _TERM.sub("", formula).strip(" ()\n") or any(symbol not in SPECIES for symbol, _ in terms):
        return []
    return [(symbol, float(amount or 1)) for symbol, amount in terms]
