"""What a screen does to one chunk: predict, apply the requirements, and keep the contenders."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orbifield._progress import tracking
from orbifield.discover.ranking.criteria import Criteria, Requirement
from orbifield.discover.ranking.facts import Fact
from orbifield.discover.ranking.pool import Judged
from orbifield.discover.ranking.quantities import ORIGIN_KEYS, Answers, Quantity
from orbifield.discover.ranking.uncertainty import chance_of_all, merit_of, shortfall_of
from orbifield.errors import Failure, OrbifieldError
from orbifield.learning.data.featurizers import Cache, reads_formulas, split_inputs
from orbifield.learning.flags import Level
from orbifield.learning.model.model import Model
from orbifield.learning.model.predicting import predict_together
from orbifield.learning.model.predictor import find_refusals
from orbifield.structures import Structures
from orbifield.structures.composition import name_rows
from orbifield.structures.types import Columns

N_MISSES, MISSES_DEPTH = 10, 40
UNUSABLE = -1  # in place of the step that cuts a row


class Verdict(NamedTuple):
    """Of a chunk. A candidate has a row for each combination of inputs, and counts by its best."""

    passed: Judged  # the contenders among the rows that passed
    worst: np.ndarray  # each aim's least merit among all of those
    misses: Judged | None  # if nothing passed
    overview: Columns  # of every usable row: names, origins, values, and whether it `passed`
    cut_at: np.ndarray  # for each candidate the step that cuts it, or the number of steps
    is_blank: np.ndarray  # whether that is because a model has no answer
    n_far: int  # candidates that pass, but are far from the training data
    failures: list[Failure]


@dataclass
class Judge:
    """With `shortcut`, a row that a requirement cuts skips the models of later stages."""

    criteria: Criteria
    depth: int
    explore: bool = False
    shortcut: bool = True
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        for name, model in self.measured.items():
            if model.domain.compounds is None:
                raise OrbifieldError(
                    f"{name} was trained with --no-examples, so it cannot tell what is measured: "
                    "train it without that to explore"
                )

    @cached_property
    def stages(self) -> list[list[Quantity]]:
        """Models that share a description run together. Cheap ones that can cut come first."""
        by_kind: dict[tuple[int, type], list[Quantity]] = {}
        for each in self.criteria.quantities:
            by_kind.setdefault(_cost_and_kind(each), []).append(each)
        required = {each.quantity for each in self.criteria.requirements}
        order = sorted(by_kind, key=lambda kind: (required.isdisjoint(by_kind[kind]), kind[0]))
        return [by_kind[kind] for kind in order]

    @cached_property
    def requirements(self) -> list[Requirement]:
        """In the order in which they cut."""
        order = [quantity for stage in self.stages for quantity in stage]
        return sorted(self.criteria.requirements, key=lambda each: order.index(each.quantity))

    @property
    def always_predicted(self) -> list[Quantity]:
        """Those that no shortcut leaves blank."""
        can_skip = self.shortcut and self.requirements
        return self.stages[0] if can_skip else self.criteria.quantities

    @cached_property
    def measured(self) -> dict[str, Model]:
        """To explore, a compound is left out if all of these models were trained on it.

        They are the user's own models if there are any, and of those the aims if there are any.
        """
        models = self.criteria.models if self.explore else {}
        aimed = {aim.quantity.name for aim in self.criteria.aims} & models.keys()
        own = {name for name, model in models.items() if not model.name}
        if self.explore and not models:
            raise OrbifieldError("to explore, a screen needs a model")
        return {
            name: models[name] for name in models if name in (own & aimed or own or aimed or models)
        }

    @cached_property
    def steps(self) -> list[str | Requirement]:
        """Of the funnel: what a row must be to go on."""
        last = ["an answer for each aim"] * bool(self.criteria.aims)
        return [*["not yet measured"] * self.explore, *self.requirements, *last]

    def __call__(self, candidates: Structures) -> Verdict:
        rows, origins = self.criteria.at_inputs(candidates)
        with tracking(None):
            answers, cut_at, causes = self._predict(rows)
        has_passed, is_usable = cut_at == len(self.steps), cut_at != UNUSABLE
        everything = Judged.of(rows, answers, chance_of_all(self.requirements, answers))
        passed = self._rank_passed(everything[has_passed])
        misses = None
        if self.requirements and not len(passed):
            is_miss = cut_at >= self.explore
            misses = self._rank_misses(everything[is_miss], cut_at[is_miss])
        is_blank = np.zeros(len(rows), bool)
        for each in self.requirements:
            is_blank |= answers[each.quantity.name].is_blank & (cut_at == self.steps.index(each))
        is_far = np.zeros(len(rows), bool)
        is_far[has_passed] = passed.tiers > 0
        order = np.lexsort((is_blank | is_far, -cut_at, origins))
        best = order[np.diff(origins[order], prepend=-1) > 0]
        return Verdict(
            passed.contenders(self.depth),
            passed.merits.min(axis=0, initial=np.inf),
            misses,
            self._overview(everything[is_usable]) | {"passed": has_passed[is_usable]},
            cut_at[best],
            is_blank[best],
            int(is_far[best].sum()),
            candidates.failures({int(origins[row]): causes[row] for row in causes}),
        )

    def complete(self, judged: Judged) -> None:
        """Give these rows the predictions that a shortcut skipped, and their chances."""
        for stage in self.stages:
            judged.answers |= self._ask(stage, judged.structures)[0]
        judged.chances = chance_of_all(self.requirements, judged.answers)

    def _predict(self, rows: Structures) -> tuple[Answers, np.ndarray, dict[int, str]]:
        """The answers, the step that cuts each row, and why each unusable row is so."""
        n_steps, causes = len(self.steps), dict[int, str]()
        answers = {q.name: q.blank(len(rows)) for q in self.criteria.quantities}
        cut_at = np.full(len(rows), n_steps)
        if self.explore:
            cut_at[self._is_measured(rows)] = 0
        for stage in self.stages:
            is_open = cut_at == n_steps
            asked = np.flatnonzero(is_open if self.shortcut else cut_at != UNUSABLE)
            chunk = rows if len(asked) == len(rows) else rows[asked]
            own, failures = self._ask(stage, chunk)
            for name, answer in own.items():
                answers[name].put(asked, answer)
            for failure in failures:
                if is_open[row := int(asked[failure.index])]:  # the same with or without shortcut
                    causes[row], cut_at[row] = failure.cause, UNUSABLE
            for each in (each for each in self.requirements if each.quantity in stage):
                is_cut = ~each.is_met(answers[each.quantity.name])
                cut_at[is_cut & (cut_at == n_steps)] = self.steps.index(each)
        for aim in self.criteria.aims:
            cut_at[answers[aim.quantity.name].is_blank & (cut_at == n_steps)] = n_steps - 1
        return answers, cut_at, causes

    def _ask(self, stage: list[Quantity], rows: Structures) -> tuple[Answers, list[Failure]]:
        if facts := {each.name: each.source for each in stage if isinstance(each.source, Fact)}:
            cache: Cache = {}
            return {name: fact.answer(rows, cache, self.n_jobs) for name, fact in facts.items()}, []
        results = predict_together([each.model for each in stage if each.model], rows, self.n_jobs)
        pairs = zip(stage, results, strict=True)
        return {each.name: found.answer for each, found in pairs}, results.failures

    def _is_measured(self, rows: Structures) -> np.ndarray:
        is_measured = np.ones(len(rows), bool)
        for model in self.measured.values():
            is_measured[list(find_refusals(model, rows))] = False
            is_measured[is_measured] = model.domain.has_seen(rows[is_measured])
        return is_measured

    def _rank_passed(self, rows: Judged) -> Judged:
        answers, aims = rows.answers, self.criteria.aims
        merits = [merit_of(aim, answers[aim.quantity.name], self.explore) for aim in aims]
        rows.merits = np.column_stack(merits or [rows.chances])
        for quantity in self.criteria.quantities:
            rows.tiers |= self._is_far(quantity, answers)
        return rows

    def _rank_misses(self, rows: Judged, cut_at: np.ndarray) -> Judged:
        """Those that reached the latest stage come first, and then those that miss by least."""
        last_stage, gaps = np.zeros(len(rows), np.int64), np.zeros(len(rows))
        for number, stage in enumerate(self.stages):
            own = [each for each in self.requirements if each.quantity in stage]
            has_reached = cut_at >= (self.steps.index(own[0]) if own else len(self.steps))
            last_stage[has_reached] = number
            for each in own:
                gaps += np.where(
                    has_reached, shortfall_of(each, rows.answers[each.quantity.name]), 0
                )
                rows.tiers |= self._is_far(each.quantity, rows.answers) & has_reached
        rows.tiers += 2 * (len(self.stages) - last_stage)
        rows.merits, rows.chances = -gaps[:, None], np.ones(len(rows))
        return rows[~np.isnan(gaps)].contenders(MISSES_DEPTH)

    def _is_far(self, quantity: Quantity, answers: Answers) -> np.ndarray:
        """To explore is to leave the user's training data, so that holds nothing back."""
        return answers[quantity.name].flags.has_level(Level.FAR) & (
            quantity.name not in self.measured
        )

    def _overview(self, rows: Judged) -> Columns:
        columns = name_candidates(rows.structures) | {"chance": rows.chances}
        for aim in self.criteria.aims:
            columns[aim.column] = aim.values(rows.answers[aim.quantity.name])
        for quantity in (each.quantity for each in self.requirements if not each.classes):
            columns[quantity.name] = rows.answers[quantity.name].prediction.value
        return columns


def _cost_and_kind(quantity: Quantity) -> tuple[int, type]:
    """Facts of a formula are cheapest; then those of a crystal, models of formulas and the rest."""
    source = quantity.source
    if isinstance(source, Fact):
        return int(source.needs_crystal), Fact
    if source.declaration.name:  # the bundled models share their graphs and networks
        return 3, Model
    return 3 - reads_formulas(source.featurizer), type(split_inputs(source.featurizer)[0])


def name_candidates(structures: Structures) -> Columns:
    """Their ids and formulas, and what `substitute` made them from."""
    info = structures.info
    return name_rows(structures, None) | {k: _as_text(info[k]) for k in ORIGIN_KEYS if k in info}


def _as_text(values: np.ndarray) -> np.ndarray:
    """An id such as 17 is read as a number in some chunks."""
    if values.dtype == object:
        return values
    return np.array([None if x != x else f"{x:.15g}" for x in values.tolist()], object)
