"""Drop candidates that an earlier one repeats, from the same parent or another.

Compositions are compared first. Structures are compared only where those agree, and then once for
each pattern of sites, whichever elements fill it.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from orbifield._hashing import scramble
from orbifield._progress import track
from orbifield.discover.candidates.crystal import as_crystal
from orbifield.discover.candidates.matching import Match, StructureTypes
from orbifield.discover.candidates.mixes import Mixes, group_rows, hash_rows, partitions
from orbifield.discover.candidates.parent import Parent
from orbifield.discover.candidates.series import Series, each_mixes, fill
from orbifield.structures.batch import offsets_from_sizes
from orbifield.structures.elements import SYMBOLS

SAME_COMPOSITION = 1e-11
MAX_COMPARED = 1000  # orderings of one composition, from different parents or changes
_WEIGHTS = np.random.default_rng(0).random(len(SYMBOLS))


class Duplicates:
    def __init__(self) -> None:
        self.types = StructureTypes()
        self.matches: dict[tuple[object, ...], Match] = {}

    def distinct(self, parents: Sequence[Parent]) -> list[Series]:
        """Each parent's combinations of options that are possible and new."""
        series = [Series(p, np.arange(p.numbers.start, p.numbers.stop)) for p in parents]
        offsets, compositions = _compositions(series)
        is_kept, suspects = ~np.isnan(compositions), _repeated(compositions)[0]
        del compositions
        keys, edges = np.zeros(len(suspects), np.uint64), suspects.searchsorted(offsets)
        for index in track(np.flatnonzero(np.diff(edges)).tolist(), "Comparing parents"):
            own, parent = slice(*edges[index : index + 2]), parents[index]
            numbers = series[index].numbers[suspects[own] - offsets[index]]
            for chunk, mixes in each_mixes(parent, numbers):
                keys[own][chunk] = self._keys(parent, mixes)
        is_kept[suspects] = False
        is_kept[suspects[np.unique(keys, return_index=True)[1]]] = True
        pairs = zip(series, np.split(is_kept, offsets[1:-1]), strict=True)
        return [Series(own.parent, own.numbers[kept]) for own, kept in pairs if kept.any()]

    def drop_orderings(self, series: Sequence[Series]) -> None:
        """Mark the orderings that another parent or change has given already."""
        offsets, compositions = _compositions(series)
        suspects, groups = _repeated(compositions)
        for members in track(group_rows(groups[:, None]), "Comparing orderings"):
            owners = offsets.searchsorted(suspects[members], "right") - 1
            sources = [series[owner] for owner in owners]
            are_compared = all(own.orderings is None for own in sources)
            if are_compared or sum(own.n_each for own in sources) > MAX_COMPARED:
                continue
            seen = np.empty(0, np.uint64)
            for own, row in zip(sources, suspects[members] - offsets[owners], strict=True):
                keys = self._ordering_keys(own, own.parent.mixes(own.numbers[row : row + 1]))
                own.dropped += (row * own.n_each + np.flatnonzero(np.isin(keys, seen))).tolist()
                seen = np.append(seen, keys)

    def _keys(self, parent: Parent, mixes: Mixes) -> np.ndarray:
        """Numbers that are equal for duplicates."""
        if parent.one.is_formula[0]:
            shares = mixes.amounts / mixes.amounts.sum(axis=2, keepdims=True)
            return Mixes(mixes.species, shares * 1e3).labels()[:, 0]
        labels = mixes.labels()
        patterns, keys = partitions(labels), np.zeros(len(labels), np.uint64)
        for rows in group_rows(patterns):
            pattern = patterns[rows[0]]
            if (name := (parent, pattern.tobytes())) not in self.matches:
                self.matches[name] = self._identify(parent, pattern, mixes, rows[:1])
            keys[rows] = _least_hash(labels[rows], self.matches[name])
        return keys

    def _identify(
        self, parent: Parent, pattern: np.ndarray, mixes: Mixes, row: np.ndarray
    ) -> Match:
        one, kinds = fill(parent, Mixes(*(own[row] for own in mixes))), pattern[parent.sublattices]
        kinds = kinds[kinds >= 0]
        if one.is_bulk[0] and (match := self.types.identify(as_crystal(one, kinds))):
            return match
        # Without a space group, only the very same positions make a duplicate.
        return Match(-zlib.crc32(one.positions.tobytes() + one.cells.tobytes()), kinds[None])

    def _ordering_keys(self, series: Series, mixes: Mixes) -> np.ndarray:
        if series.orderings is None:
            return self._keys(series.parent, mixes)
        # Several sublattices may hold one element, so the pattern depends on the elements too.
        species, keys = mixes.species[0], []
        _, firsts, pattern = np.unique(species.ravel(), return_index=True, return_inverse=True)
        pattern, flat = firsts[pattern].reshape(species.shape), species.reshape(1, -1, 1)
        labels, layouts = Mixes(flat, np.ones(flat.shape)).labels(), None
        for number in range(series.n_each):
            if (name := (series.orderings, number, pattern.tobytes())) not in self.matches:
                layouts = layouts or series.orderings.layouts(np.arange(series.n_each))
                one = layouts[number]
                places = (one.arrays[key].astype(np.int64) for key in ("sublattice", "slot"))
                kinds = pattern[*places]
                match = self.types.identify(as_crystal(one, kinds))
                self.matches[name] = match or Match(-len(self.matches) - 1, kinds[None])
            keys.append(_least_hash(labels, self.matches[name]))
        return np.concatenate([np.empty(0, np.uint64), *keys])


def _least_hash(labels: np.ndarray, match: Match) -> np.ndarray:
    return hash_rows(labels[:, match.orders]).min(axis=1) + scramble(np.array([match.number]))


def _compositions(series: Sequence[Series]) -> tuple[np.ndarray, np.ndarray]:
    """Where each series starts, and a number that equal compositions share; NaN if no atoms."""
    offsets = offsets_from_sizes([len(own.numbers) for own in series])
    projections = np.empty(offsets[-1])
    for own, out in zip(series, np.split(projections, offsets[1:-1]), strict=False):
        weights = 1 if own.parent.one.is_formula[0] else own.parent.multiplicities[:, None]
        for chunk, (species, amounts) in each_mixes(own.parent, own.numbers):
            if own.orderings is not None:
                amounts = own.orderings.shares[None, :, :-1]
                weights = own.orderings.n_sites[:, None]
            atoms = amounts * weights
            with np.errstate(invalid="ignore"):
                out[chunk] = (atoms * _WEIGHTS[species]).sum(axis=(1, 2)) / atoms.sum(axis=(1, 2))
    return offsets, projections


def _repeated(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rising indices of the values that occur several times, and a number for each value."""
    rising = np.sort(values)
    is_tied = np.diff(rising) < SAME_COMPOSITION
    starts = np.append(-np.inf, rising[:-1][is_tied & ~np.append(False, is_tied[:-1])])
    del rising
    numbers = starts.searchsorted(values, "right") - 1
    indices = np.flatnonzero(values - starts[numbers] < 10 * SAME_COMPOSITION)
    return indices, numbers[indices]
