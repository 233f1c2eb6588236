"""The orbital-field matrix of Pham et al., Sci. Technol. Adv. Mater. 18, 756 (2017)."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from orbifield._jit import kernel
from orbifield.descriptors.base import POOLINGS, Descriptor, pooling_plan
from orbifield.descriptors.checks import find_undescribed_elements
from orbifield.descriptors.voronoi.tessellation import map_faces
from orbifield.errors import OrbifieldError, check_choice
from orbifield.geometry.voronoi import Faces
from orbifield.structures import Structures
from orbifield.structures.elements import LAST_DESCRIBED, SUBSHELLS, element_property, valence

PERIODS = tuple(f"period{period}" for period in range(1, 8))


class OrbitalFieldMatrix(Descriptor):
    """How strongly each valence subshell of a site is coordinated by each of its neighbours'.

    Entry (i, j) sums, over the Voronoi faces of a site with subshell i, the weight θ/θ_max · ζ(r)
    of each neighbour with subshell j. Rows are the centre's, and the matrix is flattened by rows.

    Parameters
    ----------
    distance : "inverse", "none" or a function
        ζ(r): 1/r with r in Å (the paper's Eq. 2), 1 (Eq. 1), or any function of an array of r.
    pooling : "auto", "mean", "sum" or "none"
        A row a site ("none"), their sum (Eq. 3) or mean (Eq. 4); "auto" sums for a molecule and
        averages for a crystal.
    periods : bool
        Add seven slots for the period, which tell 3d from 4d: 39 × 39 entries, not 32 × 32.
    sparse : bool
        Return a SciPy CSR array.
    n_jobs : int or None
        Threads; -1 is all cores.

    Examples
    --------
    >>> from ase.build import bulk
    >>> ofm = OrbitalFieldMatrix(distance="none")
    >>> row = dict(zip(ofm.get_feature_names_out(), ofm.transform(bulk("Fe"))[0]))
    >>> print(round(row["(d6,d6)"], 2))
    10.16
    """

    def __init__(
        self,
        *,
        distance: str | Callable[[np.ndarray], np.ndarray] = "inverse",
        pooling: str = "auto",
        periods: bool = False,
        sparse: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.distance = distance
        self.pooling = pooling
        self.periods = periods
        self.sparse = sparse
        self.n_jobs = n_jobs

    @property
    def slots(self) -> tuple[str, ...]:
        """The labels of the matrix's rows, and of its columns."""
        return SUBSHELLS + PERIODS if self.periods else SUBSHELLS

    def _check_params(self) -> None:
        check_choice("pooling", self.pooling, POOLINGS)
        if not callable(self.distance):
            check_choice("distance", self.distance, ("inverse", "none"))

    def _n_columns(self) -> int:
        return len(self.slots) ** 2

    def _column_names(self) -> list[str]:
        return [f"({centre},{neighbour})" for centre in self.slots for neighbour in self.slots]

    def _own_failures(self, batch: Structures) -> dict[int, str]:
        return find_undescribed_elements(batch)

    def _fill(self, batch: Structures, out: np.ndarray) -> None:
        rows, factors = pooling_plan(batch, self.pooling)
        if not self.per_site:
            factors /= batch.filling  # a site's vector already holds its occupancy
        table, elements, filling = _slot_table(bool(self.periods)), batch.elements, batch.filling

        def add(sites: slice, parts: Iterable[Faces]) -> tuple[int, np.ndarray] | None:
            # Blocks of one large structure would race for its row, so each gets its own.
            row = rows[sites.start]
            shared = not self.per_site and sites.stop - sites.start < batch.sizes[row]
            target = np.zeros((1, out.shape[1])) if shared else out
            for faces in parts:
                _add_faces(
                    faces.centre,
                    faces.neighbour,
                    self._weigh(faces),
                    elements,
                    batch.occupancies,
                    filling,
                    table,
                    rows,
                    row if shared else 0,
                    factors,
                    target.reshape(len(target), len(self.slots), -1),
                )
            return (row, target[0]) if shared else None

        for part in map_faces(batch, add, self.n_jobs, in_parts=True):
            if part is not None:
                out[part[0]] += part[1]

    def _weigh(self, faces: Faces) -> np.ndarray:
        if not callable(self.distance):
            return faces.weight / faces.distance if self.distance == "inverse" else faces.weight
        weights = faces.weight * np.asarray(self.distance(faces.distance), np.float64)
        if not np.isfinite(weights).all():
            raise OrbifieldError("the distance function returned NaN or infinity")
        return weights


@cache
def _slot_table(periods: bool) -> np.ndarray:
    """By atomic number: how many slots an atom fills, then which."""
    table = np.zeros((LAST_DESCRIBED + 1, 6), np.uint8)
    for number in range(1, LAST_DESCRIBED + 1):
        slots = [SUBSHELLS.index(subshell) for subshell in valence(number)]
        if periods:
            slots.append(len(SUBSHELLS) + int(element_property("period")[number]) - 1)
        table[number, : len(slots) + 1] = len(slots), *slots
    return table


@kernel(allocates=True)
def _add_faces(
    centres: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    elements: np.ndarray,
    occupancies: np.ndarray,
    filling: np.ndarray,
    table: np.ndarray,
    rows: np.ndarray,
    first_row: int,
    factors: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sum each site's faces by the neighbour's element, then spread those sums over the slots."""
    by_element = np.zeros(len(table))
    seen = np.empty(len(table) + 1, np.uint64)
    is_seen = np.zeros(len(table), np.bool_)
    n_seen = np.uint64(0)
    for face in range(len(centres)):
        centre, neighbour = np.uint64(centres[face]), np.uint64(neighbours[face])
        weight = weights[face] / filling[neighbour]  # the face is already weighted by presence
        for k in range(elements.shape[1]):
            element = np.uint64(elements[neighbour, k])
            by_element[element] += weight * occupancies[neighbour, k]
            seen[n_seen] = element
            n_seen += np.uint64(not is_seen[element])
            is_seen[element] = True
        if face + 1 < len(centres) and centres[face + 1] == centres[face]:
            continue
        row = np.uint64(rows[centre] - first_row)
        for index in range(n_seen):
            element = seen[index]
            for k in range(elements.shape[1]):
                own = np.uint64(elements[centre, k])
                value = by_element[element] * occupancies[centre, k] * factors[centre]
                for i in range(table[own, 0]):
                    for j in range(table[element, 0]):
                        out[row, table[own, i + 1], table[element, j + 1]] += value
            by_element[element], is_seen[element] = 0.0, False
        n_seen = np.uint64(0)
