"""Find where a table that is given as input has its header, and its formulas or CIFs."""

import os
import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from orbifield.errors import OrbifieldError, check_choice
from orbifield.structures.tables.cell_values import is_filled, is_number, tidy
from orbifield.structures.tables.element_columns import ElementColumns
from orbifield.structures.tables.formula_cells import count_formulas, read_component
from orbifield.structures.tables.formula_columns import (
    NAME_THE_COLUMN,
    Compositions,
    FormulaColumn,
    TableOptions,
    find_compositions,
    is_formula_header,
)
from orbifield.structures.tables.headers import bare, find_positions
from orbifield.structures.tables.sections import SAMPLE_ROWS, Section, read_sections

_ID_HEADERS = (r"id", r"(material|sample|structure|entry|mp) ?id|mpid", r"name|sample( name)?")
_NAME_HEADER = r"(alloy|steel|glass|grade|material|heat|specimen)( (name|code|id|no\.?|grade))?"
_CIF = re.compile(r"_cell[._]length_a|_atom_site[._]")
_TWO_COLUMNS = re.compile(r"\S+ +[-+]?[\d.]+( .*)?")


class Layout(NamedTuple):
    """A section, and the position of each column that has a role in it."""

    section: Section
    formulas: Compositions | None = None
    cifs: int | None = None
    files: int | None = None
    ids: int | None = None


def find_layouts(path: str, options: TableOptions) -> list[Layout]:
    """The sections that hold materials. Sheets of notes are passed over."""
    by_sheet = [
        [_layout(each, path, options) for each in sections if len(each.rows)]
        for sections in read_sections(path, partial(_is_header, options.formula_column), _is_data)
    ]
    chosen = [layouts for layouts in by_sheet if any(map(_is_mostly_materials, layouts))]
    chosen = chosen or [layouts for layouts in by_sheet if any(map(_has_materials, layouts))]
    if not chosen:
        if not any(by_sheet):
            raise OrbifieldError("the table has no rows")
        header = next(filter(None, by_sheet))[0].section.header
        if options.formula_column is not None:
            check_choice("column", options.formula_column, header)
        raise OrbifieldError(
            f"none of its columns ({', '.join(header)[:200]}) holds formulas or CIFs: "
            f"if one does, {NAME_THE_COLUMN}"
        )
    # Titles have no materials and come first. Rows without any that come later are failures.
    return [
        layout
        for layouts in chosen
        for index, layout in enumerate(layouts)
        if any(map(_has_materials, layouts[: index + 1]))
    ]


def find_file(folder: str, name: str) -> str | None:
    """The structure file that a row of an `id_prop.csv` names, beside the table."""
    paths = [os.path.join(folder, each) for each in (f"{name}.cif", name)]
    return next(filter(os.path.isfile, paths), None) if name else None


def _is_header(formula_column: str | None, cells: Sequence[Any]) -> bool:
    names = [tidy(cell) for cell in cells if isinstance(cell, str)]
    if formula_column is not None and find_positions(names, formula_column):
        return True
    if any(is_formula_header(name) or bare(name) == "cif" for name in names):
        return True
    # Two elements may also be a film and its substrate, in a table with no header.
    components = [each for name in names if (each := read_component(name))]
    is_many = len(components) > 2 or (len(components) > 1 and len(set(names)) > 2)
    return is_many and not any(map(is_number, cells))


def _is_cif(cell: Any) -> bool:
    return isinstance(cell, str) and _CIF.search(cell) is not None


def _is_data(cells: Sequence[Any]) -> bool:
    """An element alone may be a header or a unit, as Tc and K are."""
    count, n_numbers = count_formulas(cells), sum(map(is_number, cells))
    has_amounts = n_numbers > 2 and not any(map(is_formula_header, cells))
    has_composition = count.compounds or (count.formulas and n_numbers) or has_amounts
    return bool(has_composition) or any(map(_is_cif, cells))


def _layout(section: Section, path: str, options: TableOptions) -> Layout:
    columns, header = section.sample(SAMPLE_ROWS), section.header
    if not section.has_header:
        found = [find_file(os.path.dirname(path), tidy(cell)) for cell in columns[0]]
        if 2 * sum(map(bool, found)) > len(found):
            return Layout(section, files=0, ids=0)
    if section.width == 1 and all(_TWO_COLUMNS.fullmatch(tidy(cell)) for cell in columns[0]):
        raise OrbifieldError("its columns seem to be parted by spaces: use commas or tabs")
    cifs = [i for i, column in enumerate(columns) if any(map(_is_cif, column))]
    cifs = [
        i
        for i, name in enumerate(header)
        if bare(name) == "cif" and (i in cifs or not any(map(is_filled, columns[i])))
    ] or cifs
    if len(cifs) > 1:
        raise OrbifieldError(
            f"the columns {header[cifs[0]]!r} and {header[cifs[1]]!r} both hold CIFs: "
            "head only the right one 'cif'"
        )
    needs_formulas = not cifs or not all(map(is_filled, section.column(cifs[0])))
    formulas = find_compositions(section, options, cifs) if needs_formulas else None
    patterns = [*_ID_HEADERS, *[_NAME_HEADER] * isinstance(formulas, ElementColumns)]
    named = (i for p in patterns for i, name in enumerate(header) if re.fullmatch(p, bare(name)))
    taken = [*cifs, *(formulas.positions if formulas else ())]
    ids = next((i for i in named if i not in taken), None)
    return Layout(section, formulas, next(iter(cifs), None), None, ids)


def _has_materials(layout: Layout) -> bool:
    return (layout.formulas, layout.cifs, layout.files) != (None, None, None)


def _is_mostly_materials(layout: Layout) -> bool:
    """A list of the columns' meanings has `formula` and `Tc` in it too."""
    if not isinstance(layout.formulas, FormulaColumn) or layout.cifs is not None:
        return _has_materials(layout)
    section = layout.section
    count = count_formulas(section.sample(SAMPLE_ROWS)[layout.formulas.position])
    return count.compounds > 0 or (
        2 * count.formulas > count.filled and any(map(is_number, section.sample(SAMPLE_ROWS).flat))
    )
