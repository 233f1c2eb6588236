"""Write structures to a file."""

from typing import Any

from orbifield._files import PathLike, atomic_path
from orbifield.structures.objects import as_structures


def write(structures: Any, path: PathLike) -> None:
    import ase.io

    frames = []
    for one in as_structures(structures):
        atoms = ase.Atoms(one.numbers, one.positions, cell=one.cells[0], pbc=one.pbc[0])
        keys = {key: values[0] for key, values in one.info.items()}
        atoms.info = {"id": one.ids[0]} | {k: v for k, v in keys.items() if v is not None}
        atoms.arrays.update(one.arrays)
        frames.append(atoms)
    with atomic_path(path) as draft:
        ase.io.write(draft, frames)
