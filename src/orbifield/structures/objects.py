"""Batches from formulas and from ASE, pymatgen and pandas objects, without importing those."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from orbifield.errors import Failure, OrbifieldError, StructureError
from orbifield.structures.ase_occupancies import apply_ase_occupancies, list_shares
from orbifield.structures.batch import Structures, is_known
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
from orbifield.structures.composition import formulas
from orbifield.structures.disorder import merge_sites
from orbifield.structures.elements import SPECIES
from orbifield.structures.formulas import Amounts, formula_rows, read_formulas
from orbifield.structures.tables.formula_columns import TableOptions
from orbifield.structures.tables.frames import split_frame

_KNOWN_OR_ZERO = np.array([*range(SPECIES["Og"] + 1), 0], np.uint8)
_NO_OPTIONS = TableOptions()
SITE_RESULTS = {"magmoms": "magmom", "forces": "forces", "charges": "charges"}


def from_objects(items: Any, options: TableOptions = _NO_OPTIONS) -> Structures:
    """`as_structures` for anything but paths."""
    if isinstance(items, Structures):
        return items
    if hasattr(items, "iloc"):
        return _from_pandas(items, options)
    if isinstance(items, np.ndarray) and items.shape[1:] == (1,):  # a column, from scikit-learn
        items = items[:, 0]
    is_one = _converter(type(items)) or not hasattr(items, "__iter__")
    sequence: Any = [items] if is_one else items
    batches: list[Structures] = []
    failures: list[Failure] = []
    position = 0
    for cls, run in groupby(sequence, type):
        objects = list(run)
        if (convert := _converter(cls)) is None:
            raise _refusal(objects[0], position)
        if convert is _from_formulas:
            convert = partial(convert, amounts=options.amounts)
        try:
            batches.append(convert(objects, position))
        except StructureError as error:
            failures += error.failures
        position += len(objects)
    if failures:
        raise StructureError(failures)
    return concatenate(batches)


def is_structure(item: Any) -> bool:
    """Whether `item` is itself a batch, ASE Atoms or a pymatgen structure."""
    return _converter(type(item)) in (_from_batches, _from_ase, _from_pymatgen)


def _converter(cls: type) -> Any:
    if issubclass(cls, Structures):
        return _from_batches
    if issubclass(cls, str):
        return _from_formulas
    if hasattr(cls, "get_atomic_numbers"):
        return _from_ase
    if hasattr(cls, "cart_coords"):
        return _from_pymatgen
    return _from_compositions if hasattr(cls, "get_el_amt_dict") else None


def _refusal(item: Any, position: int) -> OrbifieldError:
    if item is None or (isinstance(item, float) and item != item):
        return OrbifieldError(f"item {position} is empty: it has no structure and no formula")
    return OrbifieldError(
        f"item {position} is a {type(item).__name__}, "
        "not a formula, a path, ASE Atoms or a pymatgen structure"
    )


def _from_pandas(table: Any, options: TableOptions) -> Structures:
    items, ids, keys = split_frame(table, is_structure, options)
    batch = from_objects(items, options)
    if len(batch) != len(table):
        raise OrbifieldError("each row of a Series or DataFrame must hold one structure")
    ids = np.where(is_known(ids), ids, batch.ids)
    return replace(batch, ids=ids, info=batch.info | keys)


def _from_batches(batches: list[Structures], position: int) -> Structures:
    return concatenate(batches)


def _from_formulas(texts: list[str], position: int, amounts: Amounts) -> Structures:
    batch, causes = read_formulas(list(map(str, texts)), amounts)
    if causes:
        raise StructureError(
            [Failure("", "", f"item {position + index}: {why}") for index, why in causes.items()]
        )
    return batch


def _from_compositions(compositions: list[Any], position: int) -> Structures:
    terms = [each.get_el_amt_dict() for each in compositions]
    for index, amounts in enumerate(terms, position):
        if not amounts or amounts.keys() - SPECIES.keys() or min(amounts.values()) <= 0:
            raise OrbifieldError(f"item {index} must have positive amounts of real elements")
    batch = formula_rows(
        list(map(len, terms)),
        np.array([SPECIES[symbol] for amounts in terms for symbol in amounts]),
        np.array([amount for amounts in terms for amount in amounts.values()]),
        [""] * len(terms),
    )
    return replace(batch, ids=formulas(batch))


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
    if not shares and "occupancy" not in rows.arrays:
        return rows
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
        with_spins(
            {key: values[owners] for key, values in site_arrays(properties).items()},
            [getattr(kind, "spin", None) for site in sites for kind in site.species],
        ),
    )


def with_spins(arrays: dict[str, np.ndarray], spins: list[Any]) -> dict[str, np.ndarray]:
    """Add the spins of pymatgen's species, which are the moments where it has no others."""
    if not any(spins):
        return arrays
    return {
        "spin": np.array(spins, np.float64),
        "magmom": np.array([s or 0.0 for s in spins], float),
    } | arrays
