"""`Model`: what `train` returns and `load` reads."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from orbifield._files import PathLike
from orbifield._progress import track, tracking
from orbifield._threads import blas_threads, cut_by_cost, map_ordered
from orbifield.descriptors.checks import despite_failures
from orbifield.errors import Failure, OrbifieldError, StructureError, check_choice
from orbifield.learning.bundled import CAVEATS, bundled_path
from orbifield.learning.domain import Domain, add_note
from orbifield.learning.features import CHUNK_SITES, Featurizer
from orbifield.learning.model_file import read_model, write_model
from orbifield.learning.predictor import Prediction, Predictor
from orbifield.learning.scaling import measure_sizes
from orbifield.learning.scores import prediction_columns
from orbifield.learning.targets import Target
from orbifield.structures import Structures, as_structures
from orbifield.structures.composition import name_rows

if TYPE_CHECKING:
    from orbifield.learning.evaluation import Evaluation

Columns = dict[str, np.ndarray]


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
        return pd.DataFrame(columns)

    def predict_columns(
        self, structures: Structures, n_jobs: int | None = None
    ) -> tuple[Columns, list[Failure]]:
        """The table of `predict` as plain arrays, with the structures that were refused."""
        chunks = cut_by_cost(structures.sizes, CHUNK_SITES) or [slice(0, 0)]
        with blas_threads(1):
            work = map_ordered(
                lambda chunk: self._predict_chunk(structures[chunk], n_jobs), chunks, n_jobs
            )
            parts, failures = zip(*track(work, "Predicting", len(chunks)), strict=True)
        columns = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        return columns, [failure for found in failures for failure in found]

    def problems(self, structures: Structures) -> dict[int, str]:
        """Why the model refuses each structure that it does, by index."""
        return self.featurizer.problems(structures) | self.domain.problems(structures)

    def applies(self, structures: Structures) -> np.ndarray:
        """False for the structures that a bundled model is not about."""
        caveat = CAVEATS.get(self.name)
        return np.ones(len(structures), bool) & (
            self.target.per_site or not caveat or caveat.applies(structures)
        )

    def _predict_chunk(
        self, batch: Structures, n_jobs: int | None
    ) -> tuple[Columns, list[Failure]]:
        problems = self.problems(batch)
        columns = despite_failures(
            lambda batch: self._tabulate(batch, problems, n_jobs), batch, problems
        )
        return columns | {"id": batch.ids[columns["id"].astype(np.int64)]}, batch.failures(problems)

    def _tabulate(self, batch: Structures, problems: dict[int, str], n_jobs: int | None) -> Columns:
        per_site, caveat = self.target.per_site, CAVEATS.get(self.name)
        owners = batch.owners if per_site else np.arange(len(batch))
        usable = np.ones(len(batch), bool)
        usable[list(problems)] = False
        notes = self.domain.notes(batch)
        notes[list(problems)] = list(problems.values())
        notes, covered = notes[owners], self.target.covers(batch)
        notes[usable[owners] & ~covered] = "the model learned from the sites of other elements"
        answered = usable[owners] & covered
        if caveat:
            answered &= caveat.applies(batch)
        prediction, is_far = self._answer(batch.without(problems), answered[usable[owners]], n_jobs)
        add_note(notes, np.flatnonzero(answered)[is_far], "far from all training data")
        if per_site:
            unlabelled = np.isin(batch.numbers, self.domain.unlabelled_elements)
            add_note(notes, answered & unlabelled, "no site of this element had a label")
        columns = name_rows(batch, np.arange(len(owners)) if per_site else None)
        for key, values in prediction_columns(self.target, prediction).items():
            columns[key] = np.full(len(owners), None if values.dtype == object else np.nan)
            columns[key][answered] = values
        if caveat:
            columns |= caveat.annotate(batch, columns, notes, usable)
        return columns | {"note": notes}

    def _answer(
        self, batch: Structures, wanted: np.ndarray, n_jobs: int | None
    ) -> tuple[Prediction, np.ndarray]:
        """Predictions for the wanted rows of a usable batch, and which are far from training."""
        if not wanted.any():
            classes = self.target.classes
            empty = (
                Prediction(np.empty((0, len(classes))))
                if classes
                else Prediction(np.empty(0), np.empty((0, 2)))
            )
            return empty, np.empty(0, bool)
        sites = np.flatnonzero(wanted) if self.target.per_site else None
        batch = batch if self.target.per_site or wanted.all() else batch[wanted]
        with tracking(None):
            features, twins = self.featurizer.describe(batch, sites, n_jobs)
        sizes = (
            np.ones((len(features), 3))
            if self.predictor.scaling.size == "none"
            else measure_sizes(batch)
        )
        is_far = self.domain.space.place(features.summary)[1] > self.domain.space.radius
        return self.predictor.predict(features, sizes).take(twins), is_far[twins]


def load(model: PathLike) -> Model:
    """Read a model file, or a bundled model by its name. Loading runs no code from the file."""
    found = read_model(bundled_path(model))
    if not isinstance(found, Model):
        raise OrbifieldError(f"{model}: the model file is damaged: it holds no model")
    return found
