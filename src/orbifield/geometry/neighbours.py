"""The neighbour search: atoms and their periodic images, sorted into a grid of bins."""

from typing import NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.errors import GeometryError
from orbifield.geometry.lattice import dot_rows, reduce_lattice
from orbifield.geometry.simd import LANES, at_most, load, store_chosen

MAX_IMAGES = 50_000_000  # atoms and periodic images around one cell
SLICES_PER_BIN = 4  # bins are thin along x, since a run of them is read in one sweep


class Grid(NamedTuple):
    """For each structure of a batch, every atom and image within `reach` of its reduced cell."""

    wrapped: np.ndarray  # (n_sites, 3) the sites, moved into the reduced cell
    bases: np.ndarray  # (n, 3, 3) see `reduce_lattice`
    duals: np.ndarray  # (n, 3, 3)
    ranks: np.ndarray  # (n,) the number of periodic directions
    frames: np.ndarray  # (n, 6) the corner of the bins, then bins per Å along x, y and z
    shapes: np.ndarray  # (n, 4) bins along x, y and z, then the structure's first bin
    starts: np.ndarray  # (n_bins + 1,) uint32, each bin's first point
    points: np.ndarray  # (3, n_points + LANES)
    sites: np.ndarray  # (n_points,) uint32, the site in the batch that a point is an image of


def build_grid(
    positions: np.ndarray,
    cells: np.ndarray,
    pbc: np.ndarray,
    offsets: np.ndarray,
    reach: float | np.ndarray,
    width: float | np.ndarray | None = None,
) -> Grid:
    """Prepare searches out to `reach`, in bins of `width`: each one number, or one a structure."""
    n = len(cells)
    reaches, widths = np.empty(n), np.empty(n)
    reaches[:], widths[:] = reach, reach if width is None else width
    wrapped, fractions = np.empty(positions.shape), np.empty(positions.shape)
    bases, duals, margins = np.empty((n, 3, 3)), np.empty((n, 3, 3)), np.zeros((n, 3))
    ranks = np.empty(n, np.int64)
    index, total, largest = _wrap_and_count(
        positions, cells, pbc, offsets, reaches, wrapped, fractions, bases, duals, ranks, margins
    )
    if index < n:
        raise GeometryError(
            index,
            f"its cell is so thin or dense that more than {MAX_IMAGES:,} periodic images "
            f"lie within {reaches[index]:.3g} Å of it",
        )
    frames, shapes = np.empty((n, 6)), np.empty((n, 4), np.int64)
    starts = np.zeros(2 * total + n + 2, np.uint32)
    points, sites = np.empty((3, total + LANES)), np.empty(total, np.uint32)
    grid = Grid(wrapped, bases, duals, ranks, frames, shapes, starts, points, sites)
    images, labels = np.empty((largest, 3)), np.empty((largest, 2), np.uint32)
    _fill(grid, offsets, fractions, margins, widths, images, labels)
    return grid


@kernel(inline=True)
def find_near(
    grid: Grid, structure: int, x: float, y: float, z: float, radius: float, near: np.ndarray
) -> int:
    """List the grid's points within `radius` (at most its reach) of a point in the reduced cell.

    An atom at the point itself is among them. Returns the count, or -1 if `near` may be too small.
    """
    frames, shapes, starts, points, _ = grid[4:]
    frame, shape = frames[structure], shapes[structure]
    x_first, x_end = _bin_range(x, radius, frame[0], frame[3], shape[0])
    y_first, y_end = _bin_range(y, radius, frame[1], frame[4], shape[1])
    z_first, z_end = _bin_range(z, radius, frame[2], frame[5], shape[2])
    count = 0
    for k in range(z_first, z_end):
        for j in range(y_first, y_end):
            row = shape[3] + (k * shape[1] + j) * shape[0]
            at = int(np.int64(starts[np.uint64(row + x_first)]))
            end = int(np.int64(starts[np.uint64(row + x_end)]))
            if count + end - at + LANES > len(near):
                return -1
            while at < end:
                dx, dy = load(points[0], at) - x, load(points[1], at) - y
                dz = load(points[2], at) - z
                within = at_most(dx * dx + dy * dy + dz * dz, radius * radius)
                count += store_chosen(near, count, within & ((1 << min(end - at, LANES)) - 1), at)
                at += LANES
    return count


@kernel(inline=True)
def gather(
    grid: Grid, structure: int, site: int, radius: float, found: np.ndarray, found_sites: np.ndarray
) -> int:
    """As `find_near` around a site, but give the sites of the points.

    `found` (4, capacity) gets their offsets from the site and their squared distances.
    """
    points, sites = grid.points, grid.sites
    x, y, z = grid.wrapped[site, 0], grid.wrapped[site, 1], grid.wrapped[site, 2]
    count = find_near(grid, structure, x, y, z, radius, found_sites)
    for i in range(np.uint64(max(count, 0))):
        point = found_sites[i]
        dx, dy, dz = points[0, point] - x, points[1, point] - y, points[2, point] - z
        found[0, i], found[1, i], found[2, i] = dx, dy, dz
        found[3, i], found_sites[i] = dx * dx + dy * dy + dz * dz, sites[point]
    return count


@kernel(inline=True)
def wrap_point(
    basis: np.ndarray, dual: np.ndarray, rank: int, point: np.ndarray, wrapped: np.ndarray
) -> None:
    """Move a point into the reduced cell."""
    x, y, z = point[0], point[1], point[2]
    for k in range(3):
        shift = np.floor(dual[k, 0] * x + dual[k, 1] * y + dual[k, 2] * z) if k < rank else 0.0
        x, y, z = x - shift * basis[k, 0], y - shift * basis[k, 1], z - shift * basis[k, 2]
    wrapped[0], wrapped[1], wrapped[2] = x, y, z


@kernel(inline=True)
def _bin_range(
    centre: float, radius: float, corner: float, density: float, bins: int
) -> tuple[int, int]:
    first = min(max((centre - radius - corner) * density - 1e-9, 0.0), float(bins))
    end = min(max((centre + radius - corner) * density + 1.000000001, 0.0), float(bins))
    return int(first), int(end)


@kernel(inline=True)
def _shift_range(fraction: float, margin: float) -> tuple[float, float]:
    """The lattice shifts that leave a point within `margin` of the cell, as first and end."""
    if margin == 0.0:  # an open direction
        return 0.0, 1.0
    return np.ceil(-margin - fraction), np.floor(1.0 + margin - fraction) + 1.0


@kernel
def _wrap_and_count(
    positions: np.ndarray,
    cells: np.ndarray,
    pbc: np.ndarray,
    offsets: np.ndarray,
    reaches: np.ndarray,
    wrapped: np.ndarray,
    fractions: np.ndarray,
    bases: np.ndarray,
    duals: np.ndarray,
    ranks: np.ndarray,
    margins: np.ndarray,
) -> tuple[int, int, int]:
    """Returns how many structures are within the limit, all their points, and the most in one."""
    total = largest = 0
    for s in range(len(cells)):
        basis, dual, count = bases[s], duals[s], 0.0
        rank = ranks[s] = reduce_lattice(cells[s], pbc[s], basis, dual)
        for k in range(rank):
            margins[s, k] = reaches[s] * np.sqrt(dot_rows(dual, k, dual, k)) + 1e-9
        for site in range(offsets[s], offsets[s + 1]):
            wrap_point(basis, dual, rank, positions[site], wrapped[site])
            images = 1.0
            for k in range(3):
                fractions[site, k] = dot_rows(dual, k, wrapped, site)
                first, end = _shift_range(fractions[site, k], margins[s, k])
                images *= end - first
            count += images
        if not count <= MAX_IMAGES:
            return s, total, largest
        total, largest = total + int(count), max(largest, int(count))
    return len(cells), total, largest


@kernel
def _fill(
    grid: Grid,
    offsets: np.ndarray,
    fractions: np.ndarray,
    margins: np.ndarray,
    widths: np.ndarray,
    images: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Make each structure's images, then sort them into bins by counting."""
    wrapped, bases, _, _, frames, shapes, starts, points, sites = grid
    first_bin = 0
    for s in range(len(bases)):
        count = _make_images(
            wrapped, fractions, bases[s], margins[s], offsets[s], offsets[s + 1], images, labels
        )
        n_bins = _lay_out_bins(images, count, widths[s], frames[s], shapes[s])
        shapes[s, 3] = first_bin
        x0, y0, z0, fx, fy, fz = frames[s]
        nx, ny = shapes[s, 0], shapes[s, 1]
        # Counts go two places up: after the running sum and the scatter, they are bin starts.
        starts[first_bin + 1] = starts[first_bin]
        for i in range(np.uint64(count)):
            row = int((images[i, 2] - z0) * fz) * ny + int((images[i, 1] - y0) * fy)
            labels[i, 1] = first_bin + 1 + row * nx + int((images[i, 0] - x0) * fx)
            starts[labels[i, 1] + 1] += 1
        total = starts[first_bin]
        for b in range(np.uint64(first_bin + 2), np.uint64(first_bin + n_bins + 2)):
            total += starts[b]
            starts[b] = total
        for i in range(np.uint64(count)):
            slot = starts[labels[i, 1]]
            starts[labels[i, 1]] = slot + 1
            points[0, slot], points[1, slot], points[2, slot] = (
                images[i, 0],
                images[i, 1],
                images[i, 2],
            )
            sites[slot] = labels[i, 0]
        first_bin += n_bins


@kernel(inline=True)
def _make_images(
    wrapped: np.ndarray,
    fractions: np.ndarray,
    basis: np.ndarray,
    margin: np.ndarray,
    first_site: int,
    end_site: int,
    images: np.ndarray,
    labels: np.ndarray,
) -> int:
    count = np.uint64(0)
    for site in range(first_site, end_site):
        i_first, i_end = _shift_range(fractions[site, 0], margin[0])
        j_first, j_end = _shift_range(fractions[site, 1], margin[1])
        k_first, k_end = _shift_range(fractions[site, 2], margin[2])
        for k in range(int(k_first), int(k_end)):
            for j in range(int(j_first), int(j_end)):
                x = wrapped[site, 0] + k * basis[2, 0] + j * basis[1, 0]
                y = wrapped[site, 1] + k * basis[2, 1] + j * basis[1, 1]
                z = wrapped[site, 2] + k * basis[2, 2] + j * basis[1, 2]
                i = i_first
                while i < i_end:  # a counted loop would be unrolled, to no gain
                    images[count, 0] = x + i * basis[0, 0]
                    images[count, 1] = y + i * basis[0, 1]
                    images[count, 2] = z + i * basis[0, 2]
                    labels[count, 0] = site
                    i, count = i + 1.0, count + np.uint64(1)
    return int(np.int64(count))


@kernel(inline=True)
def _lay_out_bins(
    images: np.ndarray, count: int, width: float, frame: np.ndarray, shape: np.ndarray
) -> int:
    """Cover the points with at most two bins each, so that vacuum costs no memory."""
    x0 = y0 = z0 = np.inf
    x1 = y1 = z1 = -np.inf
    for i in range(np.uint64(count)):
        x0, y0, z0 = min(x0, images[i, 0]), min(y0, images[i, 1]), min(z0, images[i, 2])
        x1, y1, z1 = max(x1, images[i, 0]), max(y1, images[i, 1]), max(z1, images[i, 2])
    if count == 0:
        x0 = y0 = z0 = x1 = y1 = z1 = 0.0
    density = 1.0 / width
    while True:
        nx = np.floor((x1 - x0) * (density * SLICES_PER_BIN)) + 1.0
        ny, nz = np.floor((y1 - y0) * density) + 1.0, np.floor((z1 - z0) * density) + 1.0
        if nx * ny * nz <= 2 * count + 1:
            break
        density /= max(1.25, (nx * ny * nz / (2 * count + 1)) ** (1 / 3))
    frame[0], frame[1], frame[2] = x0, y0, z0
    frame[3], frame[4], frame[5] = density * SLICES_PER_BIN, density, density
    shape[0], shape[1], shape[2] = nx, ny, nz
    return int(nx * ny * nz)


class Pairs(NamedTuple):
    """Each pair of neighbours, in both directions and in order of centre."""

    centre: np.ndarray  # (n_pairs,) site in the batch
    neighbour: np.ndarray  # (n_pairs,)
    vector: np.ndarray  # (n_pairs, 3) from the centre to the neighbour's image


def find_pairs(
    positions: np.ndarray, cells: np.ndarray, pbc: np.ndarray, offsets: np.ndarray, radius: float
) -> Pairs:
    """All pairs within `radius`. An atom pairs with its own images, but not with itself."""
    grid = build_grid(positions, cells, pbc, offsets, radius, max(radius, 2.0))
    capacity, buffer = 64, 256
    while True:
        pairs = Pairs(
            np.empty(capacity, np.int64), np.empty(capacity, np.int64), np.empty((capacity, 3))
        )
        count = _list_pairs(
            grid, offsets, float(radius), np.empty((4, buffer)), np.empty(buffer, np.uint32), pairs
        )
        if count < 0:
            buffer *= 8
        elif count > capacity:
            capacity = count
        else:
            return Pairs(*(column[:count] for column in pairs))


@kernel
def _list_pairs(
    grid: Grid,
    offsets: np.ndarray,
    radius: float,
    found: np.ndarray,
    found_sites: np.ndarray,
    pairs: Pairs,
) -> int:
    """Write as many pairs as fit, and count them all."""
    centres, neighbours, vectors = pairs
    count = 0
    for s in range(len(offsets) - 1):
        for site in range(offsets[s], offsets[s + 1]):
            n_found = gather(grid, s, site, radius, found, found_sites)
            if n_found < 0:
                return -1
            for i in range(n_found):
                if found_sites[i] != site or found[3, i] > 0.0:
                    if count < len(centres):
                        centres[count], neighbours[count] = site, found_sites[i]
                        for c in range(3):
                            vectors[count, c] = found[c, i]
                    count += 1
    return count
