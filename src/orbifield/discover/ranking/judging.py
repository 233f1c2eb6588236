"""What a screen does to one chunk: predict, apply the requirements, and keep the contenders."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orbifield._progress import tracking
from orbifield.discover.ranking.criteria import Criteria, Requirement
from orbifield.discover.ranking.pool import Judged
from orbifield.discover.ranking.quantities import ORIGIN_KEYS, Quantity
from orbifield.discover.ranking.uncertainty import (
    Mark,
    chance_of,
    merit_of,
    read_marks,
    shortfall_of,
)
from orbifield.errors import Failure, OrbifieldError
from orbifield.learning.data.featurizers import reads_formulas, split_inputs
from orbifield.learning.model.predicting import predict_together
from orbifield.learning.notes import Columns
from orbifield.learning.stability.models import RelaxedModel
from orbifield.structures import Structures
from orbifield.structures.batch import is_known
from orbifield.structures.composition import name_rows

UNSHOWN = ("id", "formula", "quantity", "confidence", "next_best")
N_MISSES, MISSES_DEPTH = 10, 40


class Verdict(NamedTuple):
    """Of a chunk. `cut_at` is the step of the funnel that cuts each row, or their number."""

    passed: Judged  # the contenders among them
    worst: np.ndarray  # each aim's least merit among all that passed
    misses: Judged | None  # if nothing passed
    overview: Columns  # of every row: names, origins and values
    cut_at: np.ndarray
    counts: dict[str, int]
    failures: list[Failure]


@dataclass
class Judge:
    """With `shortcut`, a row that a requirement cuts is spared the models of later stages.

    With `mean_field`, the bond networks judge disordered crystals roughly, and `counts` says how
    many there were.
    """

    criteria: Criteria
    depth: int
    explore: bool = False
    shortcut: bool = True
    n_jobs: int | None = None
    mean_field: bool = False

    def __post_init__(self) -> None:
        for quantity in self.measured:
            if quantity.model.domain.compounds is None:
                raise OrbifieldError(
                    f"{quantity.name} keeps no examples, so it cannot tell what is measured: "
                    "train it with them to explore"
                )

    @cached_property
    def stages(self) -> list[list[Quantity]]:
        """Models that share a description run together. Cheap ones that can cut come first."""
        by_kind: dict[type, list[Quantity]] = {}
        for quantity in self.criteria.quantities:
            kind = type(split_inputs(quantity.model.featurizer)[0])
            by_kind.setdefault(RelaxedModel if _reads_bonds(quantity) else kind, []).append(
                quantity
            )
        required = {each.quantity for each in self.criteria.requirements}
        return sorted(
            by_kind.values(),
            key=lambda own: (required.isdisjoint(own), not reads_formulas(own[0].model.featurizer)),
        )

    @cached_property
    def requirements(self) -> list[Requirement]:
        """In the order in which they cut."""
        order = [quantity for stage in self.stages for quantity in stage]
        return sorted(self.criteria.requirements, key=lambda each: order.index(each.quantity))

    @property
    def never_spared(self) -> list[Quantity]:
        """Those that are predicted for every usable candidate, unless it is measured."""
        spares = self.shortcut and self.requirements
        return self.stages[0] if spares else self.criteria.quantities

    @cached_property
    def measured(self) -> list[Quantity]:
        """Those whose training compounds need no measuring: the user's own, and aims before all."""
        aims, quantities = [aim.quantity for aim in self.criteria.aims], self.criteria.quantities
        own = [[each for each in some if not each.model.name] for some in (aims, quantities)]
        return (own[0] or own[1] or aims or quantities) if self.explore else []

    @property
    def steps(self) -> list[str]:
        """Of the funnel: what a row must be to go on."""
        return [
            *["not yet measured"] * self.explore,
            *map(str, self.requirements),
            *["an answer for each aim"] * bool(self.criteria.aims),
        ]

    def __call__(self, structures: Structures) -> Verdict:
        structures = self.criteria.at_inputs(structures)
        with tracking(None):
            columns, cut_at, is_usable, failures = self.predict(structures)
        passed = self._judge_passed(*_take(structures, columns, cut_at == len(self.steps)))
        misses = None
        if self.requirements and not len(passed):
            missed = _take(structures, columns, is_usable & (cut_at >= self.explore))
            misses = self._judge_misses(*missed).contenders(MISSES_DEPTH)
        counts = {"wild": int(np.count_nonzero(passed.tiers))}
        if self.mean_field and any(map(_reads_bonds, self.criteria.quantities)):
            counts["rough"] = int(np.count_nonzero(structures.is_disordered & is_usable))
        for step, requirement in enumerate(self.requirements, self.explore):
            is_blank = ~is_known(columns[requirement.quantity.name])
            counts[str(requirement)] = int(
                np.count_nonzero(is_blank & is_usable & (cut_at == step))
            )
        shown = {"id", "formula", *ORIGIN_KEYS, *(aim.column for aim in self.criteria.aims)}
        shown |= {each.quantity.name for each in self.requirements}
        overview = {key: values for key, values in columns.items() if key in shown}
        overview["chance"] = self._chances(columns, self._marks(columns))
        worst = passed.merits.min(axis=0, initial=np.inf)
        return Verdict(
            passed.contenders(self.depth), worst, misses, overview, cut_at, counts, failures
        )

    def predict(
        self, structures: Structures
    ) -> tuple[Columns, np.ndarray, np.ndarray, list[Failure]]:
        """The table, the step that cuts each row, which rows can be used, and why others cannot."""
        n, n_steps = len(structures), len(self.steps)
        columns = name_rows(structures, None)
        columns |= {
            key: _as_text(structures.info[key]) for key in ORIGIN_KEYS if key in structures.info
        }
        cut_at, causes, step = np.full(n, n_steps), dict[int, str](), int(self.explore)
        is_usable = np.ones(n, bool)
        if self.explore:
            cut_at[self._is_measured(structures)] = 0
        for stage in self.stages:
            is_open = cut_at == n_steps
            rows = np.flatnonzero(is_usable & (is_open | (not self.shortcut)))
            chunk = structures if len(rows) == n else structures[rows]
            models, is_rough = (
                [each.model for each in stage],
                self.mean_field and _reads_bonds(stage[0]),
            )
            tables, failures = predict_together(models, chunk, self.n_jobs, is_rough)
            for failure in failures:
                if is_open[row := int(rows[failure.index])]:  # the same with or without shortcut
                    causes[row], is_usable[row] = failure.cause, False
            for quantity, table in zip(stage, tables, strict=True):
                for key, values in table.items():
                    if key not in UNSHOWN:
                        columns[quantity.column(key)] = _spread(values, rows, n, key == "note")
            for requirement in (each for each in self.requirements if each.quantity in stage):
                is_cut = ~requirement.is_met(columns[requirement.quantity.name])
                cut_at[is_cut & (cut_at == n_steps)], step = step, step + 1
        for aim in self.criteria.aims:
            cut_at[np.isnan(columns[aim.column]) & (cut_at == n_steps)] = step
        return columns, cut_at, is_usable, structures.failures(causes)

    def in_full(self, judged: Judged) -> Judged:
        """The same rows, with the predictions that they were spared."""
        return replace(judged, columns=replace(self, shortcut=False).predict(judged.structures)[0])

    def _is_measured(self, structures: Structures) -> np.ndarray:
        is_measured = np.ones(len(structures), bool)
        for quantity in self.measured:
            is_measured[list(quantity.model.find_failures(structures))] = False
            is_measured[is_measured] = quantity.model.domain.has_seen(structures[is_measured])
        return is_measured

    def _marks(self, columns: Columns) -> dict[Quantity, np.ndarray]:
        return {each: read_marks(columns[each.column("note")]) for each in self.criteria.quantities}

    def _chances(self, columns: Columns, marks: dict[Quantity, np.ndarray]) -> np.ndarray:
        """Of meeting every requirement, if the models' errors are independent."""
        each = [chance_of(one, columns, marks[one.quantity]) for one in self.requirements]
        return np.prod([np.ones(len(columns["id"])), *each], axis=0)

    def _judge_passed(self, structures: Structures, columns: Columns) -> Judged:
        marks = self._marks(columns)
        chances, aims = self._chances(columns, marks), self.criteria.aims
        merits = [merit_of(aim, columns, marks[aim.quantity], self.explore) for aim in aims]
        tiers = self._tiers(marks, self.criteria.quantities)
        return Judged.of(structures, columns, tiers, np.column_stack(merits or [chances]), chances)

    def _judge_misses(self, structures: Structures, columns: Columns) -> Judged:
        """Those with an answer for each requirement."""
        marks = self._marks(columns)
        nearness = -np.sum([shortfall_of(each, columns) for each in self.requirements], axis=0)
        tiers = self._tiers(marks, [each.quantity for each in self.requirements])
        chances = self._chances(columns, marks)
        judged = Judged.of(structures, columns, tiers, nearness[:, None], chances)
        return judged[~np.isnan(nearness)]

    def _tiers(self, marks: dict[Quantity, np.ndarray], quantities: list[Quantity]) -> np.ndarray:
        """To explore is to leave the user's training data, so its marks hold nothing back."""
        is_wild = [(marks[each] == Mark.WILD) & (each not in self.measured) for each in quantities]
        return np.any(is_wild, axis=0).astype(np.int64)


def _reads_bonds(quantity: Quantity) -> bool:
    return isinstance(quantity.model, RelaxedModel)


def _take(structures: Structures, columns: Columns, rows: np.ndarray) -> tuple[Structures, Columns]:
    return structures[rows], {key: values[rows] for key, values in columns.items()}


def _spread(values: np.ndarray, rows: np.ndarray, n: int, is_note: bool) -> np.ndarray:
    """A column of all `n` rows, blank outside `rows`."""
    column = (
        np.full(n, "", object)
        if is_note
        else np.full(n, np.nan if values.dtype.kind == "f" else None)
    )
    column[rows] = values
    return column


def _as_text(values: np.ndarray) -> np.ndarray:
    """An id such as 17 is read as a number in some chunks."""
    if values.dtype == object:
        return values
    return np.array([None if x != x else f"{x:.15g}" for x in values.tolist()], object)
