"""The distinct cells that are worth a pass of the network, with what speaks for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from orbifield._progress import tracking
from orbifield.geometry.overlay import Tolerance, as_shapes, first_alike
from orbifield.geometry.translations import find_primitive
from orbifield.properties.structure_types.cells import build_cells
from orbifield.properties.structure_types.hosts import Hosts
from orbifield.properties.structure_types.library import TEMPLATE, TypeLibrary
from orbifield.properties.structure_types.search import Matches, find_matches
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.symmetry import site_kinds, space_groups
from orbifield.structures.types import Columns

SAME_TYPE = Tolerance(0.12, 4.0, 0.2)  # two thirds of what pymatgen's StructureMatcher allows
NO_EVIDENCE, FAR = -60.0, -4.0  # the second is a likeness
EXACT = -1e-3  # the likeness of a family with the very same elements, less rounding


@dataclass
class Candidates:
    cells: Structures
    columns: Columns

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def take(self, rows: np.ndarray) -> "Candidates":
        return Candidates(self.cells[rows], {k: v[rows] for k, v in self.columns.items()})

    @staticmethod
    def join(parts: Sequence["Candidates"]) -> "Candidates":
        columns = {key: np.concatenate([part[key] for part in parts]) for key in parts[0].columns}
        return Candidates(concatenate([part.cells for part in parts]), columns)


def find_candidates(
    libraries: Sequence[TypeLibrary], hosts: Hosts, most: int, space_group: int = 0
) -> Candidates:
    """From each host's `most` best matches in each library, by host and falling evidence."""
    found = Candidates.join(
        [
            describe_matches(library, hosts, find_matches(library, hosts, most, space_group))
            for library in libraries
        ]
    )
    if space_group:
        found = found.take(np.flatnonzero(with_space_groups(found) == space_group))
    return merge_repeats(found)


def ranks(owners: np.ndarray) -> np.ndarray:
    """Each row's place, from 0, among those of its owner. The owners are sorted."""
    return np.arange(len(owners)) - owners.searchsorted(owners)


def with_space_groups(found: Candidates) -> np.ndarray:
    """Fill in those that only a search can tell, and return them all."""
    is_unknown = found["space_group"] == 0
    with tracking(None):
        found["space_group"][is_unknown] = space_groups(found.cells[is_unknown])
    return found["space_group"]


def describe_matches(library: TypeLibrary, hosts: Hosts, matches: Matches) -> Candidates:
    built, orderings = build_cells(library, hosts, matches), library.orderings
    types, kinds = orderings.types[matches.orderings], orderings.kinds[matches.orderings]
    columns = {
        "host": matches.hosts,
        "space_group": orderings.space_groups[matches.orderings],
        "name": library.names[orderings.names[matches.orderings]],
        "kind": kinds,
        "evidence": matches.evidence,
        "likeness": matches.likeness,
        "changes": built.changes.reshape(len(types), np.prod(built.changes.shape[1:])),
        "family_weight": library.families.weights[matches.families],
        "n_families": np.diff(library.types.family_offsets)[types],
        "spread": library.types.spreads[types],
    }
    return Candidates(built.cells, columns)


def merge_repeats(found: Candidates) -> Candidates:
    """The first of like cells stands for them all, and gets their evidence.

    A user's own crystal of the formula comes first. With mixed sites the most symmetric is next,
    since disorder evens out small distortions. The result is by host and falling evidence.
    """
    found = _without_supercells(found)
    is_template, is_mixed = found["kind"] == TEMPLATE, found.cells.is_disordered
    is_own = is_template & (found["likeness"] > EXACT) & ~is_mixed
    symmetry = found["space_group"] * is_mixed
    # Where no compound is close, a common type is a better guess than a rare distortion of it.
    closest = np.full(found["host"].max(initial=0) + 1, FAR)
    np.maximum.at(closest, found["host"], found["likeness"])
    trust = found["evidence"] + np.log(found["n_families"]) * closest[found["host"]] / FAR
    order = np.lexsort((-trust, -symmetry, ~is_own, found["host"]))
    found, is_template, cells = found.take(order), is_template[order], found.cells[order]
    groups = np.append(np.unique(found["host"], return_index=True)[1], len(found))
    shapes = as_shapes(cells.offsets, cells.cells, cells.positions, site_kinds(cells))
    firsts = first_alike(shapes, groups, SAME_TYPE)
    for name, is_counted in (("of_types", ~is_template), ("of_templates", is_template)):
        totals = np.bincount(firsts, np.exp(found["evidence"]) * is_counted, len(found))
        likest = np.full(len(found), NO_EVIDENCE)
        np.maximum.at(likest, firsts[is_counted], found["likeness"][is_counted])
        found.columns[f"evidence_{name}"] = np.log(totals + np.exp(NO_EVIDENCE))
        found.columns[f"likeness_{name}"] = likest
    found.columns["evidence"] = np.logaddexp(
        found["evidence_of_types"], found["evidence_of_templates"]
    )
    # A template takes the name of a type that it repeats.
    named = np.flatnonzero((found["name"] != "") & is_template[firsts])[::-1]
    found["name"][firsts[named]] = found["name"][named]
    order = np.lexsort((-found["evidence"], found["host"]))
    return found.take(order[firsts[order] == order])


def _without_supercells(found: Candidates) -> Candidates:
    """Where these elements leave a type all but undistorted, it only repeats a smaller one."""
    rows = np.flatnonzero((found["space_group"] == 0) & (found["kind"] != TEMPLATE))
    cells = found.cells[rows]
    shapes = as_shapes(cells.offsets, cells.cells, cells.positions, site_kinds(cells))
    is_supercell = cells.sum_sites(~find_primitive(shapes)[1]) > 0
    return found.take(np.delete(np.arange(len(found)), rows[is_supercell]))
