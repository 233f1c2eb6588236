"""A sentence for each listed row, on why it is there."""

import numpy as np

from orbifield.discover.ranking.choosing import Choice
from orbifield.discover.ranking.criteria import Aim, Criteria
from orbifield.discover.ranking.uncertainty import chance_of
from orbifield.properties.summary import percent

SURE = 0.9  # a requirement that is met with a lower chance is named


def explain_list(choice: Choice, criteria: Criteria, explore: bool) -> list[str]:
    rows = choice.rows
    standings = [
        _standings(aim, aim.values(rows.answers[aim.quantity.name])) for aim in criteria.aims
    ]
    wishes = criteria.requirements
    chances = np.array([chance_of(each, rows.answers[each.quantity.name]) for each in wishes])
    sentences = []
    for row in range(len(rows)):
        parts = [" and ".join(own[row] for own in standings) + " of the list"] * bool(standings)
        if explore:
            parts.append("not yet measured, and it may be better than predicted")
        elif len(standings) > 1 and choice.fronts[row] == 1 and not rows.tiers[row]:
            parts.append("no candidate is surely better in every aim")
        if wishes:
            weakest = int(chances[:, row].argmin())
            chance = chances[weakest, row]
            doubt = f"the main doubt is {wishes[weakest]} ({percent(chance)} likely)"
            if chance < SURE or not parts:
                parts.append("it very likely meets each requirement" if chance >= SURE else doubt)
        if rows.tiers[row]:
            parts.append("it comes late for the caution in its note")
        text = "; ".join(parts)
        sentences.append(f"{text[0].upper()}{text[1:]}.")
    return sentences


def _standings(aim: Aim, values: np.ndarray) -> list[str]:
    """As `the 2nd highest magnetization`."""
    name = aim.quantity.target.title or aim.quantity.name
    name = f"chance of {aim.word}" if aim.classes else name
    best = f"{'highest' if aim.sign > 0 else 'lowest'} {name}"
    places = (1 + np.sort(-aim.sign * values).searchsorted(-aim.sign * values)).tolist()
    return [f"the {_ordinal(place)} {best}" if place > 1 else f"the {best}" for place in places]


def _ordinal(n: int) -> str:
    ending = "th" if n % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(n % 10, "th")
    return f"{n}{ending}"
