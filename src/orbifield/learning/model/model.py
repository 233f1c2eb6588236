"""`Model`: what `train` and `load` return."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

import numpy as np
import pandas as pd

from orbifield._files import PathLike, atomic_path
from orbifield.errors import Failure, OrbifieldError, StructureError, check_choice
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.data.featurizers import reads_formulas
from orbifield.learning.data.inputs import at_values
from orbifield.learning.model.examples import Examples
from orbifield.learning.model.file import write_model
from orbifield.learning.model.predicting import predict_together
from orbifield.learning.model.predictor import Predictor
from orbifield.learning.model.results import Predictions
from orbifield.structures import Structures, as_structures
from orbifield.structures.formulas import parse_formulas
from orbifield.structures.types import Columns, StructuresLike

if TYPE_CHECKING:  # only training needs it
    from orbifield.learning.evaluation import Evaluation


class Trained:
    """What the model of one target and a set of them have in common."""

    models: list["Model"]

    def _tabulate(self, results: Predictions) -> Columns:
        """One table from the predictions of each of `models`."""
        raise NotImplementedError

    def save(self, path: PathLike, *, keep_examples: bool | None = None) -> None:
        """Write a file that `load` reads, in this and every later version.

        It holds the ids, labels and structures of the training data only with `keep_examples`,
        given here or to `train`.
        """
        with atomic_path(path) as draft, draft.open("wb") as file:
            write_model(self._map_models(lambda model: _as_saved(model, keep_examples)), file)

    def _map_models(self, change: Callable[["Model"], "Model"]) -> "Trained":
        """A copy in which each of `models` is changed."""
        raise NotImplementedError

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
        inputs: Mapping[str, Any] | None = None,
        reference: PathLike | StructuresLike | None = None,
        errors: Literal["raise", "note"] = "raise",
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """A table with a row for each structure, or each site, in input order.

        Rows of structures keep the index of a pandas input. `note` says why a row is blank, or how
        far to trust it. A structure that cannot be described raises `StructureError`, or with
        `errors="note"` gets a blank row. A model's inputs are keys of the structures, unless
        `inputs` gives values, as in `{"temperature": [300, 400]}`: each then gets a row. For
        `reference`, see `with_reference`.
        """
        check_choice("value of errors", errors, ("raise", "note"))
        model = self if reference is None else self.with_reference(reference)
        columns, failures, origins, _ = predict_table(
            model, as_structures(structures), inputs, n_jobs
        )
        if failures and errors == "raise":
            raise StructureError(failures)
        keeps_index = isinstance(structures, pd.Series | pd.DataFrame) and "site" not in columns
        index = cast(pd.Series, structures).index[origins] if keeps_index else None
        return pd.DataFrame(columns, index, copy=False)


@dataclass(repr=False, kw_only=True)
class Model(Predictor, Trained):
    """A trained model.

    Attributes
    ----------
    recipe : str
    target : Target
    inputs : list
        Each has a `name` and a `unit`, and the `limits` or `categories` that training saw.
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
    saves_examples: bool = False

    def __post_init__(self) -> None:
        # Format 1 has the formulas of its examples, but no hashes. A molecule's bonds are lost.
        if self.examples and self.domain.compounds is None and not self.domain.has_molecules:
            rows = parse_formulas(np.unique(self.examples.names["formula"]).tolist())[0]
            self.domain.compounds = np.unique(compound_hashes(rows))

    def __repr__(self) -> str:
        score = "accuracy" if self.target.classes else "mae"
        return f"<Model of {self.target.label}: {self.recipe}, {score} {self.scores[score]:.3g}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Model":
        """A copy stays in memory, so unlike a pickle it keeps the examples."""
        state: dict[str, Any] = vars(self) | {"validation": None}
        return replace(self, **deepcopy(state, memo))

    def __getstate__(self) -> dict[str, Any]:
        examples = self.examples if self.saves_examples else None
        return vars(self) | {"validation": None, "examples": examples}

    def _map_models(self, change: Callable[["Model"], "Model"]) -> "Model":
        return change(self)

    @property
    def remarks(self) -> list[str]:
        """What it chose for itself, and what it needs, as sentences."""
        scale, refinement = str(self.ensemble.transform), self.ensemble.refinement
        remarks = [f"The target was learned {scale}."] if scale else []
        remarks += [f"It needs the input {each.name}: {each.extent}." for each in self.inputs]
        if refinement is not None:
            share = f"{refinement.share:.0%}"
            remarks += [f"A formula is enough. A structure, if given, has {share} of the vote."]
        elif reads_formulas(self.featurizer):
            dataset = self.validation and self.validation.dataset
            is_mixed = self.recipe == "auto" and dataset and dataset.structures.is_bulk.any()
            why = " The structures were too few, or did not help." if is_mixed else ""
            remarks += [f"It reads only the formula.{why}"]
        return remarks

    @property
    def models(self) -> list["Model"]:  # type: ignore[override]
        return [self]

    def _tabulate(self, results: Predictions) -> Columns:
        return results.by_model[0].columns()


class Tabulated(NamedTuple):
    columns: Columns
    failures: list[Failure]
    origins: np.ndarray  # the given structure behind each of those that `results` are for
    results: Predictions


def _as_saved(model: Model, keep_examples: bool | None) -> Model:
    if model.saves_examples if keep_examples is None else keep_examples:
        return model
    domain = model.domain
    if domain.measured and domain.measured.are_labels:
        domain = replace(domain, measured=None)
    return replace(model, examples=None, domain=domain)


def describe_saved(trained: Trained) -> str:
    """What the model's file gives away of the training data, in one line."""
    if any(model.saves_examples for model in trained.models):
        return "The file holds the ids, labels and structures of the training data."
    ensembles = [model.ensemble for model in trained.models]
    ensembles += [each.refinement.ensemble for each in ensembles if each.refinement]
    members = [member for each in ensembles for member in each.members]
    if any(member.holds_labels for member in members):
        return (
            "The file holds no ids or structures, but this recipe needs each training row's "
            "features and label. For a model without them, use auto with --no-examples."
        )
    if any(member.holds_rows for member in members):
        return (
            "The file holds no ids, labels or structures, but its kernel holds each training "
            "row's features, from which labels can be worked out. Stricter: auto with "
            "--no-examples."
        )
    if trained.models[0].domain.compounds is None:
        return ""
    return (
        "The file holds no ids, labels or structures, but it fits single training rows closely. "
        "Stricter: --no-examples."
    )


def predict_table(
    trained: Trained, batch: Structures, inputs: Mapping[str, Any] | None, n_jobs: int | None
) -> Tabulated:
    """Each structure has a row for each combination of the values in `inputs`."""
    batch, origins = at_values(batch, trained.models[0].inputs, inputs)
    results = predict_together(trained.models, batch, n_jobs)
    by_origin = {int(origins[failure.index]): failure for failure in results.failures}
    failures = [replace(failure, index=index) for index, failure in by_origin.items()]
    return Tabulated(trained._tabulate(results), failures, origins, results)
