"""The counts and means that plots and tables show."""

import numpy as np
import pandas as pd

from orbifield.errors import OrbifieldError, check_choice
from orbifield.learning.data.dataset import Dataset
from orbifield.learning.evaluation import Evaluation
from orbifield.learning.scores import HeldOut, prediction_columns
from orbifield.structures.composition import element_amounts
from orbifield.structures.elements import SPECIES, SYMBOLS

MOST_POINTS = 8000  # a browser draws this many as SVG in under a second
GRID = 80  # fewer cells than points, so that thinning empties none

DOPANT = 0.04  # of the atoms; no more than this does not set the family
# A compound belongs to the first family that it has an element of.
FAMILIES = {
    "oxides": "O",
    "halides": "F Cl Br I",
    "nitrides": "N",
    "chalcogenides": "S Se Te",
    "hydrides": "H",
    "carbides, borides": "C B",
    "pnictides": "P As Sb Bi",
    "silicides, germanides": "Si Ge",
    "noble-gas compounds": "He Ne Ar Kr Xe Rn",
}


def held_out_of(evaluation: Evaluation, recipe: str | None, classes: bool | None = None) -> HeldOut:
    """A recipe's tested, by default the first's. `classes` is the task that the caller needs."""
    target = evaluation.dataset.target
    if classes is not None and classes != bool(target.classes):
        needed, found = ("classes", "numbers") if classes else ("numbers", "classes")
        raise OrbifieldError(f"this figure is for {needed}, and {target.name!r} holds {found}")
    names = [tested.recipe for tested in evaluation.held_out]
    check_choice("recipe", recipe or names[0], names)
    return evaluation.held_out[names.index(recipe or names[0])]


def tabulate(tested: HeldOut) -> pd.DataFrame:
    """Each tested row once, as the first split that held it out predicted it, by its number."""
    dataset = tested.dataset
    rows, first = np.unique(tested.rows, return_index=True)
    y, classes = dataset.y[rows], np.array(dataset.target.classes, object)
    return pd.DataFrame(
        {"true": classes[y.astype(np.int64)] if len(classes) else y}
        | prediction_columns(dataset.target, tested.prediction.take(first)),
        rows,
    )


def named(rows: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Some of the `held_out` rows, led by their names. Formulas are too slow to make for all."""
    return pd.DataFrame(dataset.name_rows(rows.index.to_numpy()), rows.index).join(rows)


def hit_rates(tested: HeldOut, x: np.ndarray, hits: np.ndarray, bins: np.ndarray) -> pd.DataFrame:
    """For each bin of the tests: their number `n`, mean `x`, `share` of hits, `low` and `high`.

    The bounds are Wilson's 95% interval. They count a group of rows as one trial, since a
    structure's sites, or its tests in several splits, are not independent.
    """
    tests = pd.DataFrame({"x": x, "hit": hits, "group": tested.dataset.groups[tested.rows]})
    found = tests.groupby(bins).agg(
        n=("x", "size"), x=("x", "mean"), share=("hit", "mean"), trials=("group", "nunique")
    )
    share, pull = found["share"], 1.96**2 / found["trials"]
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return found.assign(
        low=(share + pull / 2 - half) / (1 + pull), high=(share + pull / 2 + half) / (1 + pull)
    )


def errors_by(tested: HeldOut, members: pd.DataFrame) -> pd.DataFrame:
    """For each column of `members`, which flags rows: `n` tested rows and their mean `error`.

    The error of a class is 1 if it is wrong and 0 if it is right.
    """
    errors, size = tested.errors, len(tested.dataset)
    tests, flags = np.bincount(tested.rows, minlength=size), members.to_numpy(np.float64)
    n, total = (tests > 0) @ flags, np.bincount(tested.rows, errors, size) @ flags
    found = n > 0
    return pd.DataFrame(
        {"n": n[found].astype(np.int64), "error": total[found] / (tests @ flags)[found]},
        members.columns[found],
    )


def elements_of(dataset: Dataset) -> pd.DataFrame:
    """Which elements each structure holds, or which one each site is."""
    if dataset.sites is None:
        return pd.DataFrame(element_amounts(dataset.structures) > 0, columns=SYMBOLS)
    numbers = dataset.structures.numbers[dataset.sites]
    return pd.DataFrame(numbers[:, None] == np.arange(len(SYMBOLS)), columns=SYMBOLS)


def families_of(dataset: Dataset) -> pd.DataFrame:
    """Which chemical family each row's structure is in. Molecules go by their heteroatoms."""
    structures = dataset.structures
    least = np.where(structures.is_molecule, 0, DOPANT * structures.n_atoms)
    has = element_amounts(structures) > least[:, None]
    tests = [has[:, [SPECIES[s] for s in held.split()]].any(axis=1) for held in FAMILIES.values()]
    names = np.select(
        [has.sum(axis=1) == 1, *tests], ["elements", *FAMILIES], "intermetallics"
    ).astype(object)
    common = ["N", "O", "S"]
    codes = has[:, [SPECIES[symbol] for symbol in common]] @ (1 << np.arange(len(common)))
    for code in np.unique(codes[structures.is_molecule]):
        held = ", ".join(symbol for bit, symbol in enumerate(common) if code >> bit & 1)
        names[structures.is_molecule & (codes == code)] = f"molecules with {held or 'no N, O or S'}"
    return pd.get_dummies(names[dataset.owners])


def thin(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which points to draw, and how many of all the points share each one's cell of a grid.

    Only the most crowded cells lose points, so every outlier stays.
    """
    columns, rows = (((v - v.min()) / (np.ptp(v) or 1) * (GRID - 1)).astype(int) for v in (x, y))
    cells = columns * GRID + rows
    shuffled = np.random.default_rng(0).permutation(len(cells))
    ranks = pd.Series(shuffled).groupby(cells[shuffled]).cumcount().to_numpy()
    kept = np.sort(shuffled[np.argsort(ranks, kind="stable")[:MOST_POINTS]])
    return kept, np.bincount(cells)[cells[kept]]
