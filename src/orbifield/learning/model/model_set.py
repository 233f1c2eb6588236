"""`ModelSet`: the models of several targets, as one file and one table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from orbifield.errors import OrbifieldError
from orbifield.learning.data.inputs import Input
from orbifield.learning.data.targets import pick_target
from orbifield.learning.flags import merge_flags
from orbifield.learning.model.model import Model, Trained
from orbifield.learning.model.results import Predictions
from orbifield.structures.types import Columns

if TYPE_CHECKING:  # only training needs it
    from orbifield.learning.evaluation import EvaluationSet


@dataclass(repr=False)
class ModelSet(Trained):
    """What `train` returns for several targets. `models["ZT"]` is the `Model` of one.

    `predict` gives one table. A target `ZT` has the columns `ZT`, `ZT_low` and `ZT_high`, or for
    classes `ZT`, `ZT_p_<class>` and so on.
    """

    models: list[Model]

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.models))

    def _map_models(self, change: Callable[[Model], Model]) -> "ModelSet":
        return ModelSet(list(map(change, self.models)))

    def __iter__(self) -> Iterator[Model]:
        return iter(self.models)

    def __getitem__(self, target: str) -> Model:
        return self.models[pick_target([model.target for model in self], target)]

    @property
    def inputs(self) -> list[Input]:
        return self.models[0].inputs

    @property
    def validation(self) -> "EvaluationSet | None":
        """Their held-out predictions, unless the models were saved."""
        from orbifield.learning.evaluation import EvaluationSet

        found = [model.validation for model in self if model.validation]
        return EvaluationSet(found) if found else None

    def _tabulate(self, results: Predictions) -> Columns:
        if len({model.target.per_site for model in self}) > 1:
            names = ", ".join(model.name for model in self)
            raise OrbifieldError(f"sites and structures share no table. Name one model: {names}")
        by_heading = dict(zip(_headings(self), results, strict=True))
        joined = results.by_model[0].names()
        for heading, found in by_heading.items():
            for key, values in found.answer.columns(found.target).items():
                joined[heading if key == "prediction" else f"{heading}_{key}"] = values
        flags = merge_flags({name: found.answer.flags for name, found in by_heading.items()})
        return joined | {"note": flags.notes()}


def split_table(models: ModelSet, table: pd.DataFrame) -> list[pd.DataFrame]:
    """From a table of `predict`, the table that each model would have given."""
    tables = []
    for name, model in zip(_headings(models), models, strict=True):
        classes = model.target.classes
        keys = [*(f"p_{each}" for each in classes), "confidence", "next_best"]
        own = {f"{name}_{key}": key for key in (keys if classes else ["low", "high"])}
        kept = [*(key for key in table if key in _shared_columns(models)), name, *own, "note"]
        tables.append(table[kept].rename(columns=own | {name: "prediction"}))
    return tables


def _shared_columns(models: ModelSet) -> set[str]:
    places = ["site", "element"] if models.models[0].target.per_site else []
    return {"id", "formula", *places, *(each.column for each in models.inputs)}


def _headings(models: ModelSet) -> list[str]:
    """The targets' names, made distinct from each other and from the other columns."""
    names, taken = [model.target.name for model in models], {*_shared_columns(models), "note"}
    if len(set(names)) < len(names):
        names = [model.target.label for model in models]
    return [f"predicted {name}" if name in taken else name for name in names]
