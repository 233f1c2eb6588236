"""Faults that stop every descriptor, overlapping atoms among them."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from orbifield.errors import GeometryError, StructureError
from orbifield.geometry.neighbours import find_pairs
from orbifield.geometry.voronoi import MAX_SHARED_OCCUPANCY
from orbifield.structures import Structures
from orbifield.structures.disorder import find_bad_occupancies
from orbifield.structures.elements import LAST_DESCRIBED, SYMBOLS
from orbifield.structures.validation import find_problems, flag_sites

Result = TypeVar("Result")

MIN_DISTANCE = 0.25  # Å, a third of the shortest bond


def find_geometry_problems(structures: Structures) -> dict[int, str]:
    """The first fault of each unusable structure, by index."""
    problems = find_bad_occupancies(structures) | find_problems(structures)
    while True:
        rest = np.arange(len(structures))
        if problems:
            rest = np.delete(rest, list(problems))
        try:
            overlaps = _find_overlaps(structures.without(problems))
            return problems | {int(rest[index]): cause for index, cause in overlaps.items()}
        except GeometryError as error:
            problems[int(rest[error.index])] = error.cause


def despite_failures(
    compute: Callable[[Structures], Result], batch: Structures, problems: dict[int, str]
) -> Result:
    """Call `compute`, which passes over `problems`, adding to those until it raises no more.

    Some faults show only in the computing. The batch that it gets has indices for ids.
    """
    numbered = replace(batch, ids=np.arange(len(batch)))
    while True:
        try:
            return compute(numbered)
        except StructureError as error:
            problems |= {int(failure.id): failure.cause for failure in error.failures}


def find_undescribed_elements(structures: Structures) -> dict[int, str]:
    """Structures with an element whose valence and properties are not known."""
    problems: dict[int, str] = {}
    if structures.elements.max(initial=0) > LAST_DESCRIBED:
        heavy = structures.elements.max(axis=1) > LAST_DESCRIBED
        flag_sites(problems, structures, heavy, "is of an element past Lr (Z = 103)")
    return problems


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
