"""A recipe is a named descriptor with its estimators."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from orbifield.errors import OrbifieldError
from orbifield.learning.data.featurizers import Featurizer, LayOut, TableFeaturizer
from orbifield.structures import Structures

if TYPE_CHECKING:  # it imports scikit-learn, which `auto` does without
    from orbifield.descriptors.base import Descriptor

Descriptors = list["Descriptor"]


@dataclass(frozen=True)
class RecipeContext:
    """What a recipe may choose its estimators by. It holds no labels."""

    featurizer: Featurizer
    n_rows: int
    n_classes: int  # 0 for regression
    seed: int
    keep_examples: bool
    n_inputs: int = 0  # the last columns, which hold inputs such as a temperature
    # Whether a pretrained network suits the rows and cannot recall their labels. It takes a fit.
    may_pretrain: Callable[[], bool] = lambda: False


@dataclass(frozen=True)
class Recipe:
    """A way to learn, which `train` and `evaluate` take in place of a name.

    Parameters
    ----------
    name : str
    featurizer : function
        Lays out the columns, given the structures and whether rows are sites. See `table_of`.
    estimators : function
        Lists the members of the ensemble, ours or scikit-learn's. It is given a context with
        `n_rows`, `n_classes` (0 for regression) and `seed`.
    adapts_target : bool
        Choose a target transform, such as the logarithm, from the training rows.
    reduces_cells : bool
        Crystals lose their size in the features, so find out whether the target grows with it.
    takes_inputs : bool
        Whether inputs may follow the descriptor, as standardised columns.
    adds_structures : bool
        Where only some rows have a structure, fit the recipe to those too, and mix the two.
    """

    name: str
    featurizer: LayOut
    estimators: Callable[[RecipeContext], list[Any]]
    adapts_target: bool = False
    reduces_cells: bool = False
    takes_inputs: bool = True
    adds_structures: bool = False


def table_of(
    describe: Callable[[Structures, str], Descriptors], with_centre: bool = False
) -> LayOut:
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
