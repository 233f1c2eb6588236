"""Run SOAP's kernels on a batch: their constants, their scratch space and their threads."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from orbifield._threads import cut_by_cost, kept_by_thread, map_ordered
from orbifield.descriptors.soap import kernels
from orbifield.descriptors.soap.basis import density_reach, radial_basis
from orbifield.descriptors.soap.centres import Centres, SiteAtoms
from orbifield.descriptors.soap.columns import Blocks, block_entries
from orbifield.descriptors.soap.kernels import (
    GROUP,
    Expansion,
    Neighbourhood,
    Packing,
    Sources,
    Spectrum,
)
from orbifield.descriptors.soap.weighting import POLY, Weighting
from orbifield.descriptors.voronoi.vacancies import core_radii
from orbifield.geometry.gaussians import tabulate_gaussians
from orbifield.geometry.harmonics import recurrence_table
from orbifield.geometry.neighbours import build_grid
from orbifield.geometry.simd import LANES, aligned_zeros, padded
from orbifield.geometry.tiles import Product, plan_tiles
from orbifield.structures import Structures
from orbifield.structures.batch import offsets_from_sizes

CENTRES_PER_TASK = 2048
FIRST_CAPACITY = 1000  # neighbours; not a power of two, whose rows would evict each other

Scratch = tuple[Neighbourhood, np.ndarray, Spectrum]  # with the primitives


class SoapSettings(NamedTuple):
    r_cut: float
    n_max: int
    l_max: int
    sigma: float
    weighting: Weighting = Weighting()

    @property
    def reach(self) -> float:
        """The distance past which atoms add nothing."""
        reach = density_reach(self.r_cut, self.sigma)
        return min(reach, self.weighting.r0) if self.weighting.function == POLY else reach


@lru_cache(maxsize=32)
def plan_expansion(r_cut: float, n_max: int, l_max: int, sigma: float) -> Expansion:
    basis = radial_basis(r_cut, n_max, l_max, sigma)
    width, degrees = padded(n_max), np.arange(l_max + 1)
    gaussians = tabulate_gaussians(basis.decays.ravel(), density_reach(r_cut, sigma))
    mixing = aligned_zeros((l_max + 1) * n_max * width)
    norms = np.sqrt(np.pi * np.sqrt(8 / (2 * degrees + 1)))  # each factor of p takes its root
    mixing.reshape(-1, n_max, width)[..., :n_max] = basis.mixing * norms[:, None, None]
    primitive, mixed, spectrum = [], [], []
    for degree in range(l_max + 1):
        orders, lm, square = 2 * degree + 1, degree**2, degree * n_max * width
        density = (lm * width, width)
        harmonics, radials = (lm * GROUP, GROUP, 1), (degree * n_max, len(gaussians.decays))
        primitive.append(Product(orders, n_max, 1, *harmonics, *radials, *density))
        mixed.append(Product(orders, n_max, n_max, *density, 1, square, width, *density))
        spectrum.append(
            Product(n_max, n_max, orders, lm * width, 1, width, *density, square, width)
        )
    full, symmetric = (
        np.ravel_multi_index(block_entries(n_max, l_max, half), (l_max + 1, n_max, width))
        for half in (False, True)
    )
    return Expansion(
        recurrence_table(l_max),
        gaussians,
        mixing,
        plan_tiles(primitive),
        plan_tiles(mixed),
        plan_tiles(spectrum),
        _plan_packing(full),
        _plan_packing(symmetric),
        density_size=(l_max + 1) ** 2 * width,
        block_size=len(mixing),
    )


def _plan_packing(entries: np.ndarray) -> Packing:
    vectors, column = [], 0
    while column + LANES <= len(entries):
        vectors.append(column)
        column += int(
            (entries[column : column + LANES] - entries[column] == np.arange(LANES)).sum()
        )
    return Packing(entries.astype(np.uint32), np.array(vectors, np.uint32), column)


class Densities:
    """A batch's atoms, each adding with a weight to the density in one slot of `layout`."""

    def __init__(
        self,
        settings: SoapSettings,
        layout: Blocks,
        batch: Structures,
        atoms: SiteAtoms,
        slots: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        self.expansion, self.layout = plan_expansion(*settings[:4]), layout
        self.n_slots, reach = len(layout.numbers), settings.reach
        offsets = atoms.sites.searchsorted(batch.offsets)
        positions = batch.positions.take(atoms.sites, axis=0)
        widths = np.where(batch.is_molecule, reach, reach / 2)
        self.grid = build_grid(positions, batch.cells, batch.pbc, offsets, reach, widths)
        is_ordered = batch.species.shape[1] == 1 and not np.count_nonzero(atoms.occupancies != 1)
        filling = cores = np.empty(0)
        if not is_ordered:
            filling, cores = batch.filling[atoms.sites], core_radii(batch)[atoms.sites]
        self.sources = Sources(
            slots.astype(np.uint32, copy=False),
            weights,
            atoms.occupancies,
            atoms.sites,
            filling,
            cores,
            is_ordered,
            reach,
            settings.weighting,
        )

    def write_spectra(self, centres: Centres, out: np.ndarray, n_jobs: int | None) -> None:
        """Fill zeroed rows with the sum of their centres' power spectra."""

        def write(chunk: Centres, scratch: Scratch, rows: np.ndarray) -> bool:
            shared = (self.expansion, self.layout, self.grid, self.sources)
            return kernels.write_spectra(*shared, chunk, *scratch, rows)

        self._run(write, centres, out, n_jobs)

    def write_spectra_of_sums(self, centres: Centres, out: np.ndarray, n_jobs: int | None) -> None:
        """Fill zeroed rows with the power spectrum of the sum of their centres' densities."""

        def add(chunk: Centres, scratch: Scratch, rows: np.ndarray) -> bool:
            shared = (self.expansion, self.grid, self.sources)
            return kernels.add_densities(*shared, chunk, scratch[0], rows)

        sums = np.zeros((len(out), self.n_slots * self.expansion.density_size))
        self._run(add, centres, sums, n_jobs)
        is_present = sums.reshape(len(out), self.n_slots, -1).any(axis=2)
        kernels.write_density_spectra(
            self.expansion, self.layout, sums, is_present, self._scratch(FIRST_CAPACITY)[2], out
        )

    def _run(
        self,
        work: Callable[[Centres, Scratch, np.ndarray], bool],
        centres: Centres,
        out: np.ndarray,
        n_jobs: int | None,
    ) -> None:
        def run(task: slice) -> tuple[slice, np.ndarray] | None:
            is_all = task.stop - task.start == len(centres.rows)
            chunk = centres if is_all else Centres(*[column[task] for column in centres])
            rows = slice(int(chunk.rows[0]), int(chunk.rows[-1]) + 1)
            # Tasks that cut through a row would race for it, so each gets its own copy.
            is_shared = (task.start > 0 and centres.rows[task.start - 1] == rows.start) or (
                task.stop < len(centres.rows) and centres.rows[task.stop] == rows.stop - 1
            )
            target = np.zeros_like(out[rows]) if is_shared else out[rows]
            capacity = FIRST_CAPACITY
            while not work(chunk, self._scratch(capacity), target):
                capacity *= 5
                target[:] = 0
            return (rows, target) if is_shared else None

        for result in map_ordered(run, _cut_tasks(centres.owners), n_jobs):
            if result is not None:
                out[result[0]] += result[1]

    def _scratch(self, capacity: int) -> Scratch:
        expansion = self.expansion
        scratch = _allocate_scratch(
            capacity,
            (self.n_slots, expansion.density_size),
            (len(self.layout.pairs), expansion.block_size),
            len(expansion.recurrence) ** 2,
            len(expansion.gaussians.decays),
        )
        scratch[2].is_started.fill(False)  # a call that ran out of room leaves some set
        return scratch


@kept_by_thread
def _allocate_scratch(
    capacity: int,
    densities: tuple[int, int],
    blocks: tuple[int, int],
    n_harmonics: int,
    n_radials: int,
) -> Scratch:
    """`densities` and `blocks` are each a count and a size."""
    (n_slots, density_size), (n_blocks, block_size) = densities, blocks
    near = Neighbourhood(
        np.empty(capacity, np.uint32),
        np.empty((2, capacity), np.uint32),
        np.empty(capacity, np.uint32),
        aligned_zeros(5 * (capacity + LANES)).reshape(5, -1),
        np.empty(n_slots, np.uint32),
        aligned_zeros(n_harmonics * GROUP),
        aligned_zeros(n_radials * GROUP + LANES),
        np.empty(GROUP),
        np.empty((2, GROUP), np.int32),
        np.empty(3),
    )
    spectrum = Spectrum(
        np.empty(n_slots + 1, np.int64),
        aligned_zeros((n_slots + 1) * density_size),
        aligned_zeros(n_blocks * block_size + LANES),
        np.zeros(n_blocks, bool),
        np.empty(n_blocks, np.int64),
    )
    return near, aligned_zeros(n_slots * density_size), spectrum


def _cut_tasks(owners: np.ndarray) -> Iterator[slice]:
    """Runs of whole structures, or chunks of a large one that do not depend on its company."""
    if 0 < len(owners) <= CENTRES_PER_TASK:
        yield slice(0, len(owners))
        return
    counts = np.bincount(owners)
    offsets = offsets_from_sizes(counts)
    for run in cut_by_cost(counts, CENTRES_PER_TASK):
        first, end = int(offsets[run.start]), int(offsets[run.stop])
        size = CENTRES_PER_TASK if run.stop - run.start == 1 else 2 * CENTRES_PER_TASK
        yield from (slice(start, min(start + size, end)) for start in range(first, end, size))
