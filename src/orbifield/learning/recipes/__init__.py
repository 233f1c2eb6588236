"""Recipes by name. Each is imported when asked for, so that `--help` can list them quickly."""

from dataclasses import replace
from typing import TYPE_CHECKING

from orbifield.errors import check_choice

if TYPE_CHECKING:
    from orbifield.learning.recipes.base import Recipe

RECIPES = (
    "auto",
    "composition",
    "ofm-krr",
    "ofm-knn",
    "ofm-tree",
    "coulomb-krr",
    "sine-krr",
    "ewald-krr",
    "soap-krr",
    "soap-forest",
    "ofm-forest",
)
FOR_FORMULAS = ("auto", "composition")


def find_recipe(recipe: "str | Recipe") -> "Recipe":
    from orbifield.learning.recipes.auto import AUTO, COMPOSITION
    from orbifield.learning.recipes.base import Recipe

    if isinstance(recipe, Recipe):
        return recipe
    check_choice("recipe", recipe, RECIPES)
    for ours in (AUTO, COMPOSITION):
        if recipe == ours.name:
            return ours
    from orbifield.learning.recipes.papers import PAPERS  # which imports scikit-learn

    return replace(PAPERS[recipe], takes_inputs=False)
