"""The atoms that make up SOAP's densities, and the centres that they are seen from."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from orbifield.descriptors.base import is_summed
from orbifield.errors import OrbifieldError
from orbifield.structures import Structures
from orbifield.structures.batch import join_ranges, offsets_from_sizes
from orbifield.structures.elements import parse_elements
from orbifield.structures.validation import MAX_LENGTH

_NO_POINTS = np.empty((0, 3))


class SiteAtoms(NamedTuple):
    """An entry for each element of each site, in the order of the sites."""

    sites: np.ndarray
    owners: np.ndarray
    elements: np.ndarray
    occupancies: np.ndarray


class Centres(NamedTuple):
    """In order of structure and of row. A mixed site is one centre for each of its elements."""

    owners: np.ndarray
    atoms: np.ndarray  # the atom that a centre is, or -1 for a point in space
    points: np.ndarray  # read only for a point in space
    rows: np.ndarray  # the row of the output that it adds to
    factors: np.ndarray  # and the factor that it enters with


class CentreChoice(NamedTuple):
    """Either elements, or a list of sites and points."""

    elements: list[int] | None
    sites: np.ndarray  # (k,) as given, so perhaps negative
    points: np.ndarray  # (k, 3), NaN for a site


def list_atoms(batch: Structures, wanted: np.ndarray | None = None) -> SiteAtoms:
    """The batch's atoms; `wanted` is a mask on `batch.elements`."""
    is_held = batch.occupancies > 0
    entries = (is_held if wanted is None else is_held & wanted).ravel().nonzero()[0]
    sites = entries // batch.species.shape[1]
    return SiteAtoms(
        sites,
        batch.owners[sites],
        batch.elements.ravel()[entries],
        batch.occupancies.ravel()[entries],
    )


def parse_centres(centres: Any) -> CentreChoice:
    items = list(centres) if np.iterable(centres) and not isinstance(centres, str) else [centres]
    if items and all(isinstance(item, str) for item in items):
        return CentreChoice(
            parse_elements(",".join(items)), np.empty(0, np.int64), np.empty((0, 3))
        )
    sites, points = np.zeros(len(items), np.int64), np.full((len(items), 3), np.nan)
    for k, item in enumerate(items):
        if isinstance(item, int | np.integer) and not isinstance(item, bool):
            sites[k] = item
        elif _is_point(item):
            points[k] = item
        else:
            raise OrbifieldError(
                "centres must be element symbols, or a list of site indices and finite [x, y, z] "
                f"positions; it holds {item!r}"
            )
    return CentreChoice(None, sites, points)


def _is_point(item: Any) -> bool:
    values = list(item) if np.iterable(item) else []
    return len(values) == 3 and all(
        isinstance(x, Real) and abs(float(x)) <= MAX_LENGTH for x in values
    )


class Selection(NamedTuple):
    """The rows that a batch gets without pooling."""

    owners: np.ndarray
    sites: np.ndarray  # in the batch; -1 for a point, or for a site that does not exist
    points: np.ndarray  # NaN for a site
    elements: list[int] | None  # the only ones that count on a mixed site

    def counts(self, batch: Structures) -> np.ndarray:
        return np.bincount(self.owners, minlength=len(batch))


def select(batch: Structures, choice: CentreChoice) -> Selection:
    """Apply one choice to every structure."""
    if (elements := choice.elements) is not None:
        is_chosen = np.isin(batch.elements, elements) & (batch.occupancies > 0)
        sites = np.flatnonzero(is_chosen.any(axis=1))
        return Selection(batch.owners[sites], sites, np.full((len(sites), 3), np.nan), elements)
    owners = np.repeat(np.arange(len(batch)), len(choice.sites))
    return _listed(
        batch, owners, np.tile(choice.sites, len(batch)), np.tile(choice.points, (len(batch), 1))
    )


def select_each(batch: Structures, choices: np.ndarray) -> Selection:
    """Apply a list of sites and points of its own to each structure."""
    owners = np.repeat(np.arange(len(batch)), [len(choice.sites) for choice in choices])
    sites = np.concatenate([choice.sites for choice in choices])
    return _listed(batch, owners, sites, np.concatenate([choice.points for choice in choices]))


def _listed(
    batch: Structures, owners: np.ndarray, sites: np.ndarray, points: np.ndarray
) -> Selection:
    sizes = batch.sizes[owners]
    exists = np.isnan(points[:, 0]) & (-sizes <= sites) & (sites < sizes)
    sites = batch.offsets[owners] + np.where(sites < 0, sites + sizes, sites)
    return Selection(owners, np.where(exists, sites, -1), points, None)


def place_centres(
    batch: Structures, atoms: SiteAtoms, selection: Selection | None, pooling: str
) -> Centres:
    """Sites count by their occupancy, so a mean is per atom and not per position."""
    if selection:
        centres = _selected_centres(batch, atoms, selection)
    else:
        every = np.arange(len(atoms.sites))
        centres = Centres(atoms.owners, every, _NO_POINTS, atoms.sites, atoms.occupancies)
    owners, chosen, points, _, factors = centres
    if pooling == "none":
        return centres
    totals = np.bincount(owners, factors, len(batch))
    totals[is_summed(batch, pooling)] = 1.0
    return Centres(owners, chosen, points, owners, factors / totals[owners])


def _selected_centres(batch: Structures, atoms: SiteAtoms, selection: Selection) -> Centres:
    # Site -1 picks the entry appended last: one centre, which is atom -1 and counts in full.
    per_site = np.bincount(atoms.sites, minlength=len(batch.positions))
    counts = np.append(per_site, 1)[selection.sites]
    firsts = np.append(offsets_from_sizes(per_site)[:-1], -1)[selection.sites]
    rows, chosen = np.repeat(np.arange(len(counts)), counts), join_ranges(firsts, counts)
    if selection.elements is not None:
        wanted = np.isin(atoms.elements[chosen], selection.elements)
        rows, chosen = rows[wanted], chosen[wanted]
    factors = np.append(atoms.occupancies, 1.0)[chosen]
    return Centres(selection.owners[rows], chosen, selection.points[rows], rows, factors)
