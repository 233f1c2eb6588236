"""Judged candidates, of which only those that may yet make the list are kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from orbifield.discover.ranking.pareto import best_first, find_contenders
from orbifield.discover.ranking.quantities import Answers
from orbifield.learning.data.compounds import compound_hashes, mix_in
from orbifield.learning.model.answer import Answer
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import element_amounts

FAMILY_STEPS = 12  # a family's atomic fractions round to the same twelfths
LEAST_WAITING = 2000  # rows that gather before a pool is thinned


@dataclass
class Judged:
    """Candidates with their predictions, and all that ranks them. See `pareto`."""

    structures: Structures
    answers: Answers
    chances: np.ndarray
    tiers: np.ndarray
    merits: np.ndarray  # (n, n_aims)

    @classmethod
    def of(cls, structures: Structures, answers: Answers, chances: np.ndarray) -> "Judged":
        """All ranked alike."""
        n = len(structures)
        return cls(structures, answers, chances, np.zeros(n, np.int64), np.zeros((n, 1)))

    def __len__(self) -> int:
        return len(self.structures)

    def __getitem__(self, rows: np.ndarray) -> "Judged":
        answers = {name: answer[rows] for name, answer in self.answers.items()}
        arrays = self.chances[rows], self.tiers[rows], self.merits[rows]
        return Judged(self.structures[rows], answers, *arrays)

    @staticmethod
    def join(chunks: Sequence["Judged"]) -> "Judged":
        arrays = zip(*((each.chances, each.tiers, each.merits) for each in chunks), strict=True)
        return Judged(
            concatenate([each.structures for each in chunks]),
            {name: Answer.join([c.answers[name] for c in chunks]) for name in chunks[0].answers},
            *map(np.concatenate, arrays),
        )

    @cached_property
    def compounds(self) -> np.ndarray:
        return compound_hashes(self.structures) if len(self) else np.empty(0, np.uint64)

    @property
    def families(self) -> np.ndarray:
        """A number that compounds of nearly the same composition share."""
        return np.where(
            self.structures.is_molecule, self.compounds, _family_hashes(self.structures)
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
