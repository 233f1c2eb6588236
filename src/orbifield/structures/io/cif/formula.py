"""Hold the atoms of a filled cell against the formula, and find those that it lacks."""

import math
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache

import numpy as np

from orbifield.structures.elements import ATOMIC_NUMBERS, SYMBOLS
from orbifield.structures.io.cif.orbits import Images, Listed
from orbifield.structures.io.cif.syntax import Block
from orbifield.structures.io.species import formula_terms

SHORTFALL = 0.95  # of the amount that the formula asks for
AGREEMENT = 0.03
TRACE = 0.01  # of all atoms
_GROUP = re.compile(r"[(\[]([^()\[\]]*)[)\]]([\d.]*\d)?")
# Names of atoms that stand for a group, by the hydrogen in it.
_HYDROGENATED = {4: r"NH4", 2: r"(?i:wat|h2o|hoh|d2o)|O-?H2|O[Ww]", 1: r"O-H|OH(?![a-z])"}
_HYDROGENATED_NAME = re.compile("|".join(f"({p})" for p in _HYDROGENATED.values()))
_MAY_BE_HYDROGENATED = re.compile(rf" (?:{_HYDROGENATED_NAME.pattern})")


def stated_formula(block: Block) -> dict[str, float]:
    return _parse_formula(block.text("_chemical_formula_sum", "_chemical_formula_structural"))


@lru_cache(maxsize=1024)
def _parse_formula(text: str) -> dict[str, float]:
    """Empty if it is not a formula."""

    def multiplied(group: re.Match[str]) -> str:
        factor = float(group[2] or 1)
        return "".join(f" {s}{n * factor:f} " for s, n in formula_terms(group[1])) or "?"

    if re.search(r"\.\d*\.", text) or len(text) > 1000:
        return {}
    while _GROUP.search(text):
        text = _GROUP.sub(multiplied, text)
    formula: dict[str, float] = {}
    for symbol, amount in formula_terms(text):
        formula[symbol] = formula.get(symbol, 0) + amount
    return {symbol: amount for symbol, amount in formula.items() if amount > 0}


class Contents:
    """What a cell and its formula hold of each element. D and T count as H."""

    def __init__(self, block: Block, listed: Listed, images: Images) -> None:
        self.block, self.listed, self.images = block, listed, images
        self.stated = dict(stated_formula(block))
        # Hydrogen often has no sites, so it tells nothing of the other atoms.
        self.hydrogen = sum([self.stated.pop(symbol, 0) for symbol in "HDT"])
        self.ratios = [self.held.get(symbol, 0) / n for symbol, n in self.stated.items()]
        z = block.text("_cell_formula_units_z")
        self.z = float(z) if z.isdecimal() and len(z) < 10 and int(z) else math.nan

    @cached_property
    def held(self) -> dict[str, float]:
        return self._add_up(self.listed.occupancies[self.images.rows])

    @cached_property
    def sites(self) -> dict[str, float]:
        return self._add_up(None)

    def _add_up(self, weights: np.ndarray | None) -> dict[str, float]:
        sums = np.bincount(ATOMIC_NUMBERS[self.listed.species[self.images.rows]], weights)
        return {SYMBOLS[z]: sums.item(z) for z in sums.nonzero()[0].tolist()}

    def has_formula(self, units: float | None = None) -> bool:
        """Whether the cell holds so many formulas, or else any number of them."""
        units = min(self.ratios, default=0) if units is None else units
        return bool(units and self.ratios) and all(
            abs(ratio / units - 1) <= AGREEMENT for ratio in self.ratios
        )

    def shortfall(self, least_units: float = 1, among: Iterable[str] | None = None) -> str:
        """An element of which the cell holds less than the others ask for, in words."""
        if min(self.ratios, default=math.inf) >= max(1, least_units, *self.ratios) * SHORTFALL:
            return ""
        major = [r for r, n in zip(self.ratios, self.stated.values(), strict=True) if n >= 0.5]
        units = max([1, least_units, *major])
        short = self._short_of(units, self.stated if among is None else among)
        if not short or (self._usual_units() >= 0.99 * max(1, least_units) and self._is_full()):
            return ""
        found, asked = self.held.get(short[0], 0), units * self.stated[short[0]]
        return f"its cell has {found:g} {short[0]} where its formula asks for {asked:g}"

    def missing(self) -> dict[str, float]:
        """The atoms that the cell lacks, where the file leaves no doubt of that."""
        missing = {}
        units = self._usual_units()
        if self.stated and not self.has_formula() and not self._is_full():
            # Unless Z bears the formula out, other amounts than the cell's may be a misprint.
            doubted = [s for s in self.stated if units == self.z or s not in self.held]
            short = self._short_of(units, doubted)
            missing = {s: units * self.stated[s] - self.held.get(s, 0) for s in short}
        if self.hydrogen:
            least = min(filter(None, self.ratios), default=units) if units != self.z else units
            if self.sites.get("H", 0) < SHORTFALL * least * self.hydrogen:
                missing["H"] = units * self.hydrogen - self.held.get("H", 0)
        elif (implied := self._implied_hydrogen()) and "H" not in self.held:
            missing["H"] = implied
        is_trace = missing and sum(missing.values()) <= TRACE * sum(self.held.values())
        return {} if is_trace else missing

    def _short_of(self, units: float, symbols: Iterable[str]) -> list[str]:
        """Sites are counted and not atoms, since a formula may take no note of vacancies."""
        least = {s: min(SHORTFALL * (n := units * self.stated[s]), n - 0.9) for s in symbols}
        return [s for s, n in least.items() if self.held.get(s, 0) < n and self.sites.get(s, 0) < n]

    def _usual_units(self) -> float:
        ratios = sorted(filter(None, self.ratios))
        if any(abs(ratio / self.z - 1) <= AGREEMENT for ratio in ratios):
            return self.z
        return ratios[len(ratios) // 2] if ratios else 0

    def _is_full(self) -> bool:
        """Whether the cell has as many atoms as the formula, which then only misnames some."""
        total = sum(self.held.values()) - self.held.get("H", 0)
        return abs(self._usual_units() * sum(self.stated.values()) - total) <= TRACE * total

    def _implied_hydrogen(self) -> float:
        """That of _atom_site_attached_hydrogens, or else of names such as `O-H` and `Wat`."""
        listed = self.listed
        attached = self.block.texts("_atom_site_attached_hydrogens")
        if len(attached) > listed.serials[-1] and set(attached) - {"", "0"}:
            counts = [int(attached[i]) if attached[i].isdecimal() else 0 for i in listed.serials]
        elif _MAY_BE_HYDROGENATED.search(" ".join(["", *listed.labels, *listed.types])):
            counts = list(map(self._hydrogen_in, listed.labels, listed.types))
        else:
            return 0
        return float((listed.occupancies * counts)[self.images.rows].sum())

    def _hydrogen_in(self, label: str, kind: str) -> int:
        name = _HYDROGENATED_NAME.match(kind) or _HYDROGENATED_NAME.match(label)
        if name is None or (name[0].upper() == "OW" and "W" in self.held):
            return 0
        if name[0] == "OH2" and "OH1" in self.listed.labels:  # the second hydroxide
            return 1
        return next(n for n, group in zip(_HYDROGENATED, name.groups(), strict=True) if group)
