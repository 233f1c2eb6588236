"""The recipes of the two papers, and of the descriptors that they compare with."""

from collections.abc import Callable
from typing import Any

from orbifield.descriptors.matrices.coulomb import CoulombMatrix
from orbifield.descriptors.matrices.ewald import EwaldMatrix
from orbifield.descriptors.matrices.pair_matrix import PairMatrix
from orbifield.descriptors.matrices.sine import SineMatrix
from orbifield.descriptors.soap.sublattice import SublatticeOverlaps
from orbifield.descriptors.soap.transformer import SOAP
from orbifield.descriptors.voronoi.local_coulomb import LocalCoulombMatrix
from orbifield.descriptors.voronoi.orbital_field import OrbitalFieldMatrix
from orbifield.estimators.kernels.ridge import KernelRidge
from orbifield.estimators.nearest import NeighboursClassifier, NeighboursRegressor
from orbifield.estimators.trees.element_trees import ElementTrees, ElementTreesClassifier
from orbifield.estimators.trees.forest import ForestClassifier, ForestRegressor
from orbifield.learning.recipes.auto import fading, has_few_species
from orbifield.learning.recipes.base import Descriptors, Recipe, RecipeContext, table_of
from orbifield.structures import Structures

SORTED_ATOMS = 32  # a larger matrix is mostly padding, and its spectrum learns better


def _ofm(_: Structures, pooling: str) -> Descriptors:
    return [OrbitalFieldMatrix(pooling=pooling, sparse=True)]


def _coordination(_: Structures, pooling: str) -> Descriptors:
    return [OrbitalFieldMatrix(distance="none", pooling=pooling, sparse=True)]


def _matrix(matrix: Callable[..., PairMatrix]) -> Callable[[Structures, str], Descriptors]:
    def describe(structures: Structures, pooling: str) -> Descriptors:
        if pooling == "none" and matrix is CoulombMatrix:
            return [LocalCoulombMatrix(pooling="none")]
        if structures.is_bulk.any():  # sorted rows could swap with the rounding of a cell
            return [matrix(permutation="eigenspectrum", primitive=True)]
        small = structures.sizes.max() <= SORTED_ATOMS
        return [matrix(permutation="sorted_l2" if small else "eigenspectrum")]

    return describe


def _soap(structures: Structures, pooling: str) -> Descriptors:
    many = not has_few_species(structures)
    weighting = fading(2.0 if structures.is_molecule.all() else 3.0)
    compression = "mu1nu1" if many else "off"
    return [
        SOAP(
            r_cut=5.0,
            sigma=0.4,
            weighting=weighting,
            compression=compression,
            pooling=pooling,
            sparse=many,
        )
    ]


def _overlaps(_: Structures, __: str) -> Descriptors:
    return [SublatticeOverlaps()]


def _overlaps_and_ofm(structures: Structures, pooling: str) -> Descriptors:
    return _overlaps(structures, pooling) + _ofm(structures, pooling)


def _kernel_ridge(context: RecipeContext) -> list[Any]:
    return [KernelRidge(n_classes=context.n_classes)]


def _neighbours(context: RecipeContext) -> list[Any]:
    return [NeighboursClassifier() if context.n_classes else NeighboursRegressor()]


def _trees(context: RecipeContext) -> list[Any]:
    return [ElementTreesClassifier() if context.n_classes else ElementTrees()]


def _forest(context: RecipeContext) -> list[Any]:
    return [
        (ForestClassifier if context.n_classes else ForestRegressor)(
            n_trees=100, max_features=10, seed=context.seed
        )
    ]


PAPERS = {
    recipe.name: recipe
    for recipe in (
        Recipe("ofm-krr", table_of(_ofm), _kernel_ridge),
        Recipe("ofm-knn", table_of(_ofm), _neighbours),
        Recipe("ofm-tree", table_of(_coordination, with_centre=True), _trees),
        Recipe("coulomb-krr", table_of(_matrix(CoulombMatrix)), _kernel_ridge, reduces_cells=True),
        Recipe("sine-krr", table_of(_matrix(SineMatrix)), _kernel_ridge, reduces_cells=True),
        Recipe("ewald-krr", table_of(_matrix(EwaldMatrix)), _kernel_ridge, reduces_cells=True),
        Recipe("soap-krr", table_of(_soap), _kernel_ridge),
        Recipe("soap-forest", table_of(_overlaps), _forest),
        Recipe("ofm-forest", table_of(_overlaps_and_ofm), _forest),
    )
}
