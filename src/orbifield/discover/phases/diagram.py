"""`PhaseDiagram`: the phases on and near the hull of some chemical systems."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from orbifield.discover.phases.chances import chances_of, describe_phases
from orbifield.discover.phases.search import (
    Phases,
    best_structures,
    heights_above_others,
    shortlist,
    survey,
)
from orbifield.discover.phases.systems import System, name_system, subsystems
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.flags import Flag, Flags, Level
from orbifield.learning.model.domain import SEEN
from orbifield.learning.model.model import Model
from orbifield.learning.model.predicting import predict_together
from orbifield.learning.model.stand_ins import GUESSED, LIKELY_STRUCTURE
from orbifield.properties.crystals.reference import Reference
from orbifield.properties.crystals.stability import FROM_SEARCH
from orbifield.properties.structure_types.proposals import Proposer
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import formulas
from orbifield.structures.composition import systems as systems_of
from orbifield.structures.symmetry import space_groups

NEAR = 0.05  # eV/atom above the hull, to which a phase is listed
LIKELY = 0.3  # with no reference, the chance from which a proposed phase is part of the hull
WORTH_LISTING = 0.05  # the chance from which one is listed wherever it lies
FAR_BELOW = 0.15  # eV/atom
UNDERCUTS = Flag(Level.CAUTION, "it lies far below the hull, which probably lacks phases")


@dataclass(repr=False)
class PhaseDiagram:
    """What `phases` found.

    Attributes
    ----------
    table : DataFrame
        A row a phase: the proposed ones, best first, and then those of the reference.
    structures : Structures
        The rows' cells, with the table's columns as keys. A phase of the reference that came with
        only a formula has only that.
    systems : list of str
        As `Y-Fe-B`.
    """

    table: pd.DataFrame
    structures: Structures
    systems: list[str]
    has_reference: bool
    is_on_hull: np.ndarray  # the rows that make up the hull

    def __repr__(self) -> str:
        shown = ["formula", "space_group", "stability", "p_stable", "source"]
        return f"Phases of {', '.join(self.systems[:5])}\n{self.table[shown]}"


class Known(NamedTuple):
    """The compounds of a reference within some systems, each formula by its lowest row."""

    structures: Structures
    energies: np.ndarray

    @classmethod
    def within(cls, rows: Structures, energies: np.ndarray, parts: Sequence[System]) -> "Known":
        wanted = {"-".join(sorted(name_system(part).split("-"))) for part in parts}
        order = np.flatnonzero(pd.Index(systems_of(rows)).isin(wanted) & np.isfinite(energies))
        order = order[np.argsort(energies[order], kind="stable")]
        lowest = order[np.sort(np.unique(compound_hashes(rows[order]), return_index=True)[1])]
        return cls(rows[lowest], energies[lowest])


def find_phases(
    systems: Sequence[System],
    known: Known | None,
    proposer: Proposer,
    stability: Model,
    n_jobs: int | None,
) -> PhaseDiagram:
    """`stability` is the bundled model, with its learned hull."""
    given = known or Known(concatenate([]), np.empty(0))
    known_phases, surveyed = Phases.of(*given), survey(subsystems(systems), proposer, n_jobs)
    is_new = ~np.isin(compound_hashes(surveyed.cells), compound_hashes(given.structures))
    surveyed = surveyed.take(np.flatnonzero(is_new))
    surveyed = surveyed.take(shortlist(surveyed, known_phases))
    found = best_structures(surveyed, proposer, n_jobs)
    answer = predict_together([stability], found.cells, n_jobs).by_model[0].answer
    chances = chances_of(describe_phases(found, surveyed, answer, known_phases, bool(known)))

    cells = concatenate([found.cells, given.structures])
    phases, n_proposed = Phases.of(found.cells, found.energies) + known_phases, len(found)
    is_known = np.arange(len(cells)) >= n_proposed
    chances = np.append(chances, np.zeros(len(given.energies)))
    may_be_on_hull = is_known if known else chances >= LIKELY
    heights = heights_above_others(phases, phases[np.empty(0, int)], may_be_on_hull)
    is_on_hull = may_be_on_hull & (heights <= 1e-9) & (phases.energies < 0)
    heights[is_known] = heights[is_known].clip(0).round(9)
    chances[is_known] = is_on_hull[is_known]
    flags = Flags.join([answer.flags.without([SEEN]), Flags.none(len(given.energies))])
    flags.add(np.flatnonzero(found.probabilities < LIKELY_STRUCTURE), GUESSED)
    flags.add(~may_be_on_hull & (heights < -FAR_BELOW), UNDERCUTS)
    blank = np.full(len(given.energies), None)
    table = pd.DataFrame(
        {
            "formula": formulas(cells),
            "system": systems_of(cells),
            "space_group": pd.array(np.append(found.space_groups, 0 * given.energies), "Int64"),
            "type": np.append(np.array([name or None for name in found.names], object), blank),
            "stability": heights,
            "p_stable": chances,
            "source": np.where(is_known, "reference", FROM_SEARCH).astype(object),
            "energy": phases.energies,
            "p_structure": np.append(found.probabilities, blank.astype(float)),
            "in_training": stability.domain.has_seen(cells),
            "decomposition": _decompositions(phases, formulas(cells), may_be_on_hull, is_on_hull),
            "note": flags.notes(),
        }
    )
    order = np.lexsort((phases.energies, heights, -chances, is_known))
    order = order[((heights <= NEAR) | (chances >= WORTH_LISTING))[order]]
    table, cells = table.iloc[order].reset_index(drop=True), cells[order]
    table.loc[is_known[order], "space_group"] = space_groups(cells[is_known[order]])
    table["space_group"] = table["space_group"].replace(0, pd.NA)
    table.insert(0, "id", np.where(is_known[order], cells.ids, table["formula"]))
    names = list(map(name_system, systems))
    return PhaseDiagram(table, _with_keys(cells, table), names, bool(known), is_on_hull[order])


def _decompositions(
    phases: Phases, names: np.ndarray, may_be_on_hull: np.ndarray, is_on_hull: np.ndarray
) -> np.ndarray:
    """What each would decompose into. For a phase on the hull, that is what it competes with."""

    def name_mixtures(rows: np.ndarray, among: np.ndarray) -> np.ndarray:
        others = Reference(names[among], phases.amounts[among], phases.energies[among], [])
        return others.name(others.hull.mixtures(phases.amounts[rows]))

    among = np.flatnonzero(may_be_on_hull)
    if not len(names):
        return names
    found = name_mixtures(np.arange(len(names)), among)
    for row in np.flatnonzero(is_on_hull):
        found[[row]] = name_mixtures(np.array([row]), among[among != row])
    return found


def _with_keys(cells: Structures, table: pd.DataFrame) -> Structures:
    """A predicted energy never goes by the name that `--reference` trusts."""
    info = {
        key: column.to_numpy(object, na_value=None)
        if column.dtype.kind not in "fiub"
        else column.to_numpy(float, na_value=np.nan)
        for key, column in table.drop(columns="id").items()
    }
    return replace(cells, ids=table["id"].to_numpy(object), info=info, arrays={})


def tie_lines(fractions: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """The fractions at both ends of each edge of a ternary hull, from its stable compounds."""
    from scipy.spatial import ConvexHull

    fractions = np.vstack([fractions, np.eye(3)])
    points = np.column_stack([fractions[:, 1:], np.append(energies, [0, 0, 0])])
    hull = ConvexHull(np.vstack([points, [1 / 3, 1 / 3, 1]]))  # a lid, so that it is never flat
    below = hull.simplices[hull.equations[:, 2] < -1e-9]
    edges = np.sort(np.vstack([below[:, pair] for pair in ([0, 1], [1, 2], [0, 2])]))
    return fractions[np.unique(edges, axis=0)]
