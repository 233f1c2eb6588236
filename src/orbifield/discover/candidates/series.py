"""Candidates of one parent that are built alike, and how they become structures."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from orbifield._threads import cut_evenly
from orbifield.discover.candidates.crystal import as_crystal
from orbifield.discover.candidates.mixes import Mixes, group_rows, hash_rows, partitions
from orbifield.discover.candidates.orderings import SupercellOrderings
from orbifield.discover.candidates.parent import Parent
from orbifield.errors import OrbifieldError
from orbifield.structures import Structures
from orbifield.structures.batch import FULL
from orbifield.structures.disorder import take_rows
from orbifield.structures.formulas import formula_rows

CHUNK_SITES = 200_000
CHUNK_MIXES = 50_000


@dataclass
class Series:
    """Some candidates of a parent, by number. With `orderings`, each comes in all of those."""

    parent: Parent
    numbers: np.ndarray
    orderings: SupercellOrderings | None = None
    dropped: list[int] = field(default_factory=list)  # duplicates, by their place in the series

    @property
    def n_each(self) -> int:
        return 1 if self.orderings is None else len(self.orderings)

    @property
    def size(self) -> int:
        """The most sites in a candidate."""
        if self.orderings is None:
            return len(self.parent.sublattices)
        return len(self.orderings.crystal.kinds) * self.orderings.sizes[-1]

    def __len__(self) -> int:
        return len(self.numbers) * self.n_each - len(self.dropped)

    def chunks(self) -> Iterator["SeriesChunk"]:
        size, total = self.size, len(self.numbers) * self.n_each
        for chunk in cut_evenly(total, max(1, CHUNK_SITES // (size + 10))):
            places = np.setdiff1d(np.arange(chunk.start, chunk.stop), self.dropped, True)
            if len(places):
                rows, orderings = np.divmod(places.astype(np.int64), self.n_each)
                numbers = self.numbers[rows]
                cost = len(rows) * (size + 10)
                yield SeriesChunk(self, numbers, orderings, self.parent.mixes(numbers), cost)


class SeriesChunk(NamedTuple):
    series: Series
    numbers: np.ndarray
    orderings: np.ndarray  # the number of each candidate's ordering
    mixes: Mixes
    cost: int

    def build(self, ratios: np.ndarray) -> Structures:
        """The candidates, with their parent's volume times `ratios`."""
        parent, orderings = self.series.parent, self.series.orderings
        ids, changes = parent.names(self.numbers)
        info = {"parent": np.full(len(ids), parent.id, object), "change": changes}
        if orderings is None:
            batch = fill(parent, self.mixes)
        else:
            distinct, inverse = np.unique(self.orderings, return_inverse=True)
            batch = orderings.layouts(distinct)[inverse]
            places = (batch.arrays[key].astype(np.int64) for key in ("sublattice", "slot"))
            batch = replace(batch, species=self.mixes.species[batch.owners, *places, None])
            ids += np.array([f"_o{number + 1}" for number in distinct.tolist()], object)[inverse]
        scales = np.cbrt(ratios)
        return replace(
            batch,
            positions=batch.positions * scales[batch.owners, None],
            cells=batch.cells * scales[:, None, None],
            ids=ids,
            sources=parent.one.sources.repeat(len(ids)),
            info=info,
            arrays={},
        )


def fill(parent: Parent, mixes: Mixes) -> Structures:
    """The parent's cell with each of the mixes on its sublattices, and no empty site."""
    species, amounts = mixes
    n, layout = len(species), parent.layout
    if layout.is_formula[0]:
        is_held = amounts[:, 0] > 0
        ids = layout.ids.repeat(n)
        return formula_rows(
            is_held.sum(axis=1), species[:, 0][is_held], amounts[:, 0][is_held], ids
        )
    batch = Structures(
        np.arange(n + 1) * len(parent.sublattices),
        species.take(parent.sublattices, axis=1).reshape(-1, species.shape[2]),
        amounts.take(parent.sublattices, axis=1).reshape(-1, species.shape[2]),
        np.tile(layout.positions, (n, 1)),
        layout.cells.repeat(n, axis=0),
        layout.pbc.repeat(n, axis=0),
        layout.ids.repeat(n),
        layout.sources.repeat(n),
    )
    return (
        batch if species[:, :, 0].all() else take_rows(batch, np.flatnonzero(batch.species[:, 0]))
    )


def each_mixes(parent: Parent, numbers: np.ndarray) -> Iterator[tuple[slice, Mixes]]:
    """The mixes of any number of candidates, a chunk at a time."""
    for chunk in cut_evenly(len(numbers), max(1, CHUNK_MIXES // len(parent.firsts))):
        yield chunk, parent.mixes(numbers[chunk])


def split_by_orderings(series: Series, max_cells: int | None) -> list[Series]:
    """Group the candidates that differ only in their elements, and so have the same orderings."""
    parent, numbers = series.parent, series.numbers
    if parent.one.is_formula[0]:
        return [series]
    patterns = np.zeros(len(numbers), np.uint64)
    for chunk, mixes in each_mixes(parent, numbers):
        main = mixes.amounts[:, :, 0]
        shares = Mixes(np.zeros_like(mixes.species), mixes.amounts).labels()
        hashes = hash_rows(shares + partitions(mixes.labels()).astype(np.uint64))
        patterns[chunk] = hashes * ((main > 0) & (main < FULL)).any(axis=1)
    return [
        Series(
            parent,
            numbers[rows],
            _orderings(parent, numbers[rows[:1]], max_cells) if patterns[rows[0]] else None,
        )
        for rows in group_rows(patterns[:, None])
    ]


def _orderings(parent: Parent, example: np.ndarray, max_cells: int | None) -> SupercellOrderings:
    if not parent.one.is_bulk[0]:
        raise parent.lacks_symmetry("orderings")
    mixes = parent.mixes(example)
    kinds = partitions(mixes.labels())[0, parent.sublattices]
    crystal = as_crystal(fill(parent, mixes), kinds[kinds >= 0])
    try:
        return SupercellOrderings(crystal, mixes, max_cells)
    except OrbifieldError as error:
        name = parent.names(example)[0][0]
        raise OrbifieldError(f"cannot list the orderings of {name}: {error}") from None
