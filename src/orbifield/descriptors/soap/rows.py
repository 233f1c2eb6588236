"""SOAP's rows for a batch, once its parameters have been checked and its species are known."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse

from orbifield.descriptors.base import Descriptor
from orbifield.descriptors.checks import first_marked
from orbifield.descriptors.soap.centres import (
    CentreChoice,
    Selection,
    list_atoms,
    place_centres,
    select,
    select_each,
)
from orbifield.descriptors.soap.columns import (
    Blocks,
    block_shifts,
    column_names,
    lay_out_blocks,
    own_slots,
)
from orbifield.descriptors.soap.spectrum import Densities, SoapSettings
from orbifield.structures import Structures
from orbifield.structures.batch import offsets_from_sizes
from orbifield.structures.elements import SYMBOLS

OWN_CENTRES = "SOAP's centres"  # a key of `info`, so that they stay with their structures


@dataclass
class SoapRows(Descriptor):
    settings: SoapSettings
    numbers: list[int] | None  # the elements that may occur; None for any
    unlisted: str  # why another has no columns
    compression: str
    weights: dict[int, float] | None  # by atomic number
    centres: CentreChoice | None
    pooling: str
    n_jobs: int | None
    sparse: bool = False
    dtype: str = "float64"
    width: int | None = None  # if set, each structure has this many slots for its own species

    def __post_init__(self) -> None:
        numbers = () if self.compression == "mu2" else tuple(self.numbers or ())
        self.n_slots = 1 if self.compression == "mu2" else len(numbers)
        self.slot_table = _places(numbers)[0]  # the density that each element adds to
        self.layout: Blocks = lay_out_blocks(
            self.width or self.n_slots, *self.settings[1:3], self.compression
        )

    def describe(self, structures: Structures, errors: str) -> Any:
        """Sparse rows are made for each structure's own species, and then moved into place.

        So their cost does not grow with the species that a structure lacks.
        """
        if not self.sparse:
            return self._describe(structures, errors)
        held = self._held_slots(structures)
        width = int(held.sum(axis=1).max(initial=1))
        if width == held.shape[1]:
            return self._describe(structures, errors)
        narrow = replace(self, width=width)
        rows, layout = narrow._describe(structures, errors), narrow.layout
        shifts = block_shifts(layout, self.layout, own_slots(held, width))
        blocks = np.repeat(np.arange(len(layout.pairs), dtype=np.int32), np.diff(layout.starts))
        edges = rows.indptr[offsets_from_sizes(self._row_counts(structures))]
        owners = np.repeat(np.arange(len(structures), dtype=np.int32), np.diff(edges))
        columns = rows.indices + shifts.astype(np.int32)[owners, blocks[rows.indices]]
        shape = (rows.shape[0], self._n_columns())
        return scipy.sparse.csr_array((rows.data, columns, rows.indptr), shape)

    def _n_columns(self) -> int:
        return int(self.layout.starts[-1])

    def _column_names(self) -> list[str]:
        labels = ["all"] if self.compression == "mu2" else [SYMBOLS[z] for z in self.numbers or ()]
        return column_names(self.layout, labels, *self.settings[1:3])

    def _select(self, batch: Structures) -> Selection | None:
        """The chosen centres; None for every site."""
        if OWN_CENTRES in batch.info and len(batch):
            return select_each(batch, batch.info[OWN_CENTRES])
        return self.centres and select(batch, self.centres)

    def _row_counts(self, structures: Structures) -> np.ndarray:
        selection = self._select(structures) if self.per_site else None
        return selection.counts(structures) if selection else super()._row_counts(structures)

    def _costs(self, structures: Structures) -> np.ndarray:
        # A crystal's periodic images, which a chunk holds all at once, grow with the reach cubed.
        images = (self.settings.reach / 6) ** 3
        return structures.sizes + np.where(structures.is_molecule, 0, 8 * images)

    def _own_failures(self, batch: Structures) -> dict[int, str]:
        causes: dict[int, str] = {}
        for known, cause in [
            (self.numbers, f"{self.unlisted}, so SOAP has no columns for it"),
            (self.weights, "has no weight in species_weighting"),
        ]:
            if known is not None:
                is_other = _places(tuple(known))[1].take(batch.elements) & (batch.occupancies > 0)
                for owner, place in first_marked(batch, is_other):
                    causes.setdefault(owner, f"element {SYMBOLS[batch.elements[place]]} {cause}")
        if selection := self._select(batch):
            is_missing = (selection.sites < 0) & np.isnan(selection.points[:, 0])
            for owner in np.unique(selection.owners[is_missing]).tolist():
                causes[owner] = f"a centre's index is past its {batch.sizes[owner]:,} sites"
            if not self.per_site:
                for owner in np.flatnonzero(selection.counts(batch) == 0).tolist():
                    causes[owner] = "it has none of the chosen centres"
        return causes

    def _fill(self, batch: Structures, out: np.ndarray) -> None:
        atoms = list_atoms(batch)
        centres = place_centres(batch, atoms, self._select(batch), self.pooling)
        slots = self.slot_table.take(atoms.elements)
        if self.width is not None:
            own = own_slots(self._held_slots(batch), self.width)
            slots = (own[atoms.owners] < slots[:, None]).sum(axis=1)
        weights = _weight_table(tuple((self.weights or {}).items()))[atoms.elements]
        densities = Densities(self.settings, self.layout, batch, atoms, slots, weights)
        if self.pooling == "inner":
            densities.write_spectra_of_sums(centres, out, self.n_jobs)
        else:
            densities.write_spectra(centres, out, self.n_jobs)

    def _held_slots(self, batch: Structures) -> np.ndarray:
        atoms = list_atoms(batch)
        held = np.zeros((len(batch), self.n_slots or 1), bool)
        held[atoms.owners, self.slot_table[atoms.elements]] = True
        return held


@lru_cache(maxsize=32)
def _places(numbers: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """By atomic number: its place among `numbers`, or 0, and whether it is not among them."""
    places, is_other = np.zeros(len(SYMBOLS), np.uint32), np.ones(len(SYMBOLS), bool)
    places[list(numbers)], is_other[list(numbers)] = range(len(numbers)), False
    return places, is_other


@lru_cache(maxsize=32)
def _weight_table(weights: tuple[tuple[int, float], ...]) -> np.ndarray:
    table = np.ones(len(SYMBOLS))
    for number, weight in weights:
        table[number] = weight
    return table
