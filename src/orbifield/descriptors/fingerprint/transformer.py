"""The Voronoi fingerprint: a rich descriptor whose length does not depend on the elements."""

import numpy as np

from orbifield.descriptors.base import POOLINGS, Descriptor, is_summed
from orbifield.descriptors.checks import find_large_cells, find_undescribed_elements
from orbifield.descriptors.fingerprint.columns import FINGERPRINT_VERSION, Column, site_columns
from orbifield.descriptors.fingerprint.pooling import pool_sites, site_shares, structure_columns
from orbifield.descriptors.fingerprint.sites import describe_sites
from orbifield.errors import check_choice
from orbifield.structures import Structures
from orbifield.structures.elements import LAST_DESCRIBED


class VoronoiFingerprint(Descriptor):
    """Chemistry, bond lengths, packing, angles and outer shells, from the Voronoi cells.

    A site's row describes its element, its neighbours and its cell. A structure's row holds the
    mean, spread and extremes of those over its sites, their means over the sites of each block of
    the periodic table, and the element fractions.

    Parameters
    ----------
    pooling : "auto", "mean", "sum" or "none"
        A row a site ("none") or a structure. "sum" multiplies the means and the element fractions
        by the number of atoms, and "auto" does so for molecules.
    version : int
        The newest by default. Version 1 gives the columns of orbifield 0.2.0, which differ from
        those of version 2 only where elements share a site.
    n_jobs : int or None
        Threads; -1 is all cores.
    """

    _chunk_cost = 4096.0

    def __init__(
        self,
        *,
        pooling: str = "auto",
        version: int = FINGERPRINT_VERSION,
        n_jobs: int | None = None,
    ) -> None:
        self.pooling = pooling
        self.version = version
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        check_choice("pooling", self.pooling, POOLINGS)
        check_choice("fingerprint version", self.version, range(1, FINGERPRINT_VERSION + 1))

    def columns(self) -> tuple[Column, ...]:
        return site_columns() if self.per_site else structure_columns()

    def _n_columns(self) -> int:
        return len(self.columns())

    def _column_names(self) -> list[str]:
        return [column.name for column in self.columns()]

    def _own_failures(self, batch: Structures) -> dict[int, str]:
        return find_undescribed_elements(batch) | find_large_cells(batch)

    def _fill(self, batch: Structures, out: np.ndarray) -> None:
        sites = out if self.per_site else np.zeros((len(batch.positions), len(site_columns())))
        describe_sites(batch, sites, self.n_jobs, self.version)
        if self.per_site:
            return
        out[:] = pool_sites(sites, batch.owners, batch.filling, site_shares(batch))
        summed = is_summed(batch, self.pooling)
        out[:, : sites.shape[1] + LAST_DESCRIBED] *= np.where(summed, batch.n_atoms, 1.0)[:, None]
