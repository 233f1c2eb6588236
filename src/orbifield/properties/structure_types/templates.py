"""A user's known crystals as a library, in which each is a type of its own with no symmetry."""

import numpy as np

from orbifield.descriptors.fingerprint.chemistry import NUMBERS
from orbifield.geometry.overlay import as_shapes
from orbifield.geometry.translations import find_primitive
from orbifield.properties.crystals.reference import has_energies, heights_above_hull
from orbifield.properties.structure_types.cells import METRIC_TERMS
from orbifield.properties.structure_types.hosts import MOST_SITES, MOST_SLOTS, ratio_keys
from orbifield.properties.structure_types.library import (
    TEMPLATE,
    TRAITS,
    Families,
    Orderings,
    TypeLibrary,
    Types,
    bundled_library,
    crystal_weights,
)
from orbifield.structures import Structures
from orbifield.structures.batch import join_ranges, offsets_from_sizes
from orbifield.structures.validation import find_failures


def as_templates(crystals: Structures) -> TypeLibrary | None:
    """Of the ordered crystals among these, if there are any.

    If they have formation energies, those that are further above the hull count less.
    """
    heights = heights_above_hull(crystals) if has_energies(crystals) else np.zeros(len(crystals))
    heights = np.nan_to_num(heights)
    is_usable = crystals.is_bulk & ~crystals.is_disordered
    is_usable &= crystals.sum_sites(crystals.numbers > NUMBERS[-1]) == 0
    is_usable[list(find_failures(crystals))] = False
    if not is_usable.any():
        return None
    crystals, heights = crystals[is_usable], heights[is_usable]
    shapes = as_shapes(crystals.offsets, crystals.cells, crystals.positions, crystals.numbers)
    cells, is_kept = find_primitive(shapes)
    owners = crystals.owners[is_kept]
    to_primitive = shapes.cells @ np.linalg.inv(cells)
    fractions = np.einsum("si,sij->sj", shapes.fractions[is_kept], to_primitive[owners])

    keys = owners * len(NUMBERS) + crystals.numbers[is_kept]
    keys, terms, amounts = np.unique(keys, return_inverse=True, return_counts=True)
    holders, elements = np.divmod(keys, len(NUMBERS))
    order, n_roles = np.lexsort((amounts, holders)), np.bincount(holders)
    role_offsets, sizes = offsets_from_sizes(n_roles), np.bincount(owners)
    roles = order.argsort() - role_offsets[holders]
    counts = np.zeros((len(cells), MOST_SLOTS), np.int64)
    counts[holders, roles.clip(max=MOST_SLOTS - 1)] = amounts
    ratios = ratio_keys(counts // np.gcd.reduce(counts, axis=1)[:, None])
    rows = np.flatnonzero((n_roles <= MOST_SLOTS) & (sizes <= MOST_SITES))
    if not len(rows):
        return None
    rows, site_offsets = rows[ratios[rows].argsort(kind="stable")], offsets_from_sizes(sizes)

    n, n_terms, bundled = len(cells), len(keys), bundled_library()
    types = Types(
        *(site_offsets, site_offsets, role_offsets, np.arange(n + 1)),
        metrics=(cells @ cells.transpose(0, 2, 1))[:, None, *METRIC_TERMS],
        lattices=np.zeros(n, int),
        limits=np.empty((n, 2, 0)),
        spreads=np.zeros(n),
        roles=roles[terms],
        orbits=np.arange(len(owners)) - site_offsets[owners],
        wyckoffs=np.zeros(len(owners), int),
        points=fractions[:, None],
        slopes=np.empty((n_terms, len(TRAITS), 0)),
        projectors=np.eye(6)[None],
        expressions=np.eye(3, 4)[None],
    )
    # Sums of random numbers tell which crystals have one formula.
    marks = np.random.default_rng(0).integers(1 << 40, size=len(NUMBERS))[elements]
    units = np.gcd.reduceat(amounts, role_offsets[:-1])[holders]
    formulas = np.add.reduceat(marks * (amounts // units), role_offsets[:-1])
    families = Families(
        crystal_weights(heights, formulas),
        np.empty((n, 0)),
        *(role_offsets, np.arange(n_terms + 1), elements[order], np.ones(n_terms)),
    )
    distinct, n_orderings = np.unique(ratios[rows], return_counts=True)
    orderings = Orderings(
        types=rows,
        kinds=np.full(len(rows), TEMPLATE),
        weights=np.ones(len(rows)),
        space_groups=np.zeros(len(rows), int),
        names=np.zeros(len(rows), int),
        site_offsets=offsets_from_sizes(sizes[rows]),
        slots=types.roles[join_ranges(site_offsets[rows], sizes[rows])],
        ratios=distinct,
        ratio_offsets=offsets_from_sizes(n_orderings),
    )
    return TypeLibrary(types, families, orderings, np.array([""]), bundled.affinities)
