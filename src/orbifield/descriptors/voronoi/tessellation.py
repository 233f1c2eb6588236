"""The Voronoi faces of a batch, which every Voronoi descriptor starts from."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from orbifield._threads import cut_evenly, map_ordered
from orbifield.descriptors.checks import find_geometry_failures
from orbifield.descriptors.voronoi.vacancies import Vacancies
from orbifield.errors import GeometryError, StructureError
from orbifield.geometry.voronoi import Faces, Sites, Tessellator, join_faces
from orbifield.structures import Structures, as_structures
from orbifield.structures.batch import FULL, join_ranges
from orbifield.structures.types import StructuresLike

Result = TypeVar("Result")

SLIVER = 1e-3  # of a site's largest solid angle; coordinates rounded in a file open such faces
BLOCK_SITES = 4096  # few enough for a block's faces to stay in the cache


def voronoi(structures: StructuresLike, n_jobs: int | None = None) -> Faces:
    """The Voronoi faces of every site, as a named tuple of arrays with a row a face.

    The fields are `centre` and `neighbour` (sites, numbered through the whole batch), `vector`,
    `solid_angle`, `area`, `distance` and `weight`. A face that runs to infinity has the limit of
    its solid angle and an infinite area. Around partly empty sites, the solid angle, area and
    weight are averages over which sites are filled.
    """
    batch = as_structures(structures)
    causes = find_geometry_failures(batch)
    try:
        if not causes:
            return all_faces(batch, n_jobs)
    except GeometryError as error:
        causes = error.causes
    raise StructureError(batch.failures(causes))


def all_faces(batch: Structures, n_jobs: int | None = None) -> Faces:
    """The faces of a checked batch."""
    is_new = ~_repeat_geometry(batch)
    if is_new.all():
        return join_faces(list(map_faces(batch, lambda _, faces: faces, n_jobs)))
    distinct, originals = batch[is_new], is_new.cumsum() - 1
    try:
        found = all_faces(distinct, n_jobs)
    except GeometryError as error:
        ((index, cause),) = error.causes.items()
        raise GeometryError(int(np.flatnonzero(is_new)[index]), cause) from None
    starts = found.centre.searchsorted(distinct.offsets)
    counts = np.diff(starts)[originals]
    rows = join_ranges(starts[originals], counts)
    faces = Faces(*(column.take(rows, 0) for column in found))
    shifts = (batch.offsets[:-1] - distinct.offsets[originals]).repeat(counts)
    return faces._replace(centre=faces.centre + shifts, neighbour=faces.neighbour + shifts)


def _repeat_geometry(batch: Structures) -> np.ndarray:
    """Which structures differ from the one before only in their elements, as candidates do."""
    repeats = np.zeros(len(batch), bool)
    if len(batch) > 1:
        cells, pbc, sizes = batch.cells, batch.pbc, batch.sizes
        repeats[1:] = (cells[1:] == cells[:-1]).all((1, 2)) & (pbc[1:] == pbc[:-1]).all(1)
        repeats[1:] &= sizes[1:] == sizes[:-1]
    if repeats.any():
        before = np.arange(len(batch.positions)) - (batch.sizes * repeats)[batch.owners]
        is_odd = (batch.positions != batch.positions[before]).any(axis=1)
        is_odd |= np.minimum(batch.filling, batch.filling[before]) < FULL
        repeats &= batch.sum_sites(is_odd) == 0
    return repeats


def map_faces(
    batch: Structures,
    function: Callable[[slice, Any], Result],
    n_jobs: int | None,
    in_parts: bool = False,
) -> Iterator[Result]:
    """Call `function(sites, faces)` for consecutive blocks of a checked batch's sites, on threads.

    Only a structure larger than a block is split, and always in the same places, so that sums over
    its sites do not depend on what else is in the batch. `in_parts` serves a function that is
    linear in the faces: it gets several sets of them to add up, which saves merging those.
    """
    vacancies = Vacancies(batch) if np.count_nonzero(batch.filling < FULL) else None
    tessellator = Tessellator(
        batch.positions,
        batch.cells,
        batch.pbc,
        batch.offsets,
        vacancies.reach if vacancies else 0.0,
    )
    everyone = Sites(np.ones(len(batch.positions), bool), np.empty(0), np.empty(0))

    def run(block: slice) -> Result:
        centres = np.arange(block.start, block.stop)
        if not vacancies:
            faces = tessellator.faces(centres, everyone)
            return function(block, [faces] if in_parts else faces)
        find = vacancies.faces_by_level if in_parts else vacancies.average_faces
        return function(block, find(tessellator, centres))

    return map_ordered(run, _blocks(batch), n_jobs)


def _blocks(batch: Structures) -> list[slice]:
    offsets = batch.offsets
    if offsets[-1] <= BLOCK_SITES:
        return [slice(0, int(offsets[-1]))]
    large = batch.sizes > BLOCK_SITES
    starts_block = (np.diff(offsets[:-1] // BLOCK_SITES) > 0) | large[1:] | large[:-1]
    edges = [0, *offsets[1:-1][starts_block].tolist(), int(offsets[-1])]
    return [
        slice(first + part.start, first + part.stop)
        for first, end in pairwise(edges)
        for part in cut_evenly(end - first, 2 * BLOCK_SITES)
    ]
