"""What to ask the Materials Project: ids, chemical systems and the papers' selections."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import combinations, product
from string import ascii_lowercase

from orbifield.errors import OrbifieldError
from orbifield.structures.elements import FAMILIES, SPECIES, SYMBOLS

LIST_LENGTH = 100  # items a request, which keeps addresses under 2,000 characters
LAST_NUMERIC_ID = 3_347_529  # later ids are shown in letters
ID_LETTERS = 8

# Pham et al., Sci. Technol. Adv. Mater. 18, 756 (2017), leave mercury out.
_METALS = [SYMBOLS[z] for z in FAMILIES["transition-metals"] if SYMBOLS[z] != "Hg"]
_LANTHANIDES = [SYMBOLS[z] for z in FAMILIES["lanthanides"]]
_LIGHT = ("B", "C", "N", "O")


@dataclass(frozen=True)
class Preset:
    """A paper's selection. `families` maps each chemical system to the name of its family."""

    families: Mapping[str, str] = field(default_factory=dict)
    elements: tuple[str, ...] = ()
    site_moments: bool = False


def _family(name: str, pairs: Iterable[tuple[str, str]], *, light: bool) -> dict[str, str]:
    extras = [(element,) for element in _LIGHT] if light else [()]
    return {"-".join(sorted((*pair, *extra))): name for pair, extra in product(pairs, extras)}


_BINARIES = _family("LAT", product(_LANTHANIDES, _METALS), light=False)
PRESETS = {
    "alloys": Preset(
        _BINARIES
        | _family("TT", combinations(_METALS, 2), light=False)
        | _family("LATX", product(_LANTHANIDES, _METALS), light=True)
        | _family("TTX", combinations(_METALS, 2), light=True)
    ),
    "binaries": Preset(_BINARIES, site_moments=True),
    "uranium": Preset(elements=("U",)),
}


def canonical_id(text: str) -> str:
    """One spelling for each id: `mp-149`, `mp-ft` and `mp-aaaaaaft` are all `mp-149`."""
    match = re.fullmatch(r"([a-z]+)-(?:([0-9]{1,12})|([a-z]{1,8}))", text.lower())
    if match is None or int(match[2] or 0) >= 26**ID_LETTERS:
        raise OrbifieldError(f"{text!r} is not a Materials Project id, such as mp-149")
    prefix, digits, letters = match.groups()
    if digits:
        value = int(digits)
    else:
        value = reduce(lambda sum_, letter: 26 * sum_ + ascii_lowercase.index(letter), letters, 0)
    if value <= LAST_NUMERIC_ID:
        return f"{prefix}-{value}"
    places = reversed(range(ID_LETTERS))
    return f"{prefix}-" + "".join(ascii_lowercase[value // 26**place % 26] for place in places)


def canonical_system(text: str) -> str:
    """`sm-co` as `Co-Sm`. The server would answer a misspelt element with an empty list."""
    symbols = [part.capitalize() for part in text.split("-")]
    for symbol in symbols:
        if symbol != "*" and symbol not in SPECIES:
            raise OrbifieldError(
                f"unknown element {symbol!r} in the system {text!r}: write Sm-Co, or Sm-* for "
                "any second element"
            )
    return "-".join(sorted(set(symbols) - {"*"}) + ["*"] * symbols.count("*"))


def list_queries(
    ids: Iterable[str], systems: Iterable[str], formulas: Iterable[str]
) -> list[dict[str, str]]:
    """The requests that together cover every id, system and formula."""
    systems = list(systems)
    wild = [system for system in systems if "*" in system]
    # Wildcards are refused in lists, and one anonymous formula makes a whole list anonymous.
    return [
        *_in_lists("material_ids", list(ids)),
        *_in_lists("chemsys", [system for system in systems if "*" not in system]),
        *({"chemsys": system} for system in wild),
        *({"formula": formula} for formula in formulas),
    ]


def _in_lists(name: str, items: list[str]) -> list[dict[str, str]]:
    starts = range(0, len(items), LIST_LENGTH)
    return [{name: ",".join(items[start : start + LIST_LENGTH])} for start in starts]
