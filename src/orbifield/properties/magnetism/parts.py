"""The parts of the magnetic models in a model file. See `learning.model.schema`."""

from orbifield.learning.model.kinds import FLAG
from orbifield.learning.model.migration import Fields, name_outputs
from orbifield.learning.model.schema import Part, model_part, part

PARTS = {
    "magnetization-model": model_part(
        "properties.magnetism.models.MagnetizationModel", featurizer=part("spins")
    ),
    "site-moment-model": model_part(
        "properties.magnetism.models.SiteMomentModel", featurizer=part("spins")
    ),
    "spin-featurizer": Part(
        "spins",
        "properties.magnetism.spins.SpinFeaturizer",
        {"networks": part("networks"), "per_site": FLAG},
    ),
}


def _readout(old: Fields) -> Fields:
    fields: Fields = {
        "terms": {"dict": {"moment": 1}},
        "error": ("moment_error", "weakness", "cancellation")[old["measure"]],
        "widening": {"dict": {}},
        "other_errors": {"dict": {}},
    }
    return {"readout": fields}


FROM_FORMAT_2 = {
    "spin-readout": _readout,
    "spin-featurizer": lambda old: {"spin-featurizer": name_outputs(old, "size", "spin", "volume")},
}
