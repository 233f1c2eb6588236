"""The figures of the six models of a relaxed crystal: stability.py DATA_DIR [PART...]

The parts are unrelaxed, relaxed, outside, known, gaps, moduli, peer-volumes, hull, chgnet and
mp-only; by default, the first six. The next two need pymatgen, and `chgnet` that package.
`mp-only` trains for about ten minutes.
Times are CPU times. Set OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1.
"""

import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from itertools import combinations, product
from pathlib import Path
from typing import Any

import ase.build
import numpy as np
import pandas as pd

import orbifield as of
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.learning.model.predicting import predict_together
from orbifield.properties.crystals.chemistry import classify
from orbifield.properties.crystals.hull import Hull
from orbifield.structures.building import concatenate, strained
from orbifield.structures.composition import composition_keys, element_amounts, systems
from orbifield.structures.elements import SYMBOLS

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
from bundled import more_crystals, relaxation
from bundled.crystals import Crystals, describe, read_crystals
from bundled.more_crystals import ON_HULL, MoreCrystals, heights, read_hull, system_lots, unseen
from bundled.stability import NAMES

MP_ONLY_STEPS = 3000
PEER_SYSTEMS, PEER_CELLS, RELAXED_BY_CHGNET = 1000, 300, 50


@cache
def splits(data: Path) -> tuple[Crystals, MoreCrystals]:
    crystals = read_crystals(data)
    return crystals, more_crystals.read_more_crystals(data, crystals)


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return call(), time.process_time() - start


def f1(called: np.ndarray, true: np.ndarray) -> float:
    return 2 * np.sum(called & true) / (called.sum() + true.sum())


def errors_of(table: pd.DataFrame, true: np.ndarray, in_percent: bool = False) -> str:
    answered = table.prediction.notna().to_numpy()
    table, true = table[answered], true[answered]
    relative = f", or {np.abs(table.prediction / true - 1).mean():.2%}" if in_percent else ""
    return (
        f"n {len(true):,} ({sum(~answered)} blank), "
        f"MAE {np.abs(table.prediction - true).mean():.4f}{relative}, "
        f"coverage {np.mean((table.low <= true) & (true <= table.high)):.1%}"
    )


def print_by_class(table: pd.DataFrame, true: np.ndarray, cells: of.Structures) -> None:
    for name, shares in classify(describe(cells)[0]).items():
        if (rows := shares > 0.5).sum() >= 20:
            print(f"  {name}: {errors_of(table[rows], true[rows])}")


def print_polymorphs(energies: pd.Series, cells: of.Structures) -> None:
    """Whether the cell that is called the lowest of its formula is within 0.025 eV/atom of it."""
    table = pd.DataFrame({"said": energies, "true": cells.info["formation_energy"]}).dropna()
    groups = table.groupby(composition_keys(cells)[table.index])
    misses = table.true[groups.said.idxmin()].to_numpy() - groups.true.min()
    misses = misses[groups.size() >= 3]
    print(f"  the lowest of 3 or more polymorphs: {np.mean(misses <= 0.025):.1%} of {len(misses)}")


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
    print_by_class(table, cells.info["formation_energy"], cells)
    print_polymorphs(table.prediction, cells)
    models, few = list(map(of.load, NAMES)), cells[::5]
    one, six = (timed(partial(predict_together, some, few))[1] for some in (models[:1], models))
    print(f"all six models take {six / one:.2f} times as long as one")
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
        if reference is None:
            lowest = read_hull(data)[1].mixtures(amounts := element_amounts(cells)).energies
            is_whole = of.load("stability").featurizer.hull.predict(amounts)[0] > lowest - 0.05
            called = table.prediction.to_numpy() <= 0
            print(
                f"  without the {np.mean(~is_whole):.1%} where it lies 0.05 under mp_hull.csv: "
                f"F1 {f1(called[is_whole], is_stable[is_whole]):.3f}"
            )
        bins = pd.DataFrame({"said": chances, "true": is_stable}).groupby(chances // 0.2).mean()
        print("  said, true:", ", ".join(f"{a:.2f} {b:.2f}" for a, b in bins.to_numpy()))


def rescaled_test_cells(data: Path) -> tuple[of.Structures, np.ndarray]:
    """Those within 0.1 eV/atom of the hull, each rescaled by up to 8%, and their true volumes."""
    crystals = splits(data)[0]
    true = unseen(crystals.relaxed_test, crystals.relaxed)
    true = true[true.info["e_above_hull"] <= 0.1]
    factors = np.random.default_rng(0).uniform(0.92, 1.08, len(true))
    return strained(true, factors[:, None, None] * np.eye(3)), true.volumes / true.n_atoms


def relaxed(data: Path) -> None:
    print("Unseen formulas of the Materials Project, near the hull and rescaled.")
    cells, volumes = rescaled_test_cells(data)
    table, true = of.load("formation-energy").predict(cells), cells.info["formation_energy"]
    print(f"formation-energy: {errors_of(table, true)}")
    print_by_class(table, true, cells)
    print(f"volume: {errors_of(of.load('volume').predict(cells), volumes, in_percent=True)}")


def outside(data: Path) -> None:
    crystals, more = splits(data)
    cells, true = more.later.test, more.later.test.info["formation_energy"]
    table = of.load("formation-energy").predict(cells)
    print(f"mp_later: {errors_of(table, true)}, bias {np.mean(table.prediction - true):.4f}")
    is_new = ~pd.Index(systems(cells)).isin(systems(concatenate(crystals[:2])))
    print(f"  systems that no other source has either: {errors_of(table[is_new], true[is_new])}")
    print_by_class(table, true, cells)
    table, true = of.load("volume").predict(cells), cells.volumes / cells.n_atoms
    print(f"  volume: {errors_of(table, true, in_percent=True)}")
    cells = more.substituted.test
    table = of.load("volume").predict(cells)
    print(f"wbm_pairs, volume: {errors_of(table, cells.info['volume'], in_percent=True)}")


def known(data: Path) -> None:
    print("Crystals like those of training, which users look at first.")
    model, cells = of.load("stability"), splits(data)[0].relaxed[::5]
    chances = model.predict(cells).p_stable.to_numpy()
    distances = heights(cells, read_hull(data)[1])
    is_stable, is_far = distances <= ON_HULL, distances > 0.05
    print(
        f"of {is_stable.sum():,} on the hull, {np.mean(chances[is_stable] < 0.2):.1%} get a "
        f"p_stable under 0.2; of those 0.05 above it, {np.mean(chances[is_far] > 0.5):.1%} over 0.5"
    )
    elements = more_crystals.simple_elements(model.domain.elements)
    table = model.predict(elements).set_index("formula")
    print(
        f"{len(table)} elements in ASE's reference structures: 0 is outside the interval of "
        f"{table.index[(table.low > 0) | (table.high < 0)].tolist()}; the least p_stable are "
        f"{table.p_stable.nsmallest(6).round(2).to_dict()}"
    )
    metals, anions = (
        (SYMBOLS[z] for z in range(57, 72)),
        ("N", "P", "As", "Sb", "Bi", "S", "Se", "Te"),
    )
    pairs = list(product(metals, anions))
    for kind in ("rocksalt", "zincblende"):
        table = model.predict([ase.build.bulk("".join(pair), kind, a=6) for pair in pairs])
        print(
            f"{len(pairs)} rare-earth pnictides and chalcogenides as {kind}: lowest "
            f"{table.prediction.min():.3f}, highest p_stable {table.p_stable.max():.3f}"
        )


def gaps(data: Path) -> None:
    (crystals, more), model = splits(data), of.load("band-gap")
    cells, true = more.gaps.test, more.gaps.test.info["gap_hse"]
    table, is_hidden = model.predict(cells), system_lots(cells) < more_crystals.WITHOUT_PBE
    for label, rows in (
        ("all", np.ones(len(cells), bool)),
        ("PBE gap mostly seen", ~is_hidden),
        ("no PBE gap of the system seen", is_hidden),
        ("with a gap", true > 0),
    ):
        print(f"HSE06, {label}: {errors_of(table[rows], true[rows])}")
    print(f"  metal or not: {np.mean((table.prediction == 0) == (true < 0.01)):.1%} right")
    cells = unseen(crystals.relaxed_test, crystals.relaxed)
    errors = (model.predict(cells).pbe - cells.info["band_gap"]).abs().dropna()
    print(f"PBE, unseen formulas: n {len(errors):,}, MAE {errors.mean():.3f}")

    measured, cells = (
        of.read(data / "matbench_expt_gap.csv"),
        concatenate([crystals.relaxed, more.missing]),
    )
    energies = pd.Series(cells.info["formation_energy"])
    lowest = energies.groupby(composition_keys(cells)).idxmin()
    rows = lowest.reindex(composition_keys(measured)).to_numpy()
    true = measured.info["gap_expt"][~np.isnan(rows)]
    table = model.predict(cells[rows[~np.isnan(rows)].astype(np.int64)])
    print(f"Measured gaps, with the lowest structure of training: {errors_of(table, true)}")
    print(
        f"  those above 0: {errors_of(table[true > 0], true[true > 0])}; "
        f"MAE of the column pbe {(table.pbe - true)[true > 0].abs().mean():.3f}"
    )


def moduli(data: Path) -> None:
    cells = splits(data)[1].moduli.test
    for name, key in (("bulk-modulus", "log_kvrh"), ("shear-modulus", "log_gvrh")):
        table, logs = of.load(name).predict(cells), cells.info[key]
        error = np.abs(np.log10(table.prediction) - logs).mean()
        print(f"{name}: {errors_of(table, 10**logs)}, MAE of log10 {error:.4f}")


def peer_volumes(data: Path) -> None:
    from pymatgen.analysis.structure_prediction.volume_predictor import DLSVolumePredictor

    cells, volumes = rescaled_test_cells(data)
    ours = of.load("volume").predict(cells).prediction
    rows = np.random.default_rng(0).choice(np.flatnonzero(ours.notna()), PEER_CELLS, replace=False)
    theirs = [DLSVolumePredictor().predict(cell) / len(cell) for cell in cells[rows].to_pymatgen()]
    for label, found in (("volume", ours[rows]), ("DLSVolumePredictor", theirs)):
        print(f"{label}, {len(rows)} crystals: {np.abs(found / volumes[rows] - 1).mean():.2%}")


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
    training = relaxation.prepare(crystals.relaxed, crystals.unrelaxed[:0])
    weights = relaxation.train(training, relaxation.SCHEDULE._replace(steps=MP_ONLY_STEPS))
    energies = BondNetworks([weights], relaxation.OUTPUTS).run(describe(cells)[0])[0]["energy"][
        :, 0
    ]
    print(
        "One network, trained on the Materials Project alone, on WBM: "
        f"MAE {np.abs(energies - cells.info['formation_energy']).mean():.4f}, "
        f"F1 {discovery_f1(energies, cells):.3f}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {
        part.__name__.replace("_", "-"): part
        for part in (
            unrelaxed,
            relaxed,
            outside,
            known,
            gaps,
            moduli,
            peer_volumes,
            hull,
            chgnet,
            mp_only,
        )
    }
    for name in sys.argv[2:] or list(parts)[:6]:
        parts[name](Path(sys.argv[1]))
