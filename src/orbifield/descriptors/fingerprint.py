"""The Voronoi fingerprint: a rich descriptor whose length does not depend on the elements."""

from functools import cache

import numpy as np

from orbifield.descriptors.base import POOLINGS, Descriptor
from orbifield.descriptors.checks import find_undescribed_elements
from orbifield.descriptors.chemistry import blocks
from orbifield.descriptors.site_features import (
    N_SCALARS,
    Column,
    site_average,
    site_columns,
    site_features,
)
from orbifield.descriptors.tessellation import all_faces
from orbifield.descriptors.twins import averager
from orbifield.errors import check_choice
from orbifield.structures import Structures
from orbifield.structures.elements import LAST_DESCRIBED, SYMBOLS

BLOCK_NAMES = ("s-block", "p-block", "d-block", "f-block")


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
    n_jobs : int or None
        Threads; -1 is all cores.
    """

    _chunk_cost = 4096.0

    def __init__(self, *, pooling: str = "auto", n_jobs: int | None = None) -> None:
        self.pooling = pooling
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        check_choice("pooling", self.pooling, POOLINGS)

    def _column_names(self) -> list[str]:
        return [
            column.name for column in (site_columns() if self.per_site else structure_columns())
        ]

    def _own_problems(self, batch: Structures) -> dict[int, str]:
        return find_undescribed_elements(batch)

    def _fill(self, batch: Structures, out: np.ndarray) -> None:
        sites = site_features(batch, all_faces(batch, self.n_jobs))
        if self.per_site:
            out[:] = sites
            return
        out[:] = pool_sites(sites, batch.owners, batch.filling, site_shares(batch))
        summed = (
            batch.is_molecule
            if self.pooling == "auto"
            else np.full(len(batch), self.pooling == "sum")
        )
        out[:, : sites.shape[1] + LAST_DESCRIBED] *= np.where(summed, batch.n_atoms, 1.0)[:, None]


def site_shares(batch: Structures) -> np.ndarray:
    """(n_sites, 103): each element's share of each site."""
    return site_average(batch, np.eye(LAST_DESCRIBED + 1)[:, 1:])


@cache
def _chosen(*kinds: str) -> np.ndarray:
    """The scalar columns, and those whose kind starts with one of `kinds`."""
    return np.flatnonzero(
        [i < N_SCALARS or c.kind.startswith(kinds) for i, c in enumerate(site_columns())]
    )


def _for_extremes() -> np.ndarray:
    return _chosen("own")


def _for_blocks() -> np.ndarray:
    return _chosen("own", "nearest", "angles of short", "shells of like", "stretches")


@cache
def structure_columns() -> tuple[Column, ...]:
    def pooled(how: str, chosen: np.ndarray) -> list[Column]:
        columns = [site_columns()[i] for i in chosen]
        return [c._replace(name=f"{how} {c.name}", kind=f"{how}|{c.kind}") for c in columns]

    every = np.arange(len(site_columns()))
    return (
        *pooled("mean", every),
        *(
            Column(f"fraction of {s}", "composition", "fractions", s)
            for s in SYMBOLS[1 : LAST_DESCRIBED + 1]
        ),
        *pooled("spread of", every),
        *pooled("least", _for_extremes()),
        *pooled("greatest", _for_extremes()),
        *(column for block in BLOCK_NAMES for column in pooled(f"{block} sites'", _for_blocks())),
    )


def pool_sites(
    sites: np.ndarray, owners: np.ndarray, weights: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """The `structure_columns` of sites that come in order of their owner, each with a weight."""
    n = int(owners[-1]) + 1
    average = averager(owners, weights, n)
    mean = average @ sites
    deviations = sites - mean[owners]
    starts = np.searchsorted(owners, np.arange(n))
    # A site that is all but empty must not set an extreme.
    presence = np.minimum(1e3 * average.data, 1.0)[:, None]
    extreme = mean[:, _for_extremes()][owners] + presence * deviations[:, _for_extremes()]
    parts = [
        mean,
        average @ shares,
        np.sqrt(average @ deviations**2 + 1e-6),
        np.minimum.reduceat(extreme, starts),
        np.maximum.reduceat(extreme, starts),
    ]
    in_block, chosen = shares @ blocks()[1:], deviations[:, _for_blocks()]
    for block in in_block.T:
        # Without such sites, the overall mean stands in.
        amount = average @ block + 1e-3
        parts.append(mean[:, _for_blocks()] + average @ (block[:, None] * chosen) / amount[:, None])
    return np.hstack(parts)
