"""A table as input: each row has a formula or a whole CIF, and the other columns are its keys."""

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from orbifield._threads import cut_by_cost
from orbifield.errors import Failure, OrbifieldError
from orbifield.structures.batch import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.formulas import parse_formulas, read_formulas
from orbifield.structures.tables.cell_values import (
    tidy,
)
from orbifield.structures.tables.formula_columns import TableOptions
from orbifield.structures.tables.input_layout import Layout, find_file, find_layouts

ROW_BYTES = 100  # what a row costs to work on, in bytes of a structure file
Read = tuple[Structures, list[Failure]]

log = logging.getLogger("orbifield")


class TableRows(NamedTuple):
    """A run of rows. Those that have a CIF or name a file are still to be read."""

    path: str
    batch: Structures  # ids, keys and formulas
    documents: dict[int, str | bytes]  # a file's path, or the text of a CIF
    causes: dict[int, str]
    prefix: str  # of each row's number, in a message
    numbers: np.ndarray


def cut_table(
    path: str, name: str, size: int, options: TableOptions
) -> Iterator[tuple[TableRows, int]]:
    """Runs of rows that cost about `size` each, with their cost. `name` is the file's id."""
    layouts = find_layouts(path, options)
    for source in dict.fromkeys(str(each.formulas) for each in layouts if each.formulas):
        log.info("%s: formulas from %s", path, source)
    spellings: dict[str, str] = {}
    n_before = 0
    for layout in layouts:
        section = layout.section
        batch, documents, causes = _read_rows(layout, path)
        ids = batch.ids.copy()
        ids[list(documents)] = [f"{name}@{n_before + index}" for index in documents]
        if layout.ids is not None:
            own = np.array(list(map(tidy, section.column(layout.ids))), object)
            ids = np.where(own.astype(bool), own, ids)
        section.sheet.cells[section.rows[list(causes)]] = ""  # a bad row must spoil no column
        taken = [layout.cifs, layout.files, *(layout.formulas.positions if layout.formulas else ())]
        keys = section.read_keys(taken, path, spellings)
        batch = replace(batch, ids=ids, sources=np.full(len(ids), path, object), info=keys)
        costs = np.full(len(batch), ROW_BYTES)
        costs[list(documents)] = [max(len(each), 2_000) for each in documents.values()]
        numbers = section.rows + section.sheet.first_number
        for run in cut_by_cost(costs, size):
            own_documents, own_causes = _within(documents, run), _within(causes, run)
            rows = TableRows(
                path, batch[run], own_documents, own_causes, section.prefix, numbers[run]
            )
            yield rows, int(costs[run].sum())
        n_before += len(batch)


def typed_row(formula: str, options: TableOptions) -> TableRows:
    """A formula that was given in place of a file, as a table of one row."""
    batch, causes = read_formulas([formula], options.amounts)
    if causes:
        raise OrbifieldError(causes[0])
    return TableRows(formula, batch, {}, {}, "row", np.ones(1, np.int64))


def read_table_rows(rows: TableRows, read: Callable[[dict[str, str | bytes]], Read]) -> Read:
    """The sound rows, and why the others failed. `read` reads documents, by the source given."""
    batch, causes = rows.batch, dict(rows.causes)
    sources = {
        index: each if isinstance(each, str) else str(index)
        for index, each in rows.documents.items()
        if index not in causes
    }
    order = np.arange(len(batch))
    if sources:
        found, failures = read({source: rows.documents[i] for i, source in sources.items()})
        why = {failure.source: failure.cause for failure in failures}
        positions: dict[str, int] = {}
        for position, source in enumerate(found.sources.tolist()):
            if positions.setdefault(source, position) != position:
                why[source] = "it holds several structures, and a row can have only one"
        for index, source in sources.items():
            if source in why:
                what = source if isinstance(rows.documents[index], str) else "its CIF"
                causes[index] = f"{what}: {why[source]}"
            else:
                order[index] = len(batch) + positions[source]
        joined = concatenate([replace(batch, info={}), found])[order]
        batch = replace(joined, ids=batch.ids, sources=batch.sources, info=joined.info | batch.info)
    failures = [
        Failure(rows.path, "", f"{rows.prefix} {rows.numbers[index]}: {causes[index]}")
        for index in sorted(causes)
    ]
    return batch.without(causes), failures


def _within(by_row: dict[int, Any], run: slice) -> dict[int, Any]:
    rows = range(run.start, run.stop) if by_row else ()
    return {row - run.start: by_row[row] for row in rows if row in by_row}


def _read_rows(
    layout: Layout, path: str
) -> tuple[Structures, dict[int, str | bytes], dict[int, str]]:
    """A batch of the formulas, the documents of the rows that have one, and what has neither."""
    section = layout.section
    documents: dict[int, str | bytes] = {}
    if layout.cifs is not None:
        documents = {i: cif.encode() for i, cif in enumerate(section.texts(layout.cifs)) if cif}
    if layout.files is not None:
        folder = os.path.dirname(path)
        for index, name in enumerate(map(tidy, section.column(layout.files))):
            documents[index] = find_file(folder, name) or os.path.join(folder, name)
    if layout.formulas:
        batch, causes = layout.formulas.read()
    else:
        batch = parse_formulas([""] * len(section.rows))[0]
        causes = dict.fromkeys(range(len(batch)), "it has no formula")
    lacking = "" if layout.cifs is None else "it has no CIF, and "
    causes = {index: lacking + why for index, why in causes.items() if index not in documents}
    return batch, documents, causes | {i: f"it {why}" for i, why in section.find_overlong().items()}
