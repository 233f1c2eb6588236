"""`EvaluationSet`: the evaluations of several targets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from orbifield.learning.data.targets import pick_target

if TYPE_CHECKING:
    from orbifield.learning.evaluation import Evaluation


@dataclass(repr=False)
class EvaluationSet:
    """What `evaluate` returns for several targets. `evaluations["ZT"]` is the `Evaluation` of one.

    Its tables are theirs, one below the other, with a column `target`.
    """

    evaluations: list["Evaluation"]

    def __repr__(self) -> str:
        return self.scores.to_string(index=False)

    def __iter__(self) -> Iterator["Evaluation"]:
        return iter(self.evaluations)

    def __getitem__(self, target: str) -> "Evaluation":
        return self.evaluations[pick_target([each.dataset.target for each in self], target)]

    @property
    def scores(self) -> pd.DataFrame:
        return self.stack([each.scores for each in self])

    @property
    def predictions(self) -> pd.DataFrame:
        return self.stack([each.predictions for each in self])

    def stack(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """One table from one for each target. Where classes meet numbers, they get own columns."""
        targets = [each.dataset.target for each in self]
        is_mixed = len({bool(target.classes) for target in targets}) > 1
        apart = {"true": "true_class", "prediction": "predicted_class"} if is_mixed else {}
        named = {
            target.name: table.rename(columns=apart if target.classes else {})
            for target, table in zip(targets, tables, strict=True)
        }
        return pd.concat(named, names=["target"]).reset_index("target").reset_index(drop=True)
