"""Batches as ASE and pymatgen objects, which `as_structures` turns back."""

from typing import Any

import numpy as np

from orbifield.errors import StructureError
from orbifield.structures.ase_occupancies import KINDS_ARRAY, TABLE_KEY, list_mixes
from orbifield.structures.batch import ONLY_FORMULA, Structures, is_known
from orbifield.structures.coincidence import complete_cells
from orbifield.structures.composition import contents
from orbifield.structures.elements import SYMBOLS

PYMATGEN_FILLING = 1 + 1e-8  # the most that it accepts on a site


def to_ase(batch: Structures) -> list[Any]:
    from ase import Atoms

    _refuse(batch, batch.is_formula, ONLY_FORMULA)
    made = []
    for index, (sites, keys, arrays) in enumerate(_records(batch)):
        atoms = Atoms(
            batch.numbers[sites],
            batch.positions[sites],
            cell=batch.cells[index],
            pbc=batch.pbc[index],
            info=keys,
        )
        atoms.arrays |= {name: values.copy() for name, values in arrays.items()}
        if batch.is_disordered[index]:  # as ASE's own CIF reader keeps it
            atoms.arrays[KINDS_ARRAY] = np.arange(len(atoms))
            mixes = list_mixes(batch.elements[sites], batch.occupancies[sites])
            atoms.info[TABLE_KEY] = {str(kind): mix for kind, mix in enumerate(mixes)}
        made.append(atoms)
    return made


def to_pymatgen(batch: Structures) -> list[Any]:
    from pymatgen.core import Composition, Lattice, Molecule, Structure

    is_overfull = (batch.sum_sites(batch.filling > PYMATGEN_FILLING) > 0) & ~batch.is_formula
    _refuse(batch, is_overfull, "a site's occupancies add up to more than 1: pymatgen refuses that")
    cells = batch.cells.copy()  # pymatgen needs three vectors, even for a slab
    is_flat = np.linalg.det(np.nan_to_num(cells)) == 0
    cells[is_flat] = complete_cells(cells[is_flat], batch.pbc[is_flat])
    amounts = contents(batch)
    made: list[Any] = []
    for index, (sites, keys, arrays) in enumerate(_records(batch)):
        if batch.is_formula[index]:
            made.append(Composition({SYMBOLS[code]: amount for code, amount in amounts[index]}))
            continue
        shared: dict[str, Any] = {
            "species": list_mixes(batch.species[sites], batch.occupancies[sites]),
            "coords": batch.positions[sites].copy(),
            "site_properties": {name: values.tolist() for name, values in arrays.items()},
            "properties": keys,
        }
        if batch.is_molecule[index]:
            made.append(Molecule(**shared, charge_spin_check=False))
        else:
            lattice = Lattice(cells[index], tuple(batch.pbc[index].tolist()))
            made.append(Structure(lattice, **shared, coords_are_cartesian=True))
    return made


def _refuse(batch: Structures, refused: np.ndarray, cause: str) -> None:
    if refused.any():
        raise StructureError(batch.failures(dict.fromkeys(np.flatnonzero(refused).tolist(), cause)))


def _records(batch: Structures) -> list[tuple[slice, dict[str, Any], dict[str, np.ndarray]]]:
    """Each structure's sites, and the keys and per-site arrays that it has values of."""
    keys = [(name, values.tolist(), is_known(values)) for name, values in batch.info.items()]
    arrays = [(name, values, batch.has_values(name)) for name, values in batch.arrays.items()]
    return [
        (
            sites,
            {"id": batch.ids[i]} | {name: values[i] for name, values, has in keys if has[i]},
            {name: values[sites] for name, values, has in arrays if has[i]},
        )
        for i, sites in enumerate(map(slice, batch.offsets[:-1], batch.offsets[1:]))
    ]
