"""The tables of an explanation that take many more predictions, each made when first asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from orbifield._progress import tracking
from orbifield.explain.orbitals import with_subshells
from orbifield.explain.probing.bond_terms import (
    BondTerms,
    replace_in_formula,
    split_by_bonds,
)
from orbifield.explain.probing.changes import try_changes
from orbifield.explain.probing.lengths import find_slopes
from orbifield.explain.probing.probe import Probe
from orbifield.explain.quantities.bonds import Kinds
from orbifield.explain.quantities.differences import Geometry, find_differences
from orbifield.explain.reasons import comparisons
from orbifield.explain.reasons.claims import Claim, confirms_bond, is_confirmed, stands_out
from orbifield.explain.reasons.knowledge import Knowledge
from orbifield.explain.surroundings import list_sites
from orbifield.learning.data.featurizers import reads_formulas
from orbifield.structures import Structures
from orbifield.structures.elements import SPECIES, SYMBOLS

Lines = list[list[tuple[Any, ...]]]  # for each row, its lines of a table
UNEXPLAINED, BARE = "not split", "the bare arrangement, with references"

BONDS = {"centre": str, "neighbour": str, "orbitals": str, "count": float, "length": float}
BONDS |= {"shortest": float, "longest": float, "contribution": float, "confirmed": bool}
ATOMS = {"term": str, "contribution": float, "confirmed": bool}
LENGTHS = {"quantity": str, "value": float, "slope": float, "fit": float, "trend": float}
DIFFERENCES = {"against": str, "their_value": object, "their_source": str}
DIFFERENCES |= {"quantity": str, "unit": str, "here": float, "there": float}
WHAT_IF = {"change": str, "volume": float, "prediction": float, "step": float}


def by_row(rows: pd.DataFrame, lines: Lines, columns: dict[str, Any]) -> pd.DataFrame:
    """One table of each row's lines, led by the row's site and element if it has them."""
    owners = np.repeat(np.arange(len(lines)), np.array([len(own) for own in lines], np.int64))
    table = pd.DataFrame([line for own in lines for line in own], columns=list(columns))
    names = rows.filter(["site", "element"]).iloc[owners].reset_index(drop=True)
    return names.join(table.astype(columns))


def of_site(table: pd.DataFrame, site: int, key: str = "site") -> pd.DataFrame:
    """The lines of one site; all of them, for a structure target."""
    return table[table[key] == site] if key in table else table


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
        return not (reads_formulas(self.model.featurizer) or self.structure.is_formula[0])

    @cached_property
    def split(self) -> tuple[list[BondTerms], list[int]]:
        return split_by_bonds(self.probe) if self.has_geometry and self.probe else ([], [])

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(self.structure, self.model.target.per_site, not self.has_geometry)

    @cached_property
    def bonds(self) -> pd.DataFrame:
        if not (self.probe and self.split[0]):
            return by_row(self.rows, [], BONDS)
        # Lengths are those of the given cell, whose atoms the probe's may have moved a little.
        probed, given = _sizes(self.probe.kinds), _sizes(self.geometry.kinds)
        lines: Lines = []
        for site, place, terms in zip(self.sites, self.probe.sites, self.split[0], strict=True):
            lines.append([])
            for (a, b), value in sorted(terms.bonds.items(), key=lambda item: -abs(item[1])):
                names = SYMBOLS[a], SYMBOLS[b], f"{with_subshells(a)} – {with_subshells(b)}"
                sizes = given.get((int(site), a, b)) or probed[place, a, b]
                is_sure = confirms_bond(
                    terms, (a, b), self.probe.per_site, self.knowledge.least_clear
                )
                lines[-1].append((*names, *sizes, value, is_sure))
        return by_row(self.rows, lines, BONDS)

    @cached_property
    def atoms(self) -> pd.DataFrame:
        steps, lines = self.values - self.baseline[self.columns], []
        for terms, step, number in zip(self.split[0], steps, self.numbers, strict=False):
            words = "{} atoms further away" if number else "{} atoms themselves"
            least = self.knowledge.least_clear
            own = [
                (words.format(SYMBOLS[z]), value, is_confirmed(value, terms.losses[z], least))
                for z, value in terms.atoms.items()
                if value
            ]
            rest = f"the {SYMBOLS[number]} atom and its geometry" if number else BARE
            own.append((rest, step - sum(terms.bonds.values()) - sum(terms.atoms.values()), True))
            lines.append(sorted(own, key=lambda line: -abs(line[1])))
        return by_row(self.rows, lines or [[(UNEXPLAINED, step, True)] for step in steps], ATOMS)

    def main_bond(self, row: int) -> Claim | None:
        """The largest bond term, if it is confirmed and no other neighbour does about as much."""
        bonds = of_site(self.bonds, self.sites[row])
        if bonds.empty or not bonds.confirmed.iloc[0]:
            return None
        top, losses = bonds.iloc[0], self.split[0][row].losses
        blamed = SPECIES[top.neighbour]
        if self.model.target.per_site:  # for one atom, or the commonest neighbour would always win
            counts = zip(bonds.neighbour, bonds["count"], strict=True)
            effects = {SPECIES[name]: losses[SPECIES[name]] / count for name, count in counts}
        else:
            effects = {
                z: each for z, each in losses.items() if z == blamed or SYMBOLS[z] != top.centre
            }
        if not stands_out(top.contribution, effects.pop(blamed), list(effects.values())):
            return None
        return Claim(top.orbitals, blamed, top.contribution, -losses[blamed], self.split[1])

    def main_element(self, symbol: str, term: float) -> Claim | None:
        """The same for an element of a formula."""
        assert self.probe is not None
        losses, references = replace_in_formula(self.probe)
        own = losses.pop(SPECIES[symbol])
        if not is_confirmed(term, own, self.knowledge.least_clear):
            return None
        is_clear = stands_out(term, own, list(losses.values()))
        return Claim(symbol, SPECIES[symbol], term, -own, references) if is_clear else None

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
            lines.append([])
            if not (self.probe and (other := self.find_comparison(site, number))):
                continue
            here, there = self._geometries(other.structure)
            found = find_differences(here, site, there, other.rows, self.knowledge.trends(number))
            whose = other.name, other.value, other.source
            lines[-1] += [(*whose, q.name(bool(number)), q.unit, *both) for q, *both in found]
        return by_row(self.rows, lines, DIFFERENCES)

    def find_comparison(self, site: int, number: int) -> comparisons.Comparison | None:
        if self.against is not None:
            return comparisons.chosen_by_user(self.against, self._their_predictions, number)
        if number:
            others = (self.structure.numbers == number) & (self.like != site)
            name, values = f"the other {SYMBOLS[number]} sites", self.predictions.prediction
            if found := comparisons.among_sites(name, self.structure, self.like, values[others]):
                return found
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
        if "site" not in table:
            return table
        table = table.drop_duplicates("site", ignore_index=True)
        return table.assign(like=list_sites(self.against).like)

    def _geometries(self, other: Structures) -> tuple[Geometry, Geometry]:
        """Of this structure and another, each by its formula if either has no more than that."""
        if other is self.structure:
            return self.geometry, self.geometry
        if other.is_formula[0] or not self.has_geometry:
            return Geometry(self.structure, False, True), Geometry(other, False, True)
        return self.geometry, Geometry(other, self.model.target.per_site)


def _sizes(kinds: Kinds) -> dict[tuple[int, ...], tuple[float, ...]]:
    """The count and the three lengths, by row, centre and neighbour."""
    keys = zip(*(column.tolist() for column in kinds[:3]), strict=True)
    sizes = zip(kinds.number, kinds.length, kinds.shortest, kinds.longest, strict=True)
    return dict(zip(keys, sizes, strict=True))
