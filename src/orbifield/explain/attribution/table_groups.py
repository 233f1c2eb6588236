"""The physical group of each column of the descriptors that are tables."""

from collections.abc import Sequence
from typing import Any

from orbifield.descriptors.composition.statistics import composition_columns
from orbifield.descriptors.composition.transformer import CompositionFingerprint
from orbifield.descriptors.fingerprint.transformer import VoronoiFingerprint
from orbifield.descriptors.matrices.pair_matrix import PairMatrix
from orbifield.descriptors.soap.sublattice import SublatticeOverlaps
from orbifield.descriptors.soap.transformer import SOAP
from orbifield.descriptors.voronoi.local_coulomb import LocalCoulombMatrix
from orbifield.descriptors.voronoi.orbital_field import OrbitalFieldMatrix
from orbifield.errors import OrbifieldError
from orbifield.explain.orbitals import ABSENT_PAIRS, holders, holders_in_brief, name_like_slots
from orbifield.learning.data.targets import Target
from orbifield.structures.elements import SPECIES

ABSENT_ELEMENTS = "elements that it lacks"
_CELL = {
    "space_group": "space group",
    "atoms": "atoms in the primitive cell",
    "volume": "volume of the primitive cell",
    "density": "density",
}


def label_table(
    featurizer: Any, target: Target, seen: Sequence[int], here: Sequence[int]
) -> list[tuple[str, str]]:
    labels = [("the site's element",) * 2] if featurizer.with_centre else []
    for descriptor in featurizer.descriptors:
        labels += (
            _orbital_pairs(descriptor, target, sorted({*seen, *here}), here)
            if isinstance(descriptor, OrbitalFieldMatrix)
            else _label_columns(descriptor)
        )
    return labels


def _orbital_pairs(
    ofm: OrbitalFieldMatrix, target: Target, elements: list[int], here: Sequence[int]
) -> list[tuple[str, str]]:
    words = {
        slot: holders_in_brief(slot, here if holders(slot, here) else elements)
        for slot in ofm.slots
    }

    def label(centre: str, neighbour: str) -> tuple[str, str]:
        middle = "this site" if target.per_site and here else words[centre]
        return (
            f"({centre},{neighbour}): {words[neighbour]} around {middle}",
            ABSENT_PAIRS,
        )

    neighbours = name_like_slots(ofm.slots, elements)
    centres = name_like_slots(ofm.slots, [z for z in target.elements if z in elements] or elements)
    return [label(centre, neighbour) for centre in centres for neighbour in neighbours]


def _label_columns(descriptor: Any) -> list[tuple[str, str]]:
    names = descriptor.get_feature_names_out().tolist()
    if isinstance(descriptor, SOAP):
        return [(_soap_group(name), ABSENT_ELEMENTS) for name in names]
    if isinstance(descriptor, SublatticeOverlaps):
        return [_sublattice_label(name) for name in names]
    if isinstance(descriptor, CompositionFingerprint):
        return [
            (c.group, ABSENT_ELEMENTS if c.topic in SPECIES else c.group)
            for c in composition_columns()
        ]
    if isinstance(descriptor, VoronoiFingerprint):
        names = [column.group for column in descriptor.columns()]
    elif isinstance(descriptor, PairMatrix):
        if descriptor.permutation == "eigenspectrum":
            raise OrbifieldError(
                "this model reads the eigenvalues of a matrix, each of which mixes all atoms, so "
                "it has no physical explanation: train with auto or an ofm recipe"
            )
        names = [_matrix_group(name, isinstance(descriptor, LocalCoulombMatrix)) for name in names]
    return [(name, name) for name in names]


def _soap_group(name: str) -> str:
    first, second, degree = name.removeprefix("soap(").split(",")[:3]
    if degree == "l=0":
        return f"distances to {first}" + ("" if second in (first, "all") else f" and {second}")
    return f"angles between {first} and {second} neighbours"


def _sublattice_label(name: str) -> tuple[str, str]:
    if name in _CELL:
        return _CELL[name], _CELL[name]
    kind, element = name.removesuffix(")").split("(")
    if kind == "fraction":
        return f"fraction of {element}", ABSENT_ELEMENTS
    return f"geometry of the sublattice around {element}", ABSENT_ELEMENTS


def _matrix_group(name: str, is_local: bool) -> str:
    first, second = name.removeprefix("M(").removesuffix(")").split(",")
    if not is_local:
        return "nuclear charges (diagonal)" if first == second else "pairs of nuclei (off-diagonal)"
    if first == second:
        return "the site's nuclear charge" if first == "1" else "the neighbours' nuclear charges"
    return "site–neighbour repulsion" if "1" in (first, second) else "neighbour–neighbour repulsion"
