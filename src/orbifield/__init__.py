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
    "voronoi": "descriptors.voronoi.tessellation",
    "OrbitalFieldMatrix": "descriptors.voronoi.orbital_field",
    "VoronoiFingerprint": "descriptors.fingerprint.transformer",
    "SOAP": "descriptors.soap.transformer",
    "SublatticeOverlaps": "descriptors.soap.sublattice",
    "CoulombMatrix": "descriptors.matrices.coulomb",
    "LocalCoulombMatrix": "descriptors.voronoi.local_coulomb",
    "SineMatrix": "descriptors.matrices.sine",
    "EwaldMatrix": "descriptors.matrices.ewald",
    "train": "learning.training",
    "evaluate": "learning.evaluation",
    "Evaluation": "learning.evaluation",
    "load": "learning.model.model",
    "Model": "learning.model.model",
    "Recipe": "learning.recipes",
    "table_of": "learning.recipes",
    "TableFeatures": "learning.data.featurizers",
    "Estimator": "estimators.base",
    "KernelRidge": "estimators.kernels.ridge",
    "NeighboursRegressor": "estimators.nearest",
    "NeighboursClassifier": "estimators.nearest",
    "ForestRegressor": "estimators.trees.forest",
    "ForestClassifier": "estimators.trees.forest",
    "ElementTrees": "estimators.trees.element_trees",
    "element_property": "structures.elements",
    "figures": "report",
    "write_report": "workflows.reporting",
    "explain_predictions": "explain.predictions",
    "explain_target": "explain.target",
    "tree_rules": "explain.rules",
    "group_importance": "explain.importance.permutation",
    "learning_curve": "explain.curve",
    "data_map": "explain.maps",
    "Explanation": "explain.results",
    "attach_labels": "structures",
    "inspect_files": "workflows.file_jobs",
    "featurize_files": "workflows.file_jobs",
    "predict_files": "workflows.file_jobs",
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
