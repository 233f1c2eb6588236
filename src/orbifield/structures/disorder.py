"""Turn rows of one species each into mixed and partly filled sites, and back."""

from dataclasses import replace

import numpy as np

from orbifield.structures.batch import FULL, Structures
from orbifield.structures.coincidence import complete_cells, find_leaders
from orbifield.structures.composition import name_rows
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.validation import MAX_FILLING, find_failures


def merge_sites(rows: Structures) -> Structures:
    """Join the coincident rows of each structure that has a partial one, and drop empty rows.

    Rows that together overfill a position stay apart, to be refused as overlapping atoms. A mixed
    site has the mean `magmom` of its species, and the other values of its main one.
    """
    amounts = rows.occupancies[:, 0]
    if not np.count_nonzero(amounts < FULL):
        return rows
    leaders = _leaders(rows)
    overfull = np.bincount(leaders, amounts)[leaders] > MAX_FILLING
    leaders[overfull] = np.flatnonzero(overfull)
    held = np.flatnonzero(amounts != 0)
    if len(held) == 0:
        return take_rows(rows, held)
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
    merged = replace(take_rows(rows, source[starts]), species=species, occupancies=occupancies)
    if "magmom" in rows.arrays and rows.arrays["magmom"].dtype.kind == "f":
        site_of_row = np.searchsorted(leaders[source[starts]], leaders[held])
        moments = merged.arrays["magmom"]
        excess = rows.arrays["magmom"][held] - moments[site_of_row]
        shares = amounts[held] / merged.filling[site_of_row]
        np.add.at(moments, site_of_row, np.nan_to_num(excess.T * shares).T)
    return merged


def _leaders(rows: Structures) -> np.ndarray:
    chosen = rows.sum_sites(rows.occupancies[:, 0] < FULL) > 0
    chosen[list(find_failures(rows))] = False
    batch, members = rows[chosen], np.flatnonzero(chosen[rows.owners])
    cells = complete_cells(batch.cells, batch.pbc)
    leaders = np.arange(len(rows.positions))
    leaders[members] = members[find_leaders(batch.positions, batch.offsets, cells, batch.pbc)]
    return leaders


def split_sites(structures: Structures) -> Structures:
    """A row for each species of each site: the reverse of `merge_sites`."""
    if structures.species.shape[1] == 1:
        return structures
    site, slot = np.nonzero(structures.occupancies)
    return replace(
        take_rows(structures, site),
        species=structures.species[site, slot, None],
        occupancies=structures.occupancies[site, slot, None],
    )


def name_split_sites(structures: Structures) -> dict[str, np.ndarray]:
    """`name_rows` for the rows of `split_sites`. Those of one site have its number."""
    sites, slots = np.nonzero(structures.occupancies)
    symbols = np.array(SYMBOLS, object)[structures.species[sites, slots]]
    return name_rows(structures, sites) | {"element": symbols}


def take_rows(rows: Structures, chosen: np.ndarray) -> Structures:
    """The same structures with the `chosen` rows, which must come structure by structure."""
    return replace(
        rows,
        offsets=np.searchsorted(rows.owners[chosen], np.arange(len(rows) + 1)),
        species=rows.species[chosen],
        occupancies=rows.occupancies[chosen],
        positions=rows.positions[chosen],
        arrays={key: values[chosen] for key, values in rows.arrays.items()},
        site_labels=None if rows.site_labels is None else rows.site_labels[chosen],
    )
