"""Exact Voronoi faces, with no cutoff.

A cell starts as a tetrahedron. For each vertex in turn, a scan of about 40 near atoms finds the
plane that cuts deepest. That plane always keeps a face, so nothing is sorted and few cuts are
wasted. An open cell is built exactly, in four cones.

A cell is complete when each of its vertices is proven: no atom is nearer to it than the centre.
The atoms within a few Å settle that for the vertices close to the centre, and the box tree, which
holds every atom and image, for the rest.
"""

from typing import NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield._threads import kept_by_thread
from orbifield.errors import GeometryError
from orbifield.geometry.box_tree import BoxTree, build_box_tree, find_intruder
from orbifield.geometry.lattice import cell_volume
from orbifield.geometry.neighbours import Grid, build_grid, gather
from orbifield.geometry.polyhedron import (
    N_WALLS,
    Polyhedron,
    allocate,
    cut,
    deepest_plane,
    measure,
    open_face,
    solid_angle,
    start,
    tolerance,
)
from orbifield.geometry.simd import LANES, TAG_BITS

SMALLEST_FACE = 1e-11  # sr; a smaller face is rounding error at a degenerate vertex
NEAR_ATOMS = 40  # how many atoms the first search aims for; it affects speed alone
MAX_NEAR_RADIUS = 5.5  # Å, since vacuum makes a cell look emptier than it is
USUAL_VOLUME = 16.0  # Å³ an atom, where the cell does not tell
SMALL_MOLECULE = 48  # up to this size, all atoms are searched at once
CLOSED_SIZE = 96.0  # Å; a cell that does not fit a tetrahedron of this radius is built in cones
MAX_SHARED_OCCUPANCY = 1.3  # of two alternatives: as much as one site may hold
FIRST_CAPACITY = 400  # planes; not a power of two, whose rows would evict each other


class Faces(NamedTuple):
    """Voronoi faces, in order of their centre. Sites are numbered through the whole batch."""

    centre: np.ndarray
    neighbour: np.ndarray
    vector: np.ndarray  # (n_faces, 3) from the centre to the neighbour's image, in Å
    solid_angle: np.ndarray  # in sr
    area: np.ndarray  # in Å²; infinite for an open face
    distance: np.ndarray  # the length of `vector`
    weight: np.ndarray  # the solid angle over the largest at that centre


class Sites(NamedTuple):
    """Which sites can be each other's neighbours."""

    present: np.ndarray  # absent sites have cells, but are nobody's neighbour
    filling: np.ndarray  # two sites whose fillings add up to 1 or less...
    cores: np.ndarray  # ...and whose cores (radii) overlap do not see each other; empty if none do


class Tessellator:
    """The searches for a batch, built once and then shared by threads."""

    def __init__(
        self,
        positions: np.ndarray,
        cells: np.ndarray,
        pbc: np.ndarray,
        offsets: np.ndarray,
        least_radius: float = 0.0,
    ) -> None:
        self.offsets, self.radii = offsets, np.empty(len(cells))
        _choose_radii(cells, pbc, offsets, least_radius, self.radii)
        self.grid = build_grid(positions, cells, pbc, offsets, self.radii)
        self.tree = build_box_tree(*self.grid[:4], offsets)

    def faces(self, centres: np.ndarray, sites: Sites) -> Faces:
        """The faces of the given sites, which come in rising order."""
        owners = self.offsets.searchsorted(centres, "right") - 1
        n_planes, done, parts = FIRST_CAPACITY, 0, []
        while True:
            room = 20 * (len(centres) - done) + n_planes
            out = Faces(
                np.empty(room, np.int64),
                np.empty(room, np.int64),
                np.empty((room, 3)),
                *[np.empty(room) for _ in range(4)],
            )
            n_done, n_faces, crowded = _tessellate(
                self.grid,
                self.tree,
                self.offsets,
                self.radii,
                sites,
                centres[done:],
                owners[done:],
                *_scratch(n_planes),
                out,
            )
            parts.append(Faces(*[column[:n_faces] for column in out]))
            done += n_done
            if done == len(centres):
                return join_faces(parts)
            if crowded and n_planes > TAG_BITS:
                cause = "one of its sites has over a million neighbours"
                raise GeometryError(int(owners[done]), cause)
            n_planes = min(4 * n_planes, TAG_BITS + 1) if crowded else n_planes


def join_faces(parts: list[Faces]) -> Faces:
    return parts[0] if len(parts) == 1 else Faces(*map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _choose_radii(
    cells: np.ndarray, pbc: np.ndarray, offsets: np.ndarray, least: float, radii: np.ndarray
) -> None:
    """How far the first search of each structure reaches."""
    for s in range(len(cells)):
        size, rank = offsets[s + 1] - offsets[s], pbc[s, 0] + pbc[s, 1] + pbc[s, 2]
        volume = cell_volume(cells[s]) / size if rank == 3 else USUAL_VOLUME
        radius = min(max((NEAR_ATOMS * 0.75 / np.pi * volume) ** (1 / 3), least), MAX_NEAR_RADIUS)
        radii[s] = 1e30 if rank == 0 and size <= SMALL_MOLECULE else radius


class _Atoms(NamedTuple):
    """Scratch arrays for the atoms around one centre. Atom i has plane N_WALLS + i."""

    offsets: np.ndarray  # (4, capacity) from the centre, then the squared distance
    sites: np.ndarray
    planes: np.ndarray  # (3, capacity)
    used: np.ndarray  # the planes that have cut
    stack: np.ndarray


@kept_by_thread
def _scratch(n_planes: int) -> tuple[_Atoms, Polyhedron]:
    atoms = _Atoms(
        np.empty((4, n_planes)),
        np.empty(n_planes, np.uint32),
        np.zeros((3, n_planes)),
        np.empty(n_planes, np.uint32),
        np.empty(256, np.uint32),
    )
    return atoms, allocate(n_planes, 4 * n_planes)


@kernel
def _tessellate(
    grid: Grid,
    tree: BoxTree,
    offsets: np.ndarray,
    radii: np.ndarray,
    sites: Sites,
    centres: np.ndarray,
    owners: np.ndarray,
    atoms: _Atoms,
    cell: Polyhedron,
    out: Faces,
) -> tuple[int, np.int64, bool]:
    """Returns how many centres and faces are done, and whether the scratch arrays ran out."""
    vertices, _, faces, _, unproven, proven, _, _, sums = cell
    found, found_sites, planes, used, stack = atoms
    lattice = (grid.wrapped, grid.bases, grid.duals)
    n_faces = np.int64(0)
    for index in range(len(centres)):
        centre, s = centres[index], owners[index]
        radius = radii[s]
        n_atoms = gather(grid, s, centre, radius, found, found_sites)
        if n_atoms < 0 or n_atoms + N_WALLS + LANES > len(used):
            return index, n_faces, True
        # Without its own images, an absent site above a slab would face every atom of the surface.
        always = centre if grid.ranks[s] < 3 else -1
        n_planes = _make_planes(atoms, n_atoms, sites, centre, always)
        cone = 0 if radius > MAX_NEAR_RADIUS else -1
        n_used = np.int64(0)
        while cone < 4:
            start(cell, CLOSED_SIZE, cone)
            for i in range(np.uint64(n_used)):
                p = np.uint64(used[i])
                for c in range(3):
                    planes[c, p] = 2.0 * sums[p, c] / sums[p, 3]
            n_vertices = n_unproven = np.int64(4)
            n_proven, bounded = np.int64(0), True
            while n_unproven and bounded:
                v = unproven[np.uint64(n_unproven - 1)]
                x, y, z, w = vertices[v, 0], vertices[v, 1], vertices[v, 2], vertices[v, 3]
                least = tolerance(x, y, z, w)
                p, depth = deepest_plane(planes, n_planes, x, y, z, w)
                if (
                    depth <= least
                    and 4.0 * (x * x + y * y + z * z) > (radius * w) ** 2
                    and radius <= MAX_NEAR_RADIUS
                ):
                    site, dx, dy, dz = find_intruder(
                        tree,
                        lattice,
                        s,
                        2 * offsets[s],
                        centre,
                        (x, y, z, w),
                        0.999 * radius**2,
                        least,
                        sites.present,
                        always,
                        stack,
                    )
                    if site >= 0 and not _is_known(atoms, n_planes - N_WALLS, site, dx, dy, dz):
                        scale = 2.0 / (dx * dx + dy * dy + dz * dz)
                        depth = scale * (dx * x + dy * y + dz * z) - w
                    if depth > least:
                        if n_planes + 2 * LANES > len(used):
                            return index, n_faces, True
                        p, atom = np.uint64(n_planes), n_planes - N_WALLS
                        found[0, atom], found[1, atom], found[2, atom] = dx, dy, dz
                        found[3, atom], found_sites[atom] = 1.0, site
                        planes[0, p], planes[1, p], planes[2, p] = (
                            scale * dx,
                            scale * dy,
                            scale * dz,
                        )
                        n_planes += 1
                        _pad(planes, n_planes)
                if depth > least:
                    if n_vertices + 3 * n_unproven > len(vertices):
                        return index, n_faces, True
                    atom = np.int64(p) - N_WALLS
                    if found[3, atom] > 0.0:  # the squared distance has served, and now marks use
                        open_face(cell, p, found[0, atom], found[1, atom], found[2, atom])
                        found[3, atom], used[n_used] = 0.0, p
                        n_used += 1
                    n_vertices, n_unproven = cut(
                        cell, n_vertices, n_unproven, p, planes[0, p], planes[1, p], planes[2, p]
                    )
                    # A plane cuts once, so the loop ends whatever rounding does.
                    planes[0, p] = planes[1, p] = planes[2, p] = 0.0
                else:
                    proven[np.uint64(n_proven)] = v
                    n_proven, n_unproven = n_proven + 1, n_unproven - 1
                    bounded = (
                        cone >= 0
                        or min(faces[4 * v], faces[4 * v + 1], faces[4 * v + 2]) >= N_WALLS
                    )
            if bounded:
                measure(cell, n_proven)
            cone = 4 if cone < 0 and bounded else cone + 1
        if n_faces + n_used > len(out.centre):
            return index, n_faces, False
        n_faces = _write_faces(out, n_faces, centre, atoms, n_used, cell)
    return len(centres), n_faces, False


@kernel(inline=True)
def _make_planes(atoms: _Atoms, n_atoms: int, sites: Sites, centre: int, always: int) -> int:
    """Give each atom its plane; that of the centre itself, or of an absent atom, cuts nothing."""
    found, found_sites, planes, _, _ = atoms
    present, filling, cores = sites
    if len(cores):
        for i in range(np.uint64(n_atoms)):
            site = found_sites[i]
            if not (present[site] or site == always) or (
                filling[site] + filling[centre] <= MAX_SHARED_OCCUPANCY
                and found[3, i] < (cores[site] + cores[centre]) ** 2
            ):
                found[3, i] = 0.0
    for i in range(np.uint64(n_atoms)):
        scale = 2.0 / found[3, i] if found[3, i] > 0.0 else 0.0
        p = i + np.uint64(N_WALLS)
        planes[0, p], planes[1, p], planes[2, p] = (
            scale * found[0, i],
            scale * found[1, i],
            scale * found[2, i],
        )
    _pad(planes, N_WALLS + n_atoms)
    return N_WALLS + n_atoms


@kernel(inline=True)
def _is_known(atoms: _Atoms, n_atoms: int, site: int, dx: float, dy: float, dz: float) -> bool:
    found, found_sites = atoms.offsets, atoms.sites
    known = False
    for i in range(np.uint64(n_atoms)):
        apart = abs(found[0, i] - dx) + abs(found[1, i] - dy) + abs(found[2, i] - dz)
        known |= found_sites[i] == site and apart < 1e-3
    return known


@kernel(inline=True)
def _pad(planes: np.ndarray, n_planes: int) -> None:
    for i in range(LANES):
        p = np.uint64(n_planes + i)
        planes[0, p] = planes[1, p] = planes[2, p] = 0.0


@kernel(inline=True)
def _write_faces(
    out: Faces, n_faces: int, centre: int, atoms: _Atoms, n_used: int, cell: Polyhedron
) -> int:
    centres, neighbours, vectors, angles, areas, distances, weights = out
    found, found_sites, _, used, _ = atoms
    sums = cell.sums
    f, largest = np.uint64(n_faces), 0.0
    for i in range(np.uint64(n_used)):
        p = used[i]
        atom = np.uint64(p - N_WALLS)
        angle = solid_angle(cell, p)
        largest = max(largest, angle)
        centres[f], neighbours[f] = centre, found_sites[atom]
        vectors[f, 0], vectors[f, 1], vectors[f, 2] = found[0, atom], found[1, atom], found[2, atom]
        angles[f], areas[f], distances[f] = angle, sums[p, 6], sums[p, 3]
        f += np.uint64(angle > SMALLEST_FACE)
    for g in range(np.uint64(n_faces), f):
        weights[g] = angles[g] / largest
    return int(np.int64(f))
