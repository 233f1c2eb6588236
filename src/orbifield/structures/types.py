"""The types of public arguments. ASE, pymatgen and pandas objects are known by their members."""

from collections.abc import Iterable
from typing import Protocol, TypeAlias

import numpy as np

from orbifield._files import PathLike
from orbifield.structures.batch import Structures


class AseAtoms(Protocol):
    def get_atomic_numbers(self) -> object: ...


class PymatgenStructure(Protocol):
    @property
    def cart_coords(self) -> object: ...


class PymatgenComposition(Protocol):
    def get_el_amt_dict(self) -> object: ...


class PandasTable(Protocol):
    @property
    def iloc(self) -> object: ...


_Item: TypeAlias = Structures | AseAtoms | PymatgenStructure | PymatgenComposition | PathLike
StructuresLike: TypeAlias = _Item | Iterable[_Item] | PandasTable
"""`Structures`, ASE Atoms, pymatgen objects, formulas or paths: one, several or in pandas."""
TargetLike: TypeAlias = str | Iterable[object]
"""The name of a key or a per-site array, or the values themselves."""
Columns: TypeAlias = dict[str, np.ndarray]
"""A table as plain arrays."""
