"""The default recipe: which descriptor and which estimators, for the size and kind of the data."""

from typing import TYPE_CHECKING, Any

from orbifield.learning.closed_form import EXACT_ROWS
from orbifield.learning.features import GraphFeaturizer
from orbifield.learning.forest import ForestClassifier, ForestRegressor
from orbifield.learning.network import SiteNetwork
from orbifield.learning.relevance import RelevanceKernel, column_families
from orbifield.structures import Structures

if TYPE_CHECKING:
    from orbifield.learning.recipes import Job

NETWORK_ROWS = 2500


def auto_featurizer(structures: Structures, per_site: bool) -> GraphFeaturizer:
    return GraphFeaturizer(per_site, bool(structures.is_molecule.any()), None)


def auto_estimators(job: "Job") -> list[Any]:
    assert isinstance(job.featurizer, GraphFeaturizer)
    members: list[Any] = []
    if job.keep_examples and job.n_rows <= EXACT_ROWS:
        families = column_families(job.featurizer.columns())
        members.append(RelevanceKernel(families=families, n_classes=job.n_classes, seed=job.seed))
    if job.n_rows >= NETWORK_ROWS:
        members.append(SiteNetwork(n_classes=job.n_classes, seed=job.seed))
    else:
        forest = ForestClassifier if job.n_classes else ForestRegressor
        members.append(
            forest(
                n_trees=200, max_features=0.15, splitter="random", bootstrap=False, seed=job.seed
            )
        )
    return members
