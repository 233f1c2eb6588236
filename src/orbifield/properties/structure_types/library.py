"""The fitted structure types, as plain arrays.

A *type* is a space group with its Wyckoff sites. Its sites fall into *roles*, such as the A, B and
X of a perovskite. A *family* is three or more like compounds of a type, and keeps only their means.
An *ordering* says which sites of a type share an element, and numbers these groups, its *slots*,
by rising size. Most types also have orderings that merge two roles, or split one.
"""

from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from orbifield.descriptors.fingerprint.chemistry import properties, standard_properties
from orbifield.structures.batch import offsets_from_sizes

TYPES_FILE = Path(__file__).with_name("types.npz")
# The kinds of ordering: the type's own, two made-up ones, a user's crystal
OWN, MERGED, SPLIT, TEMPLATE = range(4)
BY_HULL, BY_POLYMORPH = 0.012, 0.004  # eV/atom; the scales on which weights fall
CLOSE = 0.06  # eV/atom between polymorphs that DFT may put in the wrong order
EXACT = ("metrics", "projectors", "expressions")  # the others are stored in half precision
TRAITS = ("covalent radius", "log polarizability", "electronegativity", "group")


class Types(NamedTuple):
    """The free parameters are a mean plus a few modes, whose amplitudes depend on the elements."""

    site_offsets: np.ndarray
    orbit_offsets: np.ndarray
    role_offsets: np.ndarray
    family_offsets: np.ndarray
    metrics: np.ndarray  # (n, 1 + n_modes, 6) of the primitive cell: aa, bb, cc, ab, ac, bc
    lattices: np.ndarray  # rows of `projectors`
    limits: np.ndarray  # (n, 2, n_modes) the lowest and highest amplitudes
    spreads: np.ndarray  # how far its compounds lie from the fit
    roles: np.ndarray  # by site
    orbits: np.ndarray  # by site
    wyckoffs: np.ndarray  # by site, rows of `expressions`
    points: np.ndarray  # (n_orbits, 1 + n_modes, 3) the x, y and z of each orbit
    slopes: np.ndarray  # (n_roles, n_traits, n_modes)
    projectors: np.ndarray  # (m, 6, 6) onto the metrics that a lattice system allows
    expressions: np.ndarray  # (m, 3, 4) coordinates such as (x, 2x, 1/4), as affine maps


class Families(NamedTuple):
    weights: np.ndarray  # how many compounds, with unstable ones counting less
    amplitudes: np.ndarray  # (n, n_modes) at the family's mean elements
    role_offsets: np.ndarray
    share_offsets: np.ndarray  # for each role of each family
    elements: np.ndarray
    shares: np.ndarray  # of those elements in the role


class Orderings(NamedTuple):
    """Sorted by ratio."""

    types: np.ndarray
    kinds: np.ndarray
    weights: np.ndarray  # against the type's own ordering
    space_groups: np.ndarray  # 0 if not known
    names: np.ndarray  # rows of the library's `names`
    site_offsets: np.ndarray
    slots: np.ndarray  # by site
    ratios: np.ndarray  # the distinct ones, rising: see `ratio_keys`
    ratio_offsets: np.ndarray


@dataclass
class TypeLibrary:
    types: Types
    families: Families
    orderings: Orderings
    names: np.ndarray
    affinities: np.ndarray  # (2, 104, 104) the log of how readily one element replaces another

    def __post_init__(self) -> None:
        # One dtype for each field, or the search would compile once for each library.
        self.types = Types(*map(_widen, self.types))
        self.families = Families(*map(_widen, self.families))
        self.orderings = Orderings(*map(_widen, self.orderings))
        self.names, self.affinities = self.names.astype(object), _widen(self.affinities)

    @cached_property
    def role_traits(self) -> np.ndarray:
        """The mean traits of the elements in each role of each family."""
        terms = element_traits()[self.families.elements] * self.families.shares[:, None]
        return np.add.reduceat(terms, self.families.share_offsets[:-1])


def crystal_weights(heights: np.ndarray, formulas: np.ndarray) -> np.ndarray:
    """How much known crystals count, by their heights above the hull and above their polymorphs.

    Of many close polymorphs the lowest is partly the luckiest, so they count more alike, and less.
    """
    lowest, n_close = compare_polymorphs(heights, formulas)
    excess = (heights.clip(0) - lowest) / (BY_POLYMORPH * n_close**0.5)
    return 1 / (1 + lowest / BY_HULL) / (1 + excess) / n_close**0.5


def compare_polymorphs(heights: np.ndarray, formulas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each crystal, the least height of its formula, and how many crystals are close to it."""
    formulas, heights = np.unique(formulas, return_inverse=True)[1], heights.clip(0)
    lowest = np.full(len(heights), np.inf)
    np.minimum.at(lowest, formulas, heights)
    return lowest[formulas], np.bincount(formulas, heights < lowest[formulas] + CLOSE)[formulas]


@cache
def element_traits() -> np.ndarray:
    """(104, n_traits), on one scale."""
    columns = [list(properties()).index(name) for name in TRAITS]
    return standard_properties()[:, columns].astype(np.float32)


@cache
def bundled_library() -> TypeLibrary:
    with np.load(TYPES_FILE) as stored:
        return from_arrays(dict(stored))


def to_arrays(library: TypeLibrary) -> dict[str, np.ndarray]:
    """As small as they can be: offsets become sizes, and fitted numbers half precision."""
    arrays = {"names": library.names.astype(str), "affinities": library.affinities.astype("f2")}
    for part in fields(library)[:3]:
        for name, values in getattr(library, part.name)._asdict().items():
            values = np.diff(values) if name.endswith("offsets") else values
            if values.dtype.kind == "i":
                values = values.astype(np.min_scalar_type(values.max()))
            elif values.dtype.kind == "f" and name not in EXACT:
                values = values.astype(np.float16)
            arrays[f"{part.name}.{name}"] = values
    return arrays


def from_arrays(arrays: dict[str, np.ndarray]) -> TypeLibrary:
    def read(part: str, names: tuple[str, ...]) -> list[np.ndarray]:
        found = ((name, arrays[f"{part}.{name}"]) for name in names)
        return [offsets_from_sizes(v) if name.endswith("offsets") else v for name, v in found]

    return TypeLibrary(
        Types(*read("types", Types._fields)),
        Families(*read("families", Families._fields)),
        Orderings(*read("orderings", Orderings._fields)),
        arrays["names"],
        arrays["affinities"],
    )


def _widen(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.uint64:  # keys
        return values
    return np.ascontiguousarray(values, np.float32 if values.dtype.kind == "f" else np.int32)
