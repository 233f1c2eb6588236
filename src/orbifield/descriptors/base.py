"""What all descriptors share: checks, chunks, threads and the scikit-learn interface."""

from typing import Any, Literal, Self, cast

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, TransformerMixin

from orbifield._progress import track
from orbifield._sparse import compress
from orbifield._threads import cut_by_cost, map_ordered
from orbifield.descriptors.checks import find_geometry_failures, without_failures
from orbifield.errors import OrbifieldError, StructureError, check_choice
from orbifield.structures import Structures, as_structures
from orbifield.structures.batch import offsets_from_sizes
from orbifield.structures.types import StructuresLike

POOLINGS = ("auto", "mean", "sum", "none")


class Descriptor(TransformerMixin, BaseEstimator):
    """A pure function from a batch of structures to rows of named columns.

    A subclass gives `_column_names` and `_fill`, and overrides the other hooks as it needs.
    What `_learn` finds out must also be settable in the constructor (see `fitted_params`), so
    that a descriptor is saved as its parameters alone.
    """

    n_jobs: int | None
    sparse = False
    dtype = "float64"
    _chunk_cost = 8192.0  # in units of `_costs`; a chunk should take some tens of milliseconds

    def fit(self, X: StructuresLike, y: Any = None) -> Self:
        """Check the parameters, and learn from `X` whatever the columns depend on."""
        self._check_params()
        if self.learns_columns:
            self._learn(as_structures(X))
        return self

    def transform(self, X: StructuresLike, errors: Literal["raise", "nan"] = "raise") -> Any:
        """Describe `X`: `Structures`, ASE Atoms or pymatgen objects.

        An unusable structure raises `StructureError`, or with `errors="nan"` gets NaN rows.
        """
        if self._has_wrong_index(X):
            return self.transform(as_structures(X), errors)
        self._check_params()
        return self._describe(as_structures(X), errors)

    def fit_transform(self, X: StructuresLike, y: Any = None, **options: Any) -> Any:
        structures = as_structures(X)
        rows = self.fit(structures).transform(structures, **options)
        keeps_index = hasattr(X, "iloc") and hasattr(rows, "iloc") and not self.per_site
        return rows.set_axis(cast(Any, X).index) if keeps_index else rows

    def find_failures(self, X: StructuresLike) -> dict[int, str]:
        """Why `transform` would refuse each structure that it would, by index."""
        structures = as_structures(X)
        return self._own_failures(structures) | find_geometry_failures(structures)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        self._check_params()
        return np.array(self._column_names(), object)

    def fitted_params(self) -> dict[str, Any]:
        """Constructor arguments, as JSON can hold them, that give these columns with no `fit`."""
        return self.get_params() | {"n_jobs": None}

    @property
    def learns_columns(self) -> bool:
        """Whether the columns depend on the data that `fit` sees."""
        return False

    @property
    def per_site(self) -> bool:
        """Whether rows are sites rather than structures."""
        return getattr(self, "pooling", None) == "none"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.learns_columns
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        return tags

    def _column_names(self) -> list[str]:
        raise NotImplementedError

    def _fill(self, batch: Structures, out: np.ndarray) -> None:
        """Write the rows of a checked batch into `out`, which starts as zeros."""
        raise NotImplementedError

    def _n_columns(self) -> int:
        return len(self._column_names())

    def _check_params(self) -> None:
        """Raise `OrbifieldError` for a bad constructor argument."""

    def _learn(self, structures: Structures) -> None:
        """Set the attributes, ending in `_`, that the columns depend on."""

    def _own_failures(self, batch: Structures) -> dict[int, str]:
        """Structures that only this descriptor refuses. The batch is not yet checked."""
        return {}

    def _costs(self, structures: Structures) -> np.ndarray:
        return structures.sizes

    def _row_counts(self, structures: Structures) -> np.ndarray:
        return structures.sizes if self.per_site else np.ones(len(structures), np.int64)

    def _describe(self, structures: Structures, errors: str) -> Any:
        check_choice("value of errors", errors, ("raise", "nan"))
        n = len(structures)
        rows = offsets_from_sizes(self._row_counts(structures)) if self.per_site else range(n + 1)
        shape = (int(rows[-1]), self._n_columns())
        dense = None if self.sparse else self._allocate(shape)
        causes: dict[int, str] = {}

        def describe(chunk: slice) -> Any:
            batch = structures if len(chunks) == 1 else structures[chunk]
            first, end = rows[chunk.start], rows[chunk.stop]
            out = self._allocate((end - first, shape[1])) if dense is None else dense[first:end]
            for index, cause in self._fill_usable(batch, out).items():
                causes[chunk.start + index] = cause
            return compress(out) if dense is None else None

        chunks = [slice(0, 1)] if n == 1 else cut_by_cost(self._costs(structures), self._chunk_cost)
        done = list(track(map_ordered(describe, chunks, self.n_jobs), "Describing", len(chunks)))
        if causes and errors == "raise":
            raise StructureError(structures.failures(causes))
        if dense is not None:
            return dense
        blocks = done or [scipy.sparse.csr_array(shape, dtype=self.dtype)]
        return scipy.sparse.vstack(blocks, format="csr")

    def _has_wrong_index(self, X: Any) -> bool:
        """Whether `set_output` would put a pandas index of structures on rows of sites."""
        return hasattr(X, "iloc") and self.per_site

    def _allocate(self, shape: tuple[int, int]) -> np.ndarray:
        try:
            return np.zeros(shape, self.dtype)
        except MemoryError:
            raise OrbifieldError(
                f"{shape[0]:,} rows of {shape[1]:,} columns do not fit in memory: "
                "describe fewer structures at a time"
            ) from None

    def _fill_usable(self, batch: Structures, out: np.ndarray) -> dict[int, str]:
        """Fill `out`, with NaN for the unusable structures, and return why each fails."""
        causes = self.find_failures(batch)

        def fill(usable: Structures) -> None:
            if not causes:
                self._fill(batch, out)
                return
            is_usable = np.ones(len(batch), bool)
            is_usable[list(causes)] = False
            rows = is_usable.repeat(self._row_counts(batch))
            part = self._allocate((int(rows.sum()), out.shape[1]))
            if len(usable):
                self._fill(usable, part)
            out[rows], out[~rows] = part, np.nan

        without_failures(fill, batch, causes)
        return causes


def pooling_plan(batch: Structures, pooling: str) -> tuple[np.ndarray, np.ndarray]:
    """For each site: the output row that it adds to, and the factor that it enters with.

    Sites count by their occupancy, so a mean is per atom and not per position.
    """
    if pooling == "none":
        return np.arange(len(batch.positions)), np.ones(len(batch.positions))
    owners, divisors = batch.owners, batch.n_atoms.copy()
    divisors[is_summed(batch, pooling)] = 1.0
    return owners, batch.filling / divisors[owners]


def is_summed(batch: Structures, pooling: str) -> np.ndarray:
    """Whether each structure's sites are added up, rather than averaged."""
    return batch.is_molecule if pooling == "auto" else np.full(len(batch), pooling == "sum")
