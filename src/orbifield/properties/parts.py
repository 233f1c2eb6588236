"""The parts that the bundled models add to a model file, and their form in earlier formats."""

from typing import Any

from orbifield.learning.model.kinds import MAPPING, NUMBER, TEXT, list_of, mapping_of
from orbifield.learning.model.migration import FROM_FORMAT_2
from orbifield.learning.model.schema import Part, register
from orbifield.properties.crystals import parts as crystals
from orbifield.properties.magnetism import parts as magnetism

_FACTORS = mapping_of(NUMBER)
_SHARED: dict[str, Any] = {
    "bond-networks": Part(
        "networks",
        "estimators.network.bond_networks.BondNetworks",
        {"weights": list_of(MAPPING), "outputs": list_of(TEXT)},
    ),
    "readout": Part(
        "estimator",
        "properties.readout.Readout",
        {"terms": _FACTORS, "error": TEXT, "widening": _FACTORS, "other_errors": _FACTORS},
    ),
}

register(_SHARED | crystals.PARTS | magnetism.PARTS)
FROM_FORMAT_2.update(crystals.FROM_FORMAT_2 | magnetism.FROM_FORMAT_2)
