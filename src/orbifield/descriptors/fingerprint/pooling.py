"""The fingerprint of a structure, pooled from those of its sites."""

from functools import cache

import numpy as np

from orbifield.descriptors.equivalence import averager
from orbifield.descriptors.fingerprint.chemistry import blocks
from orbifield.descriptors.fingerprint.columns import N_SCALARS, Column, site_columns
from orbifield.descriptors.fingerprint.sites import site_average
from orbifield.structures import Structures
from orbifield.structures.elements import LAST_DESCRIBED, SYMBOLS

BLOCK_NAMES = ("s-block", "p-block", "d-block", "f-block")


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
    deviations = mean[owners]
    np.subtract(sites, deviations, out=deviations)  # in place, here and below, for a large cell
    starts = np.searchsorted(owners, np.arange(n))
    # A site that is all but empty must not set an extreme.
    presence = np.minimum(1e3 * average.data, 1.0)[:, None]
    extreme = mean[:, _for_extremes()][owners] + presence * deviations[:, _for_extremes()]
    chosen = deviations[:, _for_blocks()]
    parts = [
        mean,
        average @ shares,
        np.sqrt(average @ np.square(deviations, out=deviations) + 1e-6),
        np.minimum.reduceat(extreme, starts),
        np.maximum.reduceat(extreme, starts),
    ]
    del deviations, extreme
    for block in (shares @ blocks()[1:]).T:
        # Without such sites, the overall mean stands in.
        amount = average @ block + 1e-3
        parts.append(mean[:, _for_blocks()] + average @ (block[:, None] * chosen) / amount[:, None])
    return np.hstack(parts)
