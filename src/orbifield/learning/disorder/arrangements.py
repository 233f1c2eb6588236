"""The ordered cells that stand for a chunk's structures, and means over them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse

from orbifield.descriptors.equivalence import averager
from orbifield.errors import GeometryError, StructureError
from orbifield.learning.data.featurizers import Cache, compute_once
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.elements import SYMBOLS

LEAST_SITES = 48  # of a supercell
SPREADS = 1.645  # standard deviations that hold 90% of a normal distribution


@dataclass
class Arrangements:
    """An ordered structure is its own one arrangement."""

    batch: Structures
    cells: Structures
    parents: np.ndarray  # each cell's structure in `batch`
    weights: np.ndarray  # which add up to 1 for each structure
    origins: np.ndarray  # for each atom of `cells`, its site in `batch`
    classes: np.ndarray  # for each site of `batch`, a number that equivalent sites share

    def cache_of_cells(self, cache: Cache | None) -> Cache | None:
        """The part of the batch's cache that is for what is computed from `cells`.

        It is no field, since the cache holds the arrangements: such a cycle would keep each
        chunk's arrays in memory until the garbage collector runs.
        """
        return cache if self.cells is self.batch else compute_once(cache, "of arrangements", dict)

    @cached_property
    def structure_means(self) -> scipy.sparse.csr_array:
        """The matrix from a row a cell to a row a structure."""
        return averager(self.parents, self.weights, len(self.batch))

    @cached_property
    def site_means(self) -> scipy.sparse.csr_array:
        """The matrix from a row an atom to a row for each element of each site of `batch`.

        It averages that element over equivalent sites. A dopant may be too rare to have been on
        one of them: then it averages over the whole structure, and failing that it has no entry.
        """
        sites, slots = np.nonzero(self.batch.occupancies)
        numbers = np.append(self.batch.elements[sites, slots], self.cells.numbers)

        def means(groups: np.ndarray) -> scipy.sparse.csr_array:
            keys = groups[np.append(sites, self.origins)] * len(SYMBOLS) + numbers
            wanted, found = np.split(np.unique(keys, return_inverse=True)[1], [len(sites)])
            return averager(found, self.weights[self.cells.owners], len(keys))[wanted]

        own = means(self.classes)
        is_missing = np.diff(own.indptr) == 0
        if not is_missing.any():
            return own
        rows = np.arange(len(sites)) + len(sites) * is_missing
        return scipy.sparse.vstack([own, means(self.batch.owners)], format="csr")[rows]

    @contextmanager
    def blaming_parents(self) -> Iterator[None]:
        """A cell's failure becomes that of its structure."""
        try:
            yield
        except (GeometryError, StructureError) as error:
            causes = {int(self.parents[index]): cause for index, cause in error.causes.items()}
            raise StructureError(self.batch.failures(causes)) from None


def arrange(chunk: Structures, cache: Cache | None = None) -> Arrangements:
    """For checked structures. Each one's arrangements are seeded, and depend on it alone."""
    if chunk.is_disordered.any():
        return compute_once(cache, "arrangements", lambda: _arrange(chunk))
    rows, sites = np.arange(len(chunk)), np.arange(len(chunk.positions))
    return Arrangements(chunk, chunk, rows, np.ones(len(chunk)), sites, sites)


def arranged_sizes(batch: Structures) -> np.ndarray:
    """About how many sites the arrangements of each structure have."""
    return np.where(batch.is_disordered, 3 * np.maximum(batch.sizes, LEAST_SITES), batch.sizes)


def likeliest(means: scipy.sparse.csr_array) -> np.ndarray:
    """The column with the largest weight in each mean; any, for one that has no entry."""
    rows = np.arange(means.shape[0]).repeat(np.diff(means.indptr))
    columns = means.indices[np.lexsort((means.indices, -means.data, rows))]
    return columns.take(means.indptr[:-1], mode="clip").astype(np.int64)


def measure_spread(means: scipy.sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """The standard deviation of the values that each mean is taken over."""
    return np.sqrt((means @ values**2 - (means @ values) ** 2).clip(0))


def add_spread(found: Prediction, spread: np.ndarray, floor: float = -np.inf) -> Prediction:
    """Widen each side of the intervals, as by an independent error."""
    assert found.interval is not None
    value = found.value[:, None]
    wider = value + [-1, 1] * np.hypot(found.interval - value, SPREADS * spread[:, None])
    return Prediction(found.value, np.where(spread[:, None] > 0, wider.clip(floor), found.interval))


def _arrange(chunk: Structures) -> Arrangements:
    from orbifield.learning.disorder.filling import fill_supercells  # only disorder needs kernels

    is_mixed = chunk.is_disordered
    plain_sites, mixed_sites = (np.flatnonzero(m[chunk.owners]) for m in (~is_mixed, is_mixed))
    plain, filled = chunk[~is_mixed], fill_supercells(chunk[is_mixed], LEAST_SITES)
    classes = np.arange(len(chunk.positions))
    classes[mixed_sites] = len(classes) + filled.classes
    return Arrangements(
        chunk,
        concatenate([plain, filled.cells]),
        np.append(np.flatnonzero(~is_mixed), np.flatnonzero(is_mixed)[filled.parents]),
        np.append(np.ones(len(plain)), filled.weights),
        np.append(plain_sites, mixed_sites[filled.origins]),
        classes,
    )
