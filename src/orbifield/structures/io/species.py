"""Elements from the names that files give their atoms."""

import re
from functools import lru_cache

from orbifield.errors import OrbifieldError
from orbifield.structures.elements import SPECIES

_LETTERS = re.compile(r"\d*([A-Za-z]+)")
_WATER = re.compile(r"wat|h2o|hoh|d2o", re.IGNORECASE)
_TERM = re.compile(r"([A-Z][a-z]?)(\d+(?:\.\d*)?|\.\d+)?")
_ORGANIC = "HCNO"  # often followed by a letter that is no part of the symbol, as in Ow or HA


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
    if is_label or letters.isupper():
        readings = [two, one] if is_label or one in _ORGANIC else [two]
        readings = [symbol for symbol in readings if symbol in SPECIES]
        if letters == "W" and is_label and "O" in known and "W" not in known:
            return SPECIES["O"]  # water
        # NH4, NO3 and Og1 are not superheavy, and the label T1 is a tetrahedral site.
        likely = [s for s in readings if SPECIES[s] < SPECIES["Md"] or s == "D"]
        readings = [s for s in readings if s in known] or (
            likely if is_label else likely or readings
        )
    elif two in SPECIES:
        readings = [] if letters[2:3].islower() and letters[2:] != "val" else [two]
    else:
        readings = [one] if one and one in _ORGANIC else []
    if not readings:
        raise OrbifieldError(f"cannot tell which element {name[:40]!r} is")
    return SPECIES[readings[0]]


def formula_terms(formula: str) -> list[tuple[str, float]]:
    """`Fe2 O3` or `Fe2O3` as symbols with amounts; empty if it is not such a formula."""
    terms = _TERM.findall(formula)
    if _TERM.sub("", formula).strip(" ()\n") or any(symbol not in SPECIES for symbol, _ in terms):
        return []
    return [(symbol, float(amount or 1)) for symbol, amount in terms]
