"""The likeliest structures of compositions, with their chances."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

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
from orbifield.properties.structure_types.disorder import allow_for_disorder, choose_hosts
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
from orbifield.structures import Structures
from orbifield.structures.batch import join_ranges
from orbifield.structures.building import concatenate
from orbifield.structures.composition import contents, element_amounts

CHUNK_FORMULAS = 32
MATCHED = 64  # for each formula in each library, before repeats are merged
RELAXED, RELAXED_IF_MIXED = 20, 5  # for each host; mixed sites need large supercells
ELEMENT_DOUBT = 0.15  # eV/atom that halve a chance: an element's own structure has an energy of 0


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
        """A formula that a table repeats, as for each temperature, is worked out once."""
        kinds = pd.factorize(np.fromiter(contents(rows), object, len(rows)))[0]
        found = self._propose_each(rows[np.unique(kinds, return_index=True)[1]], n_jobs)
        counts = np.bincount(found.owners, minlength=len(rows))[kinds]
        causes = {row: found.causes[kinds[row]] for row in np.flatnonzero(counts == 0).tolist()}
        repeated = found.take(join_ranges(found.owners.searchsorted(kinds), counts))
        return replace(repeated, owners=np.arange(len(rows)).repeat(counts), causes=causes)

    def _propose_each(self, rows: Structures, n_jobs: int | None) -> Proposals:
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
        cells = _with_isotopes(concatenate([part.cells for part in parts]), rows, columns["owners"])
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
        hosts = find_hosts(self.libraries[0], amounts)
        if self.allows_disorder:
            hosts = choose_hosts(self.libraries, hosts, self.space_group)
        else:
            hosts = hosts.take(np.flatnonzero((hosts.entropies == 0) & (hosts.log_odds == 0)))
        found = self.try_candidates(hosts)
        scores = score(self.ranking, describe_candidates(found, hosts))
        chances = allow_for_disorder(as_chances(scores, found["host"]), hosts, found, amounts)
        is_element = np.count_nonzero(amounts, axis=1)[hosts.owners[found["host"]]] == 1
        chances /= 1 + is_element * (found["energy"] / ELEMENT_DOUBT) ** 2
        found.columns |= {"owner": hosts.owners[found["host"]], "probability": chances}
        order = np.lexsort((-chances, found["owner"]))
        found = found.take(order[ranks(found["owner"][order]) < self.top])
        with_space_groups(found)
        return Candidates(found.cells, {key: found[key] for key in _KEPT})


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


def _with_isotopes(cells: Structures, rows: Structures, owners: np.ndarray) -> Structures:
    """Hydrogen becomes D or T again, where the formula has no lighter isotope."""
    is_hydrogen = rows.elements == 1
    lightest = np.full(len(rows), np.iinfo(np.uint8).max)
    np.minimum.at(lightest, rows.owners[is_hydrogen.nonzero()[0]], rows.species[is_hydrogen])
    species = np.where(cells.species == 1, lightest[owners][cells.owners, None], cells.species)
    return replace(cells, species=species)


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
