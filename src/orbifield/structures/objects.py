"""Batches from ASE and pymatgen objects, which are recognised without importing either."""

import os
from itertools import groupby
from typing import Any

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.batch import Structures
from orbifield.structures.building import assemble, concatenate, info_columns, join_columns
from orbifield.structures.elements import SPECIES

LAST_ELEMENT = SPECIES["Og"]


def as_structures(items: Any) -> Structures:
    """A batch from `Structures`, ASE Atoms or pymatgen objects, alone or in any sequence."""
    if isinstance(items, Structures):
        return items
    if _kind(type(items)) or not hasattr(items, "__iter__") or isinstance(items, str):
        items = [items]
    batches: list[Structures] = []
    position = 0
    for cls, run in groupby(items, type):
        objects = list(run)
        if (convert := _kind(cls)) is None:
            hint = "; read files with orbifield.read" if issubclass(cls, str | os.PathLike) else ""
            raise OrbifieldError(
                f"item {position} is a {cls.__name__}, not ASE Atoms or a pymatgen structure{hint}"
            )
        batches.append(convert(objects, position))
        position += len(objects)
    return concatenate(batches)


def _kind(cls: type) -> Any:
    if issubclass(cls, Structures):
        return lambda batches, _: concatenate(batches)
    if hasattr(cls, "get_atomic_numbers"):
        return _from_ase
    return _from_pymatgen if hasattr(cls, "cart_coords") else None


def _ids(records: list[dict[str, Any]], position: int) -> list[str]:
    return [str(record.get("id", i)) for i, record in enumerate(records, position)]


def _from_ase(atoms_list: list[Any], position: int) -> Structures:
    tables = [atoms.arrays for atoms in atoms_list]
    records = [_ase_keys(atoms) for atoms in atoms_list]
    numbers = [table["numbers"] for table in tables]
    sizes = list(map(len, numbers))
    species = np.concatenate(numbers)
    extras = [_ase_arrays(atoms) for atoms in atoms_list]
    info = info_columns(records)
    info.pop("id", None)
    return assemble(
        sizes,
        np.where((species > 0) & (species <= LAST_ELEMENT), species, 0),
        np.concatenate([table["positions"] for table in tables]),
        np.concatenate([atoms.cell.array for atoms in atoms_list]),
        np.concatenate([atoms.pbc for atoms in atoms_list]),
        ids=_ids(records, position),
        info=info,
        arrays=join_columns(extras, sizes),
    )


def _ase_keys(atoms: Any) -> dict[str, Any]:
    return atoms.info


def _ase_arrays(atoms: Any) -> dict[str, np.ndarray]:
    if len(atoms.arrays) == 2:
        return {}
    return {k: v for k, v in atoms.arrays.items() if k not in ("numbers", "positions")}


def _from_pymatgen(objects: list[Any], position: int) -> Structures:
    records = [dict(obj.properties) for obj in objects]
    lattices = [getattr(obj, "lattice", None) for obj in objects]
    return assemble(
        [len(obj) for obj in objects],
        [SPECIES.get(site.specie.symbol, 0) for obj in objects for site in obj],
        np.concatenate([obj.cart_coords for obj in objects]),
        [np.zeros((3, 3)) if lattice is None else lattice.matrix for lattice in lattices],
        [(False,) * 3 if lattice is None else lattice.pbc for lattice in lattices],
        ids=_ids(records, position),
        info=info_columns(records),
    )
