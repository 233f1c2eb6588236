"""Labelled rows: the structures, or their sites, that have a value for the target."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orbifield.descriptors.composition.checks import find_broken_structures
from orbifield.errors import OnFailure, OrbifieldError, report_failures
from orbifield.learning.data.copies import find_copies
from orbifield.learning.data.featurizers import LayOut
from orbifield.learning.data.grouping import MIN_GROUPS, group_structures
from orbifield.learning.data.inputs import Input, encode_inputs, input_columns
from orbifield.learning.data.targets import Target, find_key, find_target
from orbifield.structures import Structures, as_structures
from orbifield.structures.composition import name_rows
from orbifield.structures.types import Columns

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
    inputs: list[Input] = field(default_factory=list)
    keys_in_use: list[str] = field(default_factory=list)  # as targets or inputs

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
        if self.sites is not None:
            return "sites"
        is_table = self.inputs or self.structures.is_formula.any()
        return "rows" if is_table else "structures"

    @cached_property
    def repeats(self) -> np.ndarray:
        """A number for each row, shared by measurements of one compound with the same inputs."""
        if self.sites is not None:
            return np.arange(len(self))
        keys = np.column_stack([self.copies, encode_inputs(self.inputs, self.structures)])
        return np.unique(keys, axis=0, return_inverse=True)[1].ravel()

    @property
    def classes(self) -> np.ndarray | None:
        """The class numbers, which splits are stratified by."""
        return self.y if self.target.classes else None

    def name_rows(self, rows: np.ndarray) -> Columns:
        """The columns that say which structure or site each of some rows is, and its inputs."""
        used, owners = np.unique(self.owners[rows], return_inverse=True)
        batch, sites = self.structures[used], None
        if self.sites is not None:
            sites = self.sites[rows] - self.structures.offsets[used][owners] + batch.offsets[owners]
        names = name_rows(batch, sites)
        names = {key: values[owners] for key, values in names.items()} if sites is None else names
        return names | input_columns(self.inputs, batch, owners)

    def keep(self, rows: np.ndarray) -> "Dataset":
        """The rows that a mask picks."""
        batch, sites, is_used = self.structures, self.sites, self.is_used.copy()
        is_used[self.is_used] = used = np.isin(np.arange(len(batch)), self.owners[rows])
        return replace(
            self,
            structures=batch[used],
            sites=None if sites is None else (np.cumsum(used[batch.owners]) - 1)[sites[rows]],
            y=self.y[rows],
            groups=self.groups[rows],
            is_used=is_used,
            copies=self.copies[used],
            near_copies=self.near_copies[used],
        )


def make_dataset(structures: Any, target: Any, *more: Any, **options: Any) -> Dataset:
    """`make_datasets` for one target."""
    first, *others = make_datasets(structures, target, *more, **options)[1]
    if others:
        raise OrbifieldError("this takes one target at a time")
    return first


def make_datasets(
    structures: Any,
    target: Any,
    featurizers: Sequence[LayOut] = (),
    *,
    inputs: str | Sequence[str] = (),
    task: str | None = None,
    elements: str | Iterable[str | int] | None = None,
    absolute: bool = False,
    unit: str = "",
    group_by: str | ArrayLike | None = None,
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
) -> tuple[Structures, list[Dataset]]:
    """The structures as a batch, and each target's labelled rows. See `train` for the arguments."""
    index = structures.index if isinstance(structures, pd.Series | pd.DataFrame) else None
    structures = as_structures(structures)
    if len(structures) == 0:
        raise OrbifieldError("there are no structures to learn from")
    structures, names = _with_targets(structures, index, target)
    if not isinstance(group_by, str | None):
        groups = pd.Series(group_by) if np.ndim(group_by) == 1 else None
        if groups is None or not (
            isinstance(group_by, pd.Series) or len(groups) == len(structures)
        ):
            raise OrbifieldError("group_by is a name, or one value for each structure")
        structures, group_by = _with_values(structures, index, groups.rename(GIVEN), GIVEN)
    if unit and len(names) > 1:
        raise OrbifieldError("several targets take their units from their names, as in 'Tc (K)'")
    labels = [
        find_target(structures, name, task=task, elements=elements, absolute=absolute, unit=unit)
        for name in names
    ]
    if len({found.per_site for found, _ in labels}) > 1:
        raise OrbifieldError("targets of sites and of whole structures need a model each")
    inputs = [inputs] if isinstance(inputs, str) else list(inputs)
    keys = _distinct_keys(structures, names, inputs)
    per_site = labels[0][0].per_site
    has_label = [structures.sum_sites(y == y) > 0 if per_site else y == y for _, y in labels]
    usable = np.any(has_label, axis=0)
    labelled = structures if usable.all() else structures[usable]
    causes = _find_failures(labelled, per_site, featurizers, inputs)
    report_failures(labelled.failures(causes), on_failure if len(causes) < len(labelled) else None)
    usable[np.flatnonzero(usable)[list(causes)]] = False
    datasets = [
        _gather(structures, found, y, own & usable, inputs, group_by, n_jobs)
        for (found, y), own in zip(labels, has_label, strict=True)
    ]
    return structures, [replace(dataset, keys_in_use=keys) for dataset in datasets]


def _find_failures(
    labelled: Structures, per_site: bool, featurizers: Sequence[LayOut], inputs: list[str]
) -> dict[int, str]:
    causes: dict[int, str] = {}
    for name in inputs:
        causes |= Input.of(labelled, name).find_failures(labelled)
    causes |= find_broken_structures(labelled)
    for lay_out in featurizers:
        causes |= lay_out(labelled, per_site).find_failures(labelled)
    return causes


def _gather(
    given: Structures,
    target: Target,
    y: np.ndarray,
    used: np.ndarray,
    inputs: list[str],
    group_by: str | None,
    n_jobs: int | None,
) -> Dataset:
    """The rows of the `used` structures that have a value, in groups."""
    if not used.any():
        raise OrbifieldError(f"none of the rows with a value for {target.name!r} can be used")
    known = ~np.isnan(y)
    n_unlabelled = int((target.covers(given) & ~known).sum())
    structures = given if used.all() else given[used]
    in_use = used[given.owners] if target.per_site else used
    sites = np.flatnonzero(known[in_use]) if target.per_site else None
    y = y[known & in_use]
    copies, caveat = find_copies(structures, n_jobs), ""
    if group_by == "none":
        groups = np.arange(len(y))
    else:
        groups, caveat = group_structures(structures, group_by, copies)
        groups = groups if sites is None else groups[structures.owners[sites]]
    if groups.max() + 1 < MIN_GROUPS:
        kind = "compounds" if structures.is_formula.any() else "structures"
        what = f"distinct {kind}" if group_by is None else f"groups by {group_by}"
        raise OrbifieldError(
            f"learning {target.name!r} takes at least {MIN_GROUPS} {what} with a value, "
            f"and there are {groups.max() + 1}"
        )
    found = [Input.of(structures, name) for name in inputs]
    return Dataset(
        structures, target, sites, y, groups, n_unlabelled, group_by, used, caveat, *copies, found
    )


def _with_targets(structures: Structures, index: Any, target: Any) -> tuple[Structures, list[str]]:
    """The targets' names, with any values put under them."""
    if isinstance(target, str):
        return structures, [target]
    if isinstance(target, list | tuple) and target and all(isinstance(t, str) for t in target):
        keys = [*structures.info, *structures.arrays]
        could_be_classes = len(target) in (len(structures), len(structures.positions))
        if not could_be_classes or all(name in keys for name in target):
            return structures, list(target)
    names = []
    for values in (c for _, c in target.items()) if isinstance(target, pd.DataFrame) else [target]:
        structures, name = _with_values(structures, index, values, "target")
        names.append(name)
    return structures, names


def _distinct_keys(structures: Structures, targets: list[str], inputs: list[str]) -> list[str]:
    every = [*structures.info, *structures.arrays]
    keys = [find_key(structures, name, "target", every) for name in targets]
    keys += [find_key(structures, name, "input", list(structures.info)) for name in inputs]
    for key in keys:
        if keys.count(key) > 1:
            raise OrbifieldError(f"{key!r} is given twice among the targets and inputs")
    return keys


def _with_values(
    structures: Structures, index: Any, values: Any, role: str
) -> tuple[Structures, str]:
    """Put values under a key. `index` is that of the structures, if they came from pandas."""
    name = role
    if isinstance(values, pd.Series):
        name, values = str(values.name or role), _aligned(values, structures, index, role)
    try:
        column = np.asarray(values)
    except ValueError:
        raise OrbifieldError(
            f"the {role} holds lists of unequal length: for values of sites, join them into one "
            "with `numpy.concatenate`"
        ) from None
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
