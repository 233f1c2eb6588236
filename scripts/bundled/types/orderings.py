"""The orderings of a type: its own, and those that merge two roles or split one."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bundled.types.standard import search
from orbifield.properties.structure_types.hosts import MOST_SLOTS
from orbifield.properties.structure_types.library import MERGED, OWN, SPLIT

MADE_UP = 0.03  # the weight of a made-up ordering, against the type's own
ALL_BUT = 0.2  # Å; twice the tolerance by which space groups are named
MOST_SPLITS, MOST_ROLES_SPLIT = 15, 4


class Ordering(NamedTuple):
    slots: np.ndarray
    kind: int
    weight: float
    space_group: int  # 0 where the elements decide it
    name: str


def as_slots(labels: np.ndarray) -> np.ndarray:
    """Number the groups of equal labels by rising size, and then as they first appear."""
    _, firsts, inverse, counts = np.unique(labels, True, True, True)
    return np.lexsort((firsts, counts)).argsort()[inverse].astype(np.uint8)


def list_orderings(
    cell: np.ndarray,
    fractions: np.ndarray,
    space_group: int,
    roles: np.ndarray,
    orbits: np.ndarray,
    name: str,
) -> Iterator[Ordering]:
    kinds = {roles.tobytes(): (OWN, 1.0)}
    for one, other in combinations(range(roles.max() + 1), 2):
        merged = as_slots(np.where(roles == one, other, roles))
        kinds.setdefault(merged.tobytes(), (MERGED, MADE_UP))
    for role in range(roles.max() + 1) if roles.max() < MOST_ROLES_SPLIT else ():
        parts = _parts(roles == role, orbits)
        for part in parts:
            split = as_slots(np.where(part, MOST_SLOTS, roles))
            kinds.setdefault(split.tobytes(), (SPLIT, MADE_UP / len(parts) ** 0.5))
    # A cell that is all but more symmetric may be so for some elements.
    near = search(cell, fractions, roles, ALL_BUT)
    stated = space_group if near and near.number == space_group else 0
    for key, (kind, weight) in kinds.items():
        slots = np.frombuffer(key, np.uint8)
        if kind == OWN:
            yield Ordering(slots, kind, weight, stated, name)
        elif kind == SPLIT:
            yield Ordering(slots, kind, weight, stated, name and f"ordered {name}")
        elif (
            near := search(cell, fractions, slots, ALL_BUT)
        ) and near.prim_std_cell.num_atoms == len(slots):
            yield Ordering(slots, kind, weight, stated if near.number == space_group else 0, "")


def _parts(is_own: np.ndarray, orbits: np.ndarray) -> list[np.ndarray]:
    """The sets of a role's orbits that a second element may take, the smaller ones if many."""
    own = np.unique(orbits[is_own]).tolist()
    parts: list[np.ndarray] = []
    for size in range(1, len(own) // 2 + 1):
        chosen = [c for c in combinations(own, size) if 2 * size < len(own) or own[0] in c]
        if len(parts) + len(chosen) > MOST_SPLITS:
            break
        parts += [np.isin(orbits, each) for each in chosen]
    return parts
