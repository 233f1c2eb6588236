"""Subshells, and the entries of the orbital-field matrix, in a chemist's words.

An entry counts neighbours weighted by solid angle, and subshells are those of neutral atoms, so the
words are about elements, never about electrons or charges.
"""

from collections.abc import Sequence
from functools import cache

from orbifield.descriptors.fingerprint.chemistry import CAPACITY
from orbifield.structures.elements import LAST_DESCRIBED, SYMBOLS, element_property, valence

MOST_NAMED, MOST_IN_LABEL = 6, 4  # elements spelled out for one subshell
ABSENT_PAIRS = "orbital pairs that it lacks"


@cache
def open_subshells(number: int) -> str:
    """The neutral atom's, as "3d"; the outermost if all are full.

    An open f shell is named with the d shell through which it bonds, and a lone s electron with the
    full d shell below it.
    """
    period = int(element_property("period")[number])
    held = {slot[0]: int(slot[1:]) for slot in valence(number)}
    is_open = {letter: 0 < held.get(letter, 0) < full for letter, full in CAPACITY.items()}
    if is_open["f"]:
        letters = "fd"
    elif is_open["d"] or set(held) == {"d"}:
        letters = "d"
    else:
        letters = "p" if "p" in held else "ds" if is_open["s"] and "d" in held else "s"
    return "/".join(f"{period - {'d': 1, 'f': 2}.get(letter, 0)}{letter}" for letter in letters)


def with_subshells(number: int) -> str:
    return f"{SYMBOLS[number]} {open_subshells(number)}"


def slots_of(entry: str) -> list[str]:
    """The centre's subshell and the neighbour's, from a name such as "(d6,s2)"."""
    return entry.strip("()").split(",")


def holders(slot: str, elements: Sequence[int]) -> tuple[int, ...]:
    return tuple(z for z in elements if z <= LAST_DESCRIBED and slot in valence(z))


def holders_in_words(slot: str, elements: Sequence[int]) -> str:
    """Those of `elements` that have a subshell; empty if several do and none lacks it."""
    numbers = holders(slot, elements)
    having = [SYMBOLS[number] for number in numbers]
    lacking = [SYMBOLS[number] for number in elements if number not in numbers]
    if len(having) > 1 and not lacking:
        return ""
    if 0 < len(having) <= MOST_NAMED:
        return listed(having, "or")
    if having and len(lacking) <= MOST_NAMED:
        return f"all but {listed(lacking, 'and')}"
    examples = f" ({', '.join(having[:3])} and {len(having) - 3} more)" if having else ""
    return f"{slot} elements{examples}"


def holders_in_brief(slot: str, elements: Sequence[int]) -> str:
    """Those of `elements` that have a subshell, in few enough words to label a bar."""
    having = [SYMBOLS[number] for number in holders(slot, elements)]
    if len(having) == len(elements) > 1:
        return "any element"
    if len(having) <= MOST_IN_LABEL:
        return listed(having or [slot], "or")
    if len(having) > len(elements) / 2:
        return "most elements"
    return f"{', '.join(having[: MOST_IN_LABEL - 1])} and {len(having) - MOST_IN_LABEL + 1} more"


@cache
def commonness(slot: str) -> int:
    """How many elements of the periodic table have a subshell."""
    return len(holders(slot, range(1, LAST_DESCRIBED + 1)))


def name_like_slots(slots: Sequence[str], elements: Sequence[int]) -> list[str]:
    """For each slot, the rarest in the periodic table that just the same of `elements` have.

    Among those elements, such slots have equal entries, which no model can tell apart.
    """
    keys = {slot: holders(slot, elements) or slot for slot in slots}
    rarest_last = sorted(slots, key=commonness, reverse=True)
    names = {keys[slot]: slot for slot in rarest_last}
    return [names[keys[slot]] for slot in slots]


def listed(words: list[str], conjunction: str = "and") -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else words[0]
