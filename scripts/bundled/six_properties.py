"""The relaxation network's last stage, which adds more crystals, band gaps and elastic moduli."""

import re

import numpy as np
import pandas as pd
from scipy.special import expit

from bundled import relaxation
from bundled.crystals import DISTORTED_SITES, Crystals, count_elements, describe, distort
from bundled.more_crystals import ON_HULL, WITHOUT_PBE, MoreCrystals, heights, system_lots
from bundled.relaxation import TrainingSet
from bundled.substitution import substituted_copies
from orbifield.descriptors.fingerprint.bond_graph import BondGraph, join_bond_graphs
from orbifield.estimators.network.bond_layers import BondPass, Shape, initial_weights, split_outputs
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.estimators.network.bond_training import (
    Batch,
    Schedule,
    absolute_loss_gradient,
    train_network,
)
from orbifield.estimators.network.layers import Weights
from orbifield.properties.bond_features import bond_widths
from orbifield.properties.crystals.hull import Hull
from orbifield.properties.crystals.relaxation import GAINS
from orbifield.structures import Structures
from orbifield.structures.building import concatenate

TARGET_WEIGHTS = {
    "energy": 1.0,
    "volume": 0.4,
    "distance": 0.2,
    "unrelaxed": 0.005,
    "on_hull": 0.15,
    "metal": 0.15,
    "pbe_gap": 0.8,
    "hse_gap": 0.8,
    "bulk_modulus": 0.6,
    "shear_modulus": 0.6,
}
OUTPUTS, OUTPUT_GAINS = list(GAINS), np.array(list(GAINS.values()))
IS_LOGIT, IS_GAP = np.isin(OUTPUTS, ["on_hull", "metal"]), np.isin(OUTPUTS, ["pbe_gap", "hse_gap"])

SHAPE = Shape(width=112, hidden=112, message=96, depth=5, angular=(1, 3), head=3)
NEW_BLOCKS = (3, 7)
SCHEDULE = Schedule(steps=18_600, rate=0.004, decay=0.07, limits=(0.06, 0.012), held=1100)
METAL_MARGIN, LEAST_ERROR = 0.01, 0.001  # in the outputs' units
GUESSED_WEIGHT = 0.04  # of an HSE06 gap that is only scaled from the PBE one

# How often an epoch holds a crystal, on average
UNRELAXED_VISITS = 0.75
RELAXED_VISITS, RARE_VISITS, ELEMENT_VISITS = 1.15, 1.5, 4.0
SUBSTITUTED_COPIES, SUBSTITUTED_VISITS, DISTORTED_VISITS = 3, 0.2, 0.1
OTHER_TYPE = 0.12  # eV/atom; a substituted cell that seems further off would relax to another
USUAL_ERROR, MOST_REPEATS = 0.012, 6.0  # eV/atom


def prepare(crystals: Crystals, more: MoreCrystals, hull: Hull, earlier: Weights) -> TrainingSet:
    """Its targets are without their gains."""
    rng = np.random.default_rng(0)
    known = concatenate([crystals.relaxed, more.missing, more.later.training])
    known, labels = _label(known, more, hull)
    graph, log_volumes = describe(known)
    visits = _visits(known, labels, graph, earlier, len(crystals.relaxed) + len(more.missing))
    parts = [(graph, labels.assign(volume=labels.volume - log_volumes, unrelaxed=0.0), visits)]

    small = np.flatnonzero(known.sizes <= DISTORTED_SITES)
    copies = (
        (small, distort(known[small], rng), 1.0, DISTORTED_VISITS),
        # Some of these differ too little from a relaxed cell to be called unrelaxed.
        (*substituted_copies(known, graph, SUBSTITUTED_COPIES, rng), np.nan, SUBSTITUTED_VISITS),
    )
    for rows, cells, unrelaxed, share in copies:
        graph, log_volumes = describe(cells)
        own = labels.iloc[rows]
        own = own.assign(volume=own.volume - log_volumes, unrelaxed=unrelaxed)
        own_visits = share * np.minimum(visits[rows], RARE_VISITS)
        if np.isnan(unrelaxed):
            own_visits[_energy_errors(earlier, graph, own) > OTHER_TYPE] = 0
        parts.append((graph, own, own_visits))

    info = crystals.unrelaxed.info
    new = pd.DataFrame({"energy": info["formation_energy"], "distance": info["e_above_hull"]})
    new = new.assign(unrelaxed=1.0, on_hull=1.0 * (new.distance <= 0))
    parts.append((describe(crystals.unrelaxed)[0], new, np.full(len(new), UNRELAXED_VISITS)))

    graphs, tables, all_visits = zip(*parts, strict=True)
    table = pd.concat(tables, ignore_index=True)
    weights = pd.DataFrame(TARGET_WEIGHTS, table.index)[OUTPUTS]
    weights["hse_gap"] *= np.where(table.hse_gap.isna(), GUESSED_WEIGHT, 1.0)
    table["hse_gap"] = table.hse_gap.fillna(_scale_gaps(labels, table.pbe_gap))
    targets = table[OUTPUTS].to_numpy()
    return TrainingSet(join_bond_graphs(graphs), targets, weights.to_numpy(), np.hstack(all_visits))


def grow(earlier: Weights) -> Weights:
    """The same function in a larger network, since a new block or output starts at zero."""
    weights = initial_weights(SHAPE, bond_widths(OUTPUTS), np.random.default_rng(2))
    places = np.delete(np.arange(SHAPE.depth + SHAPE.head), NEW_BLOCKS)
    for name, value in earlier.items():
        if name.startswith("output"):
            halves = zip(np.split(weights[name], 2, -1), np.split(value, 2, -1), strict=True)
            for new, old in halves:
                new[..., : old.shape[-1]] = old
        else:
            moved = re.sub(r"\d+", lambda block: str(places[int(block[0])]), name)
            weights[moved] = value.astype(np.float32)
    return weights


def train(training: TrainingSet, earlier: Weights) -> Weights:
    weights = grow(earlier)
    train_network(weights, training.batches(np.random.default_rng(2)), SCHEDULE, _loss_gradient)
    return weights


def _label(known: Structures, more: MoreCrystals, hull: Hull) -> tuple[Structures, pd.DataFrame]:
    """The crystals, with those that have only a gap or moduli, and their labels."""
    gaps, moduli = more.gaps.training, more.moduli.training
    cells = concatenate([known, gaps, moduli])
    cells = cells[~pd.Index(cells.ids).duplicated() | (np.arange(len(cells)) < len(known))]

    def look_up(source: Structures, key: str) -> np.ndarray:
        by_id = pd.Series(source.info[key], source.ids).groupby(level=0).first()
        return by_id.reindex(cells.ids).to_numpy()

    distances = heights(cells, hull)
    pbe = np.where(
        np.isnan(cells.info["band_gap"]), look_up(gaps, "gap_pbe"), cells.info["band_gap"]
    )
    pbe[system_lots(cells) < WITHOUT_PBE] = np.nan
    return cells, pd.DataFrame(
        {
            "energy": cells.info["formation_energy"],
            "volume": np.log(cells.volumes / cells.n_atoms),
            "distance": distances,
            "on_hull": np.where(np.isnan(distances), np.nan, distances <= ON_HULL),
            "metal": np.where(np.isnan(pbe), np.nan, pbe == 0),
            "pbe_gap": pbe,
            "hse_gap": look_up(gaps, "gap_hse"),
            "bulk_modulus": look_up(moduli, "log_kvrh"),
            "shear_modulus": look_up(moduli, "log_gvrh"),
        }
    )


def _visits(
    cells: Structures, labels: pd.DataFrame, graph: BondGraph, earlier: Weights, n_older: int
) -> np.ndarray:
    """A large cell costs more than it teaches. Rare labels come more often.

    So does a stable phase that the earlier network gets wrong. Often it is the one polymorph that
    was computed in its true magnetic order, and all the others pull its energy up.
    """
    visits = RELAXED_VISITS * np.minimum((4 / graph.sizes) ** 0.75, 1)
    is_rare = labels.hse_gap.notna() | labels.bulk_modulus.notna() | (labels.index >= n_older)
    visits[is_rare] = RARE_VISITS
    stable = np.flatnonzero(labels.on_hull == 1)
    errors = _energy_errors(earlier, graph.take(stable), labels.iloc[stable])
    visits[stable] *= np.clip(errors / USUAL_ERROR, 1, MOST_REPEATS)
    is_element = count_elements(cells) == 1  # they stand for the zero of the scale
    visits[is_element] = np.maximum(visits[is_element], ELEMENT_VISITS)
    return visits


def _energy_errors(weights: Weights, graph: BondGraph, labels: pd.DataFrame) -> np.ndarray:
    energies = BondNetworks([weights], relaxation.OUTPUTS).run(graph).values["energy"][:, 0]
    return np.abs(energies - labels.energy.to_numpy())


def _scale_gaps(labels: pd.DataFrame, pbe: pd.Series) -> pd.Series:
    """HSE06 gaps by a line through the known ones, to guide the network where it has none."""
    both = labels[(labels.pbe_gap > 0) & labels.hse_gap.notna()]
    slope, intercept = np.polyfit(both.pbe_gap, both.hse_gap, 1)
    return (slope * pbe + intercept) * (pbe > 0)


def _loss_gradient(run: BondPass, batch: Batch, limit: float) -> np.ndarray:
    """Any gap a little below zero is right for a metal. Chances learn by their cross-entropy."""
    values, expected = split_outputs(run.output)
    errors = values - OUTPUT_GAINS * batch.targets
    is_closed = IS_GAP & (batch.targets == 0)
    errors[is_closed] = np.maximum(values[is_closed] + METAL_MARGIN, 0)
    pull = absolute_loss_gradient(errors, expected, batch.weights * ~IS_LOGIT, limit)
    of_values, of_logs = np.hsplit(pull, 2)
    of_logs[(expected < LEAST_ERROR) & (of_logs > 0)] = 0  # or it would fall for ever
    misses = np.nan_to_num(expit(values / OUTPUT_GAINS) - batch.targets)
    of_values += IS_LOGIT * batch.weights * misses / len(values)
    return pull
