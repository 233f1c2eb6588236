"""A convex polyhedron around the origin, cut down one plane at a time.

Vertices are homogeneous, (x, y, z, w), so that one may lie at infinity (w = 0). The plane that
bisects the way to an atom at d is held as q = 2d/|d|², and cuts a vertex off if q·x − w > 0.
Every vertex has three edges; where more faces meet, some edges have no length. Half-edge 4v + k
leaves vertex v, counter-clockwise in k, and knows its twin and the face on its left.
"""

from typing import NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.geometry.simd import LANES, TAG_BITS, largest, load, maximum, splat, tagged

N_WALLS = 4  # the first planes bound the starting tetrahedron and belong to no atom
AT_INFINITY = 1e-11  # a vertex whose w is below this, relative to its length
ONE = np.uint64(1)

# Corners of a regular tetrahedron, tilted so that crystals rarely put a face through one.
_TILT = np.linalg.qr(np.array([[0.9, 0.31, -0.23], [-0.27, 0.83, 0.41], [0.37, -0.29, 0.79]]))[0]
_CORNERS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / np.sqrt(3)
CORNERS = _CORNERS @ (_TILT * np.sign(np.linalg.det(_TILT)))
# Half-edge k of corner v leads to _AROUND[v, k]; the face on its left is opposite the third.
_AROUND = np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]])
_TWINS = np.array(
    [[4 * u + list(_AROUND[u]).index(v) for u in row] for v, row in enumerate(_AROUND)], np.uint32
)
_WALLS = np.roll(_AROUND, 1, axis=1).astype(np.uint32)


class Polyhedron(NamedTuple):
    """Scratch arrays for one cell at a time."""

    vertices: np.ndarray  # (capacity, 4); slots are never reused within a cell
    twins: np.ndarray  # by half-edge
    faces: np.ndarray  # by half-edge, the plane on its left
    depths: np.ndarray  # by vertex, how far the latest plane cut it off; not positive if kept
    unproven: np.ndarray  # the stack of vertices that a plane may yet cut off
    proven: np.ndarray
    scratch: np.ndarray  # (3, 3 × capacity): removed vertices, cut edges, links
    heads: np.ndarray  # by plane, the latest new vertex that waits for a partner on it
    sums: np.ndarray  # by plane: unit normal, distance, then the sums that `measure` keeps


def allocate(n_planes: int, n_vertices: int) -> Polyhedron:
    return Polyhedron(
        np.empty((n_vertices, 4)),
        np.empty(4 * n_vertices, np.uint32),
        np.empty(4 * n_vertices, np.uint32),
        np.empty(n_vertices),
        np.empty(n_vertices, np.uint32),
        np.empty(n_vertices, np.uint32),
        np.empty((3, 3 * n_vertices), np.uint32),
        np.zeros(n_planes, np.uint32),
        np.zeros((n_planes, 8)),
    )


@kernel(inline=True)
def start(cell: Polyhedron, size: float, cone: int) -> None:
    """Begin with a tetrahedron of circumradius `size`, or with one of four cones that fill space.

    Within a cone no edge is a whole line, so cutting edges by interpolation stays accurate.
    """
    vertices, twins, faces, depths, unproven = cell[:5]
    for v in range(4):
        # Moving corner `cone` to the origin leaves the cone that the other three span.
        scale = size if cone < 0 else 1.0 * (v != cone)
        for k in range(3):
            vertices[v, k] = scale * CORNERS[v, k]
            twins[4 * v + k], faces[4 * v + k] = _TWINS[v, k], _WALLS[v, k]
        vertices[v, 3] = 1.0 * (cone < 0 or v == cone)
        depths[v], unproven[v] = 0.0, v


@kernel(inline=True)
def deepest_plane(
    planes: np.ndarray, count: int, x: float, y: float, z: float, w: float
) -> tuple[np.uint64, float]:
    """The plane that cuts a vertex off most, and how deep; next to 0 if none does.

    Such a plane always keeps a face, so no cut is wasted and no sorting is needed. `planes` is
    padded with zeros to whole vectors.
    """
    best, p = splat(0.0), 0
    while p < count:
        depths = load(planes[0], p) * x - w + load(planes[1], p) * y + load(planes[2], p) * z
        best, p = maximum(best, tagged(depths, p)), p + LANES
    depth = np.float64(largest(best))
    return np.uint64(depth.view(np.int64) & TAG_BITS), depth


@kernel(inline=True)
def tolerance(x: float, y: float, z: float, w: float) -> float:
    """The depth below which a cut is rounding error."""
    return 1e-13 * (w + abs(x) + abs(y) + abs(z))


@kernel(inline=True)
def cut(
    cell: Polyhedron, n_vertices: int, n_unproven: int, plane: int, qx: float, qy: float, qz: float
) -> tuple[int, int]:
    """Cut with a plane. Returns the new counts of vertex slots and of unproven vertices.

    Needs room for three new vertices for each unproven one. The loops have no branches, and any
    set of removed vertices leaves a consistent surface, so rounding cannot break the topology.
    """
    vertices, twins, faces, depths, unproven, _, scratch, heads, _ = cell
    n_kept = n_removed = n_edges = np.uint64(0)
    for i in range(np.uint64(n_unproven)):
        v = unproven[i]
        x, y, z, w = vertices[v, 0], vertices[v, 1], vertices[v, 2], vertices[v, 3]
        depths[v] = excess = qx * x - w + qy * y + qz * z - 0.5 * tolerance(x, y, z, w)
        removed = excess > 0.0
        unproven[n_kept] = scratch[0, n_removed] = v
        n_removed += np.uint64(removed)
        n_kept += np.uint64(not removed)
    for i in range(n_removed):
        for k in range(3):
            edge = np.uint64(4 * scratch[0, i] + k)
            scratch[1, n_edges] = edge
            n_edges += np.uint64(depths[twins[edge] >> 2] <= 0.0)
    first = np.uint64(n_vertices)
    for i in range(n_edges):
        edge = scratch[1, i]
        back = twins[edge]
        gone, kept, new = edge >> 2, back >> 2, first + i
        x, y, z, w = vertices[kept, 0], vertices[kept, 1], vertices[kept, 2], vertices[kept, 3]
        gx, gy, gz, gw = vertices[gone, 0], vertices[gone, 1], vertices[gone, 2], vertices[gone, 3]
        inside, outside = max(w - qx * x - qy * y - qz * z, 0.0), qx * gx - gw + qy * gy + qz * gz
        share = 1.0 / (inside + outside)
        of_gone, of_kept = inside * share, outside * share
        vertices[new, 0], vertices[new, 1] = of_kept * x + of_gone * gx, of_kept * y + of_gone * gy
        vertices[new, 2], vertices[new, 3] = of_kept * z + of_gone * gz, of_kept * w + of_gone * gw
        half = np.uint64(4) * new
        left, right = faces[edge], faces[back]
        twins[half], twins[back] = back, half
        faces[half], faces[half + ONE], faces[half + ONE + ONE] = left, plane, right
        scratch[2, i], heads[right] = heads[right], i
        depths[new], unproven[n_kept + i] = 0.0, new
    for i in range(n_edges):
        half = np.uint64(4) * (first + i)
        partner = heads[faces[half]]
        heads[faces[half]] = scratch[2, partner]
        other = np.uint64(4) * (first + partner) + ONE + ONE
        twins[half + ONE], twins[other] = other, half + ONE
    return int(np.int64(first + n_edges)), int(np.int64(n_kept + n_edges))


@kernel(inline=True)
def open_face(cell: Polyhedron, plane: int, dx: float, dy: float, dz: float) -> None:
    """Prepare the sums of the face towards an atom at d."""
    sums = cell.sums
    distance = np.sqrt(dx * dx + dy * dy + dz * dz)
    inverse = 1.0 / distance
    sums[plane, 0], sums[plane, 1], sums[plane, 2] = dx * inverse, dy * inverse, dz * inverse
    sums[plane, 3], sums[plane, 4], sums[plane, 5], sums[plane, 6] = distance, 1.0, 0.0, 0.0


@kernel(inline=True)
def measure(cell: Polyhedron, n_proven: int) -> None:
    """Add the finished polyhedron to its faces' sums.

    Each half-edge spans a signed triangle with the foot of its face. Half of its solid angle is the
    phase of a complex number, so multiplying these leaves one arctangent a face.
    """
    vertices, twins, faces, _, _, proven, _, _, sums = cell
    for i in range(np.uint64(n_proven)):
        v = proven[i]
        x, y, z, w = vertices[v, 0], vertices[v, 1], vertices[v, 2], vertices[v, 3]
        length = np.sqrt(x * x + y * y + z * z) + 1e-300
        inverse = 1.0 / length
        vertices[v, 0], vertices[v, 1], vertices[v, 2] = x * inverse, y * inverse, z * inverse
        if w > AT_INFINITY * length:
            vertices[v, 3] = length / w
        else:
            vertices[v, 3] = 0.0
            for k in range(3):
                sums[faces[4 * v + k], 6] = np.inf
    for i in range(np.uint64(n_proven)):
        v = proven[i]
        ax, ay, az, a_length = vertices[v, 0], vertices[v, 1], vertices[v, 2], vertices[v, 3]
        for k in range(3):
            u, face = twins[4 * v + k] >> 2, faces[4 * v + k]
            bx, by, bz = vertices[u, 0], vertices[u, 1], vertices[u, 2]
            nx, ny, nz = sums[face, 0], sums[face, 1], sums[face, 2]
            sine = nx * (ay * bz - az * by) + ny * (az * bx - ax * bz) + nz * (ax * by - ay * bx)
            cosine = (
                1.0 + ax * bx + ay * by + az * bz + nx * (ax + bx) + ny * (ay + by) + nz * (az + bz)
            )
            real, imaginary = sums[face, 4], sums[face, 5]
            if abs(real) > 1e200:
                real, imaginary = real * 1e-200, imaginary * 1e-200
            sums[face, 4] = real * cosine - imaginary * sine
            sums[face, 5] = real * sine + imaginary * cosine
            sums[face, 6] += 0.5 * sine * a_length * vertices[u, 3]


@kernel(inline=True)
def solid_angle(cell: Polyhedron, plane: int) -> float:
    half = np.arctan2(cell.sums[plane, 5], cell.sums[plane, 4])
    return 2.0 * (half + 2.0 * np.pi if half < -0.5 * np.pi else half)
