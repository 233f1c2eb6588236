"""Turn the cells of a column, as people type them, into numbers or class names."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.tables import numbers

NO_LABEL = {"", "nan", "n/a", "#n/a", "<na>", "null", "-", "--", "—", "?"}
NO_NUMBER = {"na", "none", "n.a."}  # these may be classes: Na, or no magnetic order
UNCALCULATED = "#UNCALCULATED!"  # stands for a formula that a workbook has no value of
_MINUS = str.maketrans("−–‐‑", "----", "\u200b\u200e\u200f\ufeff")
_RAISED = re.compile(r"(?<=\d)(?=[⁰¹²³⁴-⁹⁺⁻①-⑳])", re.ASCII)
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_PLAIN_NUMBERS = re.compile(r"[-+.\deE\n]*", re.ASCII)
_SURE_POINT = re.compile(r"(?<![\d.])0\.\d|\.(\d\d?|\d{4,})(?!\d)")
_STORED = (float, int, np.floating, np.integer)  # by a workbook, as numbers


class ColumnValues(NamedTuple):
    values: np.ndarray
    unit: str = ""  # that its cells share


class CellError(OrbifieldError):
    """A column cannot be read because of the cells with these `texts`."""

    texts: Collection[str] = ()


class RefusedCell(str):
    """The text of a cell that keeps its column from being used, and the message that says why."""

    message = ""


class Percentage(float):
    """The fraction that a workbook stores for a cell that it shows in percent."""


def as_shown(cell: Any) -> Any:
    """18 for a cell that is shown as 18%."""
    return float(f"{100 * cell:.15g}") if type(cell) is Percentage else cell


def tidy(value: Any) -> str:
    """A cell as text, without stray spaces or typographic forms; 7.0 from a sheet is `7`."""
    if type(value) is not str:
        if value is None:
            return ""
        if isinstance(value, float | np.floating):
            return str(int(value)) if float(value).is_integer() else repr(float(value))
        value = str(value)
    if not value.isascii():  # 10³ must not become 103
        value = unicodedata.normalize("NFKC", _RAISED.sub("^", value)).translate(_MINUS)
    return " ".join(value.split())


def is_filled(cell: Any) -> bool:
    return tidy(cell).casefold() not in NO_LABEL


def is_number(cell: Any) -> bool:
    return numbers.read_number(tidy(cell)) is not None


def interpret_column(
    values: Sequence[Any] | np.ndarray,
    name: str,
    row_names: Sequence[str] | np.ndarray,
    as_classes: bool = False,
    *,
    decimal_comma: bool = False,
) -> np.ndarray:
    """Numbers (float64, NaN where missing) or class names (object, None where missing).

    Numbers may have an uncertainty, and a unit that all share. Names that differ only in case or
    spacing are one class, spelled the commonest way. Unless the user asked for classes, a word
    among numbers is an error that names its row. `decimal_comma` says that `1,234` is no thousand
    where the column itself does not show it.
    """
    return read_column(values, name, row_names.__getitem__, as_classes, decimal_comma).values


def read_column(
    cells: Sequence[Any] | np.ndarray,
    name: str,
    place_of: Callable[[int], str],
    as_classes: bool = False,
    decimal_comma: bool = False,
    unit: str = "",
    may_hold_codes: bool = True,
) -> ColumnValues:
    """`interpret_column`, with the unit. If the header gives a `unit`, cells must agree with it.

    With `may_hold_codes`, a value such as -999 that lies far from the rest is refused.
    """

    def refusal(offending: Sequence[str], cause: str) -> CellError:
        row = next(row for row, cell in enumerate(cells) if tidy(cell) == offending[0])
        error = CellError(f"{place_of(row)}: {name} is {offending[0]!r}, {cause}")
        error.texts = offending
        return error

    column = None if as_classes else _plain_numbers(cells)
    if column is None:
        for cell in () if as_classes else cells:
            if type(cell) is RefusedCell:
                raise OrbifieldError(cell.message)
        column = _read_cells(list(cells), as_classes, decimal_comma, unit, refusal)
    if column.values.dtype != object:
        for row in np.flatnonzero(np.isinf(column.values))[:1]:
            raise refusal([tidy(list(cells)[row])], "not a finite number")
        if may_hold_codes and (coded := numbers.find_missing_code(column.values)) is not None:
            cause = "far from the rest: if it stands for a missing value, empty the cell"
            raise refusal([tidy(list(cells)[coded])], cause)
    return column


def _plain_numbers(cells: Sequence[Any] | np.ndarray) -> ColumnValues | None:
    """The quick way, for a column that has nothing to settle."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu":
        return ColumnValues(np.array(cells, np.float64))
    kinds = set(map(type, cells))
    if kinds <= {float, int, type(None)}:
        return ColumnValues(np.array(cells, np.float64))
    if kinds == {str} and _PLAIN_NUMBERS.fullmatch(text := "\n".join(cells)):
        with suppress(ValueError):
            if "." not in text or _SURE_POINT.search(text):
                return ColumnValues(np.array([float(cell or "nan") for cell in cells]))
    return None


def _read_cells(
    cells: list[Any],
    as_classes: bool,
    decimal_comma: bool,
    header_unit: str,
    refusal: Callable[[Sequence[str], str], CellError],
) -> ColumnValues:
    texts = list(map(tidy, cells))
    counts = Counter(text for text in texts if text.casefold() not in NO_LABEL)
    for text in filter(_SPREADSHEET_ERROR.fullmatch, counts):
        if text == UNCALCULATED:
            raise refusal(
                [text],
                "a formula whose value was never saved: "
                "open the workbook in a spreadsheet program, and save it again",
            )
        raise refusal([text], "a spreadsheet's error: mend or empty the cell")
    if as_classes:
        return ColumnValues(_classes(texts, counts))
    found = {text: each for text in counts if (each := numbers.read_number(text))}
    words = [text for text in counts if text not in found and text.casefold() not in NO_NUMBER]
    if counts and _are_classes(counts, found, words):
        return ColumnValues(_classes(texts, counts))
    if words:
        raise refusal(words, "not a plain number: mend or empty it, or ask for classes")
    units = Counter(each.unit or header_unit for each in found.values())
    unit = header_unit or next((unit for unit, _ in units.most_common(1)), "")
    if odd := [text for text, each in found.items() if (each.unit or header_unit) != unit]:
        others = f"the column is in {unit}" if unit else "the others are plain numbers"
        raise refusal(odd, f"but {others}: mend or empty it, or ask for classes")
    typed = {
        t: found[t]
        for c, t in zip(cells, texts, strict=True)
        if t in found and not isinstance(c, _STORED)
    }
    whole = [each.values["."] for text, each in found.items() if not {".", ","} & set(text)]
    mark, unsettled = numbers.choose_mark(typed, whole, decimal_comma)
    if mark is None and unsettled:
        raise refusal(
            unsettled,
            "whose mark may be for decimals or thousands: "
            "write thousands without it, or decimals with a fourth digit",
        )
    values = {
        text: each.values.get(mark or ".", min(each.values.values()))
        for text, each in found.items()
    }
    return ColumnValues(
        np.array(
            [
                cell if isinstance(cell, _STORED) and text in found else values.get(text, math.nan)
                for cell, text in zip(cells, texts, strict=True)
            ],
            np.float64,
        ),
        unit,
    )


def _are_classes(
    counts: Counter[str], found: dict[str, numbers.TypedNumber], words: list[str]
) -> bool:
    """Whether most cells are names, and the others at most a few whole numbers or codes."""
    almost = [
        text
        for text in words
        if numbers.NUMBER_AND_MORE.match(text) and not numbers.is_numbered_name(text)
    ]
    n_numeric = sum(counts[text] for text in (*found, *almost))
    if n_numeric == 0:
        return True
    n_names = sum(map(counts.__getitem__, words)) - sum(map(counts.__getitem__, almost))
    has_decimals = any(re.search(r"\d[.,]\d", text) for text in found)
    return n_names > n_numeric and len(found) <= len(words) and not has_decimals


def _classes(texts: list[str], counts: Counter[str]) -> np.ndarray:
    spellings: dict[str, str] = {}
    names = {}
    for text, _ in counts.most_common():
        bare = re.sub(r"^(-?\d+)[.,]0+$", r"\1", text) if text[-1] == "0" else text
        names[text] = spellings.setdefault(bare.casefold().rstrip("."), bare)
    names.pop("NA", None)  # R's missing value
    return np.array([names.get(text) for text in texts], object)
