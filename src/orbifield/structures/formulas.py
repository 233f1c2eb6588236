"""Batches of rows that have only a formula, from formulas as people type them."""

from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np

from orbifield._jit import kernel
from orbifield.errors import OrbifieldError
from orbifield.structures.batch import Structures, offsets_from_sizes
from orbifield.structures.elements import SPECIES
from orbifield.structures.formula_spelling import NEEDS_CARE, respell, why_refused

MAX_LENGTH = 1000  # characters
MAX_DIGITS = 30
_END, _OPEN, _CLOSE, _STAR, _POINT, _SLASH, _ZERO, _UPPER, _LOWER = b"\n()*./0Aa"
# By first and second letter. A T in a formula is "any transition metal" more often than tritium.
_CODES = np.array(
    [
        [SPECIES.get(first + second, 0) for second in ("", *ascii_lowercase)]
        for first in ascii_lowercase.upper()
    ],
    np.uint8,
)
_CODES[SPECIES["T"] == _CODES] = 0


def parse_formulas(texts: Sequence[str]) -> tuple[Structures, dict[int, str]]:
    """A row for each text, which is also its id, and why some are no formulas, by index.

    The rows of those are empty, and for the caller to drop.
    """
    plain, causes = list(texts), {}

    def make_plain(index: int) -> None:
        try:
            if len(texts[index]) > MAX_LENGTH:
                raise OrbifieldError(f"is longer than the limit of {MAX_LENGTH:,} characters")
            plain[index] = respell(texts[index])
        except OrbifieldError as error:
            plain[index], causes[index] = "", str(error)

    careful = {i for i, text in enumerate(texts) if "\n" in text or NEEDS_CARE.match(text)}
    for index in careful:
        make_plain(index)
    sizes, species, amounts = _parse_plain(plain)
    if refused := set(np.flatnonzero(sizes == 0).tolist()) - careful:
        for index in refused:
            make_plain(index)
        sizes, species, amounts = _parse_plain(plain)
    return formula_rows(sizes, species, amounts, texts), {
        index: f"{texts[index][:60]!r} {causes.get(index) or why_refused(texts[index])}"
        for index in np.flatnonzero(sizes == 0).tolist()
    }


def formula_rows(
    sizes: Sequence[int] | np.ndarray,
    species: np.ndarray,
    amounts: np.ndarray,
    ids: Sequence[str] | np.ndarray,
) -> Structures:
    """A batch from the species and amounts of each formula, one formula after another."""
    n = len(sizes)
    return Structures(
        offsets_from_sizes(sizes),
        species[:, None],
        amounts[:, None],
        np.full((len(species), 3), np.nan),
        np.full((n, 3, 3), np.nan),
        np.zeros((n, 3), bool),
        np.array(ids, object),
        np.full(n, "", object),
    )


def _parse_plain(texts: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    text = np.frombuffer(bytearray("\n".join([*texts, ""]), "ascii", "replace"), np.uint8)
    room = np.count_nonzero((text >= _UPPER) & (text < _UPPER + 26))
    sizes, species, amounts = (
        np.zeros(len(texts), np.int64),
        np.empty(room, np.uint8),
        np.empty(room),
    )
    count = _parse(text, _CODES, np.empty(MAX_LENGTH, np.int64), sizes, species, amounts)
    return sizes, species[:count].copy(), amounts[:count].copy()


@kernel
def _parse(
    text: np.ndarray,
    codes: np.ndarray,
    opened: np.ndarray,
    sizes: np.ndarray,
    species: np.ndarray,
    amounts: np.ndarray,
) -> int:
    """Write and count the species of each line. A line that is not a plain formula gets none."""
    start, count = 0, 0
    for line in range(len(sizes)):
        stop = start
        while text[stop] != _END:
            stop += 1
        end = count
        if stop - start <= MAX_LENGTH:
            end = _expand(text, start, codes, opened, species, amounts, count)
        first = count
        for term in range(first, end):  # add up the terms of each species
            if amounts[term] > 0:
                slot = first
                while slot < count and species[slot] != species[term]:
                    slot += 1
                if slot == count:
                    species[slot], amounts[slot] = species[term], amounts[term]
                    count += 1
                else:
                    amounts[slot] += amounts[term]
        sizes[line] = count - first
        start = stop + 1
    return count


@kernel(inline=True)
def _expand(
    text: np.ndarray,
    at: int,
    codes: np.ndarray,
    opened: np.ndarray,
    species: np.ndarray,
    amounts: np.ndarray,
    first: int,
) -> int:
    """Write a term for each symbol from `first` on, and return their end; `first` if refused."""
    end, depth, part, start = first, 0, first, at
    factor, at = _amount(text, at)
    lacks_star = at > start  # a leading number belongs to an adduct: 57Fe and 6061Al are none
    while True:
        sign = text[at]
        at += 1
        if sign == _OPEN:
            opened[depth] = end
            depth += 1
            continue
        if _UPPER <= sign < _UPPER + 26:
            second = np.int64(0)
            if _LOWER <= text[at] < _LOWER + 26:
                second = np.int64(text[at]) - _LOWER + 1
                at += 1
            species[end], amounts[end] = codes[np.int64(sign) - _UPPER, second], 1.0
            if species[end] == 0:
                return first
            group = end
            end += 1
            times, at = _amount(text, at)
        elif sign == _CLOSE and depth > 0:
            depth -= 1
            group = opened[depth]
            times, at = _amount(text, at)
        elif sign in (_STAR, _END) and depth == 0:
            group, times, part = part, factor, end
            if sign == _STAR:
                lacks_star = False
                factor, at = _amount(text, at)
        else:
            return first
        if group == end:
            return first
        for term in range(group, end):
            amounts[term] *= times
            if not amounts[term] < 1e12:
                return first
        if sign == _END:
            return first if lacks_star else end


@kernel(inline=True)
def _amount(text: np.ndarray, at: int) -> tuple[float, int]:
    """The amount at `at`, such as 2, 0.5 or 1/3, and its end. It is 1 if absent, NaN if bad."""
    value, end = _decimal(text, at)
    if end > at and text[end] == _SLASH:
        divisor, after = _decimal(text, end + 1)
        return (value / divisor if after > end + 1 else np.nan), after
    return value, end


@kernel(inline=True)
def _decimal(text: np.ndarray, start: int) -> tuple[float, int]:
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
    has_leading_zero = text[start] == _ZERO and at > start + 1 and point != start + 1  # Si02
    is_bad = has_leading_zero or point == at - 1 or at - start > MAX_DIGITS
    return (np.nan if is_bad else digits / scale), at
