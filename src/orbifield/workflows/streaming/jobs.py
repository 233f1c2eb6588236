"""What `inspect`, `featurize` and `predict` do to one chunk of structures."""

import logging
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from orbifield.descriptors.checks import find_geometry_failures, without_failures
from orbifield.errors import OrbifieldError
from orbifield.structures import Structures
from orbifield.structures.acceptance import MISSING_KEY, accept_incomplete, missing_atoms
from orbifield.structures.batch import is_known
from orbifield.structures.building import concatenate
from orbifield.structures.composition import cell_contents, name_rows
from orbifield.workflows.streaming.chunks import JobResult
from orbifield.workflows.writers.tables import as_table
from orbifield.workflows.writers.wide import WideTable

if TYPE_CHECKING:
    from orbifield.descriptors.base import Descriptor
    from orbifield.learning.model.model import Model, Trained

MAX_COLUMNS = 900_000  # Parquet's readers refuse a million
MANY_COLUMNS = 50_000
FORMULA_CELLS = 8192  # makes short chunks of formulas whose structures must be found
FEWER = "compression=mu2 for SOAP, or permutation=eigenspectrum for a matrix, gives far fewer"

log = logging.getLogger("orbifield")


class Narrow:
    """A job with so few columns that its time, and not its table, limits a chunk."""

    def count_cells(self, structures: Structures) -> np.ndarray:
        return structures.sizes


@dataclass
class Inspect(Narrow):
    takes_formulas: bool = True  # and incomplete cells: what descriptors refuse

    def __call__(self, structures: Structures) -> JobResult:
        from orbifield.structures.symmetry import space_groups

        placed = np.flatnonzero(~(structures.is_formula & self.takes_formulas))
        checked = accept_incomplete(structures) if self.takes_formulas else structures
        found = find_geometry_failures(checked[placed])
        causes = {int(placed[index]): cause for index, cause in found.items()}
        usable = structures.without(causes)
        table = as_table(
            name_rows(usable, None)
            | {
                "cell_contents": cell_contents(usable),
                "n_sites": np.ma.masked_array(usable.sizes, usable.is_formula),
                "volume": usable.volumes,
                "space_group": np.ma.masked_equal(space_groups(usable), 0),
                "disordered": usable.is_disordered,
                MISSING_KEY: _missing_atoms(usable),
                "keys": _keys(usable),
                "file": usable.sources,
            }
        )
        return JobResult(table, structures.failures(causes))


class Featurize:
    def __init__(self, descriptor: "Descriptor") -> None:
        """`descriptor` knows its columns, and gives dense rows."""
        self.descriptor = descriptor
        nothing = concatenate([])
        X = descriptor.transform(nothing)
        self.width = X.shape[1]
        if self.width > MAX_COLUMNS:
            raise OrbifieldError(
                f"{self.width:,} columns are past the limit of {MAX_COLUMNS:,}: {FEWER}"
            )
        if self.width > MANY_COLUMNS:
            log.info("%s", f"The table has {self.width:,} columns: {FEWER}")
        kind = pa.from_numpy_dtype(X.dtype)
        fields = [pa.field(name, kind, False) for name in descriptor.get_feature_names_out()]
        self.schema = pa.schema([*as_table(self._name_rows(nothing)).schema, *fields])

    def count_cells(self, structures: Structures) -> np.ndarray:
        rows = structures.sizes if self.descriptor.per_site else np.ones(len(structures))
        return rows * self.width

    def __call__(self, structures: Structures) -> JobResult:
        causes = self.descriptor.find_failures(structures)
        X = without_failures(self.descriptor.transform, structures, causes)
        names = as_table(self._name_rows(structures.without(causes)))
        return JobResult(WideTable(names, X, self.schema), structures.failures(causes))

    def _name_rows(self, structures: Structures) -> dict[str, np.ndarray]:
        if not self.descriptor.per_site:
            return name_rows(structures, None)
        if (centres := getattr(self.descriptor, "centres", None)) is None:
            return name_rows(structures, np.arange(len(structures.positions)))
        from orbifield.descriptors.soap.centres import parse_centres, select

        chosen = select(structures, parse_centres(centres))
        is_point = chosen.sites < 0
        names = name_rows(
            structures, np.where(is_point, structures.offsets[chosen.owners], chosen.sites)
        )
        names["element"][is_point] = None
        return names | {"site": np.ma.masked_array(names["site"], is_point)}


@dataclass
class Predict:
    model: "Trained"
    n_jobs: int | None
    inputs: dict[str, Any]
    has_formulas: bool  # whether any chunk may, since all must have the same columns

    def count_cells(self, structures: Structures) -> np.ndarray:
        is_slow = structures.is_formula & bool(self.model.models[0].declaration.find_cells)
        cells = np.where(is_slow, FORMULA_CELLS, 8 * structures.sizes)
        return cells * math.prod(map(np.size, self.inputs.values()))

    def __call__(self, structures: Structures) -> JobResult:
        from orbifield.learning.model.model import predict_table

        columns, failures, _, results = predict_table(
            self.model, structures, self.inputs, self.n_jobs
        )
        if self.has_formulas and results.by_model[0].declaration.find_cells:
            columns = results.by_model[0].columns(with_structure=True)
        return JobResult(as_table(columns), failures, results)


@dataclass
class PredictAll:
    """For each structure, the rows of each model that applies. Classes go in `predicted_class`."""

    models: list["Model"]
    n_jobs: int | None
    has_formulas: bool

    def count_cells(self, structures: Structures) -> np.ndarray:
        return np.where(structures.is_formula, FORMULA_CELLS, structures.sizes)

    def __call__(self, structures: Structures) -> JobResult:
        from orbifield.learning.model.predicting import predict_together

        results = predict_together(self.models, structures, self.n_jobs)
        tables, owners, names = [], [], name_rows(structures, None)
        for found in results:
            kept = found.in_scope | found.target.per_site
            columns = found.columns(None if found.target.per_site else names, self.has_formulas)
            if found.target.classes:
                columns = {"predicted_class": columns.pop("prediction")} | columns
            columns["model"] = np.full(len(kept), found.declaration.name, object)
            tables.append(as_table({key: values[kept] for key, values in columns.items()}))
            owners.append(found.owners[kept])
        table = pa.concat_tables(tables, promote_options="default")
        first = ["model", "id", "formula", "site", "element"]
        middle = [name for name in table.column_names if name not in (*first, "note")]
        order = np.argsort(np.concatenate(owners), kind="stable")
        table = table.select([*first, *middle, "note"]).take(order)
        return JobResult(table, results.failures, results)


def _missing_atoms(structures: Structures) -> np.ndarray:
    column = np.full(len(structures), "", object)
    for index, text in missing_atoms(structures).items():
        column[index] = text
    return column


def _keys(structures: Structures) -> np.ndarray:
    """The keys and per-atom arrays that each structure has a value for, in alphabetical order."""
    has_value = {name: is_known(values) for name, values in structures.info.items()}
    for name in structures.arrays:
        has_value[name] = structures.has_values(name) | has_value.get(name, False)
    keys = np.full(len(structures), "", object)
    for name in sorted(has_value.keys() - {"formula", MISSING_KEY}):
        keys[has_value[name]] += f" {name}"
    return np.array([names[1:] for names in keys], object)
