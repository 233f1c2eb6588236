"""`explain_target`: the rules that a property follows in some data."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from orbifield.descriptors.composition.statistics import atomic_fractions
from orbifield.errors import OnFailure
from orbifield.estimators.trees.element_trees import (
    FAINT,
    ElementTrees,
    ElementTreesClassifier,
    centre_elements,
)
from orbifield.explain.rules import Branch, Leaf, RuleTree, tree_rules
from orbifield.learning.data.dataset import Dataset, make_dataset
from orbifield.learning.experiment import Experiment
from orbifield.learning.recipes import find_recipe
from orbifield.learning.recipes.auto import composition_featurizer
from orbifield.structures import as_structures
from orbifield.structures.composition import elements_in
from orbifield.structures.elements import SPECIES, SYMBOLS
from orbifield.structures.types import StructuresLike, TargetLike

UNCONFIRMED_SPLITS, FEW_STRUCTURES = 2, 50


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

    The arguments are those of `train`. A rule is kept only if it holds on held-out structures; the
    counts at the leaves are of all rows. With formulas or inputs, the rules test the atomic
    fractions and the inputs.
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
        if isinstance(tree.root, Branch):
            found.append(tree)
        elif y.var() <= (0 if target.classes else FAINT * dataset.y.var()):
            found.append(replace(tree, doubt="The values hardly differ."))
        else:
            best = read(kind(n_splits=UNCONFIRMED_SPLITS).fit(X[rows], y, groups), X[rows], y)
            found.append(_in_doubt(tree, best[0].root))
    return found


def _in_doubt(tree: RuleTree, best: Branch | Leaf) -> RuleTree:
    if isinstance(best, Leaf):
        return replace(tree, doubt="The cases are too few, or too alike, to be split.")
    doubt = "No split lowered the error on held-out structures"
    if tree.n_structures == 1:
        doubt = "One structure leaves none to test a rule on."
    elif tree.n_structures < FEW_STRUCTURES:
        doubt += f", and {tree.n_structures} are few to confirm one."
    else:
        doubt += ": no single threshold accounts for these values."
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
