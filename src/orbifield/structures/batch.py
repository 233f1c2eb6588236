"""`Structures`: many structures held as flat arrays."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Generic, TypeVar

import numpy as np

from orbifield.errors import Failure, OrbifieldError, StructureError
from orbifield.structures.elements import ATOMIC_NUMBERS
from orbifield.structures.exporting import PYMATGEN_FILLING, Exported

FULL = 1 - 1e-6  # an occupancy above this is a full site
ONLY_FORMULA = "it has only a formula; this needs a structure"
Value = TypeVar("Value")


class _cached(Generic[Value]):
    """`cached_property` without the lock that Python 3.11 takes, one for all batches."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, batch: Any, owner: type) -> Value:
        if batch is None:
            return self  # type: ignore[return-value]
        value = batch.__dict__[self.compute.__name__] = self.compute(batch)
        return value


@dataclass(frozen=True, eq=False, repr=False)
class Structures:
    """A batch of crystals and molecules. Structure `i` owns sites `offsets[i]:offsets[i + 1]`.

    Index it with an integer, an id, a slice, a mask or a list to get a smaller batch.

    A row may have only a formula (see `is_formula`). It then has a site for each species, whose
    occupancy is the amount; its positions and cell are NaN.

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
    site_labels : (n_sites,) object array of str, or None
        What a CIF calls each site, as `Fe3`; "" for a site from another kind of file.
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
    site_labels: np.ndarray | None = None

    def __post_init__(self) -> None:
        # Every other dtype, layout or read-only flag would compile each kernel once more.
        fields = vars(self)
        for name, dtype in _DTYPES:
            array: np.ndarray = np.ascontiguousarray(fields[name], dtype)
            fields[name] = array if array.flags.writeable else array.copy()
        if self.site_labels is not None and len(self.site_labels) != len(self.positions):
            fields["site_labels"] = None  # `replace` gave it other sites

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        keys = ", ".join([*self.info, *self.arrays]) or "none"
        return f"<Structures: {len(self):,} with {len(self.positions):,} sites; keys: {keys}>"

    def __iter__(self) -> Iterator["Structures"]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, id_: object) -> bool:
        return id_ in self._rows_by_id

    def __getitem__(self, selection: Any) -> "Structures":
        if isinstance(selection, tuple) and not isinstance(selection[-1], str):
            selection = selection[0]  # scikit-learn indexes with [rows, ...]
        if isinstance(selection, str):
            selection = self._row_of(selection)
        elif _holds_text(selection):
            selection = list(map(self._row_of, selection))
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
            None if self.site_labels is None else self.site_labels[sites],
        )

    @_cached
    def _rows_by_id(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, id_ in enumerate(self.ids.tolist()):
            rows.setdefault(id_, []).append(row)
        return rows

    def _row_of(self, id_: str) -> int:
        rows = self._rows_by_id.get(id_, [])
        if len(rows) > 1:
            raise OrbifieldError(
                f"{len(rows):,} structures have the id {id_!r}: "
                f"take them all with structures[structures.ids == {id_!r}]"
            )
        if not rows:
            close = get_close_matches(str(id_), self.ids[:10_000].tolist(), n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            hint = f" For the key, use structures.info[{id_!r}]" if id_ in self.info else hint
            raise OrbifieldError(f"no structure has the id {id_!r}.{hint}")
        return rows[0]

    def to_ase(self) -> list[Any]:
        """ASE Atoms, with the id and keys in `info`, and occupancies as ASE keeps those of a CIF.

        Deuterium and tritium become hydrogen.
        """
        self._refuse(self.is_formula, ONLY_FORMULA)
        return list(map(Exported.to_ase, self._exported(), self.is_disordered))

    def to_pymatgen(self) -> list[Any]:
        """A pymatgen Structure, Molecule or Composition each. The id and keys are `properties`."""
        self._refuse(
            (self.sum_sites(self.filling > PYMATGEN_FILLING) > 0) & ~self.is_formula,
            "a site's occupancies add up to more than 1: pymatgen refuses that",
        )
        return list(map(Exported.to_pymatgen, self._exported(), self.is_formula))

    def _refuse(self, refused: np.ndarray, cause: str) -> None:
        if rows := np.flatnonzero(refused).tolist():
            raise StructureError(self.failures(dict.fromkeys(rows, cause)))

    def _exported(self) -> Iterator[Exported]:
        keys = [(name, values.tolist(), is_known(values)) for name, values in self.info.items()]
        arrays = [(name, values, self.has_values(name)) for name, values in self.arrays.items()]
        for i, sites in enumerate(map(slice, self.offsets[:-1], self.offsets[1:])):
            yield Exported(
                self.species[sites],
                self.occupancies[sites],
                self.positions[sites],
                self.cells[i],
                self.pbc[i],
                {"id": self.ids[i]} | {name: values[i] for name, values, has in keys if has[i]},
                {name: values[sites] for name, values, has in arrays if has[i]},
            )

    @property
    def shape(self) -> tuple[int]:
        """Makes scikit-learn index the batch as a whole rather than row by row."""
        return (len(self),)

    @_cached
    def sizes(self) -> np.ndarray:
        """The number of sites in each structure."""
        return self.offsets[1:] - self.offsets[:-1]

    @_cached
    def owners(self) -> np.ndarray:
        """The index of each site's structure."""
        return np.arange(len(self.cells)).repeat(self.sizes)

    @_cached
    def elements(self) -> np.ndarray:
        """`species` as atomic numbers (int64), so that D and T are hydrogen."""
        return ATOMIC_NUMBERS.take(self.species)

    @_cached
    def numbers(self) -> np.ndarray:
        """The atomic number of each site's main element."""
        return np.ascontiguousarray(self.elements[:, 0])

    @_cached
    def filling(self) -> np.ndarray:
        """Each site's total occupancy."""
        return np.add.reduce(self.occupancies, 1)

    @_cached
    def n_atoms(self) -> np.ndarray:
        """Atoms in each structure, weighted by occupancy."""
        return self.sum_sites(self.filling)

    @_cached
    def is_formula(self) -> np.ndarray:
        """Which rows have only a formula. They are neither molecules, crystals nor disordered."""
        no_cell = np.isnan(self.cells[:, 0, 0])
        if not np.count_nonzero(no_cell):
            return no_cell
        return (
            no_cell & ~self.pbc.any(axis=1) & (self.sum_sites(~np.isnan(self.positions[:, 0])) == 0)
        )

    @_cached
    def is_molecule(self) -> np.ndarray:
        return ~(np.logical_or.reduce(self.pbc, 1) | self.is_formula)

    @_cached
    def is_bulk(self) -> np.ndarray:
        """Whether each structure is periodic in all three directions."""
        return np.logical_and.reduce(self.pbc, 1)

    @_cached
    def is_disordered(self) -> np.ndarray:
        """Whether some site of each structure is partly empty, overfull or holds two elements."""
        main = self.occupancies[:, 0]
        if self.species.shape[1] > 1:
            main = (self.occupancies * (self.elements == self.elements[:, :1])).sum(axis=1)
        is_odd = (main < FULL) | (self.filling > 2 - FULL)
        if not np.count_nonzero(is_odd):
            return np.zeros(len(self), bool)
        return (self.sum_sites(is_odd) > 0) & ~self.is_formula

    @_cached
    def volumes(self) -> np.ndarray:
        """Cell volumes in Å³; NaN unless periodic in all three directions."""
        volumes = np.full(len(self), np.nan)
        volumes[self.is_bulk] = np.abs(np.linalg.det(self.cells[self.is_bulk]))
        return volumes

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


def _holds_text(selection: Any) -> bool:
    is_list = isinstance(selection, list | tuple) or getattr(selection, "ndim", 0) == 1
    return is_list and isinstance(next(iter(selection), None), str)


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
