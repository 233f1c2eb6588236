"""The default recipe: which descriptor and which estimators, for the size and kind of the data."""

from typing import Any

from orbifield.errors import OrbifieldError
from orbifield.estimators.kernels.closed_form import EXACT_ROWS
from orbifield.estimators.kernels.informed import InformedKernel
from orbifield.estimators.kernels.relevance import RelevanceKernel, column_families
from orbifield.estimators.network.element_network import ElementNetwork
from orbifield.estimators.network.site_network import SiteNetwork
from orbifield.estimators.trees.forest import ForestClassifier, ForestRegressor, TrimmedForest
from orbifield.learning.data.featurizers import (
    CompositionFeaturizer,
    Featurizer,
    GraphFeaturizer,
    reads_formulas,
)
from orbifield.learning.ensemble.fitting import ONE_FOLD_ROWS
from orbifield.learning.recipes.base import Recipe, RecipeContext
from orbifield.structures import Structures
from orbifield.structures.composition import elements_in

FEW_VALUES = 25  # too few rows for a network
FEW_CLASS_LABELS = 500  # a label says less than a number: too few to learn a metric from
FEW_TO_HIDE = 150  # a network would learn so few labels by heart
LARGE_VISITS = 900_000  # rows times epochs
TREE_VALUES = 12_000_000  # in all nodes of a forest
SOAP_SPECIES = 6  # past this, the full power spectrum has too many columns


def composition_featurizer(structures: Structures, per_site: bool) -> CompositionFeaturizer:
    if per_site:
        raise OrbifieldError("a formula has no sites, so a site target needs structures and auto")
    return CompositionFeaturizer()


def composition_estimators(context: RecipeContext) -> list[Any]:
    """Extra trees, the element network, and a kernel wherever it can be solved exactly."""
    common: dict[str, Any] = {"n_classes": context.n_classes, "seed": context.seed}
    trees: dict[str, Any] = {"splitter": "random", "bootstrap": False, "seed": context.seed}
    trees |= {"max_features": 0.2, "min_samples_leaf": 1 + context.n_rows // EXACT_ROWS}
    members: list[Any] = [
        ForestClassifier(n_trees=min(_count_trees(context), 200), **trees)
        if context.n_classes
        else TrimmedForest(n_trees=100, **trees),
        ElementNetwork(pretrained=context.may_pretrain(), **common),
    ]
    if context.keep_examples and context.n_rows <= EXACT_ROWS:
        members.append(_kernel(context, roughness=0.2, **common))
    return members


def auto_featurizer(structures: Structures, per_site: bool) -> Featurizer:
    """Small molecules differ in fine geometry more than in chemistry, which SOAP resolves."""
    if structures.is_formula.any() and not per_site:
        return CompositionFeaturizer()
    soap = None
    if (
        structures.is_molecule.all()
        and not per_site
        and len(structures) <= EXACT_ROWS
        and has_few_species(structures)
    ):
        from orbifield.descriptors.soap.transformer import SOAP  # which imports scikit-learn

        soap = SOAP(
            r_cut=4.5, n_max=6, l_max=3, sigma=0.3, weighting=fading(2.0), pooling="mean"
        ).fit(structures)
    return GraphFeaturizer(per_site, bool(structures.is_molecule.any()), soap)


def auto_estimators(context: RecipeContext) -> list[Any]:
    """Trees for few rows, networks for many, and a kernel wherever it can be solved exactly."""
    if reads_formulas(context.featurizer):
        return composition_estimators(context)
    common: dict[str, Any] = {"n_classes": context.n_classes, "seed": context.seed}
    extra_trees: dict[str, Any] = {"splitter": "random", "bootstrap": False, "seed": context.seed}
    members: list[Any] = []
    if context.n_rows < ONE_FOLD_ROWS:
        members.append(
            ForestClassifier(
                n_trees=_count_trees(context), max_features=0.15, min_samples_leaf=2, **extra_trees
            )
            if context.n_classes
            else ForestRegressor(n_trees=150, max_features=0.15, **extra_trees)
        )
    if context.n_classes and context.n_rows < FEW_CLASS_LABELS:
        return members
    if context.keep_examples and context.n_rows <= EXACT_ROWS:
        members.append(_kernel(context, **common))
    if context.n_rows >= (FEW_VALUES if context.keep_examples else FEW_TO_HIDE):
        members.append(SiteNetwork(n_inputs=context.n_inputs, **_network_size(context), **common))
    return members


def _kernel(context: RecipeContext, **settings: Any) -> RelevanceKernel:
    is_informed = context.n_rows >= FEW_VALUES and context.may_pretrain()
    kind = InformedKernel if is_informed else RelevanceKernel
    return kind(families=column_families(context.featurizer.columns()), **settings)


def _network_size(context: RecipeContext) -> dict[str, Any]:
    n_rows = context.n_rows
    if context.may_pretrain() and n_rows > EXACT_ROWS:
        return {"pretrained": True, "epochs": min(max(LARGE_VISITS // n_rows, 30), 55)}
    if context.may_pretrain() and n_rows >= ONE_FOLD_ROWS:
        return {"pretrained": True}
    if context.may_pretrain():  # few rows would undo what it knows
        return {"pretrained": True, "n_networks": 1, "epochs": min(round(2 * n_rows**0.5), 30)}
    if n_rows > EXACT_ROWS:
        return {"width": 128, "epochs": 30}
    return {"width": 96} if n_rows >= ONE_FOLD_ROWS else {"n_networks": 1, "width": 64, "depth": 1}


def _count_trees(context: RecipeContext) -> int:
    """Each node holds a share for every class, so many classes get fewer trees."""
    return min(max(TREE_VALUES // (context.n_rows * context.n_classes), 50), 500)


def has_few_species(structures: Structures) -> bool:
    return len(elements_in(structures)) <= SOAP_SPECIES


def fading(radius: float) -> dict[str, Any]:
    """SOAP's weighting under which an atom at `radius` counts half."""
    return {"function": "pow", "c": 1.0, "d": 1.0, "m": 6, "r0": radius}


AUTO = Recipe("auto", auto_featurizer, auto_estimators, adapts_target=True, adds_structures=True)
COMPOSITION = Recipe(
    "composition", composition_featurizer, composition_estimators, adapts_target=True
)
