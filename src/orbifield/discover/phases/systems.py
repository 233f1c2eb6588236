"""Chemical systems as users write them: `Y-Fe-B`, or `Y,La-Fe,Co-B` for several."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import combinations, product

from orbifield.errors import OrbifieldError
from orbifield.structures.elements import FAMILIES, SYMBOLS, parse_ingredients

System = tuple[int, ...]  # atomic numbers, in the order that the user gave
MOST_ELEMENTS, MOST_SYSTEMS = 4, 5000
# A family's name may hold a hyphen itself.
_FAMILY = "|".join(sorted(FAMILIES, key=len, reverse=True))
_WORD = rf"(?:{_FAMILY}|[^-–—,\s]+)"
_PLACE = re.compile(rf"{_WORD}(?:\s*,\s*{_WORD})*", re.I)


def parse_systems(given: str | Iterable[str]) -> list[System]:
    """Each once, in the order given."""
    found: dict[frozenset[int], System] = {}
    for text in [given] if isinstance(given, str) else given:
        for system in _expand(text):
            found.setdefault(frozenset(system), system)
        _check_count(len(found))
    if not found:
        raise OrbifieldError("give a system of two to four elements, such as Y-Fe-B")
    return list(found.values())


def _expand(text: str) -> list[System]:
    if not isinstance(text, str):
        raise OrbifieldError(f"a system is text such as Y-Fe-B, not a {type(text).__name__}")
    places = _PLACE.findall(text)
    if not 2 <= len(places) <= MOST_ELEMENTS:
        raise OrbifieldError(
            f"{text!r}: a system has two to four elements with hyphens between them, as Y-Fe-B has"
            + f", and this has {len(places)}" * (len(places) > MOST_ELEMENTS)
        )
    try:
        choices = [
            list(dict.fromkeys(z for word in place.split(",") for z in parse_ingredients(word)))
            for place in places
        ]
    except OrbifieldError as error:
        raise OrbifieldError(f"{text!r}: {error}") from None
    _check_count(math.prod(map(len, choices)))
    if not (systems := [own for own in product(*choices) if len(set(own)) == len(own)]):
        raise OrbifieldError(f"{text!r}: a system has each element once")
    return systems


def _check_count(count: int) -> None:
    if count > MOST_SYSTEMS:
        raise OrbifieldError(f"{count:,} systems are past the limit of {MOST_SYSTEMS:,}")


def subsystems(systems: Sequence[System]) -> list[System]:
    """Every set of two or more elements of one of them, once, with the smallest sets first."""
    found = (
        part
        for size in range(2, MOST_ELEMENTS + 1)
        for system in systems
        for part in combinations(sorted(system), size)
    )
    return list(dict.fromkeys(found))


def name_system(system: System) -> str:
    return "-".join(SYMBOLS[number] for number in system)
