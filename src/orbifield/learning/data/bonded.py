"""The bond graph of a chunk, which all the bundled networks read."""

from typing import NamedTuple

import numpy as np

from orbifield.descriptors.fingerprint.bond_graph import BondGraph
from orbifield.descriptors.fingerprint.bonds import build_bond_graph
from orbifield.descriptors.fingerprint.scale import holds_vacuum
from orbifield.descriptors.voronoi.tessellation import all_faces
from orbifield.learning.data.featurizers import Cache, compute_once
from orbifield.structures import Structures


class Bonded(NamedTuple):
    graph: BondGraph
    nodes: np.ndarray  # of each site's main element
    log_volumes: np.ndarray  # an atom, at the usual bond lengths
    has_vacuum: np.ndarray


def find_bonds(chunk: Structures, n_jobs: int | None = None, cache: Cache | None = None) -> Bonded:
    def find() -> Bonded:
        faces = all_faces(chunk, n_jobs)
        graph, scales, nodes = build_bond_graph(chunk, faces)
        log_volumes = np.log(chunk.volumes / chunk.n_atoms / scales**3)
        return Bonded(graph, nodes, log_volumes, holds_vacuum(chunk, faces, scales))

    return compute_once(cache, "bonds", find)
