"""The files of `train` and `evaluate`: structures and labels in, and outputs that spare them."""

import logging
import zipfile
from pathlib import Path
from typing import Any

from orbifield._files import PathLike, check_output, refuse_overwriting
from orbifield.descriptors.checks import find_geometry_failures
from orbifield.errors import Failure, OnFailure, OrbifieldError, StructureError
from orbifield.learning.model.file import MANIFEST
from orbifield.structures import Structures, attach_labels, list_files, read
from orbifield.structures.acceptance import Accept

NOT_KEYS = ("formula", "system", "prototype", "none")  # groupings that need no column

log = logging.getLogger("orbifield")


def read_labelled(
    paths: Any,
    target: str,
    labels: PathLike | None = None,
    *,
    task: str | None = None,
    group_by: str | None = None,
    fold_key: str | None = None,
    accept: Accept = None,
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
) -> Structures:
    """Read structures, with the target, groups and folds from the table `labels`.

    Without `on_failure`, one run shows all there is to mend: in files, structures and the table.
    """
    if labels is not None and not Path(labels).exists():
        raise OrbifieldError(f"{labels}: no such table of labels")
    failures: list[Failure] = []
    structures = read(paths, accept=accept, on_failure=on_failure or failures.append, n_jobs=n_jobs)
    if labels is not None and (len(structures) or not failures):
        group_key = None if group_by in NOT_KEYS else group_by
        keys = [key for key in (group_key, fold_key) if key]
        try:
            structures = _attach(structures, labels, target, keys, task == "classification")
        except OrbifieldError as error:
            if not failures:
                raise
            log.error("Error: %s", error)
    if failures:
        raise StructureError(failures + structures.failures(find_geometry_failures(structures)))
    return structures


def _attach(
    structures: Structures, labels: PathLike, target: str, keys: list[str], as_classes: bool
) -> Structures:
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


def spare_inputs(output: PathLike, paths: Any, *others: PathLike | None) -> None:
    """Refuse an output that is among the structures' files, or is one of `others`."""
    refuse_overwriting(output, lambda: [*list_files(paths), *filter(None, others)])


def check_model_output(output: PathLike) -> None:
    """A model may have any name, so `-o *.cif` would cost a user the first of those files."""
    check_output(output)
    path = Path(output)
    if path.suffix == ".orbi" or not path.exists() or not path.stat().st_size:
        return
    try:
        with zipfile.ZipFile(path) as archive:
            archive.getinfo(MANIFEST)
    except (zipfile.BadZipFile, KeyError, OSError):
        raise OrbifieldError(
            f"{path}: the model would overwrite a file that is not one: choose another name"
        ) from None
