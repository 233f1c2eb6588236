"""Plotly figures in one style. Each has a sentence on how to read it in `layout.meta`."""

from orbifield.report.figures.classes import accuracy_histogram, calibration, confidence, confusion
from orbifield.report.figures.errors import coverage, errors_by_element, errors_by_family, parity
from orbifield.report.figures.explained import bonds, contributions, importance, ofm_heat_map
from orbifield.report.figures.overview import data_map, learning_curve, ranking, recipes
from orbifield.report.figures.reasons import bond_ranking, curve, orbital_map, what_if
from orbifield.report.figures.sites import structure
from orbifield.report.figures.theme import style
from orbifield.report.figures.trees import tree

__all__ = [
    "accuracy_histogram",
    "bond_ranking",
    "bonds",
    "calibration",
    "confidence",
    "confusion",
    "contributions",
    "coverage",
    "curve",
    "data_map",
    "errors_by_element",
    "errors_by_family",
    "importance",
    "learning_curve",
    "ofm_heat_map",
    "orbital_map",
    "parity",
    "ranking",
    "recipes",
    "structure",
    "style",
    "tree",
    "what_if",
]
