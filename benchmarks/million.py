"""Time and peak memory of `featurize` and `predict`, from file to file, for N/10 and N structures.

    python benchmarks/million.py DATA_DIR [--size N] [--jobs N]

DATA_DIR holds formation_energy.extxyz.gz, whose structures are strained and substituted to make
the input. A million take about 6 GB in the temporary folder. Needs Linux or macOS.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

BATCH = 10_000
SAMPLE = 20_000  # structures on which the descriptor alone is timed
STRAIN = 0.03
GROUPS = [  # an element is swapped for another of its group
    "Li Na K Rb Cs",
    "Mg Ca Sr Ba",
    "Ti V Cr Mn Fe Co Ni Cu Zn",
    "Zr Nb Mo Ru Rh Pd Ag Hf Ta W Re Os Ir Pt Au",
    "Y La Ce Pr Nd Sm Gd Tb Dy Ho Er Tm Lu",
    "Al Ga In Si Ge Sn",
    "S Se Te",
    "Cl Br I",
]
OUTPUTS = ("out.parquet", "out.csv", "out/")
HEADER = (
    "| Command | Output | Time for {0:,} (s) | for {1:,} (s) | Ratio | Peak for {0:,} (MB) "
    "| for {1:,} (MB) | Ratio | Time over the descriptor's |\n|---|---|" + "--:|" * 7
)


def vary(originals, size):
    """Batches of random originals, each with a strain and a substitution of its own."""
    import numpy as np

    from orbifield.structures.building import strained
    from orbifield.structures.elements import SPECIES

    rng = np.random.default_rng(0)
    swaps = np.tile(np.arange(256), (64, 1))
    for group in GROUPS:
        members = [SPECIES[symbol] for symbol in group.split()]
        swaps[:, members] = rng.permuted(swaps[:, members], axis=1)
    for start in range(0, size, BATCH):
        n = min(BATCH, size - start)
        batch = originals[rng.integers(len(originals), size=n)]
        batch = strained(batch, np.eye(3) + rng.uniform(-STRAIN, STRAIN, (n, 3, 3)))
        yield replace(
            batch,
            species=swaps[rng.integers(len(swaps), size=n)[batch.owners, None], batch.species],
            positions=batch.positions.round(6),
            cells=batch.cells.round(6),
            ids=np.char.add("s", np.arange(start, start + n).astype(str)).astype(object),
            info={},
            arrays={},
        )


def prepare(data, inputs, jobs):
    """Write the inputs, and return the descriptor's own seconds for a structure."""
    import orbifield as of
    from orbifield.structures.building import concatenate

    originals = of.read(data / "formation_energy.extxyz.gz")
    for size, path in inputs.items():
        of.write(vary(originals, size), path)
    sample = concatenate(list(vary(originals, min(SAMPLE, max(inputs)))))
    descriptor, times = of.OrbitalFieldMatrix(n_jobs=jobs), []
    for _ in range(3):
        start = time.perf_counter()
        descriptor.transform(sample)
        times.append(time.perf_counter() - start)
    return min(times) / len(sample)


def measure(arguments, size, output):
    """Seconds and peak megabytes of one run of the command line."""
    command = [sys.executable, "-m", "orbifield", *arguments]
    start = time.perf_counter()
    with subprocess.Popen([*command, "-o", output], stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status or f"Wrote {size:,} rows" not in printed:
        sys.exit(f"orbifield {' '.join(arguments)} did not write {size:,} rows")
    shutil.rmtree(output) if Path(output).is_dir() else Path(output).unlink()
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--model", default="formation-energy")
    parser.add_argument("--output", action="append", choices=OUTPUTS, help="for featurize")
    options = parser.parse_args()
    runs = [("featurize", ["--descriptor", "ofm"], output) for output in options.output or OUTPUTS]
    runs.append(("predict", ["--model", options.model], "out.parquet"))
    sizes = [100, options.size // 10, options.size]  # the first fills the cache of compiled code
    with tempfile.TemporaryDirectory() as folder:
        inputs = {size: f"{folder}/{size}.extxyz" for size in sizes}
        # In a process of its own, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            alone = pool.submit(prepare, options.data, inputs, options.jobs).result()
        print(f"The OFM alone takes {alone * 1e6:.0f} µs a structure on {options.jobs} threads.\n")
        print(HEADER.format(*sizes[1:]), flush=True)
        for command, settings, output in runs:
            arguments = [command, *settings, "--jobs", str(options.jobs)]
            _, small, large = (
                measure([*arguments, inputs[size]], size, f"{folder}/{output}") for size in sizes
            )
            cells = [f"`{command} {' '.join(settings)}`", f"`{output}`"]
            for few, many, style in zip(small, large, (".1f", ".0f"), strict=True):
                cells += [format(few, style), format(many, style), f"{many / few:.2f}"]
            overhead = large[0] / (alone * options.size)
            cells.append(f"{overhead:.2f}" if command == "featurize" else "")
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
