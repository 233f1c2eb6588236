"""What the parts of a formula add up to: `0.7BiFeO3-0.3BaTiO3`, `Fe-3wt%Si`, `CuSO4*5H2O`."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from orbifield.errors import OrbifieldError
from orbifield.structures.formulas.brackets import add_terms, is_in_percent
from orbifield.structures.formulas.grammar import Component, Term
from orbifield.structures.formulas.percentages import (
    ANIONS,
    MEASURED,
    WHICH_PERCENT,
    Amounts,
    Counts,
    add_up,
    from_percent,
    is_compound,
    is_near,
    is_whole,
    size,
)
from orbifield.structures.formulas.spelling import NO_FORMULA, NO_SHARES

# Beside a host with no number, a larger one may be a percentage, or be taken from the host's share.
MOST_ADDED = 0.1
MOST_IN_RATIO = 4  # hydrides are mixed in small molar ratios, as 2LiBH4-MgH2


def read_mixture(parts: Sequence[Component], stated: str = "", amounts: Amounts = None) -> Counts:
    """`stated` is the unit at the end of the text. `amounts` serves where the text has none."""
    if all(part.share is None and part.sign != "*" for part in parts):
        terms = [term for part in parts for term in part.terms]
        is_list = len(terms) == len(parts) and all(term.number is not None for term in terms)
        if len(parts) > 1 and not (is_list and is_whole(_total(terms))):  # as Zr55-Cu45 is
            raise OrbifieldError(NO_SHARES)
        return _read_single(terms, stated, amounts)
    if len(parts) == 1:  # 57Fe and 6061Al are no formulas
        raise OrbifieldError(NO_FORMULA)
    substances, shares = [_substance(part.terms) for part in parts], [p.share for p in parts]
    first = next((index for index, part in enumerate(parts) if part.unit), 0)
    if first > 1 and (parts[first].sign == "+" or is_whole(sum(s or 0 for s in shares[:first]))):
        host = read_mixture(parts[:first], stated, amounts)  # 0.9A-0.1B + 1 wt% C
        substances, shares = [host, *substances[first:]], [None, *shares[first:]]
        parts, stated = parts[first:], ""
    units = {stated, *(part.unit for part in parts)} - {""}
    if not units and amounts != "wt" and _is_in_moles(parts, substances):
        return add_up(zip(substances, [1 if s is None else s for s in shares], strict=True))
    if shares.count(None) > 1:
        if not units and _is_in_moles(parts, substances):
            return read_mixture(parts)
        raise OrbifieldError(NO_SHARES)
    if not units and shares[0] is None and all(part.sign == "*" for part in parts[1:]):
        return read_mixture(parts)  # a hydrate in a table by weight
    return from_percent(substances, shares, _choose_unit(units - {"%"}, amounts, substances))


def _choose_unit(units: set[str], amounts: Amounts, substances: Sequence[Counts]) -> str:
    if len(units) > 1:
        raise OrbifieldError("has percentages of two kinds: convert one")
    if units == {"at"} and any(map(is_compound, substances)):
        raise OrbifieldError(
            "has an atomic percentage of a compound, which may count all atoms or one site: "
            "write the amounts out"
        )
    if units or amounts:
        return "".join(units) or str(amounts)
    ratio = ". For a molar ratio, give each part a number" * any(map(is_compound, substances))
    raise OrbifieldError(f"may be in weight percent or in atomic percent: {WHICH_PERCENT}{ratio}")


def _is_in_moles(parts: Sequence[Component], substances: Sequence[Counts]) -> bool:
    """Whether numbers without a unit can only be multiples of formula units."""
    has_element = any(len(atoms) == 1 for atoms in substances)
    if all(part.sign == "*" for part in parts[1:]):
        if has_element:
            raise OrbifieldError("has a dot that may be a decimal point: write that as a period")
        return True
    shares = [part.share for part in parts if part.share is not None]
    if len(shares) == len(parts):
        total = sum(shares)
        sums = [*accumulate(shares)][1:]
        if not is_whole(total) and any(is_whole(s) and total > s + s * MOST_ADDED for s in sums):
            return False  # 0.9A-0.1B-0.5C, where 0.5 may be a percentage
        return not has_element or (total < 50 and any(map(is_compound, substances)))
    for before, part in pairwise(parts):
        is_repeated = part.terms[0].number == part.share and (part.share or 1) < 1
        if is_repeated or before.terms[-1].number == 1:  # Te3-0.1Se0.1, Ti1-0.1Zr0.1
            raise OrbifieldError("has an amount that is a difference or a sum: put in its value")
    main = [
        atoms
        for part, atoms in zip(parts, substances, strict=True)
        if part.share is None or part.share > MOST_ADDED
    ]
    if len(main) == 1 and parts[0].share is None:  # BaTiO3-0.02LiF
        return is_compound(main[0]) or (len(main[0]) > 1 and not has_element)
    are_hydrides = all("H" in atoms and len(atoms) > 1 for atoms in main)
    return are_hydrides and max(shares, default=MOST_IN_RATIO + 1) <= MOST_IN_RATIO


def _read_single(terms: Sequence[Term], stated: str, amounts: Amounts) -> Counts:
    """One substance, whose numbers may be percentages: `Fe97Si3`, `AlSi9Cu3` or `Ti6Al4V`."""
    unit = amounts if stated in ("", "%") else stated
    if unit is None and stated:
        raise OrbifieldError(f"has percentages of unknown kind: {WHICH_PERCENT}")
    atoms = _add(terms)
    is_complete = is_whole(_total(terms), MEASURED) and all(
        t.number is not None for t in terms[:-1]
    )
    if len(atoms) == 1 or (unit != "wt" and (is_complete or not stated)):
        return atoms
    shares = [term.number for term in terms]
    is_stoichiometric = (
        "O" in atoms
        or not any(shares)
        or (atoms.keys() & ANIONS and not any(count % 1 for count in atoms.values()))
    )
    if is_compound(atoms) and is_stoichiometric and not is_complete:  # Al2O3, but not PbSb5
        return atoms
    if is_complete:
        shares = [term.amount for term in terms]
    elif shares[0] is not None and shares[-1] is None:  # each number stands before its element
        shares = [None, *shares[:-1]]
    if None in shares[1:]:
        raise OrbifieldError("does not give the percentage of each element")
    if not all(term.symbol or is_compound(_substance([term._replace(number=1)])) for term in terms):
        raise OrbifieldError("has a bracket among weight percentages: give each element its own")
    return from_percent([_substance([t._replace(number=1)]) for t in terms], shares, str(unit))


def _substance(terms: Sequence[Term]) -> Counts:
    """A part of a mixture, for one formula unit: `Cu50Zr50` is one atom."""
    atoms = _add(terms)
    is_percent = is_in_percent(atoms, _total(terms)) or (
        len(terms) == 1 and terms[0].number is None and _read_bracket(terms[0])[1]
    )
    return add_up([(atoms, 0.01)]) if is_percent else atoms


def _add(terms: Sequence[Term]) -> Counts:
    if all(term.symbol for term in terms):
        return add_up(({term.symbol: 1.0}, term.amount) for term in terms)
    contents, in_percent = zip(*map(_read_bracket, terms), strict=True)
    return add_terms(terms, contents, in_percent)


def _read_bracket(term: Term) -> tuple[Counts, bool]:
    """The atoms of a term without its number, and whether they are in percent."""
    if term.symbol:
        return {term.symbol: 1.0}, False
    atoms, (first, *others) = read_mixture(term.inside), term.inside
    if others and all(part.share is not None and not part.unit for part in term.inside):
        return atoms, is_near(sum(part.share or 0 for part in term.inside), 100)
    return atoms, is_in_percent(atoms, size(atoms) if others else _total(first.terms))


def _total(terms: Sequence[Term]) -> float:
    return sum(term.amount for term in terms)
