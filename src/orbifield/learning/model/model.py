"""`Model`: what `train` returns and `load` reads."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from orbifield._files import PathLike
from orbifield.errors import Failure, OrbifieldError, StructureError, check_choice
from orbifield.learning.bundled.physics import CAVEATS, Columns, bundled_path
from orbifield.learning.data.featurizers import Featurizer
from orbifield.learning.data.targets import Target
from orbifield.learning.ensemble.ensemble import Predictor
from orbifield.learning.model.domain import Domain
from orbifield.learning.model.file import read_model, write_model
from orbifield.learning.model.predicting import predict_together
from orbifield.structures import Structures, as_structures

if TYPE_CHECKING:
    from orbifield.learning.evaluation import Evaluation


@dataclass
class Examples:
    """The distinct training rows, to show beside a prediction."""

    names: Columns  # id and formula, and for sites also site and element
    y: np.ndarray
    coordinates: np.ndarray  # in `Domain.space`


@dataclass(repr=False)
class Model:
    """A trained model.

    Attributes
    ----------
    recipe : str
    target : Target
    scores : dict
        As a row of `evaluate`, from training rows that were held out.
    validation : Evaluation or None
        Those held-out predictions. They are not saved.
    name : str
        Empty, except for a bundled model.
    """

    recipe: str
    target: Target
    scores: dict[str, Any]
    featurizer: Featurizer
    predictor: Predictor
    domain: Domain
    examples: Examples | None
    name: str = ""
    validation: "Evaluation | None" = field(default=None, metadata={"saved": False})

    def __repr__(self) -> str:
        score = "accuracy" if self.target.classes else "mae"
        return f"<Model of {self.target.label}: {self.recipe}, {score} {self.scores[score]:.3g}>"

    def save(self, path: PathLike) -> None:
        write_model(self, path)

    def predict(
        self,
        structures: Any,
        *,
        errors: Literal["raise", "note"] = "raise",
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """A table with a row for each structure, or each site, in input order.

        `note` says why a row is blank, or why its prediction deserves less trust. A structure that
        cannot be described raises `StructureError`, or with `errors="note"` gets a blank row.
        """
        check_choice("value of errors", errors, ("raise", "note"))
        columns, failures = self.predict_columns(as_structures(structures), n_jobs)
        if failures and errors == "raise":
            raise StructureError(failures)
        return pd.DataFrame(columns, copy=False)

    def predict_columns(
        self, structures: Structures, n_jobs: int | None = None
    ) -> tuple[Columns, list[Failure]]:
        """The table of `predict` as plain arrays, with the structures that were refused."""
        (columns,), failures = predict_together([self], structures, n_jobs)
        return columns, failures

    def find_failures(self, structures: Structures) -> dict[int, str]:
        """Why the model refuses each structure that it does, by index."""
        return self.featurizer.find_failures(structures) | self.domain.find_failures(structures)

    def answers(self, structures: Structures) -> np.ndarray:
        """Which structures, or for a site target which sites, the model is about."""
        covered, caveat = self.target.covers(structures), CAVEATS.get(self.name)
        return covered & caveat.applies(structures) if caveat else covered

    def applies(self, structures: Structures) -> np.ndarray:
        """False for the structures that a bundled model is not about."""
        return np.ones(len(structures), bool) if self.target.per_site else self.answers(structures)


def load(model: PathLike) -> Model:
    """Read a model file, or a bundled model by its name. Loading runs no code from the file."""
    found = read_model(bundled_path(model))
    if not isinstance(found, Model):
        raise OrbifieldError(f"{model}: the model file is damaged: it holds no model")
    return found
