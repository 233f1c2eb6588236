"""Alloy grades in weight percent that are also valid formulas, such as AlSi9Cu3 and Ti13Nb13Zr.

One alone may be a compound, as CuZn5 is. The other formulas of its table decide.
"""

import re
from collections.abc import Sequence
from itertools import filterfalse

from orbifield.structures.formulas.percentages import WHICH_PERCENT, Amounts

# Each base metal, with the elements that its grades name first
_FIRST = {
    "Al": "Si|Mg|Zn|Cu|Mn|Fe|Li",
    "Cu": "Zn|Sn|Al|Ni|Mn|Be|Si|Cr|Pb",
    "Mg": "Al|Zn|Li|Y|Gd|Ca|Sn|Mn",
    "Zn": "Al|Cu",
    "Ti": "Al|Nb|Mo|V|Ta|Zr",
    "Zr": "Nb",
    "Nb": "Ti|Zr",
    "Fe": "Cr|Ni|Mn|Si|Al|Co|C",
    "Co": "Cr",
    "Ni": "Cr|Mo|Cu|Fe",
    "Sn": "Pb|Ag|Sb|Bi|Cu|Zn|In",
    "Pb": "Sn|Sb|Ag",
    "Ag": "Cu|Pd",
    "Au": "Sn|Ag|Cu|Ni|Si|Ge",
}
_NUMBER = r"\d\d?(?:[.,]\d+)?"
_LATER = "|".join(sorted({*"|".join([*_FIRST, *_FIRST.values(), "W|Sc|Nd|C|N|P|B"]).split("|")}))
_NAMES = "|".join(
    rf"{base}(?:(?:{first}){_NUMBER}(?:(?:{_LATER})(?:{_NUMBER})?)*"
    rf"|{_NUMBER}(?:{first})(?:{_NUMBER}(?:{_LATER}))*)"
    for base, first in _FIRST.items()
)
_GRADE = re.compile(rf"\n({_NAMES})(?= ?\(|\n)")
_DASHED = re.compile(r"-(?<=[A-Za-z]-)[\d.]+[A-Z][a-z]?(?=[-\n])")  # Ti-6Al-4V
# Steels whose names give no composition. No usual molecule or cage has these numbers of atoms.
_STEEL = re.compile(
    r"\n(H1[13]|H21|P(?:11|22|9[12])|C[1-5]5|F(?:11|22|5[135]|9[12])|N80|K55|HY-?80|S[1-5]\dC|SS\d\d)"
    r"(?= ?\(|\n)"
)
_LEAN = re.compile(r"Zr(?:1|\d[.,]\d+)Nb|Ti3Al2[.,]5V|Fe[12][.,]25Cr(?:1|0[.,]5)Mo")
LARGE = 5  # few compounds have so many atoms beside one of the base metal
MOST_ALLOYED = 75  # percent; a grade leaves more than the rest to its base metal
MANY, SOME = 0.25, 0.02  # shares of the table


def find_grades(texts: Sequence[str], amounts: Amounts) -> dict[int, str]:
    """Why each likely grade is not read as a formula, by index."""
    joined = "\n".join(["", *texts, ""])
    advice = "looks like a steel's grade: write its composition, as in Fe-0.4C-5Cr (wt%)"
    causes = dict.fromkeys(_STEEL.findall(joined), advice)
    if amounts != "wt":
        causes |= _find_shorthand(joined, len(texts), amounts)
    return {
        index: f"{text[:60]!r} {cause}"
        for index, text in enumerate(texts if causes else ())
        if (cause := causes.get(text.partition("(")[0].strip()))
    }


def _find_shorthand(joined: str, n_texts: int, amounts: Amounts) -> dict[str, str]:
    names = _GRADE.findall(joined)
    if amounts == "at":  # Ti48Al2Cr is even then no formula
        names = [name for name in names if name[2].isdigit() and len(_numbers(name)) > 2]
    large = [name for name in names if _is_large(name)]
    evidence = len(large) + len(_DASHED.findall(joined)) if names else 0
    if not evidence or evidence < SOME * n_texts:
        return {}
    refused = filterfalse(_is_complete, names) if evidence >= MANY * n_texts else large
    cause = (
        "looks like a grade: write it with dashes, as Ti-48Al-2Cr, or give each element its number"
        if amounts
        else f"looks like a grade in weight percent, and not a formula: {WHICH_PERCENT}"
    )
    return dict.fromkeys(refused, cause)


def _numbers(name: str) -> list[float]:
    return [float(n.replace(",", ".") or 1) for n in re.findall(r"[A-Z][a-z]?([\d.,]*)", name)]


def _is_complete(name: str) -> bool:
    """Whether its numbers are atomic percentages, with a 1 left out."""
    return abs(sum(_numbers(name)) - 100) < 1e-6


def _is_large(name: str) -> bool:
    numbers = _numbers(name)
    is_reduced = 100 % sum(numbers) == 0  # from atomic percent, as Ti14Nb5V
    first = numbers[0] if name[2].isdigit() else numbers[1]
    if _LEAN.fullmatch(name):  # too little is added for its size to show it
        return True
    if re.fullmatch(r"(Fe|Co|Ni)(1(?!\dCr))?\d[A-Z][a-z]?", name):  # Fe15Co is a usual supercell
        return False
    if sum(numbers) > MOST_ALLOYED:
        return False
    is_steel = re.match(r"Fe0[.,]\d+C\d", name) is not None  # Fe0.2C1.5Mn
    return (first >= LARGE or is_steel) and not is_reduced and not _is_complete(name)
