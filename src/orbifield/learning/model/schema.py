"""The parts of a model file: the tag of each, its fields, and the class that it becomes.

Tags and field names are the format, and never change within one. Classes and attributes may: a
field is written `name:attribute` where the two differ. See docs/model-file.md.
"""

from importlib import import_module
from typing import Any, NamedTuple

from orbifield.descriptors.fingerprint.columns import FINGERPRINT_VERSION
from orbifield.estimators.distances import METRICS
from orbifield.estimators.network.layers import are_whole
from orbifield.learning.model.kinds import (
    ANYTHING,
    FLAG,
    MAPPING,
    NUMBER,
    TEXT,
    WHOLE,
    Kind,
    array,
    either,
    list_of,
    mapping_of,
    one_of,
    optional,
)


class Part(NamedTuple):
    role: str
    home: str  # imported only when a file names it
    fields: dict[str, Kind]  # attributes that end in _ are fitted; the constructor takes the rest

    def build_class(self) -> type:
        module, _, name = self.home.rpartition(".")
        return getattr(import_module(f"orbifield.{module}"), name)

    def named_fields(self) -> list[tuple[str, str, Kind]]:
        """The name in the file, the attribute and the kind of each."""
        return [(k.split(":")[0], k.split(":")[-1], kind) for k, kind in self.fields.items()]


def find_tag(value: Any) -> str | None:
    return _TAGS.get(f"{type(value).__module__}.{type(value).__qualname__}")


def part(role: str) -> Kind:
    def accepts(value: Any, _: Any) -> bool:
        return (tag := find_tag(value)) is not None and PARTS[tag].role == role

    return Kind(f"a part in the role of {role}", accepts)


def _floats(*shape: str | int) -> Kind:
    return array("f", *shape)


_VERSION = one_of(*range(1, FINGERPRINT_VERSION + 1))
_MATRIX = {
    "n_atoms_max": WHOLE,
    "permutation": TEXT,
    "sigma": optional(NUMBER),
    "seed": optional(WHOLE),
    "sparse": FLAG,
}
_CELL_MATRIX = _MATRIX | {"primitive": FLAG}
_OUTPUTS = {"n_classes": WHOLE, "mean:mean_": _floats("outputs"), "scale:scale_": NUMBER}
_NETWORKS = list_of(Kind("the weights of whole networks", lambda value, _: are_whole(value)))
_ANY_NETWORK = Kind(
    "a network", lambda value, _: find_tag(value) in ("site-network", "element-network")
)
_CLASSES = {"classes:classes_": array("biuf", "outputs")}
_TREES = {
    "min_samples_leaf": WHOLE,
    "max_depth": optional(WHOLE),
    "n_features_in:n_features_in_": WHOLE,
    "centre:centre_": NUMBER,
    "tree_starts:tree_starts_": array("i", "trees + 1"),
    "tree_columns:tree_columns_": array("i", "nodes"),
    "tree_thresholds:tree_thresholds_": _floats("nodes"),
    "tree_children:tree_children_": array("i", "nodes"),
    "tree_values:tree_values_": _floats("nodes", "outputs"),
    "tree_weights:tree_weights_": _floats("nodes"),
}
_FOREST = _TREES | {
    "n_trees": WHOLE,
    "max_features": NUMBER,
    "splitter": TEXT,
    "bootstrap": FLAG,
    "oob": FLAG,
    "seed": WHOLE,
    "oob_prediction:oob_prediction_": ANYTHING,
}
_RELEVANCE = _OUTPUTS | {
    "families": ANYTHING,
    "roughness": NUMBER,
    "seed": WHOLE,
    "relevance:relevance_": _floats("columns"),
    "noise:noise_": NUMBER,
    "spacing:spacing_": NUMBER,
    "centre:centre_": _floats("columns"),
    "scales:scales_": _floats("columns"),
    "rows:rows_": _floats("rows", "columns"),
    "dual:dual_": _floats("rows", "outputs"),
}
_ELEMENT_TREES = _TREES | {"n_splits": optional(WHOLE), "elements:elements_": array("i", "trees")}
_NEIGHBOURS = {
    "metric": TEXT,
    "k": either(TEXT, WHOLE),
    "weighting": TEXT,
    "chosen_metric:metric_": one_of(*METRICS),
    "chosen_k:k_": WHOLE,
    "chosen_weighting:weighting_": one_of("distance", "uniform"),
    "n_features_in:n_features_in_": WHOLE,
    "rows:rows_": array("f", "rows", "columns", sparse=True),
    "targets:targets_": array("if", "rows"),
    "weights:weights_": _floats("rows"),
    "resolution:resolution_": NUMBER,
}

_MODEL_PARTS = {
    "model": Part(
        "model",
        "learning.model.model.Model",
        {
            "name": TEXT,
            "recipe": TEXT,
            "scores": Kind(
                "scores with mae or accuracy",
                lambda value, _: isinstance(value, dict) and bool({"mae", "accuracy"} & set(value)),
            ),
            "target": part("target"),
            "featurizer": part("featurizer"),
            "ensemble": part("ensemble"),
            "domain": part("domain"),
            "examples": optional(part("examples")),
        },
    ),
    "model-set": Part(
        "model set",
        "learning.model.model_set.ModelSet",
        {
            "models": Kind(
                "a list of several models",
                lambda value, sizes: (
                    list_of(part("model")).accepts(value, sizes) and len(value) > 1
                ),
            )
        },
    ),
    "input": Part(
        "input",
        "learning.data.inputs.Input",
        {"name": TEXT, "unit": TEXT, "categories": list_of(TEXT), "limits": list_of(NUMBER, 2)}
        | dict.fromkeys(("median", "knee", "spread"), NUMBER),
    ),
    "target": Part(
        "target",
        "learning.data.targets.Target",
        {
            "name": TEXT,
            "per_site": FLAG,
            "classes": list_of(TEXT),
            "elements": list_of(WHOLE),
            "absolute": FLAG,
            "unit": TEXT,
        },
    ),
    "examples": Part(
        "examples",
        "learning.model.examples.Examples",
        {
            "names": mapping_of(array("Oif", "rows"), "id", "formula"),
            "y": _floats("rows"),
            "coordinates": _floats("rows", "axes"),
            "geometries": optional(part("geometries")),
        },
    ),
    "geometries": Part(
        "geometries",
        "learning.model.examples.Geometries",
        {
            "sizes": array("i", "structures"),
            "species": array("u", "sites", "slots"),
            "occupancies": _floats("sites", "slots"),
            "positions": _floats("sites", 3),
            "cells": _floats("structures", 3, 3),
            "pbc": array("b", "structures", 3),
            "owners": array("i", "rows"),
        },
    ),
    "domain": Part(
        "domain",
        "learning.model.domain.Domain",
        {
            "elements": list_of(WHOLE),
            "unlabelled_elements": list_of(WHOLE),
            "has_crystals": FLAG,
            "has_molecules": FLAG,
            "has_disorder": FLAG,
            "averages_disorder": FLAG,
            "space": part("space"),
            "volumes": optional(part("volumes")),
            "compounds": optional(array("u", "compounds")),
            "measured": optional(part("measured")),
        },
    ),
    "measured-ranges": Part(
        "measured",
        "learning.model.measured.Measured",
        {"keys": array("u", "rows"), "ranges": _floats("rows", 2), "are_labels": FLAG},
    ),
    "expected-volumes": Part(
        "volumes",
        "learning.model.volumes.Volumes",
        {"weights": _floats("columns"), "offset": NUMBER, "limits": list_of(NUMBER, 2)},
    ),
    "space": Part(
        "space",
        "learning.model.space.Space",
        {
            "columns": array("i", "columns"),
            "centre": _floats("columns"),
            "scales": _floats("columns"),
            "axes": _floats("columns", "axes"),
            "clusters": _floats("clusters", "axes"),
            "radius": NUMBER,
        },
    ),
    "ensemble": Part(
        "ensemble",
        "learning.ensemble.ensemble.Ensemble",
        {
            "members": list_of(part("estimator"), "members"),
            "weights": _floats("members"),
            "n_classes": WHOLE,
            "transform": part("transform"),
            "limits": list_of(NUMBER, 2),
            "floor": NUMBER,
            "typical": NUMBER,
            "widths": optional(part("widths")),
            "sharpness": NUMBER,
            "least_width": NUMBER,
            "refinement": optional(part("refinement")),
        },
    ),
    "refinement": Part(
        "refinement",
        "learning.ensemble.ensemble.Refinement",
        {
            "featurizer": part("featurizer"),
            "ensemble": part("ensemble"),
            "share": NUMBER,
            "stretch": NUMBER,
        },
    ),
    "target-transform": Part(
        "transform",
        "learning.ensemble.transform.TargetTransform",
        {
            "size": one_of("none", "cell", "formula unit"),
            "curve": one_of("identity", "sqrt", "log", "asinh"),
            "centre": NUMBER,
            "spread": NUMBER,
        },
    ),
    "interval-widths": Part(
        "widths",
        "learning.ensemble.calibration.IntervalWidths",
        dict.fromkeys(("floors", "centres", "powers"), _floats("measures"))
        | dict.fromkeys(("knots", "log_widths"), _floats("knots")),
    ),
    "table-featurizer": Part(
        "featurizer",
        "learning.data.featurizers.TableFeaturizer",
        {"descriptors": list_of(part("descriptor")), "with_centre": FLAG},
    ),
    "composition-featurizer": Part(
        "featurizer", "learning.data.featurizers.CompositionFeaturizer", {}
    ),
    "input-featurizer": Part(
        "featurizer",
        "learning.data.featurizers.InputFeaturizer",
        {"base": part("featurizer"), "inputs": list_of(part("input"))},
    ),
    "graph-featurizer": Part(
        "featurizer",
        "learning.data.featurizers.GraphFeaturizer",
        {
            "per_site": FLAG,
            "with_size": FLAG,
            "soap": optional(part("descriptor")),
            "version": _VERSION,
        },
    ),
}

_DESCRIPTORS = {
    "orbital-field-matrix": (
        "voronoi.orbital_field.OrbitalFieldMatrix",
        {"distance": TEXT, "periods": FLAG, "pooling": TEXT, "sparse": FLAG},
    ),
    "voronoi-fingerprint": (
        "fingerprint.transformer.VoronoiFingerprint",
        {"pooling": TEXT, "version": _VERSION},
    ),
    "composition-fingerprint": ("composition.transformer.CompositionFingerprint", {}),
    "soap": (
        "soap.transformer.SOAP",
        {
            "r_cut": NUMBER,
            "n_max": WHOLE,
            "l_max": WHOLE,
            "sigma": NUMBER,
            "species": optional(list_of(TEXT)),
            "weighting": optional(MAPPING),
            "compression": either(TEXT, MAPPING),
            "centres": ANYTHING,
            "pooling": TEXT,
            "sparse": FLAG,
            "dtype": TEXT,
        },
    ),
    "sublattice-overlaps": ("soap.sublattice.SublatticeOverlaps", {"centre": TEXT}),
    "coulomb-matrix": ("matrices.coulomb.CoulombMatrix", _CELL_MATRIX),
    "local-coulomb-matrix": (
        "voronoi.local_coulomb.LocalCoulombMatrix",
        _MATRIX | {"pooling": TEXT},
    ),
    "sine-matrix": ("matrices.sine.SineMatrix", _CELL_MATRIX),
    "ewald-matrix": (
        "matrices.ewald.EwaldMatrix",
        _CELL_MATRIX | {"accuracy": NUMBER, "a": optional(NUMBER)},
    ),
}

_ESTIMATORS = {
    "kernel-ridge": (
        "kernels.ridge.KernelRidge",
        _OUTPUTS
        | {
            "kernel": TEXT,
            "chosen_kernel:kernel_": one_of("laplacian", "gaussian"),
            "gamma:gamma_": NUMBER,
            "alpha:alpha_": NUMBER,
            "rows:rows_": array("f", "rows", "columns", sparse=True),
            "dual:dual_": _floats("rows", "outputs"),
        },
    ),
    "relevance-kernel": ("kernels.relevance.RelevanceKernel", _RELEVANCE),
    "informed-kernel": (
        "kernels.informed.InformedKernel",
        _RELEVANCE | {"network:network_": _ANY_NETWORK},
    ),
    "neighbours-regressor": ("nearest.NeighboursRegressor", _NEIGHBOURS),
    "neighbours-classifier": ("nearest.NeighboursClassifier", _NEIGHBOURS | _CLASSES),
    "forest-regressor": ("trees.forest.ForestRegressor", _FOREST),
    "trimmed-forest": ("trees.forest.TrimmedForest", _FOREST),
    "forest-classifier": ("trees.forest.ForestClassifier", _FOREST | _CLASSES),
    "element-trees-regressor": ("trees.element_trees.ElementTrees", _ELEMENT_TREES),
    "element-trees-classifier": (
        "trees.element_trees.ElementTreesClassifier",
        _ELEMENT_TREES | _CLASSES,
    ),
    "site-network": (
        "network.site_network.SiteNetwork",
        dict.fromkeys(("n_networks", "width", "depth", "epochs", "n_classes", "seed"), WHOLE)
        | {
            "pretrained": FLAG,
            "n_inputs": WHOLE,
            "mean:mean_": optional(_floats(1)),
            "scale:scale_": optional(NUMBER),
            "centre:centre_": _floats("columns"),
            "scales:scales_": _floats("columns"),
            "known_elements:known_elements_": array("b", "elements"),
            "networks:networks_": _NETWORKS,
        },
    ),
    "element-network": (
        "network.element_network.ElementNetwork",
        _OUTPUTS
        | {"epochs": WHOLE, "pretrained": FLAG, "seed": WHOLE, "networks:networks_": _NETWORKS},
    ),
    "network-bag": (
        "network.site_network.Bag",
        {
            "networks": list_of(part("estimator"), "networks"),
            "votes": optional(list_of(NUMBER, "networks")),
        },
    ),
}

PARTS: dict[str, Part] = {}
_TAGS: dict[str, str] = {}


def register(parts: dict[str, Part]) -> None:
    """Let model files hold these parts, by tag. `properties` adds those of the bundled models."""
    PARTS.update(parts)
    _TAGS.update({f"orbifield.{each.home}": tag for tag, each in parts.items()})


def model_part(home: str, **fields: Kind) -> Part:
    """Of a subclass of `Model`, with the fields that it adds or narrows."""
    return Part("model", home, _MODEL_PARTS["model"].fields | fields)


register(_MODEL_PARTS)
register({tag: Part("descriptor", f"descriptors.{h}", f) for tag, (h, f) in _DESCRIPTORS.items()})
register({tag: Part("estimator", f"estimators.{h}", f) for tag, (h, f) in _ESTIMATORS.items()})
