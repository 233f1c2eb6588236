"""Format 1, which named classes and their attributes, rewritten as format 2."""

from typing import Any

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


def from_format_1(value: Any) -> Any:
    """The manifest's `model`. The arrays stay as they are."""
    if isinstance(value, list):
        return [from_format_1(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((name, content),) = value.items()
    if name not in _TAGS and name != "dict":
        return value
    fields = {key: from_format_1(item) for key, item in dict(content).items()}
    if name == "dict":
        return {name: fields}
    renamed = {_rename(key, fields): item for key, item in fields.items() if key != "n_jobs"}
    return {_TAGS[name]: _LACKING.get(_TAGS[name], {}) | renamed}


def _rename(attribute: str, fields: dict[str, Any]) -> str:
    if not attribute.endswith("_"):
        return _RENAMED.get(attribute, attribute)
    return f"chosen_{attribute[:-1]}" if attribute[:-1] in fields else attribute[:-1]
