"""`Structures`: many structures held as flat arrays."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from orbifield.errors import Failure
from orbifield.structures.elements import ATOMIC_NUMBERS

FULL = 1 - 1e-6  # an occupancy above this is a full site


@dataclass(frozen=True, eq=False, repr=False)
class Structures:
    """A batch of crystals and molecules. Structure `i` owns sites `offsets[i]:offsets[i + 1]`.

    Index it with an integer, a slice, a mask or a list to get a smaller batch.

    Attributes
    ----------
    offsets : (n + 1,) int64
    species : (n_sites, k) uint8
        Indices into `elements.SYMBOLS`: atomic numbers, with codes of their own for D and T.
        A site's species come by falling occupancy, padded with 0. k is 1 unless a site is mixed.
    occupancies : (n_sites, k) float64
    positions : (n_sites, 3) float64, Cartesian, in Å
    cells : (n, 3, 3) float64, a lattice vector a row; rows of open directions are ignored
    pbc : (n, 3) bool
    ids, sources : (n,) object arrays of str; `sources` holds the file's path, or ""
    info : per-structure keys, each (n,)
        Numbers are float64 with NaN where missing; anything else is object with None.
    arrays : per-site arrays, each (n_sites,) or (n_sites, m), typed like `info`
    """

    offsets: np.ndarray
    species: np.ndarray
    occupancies: np.ndarray
    positions: np.ndarray
    cells: np.ndarray
    pbc: np.ndarray
    ids: np.ndarray
    sources: np.ndarray
    info: dict[str, np.ndarray] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Every other dtype, layout or read-only flag would compile each kernel once more.
        fields = vars(self)
        for name, dtype in _DTYPES:
            array: np.ndarray = np.ascontiguousarray(fields[name], dtype)
            fields[name] = array if array.flags.writeable else array.copy()

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        keys = ", ".join([*self.info, *self.arrays]) or "none"
        return f"<Structures: {len(self):,} with {len(self.positions):,} sites; keys: {keys}>"

    def __iter__(self) -> Iterator["Structures"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, selection: Any) -> "Structures":
        if isinstance(selection, tuple):  # scikit-learn indexes with [rows, ...]
            selection = selection[0]
        if isinstance(selection, int | np.integer):
            index = range(len(self))[selection]
            selection = slice(index, index + 1)
        sites: Any
        if isinstance(selection, slice) and selection.step in (None, 1):
            start, stop, _ = selection.indices(len(self))
            edges = self.offsets[start : max(start, stop) + 1]
            offsets, sites = edges - edges[0], slice(edges[0], edges[-1])
        else:
            selection = np.arange(len(self))[selection]
            sizes = self.sizes[selection]
            offsets = offsets_from_sizes(sizes)
            sites = join_ranges(self.offsets[selection], sizes)
        return Structures(
            offsets,
            self.species[sites],
            self.occupancies[sites],
            self.positions[sites],
            self.cells[selection],
            self.pbc[selection],
            self.ids[selection],
            self.sources[selection],
            {key: values[selection] for key, values in self.info.items()},
            {key: values[sites] for key, values in self.arrays.items()},
        )

    @property
    def shape(self) -> tuple[int]:
        """Makes scikit-learn index the batch as a whole rather than row by row."""
        return (len(self),)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of sites in each structure."""
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def owners(self) -> np.ndarray:
        """The index of each site's structure."""
        return np.arange(len(self.cells)).repeat(self.sizes)

    @cached_property
    def elements(self) -> np.ndarray:
        """`species` as atomic numbers (int64), so that D and T are hydrogen."""
        return ATOMIC_NUMBERS.take(self.species)

    @cached_property
    def numbers(self) -> np.ndarray:
        """The atomic number of each site's main element."""
        return np.ascontiguousarray(self.elements[:, 0])

    @cached_property
    def filling(self) -> np.ndarray:
        """Each site's total occupancy."""
        return np.add.reduce(self.occupancies, 1)

    @cached_property
    def n_atoms(self) -> np.ndarray:
        """Atoms in each structure, weighted by occupancy."""
        return self.sum_sites(self.filling)

    @cached_property
    def is_molecule(self) -> np.ndarray:
        return ~np.logical_or.reduce(self.pbc, 1)

    @cached_property
    def is_bulk(self) -> np.ndarray:
        """Whether each structure is periodic in all three directions."""
        return np.logical_and.reduce(self.pbc, 1)

    @cached_property
    def is_disordered(self) -> np.ndarray:
        """Whether some site of each structure is partly empty or holds two elements."""
        if not np.count_nonzero(self.occupancies < FULL):
            return np.zeros(len(self), bool)
        main = (self.occupancies * (self.elements == self.elements[:, :1])).sum(axis=1)
        return self.sum_sites(main < FULL) > 0

    @cached_property
    def volumes(self) -> np.ndarray:
        """Cell volumes in Å³; NaN unless periodic in all three directions."""
        return np.where(self.is_bulk, np.abs(np.linalg.det(self.cells)), np.nan)

    def sum_sites(self, values: np.ndarray) -> np.ndarray:
        """Add up one number a site into one a structure."""
        return np.bincount(self.owners, values, len(self)).astype(np.float64, copy=False)

    def has_values(self, name: str) -> np.ndarray:
        """Which structures have a value of a per-site array on some site."""
        values = self.arrays[name]
        known: Any = is_known(values).all(axis=tuple(range(1, values.ndim)))
        return self.sum_sites(known) > 0

    def without(self, indices: Collection[int]) -> "Structures":
        return self[np.delete(np.arange(len(self)), list(indices))] if indices else self

    def failures(self, causes: Mapping[int, str]) -> list[Failure]:
        """Attach file and id to causes that are keyed by structure index."""
        return [Failure(self.sources[i], self.ids[i], causes[i], int(i)) for i in sorted(causes)]


_DTYPES = (
    ("offsets", np.dtype(np.int64)),
    ("species", np.dtype(np.uint8)),
    ("occupancies", np.dtype(np.float64)),
    ("positions", np.dtype(np.float64)),
    ("cells", np.dtype(np.float64)),
    ("pbc", np.dtype(bool)),
    ("ids", np.dtype(object)),
    ("sources", np.dtype(object)),
)


def offsets_from_sizes(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    offsets[1:] = sizes
    return np.add.accumulate(offsets)


def join_ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The numbers from each start, so many of each, one range after another."""
    offsets = offsets_from_sizes(sizes)
    return np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(sizes)


def is_known(values: np.ndarray) -> np.ndarray:
    """Where a key or a per-site array has a value, and neither NaN nor None."""
    return (values != None) & (values == values)  # noqa: E711 (elementwise)
