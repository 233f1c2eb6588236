"""From formulas and crystals to the table of evidence that the order trees read."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from orbifield.descriptors.checks import find_large_cells
from orbifield.descriptors.composition.checks import find_composition_failures
from orbifield.descriptors.fingerprint.columns import Column
from orbifield.errors import GeometryError, StructureError
from orbifield.estimators.features import TableFeatures
from orbifield.learning.data.featurizers import Cache, compute_once
from orbifield.learning.model.stand_ins import PROPOSED
from orbifield.properties.alloys import is_austenite
from orbifield.properties.magnetism.cells import MagneticCells, examine
from orbifield.properties.magnetism.order.close_packing import is_close_packed, lacks_electrons
from orbifield.properties.magnetism.order.crystal_evidence import describe_cells
from orbifield.properties.magnetism.order.formula_evidence import Evidence, describe_formulas
from orbifield.properties.magnetism.order.trees import HAS_STRUCTURE, PACKING_RULE
from orbifield.properties.magnetism.spins import SpinFeaturizer
from orbifield.structures import Structures
from orbifield.structures.composition import element_fractions

Layout = dict[str, list[str]]  # the names of the columns, by group
_LAST_COLUMNS = {
    "knowing its structure": ["has a structure"],
    "close packing": ["too few electrons"],
}


@dataclass
class OrderFeaturizer:
    """The columns of the formula, those of the crystal, `HAS_STRUCTURE` and `PACKING_RULE`.

    A row that is no bulk crystal is read as its formula, and has zeros in the crystal's columns.
    So is a cell that was only proposed for a formula, which then gets the same order in all models.
    """

    spins: SpinFeaturizer
    of_formulas: Layout
    of_crystals: Layout
    names_groups: ClassVar[bool] = True

    @cached_property
    def digest(self) -> tuple[bytes, str]:
        """The same for equal featurizers, so that several models can share one table."""
        return self.spins.networks.digest, str([self.of_formulas, self.of_crystals])

    @property
    def n_formula_columns(self) -> int:
        return sum(map(len, self.of_formulas.values()))

    def find_failures(self, structures: Structures) -> dict[int, str]:
        return find_large_cells(structures) | find_composition_failures(structures)

    def columns(self) -> list[Column]:
        groups = self.of_formulas | self.of_crystals | _LAST_COLUMNS
        return [Column(name, group, group, name) for group in groups for name in groups[group]]

    def describe(
        self,
        chunk: Structures,
        sites: np.ndarray | None,
        n_jobs: int | None = None,
        cache: Cache | None = None,
    ) -> tuple[TableFeatures, np.ndarray]:
        table = compute_once(cache, self.digest, lambda: self._tabulate(chunk, n_jobs, cache))
        return TableFeatures(table), np.arange(len(chunk))

    def describe_fractions(self, fractions: np.ndarray) -> np.ndarray:
        """The table for formulas. `fractions` are atomic, by atomic number."""
        own = _stack(describe_formulas(fractions), self.of_formulas)
        width = own.shape[1] + sum(map(len, self.of_crystals.values())) + len(_LAST_COLUMNS)
        table = np.zeros((len(own), width), np.float32)
        table[:, : own.shape[1]] = own
        table[:, PACKING_RULE] = lacks_electrons(fractions) * is_austenite(fractions)
        return table

    def _tabulate(self, chunk: Structures, n_jobs: int | None, cache: Cache | None) -> np.ndarray:
        fractions = element_fractions(chunk)
        table = self.describe_fractions(fractions)
        is_given = chunk.info.get(PROPOSED, np.zeros(len(chunk))) != 1
        if not (chunk.is_bulk & is_given).any():
            return table
        crystals = np.flatnonzero(chunk.is_bulk)
        found = self._examine(chunk, crystals, n_jobs, cache)
        own = _stack(describe_cells(found), self.of_crystals)
        own = np.column_stack([own, ~found.bonded.has_vacuum, is_close_packed(found)])
        if found.cells is not found.arranged.batch:
            own = found.arranged.structure_means @ own
        is_used = (own[:, HAS_STRUCTURE] > 0.5) & is_given[crystals]
        own[:, HAS_STRUCTURE] = 1
        own[:, PACKING_RULE] *= lacks_electrons(fractions[crystals])
        table[crystals[is_used], -own.shape[1] :] = own[is_used]
        return table

    def _examine(
        self, chunk: Structures, crystals: np.ndarray, n_jobs: int | None, cache: Cache | None
    ) -> MagneticCells:
        if len(crystals) == len(chunk):
            return examine(self.spins, chunk, n_jobs, cache)
        try:
            return examine(self.spins, chunk[crystals], n_jobs, None)
        except (GeometryError, StructureError) as error:
            causes = {int(crystals[index]): cause for index, cause in error.causes.items()}
            raise StructureError(chunk.failures(causes)) from None


def _stack(evidence: Evidence, layout: Layout) -> np.ndarray:
    return np.array([evidence[group][name] for group in layout for name in layout[group]]).T
