"""Put batches together: from plain arrays, and from other batches."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from orbifield.structures.batch import Structures, offsets_from_sizes

PERIODIC = (True, True, True)
OPEN = (False, False, False)


class Entry(NamedTuple):
    """One structure with a row a species, so that a mixed site takes several rows."""

    species: Any
    positions: Any
    cell: Any
    pbc: Any = PERIODIC
    occupancies: Any = None
    info: Mapping[str, Any] = {}
    arrays: Mapping[str, np.ndarray] = {}
    label: str = ""  # what tells it from the others in its file, if not its index
    site_labels: np.ndarray | None = None


def assemble(
    sizes: Sequence[int] | np.ndarray,
    species: Any,
    positions: Any,
    cells: Any,
    pbc: Any,
    *,
    occupancies: Any = None,
    ids: Sequence[str] | np.ndarray | None = None,
    source: str = "",
    info: Mapping[str, np.ndarray] | None = None,
    arrays: Mapping[str, np.ndarray] | None = None,
    site_labels: np.ndarray | None = None,
) -> Structures:
    """A batch from flat arrays. Sites are full, and ids count from 0, unless given."""
    species = np.asarray(species)
    species = species[:, None] if species.ndim == 1 else species
    n = len(sizes)
    return Structures(
        offsets_from_sizes(sizes),
        species,
        np.ones(species.shape) if occupancies is None else np.reshape(occupancies, species.shape),
        np.asarray(positions).reshape(-1, 3),
        np.asarray(cells).reshape(n, 3, 3),
        np.asarray(pbc).reshape(n, 3),
        np.array(list(map(str, range(n))) if ids is None else ids, object),
        np.array([source] * n, object),
        dict(info or {}),
        dict(arrays or {}),
        site_labels,
    )


def from_entries(entries: Sequence[Entry], default_ids: Sequence[str]) -> Structures:
    """A batch with a site a row. An entry's `id` key outranks its default id."""
    sizes = [len(entry.species) for entry in entries]
    records = [entry.info for entry in entries]
    return assemble(
        sizes,
        np.concatenate([entry.species for entry in entries]),
        np.concatenate([entry.positions for entry in entries]),
        [entry.cell for entry in entries],
        [entry.pbc for entry in entries],
        occupancies=np.concatenate(
            [np.ones(len(e.species)) if e.occupancies is None else e.occupancies for e in entries]
        ),
        ids=[str(r.get("id", default)) for r, default in zip(records, default_ids, strict=True)],
        info=info_columns(records),
        arrays=join_columns([entry.arrays for entry in entries], sizes),
        site_labels=_join_labels(entries),
    )


def concatenate(batches: Sequence[Structures]) -> Structures:
    """One batch from many. A key that some of them lack is missing in their rows."""
    if len(batches) == 1:
        return batches[0]
    if not batches:
        return assemble([], [], [], [], [])
    width = max(batch.species.shape[1] for batch in batches)

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(batch, name) for batch in batches])

    def padded(name: str) -> np.ndarray:
        parts = [getattr(batch, name) for batch in batches]
        return np.concatenate(
            [
                p if p.shape[1] == width else np.pad(p, ((0, 0), (0, width - p.shape[1])))
                for p in parts
            ]
        )

    return Structures(
        offsets_from_sizes(joined("sizes")),
        padded("species"),
        padded("occupancies"),
        joined("positions"),
        joined("cells"),
        joined("pbc"),
        joined("ids"),
        joined("sources"),
        join_columns([b.info for b in batches], [len(b) for b in batches]),
        join_columns([b.arrays for b in batches], [len(b.positions) for b in batches]),
        _join_labels(batches),
    )


def _join_labels(parts: Sequence[Entry] | Sequence[Structures]) -> np.ndarray | None:
    if all(part.site_labels is None for part in parts):
        return None
    return np.concatenate(
        [
            np.full(len(part.species), "", object) if part.site_labels is None else part.site_labels
            for part in parts
        ]
    )


def join_columns(
    parts: Sequence[Mapping[str, np.ndarray]], lengths: Sequence[int]
) -> dict[str, np.ndarray]:
    """Stack the keyed arrays of consecutive parts, with NaN or None where a part lacks a key."""
    if not any(parts):
        return {}
    holders: dict[str, list[int]] = {}
    for index, part in enumerate(parts):
        for key in part:
            holders.setdefault(key, []).append(index)
    joined = {}
    for key, indices in holders.items():
        blocks = [parts[index][key] for index in indices]
        kinds, shapes = {b.dtype.kind for b in blocks}, {b.shape[1:] for b in blocks}
        if len(shapes) > 1:
            shape = max(shapes, key=lambda s: (math.prod(s), len(s)))
            blocks = [b if b.shape[1:] == shape else _widen(b, shape) for b in blocks]
        numeric = kinds.issubset("fiu")
        column = np.concatenate(blocks, dtype=np.float64 if numeric else object)
        if not numeric and "f" in kinds:
            column[column != column] = None
        if len(indices) < len(parts):
            held = np.zeros(len(parts), bool)
            held[indices] = True
            blank = np.nan if numeric else None
            values, column = column, np.full((sum(lengths), *column.shape[1:]), blank)
            column[np.repeat(held, lengths)] = values
        joined[key] = column
    return joined


def _widen(block: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    numeric = block.dtype.kind in "fiu"
    if numeric and block.ndim == 1 and shape == (3,):
        return np.outer(block, [0, 0, 1.0])  # collinear moments lie along z
    wide = np.full((len(block), math.prod(shape)), np.nan if numeric else None)
    width = math.prod(block.shape[1:])
    wide[:, :width] = block.reshape(len(block), width)
    return wide.reshape(len(block), *shape)


def info_columns(records: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """Per-structure keys other than `id`. Only numbers, text and truth values are kept."""
    columns: dict[str, np.ndarray] = {}
    for key in dict.fromkeys(chain.from_iterable(records)):
        if key == "id":
            continue
        values = [record.get(key) for record in records]
        dtype, dropped = _column_type(frozenset(map(type, values)))
        if dtype is not None:
            if dropped:
                values = [None if type(value) in dropped else value for value in values]
            columns[str(key)] = np.array(values, dtype)
    return columns


@lru_cache(maxsize=256)
def _column_type(kinds: frozenset[type]) -> tuple[type | None, frozenset[type]]:
    """The dtype for values of these types, if any are kept, and the types that are not."""
    kept = {kind for kind in kinds if issubclass(kind, Real | str | np.bool_)}
    numeric = all(issubclass(kind, Real) and kind is not bool for kind in kept)
    return (np.float64 if numeric else object) if kept else None, kinds - kept - {type(None)}


def site_arrays(properties: Mapping[str, Sequence[Any]]) -> dict[str, np.ndarray]:
    """Per-site lists, with None for a missing value, as arrays. Nested records are left out."""
    columns: dict[str, np.ndarray] = {}
    for key, values in properties.items():
        given = [value for value in values if value is not None]
        if all(isinstance(value, str | bool | np.bool_) for value in given):
            if given:
                columns[key] = np.array(values, object)
        elif all(isinstance(value, Real) for value in given):
            columns[key] = np.array(values, np.float64)
        elif len(given) == len(values) and len(set(map(np.shape, given))) == 1:
            if (block := np.array(given)).dtype.kind in "fiubU" and block.ndim == 2:
                columns[key] = block
        else:
            rows = [{} if value is None else {key: np.array([value])} for value in values]
            if all(row[key].dtype.kind in "fiubU" and row[key].ndim < 3 for row in rows if row):
                columns |= join_columns(rows, [1] * len(rows))
    return columns


def strained(batch: Structures, strains: np.ndarray) -> Structures:
    """Each structure under its own 3 × 3 deformation."""
    positions = np.einsum("si,sij->sj", batch.positions, strains[batch.owners])
    return replace(batch, positions=positions, cells=batch.cells @ strains)
