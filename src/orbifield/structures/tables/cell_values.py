"""Turn the cells of a column, as people type them, into numbers or class names."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from orbifield.errors import OrbifieldError

NO_LABEL = {"", "nan", "n/a", "#n/a", "<na>", "null", "-", "--", "—", "?"}
NO_NUMBER = {"na", "none", "n.a."}  # these may be classes: Na, or no magnetic order
_MINUS = str.maketrans("−–‐‑", "----", "\u200b\u200e\u200f\ufeff")
# A number with its decimal mark and, optionally, the other mark or a space between thousands.
_STYLES = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?",
        re.IGNORECASE | re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_NUMBER_AND_MORE = re.compile(r"[(<>~≈$€£]? ?[-+]?(\d*[.,]\d|\d+( ?%| [^\W\d]|\)|-$))")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")


def tidy(value: Any) -> str:
    """A cell as text, without stray spaces or typographic forms; 7.0 from a sheet is `7`."""
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        return str(int(value)) if float(value).is_integer() else repr(float(value))
    text = str(value)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_MINUS)
    return " ".join(text.split())


def interpret_column(
    values: Sequence[Any] | np.ndarray,
    name: str,
    row_names: Sequence[str] | np.ndarray,
    as_classes: bool = False,
    *,
    decimal_comma: bool = False,
) -> np.ndarray:
    """Numbers (float64, NaN where missing) or class names (object, None where missing).

    Names that differ only in case or spacing are one class, spelled the commonest way. Unless the
    user asked for classes, a word among numbers is an error that names its row. `decimal_comma`
    says that `1,234` is no thousand where the column itself does not show it.
    """
    is_numeric = isinstance(values, np.ndarray) and values.dtype.kind in "fiu"
    if is_numeric and not as_classes and not np.isinf(values).any():
        return np.array(values, np.float64)
    cells = list(values)
    texts = [tidy(cell) for cell in cells]
    counts = Counter(text for text in texts if text.casefold() not in NO_LABEL)

    def refusal(text: str, cause: str) -> OrbifieldError:
        return OrbifieldError(f"{row_names[texts.index(text)]}: {name} is {text!r}, {cause}")

    for text in filter(_SPREADSHEET_ERROR.fullmatch, counts):
        raise refusal(text, "a spreadsheet's error: mend or empty the cell")
    readings = {text: _readings(text) for text in counts}
    numeric = [text for text in counts if readings[text]]
    words = [text for text in counts if not readings[text] and text.casefold() not in NO_NUMBER]
    if as_classes or (counts and not numeric):
        if not as_classes and words and all(map(_NUMBER_AND_MORE.match, words)):
            raise refusal(
                words[0], "not a plain number: remove units and signs, or ask for classes"
            )
        return _classes(texts, counts)
    if words:
        mostly_words = sum(counts[text] for text in words) > sum(counts[text] for text in numeric)
        if mostly_words and len(numeric) <= len(words) and all(map(str.isdecimal, numeric)):
            return _classes(texts, counts)
        raise refusal(
            words[0], "not a number like the others: mend or empty it, or ask for classes"
        )
    shown = {next(iter(found)) for found in readings.values() if len(found) == 1}
    numbers = {}
    for text in numeric:
        found = readings[text]
        if len(set(found.values())) > 1:
            if len(shown) == 2 or not (shown or decimal_comma or "." in text):
                raise refusal(text, "whose mark may be for decimals or thousands: write it plainly")
            mark = min(shown) if shown else "." if "." in text else ","
            found = {mark: found[mark]}
        numbers[text] = next(iter(found.values()))
        if not math.isfinite(numbers[text]):
            raise refusal(text, "not a finite number")
    return np.array(
        [
            cell if text in numbers and isinstance(cell, Real) else numbers.get(text, np.nan)
            for cell, text in zip(cells, texts, strict=True)
        ],
        np.float64,
    )


def _readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that makes it a number."""
    if text.lstrip("+-").lower() in ("inf", "infinity") and text != "InF":
        return {".": math.inf, ",": math.inf}
    return {
        mark: float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
        for mark, style in _STYLES.items()
        if style.fullmatch(text)
    }


def _classes(texts: list[str], counts: Counter[str]) -> np.ndarray:
    spellings: dict[str, str] = {}
    names = {}
    for text, _ in counts.most_common():
        bare = re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)
        names[text] = spellings.setdefault(bare.casefold().rstrip("."), bare)
    names.pop("NA", None)  # R's missing value
    return np.array([names.get(text) for text in texts], object)
