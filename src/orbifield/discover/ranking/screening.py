"""`Screening`: the result of a screen, gathered from the verdicts on its chunks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from orbifield.discover.ranking.choosing import Choice, choose
from orbifield.discover.ranking.criteria import Criteria, Requirement
from orbifield.discover.ranking.judging import (
    MISSES_DEPTH,
    N_MISSES,
    UNUSABLE,
    Judge,
    Verdict,
    name_candidates,
)
from orbifield.discover.ranking.pareto import best_first
from orbifield.discover.ranking.polymorphs import MOST_CHECKED, can_be_checked, demote_polymorphs
from orbifield.discover.ranking.pool import Judged, Pool
from orbifield.discover.ranking.reasons import explain_list
from orbifield.errors import Failure
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.data.inputs import input_columns
from orbifield.learning.flags import Flag, Flags, Level, merge_flags
from orbifield.learning.model.domain import AVERAGED, SEEN
from orbifield.learning.model.stand_ins import with_likeliest_cells
from orbifield.properties.structure_types.likely_cells import find_likely_cells
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.tables.headers import resolve_key

SAMPLE_ROWS = 20_000
CHECKS = 8  # rounds against other polymorphs
_YES, _NO = ("true", "t", "yes", "1", "1.0"), ("false", "f", "no", "0", "0.0")


@dataclass(repr=False)
class Screening:
    """What `screen` found.

    Attributes
    ----------
    table : DataFrame
        The list, best first, a row a compound.
    structures : Structures
        Those of the list, as they were given; for a formula, the structure that was assumed.
    funnel : DataFrame
        For each `step`, how many candidates it `cut`, how many of those had `no_answer`, and how
        many are `left`.
    misses : DataFrame
        If nothing passed, the candidates that come nearest to the requirements.
    failures : list
        The files and structures that could not be used.
    """

    table: pd.DataFrame
    structures: Structures
    funnel: pd.DataFrame
    misses: pd.DataFrame
    failures: list[Failure]
    criteria: Criteria
    explores: bool
    cautions: Flags  # of `table`, or else of `misses`: the notes that no other column tells
    n_passed: int
    n_far: int  # that passed, but rank last because they are far from the training data
    sample: pd.DataFrame  # of all usable candidates, with whether each `passed`
    whole_columns: list[str]  # those of the sample that no shortcut left blank

    @property
    def n_candidates(self) -> int:
        return int(self.funnel["left"].iloc[0])

    def __repr__(self) -> str:
        counts = f"{self.n_passed:,} of {self.n_candidates:,} candidates pass"
        return f"{counts}\n{self.table if len(self.table) else self.funnel}"


class Tally:
    """Takes verdicts in input order. Its memory does not grow with their number."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.passed, self.misses = Pool(judge.depth), Pool(MISSES_DEPTH)
        self.worst = np.full(max(len(judge.criteria.aims), 1), np.inf)
        self.cuts, self.blanks = np.zeros((2, len(judge.steps) + 1), np.int64)
        self.n_unusable = self.n_far = 0
        self._samples: list[pd.DataFrame] = []
        self._random, self._last_draw = np.random.default_rng(0), 1.0

    def add(self, verdict: Verdict) -> None:
        self.passed.add(verdict.passed)
        if verdict.misses is not None and not self.passed.chunks:
            self.misses.add(verdict.misses)
        self.worst = np.minimum(self.worst, verdict.worst)
        is_usable = verdict.cut_at != UNUSABLE
        self.cuts += np.bincount(verdict.cut_at[is_usable], minlength=len(self.cuts))
        self.blanks += np.bincount(verdict.cut_at[verdict.is_blank], minlength=len(self.cuts))
        self.n_unusable += int(np.count_nonzero(~is_usable))
        self.n_far += verdict.n_far
        rows = pd.DataFrame(verdict.overview)
        draws = self._random.random(len(rows))
        self._samples.append(rows.assign(draw=draws)[draws < self._last_draw])
        if sum(map(len, self._samples)) > 2 * SAMPLE_ROWS:
            self._samples = [self._sample()]
            self._last_draw = self._samples[0]["draw"].max()

    def _sample(self) -> pd.DataFrame:
        rows = pd.concat([each for each in self._samples if len(each)] or self._samples[:1])
        return rows.nsmallest(SAMPLE_ROWS, "draw").reset_index(drop=True)

    def finish(self, top: int, failures: list[Failure]) -> Screening:
        judge, criteria = self.judge, self.judge.criteria
        nothing, none = judge(concatenate([])).passed, np.zeros(0, np.int64)
        listed = misses = Choice(nothing, none, none, none, np.empty(0, object))
        if self.passed.chunks:
            listed = self._choose(top)
        elif self.misses.chunks:
            near = choose(self.misses.contenders(), np.zeros(1), N_MISSES)
            rows = np.flatnonzero(near.originals < 0)
            misses = Choice(near.rows[rows], *(own[rows] for own in near[1:]))
            judge.complete(misses.rows)
        sample = self._sample() if self._samples else pd.DataFrame(columns=["draw"])
        whole = judge.always_predicted
        columns = [aim.column for aim in criteria.aims if aim.quantity in whole] + [
            each.quantity.name
            for each in judge.requirements
            if each.quantity in whole and each.quantity.is_listed and not each.classes
        ]
        return Screening(
            _tabulate(listed, judge, is_list=True),
            self._cells(listed.rows.structures),
            self._funnel(len(listed.rows)),
            _tabulate(misses, judge, is_list=False),
            failures,
            criteria,
            judge.explore,
            _flags(listed if len(listed.rows) else misses, criteria, without=(AVERAGED, SEEN)),
            int(self.cuts[-1]),
            self.n_far,
            sample.drop(columns="draw"),
            list(dict.fromkeys(columns)),
        )

    def _choose(self, top: int) -> Choice:
        """Rows that a better polymorph pushes off the list make room for others to check."""
        judge, contenders = self.judge, self.passed.contenders()
        is_checked = ~can_be_checked(contenders) | (not judge.criteria.stabilities)
        for _ in range(CHECKS):
            listed = choose(contenders, self.worst, top, judge.explore)
            rows = listed.places[:MOST_CHECKED][~is_checked[listed.places[:MOST_CHECKED]]]
            is_checked[rows] = True
            if not (
                len(rows) and demote_polymorphs(contenders, rows, judge.criteria, judge.n_jobs)
            ):
                return listed
            order = best_first(contenders.tiers, contenders.merits, contenders.chances)
            contenders, is_checked = contenders[order], is_checked[order]
        return choose(contenders, self.worst, top, judge.explore)

    def _cells(self, listed: Structures) -> Structures:
        if not any(each.needs_crystal for each in self.judge.criteria.quantities):
            return listed
        return with_likeliest_cells(listed, find_likely_cells, self.judge.n_jobs)

    def _funnel(self, n_listed: int) -> pd.DataFrame:
        """A step that is no requirement is shown only if it cuts."""
        steps = ["read", "usable", *self.judge.steps, f"the best {n_listed:,}, one a compound"]
        cuts = np.array([0, self.n_unusable, *self.cuts[:-1], self.cuts[-1] - n_listed])
        left = cuts.sum() + n_listed - cuts.cumsum()
        blank = [0, 0, *self.blanks[:-1], 0]
        funnel = pd.DataFrame(
            {"step": list(map(str, steps)), "cut": cuts, "no_answer": blank, "left": left}
        )
        is_shown = np.array([True, *(isinstance(step, Requirement) for step in steps[1:])])
        return funnel[is_shown | (cuts > 0)].reset_index(drop=True)


def _tabulate(choice: Choice, judge: Judge, is_list: bool) -> pd.DataFrame:
    rows, criteria = choice.rows, judge.criteria
    names = name_candidates(rows.structures)
    table = {key: names.pop(key) for key in ("id", "formula")}
    if is_list:
        table["rank"] = np.arange(1, len(rows) + 1)
    if is_list and len(criteria.aims) > 1:
        table["front"] = choice.fronts
    for each in (each for stage in judge.stages for each in stage if each.is_listed):
        table |= input_columns(each.inputs, rows.structures, slice(None))
        table |= each.columns(rows.answers[each.name])
    if criteria.requirements:
        table["chance"] = rows.chances
    table["in_training"] = _are_in_training(rows, criteria)
    if (
        criteria.reference is not None
        and (observed := _are_observed(rows, criteria.reference)) is not None
    ):
        table["observed"] = observed
    ends = {"near_copies": choice.copies}
    if is_list:
        ends["why"] = np.array(explain_list(choice, criteria, judge.explore), object)
    ends["note"] = _flags(choice, criteria).notes()
    return pd.DataFrame(table | names | ends)


def _flags(choice: Choice, criteria: Criteria, without: tuple[Flag, ...] = ()) -> Flags:
    answers = choice.rows.answers
    flags = merge_flags(
        {q.name: answers[q.name].flags.without(without) for q in criteria.quantities}
    )
    for place in np.unique(choice.originals[choice.originals >= 0]).tolist():
        flags.add(choice.originals == place, Flag(Level.INFO, f"a near copy of rank {place + 1}"))
    return flags


def _are_in_training(rows: Judged, criteria: Criteria) -> Any:
    """Whether some model was trained on each compound; blank if one that cannot tell may have."""
    domains = [model.domain for model in criteria.models.values()]
    is_seen = np.zeros(len(rows), bool)
    for domain in domains:
        is_seen |= domain.has_seen(rows.structures)
    if domains and all(domain.compounds is not None for domain in domains):
        return is_seen
    return pd.arrays.BooleanArray(is_seen, ~is_seen)


def _are_observed(rows: Judged, reference: Structures) -> Any:
    """Whether a phase of each formula has been made, if the reference says; else None.

    It is blank for a formula that the reference lacks.
    """
    for name, means_made in (("observed", True), ("theoretical", False)):
        if key := resolve_key(name, reference.info):
            words = pd.Series(reference.info[key.key]).astype(str).str.strip().str.lower()
            is_yes, is_no = (words.isin(own).to_numpy() for own in (_YES, _NO))
            made, unmade = (is_yes, is_no) if means_made else (is_no, is_yes)
            hashes = compound_hashes(reference)
            is_listed = np.isin(rows.compounds, hashes[made | unmade])
            return pd.arrays.BooleanArray(np.isin(rows.compounds, hashes[made]), ~is_listed)
    return None
