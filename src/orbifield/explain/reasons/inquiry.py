"""The tables of an explanation that take many more predictions, each made when first asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from orbifield._progress import tracking
from orbifield.explain.orbitals import with_subshells
from orbifield.explain.probing.bond_terms import BondTerms, split_by_bonds
from orbifield.explain.probing.changes import try_changes
from orbifield.explain.probing.lengths import find_slopes
from orbifield.explain.probing.probe import Probe
from orbifield.explain.quantities.differences import find_differences
from orbifield.explain.quantities.measures import Measures, measure, measure_formulas, stack
from orbifield.explain.reasons import comparisons
from orbifield.explain.reasons.knowledge import Knowledge
from orbifield.learning.data.featurizers import reads_formulas
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.elements import SYMBOLS

Lines = list[list[tuple[Any, ...]]]  # for each row, its lines of a table
UNEXPLAINED = "not split"

BONDS = {"centre": str, "neighbour": str, "orbitals": str, "count": float, "length": float}
BONDS |= {"shortest": float, "contribution": float}
LENGTHS = {"quantity": str, "value": float, "slope": float, "fit": float, "trend": float}
DIFFERENCES = {"against": str, "their_value": object, "quantity": str, "unit": str}
DIFFERENCES |= {"here": float, "there": float}
WHAT_IF = {"change": str, "volume": float, "prediction": float, "step": float}


def by_row(rows: pd.DataFrame, lines: Lines, columns: dict[str, Any]) -> pd.DataFrame:
    """One table of each row's lines, led by the row's site and element if it has them."""
    owners = np.repeat(np.arange(len(lines)), np.array([len(own) for own in lines], np.int64))
    table = pd.DataFrame([line for own in lines for line in own], columns=list(columns))
    names = rows.filter(["site", "element"]).iloc[owners].reset_index(drop=True)
    return names.join(table.astype(columns))


@dataclass
class Inquiry:
    """See `Explanation` for the tables. A model with no skill gets empty ones."""

    knowledge: Knowledge
    structure: Structures
    predictions: pd.DataFrame
    rows: pd.DataFrame  # the predictions that are explained
    baseline: np.ndarray  # one number, or one for each class
    like: np.ndarray  # for each site, the one that it is explained under
    analogues: pd.DataFrame | None
    against: Structures | None
    is_by_rule: bool

    def __post_init__(self) -> None:
        self.model, rows = self.knowledge.model, self.rows
        target = self.model.target
        self.sites = rows.site.to_numpy() if target.per_site else np.zeros(len(rows), np.int64)
        self.numbers = self.structure.numbers[self.sites] * target.per_site
        self.values = rows["confidence" if target.classes else "prediction"].to_numpy(np.float64)
        self.columns = np.array(
            [target.classes.index(name) if target.classes else 0 for name in rows.prediction], int
        )

    @cached_property
    def probe(self) -> Probe | None:
        if self.rows.empty or not self.knowledge.has_skill or self.is_by_rule:
            return None
        return Probe.of(self.model, self.structure, self.sites, self.columns)

    @property
    def has_geometry(self) -> bool:
        return not reads_formulas(self.model.featurizer)

    @cached_property
    def split(self) -> tuple[list[BondTerms], list[int]]:
        return split_by_bonds(self.probe) if self.has_geometry and self.probe else ([], [])

    @cached_property
    def bonds(self) -> pd.DataFrame:
        lines = list_bonds(self.probe, self.split[0]) if self.split[0] and self.probe else []
        return by_row(self.rows, lines, BONDS)

    @cached_property
    def atoms(self) -> pd.DataFrame:
        steps, lines = self.values - self.baseline[self.columns], []
        for (bonds, atoms), step, number in zip(self.split[0], steps, self.numbers, strict=False):
            words = "{} atoms further away" if number else "{} atoms themselves"
            own = [(words.format(SYMBOLS[z]), value) for z, value in atoms.items() if value]
            rest = (
                f"the {SYMBOLS[number]} atom and its geometry" if number else "the bare arrangement"
            )
            own.append((rest, step - sum(bonds.values()) - sum(atoms.values())))
            lines.append(sorted(own, key=lambda line: -abs(line[1])))
        lines = lines or [[(UNEXPLAINED, step)] for step in steps]
        return by_row(self.rows, lines, {"term": str, "contribution": float})

    @cached_property
    def lengths(self) -> pd.DataFrame:
        if not (self.has_geometry and self.probe):
            return by_row(self.rows, [], LENGTHS)
        found = find_slopes(self.probe, [self.knowledge.trends(z) for z in self.numbers.tolist()])
        lines = [[(q.name(self.probe.per_site), *rest) for q, *rest in own] for own in found]
        return by_row(self.rows, lines, LENGTHS)

    @cached_property
    def what_if(self) -> pd.DataFrame:
        if self.probe is None:
            return by_row(self.rows, [], WHAT_IF)
        names, volumes, steps = try_changes(self.probe)
        lines = [
            [x for x in zip(names, volumes, value + own, own, strict=True) if np.isfinite(x[-1])]
            for value, own in zip(self.values, steps.T, strict=True)
        ]
        return by_row(self.rows, lines, WHAT_IF)

    @cached_property
    def differences(self) -> pd.DataFrame:
        lines: Lines = []
        for site, number in zip(self.sites.tolist(), self.numbers.tolist(), strict=True):
            rival = self.find_rival(site, number) if self.probe else None
            if rival is None:
                lines.append([])
                continue
            measures, row, others = self._measure_with(rival, site)
            weights = np.bincount(others, minlength=len(measures.table)).astype(np.float64)
            found = find_differences(measures, row, weights, self.knowledge.trends(number))
            named = [(q.name(bool(number)), q.unit, *both) for q, *both in found]
            lines.append([(rival.name, rival.value, *line) for line in named])
        return by_row(self.rows, lines, DIFFERENCES)

    def find_rival(self, site: int, number: int) -> comparisons.Rival | None:
        if self.against is not None:
            return comparisons.chosen_rival(self.against, self._their_predictions, number)
        if number:
            others = (self.structure.numbers == number) & (self.like != site)
            name, values = f"the other {SYMBOLS[number]} sites", self.predictions.prediction
            if rival := comparisons.among_sites(name, self.structure, values, others):
                return rival
        if self.analogues is not None:
            own = self.analogues[self.analogues.for_site == site] if number else self.analogues
            return comparisons.nearest_example(self.model, own, self.rows.formula.iloc[0])
        return None if number or not self.probe else comparisons.nearest_substitution(self.probe)

    @cached_property
    def _their_predictions(self) -> pd.DataFrame:
        """With this structure's inputs, if the model has any."""
        assert self.against is not None
        inputs = {each.label: each.read(self.structure)[0] for each in self.model.inputs}
        with tracking(None):
            table = self.model.predict(self.against, inputs=inputs or None)
        return table.drop_duplicates("site", ignore_index=True) if "site" in table else table

    @cached_property
    def measures(self) -> Measures:
        return measure(self.structure, self.model.target.per_site)

    def _measure_with(
        self, rival: comparisons.Rival, site: int
    ) -> tuple[Measures, int, np.ndarray]:
        """One table for both, with the row of `site` and those of the rival."""
        if rival.structure is self.structure and self.has_geometry:
            return self.measures, site, rival.rows
        if not self.has_geometry or rival.structure.is_formula[0]:
            return (
                measure_formulas(concatenate([self.structure, rival.structure])),
                0,
                np.ones(1, int),
            )
        theirs = measure(rival.structure, self.model.target.per_site)
        return stack(self.measures, theirs), site, len(self.measures.table) + rival.rows


def list_bonds(probe: Probe, terms: list[BondTerms]) -> Lines:
    """The lines of `BONDS` for each row, largest first."""
    kinds = probe.kinds
    keys = zip(*(column.tolist() for column in kinds[:3]), strict=True)
    sizes = dict(
        zip(keys, zip(kinds.number, kinds.length, kinds.shortest, strict=True), strict=True)
    )
    return [
        [
            (
                SYMBOLS[a],
                SYMBOLS[b],
                f"{with_subshells(a)} – {with_subshells(b)}",
                *sizes[site, a, b],
                value,
            )
            for (a, b), value in sorted(own.bonds.items(), key=lambda item: -abs(item[1]))
        ]
        for site, own in zip(probe.sites.tolist(), terms, strict=True)
    ]
