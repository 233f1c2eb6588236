"""`auto` beside a Magpie random forest: python benchmarks/formulas.py DATA_DIR [ROW...] [--folds N]

Both get the same splits: Matbench's own, or folds of whole chemical systems. `run.py` takes the
timed cases from here.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Case
from matminer.featurizers.composition import ElementProperty
from pymatgen.core import Composition
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit

import orbifield as of
from orbifield.learning.data.splits import assign_folds
from orbifield.structures.composition import formulas, systems

ROWS = {
    "curie": ("curie.csv", "curie_K", []),
    "gap": ("matbench_expt_gap.csv", "gap_expt", []),
    "steels": ("matbench_steels.csv", "yield_strength", []),
    "zt": ("thermoelectrics.xlsx", "ZT", ["temperature(K)"]),
    "is_metal": ("matbench_expt_is_metal.csv", "is_metal", []),
    "glass": ("matbench_glass.csv", "gfa", []),
}
PEER_ROWS = 300


def magpie(texts: list[str]) -> np.ndarray:
    featurizer = ElementProperty.from_preset("magpie", impute_nan=True)
    return np.array([featurizer.featurize(Composition(text)) for text in texts])


def cases(data_dir: Path | None) -> Iterator[Case]:
    if data_dir is None:
        return
    texts = pd.read_csv(data_dir / "matbench_expt_gap.csv").formula.sample(frac=1, random_state=0)
    texts, featurizer = texts.tolist(), ElementProperty.from_preset("magpie", impute_nan=True)
    yield Case(
        "parse and describe formulas",
        lambda: of.CompositionFingerprint().transform(texts),
        {"matminer": lambda: [featurizer.featurize(Composition(t)) for t in texts[:PEER_ROWS]]},
        len(texts),
        "formulas",
        PEER_ROWS,
    )
    curie = of.read(data_dir / "curie.csv")
    yield Case(
        "train auto on 3,994 formulas, all cores",
        lambda: of.train(curie, "curie_K", n_jobs=-1),
        {},
        1,
        "runs",
        compiles=False,
    )


def score(y: np.ndarray, predicted: np.ndarray, folds: np.ndarray) -> str:
    """As Matbench does: the mean over the folds, with its ROC-AUC from the called classes."""

    def mean(measure) -> str:
        values = [measure(y[folds == fold], predicted[folds == fold]) for fold in np.unique(folds)]
        return f"{np.mean(values):.4g} ± {np.std(values):.2g}"

    if predicted.ndim == 1:
        return "MAE " + mean(lambda true, found: np.abs(true - found).mean())
    called = mean(lambda true, found: roc_auc_score(true, found[:, 1] > 0.5))
    ranked = mean(lambda true, found: roc_auc_score(true, found[:, 1]))
    return f"ROC-AUC {called} from classes, {ranked} from probabilities"


def compare(data_dir: Path, name: str, n_folds: int, n_run: int | None, n_jobs: int) -> None:
    file, target, inputs = ROWS[name]
    rows = of.read(data_dir / file)
    y, is_official = rows.info[target], "fold" in rows.info
    folds = rows.info["fold"] if is_official else assign_folds(systems(rows), None, n_folds, 0)
    cv, is_class = list(PredefinedSplit(folds).split())[:n_run], set(y) == {0, 1}
    tests = np.concatenate([test for _, test in cv])

    start, group_by = time.process_time(), None if is_official else "system"
    ours = of.evaluate(rows, target, inputs=inputs, cv=cv, group_by=group_by, n_jobs=n_jobs)
    (tested,) = ours.held_out
    value = tested.prediction.value
    covered = "" if is_class else f", coverage {ours.scores.coverage[0]:.1%}"
    found = score(y[tested.rows], value, folds[tested.rows])
    print(f"{name}, auto: {found}{covered} ({time.process_time() - start:.0f} CPU s)", flush=True)

    distinct, places = np.unique(formulas(rows), return_inverse=True)
    X = np.column_stack([magpie(distinct.tolist())[places], *(rows.info[key] for key in inputs)])
    forest = (RandomForestClassifier if is_class else RandomForestRegressor)(
        random_state=0, n_jobs=n_jobs
    )
    ask = forest.predict_proba if is_class else forest.predict
    values = []
    for training, test in cv:
        forest.fit(X[training], y[training])
        values.append(ask(X[test]))
    found = score(y[tests], np.concatenate(values), folds[tests])
    print(f"{name}, Magpie forest: {found}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--folds", type=int, default=5, help="where they are not Matbench's")
    parser.add_argument("--first", type=int, metavar="N", help="run only so many of the folds")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for row in arguments.rows or ROWS:
        compare(arguments.data_dir, row, arguments.folds, arguments.first, arguments.jobs)
