"""The trees of `magnetic-order` and of the Néel temperature.

They are grown once without each fold of the chemical systems. Those answers set the probabilities'
scale and the intervals, and give the scores. The trees that are shipped then learn all rows.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from bundled.boosting import BoostPlan, TreeSum, boost, fix_column, pack
from bundled.order_data import DFT, DOPED, MEASURED, URANIUM, OrderRows
from orbifield.estimators.features import TableFeatures
from orbifield.learning.ensemble.calibration import fit_widths
from orbifield.learning.ensemble.ensemble import Ensemble
from orbifield.learning.ensemble.transform import TargetTransform
from orbifield.properties.magnetism.order.trees import EvidenceTrees, OrderTrees


class Plans(NamedTuple):
    orders: BoostPlan  # whether moments form and order
    parallel: BoostPlan  # whether they then leave a net moment
    neel: BoostPlan
    crystal_neel: BoostPlan


PLANS = Plans(
    BoostPlan(60, 1, 2.5, 11, 0.2),
    BoostPlan(100, 2, 1.5, 9, 0.2),
    BoostPlan(12, 4, 0.4, None, 0.3),
    BoostPlan(48, 2, 0.15, None, 0.2),
)
VOTES = 0.6, 0.45, 0.65  # of the trees on the crystal, against those on its formula
DFT_WEIGHT, AFM_WEIGHT, URANIUM_WEIGHT = 0.8, 2.5, 2.0  # against 1 for a measured ferromagnet
TYPICAL_ROOT = 10.0  # of a temperature in K
HOTTEST = 1500.0  # K
Sums = list[TreeSum]  # for each of `VOTES`, that on the formula and that on the crystal


class Fitted(NamedTuple):
    order: Ensemble
    neel: Ensemble


def fit_all(rows: OrderRows, n_formula_columns: int, plans: Plans) -> dict[int | None, Fitted]:
    """By the fold that each never saw. `None` saw all."""
    folds, width = rows.about.fold.to_numpy(), rows.table.shape[1]
    held_out = [fold for fold in np.unique(folds).tolist() if fold >= 0]
    grown = {
        fold: grow(rows.take(folds != fold), n_formula_columns, plans) for fold in [*held_out, None]
    }
    raw = np.zeros((len(folds), 2 * len(VOTES)))
    for fold in held_out:
        raw[folds == fold] = _each_sum(grown[fold], rows.table[folds == fold])
    is_real = (folds >= 0) & (rows.about.source != DOPED).to_numpy()
    scales = _calibrate(raw[is_real], rows.about[is_real])
    fitted = {fold: _assemble(sums, scales, width) for fold, sums in grown.items()}
    _fit_intervals(fitted, rows)
    return fitted


def grow(rows: OrderRows, n_formula_columns: int, plans: Plans) -> Sums:
    is_crystal = rows.about.has_structure.to_numpy()
    formulas, crystals = rows.take(~is_crystal), rows.take(is_crystal)
    by_formula = _grow(formulas.table[:, :n_formula_columns], formulas.about, plans)
    by_crystal = _grow(crystals.table[:, :-2], crystals.about, plans)
    return [each for pair in zip(by_formula, by_crystal, strict=True) for each in pair]


def _grow(table: np.ndarray, about: pd.DataFrame, plans: Plans) -> Sums:
    def odds(labels: pd.Series, weights: np.ndarray, plan: BoostPlan) -> TreeSum:
        has = labels.notna().to_numpy()
        y, own = labels.to_numpy(np.float64)[has], weights[has]
        return boost(table[has], lambda found: own * (y - expit(found)), 0.0, plan)

    is_afm, is_uranium = (about.order == "AFM").to_numpy(), about.source == URANIUM
    weights = np.select([about.source == DFT, is_uranium], [DFT_WEIGHT, URANIUM_WEIGHT], 1.0)
    orders = odds(about.orders, weights, plans.orders)
    weights = np.select(
        [is_uranium, about.source == DOPED, is_afm], [URANIUM_WEIGHT, 1.0, AFM_WEIGHT], 1.0
    )
    parallel = odds(about.order.map({"AFM": 0, "FM": 1}), weights, plans.parallel)
    # Curie points teach the trees on formulas the strength of the exchange. For those on crystals,
    # which see the exchange paths, they only add noise.
    has = (about.kelvin.notna() & (is_afm | ~about.has_structure)).to_numpy()
    plan = plans.crystal_neel if about.has_structure.any() else plans.neel
    roots, X = np.sqrt(about.kelvin.to_numpy()[has]), np.column_stack([table[has], is_afm[has]])
    return [
        orders,
        parallel,
        fix_column(boost(X, lambda found: roots - found, TYPICAL_ROOT, plan), table.shape[1]),
    ]


def _each_sum(sums: Sums, table: np.ndarray) -> np.ndarray:
    packed = (pack(EvidenceTrees, [each, each], [0.0], table.shape[1]) for each in sums)
    return np.hstack([each.outputs(table) for each in packed])


def _calibrate(raw: np.ndarray, about: pd.DataFrame) -> np.ndarray:
    """A factor and a shift for each sum, that make its odds true if the classes are equally common.

    Half of the non-magnets are taken to be like the measured ones, and half like those of DFT.
    """
    kinds = about.order.mask((about.source == DFT) & (about.orders == 0), DFT)
    scales = np.tile([1.0, 0.0], (raw.shape[1], 1))
    for output, labels in enumerate((about.orders, about.order.map({"AFM": 0, "FM": 1}))):
        for number, vote in ((2 * output, 1.0), (2 * output + 1, VOTES[output])):
            rows = (labels.notna() & kinds.notna() & (about.has_structure == number % 2)).to_numpy()
            own = kinds[rows]
            weights = (
                np.where(own.isin(["NM", DFT]), 0.5, 1) / own.map(own.value_counts()).to_numpy()
            )
            factor, shift = scales[2 * output]
            others = (1 - vote) * (factor * raw[rows, 2 * output] + shift)
            scales[number] = _platt(
                vote * raw[rows, number], others, labels[rows].to_numpy(), weights
            )
            scales[number, 1] /= vote
    return scales


def _platt(odds: np.ndarray, others: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    def loss(x: np.ndarray) -> float:
        return -weights @ log_expit((2 * y - 1) * (others + x[0] * odds + x[1]))

    return minimize(loss, [1.0, 0.0], bounds=[(0.1, 5), (-5, 5)]).x


def _assemble(sums: Sums, scales: np.ndarray, width: int) -> Fitted:
    sums = [each.scaled(*scale) for each, scale in zip(sums, scales, strict=True)]
    order, neel = (
        pack(OrderTrees, sums[:4], VOTES[:2], width),
        pack(EvidenceTrees, sums[4:], VOTES[2:], width),
    )
    transform, limits = TargetTransform(curve="sqrt"), [0.3, HOTTEST**0.5]
    return Fitted(
        Ensemble([order], np.ones(1), 3, TargetTransform(), [0.0, 1.0], 0.0, 0.0),
        Ensemble([neel], np.ones(1), 0, transform, limits, 0.0, 0.0),
    )


def _fit_intervals(fitted: dict[int | None, Fitted], rows: OrderRows) -> None:
    about = rows.about
    is_used = (about.source == MEASURED) & (about.order == "AFM") & about.kelvin.notna()
    measures, errors = [], []
    for fold in fitted.keys() - {None}:
        own, ensemble = rows.take(is_used & (about.fold == fold)), fitted[fold].neel
        roots, spread = ensemble.members[0].ask(TableFeatures(own.table), 0)
        measures.append(ensemble.uncertainty_measures(roots[None], spread[None]))
        errors.append(np.abs(roots.clip(0) - np.sqrt(own.about.kelvin.to_numpy())))
    n = sum(map(len, errors))
    widths = fit_widths(np.vstack(measures), np.concatenate(errors), np.ones(n), n // 2)
    for each in fitted.values():
        each.neel.widths = widths
