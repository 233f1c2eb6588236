"""The symmetry-distinct orderings of a disordered crystal, in supercells of every shape."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.descriptors.voronoi.vacancies import core_radii
from orbifield.discover.candidates.crystal import (
    Crystal,
    primitive_cell,
    reduce_cell,
    short_vectors,
    symmetry_of,
    wrap,
)
from orbifield.discover.candidates.mixes import Mixes
from orbifield.discover.candidates.supercells import (
    cells_in,
    distinct_supercells,
    operations_of,
    permutations,
)
from orbifield.errors import OrbifieldError
from orbifield.structures import Structures
from orbifield.structures.batch import offsets_from_sizes
from orbifield.structures.building import PERIODIC, assemble, concatenate
from orbifield.structures.symmetry import MAX_SITES_SEARCHED

MAX_CELLS = 64  # primitive cells in a supercell
MAX_ARRANGEMENTS = 100_000_000  # of one composition, before symmetry; each is looked at
ROUNDING = 0.011  # of an occupancy or what it leaves, so that 0.33 is a third
BUFFER = 1 << 14  # orderings
FEWER = "Replace one site only, take a simpler fraction or fewer cells, or keep partial occupancies"


class Supercell(NamedTuple):
    matrix: np.ndarray
    mixed: np.ndarray  # the sites that differ between orderings
    slots: np.ndarray  # (n_orderings, n_mixed): which species of its sublattice each holds


class SupercellOrderings:
    """Making one checks the limits; `find` does the work. The crystal's kinds are sublattices.

    Sublattices with the same mix must be of one kind, and their atoms then mingle.
    """

    def __init__(self, crystal: Crystal, mixes: Mixes, max_cells: int | None) -> None:
        found = symmetry_of(crystal)
        symmetry = found and symmetry_of(crystal := primitive_cell(crystal, found))
        if symmetry is None:
            raise OrbifieldError(
                f"they need a crystal with a space group, of up to {MAX_SITES_SEARCHED:,} sites"
            )
        self.crystal, self.operations = crystal, operations_of(crystal, symmetry)
        self.species, amounts = mixes.species[0], mixes.amounts[0]
        filling = amounts.sum(axis=1, keepdims=True)
        whole = np.where(_is_rounded_down(amounts), filling, filling.clip(1))
        self.shares = np.hstack([amounts, whole - filling]) / whole
        self.shares[self.shares < 1e-5] = 0
        self.n_sites = np.bincount(crystal.kinds, minlength=len(amounts))
        self.has_vacancies = bool(self.shares[crystal.kinds, -1].any())
        self.sizes = self._choose_sizes(max_cells)
        self.matrices: list[np.ndarray] = []
        self.supercells: list[Supercell] = []
        arrangements, self.least = 0, 0.0  # a lower bound on the orderings, but for repeats
        for size in self.sizes:
            each = math.prod(_multinomial(counts) for counts in self._counts(size).tolist())
            matrices = distinct_supercells(size, self.operations.rotations)
            if (arrangements := arrangements + each * len(matrices)) > MAX_ARRANGEMENTS:
                raise OrbifieldError(
                    f"its atoms can be arranged in over 10^{int(math.log10(arrangements))} ways, "
                    f"past the limit of {MAX_ARRANGEMENTS:,}. {FEWER}"
                )
            self.matrices += matrices
            self.least += each * len(matrices) / (size * len(self.operations.rotations))

    def _counts(self, size: int) -> np.ndarray:
        return np.rint(self.shares * self.n_sites[:, None] * size).astype(np.int64)

    def _choose_sizes(self, max_cells: int | None) -> list[int]:
        slack = ROUNDING * np.minimum(self.shares, 1 - self.shares) + 1e-4
        for size in range(1, (max_cells or MAX_CELLS) + 1):
            counts, totals = self._counts(size), self.n_sites[:, None] * size
            is_whole = np.abs(counts - self.shares * totals) <= slack * totals
            keeps_all = (counts > 0) == (self.shares * totals > 0)
            if (is_whole & keeps_all).all() and (counts.sum(axis=1) == totals[:, 0]).all():
                self.shares = counts / totals.clip(1)
                return list(range(size, (max_cells or size) + 1, size))
        raise OrbifieldError(
            f"no supercell of up to {max_cells or MAX_CELLS} primitive cells holds whole numbers "
            "of its atoms"
        )

    def find(self) -> None:
        is_mixed = np.count_nonzero(self.shares, axis=1) > 1
        for matrix in self.matrices:
            size = int(matrix.diagonal().prod())
            kinds = np.tile(self.crystal.kinds, size)
            mixed = np.flatnonzero(is_mixed[kinds])
            mixed = mixed[kinds[mixed].argsort(kind="stable")]
            places = np.zeros(len(kinds), np.int64)
            places[mixed] = np.arange(len(mixed))
            moves, images = (
                np.ascontiguousarray(places[own[:, mixed]])
                for own in permutations(matrix, self.operations)
            )
            counts = self._counts(size)[is_mixed]
            slots = np.indices(counts.shape, np.uint8)[1].repeat(counts.ravel())
            edges, found, is_done = offsets_from_sizes(counts.sum(axis=1)), [], False
            while not is_done:
                out = np.empty((BUFFER, len(slots)), np.uint8)
                count, is_done = _list_distinct(slots, edges, moves, images, out)
                found.append(out[:count].copy())
            supercell = Supercell(matrix, mixed, np.concatenate(found))
            self.supercells.append(self._possible(supercell) if self.has_vacancies else supercell)
        self.offsets = offsets_from_sizes([len(own.slots) for own in self.supercells])

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def _build(self, matrix: np.ndarray) -> Crystal:
        small, fractions, kinds = self.crystal
        cells, cell = cells_in(matrix), reduce_cell(matrix @ small)
        fractions = (cells[:, None] + fractions).reshape(-1, 3) @ small @ np.linalg.inv(cell)
        return Crystal(cell, wrap(fractions), np.tile(kinds, len(cells)))

    def _possible(self, supercell: Supercell) -> Supercell:
        """Without the orderings that fill both halves of a split site."""
        cell, fractions, kinds = self._build(supercell.matrix)
        fractions, kinds, slots = (
            fractions[supercell.mixed],
            kinds[supercell.mixed],
            supercell.slots,
        )
        cores = core_radii(
            assemble([len(kinds)], self.species[kinds, 0], fractions, cell, PERIODIC)
        )
        distances = np.linalg.norm(short_vectors(fractions[:, None] - fractions, cell), axis=2)
        empty, can_be_empty = self.species.shape[1], self.shares[kinds, -1] > 0
        clash = (distances < cores[:, None] + cores) & can_be_empty & can_be_empty[:, None]
        for one, other in np.argwhere(np.triu(clash, 1)):
            slots = slots[(slots[:, one] == empty) | (slots[:, other] == empty)]
        return supercell._replace(slots=slots)

    def layouts(self, numbers: np.ndarray) -> Structures:
        """Orderings, by rising number. Each site has its `sublattice`, and a `slot` in its mix."""
        batches, defaults = [], self.shares.argmax(axis=1)
        by_supercell = np.split(numbers, numbers.searchsorted(self.offsets[1:-1]))
        for supercell, first, own in zip(self.supercells, self.offsets, by_supercell, strict=False):
            if n := len(own):
                cell, fractions, kinds = self._build(supercell.matrix)
                slots = np.tile(defaults[kinds], (n, 1))
                slots[:, supercell.mixed] = supercell.slots[own - first]
                which, sites = np.nonzero(slots < self.species.shape[1])
                batch = assemble(
                    np.bincount(which, minlength=n),
                    np.ones(len(sites)),
                    (fractions @ cell)[sites],
                    np.tile(cell, (n, 1, 1)),
                    np.ones((n, 3), bool),
                )
                arrays = {"sublattice": kinds[sites], "slot": slots[which, sites]}
                batches.append(replace(batch, arrays=arrays))
        return concatenate(batches)


def _is_rounded_down(amounts: np.ndarray) -> np.ndarray:
    """Which mixed sites miss 1 only by their last printed digits, as 0.333 three times does."""
    has_two_digits = np.isclose(amounts, amounts.round(2), 0, 1e-9).all(axis=1, keepdims=True)
    n_species = np.count_nonzero(amounts, axis=1, keepdims=True)
    most = np.where(has_two_digits, 0.01, 0.001) * (n_species - 1) + 1e-9
    return 1 - amounts.sum(axis=1, keepdims=True) <= most.clip(max=ROUNDING)


def _multinomial(counts: list[int]) -> int:
    return math.factorial(sum(counts)) // math.prod(map(math.factorial, counts))


@kernel
def _list_distinct(
    slots: np.ndarray, edges: np.ndarray, moves: np.ndarray, images: np.ndarray, out: np.ndarray
) -> tuple[int, bool]:
    """Go on from `slots`, and keep each arrangement that comes first among its images.

    One that a translation leaves as it is belongs to a smaller cell. Returns how many were
    written to `out`, and whether they are the last.
    """
    count = 0
    while count < len(out):
        is_kept = True
        for g in range(len(moves) + len(images)):
            if g < len(moves):
                is_kept = _compare(slots, moves[g]) > 0
            else:
                is_kept = _compare(slots, images[g - len(moves)]) >= 0
            if not is_kept:
                break
        if is_kept:
            for i in range(len(slots)):
                out[count, i] = slots[i]
            count += 1
        kind = len(edges) - 2
        while kind >= 0 and not _advance(slots, edges[kind], edges[kind + 1]):
            kind -= 1
        if kind < 0:
            return count, True
    return count, False


@kernel(inline=True)
def _compare(slots: np.ndarray, image: np.ndarray) -> int:
    for i in range(len(slots)):
        if slots[image[i]] != slots[i]:
            return 1 if slots[image[i]] > slots[i] else -1
    return 0


@kernel(inline=True)
def _advance(slots: np.ndarray, start: int, stop: int) -> bool:
    """The next permutation in lexical order, or after the last, False and the first again."""
    pivot = stop - 2
    while pivot >= start and slots[pivot] >= slots[pivot + 1]:
        pivot -= 1
    if pivot >= start:
        larger = stop - 1
        while slots[larger] <= slots[pivot]:
            larger -= 1
        slots[pivot], slots[larger] = slots[larger], slots[pivot]
    for i in range((stop - pivot - 1) // 2):
        slots[pivot + 1 + i], slots[stop - 1 - i] = slots[stop - 1 - i], slots[pivot + 1 + i]
    return pivot >= start
