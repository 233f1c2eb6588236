"""A model's columns, gathered into groups with physical names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from orbifield.explain.orbitals import ABSENT_PAIRS, commonness, slots_of
from orbifield.learning.data.featurizers import Featurizer, reads_formulas, split_inputs
from orbifield.learning.data.targets import Target
from orbifield.structures.elements import LAST_DESCRIBED, SYMBOLS

Label = tuple[str, str]  # a column's group, and the one that it joins where that is all zeros


class Groups(NamedTuple):
    names: list[str]
    codes: np.ndarray  # each column's group
    if_absent: list[str]

    @classmethod
    def of(cls, labels: Sequence[Label]) -> "Groups":
        numbers: dict[Label, int] = {}
        codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
        return cls([name for name, _ in numbers], codes, [other for _, other in numbers])

    @property
    def is_fixed(self) -> bool:
        """Whether every row has these very groups."""
        return self.names == self.if_absent

    def merge_equal_pairs(self, marks: np.ndarray) -> "Groups":
        """Merge the orbital pairs whose columns are equal, and so cannot be told apart.

        `marks` are from `mark_columns`. A merged group has the name of its rarest pair.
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
    base, inputs = split_inputs(featurizer)
    last = [(each.name, each.name) for each in inputs for _ in range(each.width)]
    if reads_formulas(base):  # its groups are the elements, which no column holds alone
        return Groups.of([(symbol, symbol) for symbol in SYMBOLS[1 : LAST_DESCRIBED + 1]] + last)
    if base.names_groups:
        return Groups.of([(column.group, column.group) for column in base.columns()] + last)
    from orbifield.explain.attribution.table_groups import label_table  # which imports scikit-learn

    return Groups.of(label_table(base, target, seen, here) + last)
