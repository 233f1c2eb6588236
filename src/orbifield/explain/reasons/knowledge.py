"""What a model knows of its own worth, and of its training rows."""

from functools import cached_property
from typing import Any

import numpy as np

from orbifield._progress import tracking
from orbifield.estimators.inputs import as_columns
from orbifield.explain.quantities.measures import Measurable, Measures, measure
from orbifield.explain.quantities.trends import FEWEST_STRUCTURES, Trend, find_trends
from orbifield.learning.model.model import Model
from orbifield.structures.elements import SYMBOLS

SAMPLE_SITES = 20_000
CLEAR_PROBABILITY = 0.05
FEWEST_OF_ELEMENT = 30  # sites, for trends of their own


def has_skill(scores: dict[str, Any], n_classes: int) -> bool:
    """Whether held-out scores beat guessing by more than luck would, at about two sigma."""
    n = min(scores[key] for key in ("n", "n_groups", "held_out") if key in scores)
    if n_classes:
        return bool(scores["macro_f1"] > 1 / n_classes + 1 / np.sqrt(n))
    trivial = scores.get("median_mae", scores["baseline_mae"])
    return bool(scores["r2"] > 4 / (n + 4) or scores["mae"] < trivial * (1 - 1.5 / np.sqrt(n)))


class Knowledge:
    """Shared by the explanations of one call, and worked out when first needed."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._trends: dict[int, dict[Measurable, Trend]] = {}

    @property
    def has_skill(self) -> bool:
        return has_skill(self.model.scores, len(self.model.target.classes))

    @property
    def least_clear(self) -> float:
        """The smallest effect that is worth a sentence."""
        return CLEAR_PROBABILITY if self.model.target.classes else self.model.scores["mae"] / 2

    def trends(self, number: int) -> dict[Measurable, Trend]:
        """Of the training labels; for a site target, those of this element's sites."""
        examples, target = self.model.examples, self.model.target
        if examples is None or examples.geometries is None:
            return {}
        number *= target.per_site
        if number not in self._trends:
            rows, measures = self._sample
            own = np.ones(len(rows), bool)
            if number:
                alike = examples.names["element"][rows] == SYMBOLS[number]
                own = alike if alike.sum() >= FEWEST_OF_ELEMENT else own
            self._trends[number] = find_trends(
                measures._replace(table=measures.table[own]),
                as_columns(examples.y[rows[own]], len(target.classes)),
                examples.geometries.owners[rows[own]],
            )
        return self._trends[number]

    @cached_property
    def _sample(self) -> tuple[np.ndarray, Measures]:
        examples, per_site = self.model.examples, self.model.target.per_site
        assert examples is not None and examples.geometries is not None
        batch, owners = examples.geometries.structures, examples.geometries.owners
        batch = batch[: max(1, int(batch.offsets.searchsorted(SAMPLE_SITES)) - 1)]
        rows = np.flatnonzero((owners >= 0) & (owners < len(batch)))
        places = batch.offsets[owners[rows]] + examples.names["site"][rows] if per_site else None
        with tracking(None):
            places = owners[rows] if places is None else places
            return rows, measure(batch, per_site, places, FEWEST_STRUCTURES)
