"""The fingerprint of each site: its chemistry, bonds, packing and angles.

Every column changes smoothly with the positions, since a face counts by its solid angle and an
atom fades out with distance. So rounding, and the width of a vacuum, hardly matter.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from orbifield._jit import REORDER, kernel
from orbifield.descriptors.fingerprint.chemistry import blocks, properties, standard_properties
from orbifield.descriptors.fingerprint.columns import (
    CHARGE,
    FIRST_ANGLE,
    FIRST_LENGTH,
    FIRST_PROPERTY,
    FIRST_SHELL,
    FIRST_STRETCH,
    L_MAX,
    LENGTHS,
    LIKE_DISTANCE,
    N_SCALARS,
    N_SHELLS,
    SHELLS,
    SITE_POTENTIAL,
    STRETCHES,
)
from orbifield.descriptors.fingerprint.likeness import likeness, site_occupants
from orbifield.descriptors.voronoi.tessellation import map_faces
from orbifield.geometry.neighbours import Grid, build_grid, gather
from orbifield.geometry.voronoi import Faces
from orbifield.structures import Structures

FADE_START, FADE_END = 5.0, 7.0  # Å; a face across a wider gap counts as open
SHELL_RADIUS = 6.0  # Å

# A site's raw properties, the columns of `_raw_table`
RADIUS, SIZE, CHI, MASS, POTENTIAL, DENSITY, VOLUME, IN_D, IN_F = range(9)
# What a site adds to the shells around others
D_BLOCK, F_BLOCK, NET_CHARGE, FILLING = range(4)


def describe_sites(
    batch: Structures,
    out: np.ndarray,
    n_jobs: int | None,
    version: int,
    keep: Callable[[Faces], Any] = lambda _: None,
) -> list[Any]:
    """Write a row for each site of a checked batch into `out`, which starts as zeros.

    Faces come a chunk of sites at a time. Returns what `keep` takes from each chunk of them.
    """
    raw, own = site_average(batch, _raw_table()), site_average(batch, standard_properties())
    occupants = site_occupants(batch, version)

    def describe(sites: slice, faces: Faces) -> Any:
        starts = np.searchsorted(faces.centre, np.arange(sites.start, sites.stop + 1))
        scratch = np.empty((7, np.diff(starts).max(initial=1)))
        _describe_cells(sites.start, starts, faces, raw, own, occupants, scratch, out)
        return keep(faces)

    kept = list(map_faces(batch, describe, n_jobs))
    grid = build_grid(batch.positions, batch.cells, batch.pbc, batch.offsets, SHELL_RADIUS, 4.0)
    mean_charges = batch.sum_sites(out[:, CHARGE] * batch.filling) / batch.n_atoms
    charges = out[:, CHARGE] - mean_charges[batch.owners]
    sources = np.column_stack([raw[:, [IN_D, IN_F]], charges, batch.filling])
    size = 1024
    while not _describe_shells(
        grid, batch.owners, sources, occupants, np.empty((4, size)), np.empty(size, np.uint32), out
    ):
        size *= 8
    return kept


def site_average(batch: Structures, table: np.ndarray) -> np.ndarray:
    """Each site's row of a table by atomic number, averaged over the elements that share it."""
    if batch.elements.shape[1] == 1:
        return table[batch.numbers]
    return np.einsum(
        "sk,skp->sp", batch.occupancies / batch.filling[:, None], table[batch.elements]
    )


@cache
def _raw_table() -> np.ndarray:
    table = properties()
    return np.column_stack(
        [
            table["covalent radius"],
            table["single-bond radius"],
            table["electronegativity"],
            np.exp(table["log mass"]),
            table["Miedema potential"],
            table["Miedema density"],
            table["log molar volume"],
            blocks()[:, 2:],
        ]
    )


@kernel(inline=True)
def fade(distance: float, start: float, end: float) -> float:
    x = min(max((end - distance) / (end - start), 0.0), 1.0)
    return x * x * (3.0 - 2.0 * x)


@kernel(inline=True)
def spread(out: np.ndarray, knots: np.ndarray, value: float, weight: float) -> None:
    """Add a weight to a histogram with even knots, as a quadratic B-spline."""
    last = len(knots) - 1
    x = min(max((value - knots[0]) / (knots[1] - knots[0]), 0.0), float(last))
    k = int(x + 0.5)
    t = x - k
    out[np.uint64(max(k - 1, 0))] += weight * 0.5 * (0.5 - t) ** 2
    out[np.uint64(k)] += weight * (0.75 - t * t)
    out[np.uint64(min(k + 1, last))] += weight * 0.5 * (0.5 + t) ** 2


@kernel(fastmath=REORDER)
def _describe_cells(
    first_site: int,
    starts: np.ndarray,
    faces: Faces,
    raw: np.ndarray,
    own: np.ndarray,
    occupants: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Describe the sites from `first_site` on, whose `faces` begin at `starts`."""
    _, neighbours, vectors, angles, _, distances, weights = faces
    n_properties = own.shape[1]
    for site in range(len(starts) - 1):
        i = np.uint64(first_site + site)
        first, count = starts[site], starts[site + 1] - starts[site]
        enclosed = coordination = squares = volume = 0.0
        mean = mean_square = stretch_sum = stretch_square = 0.0
        valence = stiffness = d_overlap = f_overlap = charge = valence_charge = ionicity = 0.0
        attraction = repulsion = like = near_total = 0.0
        shortest, least_stretch, stiffest = FADE_END, 3.0, 0.0
        for k in range(count):
            f = np.uint64(first + k)
            j, r = np.uint64(neighbours[f]), distances[f]
            presence = fade(r, FADE_START, FADE_END)
            share = presence * angles[f] / (4 * np.pi)
            solid = min(1.0, 50.0 * share)  # 1 for any real bond, and 0 for a sliver
            stretch = r / (raw[i, RADIUS] + raw[j, RADIUS])
            contact = raw[i, SIZE] + raw[j, SIZE]
            bond = solid * np.exp(min((contact - r) / 0.37, 3.0))
            polarity = raw[j, CHI] - raw[i, CHI]
            ionic = polarity * polarity / (2.0 + polarity * polarity)
            spring = solid * (contact / r) ** 3 / r**3 * (1.0 / raw[i, MASS] + 1.0 / raw[j, MASS])
            near = share * (contact / r) ** 6
            enclosed += share
            coordination += presence * weights[f]
            squares += share * share
            volume += share * r**3
            mean, mean_square = mean + share * r, mean_square + share * r * r
            stretch_sum += share * stretch
            stretch_square += share * stretch**2
            shortest = min(shortest, r + 7.0 * (1.0 - solid))
            least_stretch = min(least_stretch, stretch + 3.0 * (1.0 - solid))
            valence += bond
            stiffness, stiffest = stiffness + spring, max(stiffest, spring)
            d_overlap += solid * raw[j, IN_D] * (contact / r) ** 10
            f_overlap += solid * raw[i, IN_F] * (contact / r) ** 12
            charge += share * polarity
            valence_charge += bond * polarity / (0.5 + abs(polarity))
            ionicity += share * ionic
            attraction += share * (raw[i, POTENTIAL] - raw[j, POTENTIAL]) ** 2
            repulsion += share * (raw[i, DENSITY] - raw[j, DENSITY]) ** 2
            like += share * likeness(occupants, i, j)
            near_total += near
            spread(out[i, FIRST_STRETCH:], STRETCHES, stretch, share)
            spread(out[i, FIRST_LENGTH:], LENGTHS, r, share)
            for c in range(3):
                scratch[c, k] = vectors[f, c] / r
            scratch[3, k], scratch[4, k], scratch[5, k] = share, near, share * polarity
        norm, near_norm = 1.0 / (enclosed + 1e-9), 1.0 / (near_total + 1e-9)
        mean, stretch_sum = mean * norm, stretch_sum * norm
        log_volume = np.log(np.pi / 6 * volume * norm + 0.1)
        scalars = (
            coordination,
            enclosed * enclosed / (squares + 1e-9),
            enclosed,
            log_volume,
            log_volume - raw[i, VOLUME],
            np.log((volume * norm + 0.1) / (shortest**3 + 0.1)),
            np.log(shortest),
            mean,
            np.sqrt(max(mean_square * norm - mean**2, 0.0) + 1e-4),
            least_stretch,
            stretch_sum,
            np.sqrt(max(stretch_square * norm - stretch_sum**2, 0.0) + 1e-4),
            np.log(valence + 0.05),
            np.log(stiffness + 1e-5),
            np.log(stiffest + 1e-5),
            np.log(d_overlap + 0.05),
            np.log(f_overlap + 0.05),
            0.0,  # the like-atom distance and the electrostatics come from the shells
            charge,
            np.arcsinh(valence_charge),
            ionicity,
            np.sqrt(attraction + 1e-2),
            np.sqrt(repulsion + 1e-3),
            0.0,
            0.0,
            like,
        )
        for c in range(N_SCALARS):
            out[i, c] = scalars[c]
        row = out[i, FIRST_PROPERTY:]
        n = np.uint64(n_properties)
        for k in range(count):
            j = np.uint64(neighbours[first + k])
            scratch[3, k] *= norm
            scratch[4, k] *= near_norm
            share, near = scratch[3, k], scratch[4, k]
            for p in range(n):
                row[n + p] += share * own[j, p]
                row[n + n + p] += near * own[j, p]
                row[n + n + n + p] += share * abs(own[j, p] - own[i, p])
        for p in range(n):
            row[p] = own[i, p]
            row[n + n + n + n + p] = own[i, p] * row[n + n + p]
        _order_parameters(scratch, count, out[i, FIRST_ANGLE:])


@kernel(fastmath=REORDER)
def _order_parameters(bonds: np.ndarray, count: int, out: np.ndarray) -> None:
    """Steinhardt's q_l for three weightings of the bonds: q_l² = Σ_jk w_j w_k P_l(cos θ_jk)."""
    for j in range(np.uint64(count)):
        for k in range(j + np.uint64(1)):
            cosine = (
                bonds[0, j] * bonds[0, k] + bonds[1, j] * bonds[1, k] + bonds[2, j] * bonds[2, k]
            )
            twice = 1.0 if j == k else 2.0
            a, b = twice * bonds[3, j] * bonds[3, k], twice * bonds[4, j] * bonds[4, k]
            c = twice * bonds[5, j] * bonds[5, k]
            before, legendre = 1.0, cosine
            for order in range(1, L_MAX + 1):
                out[order - 1] += a * legendre
                out[L_MAX + order - 1] += b * legendre
                out[2 * L_MAX + order - 1] += c * legendre
                before, legendre = (
                    legendre,
                    ((2 * order + 1) * cosine * legendre - order * before) / (order + 1),
                )
    for column in range(3 * L_MAX):
        out[column] = np.sqrt(abs(out[column]) + 1e-4)  # the floor keeps the root smooth at zero


@kernel
def _describe_shells(
    grid: Grid,
    owners: np.ndarray,
    sources: np.ndarray,
    occupants: np.ndarray,
    found: np.ndarray,
    found_sites: np.ndarray,
    out: np.ndarray,
) -> bool:
    """Look past the Voronoi neighbours. Returns False if the buffers are too small."""
    for i in range(len(out)):
        count = gather(grid, owners[i], i, SHELL_RADIUS, found, found_sites)
        if count < 0:
            return False
        for column in range(FIRST_SHELL, FIRST_PROPERTY):
            out[i, column] = 0.0
        closeness, potential = SHELL_RADIUS**-12, 0.0
        for k in range(np.uint64(count)):
            j, r = found_sites[k], np.sqrt(found[3, k])
            # Nothing within half an Å is a neighbour: it is the site itself, or an alternative.
            weight = (
                sources[j, FILLING]
                * fade(r, SHELL_RADIUS - 1.0, SHELL_RADIUS)
                * (1.0 - fade(r, 0.5, 0.9))
            )
            inverse = 1.0 / (found[3, k] + 1e-6)
            like = likeness(occupants, i, j)
            closeness += like * weight * inverse**6
            charge = sources[j, NET_CHARGE]
            potential += weight * charge * r * inverse * (1.0 - r / SHELL_RADIUS) ** 2
            amounts = (1.0, like, sources[j, D_BLOCK], sources[j, F_BLOCK], charge)
            for channel in range(len(amounts)):
                histogram = out[i, FIRST_SHELL + channel * N_SHELLS :]
                spread(histogram, SHELLS, r, amounts[channel] * weight * inverse)
        out[i, LIKE_DISTANCE] = -np.log(closeness) / 12
        out[i, SITE_POTENTIAL] = potential
        out[i, SITE_POTENTIAL + 1] = potential * sources[i, NET_CHARGE]
    return True
