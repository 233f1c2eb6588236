"""Faults that stop every descriptor, overlapping atoms among them."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from orbifield.errors import GeometryError, StructureError
from orbifield.geometry.clearance import find_suspects
from orbifield.geometry.neighbours import find_pairs
from orbifield.geometry.voronoi import MAX_SHARED_OCCUPANCY
from orbifield.structures import Structures
from orbifield.structures.elements import LAST_DESCRIBED, SYMBOLS
from orbifield.structures.validation import find_problems

Result = TypeVar("Result")

MIN_DISTANCE = 0.25  # Å, a third of the shortest bond


def find_geometry_problems(structures: Structures) -> dict[int, str]:
    """The first fault of each unusable structure, by index."""
    problems = find_problems(structures)
    sound = structures.without(problems)
    suspects = find_suspects(sound.positions, sound.cells, sound.pbc, sound.offsets, MIN_DISTANCE)
    if len(suspects):
        indices, past_limits = _indices_without(structures, problems)[suspects], dict[int, str]()
        part = sound if len(suspects) == len(sound) else sound[suspects]
        overlaps = within_limits(_find_overlaps, part, past_limits)
        searched = np.delete(indices, list(past_limits))
        problems |= {int(indices[index]): cause for index, cause in past_limits.items()}
        problems |= {int(searched[index]): cause for index, cause in overlaps.items()}
    return problems


def within_limits(
    compute: Callable[[Structures], Result], batch: Structures, problems: dict[int, str]
) -> Result:
    """`compute` for the batch without `problems`, which gains those past a limit of a kernel."""
    while True:
        try:
            return compute(batch.without(problems))
        except GeometryError as error:
            problems[int(_indices_without(batch, problems)[error.index])] = error.cause


def _indices_without(batch: Structures, problems: dict[int, str]) -> np.ndarray:
    return np.delete(np.arange(len(batch)), list(problems))


class _Source(str):
    """The name of a file as an object of its own, by which a failure is traced to its structure."""


def despite_failures(
    compute: Callable[[Structures], Result], batch: Structures, problems: dict[int, str]
) -> Result:
    """Call `compute`, which passes over `problems`, adding to those until it raises no more.

    Some faults show only in the computing, perhaps of a part of the batch.
    """
    sources = np.fromiter(map(_Source, batch.sources), object, len(batch))
    places = {id(source): index for index, source in enumerate(sources)}
    while True:
        try:
            return compute(replace(batch, sources=sources))
        except StructureError as error:
            problems |= {places[id(failure.source)]: failure.cause for failure in error.failures}


def find_undescribed_elements(structures: Structures) -> dict[int, str]:
    """Structures with an element whose valence and properties are not known."""
    return {
        owner: f"site {site - structures.offsets[owner]} is of an element past Lr (Z = 103)"
        for owner, (site, _) in first_marked(structures, structures.elements > LAST_DESCRIBED)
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
