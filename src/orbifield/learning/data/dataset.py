"""Labelled rows: the structures, or their sites, that have a value for the target."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orbifield.descriptors.checks import find_geometry_failures
from orbifield.errors import OnFailure, OrbifieldError, report_failures
from orbifield.learning.data.copies import find_copies
from orbifield.learning.data.featurizers import LayOut
from orbifield.learning.data.grouping import MIN_GROUPS, group_structures
from orbifield.learning.data.targets import Target, find_target
from orbifield.structures import Structures, as_structures

GIVEN = "given group"  # the key for groups that come as an array


@dataclass
class Dataset:
    structures: Structures  # those with at least one row
    target: Target
    sites: np.ndarray | None  # each row's site, for a site target
    y: np.ndarray  # values, or class numbers
    groups: np.ndarray  # rows of one group stay on one side of every split
    n_unlabelled: int  # the structures, or sites, that were left out for want of a value
    group_by: str | None
    is_used: np.ndarray  # which of the structures that were given are in `structures`
    caveat: str  # what a score means if near copies had to be parted; otherwise empty
    copies: np.ndarray  # for each structure, a number that its exact copies share
    near_copies: np.ndarray  # the same for near copies

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def owners(self) -> np.ndarray:
        """Each row's structure."""
        return np.arange(len(self)) if self.sites is None else self.structures.owners[self.sites]

    @property
    def n_groups(self) -> int:
        return len(np.unique(self.groups))

    @property
    def row_name(self) -> str:
        return "structures" if self.sites is None else "sites"

    @property
    def classes(self) -> np.ndarray | None:
        """The class numbers, which splits are stratified by."""
        return self.y if self.target.classes else None


def make_dataset(
    structures: Any,
    target: Any,
    featurizers: Sequence[LayOut] = (),
    *,
    task: str | None = None,
    elements: str | Iterable[str | int] | None = None,
    absolute: bool = False,
    unit: str = "",
    group_by: str | ArrayLike | None = None,
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
) -> Dataset:
    """Find the labelled rows, and group them. See `train` for the arguments."""
    index = structures.index if isinstance(structures, pd.Series | pd.DataFrame) else None
    structures = as_structures(structures)
    if len(structures) == 0:
        raise OrbifieldError("there are no structures to learn from")
    if not isinstance(target, str):
        structures, target = _with_values(structures, index, target, "target")
    if not isinstance(group_by, str | None):
        groups = pd.Series(group_by) if np.ndim(group_by) == 1 else None
        if groups is None or not (
            isinstance(group_by, pd.Series) or len(groups) == len(structures)
        ):
            raise OrbifieldError("group_by is a name, or one value for each structure")
        structures, group_by = _with_values(structures, index, groups.rename(GIVEN), GIVEN)
    found, y = find_target(
        structures, target, task=task, elements=elements, absolute=absolute, unit=unit
    )
    known = ~np.isnan(y)
    used = structures.sum_sites(known) > 0 if found.per_site else known
    n_unlabelled = int((found.covers(structures) & ~known).sum())
    labelled = structures if used.all() else structures[used]
    causes = find_geometry_failures(labelled)
    for lay_out in featurizers:
        causes |= lay_out(labelled, found.per_site).find_failures(labelled)
    report_failures(labelled.failures(causes), on_failure if len(causes) < used.sum() else None)
    if causes:
        used = used.copy()
        used[np.flatnonzero(used)[list(causes)]] = False
        labelled = structures[used]
    in_use = used[structures.owners] if found.per_site else used
    sites = np.flatnonzero(known[in_use]) if found.per_site else None
    structures, known = labelled, known & in_use
    copies, caveat = find_copies(structures, n_jobs), ""
    if group_by == "none":
        groups = np.arange(known.sum())
    else:
        groups, caveat = group_structures(structures, group_by, copies)
        groups = groups if sites is None else groups[structures.owners[sites]]
    if groups.max() + 1 < MIN_GROUPS:
        what = "distinct structures" if group_by is None else f"groups by {group_by}"
        raise OrbifieldError(
            f"learning {found.name!r} takes at least {MIN_GROUPS} {what} with a value, "
            f"and there are {groups.max() + 1}"
        )
    return Dataset(
        structures, found, sites, y[known], groups, n_unlabelled, group_by, used, caveat, *copies
    )


def _with_values(
    structures: Structures, index: Any, values: Any, role: str
) -> tuple[Structures, str]:
    """Put values under a key. `index` is that of the structures, if they came from pandas."""
    name = role
    if isinstance(values, pd.Series):
        name, values = str(values.name or role), _aligned(values, structures, index, role)
    column = np.asarray(values)
    column = column.astype(np.float64 if column.dtype.kind in "iuf" else object)
    if column.shape == (len(structures),):
        return replace(structures, info=structures.info | {name: column}), name
    if column.shape[:1] == (len(structures.positions),):
        info = {key: kept for key, kept in structures.info.items() if key != name}
        return replace(structures, info=info, arrays=structures.arrays | {name: column}), name
    raise OrbifieldError(
        f"the {role} has shape {column.shape}, but there are {len(structures):,} structures "
        f"with {len(structures.positions):,} sites"
    )


def _aligned(series: pd.Series, structures: Structures, index: Any, role: str) -> pd.Series:
    """The series in the structures' order. An index of row numbers leaves it as it is."""
    if index is not None and series.index.equals(index):
        return series
    if series.index.dtype.kind in "iu":
        numbered = series.set_axis(series.index.astype(str))
        counts_rows = np.array_equal(np.sort(series.index), np.arange(len(series)))
        if counts_rows or not set(numbered.index).issuperset(structures.ids):
            return series
        series = numbered
    names = index if index is not None and series.index.isin(index).any() else structures.ids
    if series.index.has_duplicates or not series.index.isin(names).any():
        raise OrbifieldError(
            f"the {role}'s index must hold the structures' ids, each once: "
            "pass `series.to_numpy()` to match by position, or use `attach_labels`"
        )
    return series.reindex(names)
