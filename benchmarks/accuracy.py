"""The accuracy of `auto`: python benchmarks/accuracy.py DATA_DIR [ROW...]

Each row is what `orbifield evaluate` gives with the same options, or for a bundled model, its error
on the formulas that were held out of its training.
"""

import sys
import time
from pathlib import Path

import numpy as np

import orbifield as of
from orbifield.learning.data.dataset import make_dataset
from orbifield.learning.ensemble.ensemble import inner_folds
from orbifield.structures.composition import element_amounts
from orbifield.structures.elements import FAMILIES, SPECIES

SITES = {"elements": "transition-metals", "absolute": True}
ROWS = {
    "latx": ("latx", "formation_energy", {}),
    "moments": ("site_moments_lat", "magmom_dft", SITES),
    "qm7": ("qm7", "atomization_energy", {}),
    "phonons": ("matbench_phonons", "last_phdos_peak", {"fold_key": "fold"}),
    "jdft2d": ("matbench_jdft2d", "exfoliation_en", {"fold_key": "fold"}),
    "uranium": ("uranium_order", "order", {"splits": 100}),
    "prototypes": ("uranium_order", "order", {"splits": 100, "group_by": "prototype"}),
}
NON_METALS = [SPECIES[s] for s in "H He C N O F Ne P S Cl Ar Se Br Kr Te I Xe".split()]  # noqa: SIM905


def describe_errors(label: str, true: np.ndarray, table) -> None:
    errors = np.abs(table.prediction - true).to_numpy()
    by_width = errors[np.argsort((table.high - table.low).to_numpy())]
    fifth = len(errors) // 5
    print(
        f"{label}: n {len(errors):,}, MAE {errors.mean():.4g}, "
        f"coverage {np.mean((table.low <= true) & (true <= table.high)):.1%}, "
        f"widest fifth over narrowest {by_width[-fifth:].mean() / by_width[:fifth].mean():.1f}"
    )


def evaluate_row(data: Path, name: str) -> None:
    file, target, options = ROWS[name]
    start = time.perf_counter()
    evaluation = of.evaluate(of.read(data / f"{file}.extxyz.gz"), target, n_jobs=-1, **options)
    print(f"{evaluation.heading}, {time.perf_counter() - start:.0f} s\n{evaluation}")
    if not evaluation.dataset.target.classes:
        describe_errors(name, evaluation.predictions.true.to_numpy(), evaluation.predictions)


def score_bundled(data: Path, name: str) -> None:
    model = of.load(name)
    structures = of.read([data / f"site_moments{part}.extxyz.gz" for part in ("", "_nonmagnetic")])
    target = model.target
    dataset = make_dataset(
        structures,
        target.name,
        elements=target.elements,
        absolute=target.absolute,
        group_by="formula",
    )
    held = inner_folds(dataset.groups, None, once=True, seed=0) == 0
    assert held.sum() == model.scores["held_out"]
    owners = np.unique(dataset.owners[held])
    batch, true = dataset.structures[owners], dataset.y[held]
    table = model.predict(batch, n_jobs=-1)
    answered = table.prediction.notna().to_numpy()
    describe_errors(name, true, table[answered])
    if target.per_site:
        amounts, of_site = element_amounts(batch), batch.owners[answered]
        metal = np.isin(batch.numbers[answered], FAMILIES["transition-metals"])
        magnetic = ~np.char.endswith(batch.sources.astype(str), "nonmagnetic.extxyz.gz")[of_site]
        for label, rows in {
            "transition-metal sites": metal,
            "... in magnetic crystals": metal & magnetic,
            "... in magnetic intermetallics": metal
            & magnetic
            & (amounts[:, NON_METALS].sum(axis=1) == 0)[of_site],
            "... in magnetic oxides": metal & magnetic & (amounts[:, SPECIES["O"]] > 0)[of_site],
        }.items():
            describe_errors(label, true[rows], table[answered][rows])
        spurious = np.mean(table.prediction[answered][~magnetic] > 0.3)
        print(f"non-magnetic sites above 0.3 μB: {spurious:.2%}")


if __name__ == "__main__":
    for row in sys.argv[2:] or [*ROWS, "site-moment"]:
        (evaluate_row if row in ROWS else score_bundled)(Path(sys.argv[1]), row)
