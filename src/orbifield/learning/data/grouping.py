"""Which structures stay on one side of every split."""

import numpy as np

from orbifield.errors import StructureError
from orbifield.learning.data.copies import Copies, join_groups
from orbifield.learning.data.targets import find_key
from orbifield.structures import Structures
from orbifield.structures.batch import is_known
from orbifield.structures.composition import formulas, systems
from orbifield.structures.symmetry import prototypes

MIN_GROUPS = 4
INTERPOLATION = (
    "Nearly all rows are near copies of one another, as in one compound's series or a trajectory, "
    "so near copies lie on both sides of the splits. The score and the intervals hold between "
    "these rows, and say nothing of other compounds."
)
LINKED = (
    "Near copies, such as light dopings, link most of the groups by {}, so they lie on both sides "
    "of the splits. A wholly new compound will have a larger error."
)
_BY_NAME = {"system": systems, "formula": formulas, "prototype": prototypes}


def group_structures(
    structures: Structures, group_by: str | None, copies: Copies
) -> tuple[np.ndarray, str]:
    """A group number for each structure, and what must be said if near copies had to be parted."""
    if group_by is None:
        is_enough = copies.near.max() + 1 >= MIN_GROUPS
        return (copies.near, "") if is_enough else (copies.exact, INTERPOLATION)
    chosen = (
        _numbered(_BY_NAME[group_by](structures))
        if group_by in _BY_NAME
        else key_numbers(structures, group_by, "key to group by")
    )
    near, exact = join_groups(chosen, copies.near), join_groups(chosen, copies.exact)
    largest = max(len(structures) / 2, 1.5 * np.bincount(exact).max())
    if near.max() + 1 >= MIN_GROUPS and np.bincount(near).max() <= largest:
        return near, ""
    return exact, LINKED.format(group_by)


def key_numbers(structures: Structures, name: str, role: str) -> np.ndarray:
    """The distinct values of a key that every structure has, numbered from 0."""
    values = structures.info[find_key(structures, name, role, list(structures.info))]
    missing = np.flatnonzero(~is_known(values))
    if len(missing):
        raise StructureError(
            structures.failures(dict.fromkeys(missing, f"it has no value for {name!r}"))
        )
    return _numbered(values)


def _numbered(values: np.ndarray) -> np.ndarray:
    sortable = values.astype(str) if values.dtype == object else values
    return np.unique(sortable, return_inverse=True)[1]
