"""The parts of the magnetic models in a model file. See `learning.model.schema`."""

from orbifield.learning.model.kinds import (
    FLAG,
    TEXT,
    WHOLE,
    Kind,
    array,
    list_of,
    mapping_of,
    optional,
)
from orbifield.learning.model.migration import Fields, name_outputs
from orbifield.learning.model.schema import Part, find_tag, model_part, part


def _tagged(tag: str) -> Kind:
    return Kind(f"a {tag}", lambda value, _: find_tag(value) == tag)


_ORDER = _tagged("order-model")
_LAYOUT = mapping_of(list_of(TEXT))
_TREES = {
    "n_features_in:n_features_in_": WHOLE,
    "centres:centres_": array("f", "sums"),
    "votes:votes_": array("f", "outputs"),
    "tree_sums:tree_sums_": array("i", "trees"),
    "tree_starts:tree_starts_": array("i", "trees + 1"),
    "tree_columns:tree_columns_": array("i", "nodes"),
    "tree_thresholds:tree_thresholds_": array("f", "nodes"),
    "tree_children:tree_children_": array("i", "nodes"),
    "tree_values:tree_values_": array("f", "nodes", 1),
}

PARTS = {
    "order-model": model_part(
        "properties.magnetism.order.models.OrderModel", featurizer=part("order evidence")
    ),
    "curie-model": model_part("properties.magnetism.order.models.CurieModel", order=_ORDER),
    "ordering-temperature-model": model_part(
        "properties.magnetism.order.models.OrderingTemperatureModel",
        featurizer=part("order evidence"),
        curie=_tagged("curie-model"),
    ),
    "order-featurizer": Part(
        "order evidence",
        "properties.magnetism.order.featurizer.OrderFeaturizer",
        {"spins": part("spins"), "of_formulas": _LAYOUT, "of_crystals": _LAYOUT},
    ),
    "order-trees": Part("estimator", "properties.magnetism.order.trees.OrderTrees", _TREES),
    "evidence-trees": Part("estimator", "properties.magnetism.order.trees.EvidenceTrees", _TREES),
    "magnetization-model": model_part(
        "properties.magnetism.models.MagnetizationModel",
        featurizer=part("spins"),
        order=optional(_ORDER),
    ),
    "site-moment-model": model_part(
        "properties.magnetism.models.SiteMomentModel",
        featurizer=part("spins"),
        order=optional(_ORDER),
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
    "magnetization-model": lambda old: {"magnetization-model": old | {"order": None}},
    "site-moment-model": lambda old: {"site-moment-model": old | {"order": None}},
    "spin-readout": _readout,
    "spin-featurizer": lambda old: {"spin-featurizer": name_outputs(old, "size", "spin", "volume")},
}
