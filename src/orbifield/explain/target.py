"""`explain_target`: the rules that a property follows in some data."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from orbifield.descriptors.composition.statistics import atomic_fractions
from orbifield.errors import OnFailure
from orbifield.estimators.trees.element_trees import ElementTrees, ElementTreesClassifier
from orbifield.explain.rules import RuleTree, tree_rules
from orbifield.learning.data.dataset import Dataset, make_dataset
from orbifield.learning.experiment import Experiment
from orbifield.learning.recipes import find_recipe
from orbifield.learning.recipes.auto import composition_featurizer
from orbifield.structures import as_structures
from orbifield.structures.composition import elements_in
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.types import StructuresLike, TargetLike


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
    recipe, batch = find_recipe("ofm-tree"), as_structures(structures)
    by_elements = bool(inputs or batch.is_formula.any())
    dataset = make_dataset(
        structures,
        target,
        [composition_featurizer if by_elements else recipe.featurizer],
        inputs=inputs,
        task=task,
        elements=elements,
        absolute=absolute,
        unit=unit,
        on_failure=on_failure,
        n_jobs=n_jobs,
    )
    if by_elements:
        return _rules_of_fractions(dataset)
    experiment = Experiment.describe(dataset, recipe, n_jobs)
    ensemble, _ = experiment.fit(np.arange(len(dataset)), calibrate=False, n_jobs=n_jobs)
    trees: Any = ensemble.members[0]
    return tree_rules(
        trees,
        experiment.features.table[experiment.equivalents],
        dataset.y,
        [column.name for column in experiment.featurizer.columns()],
        elements_in(dataset.structures),
        unit,
        class_names=dataset.target.classes or None,
        target=dataset.target.label,
    )


def _rules_of_fractions(dataset: Dataset) -> list[RuleTree]:
    structures, target = dataset.structures, dataset.target
    present, fractions = elements_in(structures), atomic_fractions(structures)
    columns = {f"fraction of {SYMBOLS[number]}": fractions[:, number - 1] for number in present}
    for each in dataset.inputs:
        values = each.read(structures)
        flags = {f"[{each.name} is {name}]": values == name for name in each.categories}
        columns |= flags or {each.label: values}
    X = np.column_stack([np.zeros(len(dataset)), *columns.values()])  # no row is a site
    trees = ElementTreesClassifier() if target.classes else ElementTrees()
    rules = tree_rules(
        trees.fit(X, dataset.y, dataset.groups),
        X,
        dataset.y,
        list(columns),
        present,
        target.unit,
        class_names=target.classes or None,
        target=target.label,
    )
    return [replace(tree, by_elements=True) for tree in rules]
