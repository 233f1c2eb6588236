"""`auto` from 60 and from 400 rows, beside a Magpie forest: python benchmarks/few_rows.py DATA_DIR

The draws are fixed, so two versions can be compared too.
"""

import logging
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from formulas import magpie
from sklearn.ensemble import RandomForestRegressor

import orbifield as of
from orbifield.structures.composition import formulas

PROPERTIES = {
    "phonons": ("matbench_phonons.extxyz.gz", "last_phdos_peak"),
    "layers": ("matbench_jdft2d.extxyz.gz", "exfoliation_en"),
    "perovskites": ("matbench_perovskites.extxyz.xz", "e_form"),
    "curie": ("curie.extxyz.xz", "curie_K"),
    "neel": ("magnetic_order.extxyz.xz", "temperature_K"),
    "gaps": ("matbench_expt_gap.csv", "gap_expt"),
    "heusler": ("heusler.extxyz.xz", "saturation_magnetization"),
    "moduli": ("moduli.extxyz.xz", "log_kvrh"),
}
DRAWS, TEST_ROWS, MOST_SITES = {60: 6, 400: 2}, 500, 40


def errors(cells: of.Structures, key: str, n_rows: int, seed: int) -> list[float]:
    """Our MAE, coverage and CPU seconds, and the forest's MAE, on formulas that training lacks."""
    order = np.random.default_rng([n_rows, seed]).permutation(len(cells))
    names = formulas(cells[order])
    training, test = (
        cells[order[:n_rows]],
        cells[order[~np.isin(names, names[:n_rows])][:TEST_ROWS]],
    )
    start, true = time.process_time(), test.info[key]
    table = of.train(training, key).predict(test)
    seconds = time.process_time() - start
    forest = RandomForestRegressor(random_state=0).fit(
        magpie(formulas(training)), training.info[key]
    )
    return [
        np.abs(table.prediction - true).mean(),
        np.mean((table.low <= true) & (true <= table.high)),
        seconds,
        np.abs(forest.predict(magpie(formulas(test))) - true).mean(),
    ]


def main(data: Path, names: list[str]) -> None:
    print("| Data | Rows | MAE | Coverage | CPU s | Forest's MAE |\n|---|--:|--:|--:|--:|--:|")
    for name in names or PROPERTIES:
        file, key = PROPERTIES[name]
        cells = of.read(data / file)
        cells = cells[np.isfinite(cells.info[key]) & (cells.sizes <= MOST_SITES)]
        cells = cells[cells.info["order"] == "AFM"] if name == "neel" else cells
        for n_rows, n_draws in DRAWS.items():
            found = np.mean([errors(cells, key, n_rows, seed) for seed in range(n_draws)], axis=0)
            print("| {} | {} | {:.4g} | {:.0%} | {:.1f} | {:.4g} |".format(name, n_rows, *found))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]), sys.argv[2:])
