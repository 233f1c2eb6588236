"""The quick way for formulas as databases write them, such as `Fe2O3`, `Fe2 O3` or `Ba(FeAs)2`.

It leaves to the grammar every text that could mean anything but its plain sum of atoms.
"""

import re
from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np

from orbifield._jit import kernel
from orbifield.structures.elements import SPECIES
from orbifield.structures.formulas.brackets import SIMILAR_PAIR
from orbifield.structures.formulas.spelling import CAPITALS, SOLVENT, TRADE_NAME

MAX_LENGTH = 1000  # characters
MAX_DIGITS = 30
MAX_AMOUNT = 1e12
_END, _SPACE, _OPEN, _CLOSE, _POINT, _ZERO, _UPPER, _LOWER = b"\n ().0Aa"
# By first and second letter. A T in a formula is "any transition metal" more often than tritium.
_CODES = np.array(
    [
        [SPECIES.get(first + second, 0) for second in ("", *ascii_lowercase)]
        for first in ascii_lowercase.upper()
    ],
    np.uint8,
)
_CODES[SPECIES["T"] == _CODES] = 0
# What only looks plain. Each pattern starts with a fixed character, which is quick to search for.
_SUSPECTS = [
    re.compile(pattern)
    for pattern in (
        rf"\n(?=[A-Z](?:[A-Z\d. ]|[a-z] ?\d\d\d|aN|i ?6|lSi))(?:{TRADE_NAME}|{CAPITALS})(?=\n)",
        rf"\.\d+{SOLVENT}\n",
        r"OY\n",
        "NCs",
        rf"\({SIMILAR_PAIR}\)",
    )
]


def read_plain(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The number of species in each text, 0 if it is not plain; all species; and their amounts."""
    joined = "\n".join(["", *texts, ""])
    if joined.count("\n") > len(texts) + 1:
        joined = "\n".join(["", *(text.replace("\n", "?") for text in texts), ""])
    text = np.frombuffer(bytearray(joined, "ascii", "replace"), np.uint8)
    text[[found.start() + 1 for each in _SUSPECTS for found in each.finditer(joined)]] = ord("?")
    room = np.count_nonzero((text >= _UPPER) & (text < _UPPER + 26))
    sizes = np.zeros(len(texts), np.int64)
    species, amounts = np.empty(room, np.uint8), np.empty(room)
    count = _read_lines(text, _CODES, sizes, species, amounts)
    return sizes, species[:count].copy(), amounts[:count].copy()


@kernel
def _read_lines(
    text: np.ndarray, codes: np.ndarray, sizes: np.ndarray, species: np.ndarray, amounts: np.ndarray
) -> int:
    start, count = 1, 0
    for line in range(len(sizes)):
        stop = start
        while text[stop] != _END:
            stop += 1
        if stop - start <= MAX_LENGTH:
            sizes[line] = _read_line(text, start, codes, species, amounts, count) - count
        count += sizes[line]
        start = stop + 1
    return count


@kernel(inline=True)
def _read_line(
    text: np.ndarray,
    at: int,
    codes: np.ndarray,
    species: np.ndarray,
    amounts: np.ndarray,
    first: int,
) -> int:
    """Write a term for each symbol from `first` on, and return their end; `first` if not plain."""
    end, group, n_spaces, total = first, -1, 0, 0.0
    while _UPPER <= text[at] < _UPPER + 26:
        letter, second = np.int64(text[at]) - _UPPER, np.int64(0)
        at += 1
        if _LOWER <= text[at] < _LOWER + 26:
            second = np.int64(text[at]) - _LOWER + 1
            at += 1
        species[end] = codes[letter, second]
        amounts[end], at = _decimal(text, at)
        if species[end] == 0 or not amounts[end] < MAX_AMOUNT:
            return first
        for term in range(first, end):
            if species[term] == species[end]:  # as in Al2O3.2SiO2
                return first
        total += amounts[end]
        end += 1 if amounts[end] > 0 else 0
        if text[at] == _SPACE:
            n_spaces += 1
            at += 1
        elif text[at] == _OPEN and group < 0:
            group = end
            at += 1
    if group < 0:
        return end if text[at] == _END and n_spaces in (0, end - first - 1) else first
    # A last pair in brackets, in a formula too small to be in percent
    if text[at] != _CLOSE or n_spaces or end - group != 2 or total > 80:
        return first
    times = np.int64(text[at + 1]) - _ZERO
    if not 2 <= times <= 9 or text[at + 2] != _END:
        return first
    amounts[end - 2] *= times
    amounts[end - 1] *= times
    return end


@kernel(inline=True)
def _decimal(text: np.ndarray, start: int) -> tuple[float, int]:
    """The amount at `start`, and its end. It is 1 if absent, and NaN if odd, as `.6` or `02`."""
    digits, scale, at, point = 0.0, 1.0, start, -1
    while _ZERO <= text[at] < _ZERO + 10 or (text[at] == _POINT and point < 0):
        if text[at] == _POINT:
            point = at
        else:
            digits = 10 * digits + (np.int64(text[at]) - _ZERO)
            scale *= 10 if point >= 0 else 1
        at += 1
    if at == start:
        return 1.0, at
    has_leading_zero = text[start] == _ZERO and at > start + 1 and point != start + 1
    is_odd = has_leading_zero or point in (start, at - 1) or at - start > MAX_DIGITS
    return (np.nan if is_odd else digits / scale), at
