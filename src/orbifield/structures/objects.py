"""Batches from ASE and pymatgen objects, which are recognised without importing either."""

import os
from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.ase_occupancies import apply_ase_occupancies, list_shares
from orbifield.structures.batch import Structures
from orbifield.structures.building import (
    OPEN,
    Entry,
    assemble,
    concatenate,
    from_entries,
    info_columns,
    join_columns,
    site_arrays,
)
from orbifield.structures.disorder import merge_sites
from orbifield.structures.elements import SPECIES

_KNOWN_OR_ZERO = np.array([*range(SPECIES["Og"] + 1), 0], np.uint8)
SITE_RESULTS = {"magmoms": "magmom", "forces": "forces", "charges": "charges"}


def as_structures(items: Any) -> Structures:
    """A batch from `Structures`, ASE Atoms or pymatgen objects, alone or in any sequence."""
    if isinstance(items, Structures):
        return items
    if is_structure(items) or not hasattr(items, "__iter__") or isinstance(items, str):
        items = [items]
    batches: list[Structures] = []
    position = 0
    for cls, run in groupby(items, type):
        objects = list(run)
        if (convert := _converter(cls)) is None:
            hint = "; read files with orbifield.read" if issubclass(cls, str | os.PathLike) else ""
            raise OrbifieldError(
                f"item {position} is a {cls.__name__}, not ASE Atoms or a pymatgen structure{hint}"
            )
        batches.append(convert(objects, position))
        position += len(objects)
    return concatenate(batches)


def is_structure(item: Any) -> bool:
    """Whether `item` is itself a batch, ASE Atoms or a pymatgen structure."""
    return _converter(type(item)) is not None


def _converter(cls: type) -> Any:
    if issubclass(cls, Structures):
        return lambda batches, _: concatenate(batches)
    if hasattr(cls, "get_atomic_numbers"):
        return _from_ase
    return _from_pymatgen if hasattr(cls, "cart_coords") else None


def _from_ase(atoms_list: list[Any], position: int) -> Structures:
    tables = [atoms.arrays for atoms in atoms_list]
    records = [atoms.info for atoms in atoms_list]
    extras = [
        {k: v for k, v in table.items() if k not in ("numbers", "positions")}
        if len(table) > 2
        else {}
        for table in tables
    ]
    for index, atoms in enumerate(atoms_list):
        if atoms.calc is not None and (results := _stored_results(atoms)):
            scalars = {key: value for key, value in results.items() if np.ndim(value) == 0}
            if "magmom" in scalars:
                scalars["total_magnetization"] = scalars.pop("magmom")
            records[index] = scalars | records[index]
            for key in SITE_RESULTS.keys() & results.keys():
                extras[index][SITE_RESULTS[key]] = np.asarray(results[key])
    numbers = [table["numbers"] for table in tables]
    sizes = list(map(len, numbers))
    rows = assemble(
        sizes,
        _KNOWN_OR_ZERO.take(np.concatenate(numbers), mode="clip"),
        np.concatenate([table["positions"] for table in tables]),
        np.concatenate([atoms.cell.array for atoms in atoms_list]),
        np.concatenate([atoms.pbc for atoms in atoms_list]),
        ids=[str(record.get("id", i)) for i, record in enumerate(records, position)],
        info=info_columns(records),
        arrays=join_columns(extras, sizes),
    )
    shares = {
        index: list_shares(record["occupancy"])
        for index, record in enumerate(records)
        if "occupancy" in record and isinstance(record["occupancy"], Mapping)
    }
    return merge_sites(apply_ase_occupancies(rows, shares))


def _stored_results(atoms: Any) -> dict[str, Any]:
    """What the calculator has already computed for these very atoms. Nothing is run."""
    seen = getattr(atoms.calc, "atoms", None)
    current = (
        seen is not None
        and np.array_equal(seen.numbers, atoms.numbers)
        and np.array_equal(seen.positions, atoms.positions)
        and np.array_equal(seen.cell.array, atoms.cell.array)
    )
    return getattr(atoms.calc, "results", {}) if current else {}


def _from_pymatgen(objects: list[Any], position: int) -> Structures:
    ids = [str(index) for index in range(position, position + len(objects))]
    return merge_sites(from_entries(list(map(_pymatgen_entry, objects)), ids))


def _pymatgen_entry(structure: Any) -> Entry:
    sites = structure.sites
    rows = [
        (index, SPECIES.get(getattr(kind, "name", ""), 0), amount)
        for index, site in enumerate(sites)
        for kind, amount in site.species.items()
    ]
    indices, species, amounts = np.array(rows, np.float64).reshape(-1, 3).T
    owners = indices.astype(np.int64)
    properties = {
        key: [getattr(value, "global_moment", value) for value in values]
        for key, values in structure.site_properties.items()
    }
    lattice = getattr(structure, "lattice", None)
    return Entry(
        species,
        np.reshape([site.coords for site in sites], (-1, 3))[owners],
        np.zeros((3, 3)) if lattice is None else lattice.matrix,
        OPEN if lattice is None else lattice.pbc,
        amounts,
        getattr(structure, "properties", None) or {},
        {key: values[owners] for key, values in site_arrays(properties).items()},
    )
