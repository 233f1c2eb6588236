"""The compounds that a set of elements is likely to form, by the types alone."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from orbifield.properties.structure_types.candidates import (
    Candidates,
    describe_matches,
    merge_repeats,
    ranks,
)
from orbifield.properties.structure_types.hosts import (
    MOST_SLOTS,
    Hosts,
    ordered_hosts,
    ratio_counts,
)
from orbifield.properties.structure_types.library import TypeLibrary, bundled_library
from orbifield.properties.structure_types.search import find_matches
from orbifield.structures import Structures

PER_COMPOSITION = 8  # matches in each library
CROWDING = 1.5  # a composition's n-th best cell counts n to this power less, for variety
SPARE = 1.5  # times as many cells as wanted are built, since some repeat others


class Compounds(NamedTuple):
    """A row a cell, by owner and falling evidence. See `relax` for volumes and energies."""

    cells: Structures
    owners: np.ndarray
    evidence: np.ndarray  # the log of a count of known compounds, weighted by their likeness
    space_groups: np.ndarray  # 0 for a template: see `symmetry.space_groups`
    names: np.ndarray


def likely_compounds(
    systems: Sequence[Sequence[int]],
    n_cells: int,
    *,
    templates: TypeLibrary | None = None,
    library: TypeLibrary | None = None,
) -> Compounds:
    """For each set of atomic numbers, up to `n_cells` distinct ordered cells with all of them."""
    libraries = [library or bundled_library(), *filter(None, [templates])]
    ratios = ratio_counts(np.unique(np.concatenate([each.orderings.ratios for each in libraries])))
    parts = [_search(libraries, _compositions(ratios, own), n_cells) for own in systems]
    found = Candidates.join(parts)
    owners = np.arange(len(parts)).repeat(list(map(len, parts)))
    return Compounds(found.cells, owners, found["evidence"], found["space_group"], found["name"])


def _compositions(ratios: np.ndarray, elements: Sequence[int]) -> Hosts:
    """Every way to give the elements the counts of one of the ratios."""
    k = len(elements)
    counts = ratios[np.count_nonzero(ratios, axis=1) == k][:, list(permutations(range(k)))]
    counts = np.pad(np.unique(counts.reshape(-1, k), axis=0), ((0, 0), (0, MOST_SLOTS - k)))
    numbers = np.broadcast_to(np.pad(elements, (0, MOST_SLOTS - k)), counts.shape)
    return ordered_hosts(np.zeros(len(counts), np.int64), counts, numbers)


def _search(libraries: list[TypeLibrary], hosts: Hosts, n_cells: int) -> Candidates:
    def best(owners: np.ndarray, evidence: np.ndarray, n: int) -> np.ndarray:
        return np.argsort(CROWDING * np.log1p(ranks(owners)) - evidence, kind="stable")[:n]

    parts = []
    for library in libraries:
        matches = find_matches(library, hosts, PER_COMPOSITION)
        chosen = best(matches.hosts, matches.evidence, int(SPARE * n_cells))
        parts.append(describe_matches(library, hosts, matches.take(chosen)))
    found = merge_repeats(Candidates.join(parts))
    found = found.take(best(found["host"], found["evidence"], n_cells))
    return found.take(np.argsort(-found["evidence"], kind="stable"))
