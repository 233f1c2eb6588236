"""An explanation in words, from fixed templates that its tables fill in."""

from typing import Any

import numpy as np
import pandas as pd

from orbifield.explain.orbitals import listed
from orbifield.explain.quantities.measures import HILL_LIMIT, U_TO_U
from orbifield.explain.quantities.trends import GOVERNS
from orbifield.explain.reasons.claims import Claim
from orbifield.explain.reasons.inquiry import Inquiry
from orbifield.explain.reasons.inquiry import of_site as of_site
from orbifield.learning.data.targets import Target
from orbifield.structures.composition import formulas
from orbifield.structures.elements import SYMBOLS

NO_SKILL = (
    "On held-out data this model did no better than guessing, so it has no reasons to give, and "
    "what it makes of any feature is noise."
)
MODEL_NOTE = "Terms say how this model reaches its answer, not what causes the property."
BONDS_NOTE = (
    "A term is what the model loses when atoms are replaced by reference elements, mostly ordinary "
    "metals. It is named only if replacing that element bears it out. Subshells are those of "
    "neutral atoms, not computed occupations."
)
ELEMENTS_NOTE = (
    "The baseline is a typical training label. Where a term names an element, it is the change "
    "that this makes as the formula is built up, abundant ones mostly first, so mere dilution "
    "counts too."
)
RANKING_NOTE = (
    "A bond's term is what the model loses when atoms are replaced by reference elements, mostly "
    "ordinary metals. Only terms that such a replacement bears out are counted."
)
RULES_NOTE = "A rule is a pattern in these data, and not a cause."
UNCONFIRMED = "small or unconfirmed terms"
FITS = 0.6  # with no trend in training, the fit from which a length is named
MOST_SAID = 3  # differences
MOST_ATOMS, MOST_BONDS = 4, 8
FRACTION = "fraction of "

Steps = list[tuple[str, float]]


def digits(value: float) -> str:
    """Three digits, or all the whole ones."""
    text = f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")
    return text.replace("-", "−")


def amount(value: float, target: Target) -> str:
    return f"{digits(value)} {target.unit}".strip()


def measured(value: float, unit: str) -> str:
    """A length, a volume or a count."""
    return f"{digits(value)} {unit}" if unit else f"{float(f'{value:.3g}'):g}"


def name_site(element: str, label: str, wyckoff: str, site: int | str) -> str:
    """As `Fe3 (8j), site 40`, with the element in place of a label that it lacks."""
    name = label if label.startswith(element) else f"{element} {label}".strip()
    return f"{name}{f' ({wyckoff})' * bool(wyckoff)}, site {site}"


def name_lengths(shortest: float, longest: float) -> str:
    return "–".join(dict.fromkeys(f"{each:.2f}" for each in (shortest, longest))) + " Å"


def count_bonds(bond: Any) -> str:
    """A row of `Explanation.bonds`, as `18 around Sm at 2.89–3.19 Å`."""
    whose = (
        "" if hasattr(bond, "site") or bond.centre == bond.neighbour else f" around {bond.centre}"
    )
    return f"{measured(bond.count, '')}{whose} at {name_lengths(bond.shortest, bond.longest)}"


def name_bond(bond: Any) -> str:
    return f"{bond.orbitals}, {count_bonds(bond)}"


def list_steps(bonds: pd.DataFrame, atoms: pd.DataFrame) -> Steps:
    """One row's way from the baseline to the prediction, through its confirmed terms."""
    own = [(atom.term, atom.contribution) for atom in atoms.itertuples() if atom.confirmed]
    named = [(name_bond(bond), bond.contribution) for bond in bonds.itertuples() if bond.confirmed]
    steps = shorten(own, MOST_ATOMS, "terms of atoms") + shorten(named, MOST_BONDS, "bonds")
    rest = [value for table in (bonds, atoms) for value in table.contribution[~table.confirmed]]
    return steps + [(UNCONFIRMED, sum(rest))] * bool(rest)


def shorten(steps: Steps, most: int, what: str = "groups") -> Steps:
    """The first steps, and one for all the rest."""
    rest = steps[most:]
    if len(rest) < 2:
        return steps
    return [*steps[:most], (f"{len(rest):,} other {what}", sum(step for _, step in rest))]


def real_changes(what_if: pd.DataFrame) -> pd.DataFrame:
    """Without the changes of volume, if the model ignores the scale of a cell."""
    steps = what_if.step[what_if.volume.notna()].abs()
    is_ignored = steps.max() <= 1e-4 * what_if.prediction.abs().max()
    return what_if[what_if.volume.isna()] if is_ignored else what_if


def summarise_row(inquiry: Inquiry, row: int, name: str, groups: pd.DataFrame) -> str:
    """`groups` are the contributions, which stand in for the bonds of a formula."""
    site, target = inquiry.sites[row], inquiry.model.target
    answer = inquiry.rows.prediction.iloc[row]
    answer = f"{answer} ({inquiry.values[row]:.0%})" if target.classes else amount(answer, target)
    lead = f"{name}: the model predicts {answer}."
    if not inquiry.knowledge.has_skill:
        return f"{lead} {NO_SKILL}"
    if inquiry.is_by_rule:
        return f"{lead} That is {inquiry.rows.note.iloc[row]}."
    reasons = (
        _reasons(inquiry, row) if inquiry.has_geometry else _reason_of_formula(inquiry, groups)
    )
    reasons = reasons or [_no_reason(inquiry, site)]
    if inquiry.model.declaration.explains_by_hill_limit and inquiry.has_geometry:
        reasons.append(_hill(inquiry.geometry.measures.column(U_TO_U)[0]))
    contrast = _contrast(of_site(inquiry.differences, site), target)
    if inquiry.against is not None and not contrast:
        contrast = _no_contrast(inquiry, row, formulas(inquiry.against)[0])
    return " ".join(filter(None, [lead, *reasons, contrast]))


def standing_out(inquiry: Inquiry) -> tuple[int, str]:
    """The row of the site that is most worth explaining, and why if there is a reason."""
    rows, target = inquiry.rows.reset_index(drop=True), inquiry.model.target
    if target.classes or not inquiry.knowledge.has_skill:
        return int(inquiry.values.argmax()), ""
    values = rows.prediction.astype(float)
    ends = values.groupby(rows.element).agg(["min", "max"])
    element = (ends["max"] - ends["min"]).idxmax()
    low, high = ends.loc[element]
    if high - low < inquiry.knowledge.least_clear:
        return int(values.abs().idxmax()), ""
    is_high = abs(high) >= abs(low)
    own = values[rows.element == element]
    return int(own.idxmax() if is_high else own.idxmin()), (
        f"The {element} sites range from {digits(low)} to {amount(high, target)}. "
        f"The {'highest' if is_high else 'lowest'} is "
    )


def _reasons(inquiry: Inquiry, row: int) -> list[str]:
    site, said = inquiry.sites[row], []
    target, least = inquiry.model.target, inquiry.knowledge.least_clear
    if claim := inquiry.main_bond(row):
        top = next(of_site(inquiry.bonds, site).itertuples())
        said.append(
            f"Of its bonds, {top.orbitals} ({count_bonds(top)}) counts most: "
            f"{_moves(claim.contribution, target)}. {_evidence(claim, target)}"
        )
    for length in of_site(inquiry.lengths, site).head(1).itertuples():
        is_clear = length.fit > FITS and abs(length.slope) * 0.1 > least
        is_flat = target.classes and abs(length.slope) * 0.1 < 0.005  # it would round to 0 points
        if (is_clear or length.trend > GOVERNS) and not is_flat:
            sentence = (
                f"It {'rises' if length.slope > 0 else 'falls'} as the {length.quantity} "
                f"({length.value:.2f} Å) grows, by {_size(length.slope * 0.1, target)} for 0.1 Å."
            )
            said.insert(0 if length.trend > GOVERNS else len(said), sentence)
    return said


def _reason_of_formula(inquiry: Inquiry, groups: pd.DataFrame) -> list[str]:
    target, (name, value) = inquiry.model.target, groups.iloc[0]
    if name not in SYMBOLS:  # an input, whose name keeps its case and so cannot open a sentence
        return [f"What counts most is {name}: {_moves(value, target)}."]
    if claim := inquiry.main_element(name, value):
        return [f"{name} counts most: {_moves(value, target)}. {_evidence(claim, target)}"]
    return []


def _evidence(claim: Claim, target: Target) -> str:
    """What the model predicts without the element that is blamed."""
    others = listed([SYMBOLS[number] for number in claim.references], "or")
    whose = (
        "the other "
        if target.per_site and claim.subject.split()[0] == SYMBOLS[claim.element]
        else ""
    )
    step = float(np.nanmean(claim.steps))
    return (
        f"With {others} in place of {whose}{SYMBOLS[claim.element]}, it is "
        f"{'higher' if step > 0 else 'lower'} by {_size(step, target)}"
        f"{' on average' * (len(claim.steps) > 1)}."
    )


def _no_reason(inquiry: Inquiry, site: int) -> str:
    """Where nothing can be blamed, the largest what-if is still a fact about the model."""
    said = f"No one {'kind of bond' if inquiry.has_geometry else 'element'} stands out."
    changes = of_site(inquiry.what_if, site)
    swaps = changes[changes.volume.isna() & (changes.step.abs() > inquiry.knowledge.least_clear)]
    if swaps.empty or inquiry.model.target.per_site:
        return said
    first = swaps.loc[swaps.step.abs().idxmax()]
    return (
        f"{said} Of the like elements tried, {first.change} does most: "
        f"{_moves(first.step, inquiry.model.target)}."
    )


def _size(value: float, target: Target) -> str:
    if target.classes:
        points = round(100 * abs(value))
        return f"{points} percentage point{'s' * (points != 1)}"
    return amount(abs(value), target)


def _moves(value: float, target: Target) -> str:
    what = "that probability" if target.classes else "the prediction"
    return f"it {'raises' if value > 0 else 'lowers'} {what} by {_size(value, target)}"


def _hill(distance: float) -> str:
    if np.isnan(distance):
        return f"Its U atoms lie far beyond the Hill limit of {HILL_LIMIT} Å."
    side = "below" if distance < HILL_LIMIT else "above"
    return f"Its U–U distance of {distance:.2f} Å is {side} the Hill limit of {HILL_LIMIT} Å."


def name_comparison(line: Any, target: Target) -> str:
    """From a row of `Explanation.differences`."""
    value = line.their_value if target.classes else amount(line.their_value, target)
    return f"{line.against} ({line.their_source}: {value})"


def _contrast(differences: pd.DataFrame, target: Target) -> str:
    if differences.empty:
        return ""
    theirs = name_comparison(differences.iloc[0], target)
    fractions = differences[differences.quantity.str.startswith(FRACTION)]
    new, old = (fractions[fractions[key] == 0].quantity for key in ("there", "here"))
    said = []
    if len(new) and len(old):
        differences = differences.drop([*new.index, *old.index])
        said = [f"{listed(list(new))} in place of {listed(list(old))}".replace(FRACTION, "")]
    said += map(_differs, differences.head(MOST_SAID - len(said)).itertuples())
    return f"Against {theirs}, it has {listed(said)}."


def _no_contrast(inquiry: Inquiry, row: int, other: str) -> str:
    """Why nothing is said of the structure that the user chose to compare with."""
    number = int(inquiry.numbers[row])
    if theirs := inquiry.find_comparison(int(inquiry.sites[row]), number):
        return f"In all that was measured, it is much the same as {theirs.name}."
    if number:
        return f"{other} has no {SYMBOLS[number]} site with a prediction to compare with."
    return f"The model has no answer for {other}, so the two are not compared."


def _differs(line: Any) -> str:
    is_more = line.here > line.there
    values = f"({measured(line.here, line.unit)} against {measured(line.there, line.unit)})"
    if line.unit:
        return f"a {'larger' if is_more else 'smaller'} {line.quantity} {values}"
    what = line.quantity.removeprefix("number of ").removeprefix(FRACTION)
    if not line.here:
        return f"no {what} (against {measured(line.there, '')})"
    fewer = "less" if line.quantity.startswith(FRACTION) else "fewer"
    return f"{'more' if is_more else fewer} {what} {values}"
