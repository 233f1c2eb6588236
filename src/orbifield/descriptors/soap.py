"""The smooth overlap of atomic positions, with DScribe's values."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
import scipy.sparse
from sklearn.exceptions import NotFittedError

from orbifield.descriptors import soap_centres, soap_columns
from orbifield.descriptors.base import POOLINGS, Descriptor
from orbifield.descriptors.soap_centres import Selection, parse_centres
from orbifield.descriptors.soap_columns import COMPRESSIONS, Blocks, own_slots
from orbifield.descriptors.soap_spectrum import Densities, Settings, plan_expansion
from orbifield.descriptors.soap_weighting import FLAT, parse_weighting
from orbifield.errors import OrbifieldError, check_choice
from orbifield.structures import Structures, as_structures
from orbifield.structures.elements import SYMBOLS, parse_elements

DEFAULT_R_CUT = 5.0
LIMITS = {"r_cut": (1, 50), "n_max": (1, 40), "l_max": (0, 20), "sigma": (0.001, 10)}
_OWN_CENTRES = "SOAP's centres"  # a key of `info`, so that they stay with their structures


class SOAP(Descriptor):
    """The power spectrum of the Gaussian-smeared density of each element around a centre.

    Parameters
    ----------
    r_cut : float or None
        The radius of the basis in Å. None is 5, or the range of the weighting function.
    n_max, l_max : int
        The number of radial functions, and the highest degree of the spherical harmonics.
    sigma : float
        The width of each atom's Gaussian in Å.
    species : elements or None
        Symbols or atomic numbers. None learns them in `fit`.
    weighting : dict or None
        A "function" of distance ("poly", "pow" or "exp") with its "r0", "c", "d" and "m", and
        "w0" for an atom at the centre.
    compression : "off", "crossover", "mu1nu1", "mu2" or dict
        Which pairs of species to keep. A dict holds a "mode" and a "species_weighting".
    centres : elements, list or None
        Element symbols, or site indices and Cartesian positions. None is every site.
    pooling : "auto", "mean", "sum", "inner" or "none"
        A row a centre ("none"), their sum or mean, or the spectrum of their mean density
        ("inner"); "auto" sums for a molecule and averages for a crystal.
    sparse : bool
        Return a SciPy CSR array.
    dtype : "float64" or "float32"
    n_jobs : int or None
        Threads; -1 is all cores.

    Examples
    --------
    >>> from ase.build import bulk
    >>> soap = SOAP(r_cut=4, n_max=2, l_max=4, sigma=0.5)
    >>> row = soap.fit_transform(bulk("Cu", a=3.615))[0]
    >>> print(soap.get_feature_names_out()[2], row[2].round(3))
    soap(Cu,Cu,l=0,n=2,n'=2) 13.902
    """

    _width: int | None = None  # if set, each structure has this many slots for its own species

    def __init__(
        self,
        *,
        r_cut: float | None = None,
        n_max: int = 6,
        l_max: int = 4,
        sigma: float = 1.0,
        species: str | Sequence[str | int] | None = None,
        weighting: Mapping[str, Any] | None = None,
        compression: str | Mapping[str, Any] = "off",
        centres: Any = None,
        pooling: str = "auto",
        sparse: bool = False,
        dtype: str = "float64",
        n_jobs: int | None = None,
    ) -> None:
        self.r_cut = r_cut
        self.n_max = n_max
        self.l_max = l_max
        self.sigma = sigma
        self.species = species
        self.weighting = weighting
        self.compression = compression
        self.centres = centres
        self.pooling = pooling
        self.sparse = sparse
        self.dtype = dtype
        self.n_jobs = n_jobs

    def transform(
        self, X: Any, errors: Literal["raise", "nan"] = "raise", centres: Any = None
    ) -> Any:
        """Describe `X`: `Structures`, ASE Atoms or pymatgen objects.

        An unusable structure raises `StructureError`, or with `errors="nan"` gets NaN rows.
        `centres` has a list of site indices and positions for each structure, and overrides the
        constructor's.
        """
        structures = as_structures(X)
        if centres is not None:
            structures = _with_centres(structures, centres)
        if self.sparse:
            return self._transform_sparse(structures, errors)
        return super().transform(structures, errors)

    def fitted_params(self) -> dict[str, Any]:
        mode, weights = self._compression()
        by_symbol = {SYMBOLS[number]: weight for number, weight in (weights or {}).items()}
        numbers = self._numbers()
        return {name: _plain(value) for name, value in super().fitted_params().items()} | {
            "species": None if numbers is None else [SYMBOLS[number] for number in numbers],
            "compression": {"mode": mode, "species_weighting": by_symbol} if weights else mode,
            "dtype": np.dtype(self.dtype).name,
        }

    @property
    def learns_columns(self) -> bool:
        return self.species is None and self._compression()[0] != "mu2"

    def _check_params(self) -> None:
        check_choice("pooling", self.pooling, (*POOLINGS, "inner"))
        if self.dtype not in (np.float64, np.float32, np.dtype("float64"), np.dtype("float32")):
            check_choice("dtype", self.dtype, ("float64", "float32"))
        plan_expansion(*self._settings()[:4])
        self._compression()
        if self.species is not None and not self._numbers():
            raise OrbifieldError("species is empty: name some elements, or let fit learn them")
        if self.centres is not None:
            choice = parse_centres(self.centres)
            if not choice.elements and not len(choice.sites):
                raise OrbifieldError("centres is empty: name some, or give None for every site")

    def _settings(self) -> Settings:
        weighting, r_cut = parse_weighting(self.weighting), self.r_cut
        if r_cut is None:
            r_cut = DEFAULT_R_CUT if weighting.function == FLAT else weighting.natural_cutoff()
        for name, (low, high) in LIMITS.items():
            value: Any = r_cut if name == "r_cut" else getattr(self, name)
            is_whole = name.endswith("_max")
            is_number = isinstance(value, Integral if is_whole else Real)
            if not is_number or not low <= value <= high:
                inferred = name == "r_cut" and self.r_cut is None
                raise OrbifieldError(
                    f"{name} must be a {'whole number' if is_whole else 'length in Å'} from {low} "
                    f"to {high}, {'but the weighting gives' if inferred else 'not'} {value!r}"
                )
        return Settings(
            float(r_cut), int(self.n_max), int(self.l_max), float(self.sigma), weighting
        )

    def _compression(self) -> tuple[str, dict[int, float] | None]:
        """The mode, and any weights by atomic number."""
        given = self.compression
        options = given if isinstance(given, Mapping) else {"mode": given}
        for key in options:
            check_choice("key of compression", key, ("mode", "species_weighting"))
        mode, weights = options.get("mode", "off"), options.get("species_weighting")
        check_choice("compression", mode, COMPRESSIONS)
        if weights is None:
            return mode, None
        if not (weights and isinstance(weights, Mapping)) or not all(
            isinstance(weight, Real) and math.isfinite(weight) for weight in weights.values()
        ):
            raise OrbifieldError(f"species_weighting must map elements to numbers, not {weights!r}")
        return mode, {z: float(w) for key, w in weights.items() for z in parse_elements([key])}

    def _numbers(self) -> list[int] | None:
        """The elements that may occur; None for any."""
        if self.species is not None:
            return parse_elements(self.species if np.iterable(self.species) else [self.species])
        if not self.learns_columns:
            return None
        if not hasattr(self, "species_"):
            raise NotFittedError("SOAP needs its species: call fit, or name them")
        return self.species_

    def _learn(self, structures: Structures) -> None:
        found = np.bincount(structures.elements[structures.occupancies > 0])
        self.species_ = (np.flatnonzero(found[1:]) + 1).tolist()

    def _labels(self) -> list[str]:
        if self._compression()[0] == "mu2":
            return ["all"]
        return [SYMBOLS[number] for number in self._numbers() or []]

    def _layout(self) -> Blocks:
        n_slots, mode = self._width or len(self._labels()), self._compression()[0]
        return soap_columns.lay_out_blocks(n_slots, int(self.n_max), int(self.l_max), mode)

    def _n_columns(self) -> int:
        return int(self._layout().starts[-1])

    def _column_names(self) -> list[str]:
        return soap_columns.column_names(self._layout(), self._labels(), self.n_max, self.l_max)

    def _select(self, batch: Structures) -> Selection:
        if _OWN_CENTRES in batch.info and len(batch):
            return soap_centres.select_each(batch, batch.info[_OWN_CENTRES])
        choice = None if self.centres is None else parse_centres(self.centres)
        return soap_centres.select(batch, choice)

    def _has_centres(self, batch: Structures) -> bool:
        return self.centres is not None or _OWN_CENTRES in batch.info

    def _row_counts(self, structures: Structures) -> np.ndarray:
        if self.per_site and self._has_centres(structures):
            return self._select(structures).counts(structures)
        return super()._row_counts(structures)

    def _costs(self, structures: Structures) -> np.ndarray:
        # A crystal's periodic images, which a chunk holds all at once, grow with the reach cubed.
        images = (self._settings().reach / 6) ** 3
        return structures.sizes + np.where(structures.is_molecule, 0, 8 * images)

    def _own_problems(self, batch: Structures) -> dict[int, str]:
        problems: dict[int, str] = {}
        unlisted = "was not seen in fit" if self.species is None else "is not among the species"
        for known, cause in [
            (self._numbers(), f"{unlisted}, so SOAP has no columns for it"),
            (self._compression()[1], "has no weight in species_weighting"),
        ]:
            if known is not None:
                for index, symbol in _find_other_elements(batch, list(known)).items():
                    problems.setdefault(index, f"element {symbol} {cause}")
        if self._has_centres(batch):
            selection = self._select(batch)
            is_missing = (selection.sites < 0) & np.isnan(selection.points[:, 0])
            for owner in np.unique(selection.owners[is_missing]).tolist():
                problems[owner] = f"a centre's index is past its {batch.sizes[owner]:,} sites"
            if not self.per_site:
                for owner in np.flatnonzero(selection.counts(batch) == 0).tolist():
                    problems[owner] = "it has none of the chosen centres"
        return problems

    def _fill(self, batch: Structures, out: np.ndarray) -> None:
        atoms = soap_centres.split_sites(batch)
        centres = soap_centres.place_centres(batch, atoms, self._select(batch), self.pooling)
        slots = self._slot_table()[atoms.elements]
        if self._width is not None:
            own = own_slots(self._held_slots(batch), self._width)
            slots = (own[atoms.owners] < slots[:, None]).sum(axis=1)
        weights = np.ones(len(SYMBOLS))
        for number, weight in (self._compression()[1] or {}).items():
            weights[number] = weight
        densities = Densities(
            self._settings(), self._layout(), batch, atoms, slots, weights[atoms.elements]
        )
        if self.pooling == "inner":
            densities.write_spectra_of_sums(centres, out, self.n_jobs)
        else:
            densities.write_spectra(centres, out, self.n_jobs)

    def _slot_table(self) -> np.ndarray:
        """The density that each element adds to."""
        table = np.zeros(len(SYMBOLS), np.int64)
        if len(labels := self._labels()) > 1:
            table[self._numbers()] = np.arange(len(labels))
        return table

    def _held_slots(self, batch: Structures) -> np.ndarray:
        atoms = soap_centres.split_sites(batch)
        held = np.zeros((len(batch), len(self._labels()) or 1), bool)
        held[atoms.owners, self._slot_table()[atoms.elements]] = True
        return held

    def _transform_sparse(self, structures: Structures, errors: Literal["raise", "nan"]) -> Any:
        """Describe each structure by its own species alone, then move the columns into place.

        So the cost does not grow with the species that a structure lacks.
        """
        self._check_params()
        held = self._held_slots(structures)
        width = int(held.sum(axis=1).max(initial=1))
        if width == held.shape[1]:
            return super().transform(structures, errors)
        narrow = copy.copy(self)
        narrow._width = width
        rows, layout = Descriptor.transform(narrow, structures, errors), narrow._layout()
        shifts = soap_columns.block_shifts(layout, self._layout(), own_slots(held, width))
        blocks = np.repeat(np.arange(len(layout.pairs), dtype=np.int32), np.diff(layout.starts))
        edges = rows.indptr[np.append(0, np.cumsum(self._row_counts(structures)))]
        owners = np.repeat(np.arange(len(structures), dtype=np.int32), np.diff(edges))
        columns = rows.indices + shifts.astype(np.int32)[owners, blocks[rows.indices]]
        shape = (rows.shape[0], self._n_columns())
        return scipy.sparse.csr_array((rows.data, columns, rows.indptr), shape)


def _find_other_elements(batch: Structures, known: list[int]) -> dict[int, str]:
    """The symbol of an element that is not `known`, for each structure that has one."""
    is_other = np.ones(len(SYMBOLS), bool)
    is_other[known] = False
    sites, places = np.nonzero(is_other[batch.elements] & (batch.occupancies > 0))
    if len(sites) == 0:
        return {}
    owners, first = np.unique(batch.owners[sites], return_index=True)
    numbers = batch.elements[sites[first], places[first]]
    return {owner: SYMBOLS[number] for owner, number in zip(owners.tolist(), numbers, strict=True)}


def _with_centres(structures: Structures, centres: Any) -> Structures:
    """Attach to each structure its own list of sites and points."""
    lists = list(centres) if np.iterable(centres) else []
    choices = [parse_centres(own) for own in lists if np.iterable(own) and not isinstance(own, str)]
    if not len(lists) == len(choices) == len(structures) or any(c.elements for c in choices):
        raise OrbifieldError(
            "centres must hold a list of site indices and positions for each of the "
            f"{len(structures):,} structures; give the constructor those that all share"
        )
    return replace(structures, info={_OWN_CENTRES: np.fromiter(choices, object, len(choices))})


def _plain(value: Any) -> Any:
    """`value` with NumPy's arrays and numbers, at any depth, as Python's."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if np.iterable(value) and not isinstance(value, str):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
