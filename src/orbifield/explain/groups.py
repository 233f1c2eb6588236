"""A model's columns, gathered into groups with physical names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from orbifield.descriptors.fingerprint import VoronoiFingerprint
from orbifield.descriptors.local_coulomb import LocalCoulombMatrix
from orbifield.descriptors.orbital_field import OrbitalFieldMatrix
from orbifield.descriptors.pair_matrix import PairMatrix
from orbifield.descriptors.site_features import site_columns
from orbifield.descriptors.soap import SOAP
from orbifield.descriptors.structure_features import structure_columns
from orbifield.descriptors.sublattice import SublatticeOverlaps
from orbifield.errors import OrbifieldError
from orbifield.explain.orbitals import (
    commonness,
    holders,
    holders_in_brief,
    name_like_slots,
    slots_of,
)
from orbifield.learning.features import Featurizer, GraphFeaturizer
from orbifield.learning.targets import Target

# A column's group, and the group that it joins where all of that one's columns are zero
Label = tuple[str, str]

ABSENT_PAIRS, ABSENT_ELEMENTS = "orbital pairs that it lacks", "elements that it lacks"
_CELL = {
    "space_group": "space group",
    "atoms": "atoms in the primitive cell",
    "volume": "volume of the primitive cell",
    "density": "density",
}


class Groups(NamedTuple):
    names: list[str]
    codes: np.ndarray  # each column's group
    if_absent: list[str]

    @classmethod
    def of(cls, labels: Sequence[Label]) -> "Groups":
        numbers: dict[Label, int] = {}
        codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
        return cls([name for name, _ in numbers], codes, [other for _, other in numbers])

    def merge_equal_pairs(self, marks: np.ndarray) -> "Groups":
        """Orbital pairs whose columns have the same `marks` become one, named by the rarest pair.

        Marks that are not zero stand for a column's values, which no model can then tell apart.
        """
        first = np.unique(self.codes, return_index=True)[1]
        pairs = [
            group
            for group in np.flatnonzero(marks[first]).tolist()
            if self.if_absent[group] == ABSENT_PAIRS
        ]
        pairs.sort(key=lambda group: [*map(commonness, slots_of(self.names[group].split(":")[0]))])
        leaders: dict[str, int] = {}
        labels = list(zip(self.names, self.if_absent, strict=True))
        for group in pairs:
            labels[group] = labels[leaders.setdefault(f"{marks[first[group]]:.10g}", group)]
        return self._relabel(labels)

    def gather_absent(self, row: np.ndarray) -> "Groups":
        """The groups for one row: the hundreds of things that it lacks become one."""
        has = np.bincount(self.codes, row != 0) > 0
        names = np.where(has, self.names, self.if_absent).tolist()
        return self._relabel([(name, name) for name in names])

    def _relabel(self, labels: Sequence[Label]) -> "Groups":
        merged = Groups.of(labels)
        return merged._replace(codes=merged.codes[self.codes])


def mark_columns(table: Any) -> np.ndarray:
    """A number for each column, the same for equal columns: a random mixture of its values."""
    return table.T @ np.random.default_rng(0).uniform(1, 2, table.shape[0])


def group_columns(
    featurizer: Featurizer, target: Target, seen: Sequence[int], here: Sequence[int] = ()
) -> Groups:
    """`seen` are the training set's elements, and `here` those of the structure in question."""
    if isinstance(featurizer, GraphFeaturizer):
        return Groups.of([(column.group, column.group) for column in featurizer.columns()])
    labels = [("the site's element",) * 2] if featurizer.with_centre else []
    for descriptor in featurizer.descriptors:
        labels += (
            _orbital_pairs(descriptor, target, sorted({*seen, *here}), here)
            if isinstance(descriptor, OrbitalFieldMatrix)
            else _label_columns(descriptor)
        )
    return Groups.of(labels)


def _orbital_pairs(
    ofm: OrbitalFieldMatrix, target: Target, elements: list[int], here: Sequence[int]
) -> list[Label]:
    words = {
        slot: holders_in_brief(slot, here if holders(slot, here) else elements)
        for slot in ofm.slots
    }

    def label(centre: str, neighbour: str) -> Label:
        middle = "this site" if target.per_site and here else words[centre]
        return (
            f"({centre},{neighbour}): {words[neighbour]} around {middle}",
            ABSENT_PAIRS,
        )

    neighbours = name_like_slots(ofm.slots, elements)
    centres = name_like_slots(ofm.slots, [z for z in target.elements if z in elements] or elements)
    return [label(centre, neighbour) for centre in centres for neighbour in neighbours]


def _label_columns(descriptor: Any) -> list[Label]:
    names = descriptor.get_feature_names_out().tolist()
    if isinstance(descriptor, SOAP):
        return [(_soap_group(name), ABSENT_ELEMENTS) for name in names]
    if isinstance(descriptor, SublatticeOverlaps):
        return [_sublattice_label(name) for name in names]
    if isinstance(descriptor, VoronoiFingerprint):
        names = [c.group for c in (site_columns() if descriptor.per_site else structure_columns())]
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


def _sublattice_label(name: str) -> Label:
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
