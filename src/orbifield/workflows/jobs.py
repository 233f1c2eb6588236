"""What `inspect`, `featurize` and `predict` do to one chunk of structures."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from orbifield.errors import Failure
from orbifield.structures import Structures
from orbifield.structures.batch import is_known
from orbifield.structures.composition import cell_contents, name_rows
from orbifield.workflows.tables import as_table

if TYPE_CHECKING:
    from orbifield.descriptors.base import Descriptor
    from orbifield.learning.model import Model

Chunk = tuple[pa.Table, list[Failure]]
Job = Callable[[Structures], Chunk]


def inspect_chunk(structures: Structures) -> Chunk:
    from orbifield.descriptors.checks import find_geometry_problems
    from orbifield.structures.symmetry import space_groups

    problems = find_geometry_problems(structures)
    usable = _without(structures, problems)
    groups = space_groups(usable)
    table = as_table(
        name_rows(usable, None)
        | {
            "cell_contents": cell_contents(usable),
            "n_sites": usable.sizes,
            "volume": usable.volumes,
            "space_group": np.ma.masked_equal(groups, 0),
            "disordered": usable.is_disordered,
            "keys": _keys(usable),
            "file": usable.sources,
        }
    )
    return table, structures.failures(problems)


@dataclass
class Featurize:
    descriptor: "Descriptor"

    def __call__(self, structures: Structures) -> Chunk:
        problems = self.descriptor.problems(structures)
        usable = _without(structures, problems)
        X = self.descriptor.transform(usable)
        sites = np.arange(len(usable.positions)) if self.descriptor.per_site else None
        names = as_table(name_rows(usable, sites))
        columns = [*names.columns, *_as_columns(X.toarray() if self.descriptor.sparse else X)]
        headers = [*names.column_names, *self.descriptor.get_feature_names_out()]
        return pa.Table.from_arrays(columns, headers), structures.failures(problems)

    def settings(self) -> dict[str, Any]:
        return {"descriptor": type(self.descriptor).__name__} | self.descriptor.fitted_params()


@dataclass
class Predict:
    model: "Model"
    n_jobs: int | None

    def __call__(self, structures: Structures) -> Chunk:
        columns, failures = self.model.predict_columns(structures, self.n_jobs)
        return as_table(columns), failures


@dataclass
class PredictAll:
    """Each model's rows for the structures that it applies to. Classes go in `predicted_class`."""

    models: list["Model"]
    n_jobs: int | None

    def __call__(self, structures: Structures) -> Chunk:
        tables, failures = [], dict[Failure, None]()
        for model in self.models:
            columns, refused = model.predict_columns(
                structures[model.applies(structures)], self.n_jobs
            )
            if model.target.classes:
                columns = {
                    "predicted_class" if key == "prediction" else key: v
                    for key, v in columns.items()
                }
            tables.append(
                as_table({"model": np.full(len(columns["id"]), model.name, object)} | columns)
            )
            failures |= dict.fromkeys(refused)
        table = pa.concat_tables(tables, promote_options="default")
        first = ["model", "id", "formula", "site", "element"]
        middle = [name for name in table.column_names if name not in (*first, "note")]
        return table.select([*first, *middle, "note"]), list(failures)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _without(structures: Structures, problems: dict[int, str]) -> Structures:
    return (
        structures[np.delete(np.arange(len(structures)), list(problems))]
        if problems
        else structures
    )


def _as_columns(X: np.ndarray) -> list[pa.Array]:
    columns = np.empty(X.shape[::-1], X.dtype)
    for start in range(0, len(X), 64):  # in strips, which stay in the cache
        columns[:, start : start + 64] = X[start : start + 64].T
    flat = pa.array(columns.ravel())
    return [flat.slice(index * len(X), len(X)) for index in range(len(columns))]


def _keys(structures: Structures) -> np.ndarray:
    """The keys and per-atom arrays that each structure has a value for."""
    keys = np.full(len(structures), "", object)
    for name, values in (*structures.info.items(), *structures.arrays.items()):
        known: Any = is_known(values).all(axis=tuple(range(1, values.ndim)))
        if name != "formula":
            keys[
                known if values is structures.info.get(name) else structures.sum_sites(known) > 0
            ] += f" {name}"
    return np.array([names[1:] for names in keys], object)
