"""What a model says about itself beyond its fitted numbers. A user's own model declares nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from orbifield.learning.data.targets import Target
from orbifield.learning.ensemble.ensemble import Prediction
from orbifield.learning.model.answer import Answer, Extra
from orbifield.structures import Structures

# The chance that each true value is under a limit, as the interval of a prediction gives it
ChanceBelow = Callable[[Prediction, float], np.ndarray]


class LikelyCells(NamedTuple):
    """The structures that some formulas may have, by formula and then with the likeliest first."""

    cells: Structures
    owners: np.ndarray
    probabilities: np.ndarray
    names: np.ndarray
    causes: dict[int, str]  # why each formula that has no cell has none


FindCells = Callable[[Structures, int | None], LikelyCells]  # of formulas, and `n_jobs`


class Scope(NamedTuple):
    """The structures that a model is about."""

    applies: Callable[[Structures], np.ndarray]
    otherwise: str  # why the others get no answer


class Condition(NamedTuple):
    """What the answers of several models hang on, such as being a ferromagnet."""

    name: str
    chance: Callable[[Answer], np.ndarray]
    assume: Callable[[Answer], Answer]  # the answer if it were sure to hold


@dataclass(frozen=True, kw_only=True)
class Declaration:
    name: str = ""
    title: str = ""  # for headings and axes
    short: str = ""  # heads its column in a narrow table
    in_overview: bool = True  # whether the overview of all models has that column
    is_minor: bool = False  # that column gives way in a terminal that is full
    unit: str = ""
    digits: int = 3  # after the decimal point, in the terminal
    least_shown: float = 0.0  # a card leaves out the elements whose sites are all under this
    quantity: str = ""  # the text of the column `quantity`
    caption: str = ""  # what its numbers mean, for wherever they stand alone
    caveat: str = ""  # what must be said with them even in an overview
    extras: tuple[Extra, ...] = ()
    needs_crystal: bool = False
    find_cells: FindCells | None = None  # for a formula; `load` sets it where a crystal is needed
    lowest_structure_wins: bool = False  # a formula's value is the least of all its structures'
    takes_reference: bool = False
    scope: Scope | None = None
    # Changes a finished answer in place, as where a rule of physics overrules the model. It is also
    # given the target, the structures, and which of those the model accepts.
    amend: Callable[[Answer, Target, Structures, np.ndarray], None] | None = None
    # For `screen`, if the interval does not tell all: the chance that true values are under a limit
    chance_below: Callable[[Answer, float, ChanceBelow], np.ndarray] | None = None
    condition: Condition | None = None  # `screen` counts it once among all requirements
    # Which saved copies are from before the model changed its meaning, and how those are declared
    earlier: "tuple[Callable[[Any], bool], Declaration] | None" = None
    explains_by_hill_limit: bool = False
    added_term: str = "physics added to the networks' answer"  # its name in an explanation
