"""Classes of chemistry, in which the networks err by different amounts."""

from functools import cache

import numpy as np

from orbifield.descriptors.fingerprint.bond_graph import BondGraph
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.types import Columns

CLASSES = ("intermetallic", "oxide", "3d_oxide", "halide", "hydride", "f_element")
FULL_SHARE = 0.05  # of the atoms; fewer count in part, so that a trace changes little

_HALOGENS = "F Cl Br I"
_FAMILIES = (
    f"H C N O P S Se Te {_HALOGENS}",
    "O",
    "Ti V Cr Mn Fe Co Ni Cu",
    _HALOGENS,
    "H",
    "Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Pa U Np Pu",
)


def classify(graph: BondGraph) -> Columns:
    """For each of `CLASSES`, how far each crystal belongs to it, from 0 to 1."""
    shares = np.add.reduceat(_members()[graph.numbers] * graph.shares[:, None], graph.offsets[:-1])
    nonmetal, oxygen, metal_3d, *others = np.minimum(shares.T / FULL_SHARE, 1)
    return dict(zip(CLASSES, (1 - nonmetal, oxygen, oxygen * metal_3d, *others), strict=True))


@cache
def _members() -> np.ndarray:
    return 1.0 * np.column_stack([np.isin(SYMBOLS, family.split()) for family in _FAMILIES])
