"""Occupancies as ASE keeps them: in an array, or in a table by kind of site."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from orbifield.structures.batch import Structures, join_ranges
from orbifield.structures.disorder import take_rows
from orbifield.structures.elements import ATOMIC_NUMBERS, SPECIES
from orbifield.structures.exporting import KINDS_ARRAY

Share = tuple[float, int, float]  # kind, species and amount


def list_shares(table: Mapping[Any, Any]) -> list[Share]:
    """The shares of the kinds in an `info["occupancy"]` that are not just one whole atom."""
    shares = []
    for kind, given in table.items():
        # ASE passes on the `?` and `.` of a CIF, which mean a full site.
        amounts = {
            SPECIES.get(symbol, 0): 1.0 if amount in ("?", ".") else float(amount)
            for symbol, amount in given.items()
        }
        if len(amounts) > 1 or any(amount != 1 for amount in amounts.values()):
            shares += [(float(int(kind)), code, amount) for code, amount in amounts.items()]
    return shares


def apply_ase_occupancies(rows: Structures, tables: Mapping[int, list[Share]]) -> Structures:
    """Give rows the occupancies of an `occupancy` array, or of their structure's table."""
    if "occupancy" in rows.arrays and rows.arrays["occupancy"].dtype.kind == "f":
        arrays = dict(rows.arrays)
        column = arrays.pop("occupancy").reshape(len(rows.positions), -1)[:, :1]
        rows = replace(rows, occupancies=np.where(np.isnan(column), 1.0, column), arrays=arrays)
    shares = [(index, *share) for index, table in tables.items() for share in table]
    return _share_out(rows, np.array(shares)) if shares else rows


def _share_out(rows: Structures, shares: np.ndarray) -> Structures:
    """Replace rows by those that `shares` (structure, kind, species, amount) has for their kind."""
    kinds = np.arange(len(rows.positions)) - rows.offsets[rows.owners]
    for name in ("tags", KINDS_ARRAY):
        if name in rows.arrays:
            is_given = rows.sum_sites(np.isnan(rows.arrays[name])) == 0
            kinds = np.where(is_given[rows.owners], rows.arrays[name], kinds)
    # Complex numbers sort as pairs do.
    keys, wanted = shares[:, 0] + 1j * shares[:, 1], rows.owners + 1j * kinds
    order = np.argsort(keys, kind="stable")
    first, end = (np.searchsorted(keys[order], wanted, side) for side in ("left", "right"))
    sites = np.repeat(np.arange(len(kinds)), end - first)
    _, _, codes, amounts = shares[order[join_ranges(first, end - first)]].T
    # The table outlives a change of element, and then no longer describes the atom.
    applies = np.zeros(len(kinds), bool)
    applies[sites[ATOMIC_NUMBERS[codes.astype(int)] == rows.numbers[sites]]] = True
    source = np.append(np.flatnonzero(~applies), sites[applies[sites]])
    order = np.argsort(source, kind="stable")
    return replace(
        take_rows(rows, source[order]),
        species=np.append(rows.species[~applies], codes[applies[sites]])[order, None],
        occupancies=np.append(rows.occupancies[~applies], amounts[applies[sites]])[order, None],
    )
