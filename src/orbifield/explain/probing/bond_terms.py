"""A prediction, split among the kinds of bond and the atoms themselves.

Some elements of the structure are kept, and the others become one reference element. What a set of
elements adds only when all of them are kept (its Möbius dividend) goes to the bonds within it. The
terms are means over several references, and add up to the prediction.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations, starmap
from typing import NamedTuple

import numpy as np

from orbifield.descriptors.fingerprint.chemistry import properties
from orbifield.explain.probing.probe import Probe
from orbifield.explain.probing.stand_ins import ORDINARY, choose_references
from orbifield.explain.quantities.bonds import in_order
from orbifield.learning.model.predictor import in_scope
from orbifield.structures.composition import elements_in

EVERY_SET = 6  # with more elements, most sets of three or more are left out
BUDGET_SITES = 12_000  # to predict for; a large cell gets fewer references
FEWEST_ABSENT = 3  # training elements that a structure lacks, for a mean over them
CLEARLY = 3.0  # times the other end's loss, from which the cation is a bond's neighbour
SMALL_ATOM = 1.2  # Å of covalent radius; no reference can stand in for the bonds of such atoms

Pair = tuple[int, int]


class BondTerms(NamedTuple):
    """One row's terms. Added to the prediction for references alone, they give the row's."""

    bonds: dict[Pair, float]  # by centre and neighbour
    atoms: dict[int, float]
    losses: dict[int, np.ndarray]  # how far the prediction falls with each reference for an element


class Game(NamedTuple):
    probe: Probe
    sets: list[tuple[int, ...]]  # of elements, from the empty one to all
    is_kept: np.ndarray  # the atoms that each copy keeps
    places: np.ndarray  # the copy for each set and row


class Alone(NamedTuple):
    """What an element adds by itself, at its share of the atoms."""

    among_like: float
    among_references: float


def split_by_bonds(
    probe: Probe, n_references: int = len(ORDINARY)
) -> tuple[list[BondTerms], list[int]]:
    """Each row's terms, and the references. Both are empty if the model refuses the copies."""
    present = elements_in(probe.cell)
    fixed = [] if probe.per_site else _indispensable(probe, present)
    sets = _sets([number for number in present if number not in fixed])
    if probe.per_site:
        game = Game(probe.larger, sets, *_keep_centres(probe.larger, sets))
    else:
        is_kept = np.array([np.isin(probe.cell.elements, [*each, *fixed]) for each in sets])
        game = Game(probe, sets, is_kept, np.arange(len(sets))[:, None])
    (values, references), kinds, found = _play(game, n_references), probe.kinds, []
    if not references:
        return [], []
    dividends = _dividends(sets, values).mean(axis=0)
    without = {z: sets.index(tuple(n for n in sets[-1] if n != z)) for z in sets[-1]}
    for row, site in enumerate(probe.sites):
        own = kinds.row == site
        pairs = zip(kinds.centre[own].tolist(), kinds.neighbour[own].tolist(), strict=True)
        shares = dict(zip(pairs, kinds.share[own].tolist(), strict=True))
        by_set = dict(zip(sets[1:], dividends[1:, row].tolist(), strict=True))
        if probe.per_site or fixed:
            centres = [int(probe.cell.numbers[site])] if probe.per_site else fixed
            around = [(a, b) for a, b in shares if a in centres and b not in fixed]
            terms = _around_centres(by_set, around)
        else:
            terms = _among_all(by_set, shares, _alone(probe, references, dividends[0, 0]))
        terms.losses.update({z: values[:, -1, row] - values[:, i, row] for z, i in without.items()})
        found.append(terms)
    return found, references


def replace_in_formula(probe: Probe) -> tuple[dict[int, np.ndarray], list[int]]:
    """The `losses` of a formula's elements, NaN where there is no answer; and the references."""
    cell, present = probe.cell, elements_in(probe.cell)
    references = choose_references(probe.model.domain.elements, present)
    swaps = [np.where(cell.elements == z, new, cell.species) for z in present for new in references]
    values = probe.ask(probe.with_species(np.array([cell.species, *swaps])))[:, 0]
    losses = (values[0] - values[1:]).reshape(len(present), len(references))
    return dict(zip(present, losses, strict=True)), references


def is_small(number: int) -> bool:
    return bool(properties()["covalent radius"][number] <= SMALL_ATOM)


def _indispensable(probe: Probe, present: list[int]) -> list[int]:
    """The elements without which the model has no answer, as U for `uranium-order`."""
    species = [np.where(probe.cell.elements == n, ORDINARY[0], probe.cell.species) for n in present]
    without = replace(probe.copies(len(present)), species=np.concatenate(species))
    return np.array(present)[~in_scope(probe.model, without)].tolist()


def _sets(players: list[int]) -> list[tuple[int, ...]]:
    n = len(players)
    sizes = range(n + 1) if n <= EVERY_SET else (0, 1, 2, n - 1, n)
    return [each for size in sizes for each in combinations(players, size)]


def _play(game: Game, n_references: int) -> tuple[np.ndarray, list[int]]:
    """The predictions as (n_references, n_sets, n_rows), and the references."""
    probe, sets, is_kept, places = game
    present, rows = elements_in(probe.cell), np.arange(len(probe.sites))
    absent = choose_references(probe.model.domain.elements, present)
    n_references = min(n_references, max(1, BUDGET_SITES // (probe.cost * len(is_kept))))
    has_enough = len(absent) >= FEWEST_ABSENT
    references = np.array(absent[:n_references] if has_enough else absent + present)
    species = [np.where(is_kept, probe.cell.species, number) for number in references]
    values = probe.ask(probe.with_species(np.concatenate(species)))
    values = values.reshape(len(references), len(is_kept), -1)[:, places, rows]
    is_answered = np.isfinite(values).all(axis=(1, 2))
    if not is_answered.any():
        return values, []
    values, references = values[is_answered], references[is_answered]
    if has_enough:
        return values, references.tolist()
    # Any of so few elements may form the bonds that count. Take the one with the smallest terms.
    dividends = _dividends(sets, values)
    usual = np.median(np.vstack([dividends[:, 0], np.zeros(len(rows))]), axis=0)
    chosen = (abs(dividends[:, 0] - usual) + abs(dividends[:, 1:]).sum(axis=1)).argmin(axis=0)
    return values[chosen, :, rows].T[None], np.unique(references[chosen]).tolist()


def _dividends(sets: list[tuple[int, ...]], values: np.ndarray) -> np.ndarray:
    within = np.array([[set(part) <= set(whole) for part in sets] for whole in sets], float)
    return np.linalg.solve(within, values)


def _colour(probe: Probe, sites: np.ndarray) -> np.ndarray:
    """Number these sites so that no two neighbours have one number. Other sites get -1."""
    bonds, colours = probe.contacts, np.full(probe.cell.sizes[0], -1)
    for site in np.unique(sites):
        taken = set(colours[bonds.neighbour[slice(*bonds.centre.searchsorted([site, site + 1]))]])
        colours[site] = min(set(range(len(taken) + 1)) - taken)
    return colours


def _keep_centres(probe: Probe, sets: list[tuple[int, ...]]) -> tuple[np.ndarray, np.ndarray]:
    """What each copy keeps, and the copy for each set and row.

    A row's own atom always stays. Those of one element share a copy unless they are neighbours.
    """
    elements, numbers = probe.cell.elements, probe.cell.numbers[probe.sites]
    colours = np.max([_colour(probe, probe.sites[numbers == n]) for n in set(numbers)], axis=0)
    groups = list(zip(numbers.tolist(), colours[probe.sites].tolist(), strict=True))
    copies: dict[tuple[tuple[int, ...], Pair], int] = {}
    places = [
        [copies.setdefault((each, (0, 0) if g[0] in each else g), len(copies)) for g in groups]
        for each in sets
    ]
    is_kept = [
        np.isin(elements, each)
        | ((elements == number) & (elements[:, :1] == number) & (colours[:, None] == colour))
        for each, (number, colour) in copies
    ]
    return np.array(is_kept), np.array(places)


def _alone(probe: Probe, references: list[int], start: float) -> dict[int, Alone]:
    """Each element's own effect: on every site, and as lone atoms among references."""
    larger, present = probe.larger, elements_in(probe.cell)
    cell, species, thinning = larger.cell, [], []
    for number in present:
        held = (cell.elements == number) * cell.occupancies
        is_kept = (held > 0) & (_colour(larger, held.nonzero()[0]) == 0)[:, None]
        species += [np.full_like(cell.species, number)]
        species += [np.where(is_kept, cell.species, other) for other in references]
        thinning.append(held.sum() / np.array([cell.n_atoms[0], held[is_kept].sum()]))
    steps = larger.ask(larger.with_species(np.array(species))).reshape(len(present), -1) - start
    steps = np.nan_to_num(np.column_stack([steps[:, 0], steps[:, 1:].mean(axis=1)])) * thinning
    return dict(zip(present, starmap(Alone, steps.tolist()), strict=True))


def _around_centres(dividends: dict[tuple[int, ...], float], pairs: list[Pair]) -> BondTerms:
    """The centre is never replaced, so an element's dividend belongs to its bond to the centre."""
    terms = BondTerms(dict.fromkeys(pairs, 0.0), defaultdict(float), {})
    for members, value in dividends.items():
        _share(terms, [pair for pair in pairs if pair[1] in members], members, value)
    return terms


def _among_all(
    dividends: dict[tuple[int, ...], float], shares: dict[Pair, float], alone: dict[int, Alone]
) -> BondTerms:
    """An atom's own term is what it adds both among atoms of its element and among references.

    The rest of its element's dividend belongs to its bonds, by their solid angles. For a model that
    is a sum over bonds, this gives each kind its own sum.
    """
    pairs = sorted({in_order(*pair) for pair in shares})
    terms = BondTerms(dict.fromkeys(pairs, 0.0), defaultdict(float), {})
    for members, value in dividends.items():
        if len(members) > 1:
            inside = [(a, b) for a, b in pairs if a != b and a in members and b in members]
            _share(terms, inside, members, value)
            continue
        (number,) = members
        around = {b: share for (a, b), share in shares.items() if a == number}
        own = float(np.median([0.0, *alone[number]])) if around else value
        if list(around) == [number] and is_small(number):  # as in silicon, all is in the bonds
            own = 0.0
        terms.atoms[number] += own
        rest = value - own
        if number in around and len(around) > 1:
            like = around.pop(number) * (alone[number].among_like - own)
            terms.bonds[number, number] += like
            rest -= like
        for other, share in around.items():
            terms.bonds[in_order(number, other)] += rest * share / sum(around.values())
    losses = {n: sum(v for members, v in dividends.items() if n in members) for n in alone}
    return terms._replace(
        bonds={_orient(pair, value, losses): value for pair, value in terms.bonds.items()}
    )


def _share(terms: BondTerms, pairs: list[Pair], members: tuple[int, ...], value: float) -> None:
    """Evenly among the bonds, or among the atoms if they have none."""
    for pair in pairs:
        terms.bonds[pair] += value / len(pairs)
    for number in () if pairs else members:
        terms.atoms[number] += value / len(members)


def _orient(pair: Pair, value: float, losses: dict[int, float]) -> Pair:
    """The pair as (centre, neighbour): the anion last, unless the cation clearly matters more."""
    centre, neighbour = (np.sign(value) * losses[number] for number in pair)
    return pair[::-1] if centre > max(CLEARLY * neighbour, 0) else pair
