"""Compositions that are kept as a column for each element, or for each oxide of a glass."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.batch import Structures
from orbifield.structures.composition import contents, element_amounts, element_fractions, formulas
from orbifield.structures.elements import SPECIES, SYMBOLS
from orbifield.structures.formulas import Amounts, formula_rows, parse_formulas
from orbifield.structures.formulas.percentages import ANIONS, MEASURED, WHICH_PERCENT, molar_mass
from orbifield.structures.tables.cell_values import (
    NO_LABEL,
    UNCALCULATED,
    Percentage,
    as_shown,
    tidy,
)
from orbifield.structures.tables.formula_cells import Component, read_component
from orbifield.structures.tables.numbers import read_number
from orbifield.structures.tables.sections import SAMPLE_ROWS, Section

BALANCE = np.inf  # stands for the cell `bal.`
TRACE = 0.05  # percent; an amount that is given as below this counts as none
MOST_ALLOYING = 55  # percent, beside the iron of a steel
MOST_RATIOS = 20  # the sum of molar ratios, such as 0.5, 1, 1, 1; more is an alloy without its base
_BALANCE = re.compile(r"(bal(ance)?|rest|rem(ainder)?|base|matrix)\.?")
_NONE = NO_LABEL | {"na", "none", "nil", "nd", "n.d.", "tr", "tr.", "trace", "...", "/"}


@dataclass
class ElementColumns:
    section: Section
    components: dict[int, Component]  # by position
    values: np.ndarray  # a row for each of the section's; NaN for a cell that is no amount
    amounts: Amounts

    @classmethod
    def find(cls, section: Section, amounts: Amounts) -> "ElementColumns | None":
        """None unless several columns are headed by an element and hold amounts."""
        named = {i: each for i, name in enumerate(section.header) if (each := read_component(name))}
        at, wt = ({c.formula for c in named.values() if c.unit == unit} for unit in ("at", "wt"))
        if at and at == wt:  # given both ways
            named = {i: each for i, each in named.items() if each.unit == (amounts or "at")}
        if len(named) < 2:
            return None
        values = {
            i: _read_amounts(section, i, each.unit)
            for i, each in named.items()
            if each.unit or _may_hold_amounts(section.sample(SAMPLE_ROWS)[i])
        }
        for position in _find_strays(section, named, values):
            del values[position]
        if len(values) < 2:
            return None
        return cls(section, {i: named[i] for i in values}, np.array([*values.values()]).T, amounts)

    @property
    def positions(self) -> list[int]:
        return list(self.components)

    def __str__(self) -> str:
        names = ", ".join(each.formula for each in self.components.values())
        unit = "weight percent" if self._unit == "wt" else "atoms or moles"
        return f"the columns {names}, as {unit}" + ", with iron as the balance" * self._is_steel

    def count_distinct(self) -> int:
        return len(np.unique(np.nan_to_num(self.values), axis=0))

    def count_agreeing(self, batch: Structures) -> int:
        """How many formulas, one a row, hold the elements of their row's largest amount."""
        main = self._atoms[np.nan_to_num(self.values).argmax(axis=1)]
        return int(((main > 0) <= (element_amounts(batch) > 0)).all(axis=1).sum())

    def measure_gaps(self, batch: Structures) -> np.ndarray:
        """How far each row's formula is from its amounts, in atomic fraction.

        It is 0 where the columns tell only a part, such as the dopants or the metals of an oxide.
        """
        own, gaps = element_fractions(batch), []
        is_listed = self._atoms.any(axis=0)
        for unit in (self.amounts,) if self.amounts else ("at", "wt"):
            with suppress(OrbifieldError):
                found = element_fractions(replace(self, amounts=unit).read()[0])
                is_whole = found.any(axis=1) & ~own[:, ~(is_listed | found.any(axis=0))].any(axis=1)
                gaps.append(abs(found - own).max(axis=1) * _if_most(is_whole))
        if gaps:
            return np.min(gaps, axis=0)
        # Percentages without their base metal still show that AlSi is not half silicon.
        is_alloy = ~own[:, [SPECIES[symbol] for symbol in ANIONS - {"D"}]].any(axis=1)
        has_units = all(each.unit for each in self.components.values())
        is_equimolar = np.isclose(own.max(axis=1) * np.count_nonzero(own, axis=1), 1)
        return _if_most(has_units & is_alloy & is_equimolar & own[:, is_listed].any(axis=1))

    def read(self) -> tuple[Structures, dict[int, str]]:
        """A formula for each row, which is also its id, and why some rows give none."""
        names = [each.formula for each in self.components.values()]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise OrbifieldError(f"two columns give the amount of {twice[0]}: delete one")
        values, unit = self.values, self._unit
        if self._is_steel:
            names, values = [*names, "Fe"], np.c_[values, np.full(len(values), BALANCE)]
        shares, causes = self._close(values)
        parts = parse_formulas(names)[0]
        if unit == "wt":
            shares = shares / [
                molar_mass({SYMBOLS[code]: n for code, n in each}) for each in contents(parts)
            ]
        atoms = shares @ element_amounts(parts)
        if unit == "wt":
            atoms *= 100 / shares.sum(axis=1, keepdims=True).clip(1e-300)
        rows, species = np.nonzero(atoms)
        sizes = np.bincount(rows, minlength=len(atoms))
        batch = formula_rows(sizes, species, atoms[rows, species], [""] * len(atoms))
        return replace(batch, ids=formulas(batch)), causes

    @cached_property
    def _atoms(self) -> np.ndarray:
        """Of each column's element or compound, by atomic number."""
        parts = parse_formulas([each.formula for each in self.components.values()])[0]
        return element_amounts(parts)

    @cached_property
    def _unit(self) -> str:
        units = {each.unit for each in self.components.values()} & {"at", "wt"}
        if len(units | {self.amounts} - {None}) > 1:
            what = f"--amounts {self.amounts}" if len(units) == 1 else "others"
            raise OrbifieldError(f"its columns of elements are in {min(units)}%, unlike {what}")
        if not (units or self.amounts):
            raise OrbifieldError(
                f"its columns of elements may be in weight percent or in atoms: {WHICH_PERCENT}"
            )
        return "".join(units) or str(self.amounts)

    @cached_property
    def _is_percent(self) -> bool:
        return self._unit == "wt" or any(each.unit for each in self.components.values())

    @cached_property
    def _typical_total(self) -> float:
        totals = np.where(np.isinf(self.values).any(axis=1), 100, np.nansum(self.values, axis=1))
        return float(np.median(totals[totals > 0])) if totals.any() else 0.0

    @cached_property
    def _is_steel(self) -> bool:
        """Whether the table lists what is added to iron, and leaves the iron out."""
        names = {each.formula for each in self.components.values()}
        is_superalloy = names & {"Al", "Co", "Ta", "Ti"} and not names & {"Mn", "Ni"}
        is_like_steel = ("C" in names and not is_superalloy) or {"Cr", "Ni"} <= names
        is_open = self._typical_total < MOST_ALLOYING and not _closes(self.values)
        return bool(self._is_percent and "Fe" not in names and is_like_steel and is_open)

    def _close(self, values: np.ndarray) -> tuple[np.ndarray, dict[int, str]]:
        """The amounts with their balance, and why some rows make no whole. Those become 0."""
        is_balance = np.isinf(values)
        shares = np.where(np.isfinite(values), values, 0)
        totals, n_balances = shares.sum(axis=1), is_balance.sum(axis=1)
        shares += is_balance * (100 - totals)[:, None]
        whole = 100 if self._is_steel or self._typical_total > 2 else 1
        is_off = np.where(n_balances, totals >= 100, abs(totals - whole) > MEASURED * whole)
        if 2 * is_off.sum() > len(is_off):
            is_in_ratios = self._unit == "at" and self._typical_total < MOST_RATIOS
            if not is_in_ratios or any("%" in self.section.header[i] for i in self.components):
                raise OrbifieldError(
                    f"its columns of elements add up to about {self._typical_total:.3g}, not 100: "
                    "if the main element is missing, add its column and fill it with 'bal.'"
                )
            is_off = totals == 0
        causes = {
            row: f"its elements add up to {totals[row]:.4g}, not {whole}"
            for row in np.flatnonzero(is_off).tolist()
        }
        causes |= dict.fromkeys(np.flatnonzero(n_balances > 1).tolist(), "it has two balances")
        causes |= dict.fromkeys(np.flatnonzero(totals == 0).tolist(), "it has no amounts")
        for row, column in np.argwhere(np.isnan(values)).tolist():
            position = self.positions[column]
            text = tidy(self.section.sheet.cells[self.section.rows[row], position])
            causes[row] = f"{self.section.header[position]} is {text!r}, which is no amount"
        shares[list(causes)] = 0
        return shares, dict(sorted(causes.items()))


def _if_most(are_so: np.ndarray | np.bool_) -> np.ndarray:
    """1 for each such row, unless they are so few that it may be chance."""
    return np.asarray(are_so) * float(are_so.mean() > 0.5)


def _may_hold_amounts(cells: np.ndarray) -> bool:
    """False for a column of words, or of large numbers, such as Tm for a melting point."""
    texts = [text for cell in cells if (text := tidy(cell).casefold()) not in _NONE]
    numbers = [re.search(r"\d+", text) for text in texts if not _BALANCE.fullmatch(text)]
    return 2 * sum(not found or int(found[0][:9]) > 100 for found in numbers) <= len(texts)


def _read_amounts(section: Section, position: int, unit: str) -> np.ndarray:
    scale = 1e-4 if unit == "ppm" else 100 if "frac" in section.header[position].lower() else 1

    def read(text: str) -> float:
        if text in _NONE:
            return 0.0
        if _BALANCE.fullmatch(text):
            return BALANCE
        number = read_number(text.lstrip("<≤ "))
        if number is None or not re.fullmatch(r"((wt|at|mol|mass)\.? ?)?%?", number.unit):
            return np.nan
        value = min(number.values.values()) * (1 if "%" in number.unit else scale)
        if text[0] in "<≤":
            return 0.0 if value <= TRACE else np.nan
        return value if 0 <= value < BALANCE else np.nan

    texts = [
        f"{as_shown(cell)}%" if type(cell) is Percentage else tidy(cell)
        for cell in section.column(position)
    ]
    if UNCALCULATED in texts:
        section.read(position, section.header[position])  # which says how to mend it
    values = {text: read(text.casefold()) for text in set(texts)}
    return np.array([values[text] for text in texts], np.float64)


def _closes(values: np.ndarray) -> bool:
    """Whether nearly all rows add up to 100, or to 1."""
    totals = np.nansum(values, axis=1)
    return any(np.mean(abs(totals / whole - 1) <= MEASURED) > 0.8 for whole in (1, 100))


def _find_strays(
    section: Section, named: dict[int, Component], values: dict[int, np.ndarray]
) -> list[int]:
    """The columns that only look like elements, such as a hardness H or a target y."""
    stated = [i for i in values if named[i].unit]
    bare = [i for i in values if i not in stated and not np.isinf(values[i]).any()]
    table = np.array([*values.values()]).T
    if len(values) < 3 or not bare:
        return []
    if len(stated) > 1 and _closes(own := np.array([values[i] for i in stated]).T):
        totals = np.nansum(own, axis=1)
        gaps = (100 if np.median(totals) > 2 else 1) - totals
        return [i for i in bare if np.nansum(abs(gaps - values[i]) - abs(gaps)) > 0]
    if _closes(table):
        return []
    if len(stated) > 1:
        outside = [i for i in bare if not stated[0] < i < stated[-1]]
        return [
            i
            for i in outside
            if len(named[i].formula) == 1 or named[i].formula in ("Tm", "Hf", "Br")
        ]
    for position in reversed(bare):
        if _closes(np.delete(table, list(values).index(position), axis=1)):
            return [position]
    is_capitalized = any(section.header[i][0].isupper() for i in values)
    return [
        i
        for i in bare
        if section.header[i] == "y" or (is_capitalized and section.header[i].islower())
    ]
