"""All that the magnetic models work out about ordered cells, once for a chunk."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse

from orbifield.descriptors.fingerprint.bond_graph import BondGraph
from orbifield.estimators.network.bond_networks import Outputs
from orbifield.learning.data.featurizers import Cache, compute_once
from orbifield.learning.disorder.arrangements import Arrangements
from orbifield.properties.bond_features import Bonded
from orbifield.properties.magnetism.chemistry import saltiness
from orbifield.properties.magnetism.rare_earths import Shells, find_shells
from orbifield.properties.magnetism.spins import SpinFeaturizer, atom_means, relaxed_volumes
from orbifield.properties.magnetism.sublattices import Sublattices, find_sublattices
from orbifield.properties.magnetism.superexchange import Exchange, find_exchange
from orbifield.properties.magnetism.valence import find_valences
from orbifield.structures import Structures
from orbifield.structures.composition import element_fractions


@dataclass
class MagneticCells:
    arranged: Arrangements
    bonded: Bonded
    atoms: scipy.sparse.csr_array  # from a row a node to the mean over each cell's atoms
    sizes: np.ndarray  # of each node's DFT spin, in μB...
    spins: np.ndarray  # ...and its part along the net moment
    volumes: np.ndarray  # of each cell once it has relaxed, in Å³ an atom
    shells: Shells
    exchange: Exchange
    sublattices: Sublattices  # with equivalent sites parallel

    @property
    def cells(self) -> Structures:
        return self.arranged.cells

    @property
    def graph(self) -> BondGraph:
        return self.bonded.graph

    @cached_property
    def owners(self) -> np.ndarray:
        """Each node's cell."""
        return np.arange(len(self.graph)).repeat(self.graph.sizes)


def examine(
    networks: SpinFeaturizer, chunk: Structures, n_jobs: int | None, cache: Cache | None
) -> MagneticCells:
    """For checked crystals. A disordered one is examined in each of its arrangements."""
    key = "magnetic cells", networks.networks.digest
    return compute_once(cache, key, lambda: _examine(*networks.run(chunk, n_jobs, cache)))


def _examine(arranged: Arrangements, bonded: Bonded, outputs: Outputs) -> MagneticCells:
    cells, atoms = arranged.cells, atom_means(bonded.graph)
    sizes, spins = (outputs.values[name].mean(axis=1) for name in ("size", "spin"))
    sizes, fractions = sizes.clip(0), element_fractions(cells)
    ions, is_salt = find_valences(fractions), saltiness(fractions) > 0.5
    exchange = find_exchange(cells, bonded.faces, sizes[bonded.nodes], ions, is_salt)
    return MagneticCells(
        *(arranged, bonded, atoms, sizes, spins, relaxed_volumes(bonded, outputs, atoms)),
        *(find_shells(fractions, ions), exchange, find_sublattices(cells, exchange, bonded.nodes)),
    )
