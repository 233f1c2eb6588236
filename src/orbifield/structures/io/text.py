"""What the text formats share: decoding, numbers, and the signs of a file that was cut short."""

import ast
import json
import math
import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

import numpy as np

from orbifield.errors import OrbifieldError

# What word processors and web pages leave in pasted text.
TYPOGRAPHY = {"\xa0": " ", "‘": "'", "’": "'", "“": '"', "”": '"', "\ufeff": ""}
TYPOGRAPHY |= dict.fromkeys("−–—‐‑", "-")
CUT_IN_LAST_LINE = (
    "the file seems cut short within its last line; if it is whole, end it with a line break"
)
_PLAIN_DIGITS = re.compile(r"[-+.0-9eE]*")
_DECIMAL = re.compile(r"[-+]?\d*\.\d+")
_NUMBER = re.compile(r"[-+]?(\d+(?:\.\d*)?|\.\d+)([eEdD][-+]?\d+)?", re.ASCII)
_RUN_TOGETHER = re.compile(r"(?<=\d)-(?=[\d.])")
_OPERATIONS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}


def decode(data: bytes) -> str:
    """Text with `\\n` line ends. Bytes that are not Unicode only ever sit in remarks."""
    text = data.decode(json.detect_encoding(data), "replace")
    if "\0" in text:
        raise OrbifieldError("it holds NUL bytes, so it is damaged or not a text file")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def plain_text(data: bytes) -> str:
    """`decode`, with typographic signs made plain."""
    text = decode(data)
    if not text.isascii():
        for fancy, plain in TYPOGRAPHY.items():
            text = text.replace(fancy, plain)
    return text


def is_number(word: str) -> bool:
    return _NUMBER.fullmatch(word) is not None


def number(word: str, what: str) -> float:
    """A finite number, which may have Fortran's `D` exponent or be a fraction such as `1/3`."""
    parts = word.split("/")
    if len(parts) <= 2 and all(map(is_number, parts)):
        top, bottom = (float(part.lower().replace("d", "e")) for part in [*parts, "1"][:2])
        if bottom and math.isfinite(top / bottom):
            return top / bottom
    raise OrbifieldError(f"{what} has {word[:40]!r} where a number belongs")


def arithmetic(word: str, what: str) -> float:
    """A number, or an expression of numbers with + - * / ^ and brackets."""
    if not is_number(word) and re.fullmatch(r"[-+*/^().0-9eEdD]{1,200}", word):
        with suppress(ArithmeticError, LookupError, SyntaxError, TypeError, ValueError):
            tree = ast.parse(word.lower().replace("d", "e").replace("^", "**"), mode="eval")
            if math.isfinite(value := _evaluate(tree.body)):
                return value
    return number(word, what)


def _evaluate(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as value):
            return float(value)
        case ast.UnaryOp(sign, operand):
            return -_evaluate(operand) if isinstance(sign, ast.USub) else _evaluate(operand)
        case ast.BinOp(left, operation, right):
            return _OPERATIONS[type(operation)](_evaluate(left), _evaluate(right))
    raise ValueError("not arithmetic")


def separate_numbers(text: str) -> str:
    """Fortran's fixed columns may leave no room for a space before a sign."""
    return _RUN_TOGETHER.sub(" -", text)


def vectors(rows: Sequence[Sequence[str]], count: int, what: str) -> np.ndarray:
    """(count, 3) numbers from the first three words of the first `count` rows."""
    whole = [row[:3] for row in rows[:count] if len(row) >= 3]
    if len(whole) < count:
        raise OrbifieldError(f"{what} should have {count} lines of 3 numbers but has {len(whole)}")
    words = list(chain.from_iterable(whole))
    if _PLAIN_DIGITS.fullmatch("".join(words)):
        with suppress(ValueError):
            return np.array(words, np.float64).reshape(count, 3)
    return np.array([number(word, what) for word in words]).reshape(count, 3)


def check_ending(text: str) -> None:
    """Refuse text that stops within a number of a column that is padded to one width."""
    if not text or text[-1] not in "0123456789.":
        return
    *above, last = (line.split() for line in text[-1000:].split("\n")[-7:])
    if len(last) < 3 or not is_number(last[-1]):
        return
    rows = [row for row in above if len(row) == len(last) and is_number(row[-1])]
    beside = list(filter(_DECIMAL.fullmatch, last[:-1]))
    peers = [row[-1] for row in rows[-2:]] + (beside if len(beside) == 2 else [])
    widths = set(map(_decimals, peers))
    if len(widths) == 1 and _decimals(last[-1]) < (width := widths.pop()) and width >= 4:
        words = [*beside, *(word for row in rows for word in row if _DECIMAL.fullmatch(word))]
        if any(word.endswith("0") and _decimals(word) == width for word in words):
            raise OrbifieldError(
                f"the file seems cut short within its last number, {last[-1]!r}; "
                "if it is whole, end it with a line break"
            )


def _decimals(word: str) -> int:
    return len(word.partition(".")[2])
