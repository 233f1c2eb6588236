"""Read what `train` and `evaluate` learn from: structures, and their labels from a table."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from orbifield._files import PathLike
from orbifield.descriptors.checks import find_geometry_problems
from orbifield.errors import Failure, StructureError
from orbifield.structures import Structures, attach_labels, read

log = logging.getLogger("orbifield")


def read_labelled(
    paths: Any,
    target: str,
    labels: PathLike | None = None,
    *,
    keys: Sequence[str] = (),
    as_classes: bool = False,
    on_failure: Callable[[Failure], None] | None = None,
    n_jobs: int | None = None,
) -> Structures:
    """Read structures, with `target` and `keys` from the table `labels`."""
    failures: list[Failure] = []
    structures = read(paths, on_failure=on_failure or failures.append, n_jobs=n_jobs)
    if failures:  # name the bad structures too, so that one run shows all there is to mend
        raise StructureError(failures + structures.failures(find_geometry_problems(structures)))
    if labels is not None:
        lacking = [key for key in keys if key not in structures.info]
        if lacking and (target in structures.info or target in structures.arrays):
            # The table may hold only the groups or folds.
            keys = [*keys, target] if target in structures.info else keys
            target, as_classes = lacking[0], True
        extra = [key for key in keys if key != target]
        structures, match = attach_labels(
            structures, labels, target, extra=extra, as_classes=as_classes
        )
        log.info("%s", match)
    return structures
