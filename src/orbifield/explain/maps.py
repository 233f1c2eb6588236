"""`data_map`: the rows of a data set on a plane, with like ones near each other."""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from orbifield.errors import OrbifieldError
from orbifield.learning.evaluation import Evaluation
from orbifield.learning.model.space import fit_space
from orbifield.structures.composition import name_rows

FEWEST_ROWS, MOST_ROWS = 4, 20_000


def data_map(evaluation: Evaluation, max_rows: int = 1000) -> pd.DataFrame:
    """A table of id, formula, [site, element,] x, y and the true value, for a sample of rows.

    x and y are t-SNE of the principal axes of the first recipe's features, and use no labels.
    Only nearness means something: the axes, and the gaps between clusters, do not.
    """
    from sklearn.manifold import TSNE

    if not FEWEST_ROWS <= max_rows <= MOST_ROWS:
        raise OrbifieldError(
            f"max_rows must be from {FEWEST_ROWS} to {MOST_ROWS:,}, not {max_rows}"
        )
    experiment, dataset = evaluation.experiments[0], evaluation.dataset
    distinct = np.unique(experiment.equivalents, return_index=True)[1]
    rows = np.sort(np.random.default_rng(0).permutation(distinct)[:max_rows])
    features = experiment.features.take(experiment.equivalents[rows])
    with threadpool_limits(1):
        places = fit_space(features).place(features.summary)[0]
        plane = np.pad(places, ((0, 0), (0, 1)))[:, :2]
        if np.ptp(places, axis=0).max() > 1e-9:  # rows that are all alike stay in one spot
            start = 1e-4 * plane / plane[:, 0].std()
            tsne = TSNE(perplexity=min(30, len(rows) / 4), init=start, max_iter=400, angle=0.7)
            plane = tsne.fit_transform(np.pad(places, ((0, 0), (0, 1)))).astype(np.float64)
    names = name_rows(dataset.structures, dataset.sites)
    table = pd.DataFrame(
        {key: values[rows] for key, values in names.items()}
        | {"x": plane[:, 0], "y": plane[:, 1]}
        | {"value": dataset.target.as_labels(dataset.y[rows])}
    )
    table.attrs = {
        "target": dataset.target.label,
        "summary": f"t-SNE of the features of {experiment.recipe.name}, for {len(rows):,} of "
        f"{len(distinct):,} distinct {dataset.row_name}. Near points are alike; the axes and the "
        "gaps between clusters mean nothing.",
    }
    return table
