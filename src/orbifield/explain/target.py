"""`explain_target`: the rules that a property follows in some data."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from orbifield.errors import OnFailure
from orbifield.explain.rules import RuleTree, tree_rules
from orbifield.learning.data.dataset import make_dataset
from orbifield.learning.experiment import Experiment
from orbifield.learning.recipes import find_recipe
from orbifield.structures.composition import elements_in
from orbifield.structures.types import StructuresLike, TargetLike


def explain_target(
    structures: StructuresLike,
    target: TargetLike,
    *,
    task: str | None = None,
    elements: str | Iterable[str | int] | None = None,
    absolute: bool = False,
    unit: str = "",
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
) -> list[RuleTree]:
    """Fit `ofm-tree` and read out its rules: a tree for each element's sites, or one in all.

    The arguments are those of `train`. A rule is kept only if it holds on held-out structures; the
    counts at the leaves are of all rows.
    """
    recipe = find_recipe("ofm-tree")
    dataset = make_dataset(
        structures,
        target,
        [recipe.featurizer],
        task=task,
        elements=elements,
        absolute=absolute,
        unit=unit,
        on_failure=on_failure,
        n_jobs=n_jobs,
    )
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
