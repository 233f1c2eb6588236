"""What `evaluate` returns: held-out predictions, and the tables made from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from orbifield.errors import OrbifieldError, check_choice
from orbifield.learning.data.dataset import Dataset
from orbifield.learning.data.repeats import deviations, list_disagreements
from orbifield.learning.data.targets import pick_target
from orbifield.learning.experiment import Experiment
from orbifield.learning.scores import HeldOut, prediction_columns
from orbifield.learning.suspects import find_suspects

_SPLITS = {
    "folds": "{folds}-fold cross-validation",
    "splits": "random splits: {splits:,}, each holding out {test_size:.0%}",
    "fold_key": "folds from the key {fold_key}",
    "cv": "{cv:,} given splits",
    "held_out": "validated on {held_out:,} that were held out",
}
_GROUPINGS = {None: "", "none": ", with all rows shuffled"}


@dataclass(repr=False)
class Evaluation:
    """The held-out predictions of each recipe, and tables made from them."""

    experiments: list[Experiment]
    held_out: list[HeldOut]
    settings: dict[str, Any]  # how the splits were made

    def __repr__(self) -> str:
        return self.scores.to_string(index=False)

    @property
    def dataset(self) -> Dataset:
        return self.experiments[0].dataset

    @property
    def heading(self) -> str:
        """What was learned, from how much, and how it was tested."""
        dataset, settings = self.dataset, self.settings
        task = f"{len(dataset.target.classes)} classes" if dataset.target.classes else "regression"
        how = next(text for key, text in _SPLITS.items() if key in settings).format(**settings)
        is_given = "fold_key" in settings or "cv" in settings  # groups then serve only the tuning
        group_by = None if is_given else settings["group_by"]
        grouping = _GROUPINGS.get(group_by, f", grouped by {group_by}")
        rows = f"{len(dataset):,} {dataset.row_name}"
        if not is_given and group_by != "none":
            rows += f" in {dataset.n_groups:,} groups"
        return f"{dataset.target.label}: {task}, {rows}, {how}{grouping}"

    @property
    def caveat(self) -> str:
        """What to know before trusting the scores; empty if nothing."""
        return self.dataset.caveat

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row a recipe."""
        return pd.DataFrame([tested.scores() for tested in self.held_out])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each test row of each split and recipe, with its `true` value."""
        dataset = self.dataset
        names = dataset.name_rows(np.arange(len(dataset)))
        return pd.concat(
            pd.DataFrame(
                {"recipe": tested.recipe, "split": tested.splits}
                | {key: values[tested.rows] for key, values in names.items()}
                | {"true": dataset.target.as_labels(tested.y)}
                | prediction_columns(dataset.target, tested.prediction)
            )
            for tested in self.held_out
        ).reset_index(drop=True)

    @cached_property
    def suspect_labels(self) -> pd.DataFrame:
        """The labels that the best recipe's held-out predictions contradict most, worst first."""
        return find_suspects(min(self.held_out, key=lambda tested: tested.errors.mean()))

    @cached_property
    def scatter(self) -> str:
        """How far repeated measurements scatter, in words; empty if there are none."""
        dataset = self.dataset
        gaps = deviations(dataset.y, dataset.repeats)
        if dataset.target.classes or not gaps.any():
            return ""
        size = f"{gaps.mean():.3g} {dataset.target.unit}".strip()
        return (
            f"{len(gaps):,} rows are repeated measurements, and scatter by {size} on average. "
            "The errors and the intervals include that."
        )

    @cached_property
    def disagreements(self) -> pd.DataFrame:
        """The compounds whose repeated measurements disagree badly, worst first."""
        return list_disagreements(self.dataset)

    def confusion(self, recipe: str | None = None) -> pd.DataFrame:
        """Counts over all splits, true classes as rows, for a recipe (by default the first)."""
        if not self.dataset.target.classes:
            raise OrbifieldError("a regression has no confusion matrix")
        if recipe is not None:
            check_choice("recipe", recipe, [tested.recipe for tested in self.held_out])
        tested = next(o for o in self.held_out if recipe in (None, o.recipe))
        classes = self.dataset.target.classes
        return pd.DataFrame(tested.confusions.sum(axis=0), pd.Index(classes, name="true"), classes)


@dataclass(repr=False)
class EvaluationSet:
    """What `evaluate` returns for several targets. `evaluations["ZT"]` is the `Evaluation` of one.

    Its tables are theirs, one below the other, with a column `target`.
    """

    evaluations: list[Evaluation]

    def __repr__(self) -> str:
        return self.scores.to_string(index=False)

    def __iter__(self) -> Iterator[Evaluation]:
        return iter(self.evaluations)

    def __getitem__(self, target: str) -> Evaluation:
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
