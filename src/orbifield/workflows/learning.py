"""`train` and `evaluate` from files: read the labelled structures, and learn from them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from orbifield._files import PathLike
from orbifield.learning.evaluating import evaluate
from orbifield.learning.evaluation import Evaluation, EvaluationSet
from orbifield.learning.recipes import FOR_FORMULAS
from orbifield.learning.training import train
from orbifield.structures import Structures
from orbifield.structures.tables.headers import resolve_key
from orbifield.workflows.labelled import read_labelled

MOST_CALIBRATED_SPLITS = 20
MOST_CALIBRATED_ROWS = 50_000  # over all splits
_ONLY_FOR_READING = ("accept", "formula_column", "amounts")
_FOR_READING = ("inputs", "task", "group_by", "fold_key", "on_failure", "n_jobs")


def train_files(
    paths: Any,
    targets: Sequence[str],
    recipe: str,
    output: PathLike,
    *,
    labels: PathLike | None,
    **settings: Any,
) -> Any:
    """Train a model and save it. `settings` are those of `train`."""
    structures = _read(paths, targets, [recipe], labels, settings)
    model = train(structures, targets, recipe, **settings)
    model.save(output)
    return model


def evaluate_files(
    paths: Any,
    targets: Sequence[str],
    recipes: Sequence[str],
    *,
    labels: PathLike | None,
    wants_intervals: bool,
    **settings: Any,
) -> Evaluation | EvaluationSet:
    """`settings` are those of `evaluate`. Wanted intervals are computed if the data are small."""
    structures = _read(paths, targets, recipes, labels, settings)
    if wants_intervals and not settings.get("calibrate"):
        n_splits = settings["folds"] or settings["splits"] or (settings["test_size"] and 1)
        settings["calibrate"] = can_afford_intervals(
            structures, targets[0], n_splits, settings["fold_key"]
        )
    return evaluate(structures, targets, recipes, **settings)


def _read(
    paths: Any,
    targets: Sequence[str],
    recipes: Sequence[str],
    labels: PathLike | None,
    settings: dict[str, Any],
) -> Structures:
    """Read the structures, and take out of `settings` those that only reading needs."""
    shared = {key: settings[key] for key in _FOR_READING if key in settings}
    shared |= {key: settings.pop(key, None) for key in _ONLY_FOR_READING}
    takes_formulas = set(recipes) <= set(FOR_FORMULAS)
    return read_labelled(paths, targets, labels, keep_formulas=takes_formulas, **shared)


def can_afford_intervals(
    structures: Structures, target: str, n_splits: int | None, fold_key: str | None
) -> bool:
    """Calibrating costs five times as much as scoring."""
    n_rows = len(structures if resolve_key(target, structures.info) else structures.positions)
    if fold_key and (folds := resolve_key(fold_key, structures.info)):
        n_splits = len(pd.unique(structures.info[folds.key]))
    n_splits = n_splits or 10
    return n_splits <= MOST_CALIBRATED_SPLITS and n_splits * n_rows <= MOST_CALIBRATED_ROWS
