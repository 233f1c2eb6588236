"""`Model`: what `train` returns and `load` reads."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
import pandas as pd

from orbifield._files import PathLike, atomic_path
from orbifield.errors import OrbifieldError, StructureError, check_choice
from orbifield.learning.bundled.physics import bundled_path
from orbifield.learning.model.compounds import compound_hashes
from orbifield.learning.model.file import read_model, write_model
from orbifield.learning.model.predicting import predict_together
from orbifield.learning.model.predictor import Predictor
from orbifield.learning.notes import Columns
from orbifield.structures import as_structures
from orbifield.structures.formulas import parse_formulas
from orbifield.structures.types import StructuresLike

if TYPE_CHECKING:  # only training needs it
    from orbifield.learning.evaluation import Evaluation


@dataclass
class Examples:
    """The distinct training rows, to show beside a prediction."""

    names: Columns  # id and formula, and for sites also site and element
    y: np.ndarray
    coordinates: np.ndarray  # in `Domain.space`


@dataclass(repr=False, kw_only=True)
class Model(Predictor):
    """A trained model.

    Attributes
    ----------
    recipe : str
    target : Target
    scores : dict
        As a row of `evaluate`, from training rows that were held out.
    validation : Evaluation or None
        Those held-out predictions. They are neither saved nor pickled.
    name : str
        Empty, except for a bundled model.
    """

    recipe: str
    scores: dict[str, Any]
    examples: Examples | None
    validation: "Evaluation | None" = None

    def __post_init__(self) -> None:
        # Format 1 has the formulas of its examples, but no hashes. A molecule's bonds are lost.
        if self.examples and self.domain.compounds is None and not self.domain.has_molecules:
            rows = parse_formulas(np.unique(self.examples.names["formula"]).tolist())[0]
            self.domain.compounds = np.unique(compound_hashes(rows))

    def __repr__(self) -> str:
        score = "accuracy" if self.target.classes else "mae"
        return f"<Model of {self.target.label}: {self.recipe}, {score} {self.scores[score]:.3g}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"validation": None}  # it holds all training structures and features

    def save(self, path: PathLike) -> None:
        """Write a file that `load` reads, in this and every later version."""
        with atomic_path(path) as draft, draft.open("wb") as file:
            write_model(self, file)

    def with_reference(self, reference: PathLike | StructuresLike) -> "Model":
        """For `stability`: a copy that takes the exact hull of these known phases.

        They are a file or a DataFrame of `formula` and `formation_energy` in eV/atom, or
        structures with that key.
        """
        raise OrbifieldError("only the model stability takes a reference")

    def predict(
        self,
        structures: StructuresLike,
        *,
        reference: PathLike | StructuresLike | None = None,
        errors: Literal["raise", "note"] = "raise",
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """A table with a row for each structure, or each site, in input order.

        Rows of structures keep the index of a pandas input. `note` says why a row is blank, or how
        far to trust it. A structure that cannot be described raises `StructureError`, or with
        `errors="note"` gets a blank row. For `reference`, see `with_reference`.
        """
        check_choice("value of errors", errors, ("raise", "note"))
        model = self if reference is None else self.with_reference(reference)
        (columns,), failures = predict_together([model], as_structures(structures), n_jobs)
        if failures and errors == "raise":
            raise StructureError(failures)
        keeps_index = isinstance(structures, pd.Series | pd.DataFrame) and not self.target.per_site
        return pd.DataFrame(
            columns, cast(pd.Series, structures).index if keeps_index else None, copy=False
        )


def load(model: PathLike) -> Model:
    """Read a model file, or a bundled model by its name. Loading runs no code from the file."""
    found = read_model(bundled_path(model))
    if not isinstance(found, Model):
        raise OrbifieldError(f"{model}: the model file is damaged: it holds no model")
    return found


def as_model(model: Model | PathLike) -> Model:
    return model if isinstance(model, Model) else load(model)
