"""`ModelSet`: the models of several targets, as one file and one table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from orbifield.learning.data.inputs import Input
from orbifield.learning.data.targets import pick_target
from orbifield.learning.model.model import Model, Trained
from orbifield.learning.notes import Columns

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

    def join_tables(self, tables: Sequence[Columns]) -> Columns:
        joined = {key: values for key, values in tables[0].items() if key in self._shared}
        for name, table in zip(self._headings, tables, strict=True):
            for key in (key for key in table if key not in self._shared and key != "note"):
                joined[name if key == "prediction" else f"{name}_{key}"] = table[key]
        notes = {name: table["note"] for name, table in zip(self._headings, tables, strict=True)}
        return joined | {"note": join_notes(notes)}

    def split_table(self, table: pd.DataFrame) -> list[pd.DataFrame]:
        """From a table of `predict`, the table that each model would have given."""
        tables = []
        for name, model in zip(self._headings, self, strict=True):
            classes = model.target.classes
            keys = [*(f"p_{each}" for each in classes), "confidence", "next_best"]
            own = {f"{name}_{key}": key for key in (keys if classes else ["low", "high"])}
            kept = [*(key for key in table if key in self._shared), name, *own, "note"]
            tables.append(table[kept].rename(columns=own | {name: "prediction"}))
        return tables

    @property
    def _shared(self) -> set[str]:
        places = ["site", "element"] if self.models[0].target.per_site else []
        return {"id", "formula", *places, *(each.column for each in self.inputs)}

    @property
    def _headings(self) -> list[str]:
        """The targets' names, made distinct from each other and from the other columns."""
        names = [model.target.name for model in self]
        if len(set(names)) < len(names):
            names = [model.target.label for model in self]
        return [f"predicted {name}" if name in {*self._shared, "note"} else name for name in names]


def join_notes(notes: Mapping[str, np.ndarray]) -> np.ndarray:
    """A note that holds for only some of the targets names them."""

    def join(row: tuple[str, ...]) -> str:
        owners: dict[str, list[str]] = {}
        for name, note in zip(notes, row, strict=True):
            for text in filter(None, note.split("; ")):
                owners.setdefault(text, []).append(name)
        return "; ".join(
            text if len(names) == len(notes) else f"{text} (for {', '.join(names)})"
            for text, names in owners.items()
        )

    rows = list(zip(*notes.values(), strict=True))
    joined = {row: join(row) for row in set(rows)}
    return np.array([joined[row] for row in rows], object)
