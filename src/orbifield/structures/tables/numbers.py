"""Numbers as people type them: with either decimal mark, a unit, an uncertainty, or as a code."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

# A number with its decimal mark and, optionally, the other mark or a space between thousands.
_STYLES = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?",
        re.IGNORECASE | re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_NUMBER = re.compile(
    r"(?P<digits>[-+]?[\d.,](?:[\d.,]|[ ']\d)*)"
    r"(?: ?\(\d+(?:[.,]\d+)?\)| ?(?:±|\+/?-|\$?\\pm\$?) ?[\d.,]+)?"
    r"(?:(?:[eE]| ?[×x*·] ?10\^)(?P<power>[-+]?\d+))?"
    r" ?(?P<unit>(?!x ?\d|to )(?:[^\W\d]|[°%])\D*(?:\d\D*){0,3})?"
)
# A bound, a range, a price or a footnoted value: meant as a number, and yet none
NUMBER_AND_MORE = re.compile(r"([(<>~≈≤≥$€£]=?|ca?\.|approx\.?)? ?[-+]?[.,]?\d(?!/m)")
# Polytypes, dimensions, shells and ranks are classes.
_NUMBERED_NAME = re.compile(r"\d\d?(?:[CDHMORdfp]|st|nd|rd|th)'?|1T'?")
LARGE = 100  # beside whole numbers of this size, 1.811 may be a thousand and more


class TypedNumber(NamedTuple):
    values: dict[str, float]  # under each decimal mark that makes it a number
    unit: str = ""


def read_number(text: str) -> TypedNumber | None:
    """A tidied cell such as `1,5`, `1043(2)`, `1043 ± 2 K` or `2×10^3`; None if it is no number."""
    if text.lstrip("+-").lower() in ("inf", "infinity") and text != "InF":
        return TypedNumber({".": math.inf, ",": math.inf})
    found = _NUMBER.fullmatch(text[1:-1] if text[:1] == text[-1:] == "$" else text)
    if found is None or is_numbered_name(text):
        return None
    digits, power = found["digits"], found["power"] or 0
    values = {
        mark: float(re.sub(rf"[^-+\d{mark}]", "", digits).replace(",", ".") + f"e{power}")
        for mark, style in _STYLES.items()
        if style.fullmatch(digits)
    }
    return TypedNumber(values, found["unit"] or "") if values else None


def is_numbered_name(text: str) -> bool:
    return _NUMBERED_NAME.fullmatch(text) is not None


def marks_shown(quantities: Iterable[TypedNumber]) -> set[str]:
    """The decimal marks of those numbers that can be read in only one way."""
    return {next(iter(each.values)) for each in quantities if len(each.values) == 1}


def choose_mark(
    typed: Mapping[str, TypedNumber], whole_numbers: list[float], decimal_comma: bool
) -> tuple[str | None, list[str]]:
    """The decimal mark of a column, None if nothing settles it, and the cells that depend on it."""
    open_ = [text for text, each in typed.items() if len(set(each.values.values())) > 1]
    if shown := marks_shown(typed.values()):
        return (min(shown) if len(shown) == 1 else None), open_
    if not open_:
        return None, []
    as_decimals = np.median([min(map(abs, typed[text].values.values())) for text in open_])
    is_large = bool(whole_numbers) and np.median(np.abs(whole_numbers)) >= max(
        LARGE, 5 * as_decimals
    )
    usual = "," if decimal_comma else "."
    if all(usual in text for text in open_):
        return (None if is_large else usual), open_
    is_thousands = is_large and not decimal_comma and not any("." in text for text in open_)
    return ("." if is_thousands else None), open_


def find_missing_code(values: np.ndarray) -> int | None:
    """The first row with a code of nines, such as -999, that lies far outside the other values."""
    codes = {float("9" * n + tail): n for n in range(2, 10) for tail in ("", ".9", ".99", ".999")}
    is_code = np.isin(np.abs(values), list(codes))
    rest = values[~is_code & ~np.isnan(values)]
    if not is_code.any() or len(rest) < 2:
        return None
    low, high = rest.min(), rest.max()
    for value in np.unique(values[is_code]).tolist():
        nines = codes[abs(value)]
        spans = {2: 5, 3: 2}.get(nines, 1)  # the fewer nines, the likelier a true value
        is_far = max(low - value, value - high) > spans * max(high - low, abs(low), abs(high))
        if is_far or (nines > 2 and value < 0 <= low):
            return int(np.argmax(values == value))
    return None
