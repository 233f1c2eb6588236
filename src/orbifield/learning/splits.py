"""Which rows stay together, and which of them each split holds out."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse

import orbifield as of
from orbifield.descriptors.twins import find_twin_rows
from orbifield.errors import OrbifieldError, StructureError
from orbifield.learning.targets import find_key
from orbifield.structures import Structures
from orbifield.structures.batch import is_known
from orbifield.structures.composition import formulas, systems
from orbifield.structures.symmetry import prototypes

# How far the OFMs of copies differ, relatively, when files round to three or four decimals
SAME_CRYSTAL, SAME_MOLECULE = 3e-3, 2e-4
GROUPINGS = {"formula": formulas, "system": systems, "prototype": prototypes}


def group_structures(
    structures: Structures, group_by: str | None, n_jobs: int | None
) -> np.ndarray:
    """A group number for each structure. Copies of a structure always share one."""
    same_formula = _numbered(formulas(structures))
    if group_by in ("formula", "system"):
        return _numbered(GROUPINGS[group_by](structures))
    copies = same_formula.copy()
    repeated = np.flatnonzero(np.bincount(same_formula)[same_formula] > 1)
    if len(repeated):
        ofm = of.OrbitalFieldMatrix(pooling="mean", sparse=True, n_jobs=n_jobs)
        X = ofm.transform(structures[repeated], errors="nan")
        copies[repeated] = len(structures) + find_twin_rows(
            same_formula[repeated],
            X,
            np.where(structures.is_molecule[repeated], SAME_MOLECULE, SAME_CRYSTAL),
        )
    if group_by is None:
        return _numbered(copies)
    chosen = (
        _numbered(prototypes(structures))
        if group_by == "prototype"
        else key_numbers(structures, group_by, "key to group by")
    )
    first = int(copies.max()) + 1
    links = scipy.sparse.coo_array(
        (np.ones(len(copies)), (copies, first + chosen)), (first + len(copies),) * 2
    )
    return _numbered(scipy.sparse.csgraph.connected_components(links, directed=False)[1][copies])


def key_numbers(structures: Structures, name: str, role: str) -> np.ndarray:
    """The distinct values of a key that every structure has, numbered from 0."""
    values = structures.info[find_key(structures, name, role, list(structures.info))]
    missing = np.flatnonzero(~is_known(values))
    if len(missing):
        raise StructureError(
            structures.failures(dict.fromkeys(missing, f"it has no value for {name!r}"))
        )
    return _numbered(values)


def assign_folds(
    groups: np.ndarray, classes: np.ndarray | None, n_folds: int, seed: int
) -> np.ndarray:
    """Each row's fold. Whole groups are dealt out in random order, class by class."""
    groups = _numbered(groups)
    if not 2 <= n_folds <= groups.max() + 1:
        raise OrbifieldError(
            f"cannot make {n_folds} folds from {groups.max() + 1} groups of rows: "
            "it takes at least 2 folds, and a group for each"
        )
    strata = _strata(groups, classes)
    order = np.lexsort((np.random.default_rng(seed).random(len(strata)), strata))
    return (np.argsort(order) % n_folds)[groups]


def draw_test_sets(
    groups: np.ndarray, classes: np.ndarray | None, n_splits: int, test_size: float, seed: int
) -> Iterator[np.ndarray]:
    """Masks of whole groups that hold about `test_size` of the rows of each class."""
    groups = _numbered(groups)
    strata, sizes = _strata(groups, classes), np.bincount(groups)
    totals = np.bincount(strata, sizes)
    rng = np.random.default_rng(seed)
    for _ in range(n_splits):
        order = np.lexsort((rng.random(len(sizes)), strata))
        before = (
            np.cumsum(sizes[order]) - sizes[order] - (np.cumsum(totals) - totals)[strata[order]]
        )
        place = np.empty(len(sizes))
        place[order] = (before + rng.random(len(sizes)) * sizes[order]) / totals[strata[order]]
        held_out = place < test_size
        held_out[place.argmin()], held_out[place.argmax()] = True, False
        yield held_out[groups]


def sample_groups(groups: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `n_rows` rows, taken a whole random group at a time."""
    if len(groups) <= n_rows:
        return np.arange(len(groups))
    # No one group may fill the sample, since a row is judged by the groups other than its own.
    shuffled = rng.permutation(len(groups))
    shuffled = shuffled[
        np.argsort(rng.permutation(groups.max() + 1)[groups[shuffled]], kind="stable")
    ]
    starts = np.flatnonzero(np.diff(groups[shuffled], prepend=-1))
    rank = np.arange(len(groups)) - np.repeat(starts, np.diff(starts, append=len(groups)))
    return shuffled[rank < max(n_rows // 10, n_rows // len(starts))][:n_rows]


def _strata(groups: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """Each group's commonest class."""
    if classes is None:
        return np.zeros(groups.max() + 1, np.int64)
    counts = scipy.sparse.coo_array((np.ones(len(groups)), (groups, classes.astype(np.int64))))
    return counts.toarray().argmax(axis=1)


def _numbered(values: np.ndarray) -> np.ndarray:
    return np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)[
        1
    ]
