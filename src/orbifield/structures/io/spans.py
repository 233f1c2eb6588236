"""Kernels that cut a buffer of text into spans, and turn spans into numbers and strings.

Spans are an (n, 2) array of the positions where each starts and stops.
"""

import re
from fractions import Fraction

import numpy as np

from orbifield._jit import kernel

SPACE, NEWLINE, PLUS, MINUS, POINT, ZERO, NINE = b" \n+-.09"
MAX_POWER = 80
MAX_MANTISSA = 10**17  # one more digit still fits in 63 bits
EXACT_MANTISSA, EXACT_POWER = 2**53, 22
SPLITTER = 2.0**27 + 1  # cuts a double into halves whose products are exact

# Each power of ten as the sum of two doubles.
_POWERS = np.array(
    [
        (float(power), float(power - Fraction(float(power))))
        for power in (Fraction(10) ** k for k in range(-MAX_POWER, MAX_POWER + 1))
    ]
)
_NUMBER = re.compile(r"[-+]?((\d+(?:\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.ASCII | re.I)


def byte_set(characters: bytes) -> np.ndarray:
    return np.isin(np.arange(256), list(characters))


BLANKS = byte_set(b" \t\r\n\x0b\x0c\x1a")


def find_lines(text: np.ndarray) -> np.ndarray:
    """The spans of the lines that end in a line break."""
    ends = np.flatnonzero(text == NEWLINE)
    lines = np.zeros((len(ends), 2), np.int64)
    lines[1:, 0], lines[:, 1] = ends[:-1] + 1, ends
    return lines


def split_words(
    text: np.ndarray, spans: np.ndarray, gaps: np.ndarray = BLANKS
) -> tuple[np.ndarray, np.ndarray]:
    """The words of all spans, and the offsets of each span's words among them."""
    words = np.empty((int((spans[:, 1] - spans[:, 0]).sum()) // 2 + len(spans), 2), np.int64)
    offsets = np.zeros(len(spans) + 1, np.int64)
    _split_words(text, spans, gaps, words, offsets)
    return words[: offsets[-1]], offsets


def distinct_texts(text: np.ndarray, spans: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The distinct strings among the spans, in order of appearance, and each span's index."""
    slots = np.full(1 << (2 * len(spans)).bit_length(), -1, np.int64)
    codes = np.empty(len(spans), np.int64)
    joined = np.empty(int((spans[:, 1] - spans[:, 0]).sum()) + len(spans), np.uint8)
    size = _intern(text, spans, slots, codes, joined)
    return joined[:size].tobytes().decode("utf-8", "replace").split("\n")[:-1], codes


def parse_numbers(
    text: np.ndarray, spans: np.ndarray, all_or_none: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Correctly rounded values, and which spans are not numbers.

    With `all_or_none`, the search for rare spellings stops at the first that is no number.
    """
    values = np.empty(len(spans))
    _parse_numbers(text, spans, _POWERS, values)
    failed = np.isnan(values)
    if failed.any():
        rest = np.flatnonzero(failed)
        if (
            all_or_none
            and _rare_number(text[slice(*spans[rest[0]])].tobytes().decode("latin-1")) is None
        ):
            return values, failed
        words, codes = distinct_texts(text, spans[rest])
        parsed = list(map(_rare_number, words))
        values[rest] = np.array(parsed, np.float64)[codes]
        failed[rest] = np.array([value is None for value in parsed])[codes]
    return values, failed


def _rare_number(word: str) -> float | None:
    word = re.sub(r"(?<=[\d.])(\*\^|[dD])", "e", word.strip())
    return float(word) if _NUMBER.fullmatch(word) else None


@kernel
def _split_words(
    text: np.ndarray, spans: np.ndarray, gaps: np.ndarray, words: np.ndarray, offsets: np.ndarray
) -> None:
    count = 0
    for span in range(len(spans)):
        at, stop = spans[span, 0], spans[span, 1]
        while at < stop:
            if not gaps[text[np.uint64(at)]]:
                words[count, 0] = at
                while at < stop and not gaps[text[np.uint64(at)]]:
                    at += 1
                words[count, 1] = at
                count += 1
            at += 1
        offsets[span + 1] = count


@kernel
def _intern(
    text: np.ndarray, spans: np.ndarray, slots: np.ndarray, codes: np.ndarray, joined: np.ndarray
) -> int:
    size = n_distinct = 0
    mask = len(slots) - 1
    for span in range(len(spans)):
        start, length = spans[span, 0], spans[span, 1] - spans[span, 0]
        digest = 0
        for k in range(length):
            digest = ((digest ^ int(text[np.uint64(start + k)])) * 16777619) & 0xFFFFFFFF
        slot = (digest ^ (digest >> 15)) & mask
        while slots[slot] >= 0:
            other = spans[slots[slot], 0]
            if spans[slots[slot], 1] - other == length:
                k = 0
                while k < length and text[np.uint64(start + k)] == text[np.uint64(other + k)]:
                    k += 1
                if k == length:
                    break
            slot = (slot + 1) & mask
        if slots[slot] >= 0:
            codes[span] = codes[slots[slot]]
            continue
        slots[slot], codes[span] = span, n_distinct
        n_distinct += 1
        for k in range(length):
            joined[size + k] = text[start + k]
        joined[size + length] = NEWLINE
        size += length + 1
    return size


@kernel(fastmath=frozenset())
def _parse_numbers(
    text: np.ndarray, spans: np.ndarray, powers: np.ndarray, values: np.ndarray
) -> None:
    """Decimal numbers whose rounding is certain; NaN for everything else."""
    for span in range(len(spans)):
        values[span] = np.nan
        at, stop = spans[span, 0], spans[span, 1]
        if at == stop:
            continue
        sign = -1.0 if text[at] == MINUS else 1.0
        at += text[at] == MINUS or text[at] == PLUS
        mantissa = power = n_digits = past_point = 0
        dropped = 0.0
        while at < stop:
            digit = text[np.uint64(at)] - ZERO
            if 0 <= digit <= 9:
                n_digits += 1
                if mantissa < MAX_MANTISSA:
                    mantissa = 10 * mantissa + digit
                    power -= past_point
                else:
                    power += 1 - past_point
                    dropped = 1.0 if digit else dropped
            elif digit == POINT - ZERO and not past_point:
                past_point = 1
            else:
                break
            at += 1
        if at + 1 < stop and (text[at] | 32) == 101:  # e or E
            direction = -1 if text[at + 1] == MINUS else 1
            at += 1 + (at + 2 < stop and (text[at + 1] == MINUS or text[at + 1] == PLUS))
            exponent = 0
            while at < stop and ZERO <= text[at] <= NINE and exponent < 10_000:
                exponent = 10 * exponent + text[at] - ZERO
                at += 1
            power += direction * exponent
        if at < stop or n_digits == 0 or abs(power) > MAX_POWER:
            continue
        a = float(mantissa)
        if mantissa <= EXACT_MANTISSA and -EXACT_POWER <= power <= 0:
            values[span] = sign * a / powers[MAX_POWER - power, 0]
            continue
        # The product in twice the precision (Dekker), kept if its error cannot change the rounding.
        b = powers[MAX_POWER + power, 0]
        a_high, b_high = SPLITTER * a - (SPLITTER * a - a), SPLITTER * b - (SPLITTER * b - b)
        a_low, b_low, product = a - a_high, b - b_high, a * b
        rest = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
        rest += a * powers[MAX_POWER + power, 1] + float(mantissa - np.int64(a)) * b
        margin = 1e-28 * product
        if product + (rest - margin) == product + (rest + margin + dropped * b):
            values[span] = sign * (product + rest)
