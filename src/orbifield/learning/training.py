"""`train`: from labelled structures to a model."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from orbifield._threads import blas_threads
from orbifield.errors import OnFailure
from orbifield.learning.data.dataset import make_datasets
from orbifield.learning.evaluation import Evaluation
from orbifield.learning.experiment import Experiment, describe_together
from orbifield.learning.flaws import warn_of_flaws
from orbifield.learning.model.domain import Domain
from orbifield.learning.model.examples import Examples
from orbifield.learning.model.model import Model
from orbifield.learning.model.model_set import ModelSet
from orbifield.learning.recipes import find_recipe
from orbifield.learning.recipes.base import Recipe
from orbifield.structures.types import StructuresLike, TargetLike


def train(
    structures: StructuresLike,
    target: TargetLike,
    recipe: str | Recipe = "auto",
    *,
    inputs: str | Sequence[str] = (),
    task: str | None = None,
    elements: str | Iterable[str | int] | None = None,
    absolute: bool = False,
    unit: str = "",
    group_by: str | ArrayLike | None = None,
    keep_examples: bool | None = None,
    hold_out_all: bool = False,
    seed: int = 0,
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
) -> Model | Any:
    """Learn a property. The model's `scores` and intervals come from rows that were held out.

    Parameters
    ----------
    structures : Structures, ASE Atoms, pymatgen objects, formulas or a DataFrame
    target : str or array
        A key of the structures, a per-atom array, or the values themselves, in order or as a
        pandas Series. Its index holds the structures' own index or their ids. Integers count as
        ids if they hold every structure's and are not just 0, 1, 2... in some order. Rows with no
        value are left out. A list of keys, or a DataFrame, is several targets: the result is then
        a `ModelSet`.
    recipe : str or Recipe
    inputs : a key or several
        Conditions that the property depends on, as numbers or categories: a temperature, a route.
    task : "regression" or "classification"
        By default, text and values of only 0 and 1 are classes.
    elements : str or list
        The sites that a site target is about, as "Fe,Co" or "transition-metals".
    absolute : bool
        Learn the size of a signed or vector value.
    unit : str
        The target's unit, for tables and plots.
    group_by : "formula", "system", "prototype", "none", a key, or a value for each structure
        What stays on one side of a split, besides the sites and the near copies of one structure.
        "none" shuffles even those, which flatters the score.
    keep_examples : bool or None
        The ids, labels and structures of the training data, which explanations compare with. By
        default the model holds them, but they are neither saved nor pickled. If True, they are.
        False is stricter than the default: the model holds no hashes of formulas, each leaf of a
        tree is a mean of at least five rows, and `auto` does without its kernel. Any model predicts
        its training structures well, so none keeps their labels secret.
    hold_out_all : bool
        Validate on every row. By default large data are validated on a sample, which is quicker.
    seed : int
    on_failure : function
        Told of each structure that the recipe cannot describe, which is then left out. By
        default they raise `StructureError`.
    n_jobs : int or None
        Threads; -1 is all cores.
    """
    chosen = find_recipe(recipe)
    given, datasets = make_datasets(
        structures,
        target,
        [chosen.featurizer],
        inputs=inputs,
        on_failure=on_failure,
        task=task,
        elements=elements,
        absolute=absolute,
        unit=unit,
        group_by=group_by,
        n_jobs=n_jobs,
    )
    models = [
        _fit_model(experiment, keep_examples, hold_out_all, seed, n_jobs)
        for experiment in describe_together(given, datasets, chosen, n_jobs)
    ]
    return ModelSet(models) if len(models) > 1 else models[0]


def _fit_model(
    experiment: Experiment,
    keep_examples: bool | None,
    every_fold: bool,
    seed: int,
    n_jobs: int | None,
) -> Model:
    dataset, is_strict = experiment.dataset, keep_examples is not None and not keep_examples
    warn_of_flaws(experiment, dataset.caveat)
    ensemble, held_out = experiment.fit(
        np.arange(len(dataset)),
        keep_examples=not is_strict,
        every_fold=every_fold,
        seed=seed,
        n_jobs=n_jobs,
    )
    assert held_out is not None
    with blas_threads(1):
        domain = Domain.of(experiment, ensemble, keep_compounds=not is_strict)
        examples = None if is_strict else Examples.of(experiment, domain.space)
    split = (
        {"folds": len(held_out.by_split)}
        if len(held_out.rows) == len(dataset)
        else {"held_out": len(held_out.rows)}
    )
    validation = Evaluation(
        [experiment], [held_out], split | {"group_by": dataset.group_by, "seed": seed}
    )
    return Model(
        target=dataset.target,
        featurizer=experiment.featurizer,
        ensemble=ensemble,
        domain=domain,
        recipe=experiment.recipe.name,
        scores=held_out.scores() | validation.settings | {"n_groups": dataset.n_groups},
        examples=examples,
        validation=validation,
        saves_examples=bool(keep_examples),
    )
