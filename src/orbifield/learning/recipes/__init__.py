"""Recipes by name. Each is imported when asked for, so that `--help` can list them quickly."""

from typing import TYPE_CHECKING

from orbifield.errors import check_choice

if TYPE_CHECKING:
    from orbifield.learning.recipes.base import Recipe

RECIPES = (
    "auto",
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


def find_recipe(recipe: "str | Recipe") -> "Recipe":
    from orbifield.learning.recipes.auto import AUTO
    from orbifield.learning.recipes.base import Recipe

    if isinstance(recipe, Recipe):
        return recipe
    check_choice("recipe", recipe, RECIPES)
    if recipe == AUTO.name:
        return AUTO
    from orbifield.learning.recipes.papers import PAPERS  # which imports scikit-learn

    return PAPERS[recipe]
