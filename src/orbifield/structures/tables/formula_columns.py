"""Find the column of a table that holds formulas."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from orbifield.errors import OrbifieldError
from orbifield.structures.composition import composition_keys
from orbifield.structures.formulas import parse_formulas
from orbifield.structures.tables.cell_values import is_filled, tidy
from orbifield.structures.tables.headers import bare, fold

SAMPLE_ROWS = 200
# By falling preference
_HEADERS = (
    r"(chemical )?formula[es]?",
    r"(chemical |nominal )?compositions?",
    r"(\w+ ){0,2}(formula|composition)( \w+){0,2}",
    r"(compound|material|alloy)s?( name)?",
)
_NOT_FORMULAS = re.compile(r"(.* )?(id|file|filename|path)")  # these name structures
_BY_WEIGHT = re.compile(r"\b(wt|mass|weight)\b")


class Counts(NamedTuple):
    filled: int
    formulas: int
    compounds: int  # formulas with several elements


def is_formula_header(cell: Any) -> bool:
    return re.fullmatch("|".join(_HEADERS), bare(cell)) is not None


def find_formula_column(header: Sequence[Any], columns: Any) -> int | None:
    """A column that is headed so, else the only one that holds mostly formulas."""
    samples = {
        position: [cell for cell in column[:SAMPLE_ROWS] if is_filled(cell)]
        for position, column in enumerate(columns)
        if not _NOT_FORMULAS.fullmatch(bare(header[position]))
    }
    counts = {position: count_formulas(cells) for position, cells in samples.items()}
    headed = [[i for i in counts if re.fullmatch(each, bare(header[i]))] for each in _HEADERS]
    choices = [
        headed[0],
        *([i for i in positions if counts[i].formulas] for positions in headed[1:]),
        [i for i, count in counts.items() if 2 * count.compounds > count.filled],
        [i for i, count in counts.items() if _are_varied_formulas(count, samples[i])],
    ]
    found = next(filter(None, choices), [])
    if len(found) > 1 and not _agree([columns[i][:SAMPLE_ROWS] for i in found]):
        one, other = (tidy(header[i]) for i in found[:2])
        raise OrbifieldError(
            f"the columns {one!r} and {other!r} both hold formulas: "
            "head only the right one 'formula'"
        )
    if found and _BY_WEIGHT.search(fold(header[found[0]])):
        raise OrbifieldError(
            f"the column {tidy(header[found[0]])!r} is in weight percent: "
            "convert it to atomic percent"
        )
    return found[0] if found else None


def count_formulas(cells: Collection[Any]) -> Counts:
    texts = [str(cell) for cell in cells if isinstance(cell, str) and cell.lower() != cell]
    if not texts:
        return Counts(len(cells), 0, 0)
    sizes = parse_formulas(texts)[0].sizes
    return Counts(len(cells), int((sizes > 0).sum()), int((sizes > 1).sum()))


def _are_varied_formulas(count: Counts, cells: list[Any]) -> bool:
    """A column of Y and N, or of the unit K, is not one of elements."""
    return 2 * count.formulas > count.filled and len(set(map(tidy, cells))) > min(2, len(cells) - 1)


def _agree(columns: list[Sequence[Any]]) -> bool:
    keys = [composition_keys(parse_formulas(list(map(tidy, cells)))[0]) for cells in columns]
    return all((other == keys[0]).all() for other in keys[1:])
