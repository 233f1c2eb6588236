"""The few measurable quantities that many predictions or labels follow, with the points to draw."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from orbifield._progress import tracking
from orbifield.estimators.inputs import as_columns
from orbifield.explain.quantities.measures import U_TO_U, Measurable, Measures, measure
from orbifield.explain.quantities.trends import FEWEST_STRUCTURES, Trend, find_trends
from orbifield.learning.data.targets import Target
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts, formulas
from orbifield.structures.elements import SPECIES, SYMBOLS

MOST_CURVES, MOST_ELEMENTS = 4, 4
LEAST_EXPLAINED = 0.1
SAME_CURVE = 0.9  # the correlation at which a second quantity adds nothing
MOSTLY = 0.8
TRENDS = ["quantity", "unit", "element", "n", "explained", "direction", "class"]


class Rows(NamedTuple):
    """Sites or structures, with what is known of them."""

    target: Target
    structures: Structures
    places: np.ndarray  # each row's site, or structure
    predicted: np.ndarray | None  # (n, 1), or probabilities
    y: np.ndarray | None

    @property
    def owners(self) -> np.ndarray:
        return self.structures.owners[self.places] if self.target.per_site else self.places

    @property
    def values(self) -> np.ndarray:
        """The predictions, or else the labels in the same shape."""
        if self.predicted is not None:
            return self.predicted
        assert self.y is not None
        return as_columns(self.y, len(self.target.classes))


class Curve(NamedTuple):
    score: float
    quantity: Measurable
    number: int  # the element whose sites it is about, or 0
    trend: Trend
    x: np.ndarray  # NaN for the rows that it is not about


def find_curves(rows: Rows, has_skill: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `trends` and `points` of an `Overview`. Uranium compounds always get the U–U distance."""
    with tracking(None):
        measures = measure(rows.structures, rows.target.per_site, rows.places, FEWEST_STRUCTURES)
    candidates = sorted(_list_curves(rows, measures), key=lambda curve: -curve.score)
    chosen: list[Curve] = []
    for curve in candidates:
        is_wanted = has_skill and len(chosen) < MOST_CURVES
        if is_wanted and curve.trend.explained > LEAST_EXPLAINED:
            chosen += [curve] * all(_is_new(curve.x, other.x) for other in chosen)
    has_uranium = element_amounts(rows.structures)[:, SPECIES["U"]] > 0
    if has_uranium.mean() > MOSTLY and all(curve.quantity != U_TO_U for curve in chosen):
        chosen += [curve for curve in candidates if curve.quantity == U_TO_U]
    lines = []
    points: list[pd.DataFrame] = []
    for _, quantity, number, trend, x in chosen:
        column, has = int(np.abs(trend.correlations).argmax()), np.isfinite(x)
        name, element = quantity.name(rows.target.per_site), SYMBOLS[number] * bool(number)
        direction = _direction(trend.correlations[column], trend.explained)
        class_ = rows.target.classes[column] if rows.target.classes else ""
        lines.append((name, quantity.unit, element, has.sum(), trend.explained, direction, class_))
        points.append(_list_points(rows, column).assign(curve=len(points), x=x)[has])
    joined = pd.concat(points, ignore_index=True) if points else pd.DataFrame()
    return pd.DataFrame(lines, columns=TRENDS), joined


def _list_curves(rows: Rows, measures: Measures) -> list[Curve]:
    """Over all rows, and for sites also within each element that varies much."""
    values, subsets, by_element = rows.values, {0: 1.0}, 0.0
    numbers = rows.structures.numbers[rows.places] * rows.target.per_site
    if len(present := np.unique(numbers)) > 1:
        spreads = [values[numbers == z].var(axis=0).sum() * np.mean(numbers == z) for z in present]
        by_element = 1 - sum(spreads) / (values.var(axis=0).sum() or 1.0)
        shares = pd.Series(spreads, present) / (sum(spreads) or 1.0)
        subsets |= shares.nlargest(MOST_ELEMENTS).to_dict()
    curves = []
    for number, share in subsets.items():
        own = (numbers == number) | (number == 0)
        part = measures._replace(table=measures.table[own])
        for quantity, trend in find_trends(part, values[own], rows.owners[own]).items():
            if number or trend.explained >= by_element:  # or it may only tell the elements apart
                score = trend.explained**2 * (share * trend.coverage) ** 0.25
                x = np.where(own, measures.column(quantity), np.nan)
                curves.append(Curve(score, quantity, number, trend, x))
    return curves


def _is_new(x: np.ndarray, other: np.ndarray) -> bool:
    both = np.isfinite(x + other)
    if both.sum() < FEWEST_STRUCTURES or not (x[both].std() and other[both].std()):
        return True
    return bool(abs(np.corrcoef(x[both], other[both])[0, 1]) < SAME_CURVE)


def _direction(correlation: float, explained: float) -> str:
    if not explained:
        return "no trend"
    if correlation**2 < explained / 3:
        return "turns"
    return "rises" if correlation > 0 else "falls"


def _list_points(rows: Rows, column: int) -> pd.DataFrame:
    batch, owners = rows.structures, rows.owners
    points = pd.DataFrame({"id": batch.ids[owners], "formula": formulas(batch)[owners]})
    if rows.target.per_site:
        points["site"] = rows.places - batch.offsets[owners]
        points["element"] = np.array(SYMBOLS, object)[batch.numbers[rows.places]]
    if rows.predicted is not None and rows.target.classes:
        points["prediction"] = rows.target.as_labels(rows.predicted.argmax(axis=1))
        points["probability"] = rows.predicted[:, column]
    elif rows.predicted is not None:
        points["prediction"] = rows.predicted[:, 0]
    return points if rows.y is None else points.assign(true=rows.target.as_labels(rows.y))
