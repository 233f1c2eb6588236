"""Search a system's compositions and structure types for the compounds nearest to its hull.

A survey tries many cells that the types suggest. The best compositions then get their likeliest
structure, as `propose` would give it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import scipy.sparse

from orbifield._progress import track, tracking
from orbifield._threads import blas_threads, map_ordered
from orbifield.discover.phases.systems import System
from orbifield.learning.data.compounds import compound_hashes
from orbifield.properties.crystals.hull import Hull
from orbifield.properties.structure_types.candidates import ranks
from orbifield.properties.structure_types.proposals import Proposals, Proposer
from orbifield.properties.structure_types.relaxing import relax
from orbifield.properties.structure_types.systems import likely_compounds
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import element_amounts

# By the number of elements: the cells of a survey, and the compositions that go on from it
SURVEYED = {2: 130, 3: 600, 4: 800}
SHORTLISTED = {2: 12, 3: 22, 4: 16}
# The lowest of many energies is too low by luck, the more so if its error is large, or if few
# known compounds are like it. Each is raised by these shares before it is compared.
PER_ERROR, PER_EVIDENCE = 0.5, 0.004
FAINT = -25.0  # a lower log of evidence says no more than this


@dataclass
class Phases:
    """Known phases, which are all that a hull needs."""

    amounts: scipy.sparse.csr_array
    energies: np.ndarray

    @classmethod
    def of(cls, structures: Structures, energies: np.ndarray) -> "Phases":
        return cls(scipy.sparse.csr_array(element_amounts(structures)), energies)

    def __add__(self, other: "Phases") -> "Phases":
        amounts = scipy.sparse.vstack([self.amounts, other.amounts], "csr")
        return Phases(amounts, np.append(self.energies, other.energies))

    def __getitem__(self, rows: np.ndarray) -> "Phases":
        return Phases(self.amounts[rows], self.energies[rows])

    def hull_at(self, amounts: scipy.sparse.csr_array) -> np.ndarray:
        return Hull(self.amounts, self.energies).mixtures(amounts).energies


@dataclass
class Survey:
    """A row a composition, with the best of the cells that were tried for it."""

    cells: Structures
    systems: np.ndarray  # which of the subsystems has just its elements
    evidence: np.ndarray  # the log of a count of like known compounds, over all of its cells
    cautious: np.ndarray  # its energy, raised for luck

    def take(self, rows: np.ndarray) -> "Survey":
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self)})

    @property
    def phases(self) -> Phases:
        return Phases.of(self.cells, self.cautious)


def survey(parts: Sequence[System], proposer: Proposer, n_jobs: int | None = None) -> Survey:
    types, *templates = proposer.libraries

    def survey_one(number: int) -> Survey:
        part = parts[number]
        with tracking(None):
            found = likely_compounds(
                [part], SURVEYED[len(part)], library=types, templates=next(iter(templates), None)
            )
            cells, energies, errors = relax(found.cells)
        cautious = raised(energies, errors, found.evidence)
        order = np.argsort(cautious)[: np.count_nonzero(np.isfinite(cautious))]
        _, firsts, groups = np.unique(compound_hashes(cells[order]), True, True)
        totals = np.bincount(groups, np.exp(found.evidence[order].clip(FAINT)))
        best = order[firsts]
        return Survey(cells[best], np.full(len(best), number), np.log(totals), cautious[best])

    with blas_threads(1):
        work = map_ordered(survey_one, range(len(parts)), n_jobs)
        found = list(track(work, "Searching", len(parts)))
    arrays = zip(*((each.systems, each.evidence, each.cautious) for each in found), strict=True)
    return Survey(concatenate([each.cells for each in found]), *map(np.concatenate, arrays))


def raised(energies: np.ndarray, errors: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    return energies + PER_ERROR * errors - PER_EVIDENCE * evidence.clip(FAINT, 0)


def shortlist(found: Survey, known: Phases) -> np.ndarray:
    """The rows of each subsystem that lie lowest against the hull of everything."""
    phases = found.phases
    heights = phases.energies - (phases + known).hull_at(phases.amounts)
    order = np.lexsort((heights, found.systems))
    n_elements = np.diff(phases.amounts.indptr)[order]
    room = np.array([SHORTLISTED.get(n, 0) for n in range(max(SHORTLISTED) + 1)])[n_elements]
    return order[ranks(found.systems[order]) < room]


def best_structures(found: Survey, proposer: Proposer, n_jobs: int | None = None) -> Proposals:
    """The likeliest ordered structure of each row that has one."""
    return replace(proposer, top=1, allows_disorder=False).propose(found.cells, n_jobs)


def heights_above_others(own: Phases, others: Phases, is_on_hull: np.ndarray) -> np.ndarray:
    """Each phase's signed distance to the hull of `others` and of those of `own` that are marked.

    A marked phase is left out of its own hull, so that it lies below it if it is stable.
    """
    marked = np.flatnonzero(is_on_hull)
    heights = own.energies - (others + own[marked]).hull_at(own.amounts)
    for row in np.flatnonzero(is_on_hull & (heights < 1e-9)).tolist():
        rest = others + own[marked[marked != row]]
        heights[row] = own.energies[row] - rest.hull_at(own.amounts[[row]])[0]
    return heights
