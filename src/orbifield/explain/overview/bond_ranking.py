"""Which kinds of bond move a model's predictions most, from a small sample of structures."""

import numpy as np
import pandas as pd

from orbifield._progress import track
from orbifield._threads import blas_threads, map_ordered
from orbifield.explain.orbitals import open_subshells, with_subshells
from orbifield.explain.overview.curves import Rows
from orbifield.explain.probing.bond_terms import split_by_bonds
from orbifield.explain.probing.probe import Probe
from orbifield.explain.quantities.bonds import in_order
from orbifield.explain.reasons.claims import confirms_bond
from orbifield.explain.reasons.knowledge import Knowledge
from orbifield.learning.disorder.arrangements import arranged_sizes
from orbifield.learning.model.model import Model
from orbifield.structures.elements import SYMBOLS

MOST_DRAWS, BUDGET_SITES, N_REFERENCES = 60, 900, 2
TERMS = ["centre", "neighbour", "orbitals", "subshells", "draw", "weight", "contribution"]


def rank_bonds(model: Model, rows: Rows, n_jobs: int | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `bonds` and `orbitals` of an `Overview`."""
    (drawn, weights), least = _draw(rows), Knowledge(model).least_clear

    def list_terms(draw: int) -> list[tuple]:
        row = drawn[draw]
        owner, column = int(rows.owners[row]), np.array([rows.values[row].argmax()])
        site = rows.places[row] - rows.structures.offsets[owner] if model.target.per_site else 0
        probe = Probe.of(model, rows.structures[owner], np.array([site]), column)
        terms = [
            (pair, value)
            for own in split_by_bonds(probe, N_REFERENCES)[0]
            for pair, value in own.bonds.items()
            if confirms_bond(own, pair, probe.per_site, least)
        ]
        lines = []
        for pair, value in terms:
            a, b = pair if model.target.per_site else in_order(*pair)
            names = [" – ".join(map(name, (a, b))) for name in (with_subshells, open_subshells)]
            lines.append((SYMBOLS[a], SYMBOLS[b], *names, draw, weights[draw], value))
        return lines

    with blas_threads(1):
        work = track(map_ordered(list_terms, range(len(drawn)), n_jobs), "Explaining", len(drawn))
        terms = pd.DataFrame([line for lines in work for line in lines], columns=TERMS)
    bonds, orbitals = _rank(terms, TERMS[:3], model), _rank(terms, ["subshells"], model)
    bonds.attrs["n_drawn"] = orbitals.attrs["n_drawn"] = len(drawn)
    return bonds, orbitals


def _draw(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Rows, and the share of all that each stands for.

    Unusual predictions are drawn more often, so that a rare but strong bond is not missed.
    """
    values, sizes = rows.values, arranged_sizes(rows.structures)[rows.owners]
    gaps = np.abs(values - np.median(values, axis=0)).sum(axis=1)
    chances = (1 + gaps / (gaps.mean() or 1.0)) / np.sqrt(sizes)  # and small cells, being quick
    chances /= chances.sum()
    n = int(np.clip(BUDGET_SITES / (chances @ sizes), 8, MOST_DRAWS))
    if len(values) <= n:
        return np.arange(len(values)), np.full(len(values), 1 / len(values))
    order = np.argsort(gaps, kind="stable")
    steps = chances[order].cumsum().searchsorted((np.arange(n) + 0.5) / n)
    drawn, repeats = np.unique(order[steps], return_counts=True)
    weights = repeats / chances[drawn]
    return drawn, weights / weights.sum()


def _rank(terms: pd.DataFrame, keys: list[str], model: Model) -> pd.DataFrame:
    by_draw = terms.groupby([*keys, "draw", "weight"], as_index=False).contribution.sum()
    weighted = by_draw.contribution * by_draw.weight
    by_draw = by_draw.assign(n=1, importance=weighted.abs(), contribution=weighted)
    table = by_draw.groupby(keys, as_index=False)[
        ["n", "importance", "contribution", "weight"]
    ].sum()
    # Probabilities of different classes have no common sign.
    table["contribution"] /= table.pop("weight") * (np.nan if model.target.classes else 1)
    return table.sort_values("importance", ascending=False, ignore_index=True)
