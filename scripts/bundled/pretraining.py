"""The crystals and labels of the two networks that `auto` starts from.

Moduli, HSE06 gaps and measured orders are few, and a network would learn them by heart. So the
bundled models, which learned from them, label all other crystals, and some made-up ones.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

import orbifield as of
from bundled.crystals import read_crystals
from bundled.stages import halve, keep
from orbifield._files import atomic_path
from orbifield._threads import cut_by_cost, cut_evenly
from orbifield.estimators import network
from orbifield.estimators.base import column_scales
from orbifield.estimators.network.layers import Weights
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.data.featurizers import Cache
from orbifield.learning.model.file import digest
from orbifield.learning.model.predictor import predict_chunk
from orbifield.properties.bond_features import NetworkFeatures
from orbifield.structures import Structures
from orbifield.structures.building import concatenate, strained
from orbifield.structures.elements import LAST_DESCRIBED
from orbifield.structures.types import Columns

MOST_SITES, MOST_VOLUME = 48, 120  # Å³ an atom; more is a molecule in a box
N_MADE_UP, MADE_UP_SITES, SAMPLE_ROWS = 120_000, 12, 10_000
RELAXED, UNRELAXED, MADE_UP = range(3)  # the key `kind`
TEACHERS = (
    *("formation-energy", "volume", "band-gap", "bulk-modulus", "shear-modulus"),
    *("magnetic-order", "magnetization"),
)
FURTHER_SETS = "mp_later", "gap_hse", "moduli", "magnetic_order"
SPINS = "spins", "transition_sizes"  # of `Sums`: the net DFT spin, and the sizes of the d spins
ORDERS = "AFM", "FM", "NM"
FEW_LABELS = {
    "hse_gap": ("gap_hse.extxyz.xz",),
    **dict.fromkeys(("bulk_modulus", "shear_modulus"), ("moduli.extxyz.xz",)),
    **dict.fromkeys(ORDERS, ("magnetic_order.csv", "uranium_order.extxyz.gz")),
}
# See `would_recall`: for a target of numbers, and of classes. Moduli and spins help with many other
# properties, so they must show more. An order can only come back as classes, which gain less.
LEAST_GAIN = 0.3, 0.3
LEAST_GAINS = {
    **dict.fromkeys(("bulk_modulus", "shear_modulus"), (0.4, 0.3)),
    **dict.fromkeys(SPINS, (0.5, 0.3)),
    **dict.fromkeys(ORDERS, (1.0, 0.05)),
}


def read_cells(data: Path, work: Path) -> tuple[Structures, Columns]:
    """The crystals, and what the bundled models say of each. Unrelaxed ones get their volume."""
    relaxed, unrelaxed = read_crystals(data)[:2]
    further = [of.read(data / f"{name}.extxyz.xz") for name in FURTHER_SETS]
    parts = [relaxed, *further, unrelaxed, _make_up(relaxed)]
    cells = concatenate(parts)
    kinds = [RELAXED] * (1 + len(further)) + [UNRELAXED, MADE_UP]
    cells.info["kind"] = np.repeat(kinds, list(map(len, parts)))
    cells = cells[(cells.sizes <= MOST_SITES) & (cells.volumes < MOST_VOLUME * cells.n_atoms)]
    models = list(map(of.load, TEACHERS))
    said = keep(work / "labels.npz", lambda: _ask(models, cells), cells, list(map(digest, models)))
    ratios = np.where(
        cells.info["kind"] == RELAXED, 1, said["volume"] * cells.n_atoms / cells.volumes
    )
    is_used = np.isfinite(ratios)
    cells = strained(cells[is_used], np.cbrt(ratios[is_used])[:, None, None] * np.eye(3))
    return cells, {name: values[is_used] for name, values in said.items()}


def label(cells: Structures, said: Columns) -> Columns:
    """The targets by name, each of a spread near 1, and NaN where it is unknown."""
    keys, has_order = cells.info, np.isin(cells.info["order"], ORDERS)
    given = {
        "energy": keys["formation_energy"],
        "distance": keys["e_above_hull"],
        "pbe_gap": np.where(np.isnan(keys["gap_pbe"]), keys["band_gap"], keys["gap_pbe"]),
        "moment": np.abs(keys["cell_moment"] / cells.n_atoms),
        "hse_gap": keys["gap_hse"],
        "bulk_modulus": 10 ** keys["log_kvrh"],
        "shear_modulus": 10 ** keys["log_gvrh"],
    } | {order: np.where(has_order, keys["order"] == order, np.nan) for order in ORDERS}
    found = {name: np.where(np.isnan(v), said.get(name, np.nan), v) for name, v in given.items()}
    targets = found | {
        "distance": 3 * np.sqrt(found["distance"].clip(0, 2)),
        "moment": 2 * np.sqrt(found["moment"].clip(0, 7)),
        "volume": 3 * np.log(cells.volumes / cells.n_atoms),
        **{name: 2 * np.sqrt(said[name].clip(0)) for name in SPINS},
    }
    targets |= {name: 1.5 * np.sqrt(found[name]) for name in ("pbe_gap", "hse_gap")}
    for name in ("bulk_modulus", "shear_modulus"):
        targets[name] = 1.5 * np.log(found[name].clip(0, 600) + 5)
    return targets | {order: 2 * found[order] for order in ORDERS}


def add_components(
    targets: np.ndarray, tabulate: Callable[[np.ndarray], np.ndarray], count: int
) -> np.ndarray:
    """Centred, and followed by principal components of the table that `tabulate` gives for rows.

    A network that must also give those keeps what its own properties do not need, such as masses.
    """
    rows = np.arange(len(targets))
    sample = tabulate(rows[:: 1 + len(rows) // SAMPLE_ROWS])
    centre = sample.mean(axis=0)
    scales = column_scales(sample - centre)
    _, sizes, axes = np.linalg.svd((sample - centre) * scales, full_matrices=False)
    axes = scales[:, None] * axes[:count].T * np.sqrt(len(sample)) / sizes[:count]
    parts = [(tabulate(rows[chunk]) - centre) @ axes for chunk in cut_evenly(len(rows), 4096)]
    return np.hstack([targets - np.nanmean(targets, axis=0), np.vstack(parts).clip(-4, 4)])


def ship(
    name: str, weights: Weights, outputs: list[str], seen: Structures, data: Path, **others: Any
) -> None:
    """Write weights that training starts from. They are no model, so they lie beside the code."""
    arrays = halve(weights) | others
    for key in ("output", "output_bias"):
        arrays[key] = arrays[key][..., : len(outputs)]
    arrays["compounds"] = compounds = np.unique(compound_hashes(seen).astype(np.uint32))
    # A teacher may repeat its own labels, whichever crystal of that formula it is asked about.
    taught = {
        output: np.concatenate([compound_hashes(of.read(data / file)) for file in files])
        for output, files in FEW_LABELS.items()
    }
    arrays["is_labelled"] = np.array(
        [np.isin(compounds, taught.get(each, compounds).astype(np.uint32)) for each in outputs]
    )
    arrays["least_gains"] = np.array([LEAST_GAINS.get(each, LEAST_GAIN) for each in outputs])
    with atomic_path(Path(network.__file__).with_name(name)) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def _make_up(relaxed: Structures) -> Structures:
    """Small crystals with half their elements swapped at random, as users make new ones."""
    rng = np.random.default_rng(0)
    cells = relaxed[rng.choice(np.flatnonzero(relaxed.sizes <= MADE_UP_SITES), N_MADE_UP)]
    shape = len(cells), LAST_DESCRIBED + 1
    drawn = rng.choice(relaxed.numbers[relaxed.offsets[:-1] + rng.integers(relaxed.sizes)], shape)
    swaps = np.where(rng.random(shape) < 0.5, drawn, np.arange(shape[1]))
    return replace(cells, species=swaps[cells.owners, cells.numbers, None], info={})


def _ask(models: list[of.Model], cells: Structures) -> Columns:
    """With the hidden layers of the crystal and the spin network."""
    *models, magnetization = models
    parts = []
    for chunk in (cells[rows] for rows in cut_by_cost(cells.sizes, 4096)):
        cache: Cache = {}
        caches = {frozenset[int](): cache}
        answers = (predict_chunk(model, chunk, caches, None).answer for model in models)
        energy, volume, gap, bulk, shear, order = answers
        crystal, spin = (
            cast(NetworkFeatures, model.featurizer.describe(chunk, None, None, cache)[0])
            for model in (models[0], magnetization)
        )
        parts.append(
            {
                "energy": energy.prediction.value,
                "volume": volume.prediction.value,
                "pbe_gap": gap.extras["pbe"],
                "hse_gap": gap.prediction.value,
                "bulk_modulus": bulk.prediction.value,
                "shear_modulus": shear.prediction.value,
                "states": np.hstack([crystal.table, spin.table], dtype=np.float32),
            }
            | {name: spin[name] for name in SPINS}
            | dict(zip(ORDERS, order.prediction.value.T, strict=True))
        )
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
