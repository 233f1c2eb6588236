"""Predict with one model or several, a chunk at a time, describing each structure once."""

from collections.abc import Sequence

import numpy as np

from orbifield._progress import track, tracking
from orbifield._threads import blas_threads, cut_by_cost, map_ordered
from orbifield.descriptors.checks import without_failures
from orbifield.errors import Failure
from orbifield.learning.data.featurizers import CHUNK_SITES, Cache
from orbifield.learning.disorder.arrangements import arranged_sizes, mean_field_cache
from orbifield.learning.model.predictor import Answer, Predictor
from orbifield.learning.notes import Columns
from orbifield.structures import Structures


def predict_together(
    models: Sequence[Predictor],
    structures: Structures,
    n_jobs: int | None = None,
    mean_field: bool = False,
) -> tuple[list[Columns], list[Failure]]:
    """Each model's table, and the structures that any of them refuses, which are blank in all.

    `mean_field` is for the bond networks alone. In place of arrangements, each atom of a disordered
    crystal lies among the average of its neighbours, which is rougher and over ten times as quick.
    """

    def predict(chunk: slice) -> tuple[list[Columns], list[Failure]]:
        with tracking(None):
            tables, causes = _predict_chunk(
                models, structures if len(chunks) == 1 else structures[chunk], n_jobs, mean_field
            )
        return tables, structures.failures({chunk.start + i: c for i, c in causes.items()})

    sizes = structures.sizes if mean_field else arranged_sizes(structures)
    chunks = cut_by_cost(sizes, CHUNK_SITES) or [slice(0, 0)]
    with blas_threads(1):
        work = track(map_ordered(predict, chunks, n_jobs), "Predicting", len(chunks))
        by_chunk, failures = zip(*work, strict=True)
    tables = [
        {key: np.concatenate([table[key] for table in own]) for key in own[0]}
        for own in zip(*by_chunk, strict=True)
    ]
    return tables, [failure for found in failures for failure in found]


def _predict_chunk(
    models: Sequence[Predictor], chunk: Structures, n_jobs: int | None, mean_field: bool
) -> tuple[list[Columns], dict[int, str]]:
    def answer(usable: Structures) -> list[Answer]:
        cache: Cache = mean_field_cache(usable) if mean_field else {}
        return [model.answer(usable, cache, n_jobs) for model in models]

    is_wanted = np.zeros(len(chunk), bool)  # by some model; the rest need not be described
    for model in models:
        is_wanted[model.owners(chunk)[model.answers(chunk)]] = True
    left_out = dict.fromkeys(np.flatnonzero(~is_wanted).tolist(), "")
    for model in models:
        left_out |= model.find_failures(chunk)
    answers = without_failures(answer, chunk, left_out)
    causes = {index: cause for index, cause in left_out.items() if cause}
    pairs = zip(models, answers, strict=True)
    return [model.tabulate(chunk, causes, found) for model, found in pairs], causes
