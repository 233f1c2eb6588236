"""Turn rows of one species each into mixed and partly filled sites, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from orbifield.structures.batch import FULL, Structures
from orbifield.structures.elements import ATOMIC_NUMBERS, SPECIES, SYMBOLS
from orbifield.structures.validation import find_problems, flag_sites

MAX_FILLING = 1.3  # refined occupancies pass 1 by a little; more is two atoms in one place


def merge_sites(rows: Structures) -> Structures:
    """Join the coincident rows of each structure that has a partial one, and drop empty rows.

    Rows that together overfill a position stay apart, to be refused as overlapping atoms. A mixed
    site has the mean `magmom` of its species, and the other values of its main one.
    """
    amounts = rows.occupancies[:, 0]
    if not (amounts < FULL).any():
        return rows
    leaders = _leaders(rows)
    overfull = np.bincount(leaders, amounts)[leaders] > MAX_FILLING
    leaders[overfull] = np.flatnonzero(overfull)
    held = np.flatnonzero(amounts != 0)
    if len(held) == 0:
        return _take_rows(rows, held)
    keys, first, inverse = np.unique(
        leaders[held] * len(SYMBOLS) + rows.species[held, 0], return_index=True, return_inverse=True
    )
    totals = np.bincount(inverse, amounts[held])
    order = np.lexsort((first, -totals, keys // len(SYMBOLS)))
    source, totals = held[first[order]], totals[order]
    _, starts, site = np.unique(leaders[source], return_index=True, return_inverse=True)
    slot = np.arange(len(site)) - starts[site]
    species = np.zeros((len(starts), slot.max() + 1), np.uint8)
    occupancies = np.zeros(species.shape)
    species[site, slot], occupancies[site, slot] = rows.species[source, 0], totals
    unknown = site[rows.species[source, 0] == 0]
    species[unknown, 0] = 0  # where validation looks for an unknown element
    merged = replace(_take_rows(rows, source[starts]), species=species, occupancies=occupancies)
    if "magmom" in rows.arrays and rows.arrays["magmom"].dtype.kind == "f":
        site_of_row = np.searchsorted(leaders[source[starts]], leaders[held])
        moments = merged.arrays["magmom"]
        excess = rows.arrays["magmom"][held] - moments[site_of_row]
        shares = amounts[held] / merged.filling[site_of_row]
        np.add.at(moments, site_of_row, np.nan_to_num(excess.T * shares).T)
    return merged


def _leaders(rows: Structures) -> np.ndarray:
    from orbifield.structures.coincidence import complete_cells, find_leaders

    chosen = rows.sum_sites(rows.occupancies[:, 0] < FULL) > 0
    chosen[list(find_problems(rows))] = False
    part, members = rows[chosen], np.flatnonzero(chosen[rows.owners])
    cells = complete_cells(part.cells, part.pbc)
    leaders = np.arange(len(rows.positions))
    leaders[members] = members[find_leaders(part.positions, part.offsets, cells, part.pbc)]
    return leaders


def split_sites(structures: Structures) -> Structures:
    """A row for each species of each site: the reverse of `merge_sites`."""
    if structures.species.shape[1] == 1:
        return structures
    site, slot = np.nonzero(structures.occupancies)
    return replace(
        _take_rows(structures, site),
        species=structures.species[site, slot, None],
        occupancies=structures.occupancies[site, slot, None],
    )


def apply_ase_occupancies(rows: Structures, tables: Sequence[Any]) -> Structures:
    """Give rows the occupancies that ASE keeps in an `occupancy` array or, by kind, in `tables`.

    A table is one structure's `info["occupancy"]`, or None.
    """
    arrays = dict(rows.arrays)
    if "occupancy" in arrays and arrays["occupancy"].dtype.kind == "f":
        column = arrays.pop("occupancy").reshape(len(rows.positions), -1)[:, :1]
        rows = replace(rows, occupancies=np.where(np.isnan(column), 1.0, column), arrays=arrays)
    changes: list[tuple[np.ndarray, int, float]] = []
    for index, table in enumerate(tables):
        if isinstance(table, Mapping):
            changes += _partial_kinds(rows, index, table)
    if not changes:
        return rows
    changed = np.concatenate([sites for sites, _, _ in changes])
    counts = [len(sites) for sites, _, _ in changes]
    same = np.setdiff1d(np.arange(len(rows.positions)), changed)
    source = np.concatenate([same, changed])
    species = np.append(rows.species[same, 0], np.repeat([c[1] for c in changes], counts))
    amounts = np.append(rows.occupancies[same, 0], np.repeat([c[2] for c in changes], counts))
    order = np.argsort(source, kind="stable")
    return replace(
        _take_rows(rows, source[order]),
        species=species[order, None],
        occupancies=amounts[order, None],
    )


def _partial_kinds(
    rows: Structures, index: int, table: Mapping[Any, Any]
) -> list[tuple[np.ndarray, int, float]]:
    sites = np.arange(*rows.offsets[index : index + 2])
    kinds = sites - rows.offsets[index]
    for name in ("tags", "spacegroup_kinds"):
        if name in rows.arrays and not np.isnan(rows.arrays[name][sites]).any():
            kinds = rows.arrays[name][sites]
    changes = []
    for kind, shares in table.items():
        # ASE passes on the `?` and `.` of a CIF, which mean a full site.
        amounts = {
            SPECIES.get(symbol, 0): 1.0 if amount in ("?", ".") else float(amount)
            for symbol, amount in shares.items()
        }
        if len(amounts) > 1 or min(amounts.values(), default=1) < FULL:
            members = sites[kinds == int(kind)]
            # The table outlives a change of element, and then no longer describes the atom.
            members = members[np.isin(rows.numbers[members], ATOMIC_NUMBERS[list(amounts)])]
            changes += [(members, code, amount) for code, amount in amounts.items()]
    return changes


def find_bad_occupancies(structures: Structures) -> dict[int, str]:
    """Structures with an occupancy that is negative, not a number, or far above 1."""
    problems: dict[int, str] = {}
    invalid = ~(structures.occupancies.min(axis=1) >= 0)
    flag_sites(problems, structures, invalid, "has a negative or NaN occupancy")
    overfull = structures.filling > MAX_FILLING
    flag_sites(problems, structures, overfull, f"has an occupancy past the limit of {MAX_FILLING}")
    return problems


def _take_rows(rows: Structures, chosen: np.ndarray) -> Structures:
    """The same structures with the `chosen` rows, which must come structure by structure."""
    return replace(
        rows,
        offsets=np.searchsorted(rows.owners[chosen], np.arange(len(rows) + 1)),
        species=rows.species[chosen],
        occupancies=rows.occupancies[chosen],
        positions=rows.positions[chosen],
        arrays={key: values[chosen] for key, values in rows.arrays.items()},
    )
