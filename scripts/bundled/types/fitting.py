"""From clusters of crystals to the library of types."""

from typing import NamedTuple

import numpy as np

from bundled.types.clusters import FEWEST, Cluster, Member
from bundled.types.orderings import Ordering, as_slots, list_orderings
from bundled.types.parameters import Parameters, Wyckoffs, find_wyckoffs, fit_parameters
from orbifield.properties.structure_types.cells import cells_from, fractions_from
from orbifield.properties.structure_types.hosts import MOST_SLOTS, is_ionic, ratio_keys
from orbifield.properties.structure_types.library import (
    Families,
    Orderings,
    TypeLibrary,
    Types,
    element_traits,
)
from orbifield.structures import Structures
from orbifield.structures.batch import offsets_from_sizes

SLIGHT = 0.004  # a compound of less weight is left out, unless its type needs it
RELATIVE = 0.05  # how much a relative counts
UNRELAXED = 0.15  # how much a cell of WBM counts for the geometry
ATOM_VOLUME = 18.0  # Å³, for the search of symmetry


class Family(NamedTuple):
    weight: float
    amplitudes: np.ndarray
    shares: np.ndarray  # (n_roles, 104)


class FittedType(NamedTuple):
    roles: np.ndarray
    wyckoffs: Wyckoffs
    parameters: Parameters
    families: list[Family]
    orderings: list[Ordering]


def fit_type(
    crystals: Structures,
    cluster: Cluster,
    weights: np.ndarray,
    affinities: np.ndarray,
    name: str,
    orderings: dict[int, list[Ordering]],
) -> FittedType | None:
    """Over the members that have a weight. None if the type has too many elements.

    `orderings` keeps those of each cluster for another fit, since they take the longest.
    """
    best: dict[str, Member] = {}
    for member in sorted(cluster, key=lambda member: (member.is_relative, -weights[member.row])):
        if weights[member.row] > (SLIGHT if len(best) >= FEWEST else 0):
            best.setdefault(crystals.info["formula"][member.row], member)
    first, roles = crystals[cluster[0].row], as_slots(cluster[0].numbers)
    if roles.max() >= MOST_SLOTS:
        return None
    rows, numbers, cells, shifts, is_relative = map(np.array, zip(*best.values(), strict=True))
    space_group, own = int(first.info["space_group"][0]), weights[rows]
    # A relative says little about which elements take this type, and a good deal about its shape.
    own = np.where(is_relative, RELATIVE * np.minimum(own, own[~is_relative].max()), own)
    wyckoffs = find_wyckoffs(space_group, first.positions @ np.linalg.inv(first.cells[0]))
    shares = np.zeros((len(rows), roles.max() + 1, len(element_traits())))
    np.add.at(
        shares, (np.arange(len(rows))[:, None], roles, numbers), 1 / np.bincount(roles)[roles]
    )
    trust = own**0.25 * UNRELAXED ** crystals.info["made_up"][rows]
    fitted = fit_parameters(wyckoffs, cells, shifts, shares @ element_traits(), trust / trust.max())
    families = [
        Family(
            own[group].sum(),
            np.average(fitted.amplitudes[group], 0, trust[group]),
            np.average(shares[group], 0, own[group]),
        )
        for group in _group(shares, affinities[int(is_ionic(numbers).mean() > 0.5)])
    ]
    if (key := cluster[0].row) not in orderings:
        crystal = *_mean_crystal(wyckoffs, fitted), space_group
        orderings[key] = list(list_orderings(*crystal, roles, wyckoffs.orbits, name))
    return FittedType(roles, wyckoffs, fitted, families, orderings[key])


def _group(shares: np.ndarray, affinities: np.ndarray) -> list[np.ndarray]:
    """Threes of like compounds, the most alike first. The one or two left over join the nearest."""
    n = len(shares)
    if n < 2 * FEWEST:
        return [np.arange(n)]
    flat = shares.reshape(n, -1).astype(np.float32)
    distances = -(shares @ affinities).reshape(n, -1).astype(np.float32) @ flat.T
    np.fill_diagonal(distances, 0)
    groups, is_free = [], np.ones(n, bool)
    for seed in np.partition(distances, FEWEST - 1)[:, :FEWEST].sum(axis=1).argsort():
        if is_free[seed] and len(free := np.flatnonzero(is_free)) >= FEWEST:
            groups.append(free[distances[seed, free].argpartition(FEWEST - 1)[:FEWEST]])
            is_free[groups[-1]] = False
    for row in np.flatnonzero(is_free):
        nearest = np.argmin([distances[row, group].mean() for group in groups])
        groups[nearest] = np.append(groups[nearest], row)
    return groups


def _mean_crystal(wyckoffs: Wyckoffs, fitted: Parameters) -> tuple[np.ndarray, np.ndarray]:
    cell = cells_from(fitted.metrics[:1])[0] * np.cbrt(ATOM_VOLUME)
    return cell, fractions_from(wyckoffs.expressions, fitted.points[wyckoffs.orbits, 0])


def assemble_library(fitted: list[FittedType], affinities: np.ndarray) -> TypeLibrary:
    names = sorted({"", *(own.name for each in fitted for own in each.orderings)})
    return TypeLibrary(
        _as_types(fitted),
        _as_families([family for each in fitted for family in each.families]),
        _as_orderings(fitted, names),
        np.array(names),
        affinities,
    )


def _as_types(fitted: list[FittedType]) -> Types:
    def tabulate(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(values.round(7) + 0.0, axis=0, return_inverse=True)

    wyckoffs, parameters = [each.wyckoffs for each in fitted], [each.parameters for each in fitted]
    projectors, lattices = tabulate(np.array([each.projector for each in wyckoffs]))
    expressions, sites = tabulate(np.concatenate([each.expressions for each in wyckoffs]))
    orbit_offsets = offsets_from_sizes([len(each.points) for each in wyckoffs])
    return Types(
        offsets_from_sizes([len(each.roles) for each in fitted]),
        orbit_offsets,
        offsets_from_sizes([len(each.slopes) for each in parameters]),
        offsets_from_sizes([len(each.families) for each in fitted]),
        np.array([each.metrics for each in parameters]),
        lattices,
        np.array([each.limits for each in parameters]),
        np.array([each.spread for each in parameters]),
        np.concatenate([each.roles for each in fitted]),
        np.concatenate([each.orbits for each in wyckoffs]),
        sites,
        np.concatenate([each.points for each in parameters]),
        np.concatenate([each.slopes for each in parameters]),
        projectors,
        expressions,
    )


def _as_families(families: list[Family]) -> Families:
    shares = np.concatenate([family.shares for family in families], dtype=np.float32)
    return Families(
        np.array([family.weight for family in families]),
        np.array([family.amplitudes for family in families]),
        offsets_from_sizes([len(family.shares) for family in families]),
        offsets_from_sizes(np.count_nonzero(shares, axis=1)),
        shares.nonzero()[1],
        shares[shares > 0],
    )


def _as_orderings(fitted: list[FittedType], names: list[str]) -> Orderings:
    flat = [(index, own) for index, each in enumerate(fitted) for own in each.orderings]
    counts = np.array([np.bincount(own.slots, minlength=MOST_SLOTS) for _, own in flat])
    keys = ratio_keys(counts // np.gcd.reduce(counts, axis=1)[:, None])
    types, orderings = zip(*(flat[row] for row in keys.argsort(kind="stable")), strict=True)
    slots, kinds, weights, space_groups, named = zip(*orderings, strict=True)
    ratios, sizes = np.unique(keys, return_counts=True)
    return Orderings(
        np.array(types),
        np.array(kinds),
        np.array(weights),
        np.array(space_groups),
        np.searchsorted(names, named),
        offsets_from_sizes(list(map(len, slots))),
        np.concatenate(slots),
        ratios,
        offsets_from_sizes(sizes),
    )
