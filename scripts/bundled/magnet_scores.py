"""How the magnetic models do on chemical systems that they never saw."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.model_selection import GroupKFold

import orbifield as of
from bundled import order
from bundled.boosting import BoostPlan, pack
from bundled.magnet_data import N_FOLDS, assign_folds
from bundled.order_data import MEASURED, URANIUM, OrderRows, OrderSources, without_fold
from bundled.stages import log
from orbifield.estimators.features import TableFeatures
from orbifield.learning.data.compounds import compound_hashes
from orbifield.properties.catalogue import declare
from orbifield.properties.magnetism.models import MagnetizationModel
from orbifield.properties.magnetism.order.trees import OrderTrees
from orbifield.structures import Structures
from orbifield.structures.composition import anonymous_formulas, element_fractions
from orbifield.structures.elements import SPECIES

CLASSES = np.array(["AFM", "FM", "NM"])
Fits = dict[int | None, order.Fitted]


def score_rows(rows: OrderRows, fitted: Fits) -> dict[str, dict[str, Any]]:
    """Log the scores of order and Néel point, and return those for formulas by model."""
    table = pd.concat(
        _answer(rows.take(rows.about.fold == k), fitted[k]) for k in fitted.keys() - {None}
    )
    measured, found = table[table.source.isin([MEASURED, URANIUM])], {}
    parts = dict(iter(measured.groupby(["source", "has_structure"])))
    with_cells = parts[MEASURED, True]
    parts["those as formulas", False] = parts[MEASURED, False][
        lambda t: t.compound.isin(with_cells.compound)
    ]
    parts["without measured cells", True] = with_cells[~with_cells.is_measured_cell.astype(bool)]
    for key, own in parts.items():
        found[key] = _class_scores(own) | _neel_scores(own)
    shown = [
        "n",
        "accuracy",
        "balanced_accuracy",
        "roc_auc",
        "calibration_error",
        "mae",
        "coverage",
    ]
    log.info("Order, and Néel point in K:\n%s", pd.DataFrame(found).T[shown].round(3).to_string())
    bare = table[table.is_bare_metal.eq(True)].assign(called_nm=lambda t: t.called == "NM")
    shares = bare.groupby(["has_f", "has_structure"]).called_nm.agg(["size", "mean"])
    log.info("Metals with Cr to Ni and no DFT moment, called NM:\n%s", shares.round(3))
    how = {"folds": N_FOLDS, "group_by": "system"}
    return {
        "magnetic-order": _class_scores(parts[MEASURED, False]) | how,
        "uranium-order": _class_scores(parts[URANIUM, True]) | how,
        "ordering-temperature": _neel_scores(parts[MEASURED, False], counted=True) | how,
    }


def _answer(rows: OrderRows, fitted: order.Fitted) -> pd.DataFrame:
    features, sizes = TableFeatures(rows.table), np.ones((len(rows.table), 3))
    chances, neel = (
        fitted.order.predict(features, sizes).value,
        fitted.neel.predict(features, sizes),
    )
    assert neel.interval is not None
    return rows.about.assign(
        called=CLASSES[chances.argmax(axis=1)],
        confidence=chances.max(axis=1),
        parallel=chances[:, 1] / chances[:, :2].sum(axis=1),
        neel=neel.value,
        low=neel.interval[:, 0],
        high=neel.interval[:, 1],
    )


def _class_scores(own: pd.DataFrame) -> dict[str, float]:
    """The calibration error is the mean gap of confidence and accuracy, with balanced classes."""
    magnets, weights = own[own.order != "NM"], 1 / own.order.map(own.order.value_counts())
    gaps = (weights * (own.confidence - (own.called == own.order))).groupby(own.confidence.round(1))
    return {
        "n": len(own),
        "accuracy": float((own.called == own.order).mean()),
        "accuracy_std": float((own.called == own.order).groupby(own.fold).mean().std()),
        "balanced_accuracy": metrics.balanced_accuracy_score(own.order, own.called),
        "macro_f1": metrics.f1_score(own.order, own.called, average="macro"),
        "baseline_accuracy": float(own.order.value_counts(normalize=True).max()),
        "roc_auc": metrics.roc_auc_score(magnets.order == "FM", magnets.parallel),
        "calibration_error": float(gaps.sum().abs().sum() / weights.sum()),
    }


def _neel_scores(own: pd.DataFrame, counted: bool = False) -> dict[str, float]:
    own = own[(own.order == "AFM") & own.kelvin.notna()]
    return {
        "mae": metrics.mean_absolute_error(own.kelvin, own.neel),
        "rmse": metrics.mean_squared_error(own.kelvin, own.neel) ** 0.5,
        "r2": metrics.r2_score(own.kelvin, own.neel),
        "baseline_mae": float((own.kelvin - own.kelvin.mean()).abs().mean()),
        "coverage": float(own.kelvin.between(own.low, own.high).mean()),
    } | ({"n": len(own)} if counted else {})


def predict_held_out(model: MagnetizationModel, fitted: Fits, cells: Structures) -> pd.DataFrame:
    """The table of `magnetization`, by the network and the trees that never saw each system."""
    assert model.order is not None
    folds, tables = assign_folds(cells), []
    for fold in np.unique(folds[folds >= 0]).tolist():
        featurizer, rows = without_fold(model.order.featurizer, fold), np.flatnonzero(folds == fold)
        blind = replace(model.order, featurizer=featurizer, ensemble=fitted[fold].order)
        own = declare(replace(model, featurizer=featurizer.spins, order=blind))
        tables.append(own.predict(cells[rows], errors="note").set_axis(rows))
    return pd.concat(tables).reindex(range(len(cells)))


def log_moments(data: Path, sources: OrderSources, model: MagnetizationModel, fitted: Fits) -> None:
    cells = sources.crystals
    table = predict_held_out(model, fitted, cells).assign(order=cells.info["order"])
    afm = table[table.order == "AFM"].dropna(subset="prediction")
    oxides = table[element_fractions(cells)[:, SPECIES["O"]] > 0.3]
    for column in ("prediction", "if_ferromagnetic"):
        strong, top = (afm[column] > 0.2).mean(), oxides.nlargest(50, column).order == "FM"
        log.info(
            "%s: %.1f%% of AFM get over 0.2 T; FM are %d of the top 50 oxides",
            column,
            100 * strong,
            top.sum(),
        )

    cells = of.read(data / "magnetic_structures.extxyz.xz")
    cells = cells[(cells.info["order"] == "FiM") & (cells.info["collinear"] == 1)]
    table, true = predict_held_out(model, fitted, cells), cells.info["net_muB_per_formula"]
    is_near = (table.muB_per_formula - true).abs() <= np.maximum(true / 4, 0.5)
    log.info(
        "Collinear ferrimagnets within a quarter or 0.5 μB: %d of %d; of the undoubted, %d of %d",
        *(is_near.sum(), len(cells), is_near[cells.info["doubtful"] == 0].sum()),
        (cells.info["doubtful"] == 0).sum(),
    )


def log_new_prototypes(uranium: Structures, rows: OrderRows, n_formula_columns: int) -> None:
    """Uranium compounds, by trees that saw no uranium compound of their structure type."""
    types = anonymous_formulas(uranium) + uranium.info["space_group"].astype(str)
    compounds, about, right = compound_hashes(uranium), rows.about, 0
    unused = BoostPlan(1, 1, 1.0, 1, 0.1)
    plans = order.PLANS._replace(neel=unused, crystal_neel=unused)
    for _, hidden in GroupKFold(5).split(types, groups=types):
        is_hidden = about.compound.isin(compounds[hidden].tolist())
        sums = order.grow(rows.take(~is_hidden), n_formula_columns, plans)
        trees = pack(OrderTrees, sums[:4], order.VOTES[:2], rows.table.shape[1])
        own = rows.take(is_hidden & (about.source == URANIUM) & about.has_structure)
        called = CLASSES[trees.ask(TableFeatures(own.table), 3)[0].argmax(axis=1)]
        right += int((own.about.order == called).sum())
    log.info("Uranium compounds of a new structure type: %.1f%% right", 100 * right / len(uranium))
