"""Compact supercells, and how their sites stand to each other."""

from typing import NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.descriptors.equivalence import find_equivalent
from orbifield.descriptors.voronoi.vacancies import core_radii
from orbifield.geometry.lattice import dot_rows, reduce_lattice
from orbifield.geometry.neighbours import find_pairs
from orbifield.geometry.voronoi import MAX_SHARED_OCCUPANCY
from orbifield.structures import Structures
from orbifield.structures.batch import FULL, join_ranges, offsets_from_sizes

# Distances are taken as if each site had this volume, so that the cell's scale does not matter.
SITE_VOLUME, REACH, N_SHELLS = 15.0, 5.0, 23
SAME_SITE = 4e-3  # in signatures of order 1
CLOSEST_HYDROGENS = 1.3  # Å, as between the two places for the proton of a hydrogen bond


class Links(NamedTuple):
    """For each site, a list of others."""

    offsets: np.ndarray
    others: np.ndarray

    @classmethod
    def of(cls, centres: np.ndarray, others: np.ndarray, n_sites: int) -> "Links":
        return cls(offsets_from_sizes(np.bincount(centres, minlength=n_sites)), others)


def repeat_cells(batch: Structures, least_sites: int) -> tuple[Structures, np.ndarray]:
    """Supercells of at least so many sites, and the site that each of theirs is a copy of."""
    bases, repeats = np.zeros((len(batch), 3, 3)), np.ones((len(batch), 3), np.int64)
    _choose_repeats(
        batch.cells, batch.pbc, least_sites / batch.sizes, bases, repeats, np.empty((3, 3))
    )
    copies = repeats.prod(axis=1)[batch.owners]
    parents = np.arange(len(copies)).repeat(copies)
    owners, copy = batch.owners[parents], join_ranges(np.zeros_like(copies), copies)
    steps = copy[:, None] // (repeats.cumprod(axis=1) // repeats)[owners] % repeats[owners]
    supercells = Structures(
        offsets_from_sizes(batch.sizes * repeats.prod(axis=1)),
        batch.species[parents],
        batch.occupancies[parents],
        batch.positions[parents] + np.einsum("si,sij->sj", steps, bases[owners]),
        bases * repeats[:, :, None],
        np.arange(3) < batch.pbc.sum(axis=1)[:, None],
        batch.ids,
        batch.sources,
        batch.info,
    )
    return supercells, parents


def find_shells(batch: Structures, mixes: np.ndarray) -> tuple[Links, np.ndarray, np.ndarray]:
    """Each site's neighbours, the shell that each lies in, and a number for equivalent sites."""
    scales = np.nan_to_num(np.cbrt(SITE_VOLUME * batch.sizes / batch.volumes), nan=1.0).clip(0.6)
    positions = batch.positions * scales[batch.owners, None]
    cells = batch.cells * scales[:, None, None]
    centres, others, vectors = find_pairs(positions, cells, batch.pbc, batch.offsets, REACH)
    distances = np.sqrt(np.einsum("pi,pi->p", vectors, vectors)) / REACH
    signatures = [np.sin(1.0 + (batch.occupancies * batch.elements**1.5).sum(axis=1))]
    for _ in range(3):
        heard = (1 - distances) ** 2 * (2 + np.sin(signatures[-1]))[others]
        signatures.append(np.bincount(centres, heard, len(mixes)) + signatures[0])
    return (
        Links.of(centres, others, len(mixes)),
        (distances * N_SHELLS).astype(np.int64).clip(max=N_SHELLS - 1),
        find_equivalent(mixes, np.column_stack(signatures[1:]), SAME_SITE),
    )


def find_clashes(batch: Structures) -> Links:
    """For each site, those that are too near to be filled with it."""
    has_vacancies, cores = batch.sum_sites(batch.filling < FULL) > 0, core_radii(batch)
    sites, holed = np.flatnonzero(has_vacancies[batch.owners]), batch[has_vacancies]
    if not len(sites):
        return Links.of(sites, sites, len(cores))
    reach = max(2 * cores[sites].max(), CLOSEST_HYDROGENS)
    *ends, vectors = find_pairs(holed.positions, holed.cells, holed.pbc, holed.offsets, reach)
    centres, others = sites[ends[0]], sites[ends[1]]
    are_hydrogens = (batch.numbers[centres] == 1) & (batch.numbers[others] == 1)
    limits = np.where(are_hydrogens, CLOSEST_HYDROGENS, cores[centres] + cores[others])
    clash = (np.linalg.norm(vectors, axis=1) < limits) & (centres != others)
    clash &= batch.filling[centres] + batch.filling[others] <= MAX_SHARED_OCCUPANCY
    return Links.of(centres[clash], others[clash], len(cores))


@kernel
def _choose_repeats(
    cells: np.ndarray,
    pbc: np.ndarray,
    least_copies: np.ndarray,
    bases: np.ndarray,
    repeats: np.ndarray,
    dual: np.ndarray,
) -> None:
    """Lengthen the shortest edge of the reduced cell until there are enough sites."""
    for s in range(len(cells)):
        rank, own = reduce_lattice(cells[s], pbc[s], bases[s], dual), repeats[s]
        while rank and own[0] * own[1] * own[2] < least_copies[s]:
            shortest, least = 0, np.inf
            for axis in range(rank):
                length = own[axis] ** 2 * dot_rows(bases[s], axis, bases[s], axis)
                if length < 0.999 * least:
                    shortest, least = axis, length
            own[shortest] += 1
