"""Which terms deserve a name. A term is inferred, and replacing its element tests it directly."""

from typing import NamedTuple

import numpy as np

from orbifield.explain.probing.bond_terms import BondTerms, is_small

MOST_REFERENCES = 0.8  # the share of them that must bear a term out
STANDS_OUT = 2.0  # times the effect of any other neighbour


class Claim(NamedTuple):
    """The one reason that a summary leads with."""

    subject: str  # an element, or a bond's orbitals
    element: int  # whose replacement bears it out
    contribution: float
    steps: np.ndarray  # of the prediction, with each reference in that element's place
    references: list[int]


def is_confirmed(term: float, losses: np.ndarray, least: float) -> bool:
    """Whether the term is large enough to tell, and replacing its element takes it away."""
    if not len(losses) or abs(term) < least:
        return False
    return bool(np.mean(np.sign(term) * losses > least) >= MOST_REFERENCES)


def confirms_bond(terms: BondTerms, pair: tuple[int, int], per_site: bool, least: float) -> bool:
    centre, neighbour = pair
    # Replacing B in TiB2 breaks all its bonds, so that is no test of B–B.
    if centre == neighbour and is_small(centre) and len(terms.losses) > 1 and not per_site:
        return False
    return is_confirmed(terms.bonds[pair], terms.losses[neighbour], least)


def stands_out(term: float, own: np.ndarray, others: list[np.ndarray]) -> bool:
    """Whether replacing the blamed element does clearly more than replacing any of the others."""
    effect, *rest = (np.sign(term) * np.nan_to_num(each).mean() for each in (own, *others))
    return bool(effect > STANDS_OUT * max(rest, default=0.0))
