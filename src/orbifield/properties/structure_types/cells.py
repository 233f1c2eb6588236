"""Build the cells of matches: the type's free parameters for these elements, then its sites."""

from typing import NamedTuple

import numpy as np

from orbifield.properties.structure_types.hosts import Hosts
from orbifield.properties.structure_types.library import TypeLibrary, element_traits
from orbifield.properties.structure_types.search import Matches
from orbifield.structures import Structures
from orbifield.structures.batch import join_ranges, offsets_from_sizes
from orbifield.structures.building import assemble

METRIC_TERMS = np.array([[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]])
METRIC_LAYOUT = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])
SITE_VOLUME = 18.0  # Å³, until a network says better


class Built(NamedTuple):
    cells: Structures
    changes: np.ndarray  # (n, 2, n_traits) from the likest family: the mean, and the spread


def build_cells(library: TypeLibrary, hosts: Hosts, matches: Matches) -> Built:
    types, own = library.types, library.orderings.types[matches.orderings]
    sizes, n_roles = np.diff(types.site_offsets)[own], np.diff(types.role_offsets)[own]
    sites, owners = join_ranges(types.site_offsets[own], sizes), np.arange(len(own)).repeat(sizes)
    slots = library.orderings.slots[
        join_ranges(library.orderings.site_offsets[matches.orderings], sizes)
    ]
    fillers = matches.hosts[owners], matches.orders[owners, slots]

    traits = np.einsum("hsk,hskt->hst", hosts.shares, element_traits()[hosts.elements])[fillers]
    roles, starts = types.roles[sites], offsets_from_sizes(sizes)[:-1]
    family_roles = library.families.role_offsets[matches.families][owners] + roles
    changes = traits - library.role_traits[family_roles]
    mean = np.add.reduceat(changes, starts) / sizes[:, None]
    spread = np.sqrt(np.add.reduceat((changes - mean[owners]) ** 2, starts) / sizes[:, None])

    own_roles = offsets_from_sizes(n_roles)[owners] + roles
    slopes = types.slopes[types.role_offsets[own][owners] + roles]
    terms = np.einsum("st,stm->sm", changes, slopes) / np.bincount(own_roles)[own_roles, None]
    amplitudes = library.families.amplitudes[matches.families] + np.add.reduceat(terms, starts)
    amplitudes = amplitudes.clip(types.limits[own, 0], types.limits[own, 1])
    amplitudes = np.column_stack([np.ones(len(own)), amplitudes])

    metrics = np.einsum("nm,nmk->nk", amplitudes, types.metrics[own])
    cells = cells_from(np.einsum("njk,nk->nj", types.projectors[types.lattices[own]], metrics))
    cells *= np.cbrt(SITE_VOLUME * sizes / np.linalg.det(cells))[:, None, None]
    modes = types.points[types.orbit_offsets[own][owners] + types.orbits[sites]]
    points = np.einsum("sm,smk->sk", amplitudes[owners], modes)
    fractions = fractions_from(types.expressions[types.wyckoffs[sites]], points)
    built = assemble(
        sizes,
        hosts.elements[fillers],
        np.einsum("si,sij->sj", fractions, cells[owners]),
        cells,
        np.ones((len(own), 3), bool),
        occupancies=hosts.occupancies[fillers],
    )
    return Built(built, np.stack([mean, spread], axis=1))


def cells_from(metrics: np.ndarray) -> np.ndarray:
    """Right-handed, with a along x and b in the xy plane."""
    return np.linalg.cholesky(metrics[:, METRIC_LAYOUT])


def fractions_from(expressions: np.ndarray, points: np.ndarray) -> np.ndarray:
    fractions = np.einsum("sij,sj->si", expressions[:, :, :3], points) + expressions[:, :, 3]
    return fractions - np.floor(fractions + 1e-6)  # a rounded 0 stays on its side of the cell
