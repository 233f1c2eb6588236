"""The Coulomb matrix of a site and its Voronoi neighbours, as in Pham et al. (2017)."""

import numpy as np
import scipy.sparse

from orbifield._threads import cut_by_cost, cut_evenly
from orbifield.descriptors.base import POOLINGS, pooling_plan
from orbifield.descriptors.checks import find_geometry_failures, without_failures
from orbifield.descriptors.matrices.coulomb import coulomb_matrices
from orbifield.descriptors.matrices.pair_matrix import MAX_ATOMS, PairMatrix
from orbifield.descriptors.voronoi.tessellation import SLIVER, map_faces
from orbifield.errors import GeometryError, check_choice
from orbifield.geometry.voronoi import Faces
from orbifield.structures import Structures
from orbifield.structures.batch import offsets_from_sizes

HEADROOM = 4  # atoms; a new site often has a few more neighbours than any seen in `fit`
CHUNK_ENTRIES = 1 << 22


class LocalCoulombMatrix(PairMatrix):
    """The Coulomb matrix of each site and its Voronoi neighbours, taken as a molecule.

    The site comes first. Neighbours with equal row norms are ordered by their entries, so that
    equivalent sites get the same row.

    Parameters
    ----------
    n_atoms_max : int or None
        The most atoms in a matrix, the site included; by default 4 more than `fit` sees.
    permutation, sigma, seed, sparse, n_jobs
        As for `CoulombMatrix`. "none" leaves the neighbours in the order of their faces.
    pooling : "auto", "mean", "sum" or "none"
        A row a site ("none"), their sum or their mean; "auto" sums for a molecule and averages for
        a crystal.

    Examples
    --------
    >>> from ase.build import bulk
    >>> LocalCoulombMatrix(permutation="eigenspectrum").fit_transform(bulk("Fe")).shape
    (1, 19)
    """

    def __init__(
        self,
        n_atoms_max: int | None = None,
        permutation: str = "sorted_l2",
        *,
        pooling: str = "auto",
        sigma: float | None = None,
        seed: int | None = None,
        sparse: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_atoms_max, permutation, sigma=sigma, seed=seed, sparse=sparse, n_jobs=n_jobs
        )
        self.pooling = pooling

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("pooling", self.pooling, POOLINGS)

    def _costs(self, structures: Structures) -> np.ndarray:
        return structures.sizes

    def _own_failures(self, batch: Structures) -> dict[int, str]:
        return self._find_disorder(batch)

    def _learn(self, structures: Structures) -> None:
        chunks = cut_by_cost(structures.sizes, 8 * self._chunk_cost)
        largest = max((self._largest(structures[chunk]) for chunk in chunks), default=1)
        self.n_atoms_max_ = min(largest + HEADROOM, MAX_ATOMS)

    def _largest(self, batch: Structures) -> int:
        """The most atoms around a site, the site included, in the usable structures."""

        def largest(sites: slice, faces: Faces) -> int:
            sizes = _cluster_sizes(sites, faces)
            return int(sizes[sizes <= MAX_ATOMS].max(initial=1))

        return without_failures(
            lambda usable: max(map_faces(usable, largest, self.n_jobs)),
            batch,
            self._find_disorder(batch) | find_geometry_failures(batch),
        )

    def _fill(self, batch: Structures, out: np.ndarray) -> None:
        rows, factors = pooling_plan(batch, self.pooling)

        def describe(sites: slice, faces: Faces) -> tuple[int, np.ndarray]:
            sizes = _cluster_sizes(sites, faces)
            self._check_sizes(batch, sites.start, sizes)
            offsets, kept = offsets_from_sizes(sizes), faces.weight >= SLIVER
            numbers, positions = np.empty(offsets[-1], np.int64), np.zeros((offsets[-1], 3))
            places = np.arange(kept.sum()) + faces.centre[kept] - sites.start + 1
            numbers[offsets[:-1]] = batch.numbers[sites]
            numbers[places] = batch.numbers[faces.neighbour[kept]]
            positions[places] = faces.vector[kept]
            targets = rows[sites] - rows[sites.start]
            local = out[sites] if self.per_site else np.zeros((len(sizes), out.shape[1]))
            for chunk in cut_evenly(len(sizes), max(1, CHUNK_ENTRIES // self._size**2)):
                atoms = slice(offsets[chunk.start], offsets[chunk.stop])
                matrices = coulomb_matrices(numbers[atoms], positions[atoms], sizes[chunk])
                self._arrange(matrices, sizes[chunk], local[chunk], centred=True)
            if self.per_site:
                return 0, local[:0]
            pool = scipy.sparse.csr_array((factors[sites], (targets, np.arange(len(sizes)))))
            return rows[sites.start], pool @ local

        # Blocks of one large structure share its row, so their sums are added here, in order.
        for first, pooled in map_faces(batch, describe, self.n_jobs):
            out[first : first + len(pooled)] += pooled

    def _check_sizes(self, batch: Structures, first_site: int, sizes: np.ndarray) -> None:
        if sizes.max() > self._size:
            site = first_site + int(sizes.argmax())
            owner = int(batch.owners[site])
            raise GeometryError(
                owner,
                f"site {site - batch.offsets[owner]} and its neighbours are {sizes.max():,} atoms, "
                f"more than n_atoms_max = {self._size:,}",
            )


def _cluster_sizes(sites: slice, faces: Faces) -> np.ndarray:
    centres = faces.centre[faces.weight >= SLIVER] - sites.start
    return 1 + np.bincount(centres, minlength=sites.stop - sites.start)
