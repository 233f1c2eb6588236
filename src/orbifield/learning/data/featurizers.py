"""From structures to the rows that estimators read: a table, or a graph that can give one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse

from orbifield._progress import track
from orbifield._sparse import compress
from orbifield._threads import cut_by_cost, cut_evenly, map_ordered
from orbifield.descriptors.checks import find_geometry_failures, find_undescribed_elements
from orbifield.descriptors.equivalence import find_twins, project, row_lengths
from orbifield.descriptors.fingerprint.columns import Column, site_columns
from orbifield.descriptors.fingerprint.graph import SiteGraph, build_site_graph, join_graphs
from orbifield.descriptors.fingerprint.pooling import pool_sites, structure_columns
from orbifield.errors import GeometryError, StructureError
from orbifield.structures import Structures
from orbifield.structures.batch import offsets_from_sizes

if TYPE_CHECKING:
    from orbifield.descriptors.base import Descriptor

CHUNK_SITES = 4096
SAME_ROW = 1e-5  # of its length
TABLE_ROWS = 1024  # built at a time, which bounds the scratch memory


@dataclass
class TableFeatures:
    table: Any  # dense or CSR

    def __len__(self) -> int:
        return self.table.shape[0]

    def take(self, rows: np.ndarray) -> "TableFeatures":
        return TableFeatures(self.table[rows])

    @property
    def summary(self) -> Any:
        """What places a row among the others, for maps and for telling a new kind of row."""
        return self.table


@dataclass
class GraphFeatures:
    graph: SiteGraph
    owners: np.ndarray  # each row's structure in the graph
    nodes: np.ndarray | None  # each row's node, for a site target
    extra: np.ndarray  # (n_structures, k) more columns for the table

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, rows: Any) -> "GraphFeatures":
        taken = replace(
            self, owners=self.owners[rows], nodes=None if self.nodes is None else self.nodes[rows]
        )
        if "table" in vars(self):
            taken.table = self.table[rows]
        return taken

    def subgraph(self) -> tuple[SiteGraph, scipy.sparse.csr_array]:
        """The graph of just these rows' structures, and the matrix that reads the rows off it."""
        structures, owners = np.unique(self.owners, return_inverse=True)
        graph = self.graph.take(structures)
        if self.nodes is None:
            return graph, _site_means(graph, owners)
        nodes = self.nodes - self.graph.offsets[self.owners] + graph.offsets[owners]
        entries = (np.ones(len(self)), nodes, np.arange(len(self) + 1))
        return graph, scipy.sparse.csr_array(entries, (len(self), len(graph.weights)))

    @cached_property
    def table(self) -> np.ndarray:
        return np.concatenate(
            [self.take(rows)._table() for rows in cut_evenly(len(self), TABLE_ROWS)]
        )

    @property
    def summary(self) -> np.ndarray:
        graph = self.graph
        if self.nodes is not None:
            return graph.features[self.nodes]
        return _site_means(graph, self.owners) @ graph.features

    def _table(self) -> np.ndarray:
        graph, readout = self.subgraph()
        if self.nodes is None:
            pooled = pool_sites(
                graph.features, graph.owners, graph.weights, graph.elements.toarray()
            )
            parts = [pooled[np.unique(self.owners, return_inverse=True)[1]]]
        else:
            means = _site_means(graph, np.arange(len(graph))) @ graph.features
            around = graph.neighbour_means(graph.features)
            parts = [readout @ graph.features, readout @ around, readout @ means[graph.owners]]
        return np.hstack([*parts, self.extra[self.owners]])


Features = TableFeatures | GraphFeatures


def _site_means(graph: SiteGraph, structures: np.ndarray) -> scipy.sparse.csr_array:
    """The matrix from a row a node to the mean over the atoms of each of `structures`."""
    n = len(graph.weights)
    means = scipy.sparse.csr_array((graph.weights, np.arange(n), graph.offsets), (len(graph), n))
    return means if np.array_equal(structures, np.arange(len(graph))) else means[structures]


@dataclass
class TableFeaturizer:
    """The columns of some descriptors, side by side."""

    descriptors: list["Descriptor"]
    with_centre: bool = False  # column 0 is the site's atomic number, or 0 for a structure

    def find_failures(self, structures: Structures) -> dict[int, str]:
        return {
            i: cause for d in self.descriptors for i, cause in d.find_failures(structures).items()
        }

    def column_names(self) -> list[str]:
        names = [name for d in self.descriptors for name in d.get_feature_names_out()]
        return ["element", *names] if self.with_centre else names

    def describe(
        self, structures: Structures, sites: np.ndarray | None, n_jobs: int | None = None
    ) -> tuple[TableFeatures, np.ndarray]:
        """The distinct rows, and which of them each structure, or each of `sites`, has."""
        parts = [_on_threads(d, n_jobs).transform(structures) for d in self.descriptors]
        if self.with_centre:
            centres = np.zeros(len(structures)) if sites is None else structures.numbers
            parts.insert(0, centres[:, None].astype(np.float64))
        if any(map(scipy.sparse.issparse, parts)):
            table = scipy.sparse.hstack(list(map(compress, parts)), format="csr")
        else:
            table = np.hstack(parts)
        if sites is None:
            return TableFeatures(table), np.arange(len(structures))
        table = table[sites]
        kinds = structures.owners[sites] * 128 + structures.numbers[sites]
        twins = find_twins(kinds, project(table), SAME_ROW * row_lengths(table))
        return TableFeatures(table[np.unique(twins, return_index=True)[1]]), twins


@dataclass
class GraphFeaturizer:
    """The Voronoi fingerprint as a graph. Molecules add their size, and SOAP if given."""

    per_site: bool
    with_size: bool
    soap: "Descriptor | None"

    def find_failures(self, structures: Structures) -> dict[int, str]:
        return find_undescribed_elements(structures) | find_geometry_failures(structures)

    def column_names(self) -> list[str]:
        return [column.name for column in self.columns()]

    def columns(self) -> list[Column]:
        """What the columns of the table are."""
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
        self, structures: Structures, sites: np.ndarray | None, n_jobs: int | None = None
    ) -> tuple[GraphFeatures, np.ndarray]:
        """The distinct rows, and which of them each structure, or each of `sites`, has."""
        return self.read_off(structures, *build_graph(structures, n_jobs), sites, n_jobs)

    def read_off(
        self,
        structures: Structures,
        graph: SiteGraph,
        nodes: np.ndarray,
        sites: np.ndarray | None,
        n_jobs: int | None,
    ) -> tuple[GraphFeatures, np.ndarray]:
        """`describe`, given what `build_graph` found, which is the same for every model."""
        extra, rows = self._extra(structures, n_jobs), np.arange(len(structures))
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


Featurizer = TableFeaturizer | GraphFeaturizer


def build_graph(structures: Structures, n_jobs: int | None) -> tuple[SiteGraph, np.ndarray]:
    """The graph of checked structures, and each site's node."""

    def build(chunk: slice) -> tuple[SiteGraph, np.ndarray]:
        batch = structures if len(chunks) == 1 else structures[chunk]
        try:
            return build_site_graph(batch, n_jobs)
        except GeometryError as error:
            raise StructureError(batch.failures({error.index: error.cause})) from None

    chunks = cut_by_cost(structures.sizes, CHUNK_SITES)
    built = track(map_ordered(build, chunks, n_jobs), "Describing", len(chunks))
    graphs, nodes = zip(*built, strict=True)
    firsts = offsets_from_sizes([len(part.weights) for part in graphs])
    site_nodes = [part + first for part, first in zip(nodes, firsts, strict=False)]
    return join_graphs(graphs), np.concatenate(site_nodes)


def _on_threads(descriptor: "Descriptor", n_jobs: int | None) -> "Descriptor":
    if descriptor.n_jobs == n_jobs:
        return descriptor
    return type(descriptor)(**descriptor.fitted_params() | {"n_jobs": n_jobs})


def _soap_column(name: str) -> Column:
    first, second, degree, radial = name.removeprefix("soap(").split(",", 3)
    group = "bond lengths" if degree == "l=0" else "angles"
    return Column(name, group, f"{first}-{second}|{degree}", radial)
