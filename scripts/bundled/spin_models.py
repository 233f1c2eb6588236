"""`magnetization` and `site-moment` as their networks give them, before they know the order.

Each network never sees one fold of the chemical systems, in any source. That fold teaches it the
size of its errors, sets the intervals and gives the scores. The models are the networks' mean.
"""

import zlib
from typing import Any

import numpy as np
import pandas as pd

from bundled.magnet_data import N_FOLDS, assign_folds, is_3d_metal
from bundled.spins import SIZE, SPIN, VOLUME
from bundled.stages import halve, log
from orbifield._threads import cut_by_cost
from orbifield.estimators.base import Estimator
from orbifield.estimators.network.bond_layers import USUAL_LOG_ERROR, BondPass
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.estimators.network.layers import Weights
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.data.featurizers import describe_in_chunks
from orbifield.learning.data.targets import Target
from orbifield.learning.ensemble.calibration import fit_widths
from orbifield.learning.ensemble.ensemble import Ensemble
from orbifield.learning.ensemble.transform import TargetTransform
from orbifield.learning.model.domain import Domain
from orbifield.learning.model.space import fit_space
from orbifield.properties.bond_features import VOLUME_GAIN, find_bonds
from orbifield.properties.magnetism.chemistry import TESLA, saltiness
from orbifield.properties.magnetism.models import OPEN_4F, MagnetizationModel, SiteMomentModel
from orbifield.properties.magnetism.spins import SPIN_OUTPUTS, SpinFeaturizer, signs_of_error
from orbifield.properties.readout import Readout
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import element_fractions, systems
from orbifield.structures.elements import FAMILIES

COVERAGE = 0.89  # for one network, since their mean errs a little less
SMALLEST_ERROR = 0.004  # in μB an atom; the labels are no better
RIDGE, EXPECTILE = 0.01, 0.9  # an interval depends on the large errors, and not on the usual ones
LEAST_SITES = 50  # in the training data, for an element to count as known
DOMAIN_STRIDE = 8  # one training crystal in so many maps the applicability domain
METALS, SALTS, NONMAGNETS = "MP metals", "MP salts", "MP without 3d moments"
# The kinds of crystal whose intervals are to hold, each with the same weight
CALIBRATED = {"magnetization": ("heusler", "novamag", METALS), "site-moment": (METALS, SALTS)}
MEASURES = ("moment_error", "weakness", "cancellation")  # of uncertainty


def assemble(
    sources: dict[str, Structures], trained: list[Weights]
) -> tuple[MagnetizationModel, SiteMomentModel]:
    cells = concatenate(list(sources.values()))
    kinds = np.concatenate([_kinds(name, own) for name, own in sources.items()])
    folds, compounds = assign_folds(cells), np.unique(compound_hashes(cells))
    networks, by_crystal, by_site = zip(
        *(_hold_out(own, cells[folds == k], kinds[folds == k]) for k, own in enumerate(trained)),
        strict=True,
    )
    shared = BondNetworks(list(map(halve, networks)), SPIN_OUTPUTS)

    def fields(name: str, target: Target, rows: tuple[pd.DataFrame, ...], n: int) -> dict[str, Any]:
        featurizer = SpinFeaturizer(shared, target.per_site)
        ensemble, scores = _calibrate(name, pd.concat(rows, ignore_index=True))
        return {
            "name": name,
            "target": target,
            "featurizer": featurizer,
            "ensemble": ensemble,
            "domain": _domain(featurizer, cells, compounds),
            "recipe": "spin-network",
            "scores": {"recipe": "spin-network", "n": n} | scores,
            "examples": None,
            "order": None,
        }

    net, size = (
        Target("magnetization", False, [], [], False, "T"),
        Target("magmom_dft", True, [], [], True, "μB"),
    )
    n_sites = int(cells.sizes[cells.has_values("spin")].sum())
    return (
        MagnetizationModel(**fields("magnetization", net, by_crystal, len(cells))),
        SiteMomentModel(**fields("site-moment", size, by_site, n_sites)),
    )


def _kinds(source: str, cells: Structures) -> np.ndarray:
    if source in ("heusler", "novamag"):
        return np.full(len(cells), source, object)
    is_magnetic_salt = (saltiness(element_fractions(cells)) > 0.5) & (source == "site_moments")
    is_metal = is_3d_metal(cells) & (source != "nonmagnetic")
    return np.select([is_metal, is_magnetic_salt], [METALS, SALTS], NONMAGNETS).astype(object)


def _hold_out(
    weights: Weights, cells: Structures, kinds: np.ndarray
) -> tuple[Weights, pd.DataFrame, pd.DataFrame]:
    """The network with outputs for its errors, and its answers for crystals and sites."""
    found = []
    for chunk in cut_by_cost(cells.sizes, 4096):
        graph, nodes, log_volumes = find_bonds(cells[chunk])[:3]
        run = BondPass(weights, graph, for_gradients=False)
        means, sizes = run.mean @ run.output, run.output[nodes, SIZE]
        volumes = np.exp(log_volumes + means[:, VOLUME] / VOLUME_GAIN)
        found.append((run.mean @ run.state, means[:, SPIN], volumes, run.state[nodes], sizes))
    states, nets, volumes, site_states, sizes = map(np.concatenate, zip(*found, strict=True))
    crystals = pd.DataFrame({"kind": kinds, "system": systems(cells), "weight": 1.0})
    crystals["sizes"], crystals["spins"] = cells.sum_sites(sizes.clip(0)) / cells.sizes, nets
    sites = crystals.iloc[cells.owners].assign(
        value=sizes.clip(0), y=np.abs(cells.arrays["spin"]), weight=1 / cells.sizes[cells.owners]
    )
    sites["is_transition_metal"] = np.isin(cells.numbers, FAMILIES["transition-metals"])
    is_learned = sites.y.notna().to_numpy() & ~np.isin(cells.numbers, OPEN_4F[1:])
    sites = sites[is_learned].assign(unit=1.0)
    crystals = crystals.assign(
        value=TESLA * nets.clip(0) / volumes,
        y=TESLA * cells.info["net"] / cells.volumes,
        unit=TESLA / volumes,
    )
    heads = np.zeros((states.shape[1] + 1, 3), np.float32)
    heads[:, SPIN], crystals["expected"] = _fit_errors(states, crystals)
    heads[:, SIZE], sites["expected"] = _fit_errors(site_states[is_learned], sites)
    outputs = {
        "output": np.hstack([weights["output"], heads[:-1]]),
        "output_bias": np.append(weights["output_bias"], heads[-1]),
    }
    return weights | outputs, crystals, sites


def _fit_errors(states: np.ndarray, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A linear model of the log of the error, and what it expects if fitted on other systems."""
    unit, scale = rows.unit.to_numpy(), states.std()
    logs = np.log((rows.value - rows.y).abs().to_numpy() / unit + SMALLEST_ERROR) - USUAL_LOG_ERROR
    X = np.column_stack([states / scale, np.full(len(states), 10.0)])  # 10 frees the intercept
    weights = _weights(rows, power=0.75)

    def fit(used: np.ndarray) -> np.ndarray:
        found = np.zeros(X.shape[1])
        for _ in range(5):
            own = weights * used * np.where(logs > X @ found, EXPECTILE, 1 - EXPECTILE)
            weighted = X.T * (own / own.sum())
            found = np.linalg.solve(weighted @ X + RIDGE * np.eye(X.shape[1]), weighted @ logs)
        return found

    parts, expected = _parts(rows), np.empty(len(rows))
    for part in np.unique(parts):
        expected[parts == part] = X[parts == part] @ fit(parts != part)
    whole = fit(np.ones(len(rows), bool))
    return np.append(whole[:-1] / scale, 10 * whole[-1]), unit * np.exp(expected + USUAL_LOG_ERROR)


def _parts(rows: pd.DataFrame) -> np.ndarray:
    """Five sets of chemical systems, unrelated to the folds."""
    places, names = pd.factorize(rows.system)
    return np.array([zlib.crc32(name.encode()) // N_FOLDS % 5 for name in names])[places]


def _weights(rows: pd.DataFrame, power: float = 1.0) -> np.ndarray:
    """With a power of 1 each kind counts the same. No one system speaks for its kind."""
    weights = rows.weight / rows.groupby(["kind", "system"]).weight.transform("sum") ** 0.5
    return (weights / weights.groupby(rows.kind.to_numpy()).transform("sum") ** power).to_numpy()


def _calibrate(name: str, table: pd.DataFrame) -> tuple[Ensemble, dict[str, Any]]:
    """The scores are of the calibrated kinds. Their intervals were set on other systems."""

    def fit(rows: pd.DataFrame) -> Ensemble:
        rows = rows.sample(20_000, replace=True, weights=_weights(rows), random_state=0)
        members: list[Estimator] = [Readout({"moment": 1}, each, {}, {}) for each in MEASURES]
        ensemble = Ensemble(members, np.full(3, 1 / 3), 0, TargetTransform(), [0.0, 99.0], 0.0, 0.0)
        measures = ensemble.uncertainty_measures(*answers(rows))
        errors = (rows.value - rows.y).abs().to_numpy()
        ensemble.widths = fit_widths(measures, errors, np.ones(len(rows)), len(rows), COVERAGE)
        ensemble.least_width = SMALLEST_ERROR
        return ensemble

    def answers(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        value, expected, sizes, spins = (
            rows[["value", "expected", "sizes", "spins"]].to_numpy(float).T
        )
        measures = signs_of_error(value, sizes, spins) | {"moment_error": expected}
        return np.tile(value, (3, 1)), np.array([measures[each] for each in MEASURES])

    is_used, parts = table.kind.isin(CALIBRATED[name]).to_numpy(), _parts(table)
    table["error"], table["covered"] = (table.value - table.y).abs(), False
    for part in np.unique(parts):
        own, others = table[parts == part], table[is_used & (parts != part)]
        intervals = fit(others).combine(*answers(own), np.ones((len(own), 3))).interval
        assert intervals is not None
        low, high = intervals.T
        table.loc[own.index, "covered"] = (low <= own.y) & (own.y <= high)
    ensemble = fit(table[is_used])
    if "is_transition_metal" in table:  # the zeros of the anions would flatter the scores
        table = table[table.is_transition_metal]
    summary = table.groupby("kind").agg(
        rows=("y", "size"),
        systems=("system", "nunique"),
        mae=("error", "mean"),
        coverage=("covered", "mean"),
    )
    log.info("%s, one network, on systems that it never saw:\n%s", name, summary.round(3))
    used = table[table.kind.isin(CALIBRATED[name])]
    return ensemble, {
        "mae": used.error.mean(),
        "rmse": np.sqrt((used.error**2).mean()),
        "r2": 1 - (used.error**2).mean() / used.y.var(),
        "baseline_mae": (used.y - used.y.mean()).abs().mean(),
        "coverage": used.covered.mean(),
        "folds": N_FOLDS,
        "group_by": "system",
    }


def _domain(featurizer: SpinFeaturizer, cells: Structures, compounds: np.ndarray) -> Domain:
    # The few 3d metals would otherwise all be far from the many salts.
    sample = cells[np.arange(len(cells)) % np.where(is_3d_metal(cells), 2, 3 * DOMAIN_STRIDE) == 0]
    sites = np.arange(0, len(sample.positions), 3) if featurizer.per_site else None
    return Domain(
        np.flatnonzero(np.bincount(cells.numbers) >= LEAST_SITES).tolist(),
        unlabelled_elements=[],
        has_crystals=True,
        has_molecules=False,
        has_disorder=False,
        averages_disorder=True,
        space=fit_space(describe_in_chunks(featurizer, sample, sites, None)[0]),
        compounds=compounds,
    )
