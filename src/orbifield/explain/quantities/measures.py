"""Quantities that a crystallographer could measure, for sites or for whole structures."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from orbifield.descriptors.voronoi.tessellation import voronoi
from orbifield.explain.quantities.bonds import (
    N_CODES,
    Kinds,
    in_order,
    least_by,
    only_bonds,
    tally_bonds,
)
from orbifield.geometry.neighbours import find_pairs
from orbifield.geometry.voronoi import Faces
from orbifield.structures import Structures
from orbifield.structures.batch import offsets_from_sizes
from orbifield.structures.composition import element_fractions
from orbifield.structures.elements import SPECIES, SYMBOLS

LIKE_REACH = 8.0  # Å, within which like atoms are looked for if they share no bond
HILL_LIMIT = 3.5  # Å between U atoms, below which their 5f shells overlap and seldom order
WEIGHTED = "solid-angle-weighted mean"


class Sort(IntEnum):
    SHORTEST = 0
    LENGTH = 1
    VOLUME = 2
    NEIGHBOURS = 3
    FRACTION = 4
    BONDS = 5  # per atom of the structure


class Measurable(NamedTuple):
    """An element of 0 is any element. For a site, the centre is always 0."""

    sort: int
    centre: int = 0
    neighbour: int = 0
    within: float = 0.0  # Å, for a count of all atoms to that distance and not of bonded ones

    @property
    def is_length(self) -> bool:
        return self.sort in (Sort.SHORTEST, Sort.LENGTH)

    @property
    def is_amount(self) -> bool:
        """Whether a row that lacks its elements has 0 of it, rather than no value."""
        return self.sort >= Sort.NEIGHBOURS

    @property
    def unit(self) -> str:
        return "Å" if self.is_length else "Å³" if self.sort == Sort.VOLUME else ""

    def name(self, per_site: bool) -> str:
        centre, neighbour = SYMBOLS[self.centre], SYMBOLS[self.neighbour]
        counted = f"{neighbour} neighbours" + f" of {centre}" * (not per_site)
        counted = f"{counted} within {self.within:.1f} Å" if self.within else f"bonded {counted}"
        pair = "–".join(SYMBOLS[number] for number in in_order(self.centre, self.neighbour))
        if not self.neighbour:
            volume = "Voronoi volume" if per_site else "volume per atom"
            names = ["shortest bond", f"{WEIGHTED} bond length", volume, "number of bonds"]
            names[-1] += " of an atom" * (not per_site)
        elif per_site:
            names = [f"distance to the nearest {neighbour}", f"{WEIGHTED} distance to {neighbour}"]
        else:
            names = [f"shortest {pair} distance", f"{WEIGHTED} {pair} bond length"]
        names += ["", f"number of {counted}", f"fraction of {neighbour}", f"{pair} bonds per atom"]
        return names[self.sort]


U_TO_U = Measurable(Sort.SHORTEST, SPECIES["U"], SPECIES["U"])


class Measures(NamedTuple):
    quantities: list[Measurable]
    table: np.ndarray  # (n_rows, n_quantities); NaN where a row has no such length

    def column(self, quantity: Measurable) -> np.ndarray:
        if quantity in self.quantities:
            return self.table[:, self.quantities.index(quantity)]
        return np.full(len(self.table), 0.0 if quantity.is_amount else np.nan)


Entries = tuple[Sort, np.ndarray, np.ndarray | int, np.ndarray | int, np.ndarray]


def measure(
    batch: Structures, per_site: bool, rows: np.ndarray | None = None, least_rows: int = 1
) -> Measures:
    """The quantities of all rows, or of these, that at least `least_rows` of them have."""
    n_rows = len(batch.positions) if per_site else len(batch)
    wanted, order = np.unique(np.arange(n_rows) if rows is None else rows, return_inverse=True)
    places = np.full(n_rows, -1)
    places[wanted] = np.arange(len(wanted))
    parts = [
        (places[own], np.broadcast_to((sort * N_CODES + a) * N_CODES + b, own.shape), values)
        for sort, own, a, b, values in _entries(batch, voronoi(batch), per_site)
    ]
    owners, keys, values = map(np.concatenate, zip(*parts, strict=True))
    is_kept = (owners >= 0) & np.isfinite(values)
    is_kept &= np.bincount(keys, is_kept)[keys] >= least_rows
    keys, columns = np.unique(keys[is_kept], return_inverse=True)
    quantities = [
        Measurable(k // N_CODES**2, k // N_CODES % N_CODES, k % N_CODES) for k in keys.tolist()
    ]
    table = np.tile([0.0 if each.is_amount else np.nan for each in quantities], (len(wanted), 1))
    table[owners[is_kept], columns] = values[is_kept]
    return Measures(quantities, table[order])


def measure_formulas(batch: Structures) -> Measures:
    fractions = element_fractions(batch)
    present = np.flatnonzero(fractions.any(axis=0)).tolist()
    return Measures([Measurable(Sort.FRACTION, 0, z) for z in present], fractions[:, present])


def _entries(batch: Structures, faces: Faces, per_site: bool) -> Iterator[Entries]:
    """Each has a sort, and its rows, centres, neighbours and values."""
    bonds = only_bonds(batch, faces)
    kinds = tally_bonds(batch, bonds, per_site)
    rows = np.arange(len(batch.positions) if per_site else len(batch))
    owners = bonds.centre if per_site else batch.owners[bonds.centre]
    weights = bonds.solid_angle * batch.filling[bonds.centre]
    lengths = np.bincount(owners, weights * bonds.distance, len(rows))
    angles = np.bincount(owners, weights, len(rows))
    yield Sort.LENGTH, rows, 0, 0, lengths / np.where(angles > 0, angles, np.nan)
    yield Sort.SHORTEST, rows, 0, 0, least_by(kinds.row, kinds.shortest, len(rows))
    fractions = element_fractions(batch)
    per_atom = kinds.number * (1 if per_site else fractions[kinds.row, kinds.centre])
    yield Sort.NEIGHBOURS, rows, 0, 0, np.bincount(kinds.row, per_atom, len(rows))
    centres = np.zeros_like(kinds.centre) if per_site else kinds.centre
    yield Sort.NEIGHBOURS, kinds.row, centres, kinds.neighbour, kinds.number
    once = centres <= kinds.neighbour
    pairs = kinds.row[once], centres[once], kinds.neighbour[once]
    yield Sort.LENGTH, *pairs, kinds.weighted_length[once]
    yield Sort.SHORTEST, *pairs, kinds.shortest[once]
    yield _unbonded_like_atoms(batch, kinds, per_site)
    if per_site:
        volumes = np.bincount(faces.centre, faces.area * faces.distance / 6, len(rows))
        yield Sort.VOLUME, rows, 0, 0, np.where(volumes > 0, volumes, np.nan)
        return
    yield Sort.VOLUME, rows, 0, 0, batch.volumes / batch.n_atoms
    holders, numbers = fractions.nonzero()
    yield Sort.FRACTION, holders, 0, numbers, fractions[holders, numbers]
    yield Sort.BONDS, *pairs, (per_atom / (1 + (centres == kinds.neighbour)))[once]


def _unbonded_like_atoms(batch: Structures, kinds: Kinds, per_site: bool) -> Entries:
    """The distance between like atoms that others lie between, such as U–U in UO₂."""
    rows = np.arange(len(batch.positions)) if per_site else batch.owners
    is_like = kinds.centre == kinds.neighbour
    keys = rows * N_CODES + batch.numbers
    is_alone = ~np.isin(keys, kinds.row[is_like] * N_CODES + kinds.centre[is_like])
    lattices = batch.owners * N_CODES + batch.numbers
    sites = np.flatnonzero(np.isin(lattices, lattices[is_alone]))
    sites = sites[np.argsort(lattices[sites], kind="stable")]
    nearest = np.full(len(rows), np.inf)
    if len(sites):
        used, sizes = np.unique(lattices[sites], return_counts=True)
        boxes = batch.cells[used // N_CODES], batch.pbc[used // N_CODES], offsets_from_sizes(sizes)
        centres, _, vectors = find_pairs(batch.positions[sites], *boxes, LIKE_REACH)
        nearest = least_by(
            sites[centres], np.sqrt(np.einsum("pi,pi->p", vectors, vectors)), len(rows)
        )
    keys, places = np.unique(keys[is_alone], return_inverse=True)
    numbers, values = keys % N_CODES, least_by(places, nearest[is_alone], len(keys))
    return Sort.SHORTEST, keys // N_CODES, 0 if per_site else numbers, numbers, values
