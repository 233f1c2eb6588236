"""The syntax of a formula, once `respell` has cleaned it.

mixture = part, {("-" | "+" | "*"), part}          0.7BiFeO3-0.3BaTiO3
part    = [number, [unit]], term, {term}           3wt%Si
term    = (symbol | "(", mixture, ")"), [number]   Fe2, (OH)2
"""

import re
from typing import NamedTuple

from orbifield.structures.elements import SPECIES

ORGANIC_CATIONS: dict[str, dict[str, float]] = {  # of halide perovskites
    "MA": {"C": 1, "H": 6, "N": 1},
    "FA": {"C": 1, "H": 5, "N": 2},
    "GA": {"C": 1, "H": 6, "N": 3},
    "EA": {"C": 2, "H": 8, "N": 1},
    "DMA": {"C": 2, "H": 8, "N": 1},
    "BA": {"C": 4, "H": 12, "N": 1},
    "PEA": {"C": 8, "H": 12, "N": 1},
}
MAX_DEPTH = 10  # of brackets
_SYMBOLS = (SPECIES.keys() - {"T"}) | ORGANIC_CATIONS.keys()
_NUMBER = r"(?:(?:0|[1-9]\d{0,29})(?:\.\d+)?|\.\d+)(?:e-\d\d?)?(?:/[1-9]\d{0,9})?"
_SHARE = re.compile(rf"(?:({_NUMBER})(?:(at|wt|mol|)(%))?)?", re.ASCII)
_TERM = re.compile(
    rf"\(|((?:{'|'.join(ORGANIC_CATIONS)})(?![a-z])|[A-Z][a-z]?)({_NUMBER})?", re.ASCII
)
_CLOSE = re.compile(rf"\)({_NUMBER})?", re.ASCII)


class Term(NamedTuple):
    """A symbol or a bracket, and the number after it."""

    symbol: str  # empty for a bracket
    inside: list["Component"]
    number: float | None

    @property
    def amount(self) -> float:
        return 1.0 if self.number is None else self.number


class Component(NamedTuple):
    """One substance of a mixture, with the sign and the number before it."""

    sign: str
    share: float | None
    unit: str  # of the share: "at", "wt", "mol", "%" for a percentage of unknown kind, or ""
    terms: list[Term]


def parse(text: str) -> list[Component] | None:
    """None if the text is not in the grammar."""
    parts, end = _mixture(text, 0, 0)
    return parts if parts and end == len(text) else None


def _mixture(text: str, at: int, depth: int) -> tuple[list[Component], int]:
    """The parts from `at` on, and where they end; none if they are malformed."""
    parts, sign = [], ""
    while share := _SHARE.match(text, at):
        terms, at = _terms(text, share.end(), depth)
        if not terms:
            break
        parts.append(Component(sign, _value(share[1]), share[2] or share[3] or "", terms))
        if (sign := text[at : at + 1]) not in ("-", "+", "*"):
            return parts, at
        at += 1
    return [], at


def _terms(text: str, at: int, depth: int) -> tuple[list[Term], int]:
    terms = []
    while found := _TERM.match(text, at):
        if found[1] in _SYMBOLS:
            terms.append(Term(found[1], [], _value(found[2])))
        elif found[1] or depth == MAX_DEPTH:
            return [], at
        else:
            inside, at = _mixture(text, found.end(), depth + 1)
            if not inside or not (found := _CLOSE.match(text, at)):
                return [], at
            terms.append(Term("", inside, _value(found[1])))
        at = found.end()
    return terms, at


def _value(number: str | None) -> float | None:
    if number is None:
        return None
    above, _, below = number.partition("/")
    return float(above) / float(below or 1)
