"""From structures to the features that estimators read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np
import scipy.sparse

from orbifield._progress import track, tracking
from orbifield._sparse import compress
from orbifield._threads import cut_by_cost, map_ordered
from orbifield.descriptors.checks import (
    find_graph_failures,
    find_large_cells,
)
from orbifield.descriptors.composition.checks import find_composition_failures
from orbifield.descriptors.composition.statistics import (
    atomic_fractions,
    composition_columns,
    describe_fractions,
)
from orbifield.descriptors.equivalence import find_equivalent, project, row_lengths
from orbifield.descriptors.fingerprint.columns import FINGERPRINT_VERSION, Column, site_columns
from orbifield.descriptors.fingerprint.graph import build_site_graph
from orbifield.descriptors.fingerprint.pooling import structure_columns
from orbifield.errors import GeometryError, StructureError
from orbifield.estimators.features import Features, GraphFeatures, TableFeatures
from orbifield.learning.data.inputs import Input, encode_inputs
from orbifield.structures import Structures

if TYPE_CHECKING:
    from orbifield.descriptors.base import Descriptor

CHUNK_SITES = 4096
SAME_ROW = 1e-5  # of its length

Cache = dict[Any, Any]  # what has been computed from one chunk, for several models to share


class Featurizer(Protocol):
    """Turns structures into the features of a recipe."""

    names_groups: ClassVar[bool]  # whether each of `columns` says what its physical group is

    def find_failures(self, structures: Structures) -> dict[int, str]:
        """Why each structure that it cannot describe fails, by index."""

    def describe(
        self,
        chunk: Structures,
        sites: np.ndarray | None,
        n_jobs: int | None = None,
        cache: Cache | None = None,
    ) -> tuple[Features, np.ndarray]:
        """The distinct rows, and which of them each structure, or each of `sites`, has."""

    def columns(self) -> list[Column]:
        """What the columns of the table are."""


LayOut = Callable[[Structures, bool], Featurizer]  # of the structures, and whether rows are sites


def describe_in_chunks(
    featurizer: Featurizer, structures: Structures, sites: np.ndarray | None, n_jobs: int | None
) -> tuple[Features, np.ndarray]:
    """`describe` for any number of checked structures. `sites` are in rising order."""

    def describe(chunk: slice) -> tuple[Features, np.ndarray]:
        first, end = structures.offsets[[chunk.start, chunk.stop]]
        own = None if sites is None else sites[slice(*sites.searchsorted([first, end]))] - first
        try:
            with tracking(None):
                return featurizer.describe(structures[chunk], own, n_jobs)
        except (GeometryError, StructureError) as error:
            causes = {chunk.start + index: cause for index, cause in error.causes.items()}
            raise StructureError(structures.failures(causes)) from None

    chunks = cut_by_cost(structures.sizes, CHUNK_SITES)
    work = track(map_ordered(describe, chunks, n_jobs), "Describing", len(chunks))
    features, rows = zip(*work, strict=True)
    firsts = np.cumsum([0, *map(len, features[:-1])])
    return features[0].join(features), np.concatenate(list(map(np.add, rows, firsts)))


def compute_once(cache: Cache | None, key: Any, compute: Callable[[], Any]) -> Any:
    if cache is None:
        return compute()
    if key not in cache:
        cache[key] = compute()
    return cache[key]


@dataclass
class TableFeaturizer:
    """The columns of some descriptors, side by side."""

    descriptors: list["Descriptor"]
    with_centre: bool = False  # column 0 is the site's atomic number, or 0 for a structure
    names_groups: ClassVar[bool] = False

    def find_failures(self, structures: Structures) -> dict[int, str]:
        found = (descriptor.find_failures(structures) for descriptor in self.descriptors)
        return find_large_cells(structures) | {i: c for causes in found for i, c in causes.items()}

    def columns(self) -> list[Column]:
        names = [name for d in self.descriptors for name in d.get_feature_names_out()]
        return [Column(name, "", "", name) for name in ["element"] * self.with_centre + names]

    def describe(
        self,
        chunk: Structures,
        sites: np.ndarray | None,
        n_jobs: int | None = None,
        cache: Cache | None = None,
    ) -> tuple[TableFeatures, np.ndarray]:
        def compute(descriptor: "Descriptor") -> Any:
            key = type(descriptor), repr(descriptor.fitted_params())
            return compute_once(
                cache, key, lambda: _on_threads(descriptor, n_jobs).transform(chunk)
            )

        tables = list(map(compute, self.descriptors))
        if self.with_centre:
            centres = np.zeros(len(chunk)) if sites is None else chunk.numbers
            tables.insert(0, centres[:, None].astype(np.float64))
        if any(map(scipy.sparse.issparse, tables)):
            table = scipy.sparse.hstack(list(map(compress, tables)), format="csr")
        else:
            table = np.hstack(tables)
        if sites is None:
            return TableFeatures(table), np.arange(len(chunk))
        table = table[sites]
        kinds = chunk.owners[sites] * 128 + chunk.numbers[sites]
        rows = find_equivalent(kinds, project(table), SAME_ROW * row_lengths(table))
        return TableFeatures(table[np.unique(rows, return_index=True)[1]]), rows


@dataclass
class GraphFeaturizer:
    """The Voronoi fingerprint as a graph. Molecules add their size, and SOAP if given."""

    per_site: bool
    with_size: bool
    soap: "Descriptor | None"
    version: int = FINGERPRINT_VERSION
    names_groups: ClassVar[bool] = True

    def find_failures(self, structures: Structures) -> dict[int, str]:
        return find_graph_failures(structures)

    def columns(self) -> list[Column]:
        columns = list(structure_columns())
        if self.per_site:
            columns = [
                column._replace(name=f"{whose}{column.name}", kind=f"{whose}|{column.kind}")
                for whose in ("", "around: ", "overall: ")
                for column in site_columns()
            ]
        if self.with_size:
            columns.append(Column("log number of atoms", "composition", "size", "size"))
        if self.soap is not None:
            columns += [_soap_column(name) for name in self.soap.get_feature_names_out()]
        return columns

    def describe(
        self,
        chunk: Structures,
        sites: np.ndarray | None,
        n_jobs: int | None = None,
        cache: Cache | None = None,
    ) -> tuple[GraphFeatures, np.ndarray]:
        graph, nodes = compute_once(
            cache, ("graph", self.version), lambda: build_site_graph(chunk, n_jobs, self.version)
        )
        extra, rows = self._extra(chunk, n_jobs), np.arange(len(chunk))
        if sites is None:
            return GraphFeatures(graph, rows, None, extra), rows
        distinct, rows = np.unique(nodes[sites], return_inverse=True)
        return GraphFeatures(graph, graph.owners[distinct], distinct, extra), rows

    def _extra(self, batch: Structures, n_jobs: int | None) -> np.ndarray:
        parts = [np.empty((len(batch), 0))]
        if self.with_size:
            parts.append(np.where(batch.is_molecule, np.log(batch.n_atoms), 0.0)[:, None])
        if self.soap is not None:
            # With an element that training never saw, the model marks the row and still answers.
            soap = _on_threads(self.soap, n_jobs).transform(batch, errors="nan")
            parts.append(np.nan_to_num(soap, copy=False))
        return np.hstack(parts)


@dataclass
class CompositionFeaturizer:
    """The composition fingerprint, for which a formula is enough."""

    names_groups: ClassVar[bool] = True

    def find_failures(self, structures: Structures) -> dict[int, str]:
        return find_composition_failures(structures)

    def columns(self) -> list[Column]:
        return list(composition_columns())

    def describe(
        self,
        chunk: Structures,
        sites: np.ndarray | None,
        n_jobs: int | None = None,
        cache: Cache | None = None,
    ) -> tuple[TableFeatures, np.ndarray]:
        table = compute_once(
            cache, "composition", lambda: describe_fractions(atomic_fractions(chunk))
        )
        return TableFeatures(table), np.arange(len(chunk))


@dataclass
class InputFeaturizer:
    """Another featurizer's columns, and then those of the inputs."""

    base: Featurizer
    inputs: list[Input]
    names_groups: ClassVar[bool] = False  # ask the base

    def find_failures(self, structures: Structures) -> dict[int, str]:
        found = (each.find_failures(structures) for each in self.inputs)
        missing = {index: cause for causes in found for index, cause in causes.items()}
        return missing | self.base.find_failures(structures)

    def columns(self) -> list[Column]:
        return self.base.columns() + [
            Column(each.name, each.name, f"input {each.name}|input", f"input {each.name}")
            for each in self.inputs
            for _ in range(each.width)
        ]

    def describe(
        self,
        chunk: Structures,
        sites: np.ndarray | None,
        n_jobs: int | None = None,
        cache: Cache | None = None,
    ) -> tuple[Features, np.ndarray]:
        features, rows = self.base.describe(chunk, sites, n_jobs, cache)
        return self.extend(features, rows, chunk, sites), rows

    def extend(
        self, features: Features, rows: np.ndarray, structures: Structures, sites: np.ndarray | None
    ) -> Features:
        """Add the inputs to what the base gave."""
        owners = np.empty(len(features), np.int64)
        owners[rows] = np.arange(len(structures)) if sites is None else structures.owners[sites]
        return features.with_inputs(encode_inputs(self.inputs, structures), owners)


def split_inputs(featurizer: Featurizer) -> tuple[Featurizer, list[Input]]:
    if isinstance(featurizer, InputFeaturizer):
        return featurizer.base, featurizer.inputs
    return featurizer, []


def reads_formulas(featurizer: Featurizer) -> bool:
    return isinstance(split_inputs(featurizer)[0], CompositionFeaturizer)


def is_local(featurizer: Featurizer) -> bool:
    """Whether it describes surroundings, and so gives a supercell the features of its cell."""
    base = split_inputs(featurizer)[0]
    if isinstance(base, TableFeaturizer):
        return all(d.per_site and getattr(d, "pooling", "") != "sum" for d in base.descriptors)
    return isinstance(base, GraphFeaturizer)


def _on_threads(descriptor: "Descriptor", n_jobs: int | None) -> "Descriptor":
    if descriptor.n_jobs == n_jobs:
        return descriptor
    return type(descriptor)(**descriptor.fitted_params() | {"n_jobs": n_jobs})


def _soap_column(name: str) -> Column:
    first, second, degree, radial = name.removeprefix("soap(").split(",", 3)
    group = "bond lengths" if degree == "l=0" else "angles"
    return Column(name, group, f"{first}-{second}|{degree}", radial)
