"""What the user asks for: replacements, insertions and fractions, read and checked."""

import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from orbifield.errors import OrbifieldError
from orbifield.estimators.inputs import check_count
from orbifield.structures.elements import SPECIES, parse_elements, parse_ingredients

VACANCY = 0
SMALLEST_FRACTION = 1e-4  # formulas and the kinds of sites have four decimals
_TARGET = re.compile(r"([\w-]+?)(?:[@:](\w+)|\((\w+)\))?")
_NUMBERED = re.compile(r"([A-Za-z]{1,2})(\d+)")


class Replaced(NamedTuple):
    """What is to be replaced: an element or a family, everywhere or on one site."""

    name: str
    elements: list[int]
    site: str  # a Wyckoff label or a number; empty for all sites


class Rule(NamedTuple):
    targets: list[Replaced]
    species: list[int]


class Request(NamedTuple):
    rules: list[Rule]
    inserted: list[int]
    fractions: list[float]  # above 0
    has_zero: bool  # whether 0 was among them
    holes: int


def parse_request(replace: Any, insert: Any, fraction: Any, holes: int) -> Request:
    if isinstance(replace, Mapping):
        replace = [f"{','.join(_words(old))}={','.join(_words(v))}" for old, v in replace.items()]
    rules = [_rule(text) for text in ([replace] if isinstance(replace, str) else replace or ())]
    inserted = _species(_words(insert))
    if VACANCY in inserted:
        raise OrbifieldError("a vacancy cannot be inserted: replace an element, as in O=vacancy")
    fractions = list(dict.fromkeys(map(_fraction, _words(fraction))))
    if not any(fractions):
        raise OrbifieldError("give a fraction above 0")
    check_count("holes", holes)
    return Request(rules, inserted, [f for f in fractions if f], 0 in fractions, holes)


def _words(items: Any) -> list[str]:
    """From text with commas, a single value, or a list of either."""
    if items is None:
        return []
    if isinstance(items, str) or not isinstance(items, Iterable):
        return re.findall(r"[^,;\s]+", re.sub(r"\s+(?=[(%])", "", str(items)))
    return [word for item in items for word in _words(item)]


def _rule(text: Any) -> Rule:
    sides = [_words(side) for side in str(text).split("=")]
    if len(sides) != 2 or not all(sides):
        raise OrbifieldError(f"cannot read the replacement {text!r}: write it as Sm=Y,Ce")
    return Rule([_target(word) for word in sides[0]], _species(sides[1]))


def _target(word: str) -> Replaced:
    if (found := _TARGET.fullmatch(word)) is None:
        raise OrbifieldError(f"cannot read {word!r}: name an element, or its site as in Co@2c")
    if numbered := _NUMBERED.fullmatch(word):
        site = "@".join(numbered.groups())
        raise OrbifieldError(f"cannot read {word!r}: for an element's site by number, write {site}")
    return Replaced(word, parse_elements([found[1]]), (found[2] or found[3] or ""))


def _species(words: list[str]) -> list[int]:
    species: list[int] = []
    for word in words:
        if word.lower() in ("vacancy", "vacancies", "vac"):
            species.append(VACANCY)
        else:
            species += [SPECIES[word]] if word in SPECIES else parse_ingredients(word)
    return list(dict.fromkeys(species))


def _fraction(word: str) -> float:
    try:
        number = word.removesuffix("%")
        value = float(Fraction(number) if re.fullmatch(r"\d+/\d+", number) else number)
        value /= 100 if word.endswith("%") else 1
    except (ValueError, ArithmeticError):
        value = -1
    if not (value in (0, 1) or SMALLEST_FRACTION <= value <= 1 - SMALLEST_FRACTION):
        raise OrbifieldError(
            f"cannot use the fraction {word!r}: give numbers from {SMALLEST_FRACTION} to 1, "
            "such as 0.25,1/3,1"
        )
    return value
