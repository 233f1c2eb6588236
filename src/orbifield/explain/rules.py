"""The element trees, read out as rules in a chemist's words."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from orbifield.errors import OrbifieldError
from orbifield.estimators.inputs import as_rows, as_training_set
from orbifield.estimators.trees.arrays import LEAF
from orbifield.estimators.trees.element_trees import (
    ElementTrees,
    ElementTreesClassifier,
    centre_elements,
)
from orbifield.explain.orbitals import holders_in_words, slots_of
from orbifield.structures.elements import LAST_DESCRIBED, SYMBOLS, parse_elements, valence

MOST_BANDS = 5
BULK = (0.02, 0.98)  # the quantiles that the bands span


@dataclass(frozen=True)
class Leaf:
    """The commonest band or class of the cases that end here, and how many are in it and not."""

    label: str
    band: tuple[float, float] | None  # None for a class; an outer band may be open (infinite)
    mean: float | None
    positive: int  # the paper's P
    negative: int  # the paper's N

    def __str__(self) -> str:
        mean = "" if self.mean is None else f"mean {float(f'{self.mean:.3g}'):g}; "
        return f"{self.label} ({mean}P {self.positive:,}, N {self.negative:,})"


@dataclass(frozen=True)
class Branch:
    """A split. The threshold is the roundest number that parts the cases as the tree does."""

    column: str
    threshold: float
    meaning: str  # what the column measures
    above: "Branch | Leaf"
    below: "Branch | Leaf"

    @property
    def rule(self) -> str:
        """What holds for the cases `above`."""
        return _rule(self.column, self.threshold, self.meaning, True)

    @property
    def opposite(self) -> str:
        """What holds for the cases `below`."""
        return _rule(self.column, self.threshold, self.meaning, False)


@dataclass(frozen=True)
class RuleTree:
    """The rules for the sites of one element, or for whole structures if `element` is empty.

    `explain_target` scores each tree on held-out structures. Where it fails, the root is a leaf,
    `doubt` says why, and `unconfirmed` holds the best splits, which are no findings.
    """

    element: str
    n_cases: int
    root: Branch | Leaf
    target: str = ""  # the name of what the rules are for, with its unit
    by_elements: bool = False  # whether they test fractions of elements, and not orbitals
    n_structures: int = 0  # that the cases come from; copies count once
    score: float | None = None  # held out: R², or the accuracy for classes
    guess: float | None = None  # the accuracy of always giving the commonest class
    doubt: str = ""
    unconfirmed: Branch | None = None

    @property
    def evidence(self) -> str:
        """What the tree rests on, and how it does on structures that it has not seen."""
        text = f"{self.n_cases:,} case{'s' * (self.n_cases != 1)}"
        if self.n_structures:
            text += (
                f" in {self.n_structures:,} distinct {'rows' if self.by_elements else 'structures'}"
            )
            text = text.removesuffix("s" * (self.n_structures == 1))
        if self.score is None:
            return text
        if self.guess is None:
            return f"{text}; held-out R² {self.score:z.2f}".replace(" -", " −")
        return f"{text}; held-out accuracy {self.score:.0%}, against {self.guess:.0%} by guessing"

    def __str__(self) -> str:
        whose = self.element or ("All rows" if self.by_elements else "All structures")
        title = f"{whose}: {self.evidence}"
        if isinstance(self.root, Branch):
            return "\n".join([title, *_draw(self.root, "")])
        lines = [title, f"└─ no clear rule → {self.root}", *[f"   {self.doubt}"] * bool(self.doubt)]
        return "\n".join(lines)


def tree_rules(
    trees: ElementTrees | ElementTreesClassifier,
    X: Any,
    y: Any,
    column_names: Sequence[str],
    elements_present: Iterable[str | int],
    unit: str = "",
    *,
    sample_weight: Any = None,
    class_names: Sequence[str] | None = None,
    target: str = "",
) -> list[RuleTree]:
    """The rules of each fitted tree that some row of `X` belongs to, with the rows as cases.

    `X` and `y` are as for `fit`. `column_names` are the matrix's, with or without one for the
    centre before them. `elements_present` are all the elements in the structures, by symbol or
    number; a rule names those that the cases at its branch can have as neighbours. `target` only
    labels the trees.

    An entry counts neighbours weighted by solid angle, and subshells are those of neutral atoms,
    so the rules speak of weighted coordination by elements, never of electrons or charges.
    """
    X, y, _, weights = as_training_set(X, y, None, sample_weight)
    if len(column_names) not in (X.shape[1] - 1, X.shape[1]):
        raise OrbifieldError(f"{len(column_names):,} names do not fit {X.shape[1]:,} columns")
    names = ["centre", *column_names][-X.shape[1] :]
    present = [number for number in parse_elements(elements_present) if number <= LAST_DESCRIBED]
    nodes, centres = trees.as_trees(), centre_elements(as_rows(X, trees.n_features_in_))
    X = scipy.sparse.csr_array(X)

    def read(node: int, rows: np.ndarray, edges: np.ndarray, is_site: bool) -> Branch | Leaf:
        if nodes.columns[node] == LEAF:
            if trees.classifies:
                return _class_leaf(y[rows], weights[rows], class_names)
            return _band_leaf(y[rows], weights[rows], edges, unit)
        cases, column, lower = X[rows], nodes.columns[node], node + nodes.children[node]
        values = cases[:, [column]].toarray()[:, 0]
        is_above = values.astype(np.float32) > nodes.thresholds[node]
        if is_above.all() or not is_above.any():  # on cases other than the training rows
            return read(lower + is_above[0], rows, edges, is_site)
        seen = {slot for used in np.unique(cases.indices) for slot in slots_of(names[used])[1:]}
        around = [number for number in present if seen.issuperset(valence(number))]
        return Branch(
            names[column],
            _roundest(
                float(nodes.thresholds[node]), values[~is_above].max(), values[is_above].min()
            ),
            _meaning(names[column], around, is_site),
            read(lower + 1, rows[is_above], edges, is_site),
            read(lower, rows[~is_above], edges, is_site),
        )

    rules, spread = [], float(np.ptp(np.quantile(y.astype(np.float64), BULK)))
    for element, root in zip(trees.elements_.tolist(), nodes.starts[:-1], strict=True):
        rows = np.flatnonzero(centres == element)
        if len(rows):
            top = read(root, rows, _band_edges(y[rows].astype(np.float64), spread), element > 0)
            symbol = SYMBOLS[element] if element else ""
            rules.append(RuleTree(symbol, round(weights[rows].sum()), top, target))
    return rules


def rules_met(
    trees: ElementTrees | ElementTreesClassifier,
    row: np.ndarray,
    names: Sequence[str],
    elements: list[int],
) -> list[str]:
    """The rules on one row's way down its tree. `names` has one for each column of the row."""
    nodes, met = trees.as_trees(), []
    node = nodes.starts[np.argmax(trees.elements_ == row[0])]  # the first tree serves the rest
    while (column := nodes.columns[node]) != LEAF:
        value, threshold = float(row[column]), float(nodes.thresholds[node])
        is_above = bool(np.float32(value) > threshold)
        sides = (-math.inf, value) if is_above else (value, math.inf)
        meaning = _meaning(names[column], elements, row[0] > 0)
        rule = _rule(names[column], _roundest(threshold, *sides), meaning, is_above)
        met.append(f"{rule} (here {value:.3g})")
        node += nodes.children[node] + is_above
    return met


def _rule(column: str, threshold: float, meaning: str, is_above: bool) -> str:
    sign, words = (">", "above") if is_above else ("≤", "at most")
    rule = f"{column} {sign} {threshold:g}"
    return rule if meaning == column else f"{rule}: {meaning} {words} {threshold:g}"


def _draw(branch: Branch, indent: str) -> Iterator[str]:
    for rule, child, fork, stem in (
        (branch.rule, branch.above, "├─ ", "│  "),
        (branch.opposite, branch.below, "└─ ", "   "),
    ):
        yield indent + fork + rule
        if isinstance(child, Leaf):
            yield f"{indent}{stem}→ {child}"
        else:
            yield from _draw(child, indent + stem)


def _meaning(name: str, around: list[int], is_site: bool) -> str:
    if not name.startswith("(") or len(slots := slots_of(name)) != 2:
        return name
    centres, neighbours = (holders_in_words(slot, around) for slot in slots)
    if is_site:
        return f"weighted coordination by {neighbours or 'all neighbours'}"
    if centres == neighbours and centres.startswith("all but"):
        return f"pooled coordination among {centres}"
    return f"pooled coordination of {centres or 'all atoms'} by {neighbours or 'all neighbours'}"


def _roundest(threshold: float, low: float, high: float) -> float:
    """`threshold` with the fewest digits, two or more, that stay between the two sides."""
    for digits in range(2, 8):
        rounded = float(f"{threshold:.{digits}g}")
        if low <= rounded < high:
            return rounded
    return threshold


def _band_edges(y: np.ndarray, overall_spread: float) -> np.ndarray:
    """Round edges of a few equal bands over the bulk of `y`; outliers make the outer ones open."""
    low, high = np.quantile(y, BULK)
    # An element whose values hardly vary still gets a band of readable width.
    span = max(high - low, 0.25 * overall_spread) or 1.0
    power = 10.0 ** math.floor(math.log10(span / MOST_BANDS))
    width = next(step * power for step in (1, 2, 5, 10) if step * power * MOST_BANDS >= span)
    first = math.floor(low / width)
    steps = np.arange(first, max(math.ceil(high / width), first + 1) + 1)
    edges = np.array([float(f"{edge:.12g}") for edge in steps * width])
    edges[0] = -np.inf if y.min() < edges[0] else edges[0]
    return edges if y.max() <= edges[-1] else np.append(edges, np.inf)


def _band_leaf(y: np.ndarray, weights: np.ndarray, edges: np.ndarray, unit: str) -> Leaf:
    counts = np.bincount(np.searchsorted(edges[1:-1], y, "right"), weights)
    low, high = edges[counts.argmax() :][:2].tolist()
    words = f"below {high:g}" if math.isinf(low) else f"{low:g} to {high:g}"
    label = f"{f'from {low:g}' if math.isinf(high) else words} {unit}".strip()
    mean = float(np.average(y, weights=weights))
    return Leaf(label, (low, high), mean, round(counts.max()), round(counts.sum() - counts.max()))


def _class_leaf(y: np.ndarray, weights: np.ndarray, names: Sequence[str] | None) -> Leaf:
    counts = np.bincount(y.astype(np.int64), weights)
    label = f"class {counts.argmax()}" if names is None else str(names[int(counts.argmax())])
    return Leaf(label, None, None, round(counts.max()), round(counts.sum() - counts.max()))
