"""Rewrite in a CASTEP .cell file what ASE cannot read: arithmetic, and mixed sites."""

import re

from orbifield.structures.elements import SYMBOLS
from orbifield.structures.io.text import arithmetic, number

_BLOCK = re.compile(
    r"(?ims)^([ \t]*%BLOCK[ \t]+(LATTICE|POSITIONS)_[A-Z]+[ \t]*\n)(.*?)(?=^\s*%END)"
)
_MIXTURE = re.compile(r"MIXTURE\s*[=:]?\s*\(\s*\d+[\s,]+([^\s)]+)\s*\)", re.IGNORECASE)


def prepare_castep(text: str) -> tuple[str, list[float]]:
    """The text with plain numbers, and the occupancy of each atom."""
    occupancies: list[float] = []

    def rewrite(block: re.Match[str]) -> str:
        n_names = int(block[2].upper() == "POSITIONS")
        lines = []
        for line in filter(str.strip, block[3].split("\n")):
            words = _MIXTURE.sub("", line).split()
            if len(words) >= n_names + 3:  # and not a unit
                numbers = slice(n_names, n_names + 3)
                words[numbers] = [repr(arithmetic(w, block[2].upper())) for w in words[numbers]]
                if n_names:
                    share = _MIXTURE.search(line)
                    occupancies.append(number(share[1], "MIXTURE") if share else 1.0)
                    words[0] = _symbol(words[0])
            lines.append(" ".join(words) + "\n")
        return block[1] + "".join(lines)

    return _BLOCK.sub(rewrite, re.sub("[!#;].*", "", text)), occupancies


def _symbol(word: str) -> str:
    """A species may be given in any letter case, or by its atomic number."""
    name, colon, tag = word.partition(":")
    return (SYMBOLS[int(name)] if name.isdecimal() else name.capitalize()) + colon + tag
