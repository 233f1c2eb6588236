"""What a screen can ask that needs no model, such as a price or a crystal system."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from orbifield.descriptors.composition.charges import assign_charges, net_charges
from orbifield.learning.data.featurizers import Cache, compute_once
from orbifield.learning.data.targets import Target
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.flags import Flag, Flags, Level
from orbifield.learning.model.answer import P_STRUCTURE, STRUCTURE, Answer
from orbifield.learning.model.stand_ins import StandIns
from orbifield.properties.structure_types.likely_cells import find_likely_cells
from orbifield.structures import Structures
from orbifield.structures.composition import element_fractions
from orbifield.structures.elements import (
    LAST_DESCRIBED,
    SPECIES,
    SYMBOLS,
    element_property,
    parse_elements,
)
from orbifield.structures.symmetry import space_groups

GRAMS_PER_CM3 = 1.66053907  # of one atomic mass unit in each Å³
FRACTION = "fraction:"
# Each crystal system with its last space group
SYSTEMS = {
    "triclinic": 2,
    "monoclinic": 15,
    "orthorhombic": 74,
    "tetragonal": 142,
    "trigonal": 167,
    "hexagonal": 194,
    "cubic": 230,
}
NON_METALS = parse_elements("H B C N O F Si P S Cl As Se Br Te I")
# The supply risk's source lists none for what comes from air, water and sand.
PLENTIFUL, LOWEST_RISK = parse_elements("H N O Si Ne Ar"), 1.0
NO_CRYSTAL = Flag(Level.BLANK, "no answer: it is no crystal, or too large to find its symmetry")


@dataclass(frozen=True)
class Fact:
    """`compute` gives each structure's value, or the number of its class; NaN where it has none."""

    name: str
    compute: Callable[[Structures, Flags], np.ndarray]
    unit: str = ""
    classes: tuple[str, ...] = ()
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # for one class or more
    needs_crystal: bool = False
    typical_step: float = 1.0  # a miss of this size counts as one of a model's usual errors

    @property
    def target(self) -> Target:
        return Target(self.name, False, list(self.classes), [], False, self.unit)

    def blank(self, n: int) -> Answer:
        return Answer.blank(n, self.target, (STRUCTURE, P_STRUCTURE) * self.needs_crystal)

    def answer(self, structures: Structures, cache: Cache, n_jobs: int | None) -> Answer:
        """A formula's is that of its likeliest structure, and no surer than the structure is."""
        if not (self.needs_crystal and structures.is_formula.any()):
            return self._of(structures)
        rows, owners = np.flatnonzero(structures.is_formula), np.arange(len(structures))
        stand_ins: StandIns = compute_once(
            cache, StandIns, lambda: StandIns.of(structures, rows, find_likely_cells, n_jobs)
        )
        whole, likely = self._of(stand_ins.batch), stand_ins.likely
        found = whole[owners]
        if self.classes:
            chances = found.prediction.value
            agrees = np.nansum(whole.prediction.value[stand_ins.places] * chances[likely.owners], 1)
            sure = np.bincount(likely.owners, agrees * likely.probabilities, len(found))[rows, None]
            chances[rows] = sure * chances[rows] + (1 - sure) / len(self.classes)
        stand_ins.name_in(found, owners)
        return found

    def _of(self, structures: Structures) -> Answer:
        found = self.blank(len(structures))
        values = self.compute(structures, found.flags)
        if not self.classes:
            return replace(found, prediction=Prediction(values, np.column_stack([values, values])))
        chances = 1.0 * (values[:, None] == np.arange(len(self.classes)))
        chances[np.isnan(values)] = np.nan
        return replace(found, prediction=Prediction(chances))


def find_fact(name: str) -> Fact | None:
    if name.startswith(FRACTION):
        return fraction_of(name.removeprefix(FRACTION))
    return FACTS.get(name)


def fraction_of(elements: str) -> Fact:
    """The share of the atoms that are of these elements or families."""
    compute = partial(_fraction, parse_elements(elements))
    return Fact(FRACTION + elements.strip(), compute, typical_step=0.02)


def _fraction(numbers: list[int], structures: Structures, _: Flags) -> np.ndarray:
    return element_fractions(structures)[:, numbers].sum(axis=1).round(12)


def _masses(structures: Structures) -> np.ndarray:
    """What each element adds to the mean mass of an atom; column Z is element Z."""
    masses = np.nan_to_num(element_property("mass"))
    return element_fractions(structures)[:, : len(masses)] * masses


def _mean_by_mass(
    structures: Structures, flags: Flags, values: np.ndarray, noun: str
) -> np.ndarray:
    masses = _masses(structures)
    means = masses @ np.nan_to_num(values) / masses.sum(axis=1)
    for number in np.flatnonzero(np.isnan(values) & masses.any(axis=0)).tolist():
        rows = masses[:, number] > 0
        means[rows] = np.nan
        flags.replace(rows, Flag(Level.BLANK, f"no answer: {SYMBOLS[number]} has no listed {noun}"))
    return means


def _price(structures: Structures, flags: Flags) -> np.ndarray:
    return _mean_by_mass(structures, flags, element_property("price"), "price")


def _supply_risk(structures: Structures, flags: Flags) -> np.ndarray:
    risks = element_property("supply_risk").copy()
    risks[PLENTIFUL] = LOWEST_RISK
    return _mean_by_mass(structures, flags, risks, "supply risk")


def _density(structures: Structures, flags: Flags) -> np.ndarray:
    flags.add(~structures.is_bulk, Flag(Level.BLANK, "no answer: it is no crystal"))
    return GRAMS_PER_CM3 * _masses(structures).sum(axis=1) * structures.n_atoms / structures.volumes


def _crystal_system(structures: Structures, flags: Flags) -> np.ndarray:
    groups = space_groups(structures)
    flags.add(groups == 0, NO_CRYSTAL)
    return np.where(groups > 0, np.searchsorted(list(SYSTEMS.values()), groups), np.nan)


def _is_balanced(structures: Structures, _: Flags) -> np.ndarray:
    """Whether usual charges can add up to 0. Elements and alloys of metals need no charges."""
    fractions = element_fractions(structures)
    is_balanced = np.where(fractions[:, LAST_DESCRIBED + 1 :].any(axis=1), np.nan, 1.0)
    is_ionic = fractions[:, NON_METALS].any(axis=1) & (np.count_nonzero(fractions, axis=1) > 1)
    if len(rows := np.flatnonzero(is_ionic & (is_balanced == 1))):
        owners, numbers = fractions[rows].nonzero()
        terms, starts = fractions[rows[owners], numbers], owners.searchsorted(np.arange(len(rows)))
        charges = assign_charges(starts, owners, numbers, terms)
        has_hydrogen = fractions[rows[owners], SPECIES["H"]] > 0
        for symbol, lowest in (("C", -4), ("N", -3)):  # as in methylammonium
            charges[has_hydrogen & (numbers == SPECIES[symbol]), 0] = lowest
        is_balanced[rows] = np.abs(net_charges(starts, terms, charges)[1]) < 1e-3
    return is_balanced


FACTS = {
    each.name: each
    for each in (
        Fact("price", _price, "USD/kg", typical_step=10.0),
        Fact("supply-risk", _supply_risk, typical_step=0.5),
        Fact("density", _density, "g/cm³", needs_crystal=True, typical_step=0.2),
        Fact(
            "symmetry",
            _crystal_system,
            classes=tuple(SYSTEMS),
            aliases={
                "uniaxial": ("tetragonal", "trigonal", "hexagonal"),
                "rhombohedral": ("trigonal",),
            },
            needs_crystal=True,
        ),
        Fact(
            "charge-balanced",
            _is_balanced,
            classes=("no", "yes"),
            aliases={"true": ("yes",), "1": ("yes",), "false": ("no",), "0": ("no",)},
        ),
    )
}
