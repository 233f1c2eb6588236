"""`as_structures`: a batch from whatever a user gives, be it files, formulas or objects."""

import os
from functools import partial
from itertools import groupby
from typing import Any

from orbifield.errors import StructureError
from orbifield.structures.batch import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.formulas import Amounts
from orbifield.structures.io.finding import is_path
from orbifield.structures.io.reading import read
from orbifield.structures.objects import from_objects
from orbifield.structures.tables.formula_columns import TableOptions
from orbifield.structures.types import StructuresLike


def as_structures(
    items: StructuresLike, *, formula_column: str | None = None, amounts: Amounts = None
) -> Structures:
    """A batch from `Structures`, ASE Atoms, pymatgen objects, formulas or paths, or any mix.

    Text is a formula if it can be one, and otherwise a path for `read`. A DataFrame needs a column
    of structures or of formulas. With both, a row gives its formula if it has no structure. The
    other columns become keys. Ids come from a column `id`, or from the index of a DataFrame or
    Series if that is text. `formula_column` and `amounts` are as in `read`.

    Examples
    --------
    >>> as_structures(["Nd2Fe14B", "Ca(OH)₂", "examples/Fe.cif"]).n_atoms.tolist()
    [17.0, 5.0, 2.0]
    """
    if isinstance(items, Structures):
        return items
    given: Any = items
    from_paths = partial(read, formula_column=formula_column, amounts=amounts)
    from_others = partial(from_objects, options=TableOptions(formula_column, amounts))
    if isinstance(given, os.PathLike):
        return from_paths(given)
    if hasattr(given, "__next__"):
        given = list(given)
    listed = [given] if isinstance(given, str) else given
    if not isinstance(listed, list | tuple):
        return from_others(given)
    if not any(isinstance(item, os.PathLike) for item in listed):
        try:
            return from_others(given)
        except StructureError:  # only now look at the disk, which is slow for a million formulas
            if not any(map(is_path, listed)):
                raise
    runs = groupby(listed, is_path)
    return concatenate(
        [(from_paths if are_paths else from_others)(list(run)) for are_paths, run in runs]
    )
