"""`explain_target`: the rules that a property follows in some data."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from orbifield.descriptors.composition.statistics import atomic_fractions
from orbifield.errors import OnFailure
from orbifield.estimators.trees.element_trees import (
    FAINT,
    ElementTrees,
    ElementTreesClassifier,
    centre_elements,
)
from orbifield.explain.importance.refitting import standard_error
from orbifield.explain.rules import Branch, Leaf, RuleTree, tree_rules
from orbifield.learning.data.dataset import Dataset, make_dataset
from orbifield.learning.data.splits import assign_folds
from orbifield.learning.experiment import Experiment
from orbifield.learning.recipes import find_recipe
from orbifield.learning.recipes.auto import composition_featurizer
from orbifield.structures import as_structures
from orbifield.structures.composition import elements_in
from orbifield.structures.elements import SPECIES, SYMBOLS
from orbifield.structures.types import StructuresLike, TargetLike

UNCONFIRMED_SPLITS, FEW_STRUCTURES = 2, 50
FOLDS, ENOUGH_TESTED = 5, 1000  # structures


def explain_target(
    structures: StructuresLike,
    target: TargetLike,
    *,
    inputs: str | Sequence[str] = (),
    task: str | None = None,
    elements: str | Iterable[str | int] | None = None,
    absolute: bool = False,
    unit: str = "",
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
) -> list[RuleTree]:
    """Fit `ofm-tree` and read out its rules: a tree for each element's sites, or one in all.

    The arguments are those of `train`. Each tree is scored on held-out structures, and keeps its
    rules only if they hold there. The counts at the leaves are of all rows. With formulas or
    inputs, the rules test the atomic fractions and the inputs.
    """
    options = {"task": task, "elements": elements, "absolute": absolute, "unit": unit}
    dataset = read_cases(
        structures, target, inputs, on_failure=on_failure, n_jobs=n_jobs, **options
    )
    return find_rules(dataset, n_jobs)


def read_cases(
    structures: StructuresLike, target: TargetLike, inputs: str | Sequence[str], **options: Any
) -> Dataset:
    by_elements = inputs or as_structures(structures).is_formula.any()
    lay_out = composition_featurizer if by_elements else find_recipe("ofm-tree").featurizer
    return make_dataset(structures, target, [lay_out], inputs=inputs, **options)


def is_by_elements(dataset: Dataset) -> bool:
    return bool(dataset.inputs or dataset.structures.is_formula.any())


def find_rules(dataset: Dataset, n_jobs: int | None) -> list[RuleTree]:
    target, by_elements = dataset.target, is_by_elements(dataset)
    kind = ElementTreesClassifier if target.classes else ElementTrees
    trees: Any
    if by_elements:
        X, names = _fractions(dataset)
        trees = kind().fit(X, dataset.y, dataset.groups)
    else:
        experiment = Experiment.describe(dataset, find_recipe("ofm-tree"), n_jobs)
        ensemble, _ = experiment.fit(np.arange(len(dataset)), calibrate=False, n_jobs=n_jobs)
        trees, X = ensemble.members[0], experiment.features.table[experiment.equivalents]
        names = [column.name for column in experiment.featurizer.columns()]
    read = partial(
        tree_rules,
        column_names=names,
        elements_present=elements_in(dataset.structures),
        unit=target.unit,
        class_names=target.classes or None,
        target=target.label,
    )
    found, centres = [], centre_elements(X)
    for tree in read(trees, X, dataset.y):
        rows = np.flatnonzero(centres == SPECIES.get(tree.element, 0))
        y, groups = dataset.y[rows], dataset.groups[rows]
        tree = replace(tree, by_elements=by_elements, n_structures=len(np.unique(groups)))
        is_flat = y.var() <= (0 if target.classes else FAINT * dataset.y.var())
        if is_flat and isinstance(tree.root, Leaf):
            found.append(replace(tree, doubt="The values hardly differ."))
            continue
        table = X[rows] * (np.arange(X.shape[1]) > 0)  # without the centre, it gives one tree
        table = table.tocsr() if scipy.sparse.issparse(table) else table
        tree, holds = _score(tree, kind(), table, y, groups, len(target.classes))
        if isinstance(tree.root, Leaf):
            (best,) = read(kind(n_splits=UNCONFIRMED_SPLITS).fit(X[rows], y, groups), X[rows], y)
            tree = _in_doubt(tree, best.root)
        elif not holds:
            (bare,) = read(kind(min_samples_leaf=len(y)).fit(X[rows], y), X[rows], y)
            tree = _in_doubt(replace(tree, root=bare.root), tree.root)
        found.append(tree)
    return found


def _score(
    tree: RuleTree, estimator: Any, X: Any, y: np.ndarray, groups: np.ndarray, n_classes: int
) -> tuple[RuleTree, bool]:
    """The tree with its held-out score, and whether that beats a constant by a standard error.

    Each fold chooses the size of its own tree, so the choice cannot flatter the score.
    """
    if tree.n_structures < FOLDS:
        return tree, False
    folds, predicted = assign_folds(groups, y if n_classes else None, FOLDS, 0), y * np.nan
    for fold in range(FOLDS):
        rest, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        predicted[held] = estimator.fit(X[rest], y[rest], groups[rest]).predict(X[held])
        if len(np.unique(groups[folds <= fold])) >= ENOUGH_TESTED:
            break
    y, predicted, groups = (each[np.isfinite(predicted)] for each in (y, predicted, groups))
    if n_classes:
        errors, trivial = 1.0 * (predicted != y), 1.0 * (y != np.bincount(y.astype(int)).argmax())
        tree = replace(tree, score=1 - errors.mean(), guess=1 - trivial.mean())
    else:
        errors, trivial = (predicted - y) ** 2, (y - y.mean()) ** 2
        tree = replace(tree, score=1 - errors.mean() / trivial.mean())
    return tree, bool((trivial - errors).mean() > standard_error(trivial - errors, groups))


def _in_doubt(tree: RuleTree, best: Branch | Leaf) -> RuleTree:
    if isinstance(best, Leaf):
        return replace(tree, doubt="The cases are too few, or too alike, to be split.")
    doubt = "No rule clearly holds on held-out structures"
    if tree.score is None:
        doubt = "There are too few structures to test a rule on."
    elif tree.n_structures < FEW_STRUCTURES:
        doubt += f", and {tree.n_structures} are few to confirm one."
    else:
        doubt += ": a few thresholds do not account for these values."
    return replace(tree, doubt=doubt, unconfirmed=best)


def _fractions(dataset: Dataset) -> tuple[np.ndarray, list[str]]:
    structures = dataset.structures
    present, fractions = elements_in(structures), atomic_fractions(structures)
    columns = {f"fraction of {SYMBOLS[number]}": fractions[:, number - 1] for number in present}
    for each in dataset.inputs:
        values = each.read(structures)
        flags = {f"[{each.name} is {name}]": values == name for name in each.categories}
        columns |= flags or {each.label: values}
    return np.column_stack([np.zeros(len(dataset)), *columns.values()]), list(columns)  # no sites
