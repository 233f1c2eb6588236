"""Failures that stop every descriptor, such as overlapping atoms."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from orbifield.errors import GeometryError, StructureError
from orbifield.geometry.clearance import find_suspects
from orbifield.geometry.neighbours import find_pairs
from orbifield.geometry.voronoi import MAX_SHARED_OCCUPANCY
from orbifield.structures import Structures
from orbifield.structures.acceptance import find_incomplete
from orbifield.structures.elements import LAST_DESCRIBED, SYMBOLS
from orbifield.structures.validation import find_failures

Result = TypeVar("Result")

MIN_DISTANCE = 0.25  # Å, a third of the shortest bond
MAX_HELD_SITES = 500_000  # where all of a structure's sites have a row at once, of up to 10 kB


def find_geometry_failures(structures: Structures) -> dict[int, str]:
    """Why each unusable structure fails, by index."""
    causes = find_incomplete(structures) | find_failures(structures)
    sound = structures.without(causes)
    suspects = find_suspects(sound.positions, sound.cells, sound.pbc, sound.offsets, MIN_DISTANCE)
    if len(suspects):
        indices, past_limits = _indices_without(structures, causes)[suspects], dict[int, str]()
        part = sound if len(suspects) == len(sound) else sound[suspects]
        overlaps = without_failures(_find_overlaps, part, past_limits)
        searched = np.delete(indices, list(past_limits))
        causes |= {int(indices[index]): cause for index, cause in past_limits.items()}
        causes |= {int(searched[index]): cause for index, cause in overlaps.items()}
    return causes


def without_failures(
    compute: Callable[[Structures], Result], batch: Structures, causes: dict[int, str]
) -> Result:
    """`compute` for the batch without `causes`, which gains the failures that show only then."""
    while True:
        try:
            return compute(batch.without(causes))
        except (GeometryError, StructureError) as error:
            kept = _indices_without(batch, causes)
            causes |= {int(kept[index]): cause for index, cause in error.causes.items()}


def _indices_without(batch: Structures, causes: dict[int, str]) -> np.ndarray:
    return np.delete(np.arange(len(batch)), list(causes))


def find_undescribed_elements(structures: Structures) -> dict[int, str]:
    """Structures with an element whose valence and properties are not known."""
    return {
        owner: f"site {site - structures.offsets[owner]} is of an element past Lr (Z = 103)"
        for owner, (site, _) in first_marked(structures, structures.elements > LAST_DESCRIBED)
    }


def find_large_cells(structures: Structures) -> dict[int, str]:
    """Structures too large to hold a row for each of their sites."""
    return {
        index: f"its {structures.sizes[index]:,} sites are past the limit of {MAX_HELD_SITES:,} "
        "for a model or the fingerprint"
        for index in np.flatnonzero(structures.sizes > MAX_HELD_SITES).tolist()
    }


def first_marked(batch: Structures, marks: np.ndarray) -> list[tuple[int, tuple[int, int]]]:
    """Each structure that has a mark in a mask on `elements`, with the place of its first."""
    if not np.count_nonzero(marks):
        return []
    places = np.argwhere(marks)
    owners, first = np.unique(batch.owners[places[:, 0]], return_index=True)
    return list(zip(owners.tolist(), map(tuple, places[first].tolist()), strict=True))


def _find_overlaps(structures: Structures) -> dict[int, str]:
    centre, neighbour, vector = find_pairs(
        structures.positions, structures.cells, structures.pbc, structures.offsets, MIN_DISTANCE
    )
    overlaps: dict[int, str] = {}
    if len(centre) == 0:
        return overlaps
    shared = structures.filling[centre] + structures.filling[neighbour]
    clashes = np.flatnonzero((shared > MAX_SHARED_OCCUPANCY) | (centre == neighbour))
    owners, first = np.unique(structures.owners[centre[clashes]], return_index=True)
    for owner, pair in zip(owners.tolist(), clashes[first], strict=True):
        one, other = (
            f"site {site - structures.offsets[owner]} ({SYMBOLS[structures.species[site, 0]]})"
            for site in (centre[pair], neighbour[pair])
        )
        other = "its own periodic image" if centre[pair] == neighbour[pair] else other
        overlaps[owner] = (
            f"atoms overlap: {one} and {other} are {np.linalg.norm(vector[pair]):.3f} Å apart, "
            f"under the limit of {MIN_DISTANCE} Å"
        )
    return overlaps


def find_graph_failures(batch: Structures) -> dict[int, str]:
    """What keeps a structure from becoming a graph of its sites."""
    return (
        find_large_cells(batch) | find_undescribed_elements(batch) | find_geometry_failures(batch)
    )
