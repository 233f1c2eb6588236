"""Element symbols, valence subshells and properties, indexed by atomic number."""

import csv
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import numpy as np

from orbifield.errors import OrbifieldError

_TABLE = list(
    csv.DictReader(files(__package__).joinpath("elements.csv").read_text("utf-8").splitlines())
)

# Index 0 is padding, or an unknown element. The isotopes of hydrogen follow the last element.
SYMBOLS = ("X", *(row["symbol"] for row in _TABLE), "D", "T")
SPECIES = {symbol: code for code, symbol in enumerate(SYMBOLS) if code}
ATOMIC_NUMBERS = np.array([*range(len(_TABLE) + 1), 1, 1])
LAST_DESCRIBED = 103  # valence and properties are known up to Lr

SUBSHELLS = tuple(
    f"{letter}{count}"
    for letter, capacity in zip("spdf", (2, 6, 10, 14), strict=True)
    for count in range(1, capacity + 1)
)
RADIOACTIVE = tuple(z for z, row in enumerate(_TABLE, 1) if row["radioactive"] == "1")
FAMILIES = {
    "transition-metals": (*range(21, 31), *range(39, 49), *range(72, 81)),
    "lanthanides": tuple(range(57, 72)),
    "actinides": tuple(range(89, 104)),
    "rare-earths": (21, 39, *range(57, 72)),
    "3d": tuple(range(21, 31)),
    "4d": tuple(range(39, 49)),
    "5d": tuple(range(72, 81)),
    "alkali-metals": (3, 11, 19, 37, 55),
    "alkaline-earths": (4, 12, 20, 38, 56),
    "pnictogens": (7, 15, 33, 51, 83),
    "chalcogens": (8, 16, 34, 52),
    "halogens": (9, 17, 35, 53),
    "radioactive": RADIOACTIVE,
    "toxic": (*(SPECIES[symbol] for symbol in ("Be", "As", "Cd", "Hg", "Tl", "Pb")), *RADIOACTIVE),
}


def valence(number: int) -> list[str]:
    """The neutral ground state after the noble-gas core, as `["s2", "d6"]`."""
    return _TABLE[number - 1]["valence"].split()


@cache
def element_property(name: str) -> np.ndarray:
    """A numeric column of `elements.csv` by atomic number; NaN where unknown, and at index 0."""
    return np.array([np.nan, *(float(row[name] or "nan") for row in _TABLE)])


def parse_elements(elements: str | Iterable[str | int]) -> list[int]:
    """Sorted atomic numbers from `"Fe,Co"`, `["Fe", 27]` or the name of a family."""
    items = re.findall(r"[^,;\s]+", elements) if isinstance(elements, str) else elements
    return sorted({number for item in items for number in _numbers_named(str(item).strip())})


def parse_ingredients(word: str) -> list[int]:
    """The elements of one word, to make compounds from.

    A family gives only its stable elements, unless it has none, as the actinides do.
    """
    numbers = parse_elements([word])
    return [number for number in numbers if number not in RADIOACTIVE] or numbers


@cache
def _numbers_named(name: str) -> tuple[int, ...]:
    if name.lower() in FAMILIES:
        return FAMILIES[name.lower()]
    if name.capitalize() in SPECIES:
        return (int(ATOMIC_NUMBERS[SPECIES[name.capitalize()]]),)
    if name.isdecimal() and 1 <= int(name) <= len(_TABLE):
        return (int(name),)
    raise OrbifieldError(
        f"unknown element {name!r}: give symbols such as Fe,Co or one of " + ", ".join(FAMILIES)
    )
