"""Rediscovery by `screen`, with models that never saw the answers, and a million candidates.

    python benchmarks/discovery.py DATA_DIR [--only stable|top|families|explore|million]

`explore` trains about fifty small models, and needs matminer. `million` needs Linux or macOS,
and 1 GB in the temporary folder.
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from million import vary

import orbifield as of
from orbifield.structures.composition import formulas

EXAMPLES = Path(__file__).parents[1] / "examples"
POOL, FIRST, BATCH, MOST_MEASURED = 2000, 30, 10, 400
TRAINED, SCREENED = 300, 10_000
POOLS = {"curie_K": "curie.csv", "band_gap": "formation_energy.extxyz.gz"}
FAMILIES = {
    "MgO": {"Mg": "3d,Ca,Sr,Ba,Cd,Eu,Li", "O": "S,Se,N,F"},
    "SmCo5": {"Sm": "Y,La,Ce,Nd,Zr,Ca", "Co": "3d"},
    "TiN": {"Ti": "4d,5d", "N": "C,O,B"},
}
THREE_MODELS = "--require stability<0.05 --maximize magnetization --maximize curie-temperature"

train = partial(of.train, on_failure=lambda _: None)


def stable(options):
    """The list's stated chances beside the DFT that the model never saw."""
    crystals = of.read(options.data / "wbm_test.extxyz.xz")
    screen = partial(of.screen, crystals, on_failure=lambda _: None, n_jobs=options.jobs)
    print("| Requirement | Aim | Top | Stated chance | Truly met |\n|---|---|--:|--:|--:|")
    for limit, aim in ((0, None), (0.05, None), (0.05, "formation-energy")):
        found = screen(require=f"stability<{limit}", minimize=aim, top=2000)
        is_met = found.structures.info["e_above_hull"] <= limit
        for top in (100, 500, 2000):
            stated, true = found.table["chance"][:top].mean(), is_met[:top].mean()
            print(f"| stability<{limit} | {aim or ''} | {top} | {stated:.1%} | {true:.1%} |")


def top(options):
    """How the best hundred really do, by `screen` and by sorting the predictions."""
    print("| Aim | Ranked by | Predicted | True | Worst true | MAE |\n|---|---|--:|--:|--:|--:|")
    crystals = of.read(options.data / "wbm_test.extxyz.xz")
    for name, key in (("stability", "e_above_hull"), ("formation-energy", "formation_energy")):
        compare_tops(of.load(name), crystals, key, "minimize", options.jobs)
    for key in POOLS:
        rows = read_pool(options.data, key)
        rows = rows[np.random.default_rng(0).permutation(len(rows))[: TRAINED + SCREENED]]
        model = train(rows[:TRAINED], key, n_jobs=options.jobs)
        compare_tops(model, rows[TRAINED:], key, "maximize", options.jobs)


def compare_tops(model, rows, key, aim, n_jobs):
    plain = model.predict(rows, errors="note", n_jobs=n_jobs)
    plain = plain.sort_values("prediction", ascending=aim == "minimize")
    plain = plain.drop_duplicates("formula")[:100]
    found = of.screen(rows, **{aim: model}, on_failure=lambda _: None, n_jobs=n_jobs)
    for how, said, true in (
        ("value", plain["prediction"], rows.info[key][plain.index]),
        ("screen", found.table[model.name or key], found.structures.info[key]),
    ):
        worst = true.max() if aim == "minimize" else true.min()
        numbers = said.mean(), true.mean(), worst, np.abs(said - true).mean()
        print(f"| {aim} {key} | {how} | " + " | ".join(f"{x:.3f}" for x in numbers) + " |")


def families(options):
    """Whether `screen` passes, counts and ranks large disordered families as `predict` does."""
    print("| Parent | Disordered | Pass by predict | By screen | Same rows | Same best 10 |")
    print("|---|--:|--:|--:|---|---|")
    screen = partial(of.screen, require="stability<0.05", minimize="stability", n_jobs=options.jobs)
    for name, rules in FAMILIES.items():
        made = of.substitute(EXAMPLES / f"{name}.cif", rules, fraction=np.arange(1, 9) / 9)
        plain = of.load("stability").predict(made, n_jobs=options.jobs).set_index("id")
        passing = plain[plain["prediction"] < 0.05]
        found = screen(made, top=len(made))
        listed = found.table.set_index("id")["stability"]
        same = set(listed.index) == set(passing.index)
        same = same and np.allclose(listed, passing["prediction"][listed.index], atol=1e-4)
        same_best = screen(made, top=10).table["id"].tolist() == listed.index[:10].tolist()
        counts = f"{len(made):,} | {len(passing):,} | {found.n_passed:,}"
        print(f"| {name} | {counts} | {same} | {same_best} |", flush=True)


def read_pool(data, key):
    rows = of.read(data / POOLS[key], on_failure=lambda _: None)
    return rows[np.isfinite(rows.info[key])]


def explore(options):
    """Measurements, the first 30 included, until half of a pool's best 1% is found."""
    print("| Pool | Method | By seed | Mean |\n|---|---|---|--:|")
    for key in options.pool or POOLS:
        rows = read_pool(options.data, key)
        for method in options.method or METHODS:
            counts = [
                count_measurements(rows, key, METHODS[method], seed, options.jobs)
                for seed in range(options.seeds)
            ]
            print(f"| {key} | {method} | {counts} | {np.mean(counts):.0f} |", flush=True)
        # The k-th of m marked rows, in a random order of n, comes at k(n + 1)/(m + 1) on average.
        print(f"| {key} | random | | {POOL // 200 * (POOL + 1) / (POOL // 100 + 1):.0f} |")


def count_measurements(rows, key, choose, seed, n_jobs):
    pool = rows[np.random.default_rng(seed).permutation(len(rows))[:POOL]]
    is_best = pool.info[key] >= np.sort(pool.info[key])[-POOL // 100]
    measured = list(range(FIRST))
    while is_best[measured].sum() < POOL // 200 and len(measured) < MOST_MEASURED:
        measured += choose(pool, measured, key, n_jobs)
    return len(measured)


def by_screen(pool, measured, key, n_jobs):
    pool.info["row"] = np.arange(len(pool), dtype=float)
    model = train(pool[measured], key, n_jobs=n_jobs)
    found = of.screen(
        pool, maximize=model, explore=True, top=BATCH, on_failure=lambda _: None, n_jobs=n_jobs
    )
    return found.structures.info["row"].astype(int).tolist()


def by_gaussian_process(pool, measured, key, n_jobs):
    """The batch of greatest expected improvement, under a Matérn kernel on Magpie features."""
    from scipy.stats import norm
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import Matern, WhiteKernel

    X, y = np.nan_to_num([magpie(text) for text in formulas(pool)]), pool.info[key][measured]
    X = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9)
    kernel = 1.0 * Matern(np.sqrt(X.shape[1]), nu=2.5) + WhiteKernel(0.1)
    process = GaussianProcessRegressor(kernel, normalize_y=True).fit(X[measured], y)
    mean, spread = process.predict(X, return_std=True)
    steps = (mean - y.max()) / spread
    gains = spread * (steps * norm.cdf(steps) + norm.pdf(steps))
    gains[measured] = -1
    return np.argsort(-gains)[:BATCH].tolist()


@cache
def magpie(formula=None):
    from matminer.featurizers.composition import ElementProperty
    from pymatgen.core import Composition

    if formula is None:
        return ElementProperty.from_preset("magpie")
    return magpie().featurize(Composition(formula))


METHODS = {"screen": by_screen, "gaussian-process": by_gaussian_process}


def ordered(data, size):
    return vary(of.read(data / "wbm_test.extxyz.xz"), size)


def alloys(data, size):
    """SmCo5 with both of its elements partly replaced."""
    metals, steps = "transition-metals,rare-earths", int(size**0.5 / 40) + 2
    parent, rules = of.read(EXAMPLES / "SmCo5.cif"), {"Sm": metals, "Co": metals}
    made = of.substitute(parent, rules, fraction=np.arange(1, steps) / steps, keep_volume=True)
    return made[np.sort(np.random.default_rng(0).permutation(len(made))[:size])]


def write_candidates(make, data, size, path):
    of.write(make(data, size), path)


def million(options):
    """Time and peak memory of commands, from file to file. `predict` runs every bundled model."""
    print("| Command | Kind | Candidates | Time (s) | CPU (s) | Peak (MB) |")
    print("|---|---|--:|--:|--:|--:|")
    screen, sizes = f"screen {THREE_MODELS}", options.size or [100_000, 1_000_000]
    runs = [(screen, alloys, size) for size in (100, 10_000)]  # the first compiles the kernels
    runs += product(["predict"], [ordered], sizes)
    with tempfile.TemporaryDirectory() as folder:
        path, output = f"{folder}/candidates.extxyz", f"{folder}/out.parquet"
        for words, make, size in runs:
            command = [sys.executable, "-m", "orbifield", *words.split(), path]
            command += ["--jobs", str(options.jobs), "-o", output]
            # In a process of its own, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(write_candidates, make, options.data, size, path).result()
            start = time.perf_counter()
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
                process.stdout.read()
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"{words} did not get through {size:,} candidates")
            seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
            cells = words.split()[0], make.__name__, size, seconds, cpu, peak
            print("| {} | {} | {:,} | {:.0f} | {:.0f} | {:.0f} |".format(*cells), flush=True)


def main():
    parts = {part.__name__: part for part in (stable, top, families, explore, million)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--only", action="append", choices=parts)
    parser.add_argument("--pool", action="append", choices=POOLS)
    parser.add_argument("--method", action="append", choices=METHODS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--size", type=int, action="append")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for name in options.only or parts:
        print(f"\n{parts[name].__doc__}\n")
        parts[name](options)


if __name__ == "__main__":
    main()
