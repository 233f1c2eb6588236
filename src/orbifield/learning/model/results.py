"""Predictions as typed results. They become columns and English only at output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from orbifield.errors import Failure
from orbifield.learning.data.inputs import Input, input_columns
from orbifield.learning.data.targets import Target
from orbifield.learning.model.answer import Answer
from orbifield.learning.model.declaration import Declaration
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import name_rows
from orbifield.structures.disorder import name_split_sites
from orbifield.structures.types import Columns


@dataclass
class Predicted:
    """What one model says about a batch, with a row for each structure or each site."""

    declaration: Declaration  # of the model that spoke
    target: Target
    inputs: list[Input]
    structures: Structures
    splits_sites: bool  # each element of a mixed site has a row
    owners: np.ndarray  # each row's structure
    in_scope: np.ndarray  # the rows that the model is about
    answer: Answer
    causes: dict[int, str]  # why it refuses each structure that it does, by index

    @classmethod
    def join(cls, parts: Sequence["Predicted"], structures: Structures) -> "Predicted":
        """From those of the consecutive chunks of `structures`."""
        if parts[0].target.per_site and structures.is_formula.any():  # the rows are cells' sites
            structures = concatenate([part.structures for part in parts])
        starts = np.cumsum([0, *(len(part.structures) for part in parts[:-1])]).tolist()
        placed = list(zip(starts, parts, strict=True))
        return replace(
            parts[0],
            structures=structures,
            owners=np.concatenate([start + part.owners for start, part in placed]),
            in_scope=np.concatenate([part.in_scope for part in parts]),
            answer=Answer.join([part.answer for part in parts]),
            causes={start + i: cause for start, part in placed for i, cause in part.causes.items()},
        )

    def head(self, n: int) -> "Predicted":
        """For the first `n` structures."""
        rows, causes = self.owners < n, {i: cause for i, cause in self.causes.items() if i < n}
        return replace(
            self,
            structures=self.structures[:n],
            owners=self.owners[rows],
            in_scope=self.in_scope[rows],
            answer=self.answer[rows],
            causes=causes,
        )

    @property
    def is_usable(self) -> np.ndarray:
        """For each structure, whether the model accepts it."""
        is_usable = np.ones(len(self.structures), bool)
        is_usable[list(self.causes)] = False
        return is_usable

    def names(self) -> Columns:
        """The columns that say which structure or site each row is, and at which inputs."""
        if self.splits_sites:
            names = name_split_sites(self.structures)
        else:
            sites = np.arange(len(self.owners)) if self.target.per_site else None
            names = name_rows(self.structures, sites)
        return names | input_columns(self.inputs, self.structures, self.owners)

    def columns(self, names: Columns | None = None, with_structure: bool = False) -> Columns:
        """The table of `Model.predict`. Models with the same rows can share their `names`."""
        columns = (names or self.names()) | self.answer.columns(self.target, with_structure)
        if self.declaration.quantity:
            columns["quantity"] = np.full(len(self.owners), self.declaration.quantity, object)
        return columns | {"note": self.answer.flags.notes()}


@dataclass
class Predictions:
    """What several models say about the same structures."""

    by_model: list[Predicted]

    @classmethod
    def join(cls, parts: Sequence["Predictions"], whole: Structures | None = None) -> "Predictions":
        """From those of consecutive chunks, which make up `whole`."""
        whole = concatenate([part.structures for part in parts]) if whole is None else whole
        return cls([Predicted.join(own, whole) for own in zip(*parts, strict=True)])

    @property
    def structures(self) -> Structures:
        return self.by_model[0].structures

    @property
    def failures(self) -> list[Failure]:
        """The structures that any of the models refuses, with the first one's cause."""
        causes = {i: cause for each in self.by_model[::-1] for i, cause in each.causes.items()}
        return self.structures.failures(causes)

    def __iter__(self) -> Iterator[Predicted]:
        return iter(self.by_model)

    def head(self, n: int) -> "Predictions":
        return Predictions([each.head(n) for each in self])
