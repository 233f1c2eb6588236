"""One batch from a source's entries, by the parsers that read the same records from files."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from orbifield.errors import Failure, OrbifieldError
from orbifield.structures import Structures
from orbifield.structures.building import Entry, concatenate, from_entries, join_columns
from orbifield.structures.io.documents import MALFORMED
from orbifield.structures.io.reading import sift

Parser = Callable[[Any], Entry]


class Record(NamedTuple):
    """An entry: its structure as the source spells it, and its properties, None where null."""

    id: str
    structure: Any
    properties: dict[str, Any]


def convert(
    records: Sequence[Record], parse: Parser, source: str, arrays: Sequence[str]
) -> tuple[Structures, list[Failure]]:
    """The sound structures, with their properties and those of their own `arrays`; and the rest."""
    entries, failures = {}, []
    for record in records:
        try:
            entries[record.id] = _entry(record, parse, arrays)
        except OrbifieldError as error:
            failures.append(Failure(source, record.id, str(error)))
        except MALFORMED as error:
            failures.append(Failure(source, record.id, f"its record is malformed: {error!r:.200}"))
    if not entries:
        return concatenate([]), failures
    rows = from_entries(list(entries.values()), list(entries))
    batch, unsound = sift(replace(rows, sources=np.full(len(rows), source, object)), {})
    batch, mismatched = _with_site_properties(batch, records)
    return batch, failures + unsound + mismatched


def _entry(record: Record, parse: Parser, arrays: Sequence[str]) -> Entry:
    if record.structure is None:
        raise OrbifieldError("its structure is null")
    entry = parse(record.structure)
    return entry._replace(
        info=record.properties | {"id": record.id},
        arrays={name: entry.arrays[name] for name in arrays if name in entry.arrays},
    )


def _with_site_properties(
    batch: Structures, records: Sequence[Record]
) -> tuple[Structures, list[Failure]]:
    """Properties that are lists become arrays, once the rows of mixed sites have been merged."""
    lists = {record.id: _number_lists(record) for record in records}
    tables, sizes = [lists[id_] for id_ in batch.ids], batch.sizes.tolist()
    if not any(tables):
        return batch, []
    causes = {
        index: f"its {name} has {len(values)} values for {sizes[index]} sites"
        for index, table in enumerate(tables)
        for name, values in table.items()
        if len(values) != sizes[index]
    }
    sound = batch.without(causes)
    columns = join_columns([lists[id_] for id_ in sound.ids], sound.sizes.tolist())
    return replace(sound, arrays=sound.arrays | columns), batch.failures(causes)


def _number_lists(record: Record) -> dict[str, np.ndarray]:
    lists = {}
    for name, values in record.properties.items():
        if isinstance(values, list) and values:
            if not all(isinstance(value, int | float | None) for value in values):
                raise OrbifieldError(
                    f"the property {name!r} of {record.id!r} is a list, but not of one number "
                    "for each site; leave it out"
                )
            lists[name] = np.array(values, np.float64)
    return lists
