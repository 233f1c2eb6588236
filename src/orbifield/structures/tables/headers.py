"""Column names as people type them, and the columns that hold ids and formulas."""

import re
from collections.abc import Sequence
from typing import Any

from orbifield.errors import OrbifieldError
from orbifield.structures.composition import composition_keys
from orbifield.structures.formulas import parse_formulas
from orbifield.structures.tables.cell_values import tidy

SAMPLE_ROWS = 200
# By falling preference
_FORMULA_HEADERS = (
    r"(chemical )?formula[es]?",
    r"(chemical |nominal )?compositions?",
    r".*(formula|composition).*",
    r"(compound|material|alloy)s?( name)?",
)


def fold(header: Any) -> str:
    return re.sub(r"[\s_-]+", " ", tidy(header).casefold()).strip("# ")


def find_formula_column(header: Sequence[Any], columns: Sequence[Sequence[Any]]) -> int | None:
    """The column of formulas: one that is headed so, else the only one with mostly compounds."""
    counts = [_count_formulas(column[:SAMPLE_ROWS]) for column in columns]
    for pattern in _FORMULA_HEADERS:
        headed = [i for i, name in enumerate(header) if re.fullmatch(pattern, fold(name))]
        if found := [i for i in headed if counts[i][0]]:
            break
    else:
        found = [i for i, (_, compounds, filled) in enumerate(counts) if 2 * compounds > filled]
        found = found or [i for i, (read, _, filled) in enumerate(counts) if 2 * read > filled]
    if len(found) > 1 and not _agree([columns[i][:SAMPLE_ROWS] for i in found]):
        one, other = (tidy(header[i]) for i in found[:2])
        raise OrbifieldError(
            f"the columns {one!r} and {other!r} both hold formulas: "
            "head only the right one 'formula'"
        )
    return (
        found[0] if found else next((i for i, n in enumerate(header) if fold(n) == "formula"), None)
    )


def _count_formulas(cells: Sequence[Any]) -> tuple[int, int, int]:
    """How many cells are formulas, how many have several elements, and how many are filled."""
    texts = [text for cell in cells if cell == cell and (text := tidy(cell))]
    sizes = parse_formulas([text for text in texts if text.lower() != text])[0].sizes
    return int((sizes > 0).sum()), int((sizes > 1).sum()), len(texts)


def _agree(columns: list[Sequence[Any]]) -> bool:
    keys = [composition_keys(parse_formulas(list(map(tidy, cells)))[0]) for cells in columns]
    return all((other == keys[0]).all() for other in keys[1:])
