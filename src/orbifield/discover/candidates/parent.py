"""A parent and its possible changes. A candidate takes one option from each `Alternatives`."""

import math
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from orbifield.discover.candidates.crystal import Crystal, add_sites, as_crystal, symmetry_as_given
from orbifield.discover.candidates.holes import find_holes
from orbifield.discover.candidates.mixes import TRACE, Mixes, hash_rows, tidy_mixes
from orbifield.discover.candidates.request import VACANCY, Replaced, Request
from orbifield.discover.candidates.sites import Site, list_sites
from orbifield.errors import Failure, StructureError
from orbifield.structures import Structures
from orbifield.structures.composition import elements_in
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.symmetry import MAX_SITES_SEARCHED, site_kinds

UNCHANGED = "none"
_NAMES = ("vacancy", *SYMBOLS[1:])
_AS_ID = str.maketrans({"→": "-", "(": "@", ")": "", " ": ""})


class Alternatives(NamedTuple):
    """The options for one element or site, or for the holes. Option 0 changes nothing."""

    element: int  # that is replaced; VACANCY for an insertion
    places: list[np.ndarray]  # the sites that an option may change
    options: np.ndarray  # (n,) each one's place
    species: np.ndarray
    fractions: np.ndarray
    texts: list[str]


class Parent:
    """Sites that hold the same in every candidate form a sublattice.

    Candidates are numbered through all combinations of options, the last choice changing fastest.
    """

    def __init__(self, one: Structures, request: Request) -> None:
        self.one, self.id = one, str(one.ids[0])
        self.elements = elements_in(one)
        self.met: set[str] = set()  # the targets that it has
        self.named: list[Site] = []
        self.choices: list[Alternatives] = []
        self.is_wanted = request.has_zero  # whether it is a candidate itself
        self.layout = one  # with the holes as empty sites
        for rule in request.rules:
            for target in rule.targets:
                for element in sorted(set(target.elements).intersection(self.elements)):
                    self._add_replacement(target, element, rule.species, request.fractions)
        if request.inserted:
            self._add_insertion(request)
        self.is_wanted |= not (request.rules or request.inserted)
        count = math.prod(len(choice.texts) for choice in self.choices)
        self.numbers = range(0 if self.is_wanted else 1, count)
        self._find_sublattices()

    def refuse(self, cause: str) -> StructureError:
        return StructureError([Failure(self.one.sources[0], self.id, cause)])

    @cached_property
    def symmetry(self) -> tuple[Crystal, Any] | None:
        if not self.one.is_bulk[0]:
            return None
        crystal = as_crystal(self.one, site_kinds(self.one))
        found = symmetry_as_given(crystal)
        return None if found is None else (crystal, found)

    def lacks_symmetry(self, what: str) -> StructureError:
        return self.refuse(
            f"{what} need a crystal with a space group, of up to {MAX_SITES_SEARCHED:,} sites"
        )

    def sites_of(self, element: int) -> list[Site]:
        return list_sites(self.one, *self.symmetry, element) if self.symmetry else []

    def _add_replacement(
        self, target: Replaced, element: int, species: list[int], fractions: list[float]
    ) -> None:
        name, place = SYMBOLS[element], np.flatnonzero((self.one.elements == element).any(axis=1))
        if target.site:
            if self.symmetry is None:
                raise self.lacks_symmetry("sites")
            sites = [site for site in self.sites_of(element) if site.is_called(target.site)]
            if not sites:
                return
            name += f"({sites[0].label if len(sites) == 1 else sites[0].wyckoff})"
            place = np.concatenate([site.members for site in sites])
            self.named += sites
        self.met.add(target.name)
        self.is_wanted |= element in species
        options = list(product([0], [new for new in species if new != element], fractions))
        texts = [f"{name}→{_NAMES[new]}{_share(f)}" for _, new, f in options]
        self._add_choice(element, [place], options, texts)

    def _add_insertion(self, request: Request) -> None:
        if self.symmetry is None:
            raise self.lacks_symmetry("holes")
        holes, places = find_holes(self.one, *self.symmetry, request.holes), []
        for hole in holes:
            places.append(len(self.layout.positions) + np.arange(len(hole.positions)))
            self.layout = add_sites(self.layout, hole.positions)
        options = list(product(range(len(holes)), request.inserted, request.fractions))
        texts = [f"+{_NAMES[new]}({holes[k].label}){_share(f)}" for k, new, f in options]
        self._add_choice(VACANCY, places, options, texts)

    def _add_choice(
        self, element: int, places: list[np.ndarray], options: list[Any], texts: list[str]
    ) -> None:
        if options:
            columns = map(np.array, zip((0, 0, 0.0), *options, strict=True))
            where, species, fractions = columns
            self.choices.append(
                Alternatives(element, places, where, species, fractions, ["", *texts])
            )

    def _find_sublattices(self) -> None:
        layout = self.layout
        places = [place for choice in self.choices for place in choice.places]
        marks = np.zeros((len(layout.positions), 1 + len(places)), np.uint64)
        marks[:, 0] = Mixes(layout.species[None], layout.occupancies[None]).labels()
        if layout.is_formula[0]:
            marks[:, 0] = np.arange(len(marks))
        for column, place in enumerate(places, 1):
            marks[place, column] = 1
        _, self.firsts, self.sublattices, self.multiplicities = np.unique(
            hash_rows(marks), return_index=True, return_inverse=True, return_counts=True
        )
        own = layout.filling[self.firsts]
        self.capacities = np.where(own > 0, own, 1.0)  # how full each sublattice can be
        self.layout = replace(layout, arrays={"sublattice": self.sublattices})

    def _options(self, numbers: np.ndarray) -> list[tuple[Alternatives, np.ndarray]]:
        picked = []
        for choice in reversed(self.choices):
            numbers, option = np.divmod(numbers, len(choice.texts))
            picked.append((choice, option))
        return picked[::-1]

    def mixes(self, numbers: np.ndarray) -> Mixes:
        """What each candidate's sublattices hold; nothing, if it replaces more atoms than exist."""
        own, held = self.layout.occupancies[self.firsts], self.layout.elements[self.firsts]
        width = own.shape[1]
        shape = (len(numbers), len(own), width + len(self.choices))
        species, amounts = np.zeros(shape, np.uint8), np.zeros(shape)
        species[:, :, :width], amounts[:, :, :width] = self.layout.species[self.firsts], own
        slots = np.full(len(own), width)
        for choice, option in self._options(numbers):
            is_in = np.zeros((len(choice.places), len(own)), bool)
            for row, place in zip(is_in, choice.places, strict=True):
                row[self.sublattices[place]] = True
            shares = choice.fractions[option, None] * is_in[choice.options[option]]
            if choice.element != VACANCY:
                taken = shares[:, :, None] * (own * (held == choice.element))
                amounts[:, :, :width] -= taken
                shares = taken.sum(axis=2)
            changed = np.flatnonzero(is_in.any(axis=0))
            species[:, changed, slots[changed]] = choice.species[option, None]
            amounts[:, changed, slots[changed]] = shares[:, changed]
            slots[changed] += 1
        amounts[(amounts[:, :, :width] < -TRACE).any(axis=(1, 2))] = 0
        mixes = tidy_mixes(species[:, :, : slots.max()], amounts[:, :, : slots.max()])
        if not self.one.is_formula[0]:
            return mixes
        return tidy_mixes(*(array.reshape(len(numbers), 1, -1) for array in mixes))

    def names(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The id of each candidate, and its changes in words."""
        ids, changes = np.full(len(numbers), self.id, object), np.full(len(numbers), "", object)
        is_changed = np.zeros(len(numbers), np.int64)
        for choice, option in self._options(numbers):
            tags = [
                text and "_" + text.replace(") ", "-").translate(_AS_ID) for text in choice.texts
            ]
            texts = [choice.texts, [text and "; " + text for text in choice.texts]]
            ids += np.array(tags, object)[option]
            changes += np.array(texts, object)[is_changed, option]
            is_changed |= option > 0
        changes[is_changed == 0] = UNCHANGED
        return ids, changes


def _share(fraction: float) -> str:
    return "" if fraction == 1 else f" {fraction:.6g}"
