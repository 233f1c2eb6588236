"""The labelled rows that an explanation compares with. By default they are not saved."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from orbifield.learning.data.featurizers import reads_formulas
from orbifield.structures import Structures
from orbifield.structures.batch import offsets_from_sizes
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.types import Columns

if TYPE_CHECKING:  # only training needs it
    from orbifield.learning.data.dataset import Dataset
    from orbifield.learning.experiment import Experiment
    from orbifield.learning.model.space import Space

MOST_SITES = 250_000  # about 3 MB of a model file


@dataclass
class Geometries:
    """The structures of the examples; of large data, a random part."""

    sizes: np.ndarray
    species: np.ndarray
    occupancies: np.ndarray
    positions: np.ndarray
    cells: np.ndarray
    pbc: np.ndarray
    owners: np.ndarray  # each example's structure among these, or -1

    def __post_init__(self) -> None:
        # Kernels trust these, and a file may be damaged.
        is_whole = (self.sizes > 0).all() and self.sizes.sum() == len(self.positions)
        if not is_whole or (self.species >= len(SYMBOLS)).any():
            raise ValueError("the structures of its examples do not fit together")
        if (self.owners >= len(self.sizes)).any():
            raise ValueError("an example's structure is missing")

    @classmethod
    def of(cls, dataset: "Dataset", rows: np.ndarray) -> "Geometries | None":
        batch, owners = dataset.structures, dataset.owners[rows]
        used = np.random.default_rng(0).permutation(np.unique(owners))
        used = used[~batch.is_formula[used]]
        used = used[batch.sizes[used].cumsum() <= MOST_SITES]
        if not len(used):
            return None
        kept, places = batch[used], np.full(len(batch), -1)
        places[used] = np.arange(len(used))
        positions = kept.positions.astype(np.float32)
        return cls(
            kept.sizes,
            kept.species,
            kept.occupancies,
            positions,
            kept.cells,
            kept.pbc,
            places[owners],
        )

    @cached_property
    def structures(self) -> Structures:
        """In random order, so that the first ones are a fair sample."""
        blank = np.full(len(self.sizes), "", object)
        sites = self.species, self.occupancies, self.positions
        return Structures(
            offsets_from_sizes(self.sizes), *sites, self.cells, self.pbc, blank, blank
        )


@dataclass
class Examples:
    """The distinct training rows."""

    names: Columns  # id and formula, and for sites also site and element; then any inputs
    y: np.ndarray
    coordinates: np.ndarray  # in `Domain.space`
    geometries: Geometries | None = None

    @classmethod
    def of(cls, experiment: "Experiment", space: "Space") -> "Examples":
        dataset, first = experiment.dataset, np.unique(experiment.equivalents, return_index=True)[1]
        coordinates = space.place(experiment.features.summary)[0].astype(np.float32)
        geometries = (
            None if reads_formulas(experiment.featurizer) else Geometries.of(dataset, first)
        )
        return cls(dataset.name_rows(first), dataset.y[first], coordinates, geometries)
