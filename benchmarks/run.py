"""Print one table of every benchmark: python benchmarks/run.py [DATA_DIR] [--only TEXT]

It needs the `peers` dependency group. Everything runs on one thread unless its name says otherwise.
"""

import argparse
import os
import warnings
from importlib import import_module
from pathlib import Path

MODULES = (
    "orbital_field",
    "soap",
    "matrices",
    "readers",
    "estimators",
    "recipes",
    "candidates",
    "formulas",
    "commands",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data_dir", nargs="?", type=Path, help="the development data, for more cases"
    )
    parser.add_argument("--module", action="append", choices=MODULES)
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    arguments = parser.parse_args()
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ[variable] = "1"
    warnings.simplefilter("ignore")
    measure = import_module("harness").measure
    print("| Case | orbifield | Fastest peer | Its time | Ratio |\n|---|--:|---|--:|--:|")
    for module in arguments.module or MODULES:
        for case in import_module(module).cases(arguments.data_dir):
            if arguments.only in case.name:
                print("| " + " | ".join(measure(case)) + " |", flush=True)


if __name__ == "__main__":
    main()
