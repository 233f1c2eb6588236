"""Judged candidates, of which only those that may yet make the list are kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from orbifield.discover.ranking.pareto import best_first, find_contenders
from orbifield.learning.data.compounds import compound_hashes, mix_in
from orbifield.learning.notes import Columns
from orbifield.structures import Structures
from orbifield.structures.building import concatenate, join_columns
from orbifield.structures.composition import element_amounts

FAMILY_STEPS = 12  # a family's atomic fractions round to the same twelfths
LEAST_WAITING = 2000  # rows that gather before a pool is thinned


@dataclass
class Judged:
    """Checked candidates, with their predictions and all that ranks them."""

    structures: Structures
    columns: Columns
    tiers: np.ndarray
    merits: np.ndarray  # (n, n_aims)
    chances: np.ndarray
    compounds: np.ndarray
    families: np.ndarray

    @classmethod
    def of(
        cls,
        structures: Structures,
        columns: Columns,
        tiers: np.ndarray,
        merits: np.ndarray,
        chances: np.ndarray,
    ) -> "Judged":
        compounds = compound_hashes(structures) if len(structures) else np.empty(0, np.uint64)
        families = np.where(structures.is_molecule, compounds, _family_hashes(structures))
        return cls(structures, columns, tiers, merits, chances, compounds, families)

    def __len__(self) -> int:
        return len(self.structures)

    def __getitem__(self, rows: np.ndarray) -> "Judged":
        columns = {key: values[rows] for key, values in self.columns.items()}
        return Judged(self.structures[rows], columns, *(each[rows] for each in self._arrays()))

    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, each.name) for each in fields(self)[2:]]

    @staticmethod
    def join(chunks: Sequence["Judged"]) -> "Judged":
        return Judged(
            concatenate([chunk.structures for chunk in chunks]),
            join_columns([chunk.columns for chunk in chunks], list(map(len, chunks))),
            *map(np.concatenate, zip(*(chunk._arrays() for chunk in chunks), strict=True)),
        )

    def contenders(self, depth: int) -> "Judged":
        """Those that fewer than `depth` compounds beat, best first.

        So that a long series of dopings cannot push out all else, each family's best also stay
        until `depth` families beat them.
        """
        order = best_first(self.tiers, self.merits, self.chances)
        by_compound, by_family = (
            find_contenders(self.tiers[order], self.merits[order], groups[order], depth)
            for groups in (self.compounds, self.families)
        )
        return self[order[by_compound | by_family]]


@dataclass
class Pool:
    """The contenders among all that it is given, whatever the sizes of the chunks."""

    depth: int
    chunks: list[Judged] = field(default_factory=list)

    def add(self, judged: Judged) -> None:
        if len(judged):
            self.chunks.append(judged)
            if sum(map(len, self.chunks[1:])) > max(LEAST_WAITING, len(self.chunks[0])):
                self.contenders()

    def contenders(self) -> Judged:
        self.chunks = [Judged.join(self.chunks).contenders(self.depth)]
        return self.chunks[0]


def _family_hashes(structures: Structures) -> np.ndarray:
    fractions = element_amounts(structures) / structures.n_atoms[:, None]
    steps = np.floor(FAMILY_STEPS * fractions + 0.5001).astype(np.uint64)
    numbers = np.arange(steps.shape[1], dtype=np.uint64)
    return steps @ mix_in(numbers, numbers)
