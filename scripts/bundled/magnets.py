"""`magnetization` and `site-moment`, which share their networks.

Each network never sees one fold of the chemical systems, in any source. That fold teaches it the
size of its errors, sets the intervals and gives the scores. The models are the networks' mean.
"""

import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import orbifield as of
from bundled import spins
from bundled.magnet_data import N_FOLDS, assign_folds, is_3d_metal, read_magnets
from bundled.stability import halve
from bundled.stages import keep, log
from orbifield._threads import cut_by_cost
from orbifield.estimators.base import Estimator
from orbifield.estimators.network.bond_layers import USUAL_LOG_ERROR, BondPass
from orbifield.estimators.network.layers import Weights
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.data.featurizers import describe_in_chunks
from orbifield.learning.data.targets import Target
from orbifield.learning.ensemble.calibration import fit_widths
from orbifield.learning.ensemble.ensemble import Ensemble
from orbifield.learning.ensemble.transform import TargetTransform
from orbifield.learning.model.domain import Domain
from orbifield.learning.model.space import fit_space
from orbifield.properties.bond_features import find_bonds
from orbifield.properties.crystals.relaxation import VOLUME_GAIN
from orbifield.properties.magnetism.chemistry import TESLA, fractions_by_number, saltiness
from orbifield.properties.magnetism.models import OPEN_4F, MagnetizationModel, SiteMomentModel
from orbifield.properties.magnetism.spins import (
    SIZE,
    SPIN,
    VOLUME,
    SpinFeaturizer,
    SpinReadout,
    measure_uncertainties,
)
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import systems

NAMES = ("magnetization", "site-moment")
COVERAGE = 0.89  # for one network, since their mean errs a little less
SMALLEST_ERROR = 0.004  # in μB an atom; the labels are no better
RIDGE, EXPECTILE = 0.01, 0.9  # an interval depends on the large errors, and not on the usual ones
LEAST_SITES = 50  # in the training data, for an element to count as known
DOMAIN_STRIDE = 8  # one training crystal in so many maps the applicability domain
METALS, SALTS, NONMAGNETS = "MP metals", "MP salts", "MP without 3d moments"
# The kinds of crystal whose intervals are to hold, each with the same weight
CALIBRATED = {"magnetization": ("heusler", "novamag", METALS), "site-moment": (METALS, SALTS)}


def make(data: Path, work: Path) -> list[of.Model]:
    sources = read_magnets(data)
    lessons = cache(lambda: spins.prepare(sources))

    def train(fold: int) -> Weights:
        first = keep(work / f"spins-{fold}.npz", lambda: spins.train(lessons(), fold))
        return keep(work / f"zeros-{fold}.npz", lambda: spins.teach_zeros(lessons(), first, fold))

    return assemble(sources, list(map(train, range(N_FOLDS))))


def assemble(sources: dict[str, Structures], trained: list[Weights]) -> list[of.Model]:
    cells = concatenate(list(sources.values()))
    kinds = np.concatenate([_kinds(name, own) for name, own in sources.items()])
    folds = assign_folds(cells)
    networks, by_crystal, by_site = zip(
        *(_hold_out(own, cells[folds == k], kinds[folds == k]) for k, own in enumerate(trained)),
        strict=True,
    )
    models, shared = [], halve(list(networks))
    for name, kind, rows in zip(
        NAMES, (MagnetizationModel, SiteMomentModel), (by_crystal, by_site), strict=True
    ):
        per_site, table = kind is SiteMomentModel, pd.concat(rows, ignore_index=True)
        featurizer = SpinFeaturizer(shared, per_site)
        ensemble, scores = _calibrate(name, table)
        learned = cells[cells.has_values("spin")] if per_site else cells
        models.append(
            kind(
                name=name,
                target=Target("magmom_dft", True, [], [], True, "μB")
                if per_site
                else Target("magnetization", False, [], [], False, "T"),
                featurizer=featurizer,
                ensemble=ensemble,
                domain=_domain(featurizer, cells),
                recipe="spin-network",
                scores={
                    "recipe": "spin-network",
                    "n": len(learned.positions) if per_site else len(cells),
                }
                | scores,
                examples=None,
            )
        )
    return models


def _kinds(source: str, cells: Structures) -> np.ndarray:
    if source in ("heusler", "novamag"):
        return np.full(len(cells), source, object)
    is_magnetic_salt = (saltiness(fractions_by_number(cells)) > 0.5) & (source == "site_moments")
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


def _calibrate(name: str, table: pd.DataFrame) -> tuple[Ensemble, dict]:
    """The scores are of the calibrated kinds. Their intervals were set on other systems."""

    def fit(rows: pd.DataFrame) -> Ensemble:
        rows = rows.sample(20_000, replace=True, weights=_weights(rows), random_state=0)
        members: list[Estimator] = list(map(SpinReadout, range(3)))
        ensemble = Ensemble(members, np.full(3, 1 / 3), 0, TargetTransform(), [0.0, 99.0], 0.0, 0.0)
        measures = ensemble.uncertainty_measures(*answers(rows))
        errors = (rows.value - rows.y).abs().to_numpy()
        ensemble.widths = fit_widths(measures, errors, np.ones(len(rows)), len(rows), COVERAGE)
        ensemble.least_width = SMALLEST_ERROR
        return ensemble

    def answers(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        columns = rows[["value", "expected", "sizes", "spins"]].to_numpy(np.float64).T
        return np.tile(columns[0], (3, 1)), measure_uncertainties(*columns)

    is_used, parts = table.kind.isin(CALIBRATED[name]).to_numpy(), _parts(table)
    table["error"], table["covered"] = (table.value - table.y).abs(), False
    for part in np.unique(parts):
        own, others = table[parts == part], table[is_used & (parts != part)]
        low, high = fit(others).combine(*answers(own), np.ones((len(own), 3))).interval.T
        table.loc[own.index, "covered"] = (low <= own.y) & (own.y <= high)
    summary = table.groupby("kind").agg(
        rows=("y", "size"),
        systems=("system", "nunique"),
        mae=("error", "mean"),
        coverage=("covered", "mean"),
    )
    log.info("%s, one network, on systems that it never saw:\n%s", name, summary.round(3))
    used = table[is_used]
    return fit(used), {
        "mae": used.error.mean(),
        "rmse": np.sqrt((used.error**2).mean()),
        "r2": 1 - (used.error**2).mean() / used.y.var(),
        "baseline_mae": (used.y - used.y.mean()).abs().mean(),
        "coverage": used.covered.mean(),
        "folds": N_FOLDS,
        "group_by": "system",
    }


def _domain(featurizer: SpinFeaturizer, cells: Structures) -> Domain:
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
        compounds=np.unique(compound_hashes(cells)),
    )
