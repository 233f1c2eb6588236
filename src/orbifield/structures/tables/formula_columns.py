"""Find the columns of a table that give each row's composition."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from orbifield.errors import OrbifieldError, check_choice
from orbifield.structures.batch import Structures
from orbifield.structures.composition import composition_keys
from orbifield.structures.formulas import Amounts, parse_formulas, read_formulas
from orbifield.structures.tables.cell_values import is_filled, is_number, tidy
from orbifield.structures.tables.element_columns import ElementColumns
from orbifield.structures.tables.formula_cells import FormulaCount, count_formulas, split_percent
from orbifield.structures.tables.headers import bare, find_position
from orbifield.structures.tables.sections import SAMPLE_ROWS, Section

FEW_ROWS = 10
ROUNDED, FAR = 0.005, 0.05  # differences in atomic fraction
NAME_THE_COLUMN = "name the right one with --formula-column (in Python, formula_column=)"
# Substances beside the sample, and what only tells its kind
_NEIGHBOUR = r"substrate|parent|host|dopant|additive|precursor|buffer|electrode|flux|solvent|gas"
_NEIGHBOURS = re.compile(rf"\b({_NEIGHBOUR}|impurity|secondary|atmosphere|matrix|decomposition)")
_KINDS = re.compile(
    r"\b(prototype|structure|type|family|class|phases?|base|site|elements?|anion|cation)\b"
)
# By falling preference. A column with one of the first two needs no other evidence.
_HEADERS = (
    r"(chemical )?formula[es]?",
    r"(chemical |nominal )?compositions?",
    r"(\w+ ){0,2}(formula|composition)( \w+){0,2}",
    r"(compound|material|alloy)s?( name)?",
)
_NOT_FORMULAS = re.compile(r"(.* )?(id|file|filename|path)")  # these name structures
ENERGY = re.compile(r"formation|hull|\be ?f(orm)?\b|^(total |dft )?energy")


@dataclass(frozen=True)
class TableOptions:
    """What the user says of a table's compositions. See `read`."""

    formula_column: str | None = None
    amounts: Amounts = None

    def __post_init__(self) -> None:
        if self.amounts is not None:
            check_choice("value of amounts", self.amounts, ("at", "wt"))


@dataclass
class FormulaColumn:
    section: Section
    position: int
    amounts: Amounts

    @property
    def positions(self) -> list[int]:
        return [self.position]

    def __str__(self) -> str:
        name = self.section.header[self.position]
        return f"the column {name!r}" + ", as weight percent" * (self.unit == "wt")

    @property
    def unit(self) -> Amounts:
        name = self.section.header[self.position]
        stated = split_percent(name)[1]
        if stated not in ("at", "wt"):
            return self.amounts
        if self.amounts not in (None, stated):
            raise OrbifieldError(f"the column {name!r} contradicts --amounts {self.amounts}")
        return "wt" if stated == "wt" else "at"

    def read(self) -> tuple[Structures, dict[int, str]]:
        """A formula for each row, with its text as id, and why some rows give none."""
        section, texts = self.section, self.section.texts(self.position)
        energies = [i for i, name in enumerate(section.header) if ENERGY.search(bare(name))]
        # Beside a computed energy, NaN is sodium nitride and Ti15Mo is no grade.
        nitrides = [
            index
            for index in np.flatnonzero(section.column(self.position) == "NaN").tolist()
            if any(map(is_number, section.sheet.cells[section.rows[index], energies]))
        ]
        for index in nitrides:
            texts[index] = "Na1N1"
        batch, causes = (parse_formulas if energies else read_formulas)(texts, self.unit)
        batch.ids[nitrides] = "NaN"
        return batch, {i: why if texts[i] else "it has no formula" for i, why in causes.items()}


Compositions = FormulaColumn | ElementColumns


def is_formula_header(cell: Any) -> bool:
    return _rank(tidy(cell)) < len(_HEADERS)


def find_compositions(
    section: Section, options: TableOptions, taken: Collection[int] = ()
) -> Compositions | None:
    """A column of formulas or, if that says less, a column for each element."""
    if options.formula_column is not None:
        position = find_position(section.header, options.formula_column)
        return None if position is None else FormulaColumn(section, position, options.amounts)
    headed = [i for i, name in enumerate(section.header) if _rank(name) == 0]
    header = ["" if i in taken else name for i, name in enumerate(section.header)]
    rest = replace(section, header=header)
    if len(headed) == 1 and count_formulas(section.sample(FEW_ROWS)[headed[0]]).compounds:
        column = FormulaColumn(section, headed[0], options.amounts)
        with suppress(OrbifieldError):  # beside formulas, a messy column is only a key
            elements = ElementColumns.find(rest, options.amounts)
            if elements and _disagrees(column, replace(column, amounts=None).read()[0], elements):
                return elements
        return column
    elements = ElementColumns.find(rest, options.amounts)
    try:
        position = _find_formula_column(
            section, [*taken, *(elements.positions if elements else ())]
        )
    except OrbifieldError:
        if elements is None:
            raise
        return elements
    if position is None:
        return elements
    column = FormulaColumn(section, position, options.amounts)
    return elements if elements and _says_less(column, elements) else column


def _says_less(column: FormulaColumn, elements: ElementColumns) -> bool:
    """Whether a column holds names, grades or systems, and not each row's own formula."""
    batch, causes = replace(column, amounts=None).read()
    if 2 * len(causes) > len(batch) or (batch.sizes < 2).all():
        return True
    if 2 * elements.count_agreeing(batch) < len(batch):  # codes such as CCB
        return True
    are_systems = (batch.occupancies == 1).all()  # FeCrNi, for alloys that differ
    if are_systems and len(set(batch.ids)) < elements.count_distinct():
        return True
    return _disagrees(column, batch, elements)


def _disagrees(column: FormulaColumn, batch: Structures, elements: ElementColumns) -> bool:
    """Whether the amounts show that FeCrAl is not equimolar, or that Fe70Al30 is not in atoms.

    `batch` is the column, read as atoms. Under the header `formula`, only a name without amounts is
    doubted.
    """
    gaps = elements.measure_gaps(batch)
    is_bare = np.bincount(batch.owners, batch.occupancies[:, 0] != 1, len(batch)) == 0
    is_doubted = is_bare | (_rank(column.section.header[column.position]) > 0)
    return bool((gaps[is_bare] > FAR).any() or np.mean(gaps * is_doubted > ROUNDED) > 0.5)


@lru_cache(maxsize=4096)
def _rank(header: str) -> int:
    """The first of `_HEADERS` that it fits."""
    name = bare(split_percent(header)[0]) if split_percent(header)[1] else bare(header)
    fits = [not _NEIGHBOURS.search(name) and re.fullmatch(each, name) for each in _HEADERS]
    return next((rank for rank, found in enumerate(fits) if found), len(_HEADERS))


def _find_formula_column(section: Section, taken: Collection[int]) -> int | None:
    header, columns = section.header, section.sample(SAMPLE_ROWS)
    ranks = {
        position: _rank(name)
        for position, name in enumerate(header)
        if position not in taken and not _NOT_FORMULAS.fullmatch(bare(name))
    }
    counts = {i: count_formulas([*filter(is_filled, columns[i])]) for i in ranks if ranks[i]}
    named = [i for i in ranks if ranks[i] == 0 or (ranks[i] < len(_HEADERS) and counts[i].formulas)]
    best = min(map(ranks.__getitem__, named), default=len(_HEADERS))
    found = [i for i in named if ranks[i] == best]
    if best > 1:  # any other column of formulas may be the right one
        is_sure = any(2 * counts[i].formulas > counts[i].filled for i in found)
        others = [i for i in counts if i not in found and _holds_formulas(counts[i])]
        samples = [i for i in others if not _is_aside(header[i])]
        if is_sure:
            found += [i for i in samples if best > 2 or ranks[i] == best]
        else:
            found += [i for i in others if i in samples or counts[i].compounds or not samples]
    if len(found) > 1 and not _agree([columns[i] for i in found]):
        one, other = (header[i] for i in sorted(found)[:2])
        raise OrbifieldError(
            f"the columns {one!r} and {other!r} both hold formulas: {NAME_THE_COLUMN}"
        )
    if found and _NEIGHBOURS.search(bare(header[found[0]])):
        raise OrbifieldError(
            f"only the column {header[found[0]]!r} holds formulas, and they may not be the "
            f"samples': {NAME_THE_COLUMN}"
        )
    return found[0] if found else None


def _is_aside(header: str) -> bool:
    return bool(_NEIGHBOURS.search(bare(header)) or _KINDS.search(bare(header)))


def _holds_formulas(count: FormulaCount) -> bool:
    """A column of Y and N, of the unit K, or of the samples S1 and S2 holds no elements."""
    is_varied = count.elements > min(2, count.filled - 1)
    return 2 * count.compounds > count.filled or (2 * count.formulas > count.filled and is_varied)


def _agree(columns: list[np.ndarray]) -> bool:
    keys = [composition_keys(parse_formulas(list(map(tidy, cells)), "at")[0]) for cells in columns]
    return all((other == keys[0]).all() for other in keys[1:])
