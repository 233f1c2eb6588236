"""The bond graph of a crystal, which does not depend on the scale or the choice of its cell.

Bonds are Voronoi faces, and count by their solid angle. A mixed site gets a node for each of its
elements, so that every atom is a real one, among the average of its neighbours.
"""

from dataclasses import replace

import numpy as np

from orbifield._jit import REORDER, kernel
from orbifield.descriptors.equivalence import find_equivalent
from orbifield.descriptors.fingerprint.bond_graph import BondGraph
from orbifield.descriptors.fingerprint.chemistry import properties
from orbifield.descriptors.fingerprint.scale import cell_stretches, site_radii, site_stretches
from orbifield.descriptors.fingerprint.sites import fade, site_average, spread
from orbifield.geometry.harmonics import recurrence_table, solid_harmonics
from orbifield.geometry.simd import padded
from orbifield.geometry.voronoi import Faces
from orbifield.structures import Structures
from orbifield.structures.batch import offsets_from_sizes
from orbifield.structures.composition import number_mixes
from orbifield.structures.elements import LAST_DESCRIBED

SLIVER, WHOLE_FACE = 0.002, 0.03  # shares of the sphere, between which a face becomes a bond
SAME_SITE = 1e-3  # in signatures of order 1
EDGE_L_MAX, NODE_L_MAX = 4, 6
N_HARMONICS = EDGE_L_MAX * (EDGE_L_MAX + 2)

# The knots of the histograms, and their first columns
STRETCHES, BY_STRETCH = np.linspace(0.75, 1.65, 10), 0  # length over the sum of covalent radii
LENGTHS, BY_LENGTH = np.linspace(1.0, 4.6, 7), 10  # Å
RATIOS, BY_RATIO = np.linspace(0.85, 1.33, 7), 17  # stretch over that of the centre's short bonds
COUNTED, BY_COUNT = np.linspace(0.8, 2.0, 7), 24  # stretch again, with each bond counting as 1
WIDTHS, BY_WIDTH = np.linspace(0.1, 0.5, 5), 31  # the root of the face's share of the sphere
BY_ANGLE = 36  # the angles to the centre's other bonds, for each l
N_BOND_COLUMNS = BY_ANGLE + EDGE_L_MAX
N_NODE_COLUMNS = N_BOND_COLUMNS + 2 * NODE_L_MAX + 4

# The physical headings that explanations use, and that of each column
GROUPS = ("composition", "bond lengths", "packing", "angles")
_BOND_GROUPS = np.repeat([1, 2, 3], np.diff([0, BY_WIDTH, BY_ANGLE, N_BOND_COLUMNS]))
_NODE_GROUPS = np.concatenate([_BOND_GROUPS, [3] * 2 * NODE_L_MAX, [2, 2, 1, 2]])

_TAGS = np.sin(np.arange(LAST_DESCRIBED + 1)[:, None] ** 2 * np.array([1.0, 2.0, 3.0]))
_RECURRENCE = recurrence_table(NODE_L_MAX)


def build_bond_graph(batch: Structures, faces: Faces) -> tuple[BondGraph, np.ndarray, np.ndarray]:
    """The graph of checked crystals, the factor that each one's lengths were divided by, and the
    node of each site's main element. Those of its other elements follow that one.
    """
    radii = site_radii(batch)
    stretches = site_stretches(faces, radii)
    scales = cell_stretches(batch, stretches)
    site_scales = scales[batch.owners]
    starts = np.searchsorted(faces.centre, np.arange(len(radii) + 1))
    classes = _find_classes(batch, faces, starts, site_scales * radii)
    chosen = np.unique(classes, return_index=True)[1]

    node_classes, places = np.nonzero(batch.occupancies[chosen])
    sites = chosen[node_classes]
    numbers, occupancies = batch.elements[sites, places], batch.occupancies[sites, places]
    owners, n_faces = batch.owners[sites], np.diff(starts)[sites]
    n_edges = int(np.minimum(n_faces * (places.max() + 1), np.bincount(owners)[owners]).sum())
    shares = occupancies * np.bincount(classes)[node_classes] / batch.n_atoms[owners]
    graph = BondGraph(
        offsets_from_sizes(np.bincount(owners, minlength=len(batch))),
        np.zeros(len(sites) + 1, np.int64),
        numbers,
        shares.astype(np.float32),
        np.zeros((len(sites), N_NODE_COLUMNS), np.float32),
        np.zeros(n_edges, np.int32),
        np.zeros((n_edges, N_BOND_COLUMNS), np.float32),
        np.zeros((n_edges, N_HARMONICS), np.float32),
    )
    class_nodes, room = offsets_from_sizes(np.bincount(node_classes)), padded(int(n_faces.max()))
    _describe_nodes(
        faces,
        (starts, site_scales, stretches, radii, class_nodes[classes], class_nodes[classes + 1]),
        (sites, properties()["covalent radius"][numbers], occupancies / batch.filling[sites]),
        (_RECURRENCE, np.ones((5, room)), np.empty((NODE_L_MAX + 1) ** 2 * room)),
        (np.empty((3, room)), np.empty((NODE_L_MAX + 1) ** 2), np.full(len(sites), -1)),
        (graph.features, graph.edge_offsets, graph.steps, graph.bonds, graph.harmonics),
    )
    used = slice(graph.edge_offsets[-1])
    graph.steps, graph.bonds = graph.steps[used], graph.bonds[used]
    graph.harmonics = graph.harmonics[used]
    return graph, scales, class_nodes[classes]


def hide_groups(graph: BondGraph, kept: np.ndarray) -> BondGraph:
    """The graph with zeros for all but the `GROUPS` that each structure keeps, (n, n_groups)."""
    by_node = kept.repeat(graph.sizes, axis=0)
    by_edge = by_node.repeat(np.diff(graph.edge_offsets), axis=0)
    return replace(
        graph,
        numbers=graph.numbers * by_node[:, GROUPS.index("composition")],
        features=graph.features * by_node[:, _NODE_GROUPS],
        bonds=graph.bonds * by_edge[:, _BOND_GROUPS],
        harmonics=graph.harmonics * by_edge[:, [GROUPS.index("angles")]],
    )


def blank_graph() -> BondGraph:
    """A crystal of which all is hidden."""
    return BondGraph(
        np.arange(2),
        np.zeros(2, np.int64),
        np.zeros(1, np.int64),
        np.ones(1, np.float32),
        np.zeros((1, N_NODE_COLUMNS), np.float32),
        np.zeros(0, np.int32),
        np.zeros((0, N_BOND_COLUMNS), np.float32),
        np.zeros((0, N_HARMONICS), np.float32),
    )


def _find_classes(
    batch: Structures, faces: Faces, starts: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """Number the sets of equivalent sites, in order of their structures."""
    kinds = batch.numbers
    if batch.is_disordered.any():
        kinds = number_mixes(batch.elements, batch.occupancies)
    signatures = site_average(batch, _TAGS) * batch.filling[:, None]
    _sign_sites(faces, starts, radii, signatures, np.empty_like(signatures))
    return find_equivalent(batch.owners * (kinds.max() + 1) + kinds, signatures, SAME_SITE)


@kernel(fastmath=REORDER)
def _sign_sites(
    faces: Faces, starts: np.ndarray, radii: np.ndarray, tags: np.ndarray, spare: np.ndarray
) -> None:
    """Mix into each site's three tags its bond angles, and all that lies within four bonds."""
    _, neighbours, vectors, angles, _, distances, _ = faces
    for turn in range(4):
        for i in range(len(tags)):
            a = b = c = bent = 0.0
            for f in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                j = np.uint64(neighbours[f])
                share, close = angles[f] / (4 * np.pi), (radii[i] + radii[j]) / distances[f]
                a += share * close * (tags[j, 0] + 1.0)
                b += share * close * close * (tags[j, 1] - 1.0)
                c += share * np.sqrt(angles[f]) * tags[j, 2]
                for g in range(np.uint64(starts[i]), f if turn == 0 else np.uint64(0)):
                    x = vectors[f, 0] * vectors[g, 0] + vectors[f, 1] * vectors[g, 1]
                    x = (x + vectors[f, 2] * vectors[g, 2]) / (distances[f] * distances[g])
                    pair = 2.0 + tags[j, 0] * tags[np.uint64(neighbours[g]), 0]
                    bent += share * angles[g] * pair * x * x * x * (1.0 + 0.3 * x)
            spare[i, 0] = 0.7 * tags[i, 1] + a
            spare[i, 1] = 0.7 * tags[i, 2] + b
            spare[i, 2] = 0.7 * tags[i, 0] + c + bent
        tags, spare = spare, tags


@kernel(fastmath=REORDER)
def _describe_nodes(
    faces: Faces, by_site: tuple, by_node: tuple, angular: tuple, scratch: tuple, out: tuple
) -> None:
    _, neighbours, vectors, angles, _, distances, _ = faces
    starts, scales, stretches, mean_radii, first_nodes, end_nodes = by_site
    sites, radii, fractions = by_node
    recurrence, points, values = angular
    weights, moments, edge_to = scratch
    features, edge_offsets, steps, bonds, harmonics = out
    room, n_edges = points.shape[1], 0
    for node in range(len(sites)):
        i = sites[node]
        first, count, scale = starts[i], starts[i + 1] - starts[i], scales[i]
        cubes = 0.0
        for k in range(count):
            f = first + k
            for axis in range(3):
                points[axis, k] = vectors[f, axis] / distances[f]
            share = max(angles[f] / (4 * np.pi) - SLIVER, 0.0)
            ratio = distances[f] / (mean_radii[i] + mean_radii[neighbours[f]]) / stretches[i]
            weights[0, k], weights[1, k] = share, share / max(ratio, 0.8) ** 4
            cubes += share * (distances[f] / scale) ** 3
        solid_harmonics(recurrence, points, 0, count, values, room)
        row = features[node, N_BOND_COLUMNS:]
        _order_parameters(values, weights[0], count, moments, row)
        _order_parameters(values, weights[1], count, moments, row[NODE_L_MAX:])
        row[-4] = np.log(cubes + 1.0) - 3.0
        row[-3] = np.log((cubes + 1.0) / (2.0 * radii[node]) ** 3)
        row[-2] = 8.0 * np.log(stretches[i] / scale)
        for k in range(count):
            share, j = weights[0, k], neighbours[first + k]
            if share == 0.0:
                continue
            length, whole = distances[first + k] / scale, 1.0 - fade(share, 0.0, WHOLE_FACE)
            row[-1] += whole / 6.0
            for other in range(first_nodes[j], end_nodes[j]):
                if edge_to[other] < edge_offsets[node]:
                    edge_to[other], steps[n_edges] = n_edges, other - node
                    n_edges += 1
                edge, part = edge_to[other], fractions[other]
                stretch, weight = length / (radii[node] + radii[other]), 4.0 * share * part
                bond = bonds[edge]
                spread(bond[BY_STRETCH:], STRETCHES, stretch, weight)
                spread(bond[BY_LENGTH:], LENGTHS, length, weight)
                spread(bond[BY_RATIO:], RATIOS, stretch * scale / stretches[i], weight)
                spread(bond[BY_COUNT:], COUNTED, stretch, whole * part / 3.0)
                spread(bond[BY_WIDTH:], WIDTHS, np.sqrt(share), whole * part / 3.0)
                for degree in range(1, EDGE_L_MAX + 1):
                    overlap = 0.0
                    for m in range(np.uint64(degree**2), np.uint64((degree + 1) ** 2)):
                        value = values[np.uint64(m * room + k)]
                        overlap += value * moments[m]
                        harmonics[edge, m - 1] += 3.0 * part * weights[1, k] * value
                    bond[BY_ANGLE + degree - 1] += 3.0 * weight * overlap
        edge_offsets[node + 1] = n_edges
        for edge in range(edge_offsets[node], n_edges):
            for column in range(N_BOND_COLUMNS):
                features[node, column] += bonds[edge, column]


@kernel(fastmath=REORDER)
def _order_parameters(
    values: np.ndarray, weights: np.ndarray, count: int, moments: np.ndarray, out: np.ndarray
) -> None:
    """Write the weighted sum of each harmonic to `moments`, and its size for each l to `out`."""
    for degree in range(1, NODE_L_MAX + 1):
        power = 0.0
        for m in range(degree**2, (degree + 1) ** 2):
            total = 0.0
            for k in range(count):
                total += weights[np.uint64(k)] * values[np.uint64(m * len(weights) + k)]
            moments[m] = total
            power += total * total
        out[degree - 1] = 4.0 * np.sqrt(power + 1e-3)  # the floor keeps the root smooth at zero
