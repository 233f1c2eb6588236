"""The kinds of value that a field of a model file may hold."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

Sizes = dict[str, int]  # the named lengths of one part, which its fields must agree on


class Kind(NamedTuple):
    name: str
    accepts: Callable[[Any, Sizes], bool]


def _of_type(name: str, *types: type) -> Kind:
    return Kind(name, lambda value, _: isinstance(value, types))


TEXT = _of_type("text", str)
FLAG = _of_type("true or false", bool, np.bool_)
WHOLE = _of_type("a whole number", int, np.integer)
NUMBER = _of_type("a number", int, float, np.number)
MAPPING = _of_type("a mapping", dict)
NOTHING = _of_type("null", type(None))
ANYTHING = _of_type("anything", object)


def either(*kinds: Kind) -> Kind:
    name = " or ".join(kind.name for kind in kinds)
    return Kind(name, lambda value, sizes: any(kind.accepts(value, sizes) for kind in kinds))


def optional(kind: Kind) -> Kind:
    return either(NOTHING, kind)


def one_of(*choices: object) -> Kind:
    return Kind(f"one of {choices}", lambda value, _: np.isscalar(value) and value in choices)


def list_of(kind: Kind, length: str | int | None = None) -> Kind:
    def accepts(value: Any, sizes: Sizes) -> bool:
        return (
            isinstance(value, list | tuple)
            and (length is None or _agree([length], [len(value)], sizes))
            and all(kind.accepts(item, sizes) for item in value)
        )

    return Kind(f"a list of {kind.name}" + (f", of length {length}" if length else ""), accepts)


def mapping_of(kind: Kind, *keys: str) -> Kind:
    """It holds at least these keys."""

    def accepts(value: Any, sizes: Sizes) -> bool:
        return (
            isinstance(value, dict)
            and value.keys() >= set(keys)
            and all(kind.accepts(item, sizes) for item in value.values())
        )

    return Kind(f"a mapping of {', '.join(keys) or 'names'} to {kind.name}", accepts)


def array(dtypes: str, *shape: str | int, sparse: bool = False) -> Kind:
    """`dtypes` are NumPy's letters, and each length is a number or a name."""

    def accepts(value: Any, sizes: Sizes) -> bool:
        return (
            (isinstance(value, np.ndarray) or (sparse and scipy.sparse.issparse(value)))
            and value.dtype.kind in dtypes
            and value.ndim == len(shape)
            and _agree(shape, value.shape, sizes)
        )

    return Kind(f"an array of type {dtypes!r} and shape ({', '.join(map(str, shape))})", accepts)


def _agree(declared: Any, found: Any, sizes: Sizes) -> bool:
    return all(
        length == (name if isinstance(name, int) else sizes.setdefault(name, length))
        for name, length in zip(declared, found, strict=True)
    )
