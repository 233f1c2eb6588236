"""The networks that give each site its DFT spin, without any 4f part but Ce's."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import scipy.sparse

from orbifield.descriptors.fingerprint.bond_graph import BondGraph
from orbifield.estimators.network.bond_networks import Outputs
from orbifield.learning.data.targets import is_among
from orbifield.properties.bond_features import VOLUME_GAIN, Bonded, BondFeaturizer
from orbifield.properties.magnetism.chemistry import TESLA
from orbifield.structures.elements import FAMILIES, SPECIES
from orbifield.structures.types import Columns

# For each node. The last two are learned as means over a crystal's atoms.
SPIN_OUTPUTS = [
    "size",  # of its spin
    "spin",  # along the net moment
    "volume",  # its part in the log of the relaxed volume
]


class Sums(NamedTuple):
    """Over the atoms of some elements, in μB for each atom of the crystal."""

    sizes: np.ndarray
    spins: np.ndarray
    transition_sizes: np.ndarray
    manganese_sizes: np.ndarray  # with chromium's
    cerium_sizes: np.ndarray
    cerium_spins: np.ndarray

    @classmethod
    def of(cls, named: Columns) -> "Sums":
        return cls(*(named[name] for name in cls._fields))


@dataclass
class SpinFeaturizer(BondFeaturizer):
    """`moment` is a crystal's net one in T, or the size of a site's spin in μB.

    `disagreement` is its standard deviation among the networks. Each row also has its crystal's
    `Sums`, and its `relaxed_volume` in Å³ an atom.
    """

    per_site: bool
    per_node: ClassVar[bool] = True

    @property
    def has_site_rows(self) -> bool:
        return self.per_site

    def read_cells(self, bonded: Bonded, outputs: Outputs) -> Columns:
        atoms, numbers = atom_means(bonded.graph), bonded.graph.numbers
        means = {name: values.mean(axis=1) for name, values in outputs.values.items()}
        sizes, is_cerium = means["size"].clip(0), numbers == SPECIES["Ce"]
        terms = Sums(
            sizes,
            means["spin"],
            sizes * is_among(numbers, FAMILIES["transition-metals"]),
            sizes * is_among(numbers, [SPECIES["Mn"], SPECIES["Cr"]]),
            sizes * is_cerium,
            means["spin"] * is_cerium,
        )
        volumes = relaxed_volumes(bonded, outputs, atoms)
        sums = dict(zip(Sums._fields, (atoms @ np.column_stack(terms)).T, strict=True))
        return super().read_cells(bonded, outputs) | sums | {"relaxed_volume": volumes}

    def read_rows(
        self, graph: BondGraph, outputs: Outputs, cells: Columns
    ) -> tuple[np.ndarray, Columns]:
        """The hidden layer is that of the first network."""
        states = outputs.states[:, : outputs.states.shape[1] // len(self.networks.weights)]
        if self.per_site:
            values, errors = outputs.values["size"], outputs.errors["size"]
        else:
            atoms, tesla = atom_means(graph), TESLA / cells["relaxed_volume"][:, None]
            states, values = atoms @ states, tesla * (atoms @ outputs.values["spin"])
            errors = tesla * np.exp(atoms @ np.log(outputs.errors["spin"]))
        return states, {
            "moment": values.mean(axis=1).clip(0),
            "moment_error": errors.mean(axis=1),
            "disagreement": values.clip(0).std(axis=1),
        }

    def derive(self, named: Columns) -> Columns:
        return signs_of_error(named["moment"], named["sizes"], named["spins"])


def signs_of_error(moments: np.ndarray, sizes: np.ndarray, spins: np.ndarray) -> Columns:
    """Errors are large where a moment is weak, and where spins cancel."""
    return {"weakness": 1 / (moments + 0.5), "cancellation": np.abs(sizes - spins.clip(0))}


def relaxed_volumes(bonded: Bonded, outputs: Outputs, atoms: scipy.sparse.csr_array) -> np.ndarray:
    """In Å³ an atom. `atoms` are the graph's `atom_means`."""
    return np.exp(bonded.log_volumes + atoms @ outputs.values["volume"].mean(axis=1) / VOLUME_GAIN)


def atom_means(graph: BondGraph) -> scipy.sparse.csr_array:
    """The matrix from a row a node to the mean over each cell's atoms."""
    entries = graph.shares.astype(np.float64), np.arange(len(graph.shares)), graph.offsets
    return scipy.sparse.csr_array(entries)
