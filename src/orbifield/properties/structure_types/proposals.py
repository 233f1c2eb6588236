"""The likeliest structures of compositions, with their chances."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from orbifield._progress import track, tracking
from orbifield._threads import blas_threads, cut_evenly, map_ordered
from orbifield.estimators.network.layers import Weights
from orbifield.learning.model.domain import find_other_elements
from orbifield.properties.structure_types.candidates import (
    Candidates,
    find_candidates,
    ranks,
    with_space_groups,
)
from orbifield.properties.structure_types.hosts import MOST_SITES, Hosts
from orbifield.properties.structure_types.library import TypeLibrary, bundled_library
from orbifield.properties.structure_types.mixing import find_hosts, whole_counts
from orbifield.properties.structure_types.ranking import (
    as_chances,
    bundled_ranking,
    describe_candidates,
    score,
)
from orbifield.properties.structure_types.relaxing import relax, relaxation_models
from orbifield.properties.structure_types.search import find_matches
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import element_amounts

CHUNK_FORMULAS = 32
MATCHED = 64  # for each formula in each library, before repeats are merged
RELAXED, RELAXED_IF_MIXED = 20, 4  # for each host; mixed sites need large supercells
MIXED_HOSTS, HOST_RANGE = 3, 8.0  # for each formula: how many, and how far below the best in odds
SYNTHESIS = 0.1  # eV: Boltzmann's constant times the temperature at which disorder freezes in
DOUBT = 0.025  # eV/atom of free energy that make one host e times less likely than another
UNKNOWN_HOST = -7.0  # the log of the odds of a host that was not tried


@dataclass
class Proposals:
    """A row a structure, by owner and then by rank."""

    cells: Structures  # primitive, at their predicted volumes
    owners: np.ndarray
    ranks: np.ndarray  # from 1
    probabilities: np.ndarray  # what an owner's lack of 1 is the chance of some other structure
    space_groups: np.ndarray
    names: np.ndarray  # of the types; "" where there is no usual one
    energies: np.ndarray  # of formation, in eV/atom
    errors: np.ndarray  # half the width of the 90% interval
    causes: dict[int, str]  # why each owner that has no row has none

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: np.ndarray) -> "Proposals":
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self)[:-1]})


@dataclass
class Proposer:
    libraries: Sequence[TypeLibrary]  # the fitted types, and then any templates
    ranking: Weights
    top: int = 5
    space_group: int = 0
    allows_disorder: bool = True

    def propose(self, rows: Structures, n_jobs: int | None = None) -> Proposals:
        def work(chunk: slice) -> Candidates:
            with tracking(None):
                found = self._rank(element_amounts(rows[usable[chunk]]))
            found["owner"][:] = usable[chunk][found["owner"]]
            return found

        causes = _find_refusals(rows)
        usable = np.delete(np.arange(len(rows)), list(causes))
        chunks = cut_evenly(len(usable), CHUNK_FORMULAS) or [slice(0, 0)]
        with blas_threads(1):
            parts = list(track(map_ordered(work, chunks, n_jobs), "Proposing", len(chunks)))
        columns = {name: np.concatenate([p[key] for p in parts]) for key, name in _KEPT.items()}
        within = f" in space group {self.space_group}" if self.space_group else ""
        for row in np.setdiff1d(usable, columns["owners"]).tolist():
            causes[row] = f"no known structure type{within} has this ratio of elements"
        cells = concatenate([part.cells for part in parts])
        return Proposals(cells, ranks=ranks(columns["owners"]) + 1, causes=causes, **columns)

    def try_candidates(self, hosts: Hosts) -> Candidates:
        """By host, and relaxed."""
        most = max(MATCHED, 3 * self.top)
        found = find_candidates(self.libraries, hosts, most, self.space_group)
        room = np.where(found.cells.is_disordered, RELAXED_IF_MIXED, RELAXED).clip(self.top)
        found = found.take(np.flatnonzero(ranks(found["host"]) < room))
        relaxed = relax(found.cells)
        columns = found.columns | {"energy": relaxed.energies, "error": relaxed.errors}
        return Candidates(relaxed.cells, columns).take(np.flatnonzero(relaxed.errors > 0))

    def _rank(self, amounts: np.ndarray) -> Candidates:
        hosts = self._choose(find_hosts(self.libraries[0], amounts))
        found = self.try_candidates(hosts)
        scores = score(self.ranking, describe_candidates(found, hosts))
        chances = as_chances(scores, found["host"]) * _weigh_hosts(hosts, found)[found["host"]]
        found.columns |= {"owner": hosts.owners[found["host"]], "probability": chances}
        order = np.lexsort((-chances, found["owner"]))
        found = found.take(order[ranks(found["owner"][order]) < self.top])
        with_space_groups(found)
        return Candidates(found.cells, {key: found[key] for key in _KEPT})

    def _choose(self, hosts: Hosts) -> Hosts:
        """Each formula's ordered host, and the few with disorder that look better."""
        is_ordered = hosts.entropies == 0
        if not self.allows_disorder:
            return hosts.take(np.flatnonzero(is_ordered & (hosts.log_odds == 0)))
        rows = np.flatnonzero(np.isin(hosts.owners, hosts.owners[~is_ordered]))
        odds = np.full(len(hosts.owners), -np.inf)
        for library in self.libraries:
            matches = find_matches(library, hosts.take(rows), 1, self.space_group)
            np.logaddexp.at(odds, rows[matches.hosts], matches.evidence)
        odds = odds.clip(max=0) / 2 + hosts.log_odds + hosts.entropies * SYNTHESIS / DOUBT
        order = np.lexsort((-odds, hosts.owners))
        owners, odds, is_ordered = hosts.owners[order], odds[order], is_ordered[order]
        floors = odds[owners.searchsorted(owners)] - HOST_RANGE
        is_typed = is_ordered & (hosts.log_odds[order] == 0)
        bars = np.full(len(owners) and owners[-1] + 1, -np.inf)
        bars[owners[is_typed]] = odds[is_typed]
        is_good = (odds > np.maximum(floors, bars[owners])) & (ranks(owners) < MIXED_HOSTS)
        return hosts.take(np.sort(order[is_typed | is_good]))


_KEPT = {
    "owner": "owners",
    "probability": "probabilities",
    "space_group": "space_groups",
    "name": "names",
    "energy": "energies",
    "error": "errors",
}


def likeliest_structures(
    rows: Structures,
    top: int = 5,
    *,
    space_group: int | None = None,
    templates: TypeLibrary | None = None,
    n_jobs: int | None = None,
) -> Proposals:
    """Up to `top` structures for each row's composition. `templates` come from `as_templates`."""
    libraries = [bundled_library(), *filter(None, [templates])]
    return Proposer(libraries, bundled_ranking(), top, space_group or 0).propose(rows, n_jobs)


def _weigh_hosts(hosts: Hosts, found: Candidates) -> np.ndarray:
    """Each host's chance among those of its formula, by its odds and its lowest free energy."""
    energies = np.full(len(hosts.owners), np.inf)
    np.minimum.at(energies, found["host"], found["energy"])
    energies -= SYNTHESIS * hosts.entropies
    lowest = np.full(hosts.owners.max(initial=0) + 1, 1e9)
    np.minimum.at(lowest, hosts.owners, energies)
    excess = (energies - lowest[hosts.owners]) / DOUBT
    odds = np.exp(hosts.log_odds - excess)
    best = np.bincount(hosts.owners, odds)[hosts.owners]
    return odds / (best + np.exp(UNKNOWN_HOST) * (hosts.entropies > 0) + 1e-300)


def _find_refusals(rows: Structures) -> dict[int, str]:
    known = relaxation_models()[0].domain.elements
    causes = {
        row: f"the training data has too little {symbols[-1]}"
        for row, symbols in find_other_elements(rows, known).items()
    }
    for row in np.flatnonzero(rows.n_atoms > MOST_SITES).tolist():
        amounts = element_amounts(rows[row])[0]
        counts = whole_counts(amounts[amounts > 0])
        if counts is not None and counts.sum() > MOST_SITES:
            causes[row] = (
                f"its smallest cell would have {counts.sum():,} atoms, and the limit is "
                f"{MOST_SITES}. For mixed sites write fractions, as in La0.7Sr0.3MnO3"
            )
    return dict.fromkeys(np.flatnonzero(rows.n_atoms <= 0).tolist(), "it has no atoms") | causes
