"""The files of `train` and `evaluate`: structures and labels in, held-out predictions out."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from orbifield._files import PathLike
from orbifield.descriptors.checks import find_geometry_failures
from orbifield.errors import Failure, OnFailure, OrbifieldError, StructureError
from orbifield.learning.evaluation import Evaluation, EvaluationSet
from orbifield.structures import Structures, attach_labels, read
from orbifield.structures.acceptance import Accept
from orbifield.structures.formulas import Amounts
from orbifield.structures.tables.headers import resolve_key, with_unit

NOT_KEYS = ("formula", "system", "prototype", "none")  # groupings that need no column

log = logging.getLogger("orbifield")


def read_labelled(
    paths: Any,
    target: str | Sequence[str],
    labels: PathLike | None = None,
    *,
    inputs: Sequence[str] = (),
    keep_formulas: bool = False,
    task: str | None = None,
    group_by: str | None = None,
    fold_key: str | None = None,
    accept: Accept = None,
    formula_column: str | None = None,
    amounts: Amounts = None,
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
) -> Structures:
    """Read structures, with the targets, inputs, groups and folds from the table `labels`.

    Those keys get the table's units, as in `Tc (K)`: `resolve_key` finds them. Without
    `on_failure`, one run shows all there is to mend: in files, structures and the table.
    """
    if labels is not None and not Path(labels).exists():
        raise OrbifieldError(f"{labels}: no such table of labels")
    failures: list[Failure] = []
    on_failure = on_failure or failures.append
    structures = read(
        paths,
        accept=accept,
        formula_column=formula_column,
        amounts=amounts,
        on_failure=on_failure,
        n_jobs=n_jobs,
    )
    if labels is not None and (len(structures) or not failures):
        group_key = None if group_by in NOT_KEYS else group_by
        try:
            structures, match = attach_labels(
                structures,
                labels,
                target,
                inputs=inputs,
                extra=[key for key in (group_key, fold_key) if key],
                as_classes=task == "classification",
                keep_formulas=keep_formulas,
                formula_column=formula_column,
                amounts=amounts,
                on_failure=on_failure,
            )
        except OrbifieldError as error:
            if not failures:
                raise
            log.error("Error: %s", error)
        else:
            log.info("%s", match)
            structures = _with_units(structures, match.units)
    if failures:
        placed = structures[~structures.is_formula]
        raise StructureError(failures + placed.failures(find_geometry_failures(placed)))
    return structures


def _with_units(structures: Structures, units: dict[str, str]) -> Structures:
    own = {key: values for key, values in structures.info.items() if key not in units}
    attached = {with_unit(key, unit): structures.info[key] for key, unit in units.items()}
    return replace(structures, info=own | attached)


def write_held_out(result: Evaluation | EvaluationSet, path: PathLike) -> None:
    """Each row's held-out prediction and fold, in the order of the input."""
    from orbifield.workflows.writers.tables import write_table

    if isinstance(result, EvaluationSet):
        write_table(result.stack(list(map(_held_out_rows, result))), path)
    else:
        write_table(_held_out_rows(result), path)


def _held_out_rows(evaluation: Evaluation) -> pd.DataFrame:
    dataset, held_out = evaluation.dataset, evaluation.held_out
    rows = np.concatenate([tested.rows for tested in held_out])
    table = evaluation.predictions
    table = table.drop(columns=["recipe", "split"]).assign(fold=table["split"], recipe=table.recipe)
    if key := resolve_key(evaluation.settings.get("fold_key", ""), dataset.structures.info):
        table["fold"] = pd.Series(dataset.structures.info[key.key][dataset.owners[rows]])
    recipes = np.repeat(np.arange(len(held_out)), [len(tested.rows) for tested in held_out])
    return table.iloc[np.lexsort((rows, recipes))]
