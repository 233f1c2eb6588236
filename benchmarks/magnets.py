"""The magnetic models against known physics: python benchmarks/magnets.py DATA_DIR

No rule of the models names any of these. Their held-out errors are printed as they are trained.
"""

import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from ase import Atoms
from ase.build import bulk
from textbook_magnets import ORDERS, ferrimagnets

import orbifield as of
from orbifield.learning.model.predicting import predict_together
from orbifield.properties.magnetism.chemistry import TESLA
from orbifield.structures.elements import SPECIES, element_property

EXAMPLES = Path(__file__).parents[1] / "examples"
CELLS = {"bcc": bulk("Fe", "bcc", a=2.87, cubic=True), "fcc": bulk("Fe", "fcc", a=3.6, cubic=True)}
CURVES = [
    ("Fe", "Co", "bcc", (0, 0.15, 0.3, 0.5, 0.7)),
    ("Fe", "Cr", "bcc", (0, 0.1, 0.25, 0.5, 0.75)),
    ("Ni", "Fe", "fcc", (0, 0.1, 0.25, 0.5, 0.6)),
    ("Ni", "Cu", "fcc", (0, 0.1, 0.25, 0.5, 0.75)),
    ("Ni", "Cr", "fcc", (0, 0.02, 0.05, 0.1, 0.15)),
]
RARE_EARTHS = "Y La Ce Pr Nd Sm Gd Tb Dy Ho Er Tm Yb Lu".split()  # noqa: SIM905


def alloy(host: str, guest: str, lattice: str, share: float) -> of.Structures:
    cell = of.as_structures(CELLS[lattice])
    held = sorted([(1 - share, SPECIES[host]), (share, SPECIES[guest] * (share > 0))], reverse=True)
    shares, species = (np.tile(column, (cell.sizes[0], 1)) for column in zip(*held, strict=True))
    return replace(cell, species=species, occupancies=shares)


def large_random_cell(host: str, guest: str, lattice: str, share: float) -> Atoms:
    atoms = CELLS[lattice].repeat(10)
    is_guest = np.random.default_rng(0).permutation(len(atoms)) < share * len(atoms)
    atoms.numbers = np.where(is_guest, SPECIES[guest], SPECIES[host])
    return atoms


def per_atom(model: of.Model, cells) -> float:
    row = model.predict(cells).iloc[0]
    return row.if_ferromagnetic * row.volume_per_atom / TESLA


def slater_pauling(model: of.Model) -> None:
    print("Slater-Pauling curve, μB an atom")
    for host, guest, lattice, shares in CURVES:
        found = (f"{x:.0%}: {per_atom(model, alloy(host, guest, lattice, x)):.2f}" for x in shares)
        print(f"  {lattice} {host} with {guest}  " + "  ".join(found))


def heuslers(model: of.Model) -> None:
    """The rule holds for half-metals, so only up to about 29 electrons."""
    group, rows = element_property("group"), []
    sites = [(0.25, 0.25, 0.25), (0.75, 0.75, 0.75), (0.5, 0.5, 0.5), (0, 0, 0)]
    partners = {"Co": "Ti V Cr Mn", "Fe": "Ti V Cr Mn", "Mn": "V", "Ru": "Ti V"}
    for x, choices in partners.items():
        for y, z in product(choices.split(), ("Al", "Ga", "Si", "Ge", "Sn")):
            atoms = Atoms(
                [x, x, y, z], scaled_positions=sites, cell=bulk("Cu", a=5.8).cell, pbc=True
            )
            electrons = group[atoms.numbers].sum() - 10
            rows.append((atoms, electrons))
    table = model.predict([atoms for atoms, _ in rows]).assign(electrons=[n for _, n in rows])
    table["muB_per_formula"] = 4 * table.if_ferromagnetic * table.volume_per_atom / TESLA
    misses = (table.muB_per_formula - (table.electrons - 24).abs()).abs()
    n_known = table.note.str.contains("in the training").sum()
    print(
        f"24-electron rule, {len(table)} Heuslers ({n_known} in training): "
        f"off by {misses.mean():.2f} μB, median {misses.median():.2f}"
    )
    print(table.groupby("electrons").muB_per_formula.agg(["size", "median", "max"]).round(2).T)


def two_fourteen_one(model: of.Model, data: Path) -> None:
    measured = pd.read_csv(data / "saturation_magnetization.csv").query("temperature_K < 10")
    parent, found = of.read(EXAMPLES / "Nd2Fe14B.cif"), []
    for symbol in RARE_EARTHS:
        species = np.where(parent.species == SPECIES["Nd"], SPECIES[symbol], parent.species)
        found.append(model.predict(replace(parent, species=species)))
    table = pd.concat(found).set_index("formula")[["prediction", "low", "high"]]
    table["measured"] = measured.groupby("formula").mu0_Ms_T.median()
    errors = table.prediction - table.measured
    print(f"R2Fe14B at 5 K, T: off by {errors.abs().mean():.3f}\n{table.round(2).T.to_string()}")


def disorder(models: dict[str, of.Model]) -> None:
    print("A disordered cell, and a random supercell of 2,000 or 4,000 atoms")
    for case in ("Fe Cr bcc", "Fe Co bcc", "Ni Cu fcc", "Cu Ag fcc"):
        small, large = alloy(*case.split(), 0.5), large_random_cell(*case.split(), 0.5)
        found = {
            "μB": [per_atom(models["magnetization"], cell) for cell in (small, large)],
            "μB a site": [
                models["site-moment"].predict(c).prediction.mean() for c in (small, large)
            ],
            "eV/atom": [
                models["formation-energy"].predict(c).prediction[0] for c in (small, large)
            ],
        }
        print(f"  {case}  " + "  ".join(f"{a:.3f}, {b:.3f} {k}" for k, (a, b) in found.items()))
    for host, guest in (("Cu", "Ag"), ("Cu", "Ni")):
        cells = [alloy(host, guest, "fcc", 0.5), bulk(host), bulk(guest)]
        mixed, *ends = (models["formation-energy"].predict(cell).prediction[0] for cell in cells)
        print(f"Mixing energy of {host}-{guest}: {mixed - np.mean(ends):+.3f} eV/atom")
    series = of.substitute(
        of.read(EXAMPLES / "Nd2Fe14B.cif"), ["Nd=Y,Ce,Dy", "Fe=Co,Mn"], fraction=[0.1, 0.25, 0.4]
    )
    for name, model in models.items():
        start = time.process_time()
        model.predict(series)
        print(f"{name}: {1e3 * (time.process_time() - start) / len(series):.1f} ms a 2-14-1 alloy")


def textbook_orders() -> None:
    print("Textbook orders, model-labelled, from the formula")
    for order, formulas in ORDERS.items():
        table = of.load("magnetic-order").predict(formulas.split())
        wrong = table[table.prediction != order]
        n_seen, misses = (
            table.note.str.contains("in the training").sum(),
            wrong.formula + " " + wrong.prediction,
        )
        print(
            f"  {order}: {len(table) - len(wrong)} of {len(table)} ({n_seen} in training). Wrong:",
            *misses,
            sep="  ",
        )


def textbook_ferrimagnets(model: of.Model) -> None:
    cells, known = zip(*ferrimagnets(), strict=True)
    table = pd.concat(map(model.predict, cells)).assign(known=known).set_index("formula")
    is_near = (table.muB_per_formula - table.known).abs() <= np.maximum(table.known / 4, 0.5)
    print(f"Textbook ferrimagnets, model-labelled: {is_near.sum()} of {len(table)} are near")
    print(table[["muB_per_formula", "known", "p_FM"]].round(2).to_string())


def antiferromagnets(data: Path) -> None:
    """Neighbours are too easy, so this asks for whole cells."""
    cells = of.read(data / "magnetic_structures.extxyz.xz")
    cells = cells[(cells.info["order"] == "AFM") & (cells.info["collinear"] == 1)]
    signs = np.nan_to_num(of.load("site-moment").predict(cells, errors="note").sign.to_numpy())
    moments = cells.arrays["moment"] * (signs != 0)[:, None]
    sums = np.column_stack([cells.sum_sites(signs * along) for along in moments.T])
    total = cells.sum_sites(np.linalg.norm(moments, axis=1))
    is_afm = of.load("magnetic-order").predict(cells, errors="note").prediction == "AFM"
    is_right = (np.linalg.norm(sums, axis=1) > 0.9 * total)[(total > 0) & is_afm]
    print(f"Of {len(cells)} collinear AFM, {len(is_right)} get signs, {is_right.sum()} all right")


def cost_of_order(data: Path) -> None:
    """Against the networks alone, which is what magnetization took before it knew the order."""
    model, order = of.load("magnetization"), of.load("magnetic-order")
    sets = {
        "networks alone": [replace(model, order=None)],
        "magnetization": [model],
        "with magnetic-order": [model, order],
    }
    for name in ("wbm_test", "magnetic_order"):
        cells, times = of.read(data / f"{name}.extxyz.xz")[:2000], dict.fromkeys(sets, np.inf)
        for _, (label, models) in product(range(3), sets.items()):
            start = time.process_time()
            predict_together(models, cells[np.arange(len(cells))])
            times[label] = min(times[label], (time.process_time() - start) / len(cells))
        print(f"µs a crystal of {name}:", ", ".join(f"{k} {1e6 * t:.0f}" for k, t in times.items()))


if __name__ == "__main__":
    models = {name: of.load(name) for name in ("magnetization", "site-moment", "formation-energy")}
    slater_pauling(models["magnetization"])
    heuslers(models["magnetization"])
    two_fourteen_one(models["magnetization"], Path(sys.argv[1]))
    disorder(models)
    textbook_orders()
    textbook_ferrimagnets(models["magnetization"])
    antiferromagnets(Path(sys.argv[1]))
    cost_of_order(Path(sys.argv[1]))
