"""Put batches together: from plain arrays, and from other batches."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from orbifield.structures.batch import Structures, offsets_from_sizes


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
) -> Structures:
    """A batch from flat arrays. Sites are full, and ids count from 0, unless given."""
    species = np.asarray(species)
    species = species[:, None] if species.ndim == 1 else species
    n = len(sizes)
    return Structures(
        offsets_from_sizes(sizes),
        species,
        np.ones(species.shape) if occupancies is None else np.reshape(occupancies, species.shape),
        np.reshape(positions, (-1, 3)),
        np.reshape(cells, (n, 3, 3)),
        np.reshape(pbc, (n, 3)),
        np.array(list(map(str, range(n))) if ids is None else ids, object),
        np.full(n, source, object),
        dict(info or {}),
        dict(arrays or {}),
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
        offsets_from_sizes(np.concatenate([b.offsets[1:] - b.offsets[:-1] for b in batches])),
        padded("species"),
        padded("occupancies"),
        *map(joined, ("positions", "cells", "pbc", "ids", "sources")),
        join_columns([b.info for b in batches], [len(b) for b in batches]),
        join_columns([b.arrays for b in batches], [len(b.positions) for b in batches]),
    )


def join_columns(
    parts: Sequence[Mapping[str, np.ndarray]], lengths: Sequence[int]
) -> dict[str, np.ndarray]:
    """Stack the keyed arrays of consecutive parts, with NaN or None where a part lacks a key."""
    offsets = offsets_from_sizes(lengths).tolist()
    joined = {}
    for key in dict.fromkeys(key for part in parts for key in part):
        present = [(i, part[key]) for i, part in enumerate(parts) if key in part]
        numeric = all(values.dtype.kind in "fiu" for _, values in present)
        shape = max((values.shape[1:] for _, values in present), key=lambda s: (len(s), s))
        column = np.full((offsets[-1], *shape), np.nan if numeric else None)
        for i, values in present:
            rows = column[offsets[i] : offsets[i + 1]]
            if values.shape[1:] == shape:
                rows[...] = values
            elif values.ndim == 1 and shape == (3,) and numeric:
                rows[:, :2], rows[:, 2] = 0, values  # collinear moments lie along z
            if not numeric and values.dtype.kind == "f":
                rows[rows != rows] = None
        joined[key] = column
    return joined


def info_columns(records: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """Per-structure keys as columns. Only numbers, text and truth values are kept."""
    columns = {}
    for key in dict.fromkeys(key for record in records for key in record):
        values = [record.get(key) for record in records]
        kinds = set(map(type, values)) - {type(None)}
        if all(issubclass(kind, Real) and kind is not bool for kind in kinds):
            columns[str(key)] = np.array(values, np.float64)
        elif all(issubclass(kind, Real | str | np.bool_) for kind in kinds):
            columns[str(key)] = np.array(values, object)
    return columns
