"""The figures of formation-energy, stability and volume: stability.py DATA_DIR [PART...]

The parts are unrelaxed, relaxed, hull, chgnet and mp-only; by default, the first three. `relaxed`
and `hull` need pymatgen, and `chgnet` that package. `mp-only` trains for about ten minutes.
Times are CPU times. Set OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1.
"""

import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import orbifield as of
from orbifield.learning.data.featurizers import describe_in_chunks
from orbifield.properties.crystals.hull import Hull
from orbifield.properties.crystals.relaxation import ENERGY, RelaxationFeaturizer
from orbifield.structures.composition import element_amounts

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
from bundled import relaxation, stability
from bundled.crystals import read_crystals

MP_ONLY_STEPS = 3000
PEER_SYSTEMS, PEER_CELLS, RELAXED_BY_CHGNET = 1000, 300, 50


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return call(), time.process_time() - start


def f1(called: np.ndarray, true: np.ndarray) -> float:
    return 2 * np.sum(called & true) / (called.sum() + true.sum())


def errors_of(table: pd.DataFrame, true: np.ndarray) -> str:
    answered = table.prediction.notna().to_numpy()
    table, true = table[answered], true[answered]
    return (
        f"n {len(true):,} ({sum(~answered)} blank), "
        f"MAE {np.abs(table.prediction - true).mean():.4f}, "
        f"coverage {np.mean((table.low <= true) & (true <= table.high)):.1%}"
    )


def discovery_f1(energies: np.ndarray, cells: of.Structures) -> float:
    """As in Matbench Discovery: the true distance, plus the error in the energy."""
    distances = cells.info["e_above_hull"]
    return f1(distances + energies - cells.info["formation_energy"] <= 0, distances <= 0)


def unrelaxed(data: Path) -> None:
    print("WBM. The models trained on other systems of WBM, and the leaderboard's did not.")
    cells, energy = of.read(data / "wbm_test.extxyz.xz"), of.load("formation-energy")
    energy.predict(cells[:10])
    table, seconds = timed(lambda: energy.predict(cells))
    print(
        f"formation-energy: {errors_of(table, cells.info['formation_energy'])}, "
        f"F1 {discovery_f1(table.prediction.to_numpy(), cells):.3f}, "
        f"{seconds / len(cells) * 1e6:.0f} µs a crystal"
    )
    distances = cells.info["e_above_hull"]
    is_stable = distances <= 0
    for label, reference in (("learned hull", None), ("mp_hull.csv", data / "mp_hull.csv")):
        table = of.load("stability").predict(cells, reference=reference, errors="note")
        chances = table.p_stable.fillna(0).to_numpy()
        best = np.argsort(-chances)[: len(cells) // 25]
        lowest = np.argsort(table.prediction.to_numpy())[: len(best)]
        print(
            f"stability, {label}: {errors_of(table, distances)}, "
            f"F1 {f1(table.prediction.to_numpy() <= 0, is_stable):.3f}\n"
            f"  stable among the best 4%: {is_stable[lowest].mean():.1%} by distance, "
            f"{is_stable[best].mean():.1%} by p_stable (which says {chances[best].mean():.1%})"
        )
        bins = pd.DataFrame({"said": chances, "true": is_stable}).groupby(chances // 0.2).mean()
        print("  said, true:", ", ".join(f"{a:.2f} {b:.2f}" for a, b in bins.to_numpy()))


def relaxed(data: Path) -> None:
    from pymatgen.analysis.structure_prediction.volume_predictor import DLSVolumePredictor

    print("Unseen formulas of the Materials Project, each cell rescaled by up to 8%.")
    true = read_crystals(data).relaxed_test
    factors = np.random.default_rng(0).uniform(0.92, 1.08, len(true))
    cells = replace(
        true,
        positions=true.positions * factors[true.owners, None],
        cells=true.cells * factors[:, None, None],
    )
    near, volumes = true.info["e_above_hull"] <= 0.1, true.volumes / true.n_atoms
    energy, volume = of.load("formation-energy"), of.load("volume").predict(cells)
    table, seconds = timed(lambda: energy.predict(cells))
    for label, rows in (("all", np.ones(len(true), bool)), ("within 0.1 of the hull", near)):
        print(
            f"{label}\n  formation-energy: "
            f"{errors_of(table[rows], true.info['formation_energy'][rows])}\n"
            f"  volume: {errors_of(volume[rows], volumes[rows])}, "
            f"mean error {np.abs(volume.prediction / volumes - 1)[rows].mean():.2%}"
        )
    print(f"{seconds / len(cells) * 1e6:.0f} µs a crystal of {cells.sizes.mean():.0f} sites")
    rows = np.flatnonzero(near & volume.prediction.notna())
    rows = np.random.default_rng(0).choice(rows, PEER_CELLS, replace=False)
    theirs = [DLSVolumePredictor().predict(cell) / len(cell) for cell in cells[rows].to_pymatgen()]
    for label, found in (("volume", volume.prediction[rows]), ("DLSVolumePredictor", theirs)):
        print(f"{label}, {len(rows)} of those: {np.abs(found / volumes[rows] - 1).mean():.2%}")


def hull(data: Path) -> None:
    """The peers get each system's phases for free, and are timed on a sample of the systems."""
    from pymatgen.analysis.phase_diagram import PDEntry, PhaseDiagram
    from pymatgen.core import Composition
    from scipy.optimize import linprog

    phases, cells = of.read(data / "mp_hull.csv"), of.read(data / "wbm_train_1.extxyz.xz")[:100_000]
    energies, known = phases.info["formation_energy"], element_amounts(phases)
    Hull(known, energies).mixtures(known[:2])
    ours, seconds = timed(lambda: Hull(known, energies).mixtures(element_amounts(cells)).energies)
    entries, candidates = defaultdict(list), defaultdict(list)
    for formula, energy in zip(map(Composition, phases.ids), energies, strict=True):
        entries[frozenset(formula)].append(PDEntry(formula, energy * formula.num_atoms))
    for row, formula in enumerate(map(Composition, cells.info["formula"])):
        candidates[frozenset(formula)].append((row, formula))
    spent, worst, count = np.zeros(2), np.zeros(2), 0
    for system in list(candidates)[:: len(candidates) // PEER_SYSTEMS]:
        parts = (frozenset(c) for n in range(len(system)) for c in combinations(system, n + 1))
        own = [entry for part in parts for entry in entries[part]]
        rows, formulas = zip(*candidates[system], strict=True)
        A, b = (
            np.array([[each.get_atomic_fraction(element) for element in system] for each in some])
            for some in ([entry.composition for entry in own], formulas)
        )
        costs = [entry.energy_per_atom for entry in own]
        peers = (
            lambda: list(map(PhaseDiagram(own).get_hull_energy_per_atom, formulas)),  # noqa: B023
            lambda: [linprog(costs, A_eq=A.T, b_eq=each).fun for each in b],  # noqa: B023
        )
        found, times = zip(*map(timed, peers), strict=True)
        worst = np.maximum(worst, np.abs(np.array(found) - ours[list(rows)]).max(axis=1))
        spent, count = spent + times, count + len(rows)
    print(f"The exact hull for {len(cells):,} candidates: {seconds:.2f} s")
    for name, total, gap in zip(("PhaseDiagram", "linprog"), spent, worst, strict=True):
        ratio = total / count / (seconds / len(cells))
        print(f"  {ratio:,.0f} times as fast as {name}, and within {gap:.0e} of it on {count:,}")


def chgnet(data: Path) -> None:
    from chgnet.model import StructOptimizer
    from pymatgen.core import Structure

    everything = of.read(data / "wbm_test.extxyz.xz")
    cells = everything[np.random.default_rng(0).choice(len(everything), RELAXED_BY_CHGNET, False)]
    optimiser = StructOptimizer(use_device="cpu")

    def relax(structure: Structure) -> float:
        result = optimiser.relax(structure, fmax=0.05, steps=500, verbose=False)
        return result["trajectory"].energies[-1] / len(structure)

    totals, their_time = timed(lambda: np.array(list(map(relax, cells.to_pymatgen()))))
    # CHGNet's totals hold the Materials Project's corrections, but it has no energies of elements.
    # They are fitted on relaxed crystals, which it was trained on.
    known = of.read(data / "mp_large_1.extxyz.xz")
    known = known[(known.sizes <= 6) & (known.info["suspect"] == 0)]
    known = known[np.random.default_rng(0).choice(len(known), 1000, False)]
    singles = [
        float(optimiser.calculator.model.predict_structure(s, task="e")["e"])
        for s in known.to_pymatgen()
    ]
    fractions, wanted = (element_amounts(s) / s.n_atoms[:, None] for s in (known, cells))
    gaps, weights = singles - known.info["formation_energy"], np.ones(len(known))
    for _ in range(30):  # least absolute deviations
        elements = np.linalg.lstsq(fractions * weights[:, None], gaps * weights)[0]
        weights = (np.abs(fractions @ elements - gaps) + 1e-3) ** -0.5
    model, true = of.load("formation-energy"), cells.info["formation_energy"]
    model.predict(cells)
    table, our_time = timed(lambda: model.predict(cells))
    print(
        f"{len(cells)} crystals of WBM. We trained on other systems of WBM, and CHGNet did not.\n"
        f"  orbifield: MAE {np.abs(table.prediction - true).mean():.3f}, {our_time * 1e3:.1f} ms\n"
        f"  CHGNet, relaxing: MAE {np.abs(totals - wanted @ elements - true).mean():.3f}, "
        f"{their_time:.0f} s, which is {their_time / our_time:,.0f} times as long"
    )


def mp_only(data: Path) -> None:
    crystals, cells = read_crystals(data), of.read(data / "wbm_test.extxyz.xz")
    lessons = relaxation.prepare(crystals.relaxed, crystals.unrelaxed[:0])
    weights = relaxation.train(lessons, relaxation.SCHEDULE._replace(steps=MP_ONLY_STEPS))
    featurizer = RelaxationFeaturizer(stability.halve([weights]))
    energies = describe_in_chunks(featurizer, cells, None, None)[0].values[:, 0, ENERGY]
    print(
        "One network, trained on the Materials Project alone, on WBM: "
        f"MAE {np.abs(energies - cells.info['formation_energy']).mean():.4f}, "
        f"F1 {discovery_f1(energies, cells):.3f}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {
        part.__name__.replace("_", "-"): part
        for part in (unrelaxed, relaxed, hull, chgnet, mp_only)
    }
    for name in sys.argv[2:] or list(parts)[:3]:
        parts[name](Path(sys.argv[1]))
