"""What sets our own XYZ files, and those of LAMMPS, apart from the rest."""

import re
from urllib.parse import quote, unquote

import numpy as np

MAX_TYPES = 20
LAMMPS_COMMENT = re.compile(r"Atoms\. Timestep|Timestep:? *\d")

# Only our comment lines put the id before Properties. After ASE, or from version 0.2, it follows.
_OURS = r'(Lattice="[^"]*" )?id=.* Properties='
_ID_AFTER = r'Properties=species:S:1:pos:R:3\S* id=.* pbc="[TF ]{5}"$'
ESCAPES_TEXT = re.compile(rf'{_OURS}|(Lattice="[^"]*" )?{_ID_AFTER}')
WRITTEN_BY_US = re.compile(rf'{_OURS}|Lattice="[^"]* 0 [^"]*" {_ID_AFTER}')


def escape_word(text: str, also: str = "") -> str:
    """Text as one word of a column, which the format gives no way to quote."""
    return re.sub(rf"""[\s%"'\\{also}]""", lambda match: quote(match[0], safe=""), text)


def unescape_word(word: str, also: str = "") -> str:
    """A word that `escape_word` would not have written stays as it is."""
    return text if "%" in word and escape_word(text := unquote(word), also) == word else word


def look_like_types(numbers: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """By frame: as atomic numbers they would mean helium, or nothing but hydrogen."""
    largest = np.maximum.reduceat(numbers, starts)
    has_helium = np.logical_or.reduceat(numbers == 2, starts)
    return (has_helium & (largest <= MAX_TYPES)) | ((largest == 1) & (sizes > 2))
