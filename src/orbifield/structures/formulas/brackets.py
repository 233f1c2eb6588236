"""What the number after a bracket means.

It multiplies a compound, as in `Ca(OH)2`. The elements of an alloy share it, as in `(CoCrNi)91Al9`,
unless it is the part of each, as in `(TiZrHfNbTa)0.2C`.
"""

import re
from collections.abc import Sequence

from orbifield.errors import OrbifieldError
from orbifield.structures.elements import FAMILIES, SYMBOLS
from orbifield.structures.formulas.grammar import ORGANIC_CATIONS, Term
from orbifield.structures.formulas.percentages import (
    ANIONS,
    MEASURED,
    Counts,
    add_up,
    is_compound,
    is_near,
    is_whole,
    scaled,
    size,
)

_NOT_METALS = ANIONS | {"B", "C", "Si", "Ge", "Sn", "Pb", "P", "As", "Sb", "Bi", "Ga", "In"}
_LIGANDS = (ANIONS | {"B", "C"}) - {"H", "D"}
_LIKE_ANIONS = ("S|Se|Te", "Cl|Br|I", "As|Sb|Bi")
_3D = "Ti|V|Cr|Mn|Fe|Co|Ni|Cu"
_ONE_FAMILY = "|".join(f"(?:{family}){{2,}}" for family in _LIKE_ANIONS)
SIMILAR_PAIR = rf"(?:{_ONE_FAMILY}|(?:{_3D})(?:{_3D}|Al))"  # these mostly share a site
_LAVES_HOSTS = {"Ti", "Zr", "Hf", *(SYMBOLS[number] for number in FAMILIES["rare-earths"])}
HIGH_ENTROPY = 4  # so many elements on one site are in equal parts, unless a paper says otherwise
LEAST_FILLED = 0.7  # of a site with vacancies


def is_in_percent(atoms: Counts, printed_total: float) -> bool:
    """Whether a formula is such as `Cu50Zr50` or `75Li2S-25P2S5`, and no large molecule."""
    if is_near(size(atoms), 100):
        return len(atoms) > 1 and not atoms.keys() & {"H", "O"}
    return is_near(printed_total, 100)


def add_terms(
    terms: Sequence[Term], contents: Sequence[Counts], in_percent: Sequence[bool]
) -> Counts:
    """The atoms of a formula, from those of each term as it is printed."""
    amounts = [term.amount for term in terms]
    literal = add_up(zip(contents, amounts, strict=True))
    total = sum(amounts)
    if len(terms) == 1 and not is_near(total, 100):
        return literal
    is_fraction_of_percent = any(
        own and (term.number or 0) < 1 for term, own in zip(terms, in_percent, strict=True)
    )
    if is_fraction_of_percent and not is_whole(total):
        if is_near(size(literal), 100) and "H" not in literal:  # (Fe80B20)0.95Nb5
            return literal
        if not literal.keys() & ANIONS - {"H", "D", "N"}:  # but Pb(Zr52Ti48)O3 is clear
            raise OrbifieldError(
                "has a bracket in percent, whose share of the whole is unclear: "
                "make the outer numbers add up to 100"
            )
    contents = [
        add_up([(atoms, 0.01)]) if own else atoms
        for atoms, own in zip(contents, in_percent, strict=True)
    ]
    groups = [
        i for i, atoms in enumerate(contents) if len(atoms) > 1 and not is_near(size(atoms), 1)
    ]
    if is_whole(total):
        shared = groups if _counts_atoms(terms, [contents[i] for i in groups], total > 50) else []
        if shared == [0] and _may_lack_ligands(terms, contents[0]):
            raise _unclear(terms[0], contents[0])
    elif _is_reduced(terms, contents, size(literal)):
        shared = []
    else:
        shared = [i for i in groups if _is_shared(i, terms, contents)]
    contents = [scaled(atoms, 1) if i in shared else atoms for i, atoms in enumerate(contents)]
    return add_up(zip(contents, amounts, strict=True))


def _counts_atoms(terms: Sequence[Term], groups: Sequence[Counts], is_percent: bool) -> bool:
    """Whether outer numbers that add up to 1 or 100 count atoms, rather than formula units."""
    has_alloy, has_element = any(map(_is_alloy, groups)), any(term.symbol for term in terms)
    if any(map(is_compound, groups)):
        is_unclear = has_alloy or (is_percent and has_element)  # (As2Se3)95Ag5
    elif has_alloy:
        return True
    elif is_percent:  # (Ni3Al)60(NiAl)40 may be a mixture of compounds
        is_unclear = len(groups) == len(terms) and len(set(map(size, groups))) > 1
        if not is_unclear:
            return True
    else:  # (FeGa)0.9B0.1, unlike (Mg2Si)0.9Bi0.1
        is_unclear = has_element and any(set(atoms.values()) == {1} for atoms in groups)
    if is_unclear:
        raise OrbifieldError(
            "may count a bracket in atoms or in formula units: write the amount of each "
            "element, or a mixture such as 0.9GeTe-0.1Bi"
        )
    return False


def _may_lack_ligands(terms: Sequence[Term], first: Counts) -> bool:
    """`(TiZrHfNbTa)0.2C0.8` adds up to 1, but may be a carbide with vacancies."""
    is_full = len(first) > 2 and is_near(size(first) * terms[0].amount, 1, MEASURED)
    return is_full and all(term.symbol in _LIGANDS for term in terms[1:])


def _is_alloy(atoms: Counts) -> bool:
    """A solid solution, as CoCrNi or FeCo, rather than a compound such as Mg2Si or LaNi5."""
    n_metals = len(atoms.keys() - _NOT_METALS)
    is_equimolar = len(set(atoms.values())) == 1
    if n_metals == len(atoms):
        return is_equimolar or n_metals > 2
    return n_metals >= HIGH_ENTROPY and not is_compound(atoms)


def _is_reduced(terms: Sequence[Term], contents: Sequence[Counts], n_atoms: float) -> bool:
    """Whether it is as pymatgen prints formulas, with the common factor of the last two elements.

    `Ba(FeAs)2` and `Fe82(BP)9` are. `Sm2(FeCo)17` and `Bi2(TeSe)3` are more likely mixed sites.
    """
    *before, last = terms
    if len(contents[-1]) != 2 or last.amount < 2 or last.amount % 1:
        return False
    pair, is_from_percent = "".join(contents[-1]), n_atoms > 0 and 100 % n_atoms == 0
    if not all(term.symbol for term in before):
        return False
    if any(term.number is not None for part in last.inside for term in part.terms):
        return last.amount < 20 or is_from_percent or is_compound(contents[-1])
    if re.fullmatch(_ONE_FAMILY, pair):  # a mixed site, read so, has twice the anions that it needs
        return last.amount * size(contents[-1]) <= 0.6 * n_atoms
    is_likely_mixed = last.amount >= 10 or re.fullmatch(SIMILAR_PAIR, pair)
    is_laves = n_atoms == 5 and contents[0].keys() <= _LAVES_HOSTS and "Cu" not in pair  # Zr(MnFe)2
    return not is_likely_mixed or (is_from_percent and not is_laves)


def _is_shared(index: int, terms: Sequence[Term], contents: Sequence[Counts]) -> bool:
    """Whether a bracket's elements share its number. It raises if that cannot be told."""
    term, atoms = terms[index], contents[index]
    is_radical = "C" in atoms or atoms.keys() & ANIONS or (is_compound(atoms) and term.number)
    if is_radical and not re.fullmatch(_ONE_FAMILY, "".join(atoms)):
        return False
    if term.inside[1:] or any(each.number is not None for each in term.inside[0].terms):
        if term.amount >= 20:
            raise OrbifieldError("has outer numbers that do not add up to 100: mend them")
        return False
    outside = add_up((contents[i], each.amount) for i, each in enumerate(terms) if i != index)
    ligands = sum(count for symbol, count in outside.items() if symbol in _LIGANDS)
    number, filled = term.amount, term.amount * len(atoms)
    if is_near(filled + size(outside), 100) or outside in ({symbol: filled} for symbol in "CNO"):
        return False  # (CoCrFeNi)20Al20, (TiZrHfNbTa)C5
    may_share = len(atoms) >= HIGH_ENTROPY and ligands >= 0.8 * number  # (HfZrTiTaNb)C
    if number % 1:
        others = [each for i, each in enumerate(terms) if i != index]
        parts = [each.amount % 1 for each in others if each.symbol not in _LIGANDS]
        partners = sum(parts)
        beside = [] if _count_sites(partners) else [partners, *parts]
        sites = _count_sites(filled) or _count_sites(filled + partners)
        if any(_count_sites(number + part, 0.005) for part in beside):  # (MgCoNiCuZn)0.8Li0.2O
            may_share &= sites != 1
        elif sites == 1 or 0 < sites < 2 * ligands - size(outside):  # more ligands than metals
            return False  # (TiZrHfNbTa)0.2C, (CoCrFeMnNi)0.6O4
        else:
            may_share &= number > 1 or (number >= LEAST_FILLED and not sites)
    if may_share:
        return True
    if not (outside.keys() & ANIONS or atoms.keys() & ORGANIC_CATIONS.keys()):  # molar ratios
        n_equimolar = sum(each.number is None for each in terms if each.symbol)
        if len(outside.keys() - _NOT_METALS) > 2 and n_equimolar > 1 and number < 2:
            return False  # FeCoNi(AlSi)0.2
        if len(atoms) >= HIGH_ENTROPY and term.number is None and size(outside) < 1:
            return False  # Al0.3(CoCrFeNi)
    raise _unclear(term, atoms)


def _count_sites(amount: float, tolerance: float = MEASURED) -> int:
    """The whole number of sites that an amount fills; 0 if it is none."""
    return round(amount) if abs(amount - round(amount)) <= tolerance else 0


def _unclear(term: Term, atoms: Counts) -> OrbifieldError:
    shared, each = (
        "".join(f"{symbol}{amount:.3g}" for symbol in atoms)
        for amount in (term.amount / len(atoms), term.amount)
    )
    return OrbifieldError(
        f"has ({''.join(atoms)}), whose elements may share one site: "
        f"write {shared} if they share the bracket's number, or {each} if each has it"
    )
