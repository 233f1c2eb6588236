"""The error of `auto` from 60 and from 400 crystals: python benchmarks/few_rows.py DATA_DIR

It uses only names that every version has, and fixed draws. So run it under two versions to compare.
"""

import logging
import sys
import time
from pathlib import Path

import numpy as np

import orbifield as of

PROPERTIES = (
    ("matbench_phonons", "last_phdos_peak"),
    ("matbench_jdft2d", "exfoliation_en"),
    ("matbench_perovskites", "e_form"),
    ("curie", "curie_K"),
    ("heusler", "saturation_magnetization"),
    ("novamag", "saturation_magnetization"),
    ("latx", "formation_energy"),
    ("formation_energy", "band_gap"),
)
DRAWS, TEST_ROWS, MOST_SITES = {60: 3, 400: 2}, 500, 40


def errors(cells: of.Structures, key: str, n_rows: int, seed: int) -> tuple[float, float]:
    """The MAE and the coverage, on formulas that training did not have."""
    order = np.random.default_rng([n_rows, seed]).permutation(len(cells))
    formulas = cells.info["formula"][order]
    test = cells[order[~np.isin(formulas, formulas[:n_rows])][:TEST_ROWS]]
    table, true = of.train(cells[order[:n_rows]], key).predict(test), test.info[key]
    return np.abs(table.prediction - true).mean(), np.mean(
        (table.low <= true) & (true <= table.high)
    )


def main(data: Path) -> None:
    print("| Data | Rows | MAE | Coverage | CPU s |\n|---|--:|--:|--:|--:|")
    for file, key in PROPERTIES:
        cells = of.read(next(data.glob(f"{file}.extxyz.*")))
        cells = cells[np.isfinite(cells.info[key]) & (cells.sizes <= MOST_SITES)]
        for n_rows, n_draws in DRAWS.items():
            start = time.process_time()
            mae, covered = np.mean([errors(cells, key, n_rows, seed) for seed in range(n_draws)], 0)
            seconds = (time.process_time() - start) / n_draws
            print(f"| {file} | {n_rows} | {mae:.4g} | {covered:.0%} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main(Path(sys.argv[1]))
