"""Print one table of every benchmark: python benchmarks/run.py [DATA_DIR] [--docs]

It needs the `peers` dependency group. Everything runs on one thread unless its name says otherwise.
"""

import argparse
import os
import sys
import warnings
from importlib import import_module
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs" / "speed.md"
HEADER = "| Case | orbifield | Fastest peer | Its time | Ratio |\n|---|--:|---|--:|--:|"
MODULES = (
    "orbital_field",
    "soap",
    "matrices",
    "readers",
    "estimators",
    "recipes",
    "predictions",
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
    parser.add_argument("--docs", action="store_true", help="only the rows of docs/speed.md")
    arguments = parser.parse_args()
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ[variable] = "1"
    warnings.simplefilter("ignore")
    measure = import_module("harness").measure
    print(HEADER)
    wanted, found = documented_cases(), set()
    for module in arguments.module or MODULES:
        for case in import_module(module).cases(arguments.data_dir):
            found.add(case.name)
            if arguments.only in case.name and (case.name in wanted or not arguments.docs):
                print("| " + " | ".join(measure(case)) + " |", flush=True)
    if arguments.data_dir and not arguments.module and wanted - found:
        sys.exit(f"{DOCS.name} has rows that no case gives: {'; '.join(sorted(wanted - found))}")


def documented_cases() -> set[str]:
    table = DOCS.read_text().partition(HEADER)[2].strip().partition("\n\n")[0]
    return {line.split("|")[1].strip() for line in table.splitlines()}


if __name__ == "__main__":
    main()
