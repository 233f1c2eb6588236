"""Turn a source's entries into batches, and account for those that cannot be used."""

import inspect
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import wraps
from itertools import islice
from typing import ParamSpec

from orbifield.errors import OnFailure, OrbifieldError, report_failures
from orbifield.sources.parsing import Parser, Record, convert
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import formulas

BATCH_SIZE = 1000

log = logging.getLogger(__name__)

Options = ParamSpec("Options")


def in_batches(
    records: Iterable[Record],
    parse: Parser,
    source: str,
    *,
    arrays: Sequence[str] = (),
    limit: int | None = None,
    on_failure: OnFailure = None,
) -> Iterator[Structures]:
    """Up to `limit` usable structures, with their properties and those of their own `arrays`."""
    if limit is not None and limit < 1:
        raise OrbifieldError(f"the limit must be at least 1, not {limit}")
    records = iter(records)
    n_matched = n_usable = 0
    asked: dict[str, None] = {}
    found: set[str] = set()
    while chunk := list(
        islice(records, min(BATCH_SIZE, limit - n_usable) if limit else BATCH_SIZE)
    ):
        batch, failures = convert(chunk, parse, source, arrays)
        report_failures(failures, on_failure)
        n_matched, n_usable = n_matched + len(chunk), n_usable + len(batch)
        asked |= dict.fromkeys([*chunk[0].properties, *arrays])
        found.update(batch.info, batch.arrays)
        if len(batch):
            yield with_formulas(batch)
    if not n_matched:
        raise OrbifieldError(f"{source}: no structure matches")
    if not n_usable:
        raise OrbifieldError(f"{source}: none of the {n_matched:,} matches can be used")
    if absent := [repr(name) for name in asked if name not in found]:
        log.warning("%s: no structure has %s", source, ", ".join(absent))


def with_formulas(structures: Structures) -> Structures:
    return replace(structures, info={"formula": formulas(structures)} | structures.info)


def gathered(
    stream: Callable[Options, Iterator[Structures]], name: str
) -> Callable[Options, Structures]:
    """The function `name`, which takes the options of `stream` and returns all of it at once."""

    @wraps(stream, assigned=("__module__", "__doc__"))
    def fetch(*args: Options.args, **kwargs: Options.kwargs) -> Structures:
        return concatenate(list(stream(*args, **kwargs)))

    fetch.__name__ = fetch.__qualname__ = name
    vars(fetch)["__signature__"] = inspect.signature(stream).replace(return_annotation=Structures)
    return fetch
