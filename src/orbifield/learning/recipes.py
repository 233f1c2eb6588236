"""A recipe is a named descriptor with its estimators."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import orbifield as of
from orbifield.errors import OrbifieldError, check_choice
from orbifield.estimators.kernels.ridge import KernelRidge
from orbifield.estimators.nearest import NeighboursClassifier, NeighboursRegressor
from orbifield.estimators.trees.element_trees import ElementTrees, ElementTreesClassifier
from orbifield.estimators.trees.forest import ForestClassifier, ForestRegressor
from orbifield.learning.auto import auto_estimators, auto_featurizer, fading, has_few_species
from orbifield.learning.data.featurizers import Featurizer, TableFeaturizer
from orbifield.structures import Structures

if TYPE_CHECKING:  # it imports scikit-learn, which `auto` does without
    from orbifield.descriptors.base import Descriptor

Descriptors = list["Descriptor"]

SORTED_ATOMS = 32  # a larger matrix is mostly padding, and its spectrum learns better


@dataclass(frozen=True)
class Job:
    """What a recipe may choose its estimators by. It holds no labels."""

    featurizer: Featurizer
    n_rows: int
    n_classes: int  # 0 for regression
    seed: int
    keep_examples: bool


@dataclass(frozen=True)
class Recipe:
    """`featurizer(structures, per_site)` lays out the columns; `estimators(job)` are blended."""

    name: str
    featurizer: Callable[[Structures, bool], Featurizer]
    estimators: Callable[[Job], list[Any]]
    adapts_target: bool = False


def find_recipe(recipe: str | Recipe) -> Recipe:
    if isinstance(recipe, Recipe):
        return recipe
    check_choice("recipe", recipe, list(RECIPES))
    return RECIPES[recipe]


def table_of(
    describe: Callable[[Structures, str], Descriptors], with_centre: bool = False
) -> Callable[[Structures, bool], Featurizer]:
    """A recipe's featurizer, from a function of the structures and the pooling."""

    def featurizer(structures: Structures, per_site: bool) -> Featurizer:
        descriptors = describe(structures, "none" if per_site else "auto")
        for descriptor in descriptors:
            if per_site and not descriptor.per_site:
                raise OrbifieldError(
                    f"{type(descriptor).__name__} describes whole structures, so this recipe "
                    "cannot learn a site target: use auto, soap-krr, coulomb-krr or an ofm recipe"
                )
        return TableFeaturizer([d.fit(structures) for d in descriptors], with_centre)

    return featurizer


def _ofm(_: Structures, pooling: str) -> Descriptors:
    return [of.OrbitalFieldMatrix(pooling=pooling, sparse=True)]


def _coordination(_: Structures, pooling: str) -> Descriptors:
    return [of.OrbitalFieldMatrix(distance="none", pooling=pooling, sparse=True)]


def _matrix(name: str) -> Callable[[Structures, str], Descriptors]:
    def describe(structures: Structures, pooling: str) -> Descriptors:
        if pooling == "none" and name == "CoulombMatrix":
            return [of.LocalCoulombMatrix(pooling="none")]
        small = structures.sizes.max() <= SORTED_ATOMS
        return [getattr(of, name)(permutation="sorted_l2" if small else "eigenspectrum")]

    return describe


def _soap(structures: Structures, pooling: str) -> Descriptors:
    many = not has_few_species(structures)
    weighting = fading(2.0 if structures.is_molecule.all() else 3.0)
    compression = "mu1nu1" if many else "off"
    return [
        of.SOAP(
            r_cut=5.0,
            sigma=0.4,
            weighting=weighting,
            compression=compression,
            pooling=pooling,
            sparse=many,
        )
    ]


def _overlaps(_: Structures, __: str) -> Descriptors:
    return [of.SublatticeOverlaps()]


def _overlaps_and_ofm(structures: Structures, pooling: str) -> Descriptors:
    return _overlaps(structures, pooling) + _ofm(structures, pooling)


def _kernel_ridge(job: Job) -> list[Any]:
    _needs_examples(job)
    return [KernelRidge(n_classes=job.n_classes)]


def _neighbours(job: Job) -> list[Any]:
    _needs_examples(job)
    return [NeighboursClassifier() if job.n_classes else NeighboursRegressor()]


def _trees(job: Job) -> list[Any]:
    return [ElementTreesClassifier() if job.n_classes else ElementTrees()]


def _forest(job: Job) -> list[Any]:
    return [
        (ForestClassifier if job.n_classes else ForestRegressor)(
            n_trees=100, max_features=10, seed=job.seed
        )
    ]


def _needs_examples(job: Job) -> None:
    if not job.keep_examples:
        raise OrbifieldError("this recipe predicts from its training rows, so it must keep them")


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("auto", auto_featurizer, auto_estimators, adapts_target=True),
        Recipe("ofm-krr", table_of(_ofm), _kernel_ridge),
        Recipe("ofm-knn", table_of(_ofm), _neighbours),
        Recipe("ofm-tree", table_of(_coordination, with_centre=True), _trees),
        Recipe("coulomb-krr", table_of(_matrix("CoulombMatrix")), _kernel_ridge),
        Recipe("sine-krr", table_of(_matrix("SineMatrix")), _kernel_ridge),
        Recipe("ewald-krr", table_of(_matrix("EwaldMatrix")), _kernel_ridge),
        Recipe("soap-krr", table_of(_soap), _kernel_ridge),
        Recipe("soap-forest", table_of(_overlaps), _forest),
        Recipe("ofm-forest", table_of(_overlaps_and_ofm), _forest),
    )
}
