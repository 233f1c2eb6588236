"""Find the columns that depend on the data, as `fit` would with all of it in memory."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from orbifield._progress import tracking
from orbifield.descriptors.base import Descriptor
from orbifield.descriptors.checks import find_geometry_failures
from orbifield.descriptors.soap.sublattice import choose_centre
from orbifield.structures import Shard, read_shard
from orbifield.structures.composition import element_amounts
from orbifield.structures.elements import SYMBOLS
from orbifield.workflows.streaming.runner import Stream, count_structures


class _Seen(NamedTuple):
    n_structures: int
    params: dict[str, Any]
    holders: np.ndarray  # how many structures have each element


def known_params(descriptor: Descriptor) -> dict[str, Any]:
    """Its constructor's arguments, with what `fit` has learned if it has been called."""
    params = descriptor.get_params() | {"n_jobs": None}
    try:
        check_is_fitted(descriptor)
    except NotFittedError:
        return params
    return descriptor.fitted_params() if descriptor.learns_columns else params


def learn_params(descriptor: Descriptor, stream: Stream) -> dict[str, Any] | None:
    """Arguments that fix the columns for all of the input; None if none of it is usable."""
    params: dict[str, Any] | None = None
    holders = np.zeros(len(SYMBOLS), np.int64)
    work = stream.map(partial(_survey, descriptor))
    for seen in count_structures(work, lambda seen: seen.n_structures, "First pass"):
        if seen.n_structures:
            holders += seen.holders
            params = params or seen.params
            for key, merge in (("species", _union), ("n_atoms_max", max)):
                if key in params:
                    params[key] = merge(params[key], seen.params[key])
    if params and "centre" in params:
        params["centre"] = SYMBOLS[choose_centre(holders)]
    return params


def _survey(descriptor: Descriptor, numbered: tuple[int, Shard]) -> _Seen:
    structures, _ = read_shard(numbered[1])
    usable = structures.without(find_geometry_failures(structures))
    with tracking(None):
        params = clone(descriptor).fit(usable).fitted_params() if len(usable) else {}
    return _Seen(len(usable), params, (element_amounts(usable) > 0).sum(axis=0))


def _union(first: list[str], second: list[str]) -> list[str]:
    return sorted({*first, *second}, key=SYMBOLS.index)
