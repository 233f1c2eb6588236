"""The manifests of released formats, rewritten as the newest. The arrays stay as they are."""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]  # of one part, as the manifest holds them

# For each tag that has changed since format 2: from the part's fields to `{tag: fields}`. The parts
# inside it have been rewritten by then. `properties` adds those of the bundled models.
FROM_FORMAT_2: dict[str, Callable[[Fields], Fields]] = {
    "measured-ranges": lambda fields: {"measured-ranges": fields | {"are_labels": True}},
    "relevance-kernel": lambda fields: {"relevance-kernel": fields | {"spacing": 1.0}},
}

# Format 1 named classes and their attributes.
_TAGS = {
    "Bag": "network-bag",
    "CoulombMatrix": "coulomb-matrix",
    "Domain": "domain",
    "ElementTrees": "element-trees-regressor",
    "ElementTreesClassifier": "element-trees-classifier",
    "EwaldMatrix": "ewald-matrix",
    "Examples": "examples",
    "ForestClassifier": "forest-classifier",
    "ForestRegressor": "forest-regressor",
    "GraphFeaturizer": "graph-featurizer",
    "KernelRidge": "kernel-ridge",
    "LocalCoulombMatrix": "local-coulomb-matrix",
    "Model": "model",
    "NeighboursClassifier": "neighbours-classifier",
    "NeighboursRegressor": "neighbours-regressor",
    "OrbitalFieldMatrix": "orbital-field-matrix",
    "Predictor": "ensemble",
    "RelevanceKernel": "relevance-kernel",
    "SOAP": "soap",
    "Scaling": "target-transform",
    "SineMatrix": "sine-matrix",
    "SiteNetwork": "site-network",
    "Space": "space",
    "SublatticeOverlaps": "sublattice-overlaps",
    "TableFeaturizer": "table-featurizer",
    "Target": "target",
    "VoronoiFingerprint": "voronoi-fingerprint",
    "Widths": "interval-widths",
}
_RENAMED = {"predictor": "ensemble", "scaling": "transform", "parts": "networks"}
_LACKING: dict[str, dict[str, Any]] = {
    "coulomb-matrix": {"primitive": False},
    "ewald-matrix": {"primitive": False},
    "domain": {"volumes": None, "compounds": None, "measured": None, "averages_disorder": False},
    "ensemble": {"least_width": 0.0, "refinement": None},
    "examples": {"geometries": None},
    "forest-classifier": {"oob_prediction": None},
    "forest-regressor": {"oob_prediction": None},
    "graph-featurizer": {"version": 1},
    "relevance-kernel": {"roughness": 0.0},
    "sine-matrix": {"primitive": False},
    "site-network": {"mean": None, "scale": None, "n_inputs": 0, "pretrained": False},
    "voronoi-fingerprint": {"version": 1},
}


def migrate(model: Any, version: int) -> Any:
    """The manifest's `model`, from the format `version`."""
    if version < 2:
        model = _rewrite(model, _from_format_1)
    if version < 3:
        model = _rewrite(model, _from_format_2)
    return model


def name_outputs(fields: Fields, *outputs: str) -> Fields:
    """The `fields` of a part of format 2, whose `networks` had numbered outputs."""
    networks = fields["networks"]["bond-networks"] | {"outputs": list(outputs)}
    return fields | {"networks": {"bond-networks": networks}}


def _rewrite(value: Any, change: Callable[[str, Fields], Fields]) -> Any:
    """Change each part, from the innermost out."""
    if isinstance(value, list):
        return [_rewrite(item, change) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if not isinstance(content, dict):  # an array, a text or a number
        return value
    fields = {key: _rewrite(item, change) for key, item in content.items()}
    return {kind: fields} if kind == "dict" else change(kind, fields)


def _from_format_2(tag: str, fields: Fields) -> Fields:
    return FROM_FORMAT_2[tag](fields) if tag in FROM_FORMAT_2 else {tag: fields}


def _from_format_1(name: str, fields: Fields) -> Fields:
    tag = _TAGS.get(name, name)
    renamed = {_rename(key, fields): item for key, item in fields.items() if key != "n_jobs"}
    return {tag: _LACKING.get(tag, {}) | renamed}


def _rename(attribute: str, fields: dict[str, Any]) -> str:
    if not attribute.endswith("_"):
        return _RENAMED.get(attribute, attribute)
    return f"chosen_{attribute[:-1]}" if attribute[:-1] in fields else attribute[:-1]
