"""One structure as an ASE or pymatgen object, which `as_structures` turns back."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from orbifield.structures.coincidence import complete_cells
from orbifield.structures.elements import ATOMIC_NUMBERS, SYMBOLS

TABLE_KEY, KINDS_ARRAY = "occupancy", "spacegroup_kinds"  # where ASE keeps mixed sites
PYMATGEN_FILLING = 1 + 1e-8  # the most that it accepts on a site


class Exported(NamedTuple):
    """One row of a batch, with only the keys and per-site arrays that it has values of."""

    species: np.ndarray
    occupancies: np.ndarray
    positions: np.ndarray
    cell: np.ndarray
    pbc: np.ndarray
    keys: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def to_ase(self, is_disordered: bool) -> Any:
        from ase import Atoms

        numbers = ATOMIC_NUMBERS[self.species]
        atoms = Atoms(numbers[:, 0], self.positions, cell=self.cell, pbc=self.pbc, info=self.keys)
        atoms.arrays |= {name: values.copy() for name, values in self.arrays.items()}
        if is_disordered:  # as ASE's own CIF reader keeps it
            atoms.arrays[KINDS_ARRAY] = np.arange(len(atoms))
            mixes = list_mixes(numbers, self.occupancies)
            atoms.info[TABLE_KEY] = {str(kind): mix for kind, mix in enumerate(mixes)}
        return atoms

    def to_pymatgen(self, is_formula: bool) -> Any:
        from pymatgen.core import Composition, Lattice, Molecule, Structure

        mixes = list_mixes(self.species, self.occupancies)
        if is_formula:
            return Composition(sum(map(Counter, mixes), Counter()))
        shared: dict[str, Any] = {
            "species": mixes,
            "coords": self.positions.copy(),
            "site_properties": {name: values.tolist() for name, values in self.arrays.items()},
            "properties": self.keys,
        }
        if not self.pbc.any():
            return Molecule(**shared, charge_spin_check=False)
        cell = self.cell
        if np.linalg.det(np.nan_to_num(cell)) == 0:  # pymatgen needs three vectors, even for a slab
            cell = complete_cells(cell[None], self.pbc[None])[0]
        lattice = Lattice(cell, tuple(self.pbc.tolist()))
        return Structure(lattice, **shared, coords_are_cartesian=True)


def list_mixes(codes: np.ndarray, occupancies: np.ndarray) -> list[dict[str, float]]:
    """Each site's amounts by symbol."""
    mixes: list[dict[str, float]] = [{} for _ in codes]
    for site, slot in np.argwhere(occupancies > 0).tolist():
        symbol = SYMBOLS[codes[site, slot]]
        mixes[site][symbol] = mixes[site].get(symbol, 0.0) + float(occupancies[site, slot])
    return mixes
