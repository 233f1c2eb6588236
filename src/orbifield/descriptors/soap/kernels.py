"""SOAP's arithmetic: neighbours to densities, and densities to the power spectrum.

Each step is a set of small matrix products whose vectors run along the radial index:
primitives[lm, k] = Σ_atom Y[lm, atom] R[atom, lk], then c[lm, n] = Σ_k primitives[lm, k]
mixing[l, k, n], then p[l, n, n'] = Σ_m c[lm, n] c'[lm, n']. Only species in reach take part.
"""

from typing import NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.descriptors.soap.centres import Centres
from orbifield.descriptors.soap.columns import Blocks
from orbifield.descriptors.soap.weighting import FLAT, Weighting, weigh
from orbifield.geometry.gaussians import Gaussians, evaluate_gaussians
from orbifield.geometry.harmonics import solid_harmonics
from orbifield.geometry.neighbours import Grid, find_near, wrap_point
from orbifield.geometry.simd import LANES, load, store
from orbifield.geometry.tiles import multiply
from orbifield.geometry.voronoi import MAX_SHARED_OCCUPANCY

GROUP = 32  # neighbours handled at a time, so that their Y and R stay in the fastest cache


class Packing(NamedTuple):
    """How to copy a block's columns out of its padded form."""

    entries: np.ndarray  # the source of each column
    vectors: np.ndarray  # columns at which to copy a whole vector; the next overwrites its excess
    tail: int  # the first column too near the end for that


class Expansion(NamedTuple):
    """The constants of one basis. Radial indices are padded to whole vectors."""

    recurrence: np.ndarray
    gaussians: Gaussians
    mixing: np.ndarray
    primitive_tiles: np.ndarray
    mixing_tiles: np.ndarray
    spectrum_tiles: np.ndarray
    full_packing: Packing
    symmetric_packing: Packing
    density_size: int
    block_size: int


class Sources(NamedTuple):
    """The atoms of the grid."""

    slots: np.ndarray  # uint32, the density that each adds to
    weights: np.ndarray  # of its species
    occupancies: np.ndarray
    sites: np.ndarray
    filling: np.ndarray  # of its site; this and the next are empty if all are ordered
    cores: np.ndarray  # two sites within the sum of these can be alternatives
    is_ordered: bool
    reach: float
    weighting: Weighting


class Neighbourhood(NamedTuple):
    """Scratch space for one centre's neighbours."""

    found: np.ndarray  # (capacity,) uint32, points of the grid
    places: np.ndarray  # (2, capacity) uint32: the slot of each, and its place from that slot's end
    atoms: np.ndarray  # (capacity,) uint32, by slot
    points: np.ndarray  # (5, capacity + LANES) by slot: x, y, z, r² and weight
    ends: np.ndarray  # (n_slots,) uint32, where each slot's points end
    harmonics: np.ndarray
    radials: np.ndarray
    rests: np.ndarray  # these two serve `evaluate_gaussians`
    table_rows: np.ndarray
    centre: np.ndarray


class Spectrum(NamedTuple):
    """Scratch space for one row."""

    present: np.ndarray  # (n_slots + 1,) the slots in reach of the centre, rising
    coefficients: np.ndarray
    blocks: np.ndarray
    is_started: np.ndarray  # (n_blocks,) whether a block holds anything for this row
    started: np.ndarray  # the numbers of those that do


@kernel(inline=True)
def _sort_neighbours(
    grid: Grid, sources: Sources, scale: float, count: int, near: Neighbourhood
) -> None:
    """Copy the grid's points that were found into `near`, in order of slot."""
    found, places, atoms, points, ends = near[:5]
    images, sites, slots, weights = grid.points, grid.sites, sources.slots, sources.weights
    x, y, z = near.centre[0], near.centre[1], near.centre[2]
    for slot in range(len(ends)):
        ends[slot] = 0
    for i in range(np.uint64(count)):
        slot = places[0, i] = slots[sites[found[i]]]
        places[1, i] = ends[slot] = ends[slot] + 1
    for slot in range(1, len(ends)):
        ends[slot] += ends[slot - 1]
    for i in range(np.uint64(count)):
        place, point = np.uint64(ends[places[0, i]] - places[1, i]), found[i]
        dx, dy, dz = images[0, point] - x, images[1, point] - y, images[2, point] - z
        atoms[place] = atom = sites[point]
        points[0, place], points[1, place], points[2, place] = dx, dy, dz
        points[3, place], points[4, place] = dx * dx + dy * dy + dz * dz, scale * weights[atom]


@kernel(inline=True)
def _presence(sources: Sources, own: int, atom: int, squared: float) -> float:
    """How much of `atom` is there, given that the centre, atom `own` or -1, is."""
    if own >= 0:
        if sources.sites[atom] == sources.sites[own] and squared == 0.0:
            return 1.0 if atom == own else 0.0
        if (
            sources.filling[atom] + sources.filling[own] <= MAX_SHARED_OCCUPANCY
            and squared < (sources.cores[atom] + sources.cores[own]) ** 2
        ):
            return 0.0
    return sources.occupancies[atom]


@kernel(inline=True)
def _expand(
    expansion: Expansion,
    grid: Grid,
    sources: Sources,
    centres: Centres,
    index: int,
    scale: float,
    near: Neighbourhood,
    primitives: np.ndarray,
    adds: bool,
) -> bool:
    """Project one centre's densities on the primitives. False if `near` is too small."""
    owner, centre, ends = centres.owners[index], near.centre, near.ends
    if centres.atoms[index] >= 0:
        for axis in range(3):
            centre[axis] = grid.wrapped[centres.atoms[index], axis]
    else:
        point = centres.points[index]
        wrap_point(grid.bases[owner], grid.duals[owner], grid.ranks[owner], point, centre)
    count = find_near(grid, owner, centre[0], centre[1], centre[2], sources.reach, near.found)
    if count < 0:
        return False
    _sort_neighbours(grid, sources, scale, count, near)
    points = near.points
    if not sources.is_ordered:
        for i in range(count):
            points[4, i] *= _presence(sources, centres.atoms[index], near.atoms[i], points[3, i])
    if sources.weighting.function != FLAT or sources.weighting.w0 >= 0:
        for i in range(count):
            points[4, i] *= weigh(sources.weighting, points[3, i])
    slot = slot_start = 0
    for first in range(0, count, GROUP):
        size = min(GROUP, count - first)
        solid_harmonics(expansion.recurrence, points, first, size, near.harmonics, GROUP)
        squares = points[3][first : first + size]
        evaluate_gaussians(expansion.gaussians, squares, near.rests, near.table_rows, near.radials)
        done = 0
        while done < size:
            while ends[slot] <= first + done:
                slot, slot_start = slot + 1, int(ends[slot])
            run = min(int(ends[slot]) - first, size) - done
            multiply(
                expansion.primitive_tiles,
                near.harmonics,
                np.intp(done),
                near.radials,
                done * len(expansion.gaussians.decays),
                primitives,
                slot * expansion.density_size,
                run,
                adds or first + done > slot_start,
            )
            done += run
    return True


@kernel(inline=True)
def _add_spectrum(
    expansion: Expansion,
    layout: Blocks,
    primitives: np.ndarray,
    n_present: int,
    spectrum: Spectrum,
    n_started: int,
) -> int:
    """Add the spectrum of the densities in `spectrum.present` to the row; count its blocks."""
    present, c, blocks, is_started, started = spectrum
    size, whole, numbers = expansion.density_size, len(layout.numbers), layout.numbers
    zero, one, tiles = np.int64(0), np.int64(1), expansion.mixing_tiles
    for i in range(n_present):
        at = present[i] * size
        multiply(tiles, primitives, at, expansion.mixing, zero, c, i * size, one, np.bool_(False))
    present[n_present] = whole
    if numbers[0, whole] >= 0:
        for j in range(0, size, LANES):
            total = load(c, j)
            for i in range(1, n_present):
                total = total + load(c, i * size + j)
            store(c, n_present * size + j, total)
    tiles = expansion.spectrum_tiles
    for i in range(n_present):
        for j in range(i, n_present + 1):
            block = numbers[present[i], present[j]]
            if block >= 0:
                at = block * expansion.block_size
                multiply(tiles, c, i * size, c, j * size, blocks, at, one, is_started[block])
                if not is_started[block]:
                    is_started[block], started[n_started] = True, block
                    n_started += 1
    return n_started


@kernel(inline=True)
def _write_row(
    expansion: Expansion, layout: Blocks, spectrum: Spectrum, n_started: int, row: np.ndarray
) -> None:
    for block in spectrum.started[:n_started]:
        symmetric = layout.pairs[block, 0] == layout.pairs[block, 1]
        entries, vectors, tail = (
            expansion.symmetric_packing if symmetric else expansion.full_packing
        )
        source, target = block * expansion.block_size, layout.starts[block]
        for column in vectors:
            store(row, target + column, load(spectrum.blocks, source + entries[column]))
        for column in range(np.uint64(tail), np.uint64(len(entries))):
            row[np.uint64(target) + column] = spectrum.blocks[np.uint64(source + entries[column])]
        spectrum.is_started[block] = False


@kernel
def write_spectra(
    expansion: Expansion,
    layout: Blocks,
    grid: Grid,
    sources: Sources,
    centres: Centres,
    near: Neighbourhood,
    primitives: np.ndarray,
    spectrum: Spectrum,
    out: np.ndarray,
) -> bool:
    """Sum the centres' spectra by row; `out` starts at the first. False if `near` is too small."""
    rows, n_started = centres.rows, np.int64(0)
    for index in range(len(rows)):
        scale = np.sqrt(centres.factors[index])  # the spectrum is quadratic in the density
        if not _expand(
            expansion, grid, sources, centres, index, scale, near, primitives, np.bool_(False)
        ):
            return False
        n_present = end = np.int64(0)
        for slot in range(len(near.ends)):
            spectrum.present[n_present] = slot
            n_present, end = n_present + (near.ends[slot] > end), np.int64(near.ends[slot])
        n_started = _add_spectrum(expansion, layout, primitives, n_present, spectrum, n_started)
        if index + 1 == len(rows) or rows[index + 1] != rows[index]:
            _write_row(expansion, layout, spectrum, n_started, out[rows[index] - rows[0]])
            n_started = np.int64(0)
    return True


@kernel
def add_densities(
    expansion: Expansion,
    grid: Grid,
    sources: Sources,
    centres: Centres,
    near: Neighbourhood,
    out: np.ndarray,
) -> bool:
    """As `write_spectra`, but add up the primitives, for a spectrum of the mean density."""
    for index in range(len(centres.rows)):
        row, factor = out[centres.rows[index] - centres.rows[0]], centres.factors[index]
        if not _expand(expansion, grid, sources, centres, index, factor, near, row, np.bool_(True)):
            return False
    return True


@kernel
def write_density_spectra(
    expansion: Expansion,
    layout: Blocks,
    densities: np.ndarray,
    is_present: np.ndarray,
    spectrum: Spectrum,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        n_present = none = np.int64(0)
        for slot in range(is_present.shape[1]):
            spectrum.present[n_present] = slot
            n_present += is_present[row, slot]
        n_started = _add_spectrum(expansion, layout, densities[row], n_present, spectrum, none)
        _write_row(expansion, layout, spectrum, n_started, out[row])
