"""Which structures stay on one side of every split."""

import numpy as np
import scipy.sparse

from orbifield.descriptors.equivalence import find_chains, project, row_lengths
from orbifield.errors import StructureError
from orbifield.learning.data.targets import find_key
from orbifield.structures import Structures
from orbifield.structures.batch import is_known
from orbifield.structures.composition import formulas, systems
from orbifield.structures.symmetry import prototypes

# How far the OFMs of copies differ, relatively, when files round to three or four decimals
SAME_CRYSTAL, SAME_MOLECULE = 3e-3, 2e-4


def group_structures(
    structures: Structures, group_by: str | None, n_jobs: int | None
) -> np.ndarray:
    """A group number for each structure. Copies of a structure always share one."""
    if group_by == "system":
        return _numbered(systems(structures))
    same_formula = _numbered(formulas(structures))
    if group_by == "formula":
        return same_formula
    copies = same_formula.copy()
    repeated = np.flatnonzero(np.bincount(same_formula)[same_formula] > 1)
    if len(repeated):
        from orbifield.descriptors.voronoi.orbital_field import OrbitalFieldMatrix

        ofm = OrbitalFieldMatrix(pooling="mean", sparse=True, n_jobs=n_jobs)
        X = ofm.transform(structures[repeated], errors="nan")
        steps = np.where(structures.is_molecule[repeated], SAME_MOLECULE, SAME_CRYSTAL)
        chains = find_chains(same_formula[repeated], project(X), steps * row_lengths(X))
        copies[repeated] = len(structures) + chains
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


def _numbered(values: np.ndarray) -> np.ndarray:
    sortable = values.astype(str) if values.dtype == object else values
    return np.unique(sortable, return_inverse=True)[1]
