"""Learn material properties from structures, and explain them in the language of orbitals."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Names load on first use, so that `orbifield --help` does not wait for Numba or scikit-learn.
_HOMES = {
    "OrbifieldError": "errors",
    "StructureError": "errors",
    "Structures": "structures",
    "as_structures": "structures",
    "read": "structures",
    "write": "structures",
    "voronoi": "descriptors.tessellation",
    "OrbitalFieldMatrix": "descriptors.orbital_field",
    "VoronoiFingerprint": "descriptors.fingerprint",
    "SOAP": "descriptors.soap",
    "SublatticeOverlaps": "descriptors.sublattice",
    "CoulombMatrix": "descriptors.coulomb",
    "LocalCoulombMatrix": "descriptors.local_coulomb",
    "SineMatrix": "descriptors.sine",
    "EwaldMatrix": "descriptors.ewald",
    "train": "learning.training",
    "evaluate": "learning.evaluation",
    "Evaluation": "learning.evaluation",
    "load": "learning.model",
    "Model": "learning.model",
    "Recipe": "learning.recipes",
    "table_of": "learning.recipes",
    "TableFeatures": "learning.features",
    "Estimator": "learning.estimator",
    "KernelRidge": "learning.kernel_ridge",
    "NeighboursRegressor": "learning.nearest",
    "NeighboursClassifier": "learning.nearest",
    "ForestRegressor": "learning.forest",
    "ForestClassifier": "learning.forest",
    "ElementTrees": "learning.element_trees",
    "element_property": "structures.elements",
    "figures": "report",
    "write_report": "workflows.reporting",
    "explain_predictions": "explain.predictions",
    "explain_target": "explain.target",
    "tree_rules": "explain.rules",
    "group_importance": "explain.importance",
    "learning_curve": "explain.curve",
    "data_map": "explain.maps",
    "Explanation": "explain.results",
    "attach_labels": "structures",
    "inspect_files": "workflows.screening",
    "featurize_files": "workflows.screening",
    "predict_files": "workflows.screening",
    "fetch_dataset": "sources",
    "fetch_mp": "sources",
    "fetch_optimade": "sources",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'orbifield' has no attribute {name!r}")
    return getattr(import_module(f"orbifield.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
