"""One primitive cell for each crystal, whichever cell, origin and order of atoms it came in.

spglib's standard cell is not enough: it leaves open which of several equal settings and origins it
takes. So each is tried here, and the one whose coordinates come first in a fixed order is kept.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from orbifield.structures.batch import Structures, offsets_from_sizes
from orbifield.structures.symmetry import search_each, site_kinds

TOLERANCE = 0.01  # Å; more than files lose by rounding, and less than real distortions
SAME = 1e-4  # lengths, products of cell vectors and phases that differ by less, relatively, tie
STEPS = 1024  # to a cell edge, for comparing coordinates
# Atoms lie around the origin, so that a molecule in a box stays whole. The odd part keeps 0, 1/3
# and the like off the edges of the steps.
SHIFT = 0.5 + 0.371 / STEPS
_PHASE_WEIGHTS = np.array([1.0 + 0.3j, 0.6 + 0.7j, 0.2 + 0.5j])  # any unrelated numbers serve
_NEAR = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])


def primitive_cells(structures: Structures, tolerance: float = TOLERANCE) -> Structures:
    """Each crystal in its standard primitive cell, with atoms moved to their symmetric places.

    Atoms may be `tolerance` Å off those places. Each mix of elements and occupancies counts as a
    species. Molecules, slabs and whatever else has no space group stay as they are. Per-site arrays
    are dropped. Mirror images get opposite cell vectors and the same fractional coordinates.
    """
    kinds, cells = site_kinds(structures), structures.cells.copy()
    sites = np.split(np.arange(len(kinds)), structures.offsets[1:-1])
    positions = np.split(structures.positions, structures.offsets[1:-1])
    for index, crystal in search_each(structures, kinds, tolerance, for_cell=True):
        cells[index], fractions, own_kinds = _choose_setting(*crystal)
        known, examples = np.unique(kinds[sites[index]], return_index=True)
        sites[index] = sites[index][examples[known.searchsorted(own_kinds)]]
        positions[index] = fractions @ cells[index]
    sources = np.concatenate(sites)
    return replace(
        structures,
        offsets=offsets_from_sizes(np.array([len(own) for own in sites[: len(cells)]], np.int64)),
        species=structures.species[sources],
        occupancies=structures.occupancies[sources],
        positions=np.concatenate(positions),
        cells=cells,
        arrays={},
        site_labels=None,
    )


def _choose_setting(
    cell: np.ndarray, fractions: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same crystal in its first setting, with atoms in order of kind and coordinates."""
    bases = _reduced_bases(cell)
    in_bases = fractions @ cell @ np.linalg.inv(bases)
    present, ranks, counts = np.unique(kinds, return_inverse=True, return_counts=True)
    origins = np.flatnonzero(kinds == present[counts.argmin()])
    # Three structure factors, as seen from each origin, rule out most settings at little cost.
    waves = np.exp(2j * np.pi * in_bases)
    factors = (1 + ranks) @ waves / (1 + ranks).sum()
    scores = (waves[:, origins].conj() * factors[:, None] @ _PHASE_WEIGHTS).real

    def shifted(setting: np.ndarray) -> np.ndarray:
        own = in_bases[setting[0]]
        return (own - own[origins[setting[1]]] + SHIFT) % 1.0

    def codes(setting: np.ndarray) -> np.ndarray:
        steps = (shifted(setting) * STEPS).astype(np.int64)
        return ranks * STEPS**3 + steps @ (STEPS**2, STEPS, 1)

    settings = np.argwhere(scores > scores.max() - 10 * SAME)
    best = min(settings, key=lambda setting: np.sort(codes(setting)).tolist())
    order = codes(best).argsort()
    return bases[best[0]], shifted(best)[order] - SHIFT, kinds[order]


def _reduced_bases(cell: np.ndarray) -> np.ndarray:
    """(n, 3, 3): a lattice's equal bases of the shortest vectors, right-handed ones first."""
    from ase.geometry import minkowski_reduce

    reduced = np.asarray(minkowski_reduce(cell)[0])
    vectors, edges = _NEAR @ reduced, np.sort(np.linalg.norm(reduced, axis=1))
    lengths = np.linalg.norm(vectors, axis=1)
    choices = [np.flatnonzero(abs(lengths - edge) < SAME * edge) for edge in edges]
    bases = vectors[np.stack(np.meshgrid(*choices), axis=-1).reshape(-1, 3)]
    volumes = (np.linalg.det(bases) / abs(np.linalg.det(cell))).round()
    bases = np.concatenate([bases[volumes == 1], bases[volumes == -1]])
    cosines = (bases * bases[:, [1, 2, 0]]).sum(axis=2) / (edges * edges[[1, 2, 0]])
    # All angles acute, or all obtuse, as in Niggli's cell; and then the widest first.
    is_kept = np.ones(len(bases), bool)
    for key in (-abs(cosines.sum(axis=1)), *cosines.T):
        is_kept &= key < key[is_kept].min() + SAME
    return bases[is_kept]
