"""Predict with one model or several, a chunk at a time, describing each structure once."""

from collections.abc import Sequence

import numpy as np

from orbifield._progress import track, tracking
from orbifield._threads import blas_threads, cut_by_cost, map_ordered
from orbifield.learning.data.featurizers import CHUNK_SITES
from orbifield.learning.disorder.arrangements import arranged_sizes
from orbifield.learning.model.predictor import Caches, Predictor
from orbifield.learning.model.results import Predictions
from orbifield.learning.model.stand_ins import predict_any
from orbifield.structures import Structures

FORMULA_SITES = 64  # what a formula counts as, if its structures must be found


def predict_together(
    models: Sequence[Predictor], structures: Structures, n_jobs: int | None = None
) -> Predictions:
    """Each model's predictions. A structure that one model refuses is blank for that one alone."""

    def predict(chunk: Structures) -> Predictions:
        caches: Caches = {}
        with tracking(None):
            return Predictions([predict_any(model, chunk, caches, n_jobs) for model in models])

    costs = arranged_sizes(structures)
    if any(model.declaration.find_cells for model in models):
        costs = np.where(structures.is_formula, FORMULA_SITES, costs)
    cuts = cut_by_cost(costs, CHUNK_SITES)
    with blas_threads(1):
        if len(cuts) < 2:
            return predict(structures)
        work = map_ordered(lambda cut: predict(structures[cut]), cuts, n_jobs)
        return Predictions.join(list(track(work, "Predicting", len(cuts))), structures)
