"""The smooth overlap of atomic positions, with DScribe's values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from sklearn.exceptions import NotFittedError

from orbifield.descriptors.base import POOLINGS, Descriptor
from orbifield.descriptors.soap.centres import parse_centres
from orbifield.descriptors.soap.columns import COMPRESSIONS
from orbifield.descriptors.soap.rows import OWN_CENTRES, SoapRows
from orbifield.descriptors.soap.spectrum import SoapSettings, plan_expansion
from orbifield.descriptors.soap.weighting import FLAT, parse_weighting
from orbifield.errors import OrbifieldError, check_choice
from orbifield.structures import Structures, as_structures
from orbifield.structures.elements import SYMBOLS, parse_elements
from orbifield.structures.types import StructuresLike

DEFAULT_R_CUT = 5.0
LIMITS = {"r_cut": (1, 50), "n_max": (1, 40), "l_max": (0, 20), "sigma": (0.001, 10)}
DTYPES = ("float64", "float32", np.float64, np.float32, np.dtype("f8"), np.dtype("f4"))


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
        self, X: StructuresLike, errors: Literal["raise", "nan"] = "raise", centres: Any = None
    ) -> Any:
        """Describe `X`: `Structures`, ASE Atoms or pymatgen objects.

        An unusable structure raises `StructureError`, or with `errors="nan"` gets NaN rows.
        `centres` has a list of site indices and positions for each structure, and overrides the
        constructor's.
        """
        if self._has_wrong_index(X):
            return self.transform(as_structures(X), errors, centres)
        rows, structures = self._rows(self._numbers()), as_structures(X)
        if centres is not None:
            structures = _with_centres(structures, centres)
        return rows.describe(structures, errors)

    def find_failures(self, X: StructuresLike) -> dict[int, str]:
        return self._rows(self._numbers()).find_failures(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return self._rows(self._numbers()).get_feature_names_out()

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
        self._rows(None if self.species is None else self._numbers())

    def _rows(self, numbers: list[int] | None) -> SoapRows:
        """Check the parameters, and hand them to what does the work."""
        check_choice("pooling", self.pooling, (*POOLINGS, "inner"))
        if self.dtype not in DTYPES:
            check_choice("dtype", self.dtype, DTYPES[:2])
        settings = self._settings()
        plan_expansion(*settings[:4])
        if self.species is not None and not numbers:
            raise OrbifieldError("species is empty: name some elements, or let fit learn them")
        centres = None if self.centres is None else parse_centres(self.centres)
        if centres and not centres.elements and not len(centres.sites):
            raise OrbifieldError("centres is empty: name some, or give None for every site")
        return SoapRows(
            settings,
            numbers,
            "was not seen in fit" if self.species is None else "is not among the species",
            *self._compression(),
            centres,
            self.pooling,
            self.n_jobs,
            self.sparse,
            self.dtype,
        )

    def _settings(self) -> SoapSettings:
        weighting, r_cut = parse_weighting(self.weighting), self.r_cut
        if r_cut is None:
            r_cut = DEFAULT_R_CUT if weighting.function == FLAT else weighting.natural_cutoff()
        for name, (low, high) in LIMITS.items():
            value: Any = r_cut if name == "r_cut" else getattr(self, name)
            is_whole = name.endswith("_max")
            is_number = isinstance(value, (int, Integral) if is_whole else (float, int, Real))
            if not is_number or not low <= value <= high:
                inferred = name == "r_cut" and self.r_cut is None
                raise OrbifieldError(
                    f"{name} must be a {'whole number' if is_whole else 'length in Å'} from {low} "
                    f"to {high}, {'but the weighting gives' if inferred else 'not'} {value!r}"
                )
        return SoapSettings(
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


def _with_centres(structures: Structures, centres: Any) -> Structures:
    """Attach to each structure its own list of sites and points."""
    lists = list(centres) if np.iterable(centres) else []
    choices = [parse_centres(own) for own in lists if np.iterable(own) and not isinstance(own, str)]
    if not len(lists) == len(choices) == len(structures) or any(c.elements for c in choices):
        raise OrbifieldError(
            "centres must hold a list of site indices and positions for each of the "
            f"{len(structures):,} structures; give the constructor those that all share"
        )
    return replace(structures, info={OWN_CENTRES: np.fromiter(choices, object, len(choices))})


def _plain(value: Any) -> Any:
    """`value` with NumPy's arrays and numbers, at any depth, as Python's."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if np.iterable(value) and not isinstance(value, str):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
