"""The accuracy of `auto`: python benchmarks/accuracy.py DATA_DIR [ROW...]

Each row is what `orbifield evaluate` gives with the same options.
"""

import sys
import time
from pathlib import Path

import numpy as np

import orbifield as of

SITES = {"elements": "transition-metals", "absolute": True}
ROWS = {
    "latx": ("latx", "formation_energy", {}),
    "moments": ("site_moments_lat", "magmom_dft", SITES),
    "qm7": ("qm7", "atomization_energy", {}),
    "phonons": ("matbench_phonons", "last_phdos_peak", {"fold_key": "fold"}),
    "perovskites": ("matbench_perovskites", "e_form", {"fold_key": "fold"}),
    "jdft2d": ("matbench_jdft2d", "exfoliation_en", {"fold_key": "fold"}),
    "uranium": ("uranium_order", "order", {"splits": 100}),
    "prototypes": ("uranium_order", "order", {"splits": 100, "group_by": "prototype"}),
}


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
    structures = of.read(next(data.glob(f"{file}.extxyz.*")))
    evaluation = of.evaluate(structures, target, n_jobs=-1, **options)
    print(f"{evaluation.heading}, {time.perf_counter() - start:.0f} s\n{evaluation}")
    if "high" in evaluation.predictions:
        describe_errors(name, evaluation.predictions.true.to_numpy(), evaluation.predictions)


if __name__ == "__main__":
    for row in sys.argv[2:] or ROWS:
        evaluate_row(Path(sys.argv[1]), row)
