"""A second opinion on the elastic moduli, from small networks that are told the relaxed volume.

The relaxation network has so few moduli that it learns them by heart. Networks too small for
that err in other ways, so the mean of both is better than either.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from orbifield.descriptors.fingerprint.bond_graph import BondGraph
from orbifield.estimators.network.bond_networks import BondNetworks, Outputs
from orbifield.properties.bond_features import bond_widths
from orbifield.properties.crystals.relaxation import GAINS, RelaxationFeaturizer
from orbifield.structures.types import Columns

SECOND_OUTPUTS = ["second_bulk_modulus", "second_shear_modulus"]  # log10 of GPa
_PLAIN = bond_widths(SECOND_OUTPUTS)
SECOND_WIDTHS = _PLAIN._replace(nodes=_PLAIN.nodes + 4)


@dataclass(kw_only=True)
class ModuliFeaturizer(RelaxationFeaturizer):
    small_networks: BondNetworks
    hull: None = field(default=None, init=False)
    reference: None = field(default=None, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.small_networks.check(SECOND_WIDTHS)

    def read_rows(
        self, graph: BondGraph, outputs: Outputs, cells: Columns
    ) -> tuple[np.ndarray, Columns]:
        states, named = super().read_rows(graph, outputs, cells)
        second = self.small_networks.run(with_relaxed_state(graph, cells | named)).values
        return states, named | {name: values.mean(axis=1) for name, values in second.items()}


def with_relaxed_state(graph: BondGraph, named: Columns) -> BondGraph:
    """Each node also gets its crystal's volume, energy, distance and gap, scaled to about 1."""
    log_volumes = named["volume"] / GAINS["volume"] + named["log_volume"]
    columns = [4 * (log_volumes - 3), named["energy"], 3 * named["distance"], 3 * named["pbe_gap"]]
    by_node = np.column_stack(columns).repeat(graph.sizes, axis=0)
    return replace(graph, features=np.hstack([graph.features, by_node], dtype=np.float32))
