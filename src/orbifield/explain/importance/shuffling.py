"""How much worse test rows are predicted without one group of their features at a time."""

import numpy as np

from orbifield._progress import track
from orbifield._threads import cut_evenly, map_ordered
from orbifield.explain.attribution.masking import Masker
from orbifield.learning.experiment import Experiment
from orbifield.learning.scores import row_losses

MOST_SHUFFLES, PREDICTIONS = 10, 12_000  # fewer shuffles where they would take more predictions
CHUNK_ROWS = 1000


def measure_rises(
    experiment: Experiment,
    masker: Masker,
    rows: np.ndarray,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> np.ndarray:
    """(n_groups, n_rows): the mean rise in each row's loss.

    The donors are drawn from all rows of the data, so that a few test rows are enough.
    """
    everyone, n_groups, ensemble = experiment.features, len(masker.groups.names), masker.ensemble
    own, y = everyone.take(experiment.equivalents[rows]).compact(), experiment.dataset.y[rows]
    sizes = ensemble.transform.divisors(experiment.sizes[rows])

    def loss(task: tuple) -> np.ndarray:
        groups, chosen, donors = task
        kept = groups[:, None] != np.arange(n_groups)
        values = masker.predict(own.take(chosen), donors.take(chosen), kept)
        return row_losses(values if ensemble.n_classes else values[:, 0] * sizes[chosen], y[chosen])

    before = loss((np.full(len(rows), -1), np.arange(len(rows)), own))
    total, n_shuffles, n_predicted = np.zeros((n_groups, len(rows))), 0, 0
    while n_shuffles < MOST_SHUFFLES and n_predicted < PREDICTIONS:
        donors = everyone.take(rng.choice(experiment.equivalents, len(rows))).compact()
        # Leaving a group out gives the same each time.
        is_tried = masker.can_change(own, donors) & (masker.needs_donor | (n_shuffles == 0))
        groups, chosen = is_tried.T.nonzero()
        chunks = cut_evenly(len(chosen), CHUNK_ROWS)
        work = map_ordered(loss, [(groups[c], chosen[c], donors) for c in chunks], n_jobs)
        for chunk, after in zip(chunks, track(work, "Shuffling", len(chunks)), strict=True):
            total[groups[chunk], chosen[chunk]] += after - before[chosen[chunk]]
        n_shuffles, n_predicted = n_shuffles + 1, n_predicted + len(chosen)
    return total / np.where(masker.needs_donor, n_shuffles, 1)[:, None]
